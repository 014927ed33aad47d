/** Plays a mix of two aligned sounds, a piece at a time, so that a change of mix is instant. */

/** @import {Sound} from "./sound.js" */

const PIECE_SECONDS = 2;
const LEAD_SECONDS = 0.06; // Time for a piece to reach the audio thread.
const GLIDE_SECONDS = 0.008;
const SIDES = 2; // A piece holds the original's left and right, and then the speech's.

export class Player {
  #sounds;
  #gains = [0, 0];
  #startSample = 0;
  /** @type {{context: AudioContext, splitter: AudioNode, mixers: GainNode[]} | undefined} */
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
      gain.setTargetAtTime(gains[Math.floor(index / SIDES)], context.currentTime, GLIDE_SECONDS);
    });
  }

  async play() {
    const { context, splitter } = (this.#graph ??= this.#makeGraph());
    context.resume();
    const [{ sampleRate, length }] = this.#sounds;
    const first = this.#startSample;
    const run = (this.#run = { sources: new Set(), startTime: Infinity });
    /** @type {Promise<unknown> | undefined} */
    let lastPieceEnded;
    for (let start = first; start < length; start += PIECE_SECONDS * sampleRate) {
      const count = Math.min(PIECE_SECONDS * sampleRate, length - start);
      const buffer = await pieceOf(this.#sounds, start, count);
      if (run !== this.#run) return;
      const offsetSeconds = (start - first) / sampleRate;
      if (start === first || run.startTime + offsetSeconds < context.currentTime) {
        // On a whole sample, where pieces join with no seam.
        const soonest = Math.ceil((context.currentTime + LEAD_SECONDS) * sampleRate) / sampleRate;
        run.startTime = soonest - offsetSeconds;
      }
      const source = new AudioBufferSourceNode(context, { buffer });
      source.connect(splitter);
      source.start(run.startTime + offsetSeconds);
      run.sources.add(source);
      const ended = new Promise((end) => (source.onended = () => end(run.sources.delete(source))));
      await lastPieceEnded;
      lastPieceEnded = ended;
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
    const splitter = context.createChannelSplitter(2 * SIDES);
    const merger = context.createChannelMerger(SIDES);
    const mixers = Array.from({ length: 2 * SIDES }, (_, index) => {
      const mixer = new GainNode(context, { gain: this.#gains[Math.floor(index / SIDES)] });
      splitter.connect(mixer, index).connect(merger, 0, index % SIDES);
      return mixer;
    });
    merger.connect(context.destination);
    return { context, splitter, mixers };
  }
}

/**
 * Both sounds in one buffer, since the rest is noise if they play even a sample apart.
 *
 * @param {Sound[]} sounds
 * @param {number} start
 * @param {number} length
 */
async function pieceOf(sounds, start, length) {
  const [{ sampleRate, channels }] = sounds;
  const buffer = new AudioBuffer({ length, numberOfChannels: 2 * SIDES, sampleRate });
  for (const [index, sound] of sounds.entries()) {
    const decode = await sound.load(start, start + length);
    const decoded = Array.from({ length: channels }, (_, channel) =>
      decode(channel, start, length),
    );
    // Any layout but stereo is heard in mono, so that no channel's speech is left out.
    const mono = decoded
      .reduce((sum, next) => sum.map((x, i) => x + next[i]))
      .map((x) => x / channels);
    const sides = channels === SIDES ? decoded : [mono, mono];
    sides.forEach((samples, side) => buffer.copyToChannel(samples, SIDES * index + side));
  }
  return buffer;
}
