/** Spectra of an original and its speech, from which that of any mix of the two follows. */

export const COLUMNS = 1000;
export const ROWS = 160;

const WINDOW_SECONDS = 0.03; // Long enough to show a voice's harmonics.
const HIGHEST_HZ = 16_000;
const MEL_CORNER_HZ = 700;

/**
 * @typedef {Float32Array} Column For each row from the bottom, three numbers: the power of the
 *   original, that of the speech, and their cross power. A full-scale sine has a power of 1.
 */

/** @returns {Column} */
export function newColumn() {
  return new Float32Array(3 * ROWS);
}

/**
 * @param {Column} column
 * @param {number} row
 * @param {number[]} gains From `gainsFor`.
 */
export function powerOf(column, row, gains) {
  const [a, b, at] = [gains[0], gains[1], 3 * row];
  return a * a * column[at] + b * b * column[at + 1] + 2 * a * b * column[at + 2];
}

export class Analyzer {
  #window;
  #cosines;
  #sines;
  #reversed;
  #real;
  #imaginary;
  #edges;
  #highestMel;

  /** @param {number} sampleRate */
  constructor(sampleRate) {
    const bits = Math.round(Math.log2(WINDOW_SECONDS * sampleRate));
    const size = (this.size = 2 ** bits);
    /** @param {(index: number) => number} entry */
    const table = (entry) => Float64Array.from({ length: size }, (_, index) => entry(index));
    this.#cosines = table((i) => Math.cos((2 * Math.PI * i) / size));
    this.#sines = table((i) => -Math.sin((2 * Math.PI * i) / size));
    this.#window = table((i) => (2 * (1 - this.#cosines[i])) / size);
    this.#reversed = new Uint32Array(size);
    for (let i = 1; i < size; i++) {
      this.#reversed[i] = (this.#reversed[i >> 1] >> 1) | ((i & 1) << (bits - 1));
    }
    this.#real = new Float64Array(size);
    this.#imaginary = new Float64Array(size);
    this.#highestMel = Math.log1p(Math.min(sampleRate / 2, HIGHEST_HZ) / MEL_CORNER_HZ);
    this.#edges = Uint32Array.from({ length: ROWS + 1 }, (_, row) => {
      const hz = MEL_CORNER_HZ * Math.expm1((this.#highestMel * row) / ROWS);
      return Math.max(Math.round((hz * size) / sampleRate), 1);
    });
  }

  /** Where a frequency lies, from 0 at the bottom to 1 at the top. @param {number} hz */
  heightOf(hz) {
    return Math.log1p(hz / MEL_CORNER_HZ) / this.#highestMel;
  }

  /**
   * Add one frame of `size` samples to a column.
   *
   * @param {Column} column
   * @param {Float32Array} original
   * @param {Float32Array} speech
   * @param {number} [weight]
   */
  add(column, original, speech, weight = 1) {
    const [real, imaginary, size] = [this.#real, this.#imaginary, this.size];
    // One complex transform does both real signals, which its symmetry then tells apart.
    for (let i = 0; i < size; i++) {
      real[this.#reversed[i]] = original[i] * this.#window[i];
      imaginary[this.#reversed[i]] = speech[i] * this.#window[i];
    }
    this.#transform();
    for (let row = 0; row < ROWS; row++) {
      const low = this.#edges[row];
      const high = Math.max(this.#edges[row + 1], low + 1);
      const scale = weight / (4 * (high - low));
      for (let bin = low; bin < high; bin++) {
        const originalReal = real[bin] + real[size - bin];
        const originalImaginary = imaginary[bin] - imaginary[size - bin];
        const speechReal = imaginary[bin] + imaginary[size - bin];
        const speechImaginary = real[size - bin] - real[bin];
        column[3 * row] += scale * (originalReal ** 2 + originalImaginary ** 2);
        column[3 * row + 1] += scale * (speechReal ** 2 + speechImaginary ** 2);
        column[3 * row + 2] +=
          scale * (originalReal * speechReal + originalImaginary * speechImaginary);
      }
    }
  }

  /** A radix-2 FFT in place, of input in bit-reversed order. */
  #transform() {
    const [real, imaginary, size] = [this.#real, this.#imaginary, this.size];
    for (let half = 1; half < size; half *= 2) {
      for (let k = 0; k < half; k++) {
        const cosine = this.#cosines[(k * size) / (2 * half)];
        const sine = this.#sines[(k * size) / (2 * half)];
        for (let even = k, odd = k + half; even < size; even += 2 * half, odd += 2 * half) {
          const turnedReal = real[odd] * cosine - imaginary[odd] * sine;
          const turnedImaginary = real[odd] * sine + imaginary[odd] * cosine;
          real[odd] = real[even] - turnedReal;
          imaginary[odd] = imaginary[even] - turnedImaginary;
          real[even] += turnedReal;
          imaginary[even] += turnedImaginary;
        }
      }
    }
  }
}
