/** Plays a mix of two aligned sounds, a piece at a time, so that a change of mix is instant. */

/** @import {Sound} from "./sound.js" */

const PIECE_SECONDS = 2;
const LEAD_SECONDS = 0.06; // Time for both sounds to reach the audio thread.
const GLIDE_SECONDS = 0.008;

export class Player {
  #sounds;
  #gains = [0, 0];
  #startSample = 0;
  /** @type {{context: AudioContext, mixers: GainNode[]} | undefined} */
  #graph;
  /** @type {{sources: Set<AudioBufferSourceNode>, startTime: number} | null} */
  #run = null;

  /** @param {Sound} original @param {Sound} speech */
  constructor(original, speech) {
    this.#sounds = [original, speech];
  }

  get isPlaying() {
    return this.#run !== null;
  }

  get seconds() {
    const [{ sampleRate, seconds }] = this.#sounds;
    const played =
      this.#run && this.#graph ? this.#graph.context.currentTime - this.#run.startTime : 0;
    return Math.min(this.#startSample / sampleRate + Math.max(played, 0), seconds);
  }

  /** @param {number} seconds */
  seek(seconds) {
    const [{ sampleRate, length }] = this.#sounds;
    const wasPlaying = this.isPlaying;
    this.pause();
    this.#startSample = Math.max(0, Math.min(Math.round(seconds * sampleRate), length - 1));
    if (wasPlaying) this.play();
  }

  /** @param {Sound} speech */
  setSpeech(speech) {
    this.#sounds = [this.#sounds[0], speech];
    this.seek(this.seconds);
  }

  /** @param {number[]} gains */
  setGains(gains) {
    this.#gains = gains;
    this.#graph?.mixers.forEach(({ gain, context }, index) => {
      gain.setTargetAtTime(gains[index], context.currentTime, GLIDE_SECONDS);
    });
  }

  async play() {
    const { context, mixers } = (this.#graph ??= this.#makeGraph());
    context.resume();
    const [{ sampleRate, length }] = this.#sounds;
    const first = this.#startSample;
    const run = (this.#run = { sources: new Set(), startTime: Infinity });
    /** @type {Promise<unknown> | undefined} */
    let lastPieceEnded;
    for (let start = first; start < length; start += PIECE_SECONDS * sampleRate) {
      const count = Math.min(PIECE_SECONDS * sampleRate, length - start);
      const buffers = await Promise.all(this.#sounds.map((sound) => bufferOf(sound, start, count)));
      if (run !== this.#run) return;
      const offsetSeconds = (start - first) / sampleRate;
      if (start === first || run.startTime + offsetSeconds < context.currentTime) {
        // On a whole sample, where pieces join with no seam.
        const soonest = Math.ceil((context.currentTime + LEAD_SECONDS) * sampleRate) / sampleRate;
        run.startTime = soonest - offsetSeconds;
      }
      const ends = buffers.map((buffer, index) => {
        const source = new AudioBufferSourceNode(context, { buffer });
        source.connect(mixers[index]);
        source.start(run.startTime + offsetSeconds);
        run.sources.add(source);
        return new Promise((end) => (source.onended = () => end(run.sources.delete(source))));
      });
      await lastPieceEnded;
      lastPieceEnded = ends[0];
    }
    await lastPieceEnded;
    if (run !== this.#run) return;
    this.#run = null;
    this.#startSample = 0;
  }

  pause() {
    const [{ sampleRate }] = this.#sounds;
    this.#startSample = Math.round(this.seconds * sampleRate);
    this.#run?.sources.forEach((source) => source.stop());
    this.#run = null;
  }

  close() {
    this.pause();
    this.#graph?.context.close();
  }

  /** Made at the first press of Play, since browsers allow no sound before one. */
  #makeGraph() {
    const context = new AudioContext({ sampleRate: this.#sounds[0].sampleRate });
    const mixers = this.#gains.map((gain) => new GainNode(context, { gain }));
    for (const mixer of mixers) mixer.connect(context.destination);
    return { context, mixers };
  }
}

/**
 * @param {Sound} sound
 * @param {number} start
 * @param {number} length
 */
async function bufferOf(sound, start, length) {
  const decode = await sound.load(start, start + length);
  // Web Audio would drop the centre of most layouts beyond stereo, so those are heard in mono.
  const numberOfChannels = sound.channels === 2 ? 2 : 1;
  const buffer = new AudioBuffer({ length, numberOfChannels, sampleRate: sound.sampleRate });
  const share = numberOfChannels / sound.channels;
  for (let channel = 0; channel < sound.channels; channel++) {
    const mixed = buffer.getChannelData(channel % numberOfChannels);
    decode(channel, start, length).forEach((sample, i) => (mixed[i] += share * sample));
  }
  return buffer;
}
