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
const AHEAD_SECONDS = 4;
const PROBABILITY_SECONDS = 0.02;

export class Review {
  #api;
  #display;
  #probabilities = new Float32Array();
  #loudestChannel = 0;
  #tracing = new AbortController();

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
    return this.#probabilities[Math.floor(this.player.seconds / PROBABILITY_SECONDS)] ?? NaN;
  }

  /** @param {string} model @param {Task} task */
  async setModel(model, task) {
    const query = { model, max_reduction_db: "inf" };
    const speech = await fetchSound(this.#api, this.file, query, "Separating the speech", task);
    const picture = await survey(this.original, speech, task);
    this.#tracing.abort();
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

  /** Fill in the speech probability, which only a stream reports, from the loudest channel. */
  async trace() {
    this.#tracing.abort();
    const { signal } = (this.#tracing = new AbortController());
    const { sampleRate, length, seconds } = this.original;
    const slots = new Float32Array(Math.ceil(seconds / PROBABILITY_SECONDS)).fill(NaN);
    this.#probabilities = slots;
    let [filledSlots, filledColumns] = [0, 0];
    /** @param {number} probability @param {number} sample */
    const fill = (probability, sample) => {
      const known = Math.ceil((slots.length * sample) / length);
      slots.fill(probability, filledSlots, known);
      filledSlots = known;
      for (; (filledColumns + 1) * length <= sample * COLUMNS; filledColumns++) {
        const [from, to] = [0, 1].map((edge) => ((filledColumns + edge) * slots.length) / COLUMNS);
        const own = slots.subarray(Math.floor(from), Math.ceil(to));
        this.#display.setProbability(filledColumns, own.reduce((a, b) => a + b) / own.length);
      }
    };
    try {
      const options = { token: this.#api.token, model: this.model };
      const connection = await Connection.open(sampleRate, options, signal);
      signal.addEventListener("abort", () => connection.close());
      connection.onspeech = fill;
      const error = await sendWhole(connection, this.original, this.#loudestChannel);
      if (error) throw error;
      if (!signal.aborted) fill(slots[filledSlots - 1] ?? 0, length);
    } catch (error) {
      if (!signal.aborted) throw error;
    }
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
    this.#tracing.abort();
    this.player.close();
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
 * Stream one channel, as fast as it is answered.
 *
 * @param {Connection} connection
 * @param {Sound} sound
 * @param {number} channel
 */
async function sendWhole(connection, sound, channel) {
  const { sampleRate, length } = sound;
  const mostUnanswered = connection.ready.delay_samples + AHEAD_SECONDS * sampleRate;
  let [isOpen, wake] = [true, () => {}];
  connection.onaudio = () => wake();
  connection.closed.then(() => {
    isOpen = false;
    wake();
  });
  for (let position = 0; position < length && isOpen; position += sampleRate) {
    const count = Math.min(sampleRate, length - position);
    const decode = await sound.load(position, position + count);
    connection.send({ position, samples: decode(channel, position, count) });
    while (isOpen && connection.unansweredSamples > mostUnanswered) {
      await new Promise((resolve) => (wake = () => resolve(null)));
    }
  }
  connection.end();
  return connection.closed;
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
