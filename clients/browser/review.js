/**
 * A file: separated by the server, drawn whole, and played.
 *
 * The page fetches the original and the speech with no limit on reduction. Every output at every
 * strength is a mix of those two, so only a change of model needs the server again.
 */

import { Player } from "./player.js";
import { Sound } from "./sound.js";
import { Analyzer, COLUMNS, newColumn } from "./spectrum.js";
import { Connection, gainsFor } from "./voxsieve.js";

/**
 * @import {Api, Task} from "./api.js"
 * @import {Display} from "./display.js"
 * @import {Output} from "./voxsieve.js"
 */

const LOADED_SAMPLES = 2 ** 20;
const MOST_FRAMES_PER_COLUMN = 4; // A long file is sampled, so that drawing it takes no longer.
const FAINTEST_DB = -100;
const SLOT_SECONDS = 0.02; // Each has one speech probability.
const TRACED_SECONDS = 30;
const TRACE_LEAD_SECONDS = 10;
const WARM_UP_SECONDS = 2; // A model needs to have heard the noise.

export class Review {
  #api;
  #display;
  #probabilities = new Float32Array();
  #loudestChannel = 0;
  /** @type {AbortController | null} Stays set after a failure, which is not tried again. */
  #tracing = null;

  /**
   * @param {File} file
   * @param {Api} api
   * @param {string} model
   * @param {Display} display
   * @param {Task} task
   */
  static async open(file, api, model, display, task) {
    const original = await fetchSound(
      api,
      file,
      { max_reduction_db: "0" },
      "Reading the file",
      task,
    );
    const review = new Review(file, original, api, display);
    await review.setModel(model, task);
    return review;
  }

  /**
   * @param {File} file
   * @param {Sound} original
   * @param {Api} api
   * @param {Display} display
   */
  constructor(file, original, api, display) {
    this.file = file;
    this.original = original;
    this.model = "";
    this.player = new Player(original, original);
    this.#api = api;
    this.#display = display;
  }

  /** At the playhead. NaN where it is not known yet. */
  get speechProbability() {
    return this.#probabilities[this.#playheadSlot] ?? NaN;
  }

  get #playheadSlot() {
    return Math.floor(this.player.seconds / SLOT_SECONDS);
  }

  /** @param {string} model @param {Task} task */
  async setModel(model, task) {
    const query = { model, max_reduction_db: "inf" };
    const speech = await fetchSound(this.#api, this.file, query, "Separating the speech", task);
    const picture = await survey(this.original, speech, task);
    this.#tracing?.abort();
    this.#tracing = null;
    this.#probabilities = new Float32Array(Math.ceil(speech.seconds / SLOT_SECONDS)).fill(NaN);
    this.model = model;
    this.player.setSpeech(speech);
    this.#loudestChannel = picture.loudestChannel;
    this.#display.show({
      ...picture,
      faintestDb: FAINTEST_DB,
      firstSecond: 0,
      lastSecond: speech.seconds,
    });
  }

  /** @param {Output} output @param {number} maxReductionDb */
  listen(output, maxReductionDb) {
    this.player.setGains(gainsFor(output, maxReductionDb));
    this.#display.setResult(gainsFor(output === "rest" ? "rest" : "speech", maxReductionDb));
  }

  /**
   * Fetch the speech probability ahead of the playhead, if some of it is missing. Only a stream
   * reports it, and streaming the whole of a long file would keep the server busy for minutes.
   */
  async trace() {
    const playhead = this.#playheadSlot;
    const ahead = this.#probabilities.subarray(
      playhead,
      playhead + TRACE_LEAD_SECONDS / SLOT_SECONDS,
    );
    const missing = ahead.findIndex(Number.isNaN);
    if (this.#tracing || missing < 0) return;
    const { signal } = (this.#tracing = new AbortController());
    try {
      await this.#traceFrom(playhead + missing, signal);
    } catch (error) {
      if (!signal.aborted) throw error;
    }
    if (!signal.aborted) this.#tracing = null;
  }

  /**
   * Have the server write the result, in which it keeps the file's channels, tags and picture.
   *
   * @param {{output: string, maxReductionDb: number, format: string}} choice
   * @param {Task} task
   */
  render({ output, maxReductionDb, format }, task) {
    const query = { model: this.model, max_reduction_db: String(maxReductionDb), output, format };
    return this.#api.denoise(this.file, query, "Preparing the download", task);
  }

  close() {
    this.#tracing?.abort();
    this.player.close();
  }

  /** @param {number} firstSlot @param {AbortSignal} signal */
  async #traceFrom(firstSlot, signal) {
    const { sampleRate, length } = this.original;
    const slotSamples = SLOT_SECONDS * sampleRate;
    const endSlot = Math.min(firstSlot + TRACED_SECONDS / SLOT_SECONDS, this.#probabilities.length);
    const start = Math.max(Math.round(firstSlot * slotSamples) - WARM_UP_SECONDS * sampleRate, 0);
    const end = Math.min(Math.round(endSlot * slotSamples), length);
    const decode = await this.original.load(start, end);
    const options = { token: this.#api.token, model: this.model };
    const connection = await Connection.open(sampleRate, options, signal);
    signal.addEventListener("abort", () => connection.close());
    let [knownSlot, latest] = [firstSlot, 0];
    connection.onspeech = (probability, sample) => {
      const slot = Math.min(Math.floor((start + sample) / slotSamples), endSlot);
      if (slot > knownSlot) this.#fill(knownSlot, slot, probability);
      [knownSlot, latest] = [Math.max(knownSlot, slot), probability];
    };
    for (let position = start; position < end; position += sampleRate) {
      const count = Math.min(sampleRate, end - position);
      connection.send({ position, samples: decode(this.#loudestChannel, position, count) });
    }
    connection.end();
    const error = await connection.closed;
    if (error) throw error;
    if (!signal.aborted) this.#fill(knownSlot, endSlot, latest); // The tail comes with none.
  }

  /** @param {number} firstSlot @param {number} endSlot @param {number} probability */
  #fill(firstSlot, endSlot, probability) {
    const slots = this.#probabilities.fill(probability, firstSlot, endSlot);
    const columnSlots = slots.length / COLUMNS;
    for (let x = Math.floor(firstSlot / columnSlots); x * columnSlots < endSlot; x++) {
      const own = slots.subarray(Math.floor(x * columnSlots), Math.ceil((x + 1) * columnSlots));
      const known = own.filter((value) => !Number.isNaN(value));
      this.#display.setProbability(x, known.reduce((a, b) => a + b, 0) / known.length);
    }
  }
}

/**
 * @param {Api} api
 * @param {File} file
 * @param {Record<string, string>} query
 * @param {string} label
 * @param {Task} task
 */
async function fetchSound(api, file, query, label, task) {
  return Sound.open((await api.denoise(file, { ...query, format: "au" }, label, task)).blob);
}

/**
 * The spectra of a whole file, over all its channels.
 *
 * @param {Sound} original
 * @param {Sound} speech
 * @param {Task} task
 */
async function survey(original, speech, { signal, report }) {
  const { sampleRate, length, channels } = original;
  const analyzer = new Analyzer(sampleRate);
  const { size } = analyzer;
  const framesPerColumn = Math.min(Math.ceil(length / COLUMNS / size), MOST_FRAMES_PER_COLUMN);
  const frames = COLUMNS * framesPerColumn;
  /** @param {number} frame */
  const startOf = (frame) => Math.round(((frame + 0.5) * length) / frames - size / 2);
  const columns = Array.from({ length: COLUMNS }, newColumn);
  const energies = new Array(channels).fill(0);
  const framesPerLoad = Math.min(Math.ceil((LOADED_SAMPLES * frames) / length), COLUMNS / 4);

  for (let first = 0; first < frames; first += framesPerLoad) {
    report("Drawing", first / frames);
    const end = Math.min(first + framesPerLoad, frames);
    const decoders = await Promise.all(
      [original, speech].map((sound) => sound.load(startOf(first), startOf(end - 1) + size)),
    );
    signal.throwIfAborted();
    for (let frame = first; frame < end; frame++) {
      const column = columns[Math.floor(frame / framesPerColumn)];
      for (let channel = 0; channel < channels; channel++) {
        const [before, after] = decoders.map((decode) => decode(channel, startOf(frame), size));
        analyzer.add(column, before, after, 1 / (channels * framesPerColumn));
        for (const sample of after) energies[channel] += sample * sample;
      }
    }
  }
  const loudestChannel = energies.indexOf(Math.max(...energies));
  return { analyzer, columns, loudestChannel };
}
