/**
 * The browser client: a MediaStream in, and the same stream with the noise removed out.
 *
 * The page and its audio thread both load this one file, so it must be served as it is.
 *
 *     input → Processor → Connection → server → Connection → JitterBuffer → output
 */

/**
 * @typedef {"original" | "speech" | "rest"} Output
 *
 * @typedef {object} Options
 * @property {string | URL} [server] An http, https, ws or wss base URL. By default, the server
 *   that this file came from.
 * @property {string} [token]
 * @property {string} [model] A name from `/v1/models`.
 * @property {number} [maxReductionDb] The most that a sound is turned down. Else the model's own.
 * @property {number} [maxWaitMs] The most delay that is added to the model's own.
 * @property {number} [giveUpSeconds] How long to go on trying while no audio comes back in time.
 *
 * @typedef {{model: string, max_reduction_db: number | null, delay_samples: number}} Ready
 * @typedef {{position: number, samples: Float32Array}} Chunk `position` counts input samples.
 * @typedef {{position: number, original: Float32Array, speech: Float32Array}} Separated
 */

const DEFAULT_MAX_WAIT_MS = 300;
const DEFAULT_GIVE_UP_SECONDS = 20;
const CHUNK_SECONDS = 0.01;
const BACKLOG_SECONDS = 1; // Sending more audio that is already late only delays the recovery.
const FIRST_RETRY_MS = 200;
const LONGEST_RETRY_MS = 2000;
const LONGEST_TIMER_MS = 2 ** 31 - 1; // A longer timer, or an endless one, fires at once.
const PASSING_CAUSES = ["unreachable", "silent", "dropped"]; // The server marks its own.
const UNLIMITED_DB = 1000; // JSON has no infinity.
const PROCESSOR_NAME = "voxsieve";

/** `code` is for programs: the server's `cause`, or one of this client's own. */
export class VoxsieveError extends Error {
  name = "VoxsieveError";

  /** @param {string} code @param {string} message @param {boolean} mayPass */
  constructor(code, message, mayPass = PASSING_CAUSES.includes(code)) {
    super(message.charAt(0).toUpperCase() + message.slice(1));
    this.code = code;
    this.mayPass = mayPass;
  }
}

/**
 * Clean the first audio track of a stream. Video tracks are passed on untouched.
 *
 * @param {MediaStream} input
 * @param {Options} [options]
 * @returns {Promise<CleanStream>} Rejects with a VoxsieveError if the first attempt fails.
 */
export async function denoise(input, options = {}) {
  checkSecureContext();
  if (!(input instanceof MediaStream) || input.getAudioTracks()[0]?.readyState !== "live") {
    throw new VoxsieveError("no_audio", "The input is not a MediaStream with a live audio track.");
  }
  const { maxWaitMs = DEFAULT_MAX_WAIT_MS, giveUpSeconds = DEFAULT_GIVE_UP_SECONDS } = options;
  checkNumber("maxWaitMs", maxWaitMs, 20);
  checkNumber("giveUpSeconds", giveUpSeconds, 2);
  // The device's own rate, since Firefox connects a microphone to a context of no other.
  const context = new AudioContext();
  try {
    await startAudio(context, giveUpSeconds / 2);
    const settings = { ...options, maxWaitMs, giveUpSeconds };
    const connection = await Connection.open(context.sampleRate, settings);
    return new CleanStream(input, context, connection, settings);
  } catch (error) {
    context.close();
    throw error;
  }
}

/** Browsers hide the microphone and AudioWorklet from other pages, with no word of why. */
export function checkSecureContext() {
  if (!isSecureContext) {
    throw new VoxsieveError(
      "insecure",
      `Browsers allow live audio only on a secure page, and ${location.origin} is not one. ` +
        "Open it through https, or as localhost.",
    );
  }
}

/**
 * How much of the original and of the speech make up an output.
 *
 * @param {Output} output
 * @param {number} [maxReductionDb] A limit to put on speech that was separated with none.
 * @returns {[number, number]}
 */
export function gainsFor(output, maxReductionDb = Infinity) {
  const floor = 10 ** (-maxReductionDb / 20);
  if (output === "original") return [1, 0];
  if (output === "speech") return [floor, 1 - floor];
  if (output === "rest") return [1 - floor, floor - 1];
  throw new VoxsieveError("bad_settings", `The output ${output} is not original, speech or rest.`);
}

/** @param {Float32Array} samples */
export function toInt16(samples) {
  return new Int16Array(
    samples.map((x) => Math.max(-32768, Math.min(Math.round(x * 32768), 32767))),
  );
}

// The audio thread has no MediaStream, and must still be able to load this file.
const BaseStream = globalThis.MediaStream ?? Object;

/**
 * A cleaned MediaStream. Its events are `statechange`, and two whose `detail` holds audio:
 * `input` with each captured Chunk, and `audio` with each Separated answer.
 */
export class CleanStream extends BaseStream {
  /** @type {"live" | "reconnecting" | "closed"} */
  state = "live";
  /** @type {VoxsieveError | null} Why it is reconnecting, or has closed by itself. */
  error = null;
  speechProbability = 0;
  /** How far the output is behind the input now, without the browser's own buffers. */
  delayMs = 0;

  #context;
  #inputTrack;
  #outputTrack;
  #source;
  #node;
  #connection;
  #settings;
  #watchdog;
  #playedSamples = 0;
  #starvedSeconds = 0;
  /** @type {Output} */
  #output = "speech";
  #gains = gainsFor("speech");
  #changingModel = new AbortController();
  #reconnecting = new AbortController();

  /**
   * Made by `denoise`.
   *
   * @param {MediaStream} input
   * @param {AudioContext} context
   * @param {Connection} connection
   * @param {Options & {maxWaitMs: number, giveUpSeconds: number}} settings
   */
  constructor(input, context, connection, settings) {
    const destination = new MediaStreamAudioDestinationNode(context);
    destination.channelCount = 1;
    super([...destination.stream.getTracks(), ...input.getVideoTracks()]);
    this.sampleRate = context.sampleRate;
    this.#context = context;
    this.#connection = connection;
    this.#settings = settings;
    [this.#inputTrack] = input.getAudioTracks();
    [this.#outputTrack] = destination.stream.getTracks();
    this.#node = new AudioWorkletNode(context, PROCESSOR_NAME, {
      channelCount: 1,
      channelCountMode: "explicit",
      outputChannelCount: [1],
    });
    this.#node.port.onmessage = ({ data }) => this.#onCapture(data);
    this.#adopt(connection);
    this.#source = context.createMediaStreamSource(new MediaStream([this.#inputTrack]));
    this.#source.connect(this.#node).connect(destination);
    this.#watchdog = setInterval(() => this.#watch(), 1000);
  }

  get model() {
    return this.#connection.ready.model;
  }

  /** @returns {number} */
  get maxReductionDb() {
    return this.#settings.maxReductionDb ?? this.#connection.ready.max_reduction_db ?? Infinity;
  }

  set maxReductionDb(decibels) {
    this.#connection.configure(decibels);
    this.#settings.maxReductionDb = decibels;
  }

  /** What the stream carries. All three are aligned, so a change is seamless. */
  get output() {
    return this.#output;
  }

  set output(output) {
    gainsFor(output);
    this.#output = output;
  }

  /**
   * Change the model with the call going on. If this rejects, the old model carries on.
   *
   * @param {string} model
   */
  async setModel(model) {
    if (this.state === "closed") throw new VoxsieveError("closed", "The stream is closed.");
    this.#changingModel.abort();
    const { signal } = (this.#changingModel = new AbortController());
    try {
      await this.#connect(model, signal);
    } catch (error) {
      if (!signal.aborted) throw error;
    }
  }

  /** End the output and free the server's place. The input is left running. */
  close() {
    this.#shutDown(null);
  }

  get #limitSamples() {
    const waitSamples = Math.floor((this.#settings.maxWaitMs * this.sampleRate) / 1000);
    return this.#connection.ready.delay_samples + waitSamples;
  }

  /** @param {string} model @param {AbortSignal} signal */
  async #connect(model, signal) {
    const connection = await Connection.open(this.sampleRate, { ...this.#settings, model }, signal);
    const { maxReductionDb } = this.#settings; // It may have changed in the meantime.
    if (maxReductionDb !== undefined) connection.configure(maxReductionDb);
    this.#reconnecting.abort(); // An attempt under way would bring the old model back.
    this.#connection.end();
    this.#adopt(connection);
    this.#setState("live", null);
  }

  /** @param {Connection} connection */
  #adopt(connection) {
    this.#connection = connection;
    this.#node.port.postMessage({ limitSamples: this.#limitSamples });
    connection.onaudio = (separated) => this.#onAnswer(separated);
    connection.onspeech = (probability) => (this.speechProbability = probability);
    connection.closed.then((error) => {
      if (error && connection === this.#connection) this.#onFailure(error);
    });
  }

  /** @param {Chunk & {delaySamples: number, playedSamples: number}} report */
  #onCapture({ position, samples, delaySamples, playedSamples }) {
    this.delayMs = (1000 * delaySamples) / this.sampleRate;
    if (playedSamples > this.#playedSamples) this.#starvedSeconds = 0;
    this.#playedSamples = playedSamples;
    const mostUnanswered = this.#limitSamples + BACKLOG_SECONDS * this.sampleRate;
    if (this.state === "live" && this.#connection.unansweredSamples < mostUnanswered) {
      this.#connection.send({ position, samples });
    }
    this.dispatchEvent(new CustomEvent("input", { detail: { position, samples } }));
  }

  /** @param {Separated} separated */
  #onAnswer(separated) {
    const { position, original, speech } = separated;
    const [from, to] = [this.#gains, (this.#gains = gainsFor(this.#output))];
    const samples = speech.map((_, i) => {
      const share = (i + 1) / speech.length;
      const before = from[0] * original[i] + from[1] * speech[i];
      return before + share * (to[0] * original[i] + to[1] * speech[i] - before);
    });
    this.#node.port.postMessage({ position, samples }, [samples.buffer]);
    this.dispatchEvent(new CustomEvent("audio", { detail: separated }));
  }

  /** @param {VoxsieveError} error */
  #onFailure(error) {
    if (!error.mayPass) return this.#shutDown(error);
    this.speechProbability = 0;
    this.#reconnect(); // First, since a listener may close the stream, which must stop this.
    this.#setState("reconnecting", error);
  }

  /** Goes on until it succeeds, is replaced by `setModel`, or the watchdog closes the stream. */
  async #reconnect() {
    const { signal } = (this.#reconnecting = new AbortController());
    for (let pauseMs = FIRST_RETRY_MS; ; pauseMs = Math.min(2 * pauseMs, LONGEST_RETRY_MS)) {
      // At random, so that a restarted server does not get all its callers at once.
      await new Promise((resolve) => setTimeout(resolve, pauseMs * (0.5 + Math.random() / 2)));
      try {
        return await this.#connect(this.model, signal);
      } catch (error) {
        if (signal.aborted) return;
        this.error = /** @type {VoxsieveError} */ (error);
        if (!this.error.mayPass) return this.#shutDown(this.error);
      }
    }
  }

  /** Counts its own calls and not the time, so that a frozen page does not blame the server. */
  #watch() {
    // A track that its owner stops fires no event.
    if (this.#inputTrack.readyState === "ended" || this.#outputTrack.readyState === "ended") {
      return this.close();
    }
    if (this.state === "live" && this.#context.state !== "running") return;
    const { giveUpSeconds, maxWaitMs } = this.#settings;
    if (++this.#starvedSeconds <= giveUpSeconds) return;
    const { code, message } = this.error ?? {
      code: "too_slow",
      message: `The server or the network takes more than ${maxWaitMs} ms to answer.`,
    };
    this.#shutDown(new VoxsieveError(code, `${message} Gave up after ${giveUpSeconds} s.`));
  }

  /** @param {VoxsieveError | null} error */
  #shutDown(error) {
    if (this.state === "closed") return;
    clearInterval(this.#watchdog);
    this.#changingModel.abort();
    this.#reconnecting.abort();
    this.#connection.close();
    this.#node.port.onmessage = null;
    this.#source.disconnect();
    this.#outputTrack.stop();
    this.#context.close();
    this.#setState("closed", error);
  }

  /** @param {CleanStream["state"]} state @param {VoxsieveError | null} error */
  #setState(state, error) {
    if (state === this.state) return;
    this.state = state;
    this.error = error;
    this.dispatchEvent(new Event("statechange"));
  }
}

/** One WebSocket to the server, which pairs each answer with the samples that it answers. */
export class Connection {
  /** @type {(separated: Separated) => void} */
  onaudio = () => {};
  /** @type {(probability: number, sample: number) => void} */
  onspeech = () => {};
  /** @type {Ready} */
  ready = { model: "", max_reduction_db: null, delay_samples: 0 };
  unansweredSamples = 0;

  #socket;
  #address;
  #watchdog;
  /** @type {Chunk[]} */
  #unanswered = [];
  #silentSeconds = 0;
  /** @type {"opening" | "open" | "ending" | "closed"} */
  #state = "opening";
  /** @type {PromiseWithResolvers<void>} */
  #opened = Promise.withResolvers();
  /** @type {PromiseWithResolvers<VoxsieveError | null>} */
  #closed = Promise.withResolvers();
  /** Resolves with the reason, or with null if this side asked for the end. */
  closed = this.#closed.promise;

  /**
   * @param {number} sampleRate
   * @param {Options} options
   * @param {AbortSignal} [signal]
   */
  static async open(sampleRate, options, signal) {
    signal?.throwIfAborted();
    const connection = new Connection(sampleRate, options);
    const abort = () => connection.close();
    signal?.addEventListener("abort", abort);
    const error = await Promise.race([connection.#opened.promise, connection.closed]);
    signal?.removeEventListener("abort", abort);
    signal?.throwIfAborted();
    if (error) throw error;
    return connection;
  }

  /** Use `open`. @param {number} sampleRate @param {Options} options */
  constructor(sampleRate, options) {
    const url = streamUrl(sampleRate, options);
    this.#address = url.host;
    this.#socket = openSocket(url, options.token);
    this.#socket.binaryType = "arraybuffer";
    this.#socket.onmessage = ({ data }) => this.#receive(data);
    this.#socket.onclose = () => this.#onHangUp();
    const patienceSeconds = (options.giveUpSeconds ?? DEFAULT_GIVE_UP_SECONDS) / 2;
    this.#watchdog = setInterval(() => this.#watch(patienceSeconds), 1000);
  }

  /** @param {Chunk} chunk */
  send(chunk) {
    this.#unanswered.push(chunk);
    this.unansweredSamples += chunk.samples.length;
    this.#write(toInt16(chunk.samples));
  }

  /** @param {number} maxReductionDb */
  configure(maxReductionDb) {
    const max_reduction_db = finiteDecibels(maxReductionDb);
    this.#write(JSON.stringify({ type: "configure", max_reduction_db }));
  }

  /** Have the last samples answered, and then close. */
  end() {
    this.#write(JSON.stringify({ type: "end" }));
    if (this.#state === "open") this.#state = "ending";
  }

  close() {
    this.#finish(null);
  }

  /** @param {string | Int16Array} message */
  #write(message) {
    if (this.#socket.readyState === WebSocket.OPEN) this.#socket.send(message);
  }

  /** @param {string | ArrayBuffer} data */
  #receive(data) {
    this.#silentSeconds = 0;
    if (typeof data !== "string" && this.#state !== "opening") return this.#pair(data);
    const message = parseJson(data);
    if (message?.type === "error" && typeof message.message === "string") {
      const mayPass = message.retry ?? message.code >= 1012; // Version 0.1.0 sends no `retry`.
      this.#finish(new VoxsieveError(message.cause, message.message, mayPass));
    } else if (message?.type === "ready" && Number.isInteger(message.delay_samples)) {
      this.ready = message;
      this.#state = "open";
      this.#opened.resolve();
    } else if (this.#state === "opening") {
      this.#finish(new VoxsieveError("not_voxsieve", `No voxsieve server is at ${this.#address}.`));
    } else if (message?.type === "speech") {
      this.onspeech(message.probability, message.sample);
    } else if (message?.type === "done") {
      this.close();
    }
  }

  /** @param {ArrayBuffer} data */
  #pair(data) {
    let answer = new Float32Array(new Int16Array(data)).map((sample) => sample / 32768);
    while (answer.length && this.#unanswered.length) {
      const { position, samples } = this.#unanswered[0];
      const count = Math.min(samples.length, answer.length);
      this.#unanswered[0] = { position: position + count, samples: samples.subarray(count) };
      if (count === samples.length) this.#unanswered.shift();
      this.unansweredSamples -= count;
      const speech = answer.subarray(0, count);
      answer = answer.subarray(count);
      this.onaudio({ position, original: samples.subarray(0, count), speech });
    }
  }

  #onHangUp() {
    // A browser does not tell a page whether nothing answered, or something else did.
    const unreachable = `Cannot reach a voxsieve server at ${this.#address}. Is it running there?`;
    this.#finish(
      this.#state === "opening"
        ? new VoxsieveError("unreachable", unreachable)
        : new VoxsieveError("dropped", `The connection to ${this.#address} was lost.`),
    );
  }

  /** A dead network closes no socket for minutes. @param {number} patienceSeconds */
  #watch(patienceSeconds) {
    const isOwed = this.#state !== "open" || this.unansweredSamples > this.ready.delay_samples;
    this.#silentSeconds = isOwed ? this.#silentSeconds + 1 : 0;
    if (this.#silentSeconds <= patienceSeconds) return;
    const message = `The server at ${this.#address} did not answer for ${patienceSeconds} s.`;
    this.#finish(new VoxsieveError("silent", message));
  }

  /** @param {VoxsieveError | null} error */
  #finish(error) {
    this.#state = "closed";
    clearInterval(this.#watchdog);
    this.#socket.onmessage = this.#socket.onclose = null;
    this.#socket.close(1000);
    this.#closed.resolve(error);
  }
}

const MARGIN_SECONDS = 0.01; // Kept in hand beyond the latest answer that is remembered.
const MEMORY_SECONDS = 2; // A late answer is remembered for one to two of these.
const PAUSE_LEVEL = 0.01; // A chunk that stays below -40 dBFS can be left out unnoticed.
const FADE_SECONDS = 0.004;

/**
 * Plays answers as early as the network allows, and never later than `limitSamples`.
 *
 * Input and output share one clock, so the delay is simply how far playing lags behind it. The
 * delay grows by waiting for a late answer, and shrinks by leaving out some of a pause.
 */
export class JitterBuffer {
  limitSamples = Infinity;
  playedSamples = 0;

  /** @type {Chunk[]} */
  #chunks = [];
  #clock = 0;
  #position = 0;
  #answeredUpTo = 0;
  #worstLags = [0, 0];
  #forgetAt = 0;
  #onTargetAt = 0;
  #resumeAt = 0;
  #isPlaying = false;
  #lastSample = 0;
  #fadeFrom = 0;
  #fadeShare = 1;
  #marginSamples;
  #memorySamples;
  #fadeSamples;

  /** @param {number} sampleRate */
  constructor(sampleRate) {
    this.#marginSamples = Math.round(MARGIN_SECONDS * sampleRate);
    this.#memorySamples = MEMORY_SECONDS * sampleRate;
    this.#fadeSamples = Math.round(FADE_SECONDS * sampleRate);
  }

  get delaySamples() {
    return this.#clock - this.#position;
  }

  /** @param {Chunk} chunk */
  write(chunk) {
    // At a change of model, the old one's tail can come after the new one's start.
    const before = this.#chunks.findLastIndex(({ position }) => position < chunk.position);
    this.#chunks.splice(before + 1, 0, chunk);
    this.#answeredUpTo = Math.max(this.#answeredUpTo, chunk.position + chunk.samples.length);
  }

  /** Fill `block`, during which as many input samples are captured. @param {Float32Array} block */
  read(block) {
    this.#catchUp(this.#targetDelay(block.length));
    for (let i = 0; i < block.length; i++, this.#clock++) {
      const sample = this.#nextSample();
      this.#fadeShare = Math.min(this.#fadeShare + 1 / this.#fadeSamples, 1);
      this.#lastSample = this.#fadeFrom * (1 - this.#fadeShare) + sample * this.#fadeShare;
      block[i] = this.#lastSample;
    }
  }

  /** The delay at which all the answers in memory would have been in time. @param {number} count */
  #targetDelay(count) {
    if (this.#clock >= this.#forgetAt) {
      this.#worstLags = [0, this.#worstLags[0]];
      this.#forgetAt = this.#clock + this.#memorySamples;
    }
    this.#worstLags[0] = Math.max(this.#worstLags[0], this.#clock + count - this.#answeredUpTo);
    return Math.max(...this.#worstLags) + this.#marginSamples;
  }

  /** @param {number} targetDelay */
  #catchUp(targetDelay) {
    const excess = this.delaySamples - targetDelay;
    const chunk = this.#currentChunk();
    if (excess <= this.#marginSamples || !chunk) {
      this.#onTargetAt = this.#clock;
    } else if (chunk.samples.every((sample) => Math.abs(sample) < PAUSE_LEVEL)) {
      // The fade must be over before the next chunk, where a word may start.
      const room = chunk.position + chunk.samples.length - this.#fadeSamples - this.#position;
      if (room > 0) this.#skipTo(this.#position + Math.min(excess, room));
    } else if (this.#clock - this.#onTargetAt > this.#memorySamples) {
      this.#skipTo(this.#position + excess); // No pause has come.
    }
  }

  #nextSample() {
    if (this.delaySamples > this.limitSamples) this.#skipTo(this.#clock - this.limitSamples);
    const chunk = this.#currentChunk();
    const isAtLimit = this.delaySamples === this.limitSamples;
    if (!chunk) this.#resumeAt = this.#clock + this.#marginSamples;
    if (!chunk || (this.#clock < this.#resumeAt && !isAtLimit)) {
      this.#setPlaying(false);
      if (isAtLimit) this.#position++;
      return 0;
    }
    if (chunk.position > this.#position) this.#skipTo(chunk.position);
    this.#setPlaying(true);
    this.playedSamples++;
    return chunk.samples[this.#position++ - chunk.position];
  }

  /** @returns {Chunk | undefined} */
  #currentChunk() {
    const chunks = this.#chunks;
    while (chunks.length && chunks[0].position + chunks[0].samples.length <= this.#position) {
      chunks.shift();
    }
    return chunks[0];
  }

  /** @param {boolean} isPlaying */
  #setPlaying(isPlaying) {
    if (isPlaying !== this.#isPlaying) this.#startFade();
    this.#isPlaying = isPlaying;
  }

  /** @param {number} position */
  #skipTo(position) {
    this.#position = position;
    this.#startFade();
  }

  /** A break in the waveform would click. */
  #startFade() {
    this.#fadeFrom = this.#lastSample;
    this.#fadeShare = 0;
  }
}

if (typeof AudioWorkletProcessor === "function") {
  /** Hands the input to the page in chunks, and plays what the page hands back. */
  class Processor extends AudioWorkletProcessor {
    #buffer = new JitterBuffer(sampleRate);
    #samples = new Float32Array(Math.round(CHUNK_SECONDS * sampleRate));
    #capturedSamples = 0;

    constructor() {
      super();
      this.port.onmessage = ({ data }) => {
        if (data.samples) this.#buffer.write(data);
        else this.#buffer.limitSamples = data.limitSamples;
      };
    }

    /** @param {Float32Array[][]} inputs @param {Float32Array[][]} outputs */
    process([[input]], [[output]]) {
      const samples = this.#samples;
      this.#buffer.read(output);
      for (let i = 0; i < output.length; i++) {
        samples[this.#capturedSamples++ % samples.length] = input?.[i] ?? 0; // Muted: no channel.
        if (this.#capturedSamples % samples.length === 0) {
          const { delaySamples, playedSamples } = this.#buffer;
          const position = this.#capturedSamples - samples.length;
          this.port.postMessage({ position, samples, delaySamples, playedSamples });
        }
      }
      return true;
    }
  }
  registerProcessor(PROCESSOR_NAME, Processor);
}

/** @param {AudioContext} context @param {number} patienceSeconds */
async function startAudio(context, patienceSeconds) {
  const resumed = context.resume(); // It stays pending for as long as autoplay is blocked.
  await context.audioWorklet.addModule(import.meta.url).catch(() => {
    throw new VoxsieveError("unreachable", `Cannot load ${import.meta.url} as an AudioWorklet.`);
  });
  const message = "The browser does not let this page start audio. Start it from a click.";
  await new Promise((resolve, reject) => {
    resumed.then(resolve, reject);
    const patienceMs = Math.min(1000 * patienceSeconds, LONGEST_TIMER_MS);
    setTimeout(reject, patienceMs, new VoxsieveError("suspended", message));
  });
}

/** @param {number} sampleRate @param {Options} options */
function streamUrl(sampleRate, { server = new URL("..", import.meta.url), model, maxReductionDb }) {
  if (!/^(http|ws)s?:\/\//i.test(String(server)) || !URL.canParse(server)) {
    const message = "The server must be a URL that starts with http://, https://, ws:// or wss://.";
    throw new VoxsieveError("bad_settings", message);
  }
  const base = new URL(server);
  const path = base.pathname.replace(/\/(v1\/stream)?$/, "");
  const url = new URL(`${base.origin.replace("http", "ws")}${path}/v1/stream`);
  url.searchParams.set("sample_rate", String(sampleRate));
  url.searchParams.set("events", "speech");
  if (model !== undefined) url.searchParams.set("model", model);
  if (maxReductionDb !== undefined) {
    url.searchParams.set("max_reduction_db", String(finiteDecibels(maxReductionDb)));
  }
  return url;
}

/** @param {URL} url @param {string} [token] */
function openSocket(url, token) {
  // encodeURIComponent leaves brackets, which a subprotocol may not hold.
  const escaped = encodeURIComponent(token ?? "")
    .replaceAll("(", "%28")
    .replaceAll(")", "%29");
  try {
    return new WebSocket(url, token ? ["voxsieve", `bearer.${escaped}`] : ["voxsieve"]);
  } catch {
    const message = `The browser keeps this page from ${url.origin}. An https page needs wss.`;
    throw new VoxsieveError("insecure", message);
  }
}

/** @param {number} decibels */
function finiteDecibels(decibels) {
  checkNumber("maxReductionDb", decibels, 0);
  return Math.min(decibels, UNLIMITED_DB);
}

/**
 * @param {string} name
 * @param {number} value
 * @param {number} least
 */
function checkNumber(name, value, least) {
  if (typeof value !== "number" || !(value >= least)) {
    const message = `The option ${name} must be a number, ${least} or more, not ${value}.`;
    throw new VoxsieveError("bad_settings", message);
  }
}

/** @param {unknown} text @returns {any} Null for anything else than JSON. */
export function parseJson(text) {
  try {
    return JSON.parse(String(text));
  } catch {
    return null;
  }
}
