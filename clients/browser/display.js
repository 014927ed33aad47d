/** The stage: two spectrograms and the speech probability, over one time axis. */

import { COLUMNS, ROWS, powerOf } from "./spectrum.js";
import { gainsFor } from "./voxsieve.js";

/** @import {Analyzer, Column} from "./spectrum.js" */

const RANGE_DB = 62;
const STRIP_ROWS = 44;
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
    this.#strip = canvasIn(probability, STRIP_ROWS);
    this.#strip.fillStyle = getComputedStyle(this.#strip.canvas).color;
    this.#times = times;
  }

  /**
   * Start a new picture, which spans from `firstSecond` to `lastSecond`.
   *
   * @param {object} picture
   * @param {Analyzer} picture.analyzer
   * @param {Column[]} [picture.columns]
   * @param {number} picture.loudestDb The level that gets the brightest colour.
   * @param {number} picture.firstSecond
   * @param {number} picture.lastSecond
   */
  show({ analyzer, columns = new Array(COLUMNS), loudestDb, firstSecond, lastSecond }) {
    this.#columns = columns;
    this.#loudestDb = loudestDb;
    this.#probabilities.fill(0);
    for (const lane of this.#lanes) lane.markFrequencies(analyzer);
    this.#markTimes(firstSecond, lastSecond);
    this.#invalidate(COLUMNS);
  }

  /** Scroll by one column. @param {Column} column @param {number} probability */
  append(column, probability) {
    this.#columns.shift();
    this.#columns.push(column);
    this.#probabilities.copyWithin(0, 1)[COLUMNS - 1] = probability;
    this.#invalidate(1);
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
    if (this.#unpainted) {
      const fresh = this.#columns.slice(-this.#unpainted);
      this.#lanes[0].scrollIn(fresh, gainsFor("original"), this.#loudestDb);
      this.#lanes[1].scrollIn(fresh, this.#gains, this.#loudestDb);
    }
    this.#frame = this.#unpainted = 0;
    const strip = this.#strip;
    strip.clearRect(0, 0, COLUMNS, STRIP_ROWS);
    strip.globalAlpha = 0.55;
    this.#probabilities.forEach((probability, x) => {
      strip.fillRect(x, STRIP_ROWS, 1, -(STRIP_ROWS - 4) * probability);
    });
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

class Lane {
  #element;
  #canvas;
  #image = new ImageData(COLUMNS, ROWS);
  #pixels = new Uint32Array(this.#image.data.buffer);

  /** @param {HTMLElement} element */
  constructor(element) {
    this.#element = element;
    this.#canvas = canvasIn(element, ROWS);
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
    this.#pixels.copyWithin(0, columns.length); // What wraps around is painted over below.
    for (let index = 0; index < columns.length; index++) {
      const [column, x] = [columns[index], COLUMNS - columns.length + index];
      for (let row = 0; row < ROWS; row++) {
        const power = column ? Math.max(powerOf(column, row, gains), 0) : 0;
        const share = 1 + (10 * Math.log10(power) - loudestDb) / RANGE_DB;
        const shade = Math.round(255 * Math.max(0, Math.min(share, 1)));
        this.#pixels[(ROWS - 1 - row) * COLUMNS + x] = PALETTE[shade];
      }
    }
    this.#canvas.putImageData(this.#image, 0, 0);
  }
}

/** @param {HTMLElement} element @param {number} height */
function canvasIn(element, height) {
  const [canvas] = element.getElementsByTagName("canvas");
  Object.assign(canvas, { width: COLUMNS, height });
  return /** @type {CanvasRenderingContext2D} */ (canvas.getContext("2d"));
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
