/** The microphone: cleaned as it is spoken, drawn, and recorded for afterwards. */

import { Recorder } from "./sound.js";
import { Analyzer, COLUMNS, newColumn } from "./spectrum.js";
import { VoxsieveError, checkSecureContext, denoise, gainsFor, toInt16 } from "./voxsieve.js";

/**
 * @import {Api, Task} from "./api.js"
 * @import {Display} from "./display.js"
 * @import {CleanStream, Output, Separated} from "./voxsieve.js"
 */

const SHOWN_SECONDS = 10;
const FAINTEST_DB = -40; // Or a quiet room would look as loud as a voice.
const LONGEST_SECONDS = 30 * 60; // The recording is held in memory.
const RAW_AUDIO = {
  noiseSuppression: false,
  echoCancellation: false,
  autoGainControl: false,
  voiceIsolation: false,
};
/** @type {Record<string, string>} */
const MICROPHONE_PROBLEMS = {
  NotAllowedError:
    "The microphone is blocked. Allow it in the browser's settings for this site, or open a file.",
  NotFoundError: "No microphone was found. Plug one in, or open a file.",
  NotReadableError: "The microphone cannot be opened. Another program may be using it.",
};

export class Live {
  /** Whether it ended because the recording could grow no longer. */
  isFull = false;

  #display;
  #analyzer;
  #recorder;
  #speaker = new Audio();
  #frames;
  #undrawnSamples = 0;

  /**
   * @param {Api} api
   * @param {string} model
   * @param {Display} display
   * @param {Task} task
   */
  static async open(api, model, display, { signal, report }) {
    checkSecureContext();
    report("Waiting for the microphone");
    const microphone = await navigator.mediaDevices
      .getUserMedia({ audio: RAW_AUDIO })
      .catch(explain);
    const [track] = microphone.getTracks();
    try {
      signal.throwIfAborted();
      report("Connecting");
      const clean = await denoise(microphone, { token: api.token, model });
      clean.addEventListener("statechange", () => clean.state === "closed" && track.stop());
      if (signal.aborted) clean.close();
      signal.throwIfAborted();
      return new Live(clean, track.label, api, display);
    } catch (error) {
      track.stop();
      throw error;
    }
  }

  /**
   * @param {CleanStream} clean
   * @param {string} name
   * @param {Api} api
   * @param {Display} display
   */
  constructor(clean, name, api, display) {
    this.clean = clean;
    this.name = name || "Microphone";
    this.#display = display;
    const analyzer = (this.#analyzer = new Analyzer(clean.sampleRate));
    this.#frames = [new Float32Array(analyzer.size), new Float32Array(analyzer.size)];
    display.show({ analyzer, faintestDb: FAINTEST_DB, firstSecond: -SHOWN_SECONDS, lastSecond: 0 });
    clean.addEventListener("audio", (event) => this.#draw(detailOf(event)));

    this.#recorder = new Recorder(clean.sampleRate);
    const uploadSeconds = api.maxUploadBytes / (2 * clean.sampleRate);
    // Half a second short of what the server takes, for the header and the last chunk.
    const longestSeconds = Math.min(api.facts.max_upload_seconds, uploadSeconds) - 0.5;
    clean.addEventListener("input", (event) => {
      this.#recorder.add(toInt16(detailOf(event).samples));
      this.isFull = this.seconds >= Math.min(longestSeconds, LONGEST_SECONDS);
      if (this.isFull) this.close();
    });
  }

  get model() {
    return this.clean.model;
  }

  get seconds() {
    return this.#recorder.length / this.clean.sampleRate;
  }

  get speechProbability() {
    return this.clean.speechProbability;
  }

  /** @param {string} model */
  setModel(model) {
    return this.clean.setModel(model);
  }

  /** @param {Output} output @param {number} maxReductionDb */
  listen(output, maxReductionDb) {
    this.clean.output = output;
    this.clean.maxReductionDb = maxReductionDb;
    this.#display.setResult(gainsFor(output === "rest" ? "rest" : "speech"));
  }

  /** @param {boolean} isOn */
  setMonitor(isOn) {
    this.#speaker.autoplay = true;
    this.#speaker.srcObject = isOn ? this.clean : null;
  }

  recording() {
    return this.#recorder.toFile("Recording");
  }

  close() {
    this.setMonitor(false);
    this.clean.close();
  }

  /** @param {Separated} separated */
  #draw({ original, speech }) {
    [original, speech].forEach((samples, index) => {
      const frame = this.#frames[index];
      frame.copyWithin(0, samples.length).set(samples, frame.length - samples.length);
    });
    const columnSamples = (SHOWN_SECONDS * this.clean.sampleRate) / COLUMNS;
    this.#undrawnSamples += speech.length;
    for (; this.#undrawnSamples >= columnSamples; this.#undrawnSamples -= columnSamples) {
      const column = newColumn();
      this.#analyzer.add(column, this.#frames[0], this.#frames[1]);
      this.#display.append(column, this.speechProbability);
    }
  }
}

/** @param {Event} event */
function detailOf(event) {
  return /** @type {CustomEvent} */ (event).detail;
}

/** @param {DOMException} error @returns {never} */
function explain({ name, message }) {
  const text = MICROPHONE_PROBLEMS[name] ?? `The microphone cannot be opened: ${message}`;
  throw new VoxsieveError("microphone", text);
}
