/** The stage: two spectrograms and the speech probability, over one time axis. */

import { COLUMNS, ROWS, powerOf } from "./spectrum.js";
import { gainsFor } from "./voxsieve.js";

/** @import {Analyzer, Column} from "./spectrum.js" */

const RANGE_DB = 62;
const BRIGHTEST_SHARE = 0.02; // Of the columns. One bang must not darken all the rest.
const RESCALE_DB = 5; // A live picture is painted anew only for a change that shows.
const COLUMNS_PER_FRAME = 4; // Live audio shares this thread, and waits while it paints.
const STRIP_ROWS = 44;
const [STRIP_COLOUR] = new Uint32Array(Uint8Array.of(95, 212, 191, 140).buffer);
const MARKED_HZ = [250, 1000, 3000, 8000];
const TICK_SECONDS = [0.1, 0.2, 0.5, 1, 2, 5, 10, 15, 30, 60, 120, 300, 600, 900, 1800, 3600, 7200];
const MOST_TICKS = 7;
// From quiet to loud. The lightness rises evenly, so it reads without colour vision too.
const COLOUR_STOPS = [
  [18, 14, 32],
  [48, 27, 96],
  [112, 44, 142],
  [194, 66, 124],
  [248, 124, 84],
  [255, 192, 112],
  [255, 248, 214],
];
const PALETTE = makePalette();
const ORIGINAL = gainsFor("original");

/** As `1:05`, or `1:02:05`. @param {number} seconds */
export function clockText(seconds) {
  return new Date(1000 * seconds)
    .toISOString()
    .slice(11, 19)
    .replace(/^0(0:0?)?/, "");
}

export class Display {
  /** @type {(Column | undefined)[]} */
  #columns = new Array(COLUMNS);
  #probabilities = new Float32Array(COLUMNS);
  #peaksDb = new Float32Array(COLUMNS);
  #faintestDb = 0;
  #loudestDb = 0;
  #gains = gainsFor("speech");
  #unpainted = 0;
  #frame = 0;
  #lanes;
  #strip;
  #times;

  /** @param {Record<"original" | "result" | "probability" | "times", HTMLElement>} elements */
  constructor({ original, result, probability, times }) {
    this.#lanes = [new Lane(original), new Lane(result)];
    this.#strip = new Bitmap(probability, STRIP_ROWS);
    this.#times = times;
  }

  /**
   * Start a new picture, which spans from `firstSecond` to `lastSecond`.
   *
   * @param {object} picture
   * @param {Analyzer} picture.analyzer
   * @param {Column[]} [picture.columns]
   * @param {number} picture.faintestDb No lower level gets the brightest colour.
   * @param {number} picture.firstSecond
   * @param {number} picture.lastSecond
   */
  show({ analyzer, columns = new Array(COLUMNS), faintestDb, firstSecond, lastSecond }) {
    this.#columns = columns;
    this.#peaksDb = Float32Array.from(columns, peakDbOf);
    this.#faintestDb = faintestDb;
    this.#probabilities.fill(0);
    for (const lane of this.#lanes) lane.markFrequencies(analyzer);
    this.#markTimes(firstSecond, lastSecond);
    this.#invalidate(COLUMNS);
  }

  /** Scroll by one column. @param {Column} column @param {number} probability */
  append(column, probability) {
    this.#columns.shift();
    this.#columns.push(column);
    this.#peaksDb.copyWithin(0, 1)[COLUMNS - 1] = peakDbOf(column);
    this.#probabilities.copyWithin(0, 1)[COLUMNS - 1] = probability;
    if (++this.#unpainted >= COLUMNS_PER_FRAME) this.#invalidate(0);
  }

  /** @param {number} index @param {number} probability */
  setProbability(index, probability) {
    this.#probabilities[index] = probability;
    this.#invalidate(0);
  }

  /** Choose the mix that the second spectrogram shows. @param {[number, number]} gains */
  setResult(gains) {
    this.#gains = gains;
    this.#invalidate(COLUMNS);
  }

  /** @param {number} count How many columns, from the right, must be painted. */
  #invalidate(count) {
    this.#unpainted = Math.min(this.#unpainted + count, COLUMNS);
    this.#frame ||= requestAnimationFrame(() => this.#paint());
  }

  #paint() {
    const peakDb = this.#peaksDb.toSorted()[Math.floor((1 - BRIGHTEST_SHARE) * COLUMNS)];
    const loudestDb = Math.max(peakDb, this.#faintestDb);
    if (Math.abs(loudestDb - this.#loudestDb) > RESCALE_DB) this.#unpainted = COLUMNS;
    if (this.#unpainted === COLUMNS) this.#loudestDb = loudestDb;
    if (this.#unpainted) {
      const fresh = this.#columns.slice(-this.#unpainted);
      this.#lanes[0].scrollIn(fresh, ORIGINAL, this.#loudestDb);
      this.#lanes[1].scrollIn(fresh, this.#gains, this.#loudestDb);
    }
    this.#frame = this.#unpainted = 0;
    const pixels = this.#strip.pixels.fill(0);
    this.#probabilities.forEach((probability, x) => {
      for (let row = 1; row <= (STRIP_ROWS - 4) * probability; row++) {
        pixels[(STRIP_ROWS - row) * COLUMNS + x] = STRIP_COLOUR;
      }
    });
    this.#strip.present();
  }

  /** @param {number} first @param {number} last */
  #markTimes(first, last) {
    const span = last - first;
    const step = TICK_SECONDS.find((seconds) => span / seconds <= MOST_TICKS) ?? span;
    const ticks = [];
    // The last tenth has no room for a label.
    for (let index = Math.ceil(first / step); index * step < last - span / 10; index++) {
      const seconds = Number((index * step).toFixed(1));
      const text = span < 60 ? `${seconds} s`.replace("-", "−") : clockText(seconds);
      ticks.push(label(text, "left", (seconds - first) / span));
    }
    this.#times.replaceChildren(...ticks);
  }
}

/** The canvas in an element, as plain pixels. */
class Bitmap {
  #context;
  #image;

  /** @param {HTMLElement} element @param {number} height */
  constructor(element, height) {
    const [canvas] = element.getElementsByTagName("canvas");
    Object.assign(canvas, { width: COLUMNS, height });
    this.#context = canvas.getContext("2d");
    this.#image = new ImageData(COLUMNS, height);
    this.pixels = new Uint32Array(this.#image.data.buffer);
  }

  present() {
    this.#context?.putImageData(this.#image, 0, 0);
  }
}

class Lane {
  #element;
  #bitmap;

  /** @param {HTMLElement} element */
  constructor(element) {
    this.#element = element;
    this.#bitmap = new Bitmap(element, ROWS);
  }

  /** @param {Analyzer} analyzer */
  markFrequencies(analyzer) {
    const marks = MARKED_HZ.filter((hz) => analyzer.heightOf(hz) < 0.93).map((hz) =>
      label(hz < 1000 ? `${hz} Hz` : `${hz / 1000} kHz`, "bottom", analyzer.heightOf(hz)),
    );
    this.#element.querySelector(".scale")?.replaceChildren(...marks);
  }

  /**
   * @param {(Column | undefined)[]} columns
   * @param {number[]} gains
   * @param {number} loudestDb
   */
  scrollIn(columns, gains, loudestDb) {
    const { pixels } = this.#bitmap;
    pixels.copyWithin(0, columns.length); // What wraps around is painted over below.
    const darkestPower = 10 ** ((loudestDb - RANGE_DB) / 10);
    for (let index = 0; index < columns.length; index++) {
      const column = columns[index];
      const x = COLUMNS - columns.length + index;
      for (let row = 0; row < ROWS; row++) {
        const ratio = column ? powerOf(column, row, gains) / darkestPower : 0;
        const share = ratio > 1 ? Math.min((10 * Math.log10(ratio)) / RANGE_DB, 1) : 0;
        pixels[(ROWS - 1 - row) * COLUMNS + x] = PALETTE[Math.round(255 * share)];
      }
    }
    this.#bitmap.present();
  }
}

/** @param {Column | undefined} column */
function peakDbOf(column) {
  let peak = 0;
  for (let row = 0; column && row < ROWS; row++) {
    peak = Math.max(peak, powerOf(column, row, ORIGINAL));
  }
  return 10 * Math.log10(peak);
}

/**
 * @param {string} text
 * @param {"left" | "bottom"} side
 * @param {number} share
 */
function label(text, side, share) {
  const element = document.createElement("span");
  element.textContent = text;
  element.style[side] = `${100 * share}%`;
  return element;
}

/** 256 colours, each as one pixel of an ImageData. */
function makePalette() {
  const bytes = Uint8ClampedArray.from({ length: 4 * 256 }, (_, at) => {
    const [place, channel] = [((at >> 2) / 256) * (COLOUR_STOPS.length - 1), at % 4];
    const [below, above] = COLOUR_STOPS.slice(Math.floor(place));
    return channel === 3 ? 255 : below[channel] + (place % 1) * (above[channel] - below[channel]);
  });
  return new Uint32Array(bytes.buffer);
}
