/**
 * Uncompressed audio in a Blob, read a piece at a time.
 *
 * The server decodes every file to Sun AU, which has a six-word header. So the page shows whatever
 * the server can read, at its own rate, and a long file never has to fit in the page's memory.
 */

/** @typedef {{bytes: number, read: (view: DataView, at: number) => number}} Encoding */

const MAGIC = 0x2e736e64; // ".snd"
const HEADER_BYTES = 32;
const INT16 = 3;

/** @type {Record<number, Encoding>} */
const ENCODINGS = {
  1: { bytes: 1, read: (view, at) => expandMulaw(view.getUint8(at)) / 2 ** 15 },
  2: { bytes: 1, read: (view, at) => view.getInt8(at) / 2 ** 7 },
  [INT16]: { bytes: 2, read: (view, at) => view.getInt16(at) / 2 ** 15 },
  4: { bytes: 3, read: (view, at) => (view.getInt16(at) * 256 + view.getUint8(at + 2)) / 2 ** 23 },
  5: { bytes: 4, read: (view, at) => view.getInt32(at) / 2 ** 31 },
  6: { bytes: 4, read: (view, at) => view.getFloat32(at) },
  7: { bytes: 8, read: (view, at) => view.getFloat64(at) },
  27: { bytes: 1, read: (view, at) => expandAlaw(view.getUint8(at)) / 2 ** 15 },
};

export class Sound {
  #data;
  #encoding;

  /** @param {Blob} blob */
  static async open(blob) {
    const header = new DataView(await blob.slice(0, HEADER_BYTES).arrayBuffer());
    const [offset, encoding, sampleRate, channels] = [4, 12, 16, 20].map((at) =>
      header.getUint32(at),
    );
    return new Sound(blob.slice(offset), ENCODINGS[encoding], sampleRate, channels);
  }

  /**
   * @param {Blob} data
   * @param {Encoding} encoding
   * @param {number} sampleRate
   * @param {number} channels
   */
  constructor(data, encoding, sampleRate, channels) {
    this.#data = data;
    this.#encoding = encoding;
    this.sampleRate = sampleRate;
    this.channels = channels;
    this.length = Math.floor(data.size / (encoding.bytes * channels));
    this.seconds = this.length / sampleRate;
  }

  /**
   * Fetch the samples from `start` to `end`.
   *
   * @param {number} start
   * @param {number} end
   * @returns {Promise<(channel: number, from: number, count: number) => Float32Array<ArrayBuffer>>}
   *   Decodes some of them, with silence for those that were not fetched.
   */
  async load(start, end) {
    const { bytes, read } = this.#encoding;
    const stride = bytes * this.channels;
    const first = Math.max(start, 0);
    const view = new DataView(await this.#data.slice(first * stride, end * stride).arrayBuffer());
    return (channel, from, count) => {
      const samples = new Float32Array(count);
      for (
        let i = 0, at = (from - first) * stride + channel * bytes;
        i < count;
        i++, at += stride
      ) {
        if (at >= 0 && at + bytes <= view.byteLength) samples[i] = read(view, at);
      }
      return samples;
    };
  }
}

/** Gathers one channel of 16-bit samples into a file. */
export class Recorder {
  length = 0;
  /** @type {BlobPart[]} */
  #parts;

  /** @param {number} sampleRate */
  constructor(sampleRate) {
    const header = new DataView(new ArrayBuffer(HEADER_BYTES));
    const unknownSize = 0xffffffff;
    const words = [MAGIC, HEADER_BYTES, unknownSize, INT16, sampleRate, 1];
    words.forEach((word, index) => header.setUint32(4 * index, word));
    this.#parts = [header];
  }

  /** @param {Int16Array} samples */
  add(samples) {
    const bigEndian = new DataView(new ArrayBuffer(samples.byteLength));
    samples.forEach((sample, index) => bigEndian.setInt16(2 * index, sample));
    this.#parts.push(bigEndian);
    this.length += samples.length;
  }

  /** @param {string} name */
  toFile(name) {
    return new File(this.#parts, name);
  }
}

/** G.711 holds a sign, three bits of exponent and four of mantissa. @param {number} byte */
function expandMulaw(byte) {
  const code = byte ^ 0xff;
  const size = ((8 * (code & 15) + 132) << ((code >> 4) & 7)) - 132;
  return code & 128 ? -size : size;
}

/** @param {number} byte */
function expandAlaw(byte) {
  const code = byte ^ 0x55;
  const [exponent, mantissa] = [(code >> 4) & 7, 16 * (code & 15) + 8];
  const size = exponent ? (mantissa + 256) << (exponent - 1) : mantissa;
  return code & 128 ? size : -size;
}
