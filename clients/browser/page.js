/** Joins the page's controls to what is open: the microphone, a file, or nothing. */

import { Api } from "./api.js";
import { Display, clockText } from "./display.js";
import { Live } from "./live.js";
import { Review } from "./review.js";
import { VoxsieveError } from "./voxsieve.js";

/**
 * @import {Task} from "./api.js"
 * @import {Output} from "./voxsieve.js"
 */

const TOKEN_KEY = "voxsieve-token";
const USUAL_FORMATS = ["wav", "flac", "mp3"];
const SEEK_SECONDS = 5;
const REFRESH_MS = 100; // Figures that change faster cannot be read.
const DOWNLOAD_START_MS = 60_000;
const FINAL_CAUSES = ["bad_data", "too_big", "insecure"]; // Trying again would not help.
const RECORDING_KEPT = "What you said is kept, and opens when you try again.";
/** @type {Record<string, Output>} */
const OUTPUT_KEYS = { 1: "original", 2: "speech", 3: "rest" };

/** @param {string} id */
const element = (id) => /** @type {HTMLElement} */ (document.getElementById(id));
/** @param {string} id */
const field = (id) => /** @type {HTMLInputElement} */ (element(id));
/** @param {string} selector */
const radio = (selector) =>
  /** @type {HTMLInputElement} */ (element("output").querySelector(selector));

const display = new Display({
  original: element("original-lane"),
  result: element("result-lane"),
  probability: element("probability-lane"),
  times: element("times"),
});
/** @type {Api} */
let api;
/** @type {Live | Review | null} */
let source = null;
/** @type {AbortController | null} The one task that is under way. */
let running = null;
/** @type {(() => void) | null} What failed last. */
let retry = null;
let hasOwnStrength = false;

// Tasks and messages

/**
 * Do slow work in place of any that is under way, and show its progress and its failure.
 *
 * @param {(task: Task) => Promise<void>} work
 * @param {() => void} again
 */
async function run(work, again) {
  running?.abort();
  const own = (running = new AbortController());
  const { signal } = own;
  element("problem").hidden = true;
  element("notice").textContent = "";
  try {
    await work({ signal, report: (label, share) => signal.aborted || showProgress(label, share) });
  } catch (error) {
    if (!signal.aborted) showProblem(error, again);
  }
  if (running === own) endTask();
}

function endTask() {
  running?.abort();
  running = null;
  element("task").hidden = true;
  if (source) field("model").value = source.model;
  applySettings();
}

/** @param {string} label @param {number} [share] */
function showProgress(label, share) {
  element("task").hidden = false;
  setText("task-label", label);
  if (Number.isFinite(share)) element("progress").setAttribute("value", String(share));
  else element("progress").removeAttribute("value");
  refresh();
}

/** @param {unknown} error @param {() => void} again */
function showProblem(error, again) {
  const isKnown = error instanceof VoxsieveError;
  if (!isKnown) console.error(error);
  const code = isKnown ? error.code : "fault";
  retry = again;
  element("retry").hidden = [...FINAL_CAUSES, "bad_token"].includes(code);
  element("problem").hidden = false;
  element("problem-text").textContent = isKnown ? error.message : `The page failed. ${error}`;
  element("problem").scrollIntoView({ block: "nearest" });
  if (code !== "bad_token") return;
  if (!api?.token && !field("token").value) setText("problem-text", "The server needs a token.");
  sessionStorage.removeItem(TOKEN_KEY);
  askForToken();
}

// The server

function askForToken() {
  document.body.dataset.state = "locked";
  field("token").focus();
  field("token").select();
}

/** @param {string} token */
async function connect(token) {
  const interrupted = api ? retry : null;
  try {
    api = await Api.open(token);
  } catch (error) {
    return showProblem(error, interrupted ?? (() => connect(token)));
  }
  if (token) sessionStorage.setItem(TOKEN_KEY, token);
  field("token").value = "";
  element("problem").hidden = true;
  element("model").replaceChildren(...api.facts.models.map(({ name }) => new Option(name, name)));
  setText("limit", `${api.facts.max_upload_mib}\u00a0MiB`);
  if (!source) offerFormats("");
  const wasLocked = document.body.dataset.state === "locked";
  document.body.dataset.state = "idle";
  endTask();
  if (wasLocked) element("speak").focus();
  interrupted?.();
}

// Sources

/** @param {string} title */
function closeSource(title) {
  const closing = source;
  source = null;
  closing?.close();
  field("monitor").checked = false;
  setText("title", title);
}

function speak() {
  run(async (task) => {
    if (source instanceof Review) source.player.pause();
    // What is open stays until there is a microphone to take its place.
    const live = await Live.open(api, field("model").value, display, task);
    closeSource(live.name);
    source = live;
    live.clean.addEventListener("statechange", () => onLiveChange(live));
    offerFormats("");
  }, speak);
}

/** @param {Live} live */
async function onLiveChange(live) {
  const { state, error } = live.clean;
  if (live !== source) return;
  setText("notice", state === "reconnecting" ? "The server is gone. Connecting again…" : "");
  if (state !== "closed") return;
  const recording = live.recording();
  closeSource("");
  endTask();
  if (error) {
    showProblem(error, () => openRecording(recording));
    return setText("notice", RECORDING_KEPT);
  }
  await openRecording(recording);
  setText("notice", live.isFull ? "The recording reached its limit." : "The microphone stopped.");
}

function stopSpeaking() {
  if (!(source instanceof Live)) return;
  const recording = source.seconds ? source.recording() : null;
  closeSource("");
  endTask();
  if (recording) openRecording(recording);
}

/** A recording exists nowhere else, so it outlives a cancelled upload. @param {File} recording */
async function openRecording(recording) {
  await open(recording);
  if (source || running || !element("problem").hidden) return;
  showProblem(new VoxsieveError("cancelled", RECORDING_KEPT), () => openRecording(recording));
}

/** @param {File} file */
function open(file) {
  return run(
    async (task) => {
      if (source instanceof Review) source.player.pause();
      // What is open stays if this file turns out to be no audio.
      const review = await Review.open(file, api, field("model").value, display, task);
      closeSource(file.name);
      source = review;
      offerFormats(file.name);
      field("seek").max = String(review.original.seconds);
      refresh();
      element("play").focus({ preventScroll: true });
    },
    () => open(file),
  );
}

function changeModel() {
  const [own, model] = [source, field("model").value];
  if (!own) return applySettings();
  const again = () => {
    field("model").value = model;
    changeModel();
  };
  run((task) => own.setModel(model, task), again);
}

function download() {
  const review = source;
  if (!(review instanceof Review) || running) return;
  const choice = {
    output: resultName(),
    maxReductionDb: strengthDb(),
    format: field("format").value,
  };
  run(async (task) => {
    const { blob, notes } = await review.render(choice, task);
    const link = document.createElement("a");
    // As plain bytes, or a browser may change the extension to suit the type.
    link.href = URL.createObjectURL(blob.slice(0, blob.size, "application/octet-stream"));
    link.download = `${splitName(review.file.name).stem}-${choice.output}.${choice.format}`;
    link.click();
    setTimeout(URL.revokeObjectURL, DOWNLOAD_START_MS, link.href);
    setText(
      "notice",
      `Downloaded “${link.download}”.${notes.map((note) => ` Note: ${note}.`).join("")}`,
    );
  }, download);
}

// Settings

const chosenOutput = () => /** @type {Output} */ (radio(":checked").value);
const resultName = () => (chosenOutput() === "rest" ? "rest" : "speech");
const chosenModel = () =>
  api.facts.models.find(({ name }) => name === field("model").value) ?? api.facts.models[0];

/** The slider's last step stands for no limit. */
function strengthDb() {
  const { value, max } = field("strength");
  return value === max ? Infinity : Number(value);
}

function applySettings() {
  const slider = field("strength");
  if (!hasOwnStrength) slider.value = String(chosenModel().max_reduction_db ?? slider.max);
  const decibels = strengthDb();
  const text = { 0: "Off", Infinity: "No limit" }[decibels] ?? `Up to ${decibels} dB`;
  setText("strength-text", text);
  slider.ariaValueText = text;
  const output = chosenOutput();
  element("original-lane").classList.toggle("is-heard", output === "original");
  element("result-lane").classList.toggle("is-heard", output !== "original");
  setText("result-name", output === "rest" ? "Rest" : "Speech");
  setText("download-label", `Download ${resultName()}`);
  source?.listen(output, decibels);
  refresh();
}

/** The file's own format comes first, if the server writes it. @param {string} name */
function offerFormats(name) {
  const formats = [...new Set([splitName(name).extension, ...USUAL_FORMATS])];
  const offered = formats.filter((format) => api.facts.formats.includes(format));
  element("format").replaceChildren(...offered.map((kind) => new Option(kind.toUpperCase(), kind)));
}

/** @param {string} name */
function splitName(name) {
  const [, stem = name, extension = ""] = name.match(/^(.+)\.(\w+)$/) ?? [];
  return { stem, extension: extension.toLowerCase() };
}

// What changes by itself

function refresh() {
  const { dataset } = document.body;
  if (dataset.state === "locked" || dataset.state === "starting") return;
  const live = source instanceof Live ? source : null;
  const review = source instanceof Review ? source : null;
  dataset.state = live ? "live" : review ? "review" : running ? "opening" : "idle";

  element("speak").classList.toggle("is-on", Boolean(live));
  setText("speak-label", live ? "Stop" : "Speak");
  const isPlaying = Boolean(review?.player.isPlaying);
  element("play").classList.toggle("is-on", isPlaying);
  element("play").ariaLabel = isPlaying ? "Pause" : "Play";
  element("play").ariaDisabled = String(!review);
  element("download").ariaDisabled = String(!review || Boolean(running));
  field("model").disabled = dataset.state === "opening";

  const probability = source?.speechProbability ?? NaN;
  setText("probability", Number.isNaN(probability) ? "–" : `${Math.round(100 * probability)}%`);
  element("meter").style.width = `${100 * probability || 0}%`;
  setText("delay-name", live ? "Delay" : "Model delay");
  const delayMs = live ? live.clean.delayMs : chosenModel().delay_ms;
  setText("delay", live?.clean.state === "reconnecting" ? "–" : `${Math.round(delayMs)} ms`);
  setText(
    "details",
    live ? `${clockText(live.seconds)} · Stop to replay or download` : describe(review),
  );
  const position = clockText(review?.player.seconds ?? 0);
  setText("clock", review ? `${position} / ${clockText(review.original.seconds)}` : position);
  field("seek").ariaValueText = position;
  movePlayhead();
  review?.trace().catch(({ message }) => {
    setText("notice", `The speech probability cannot be shown. ${message}`);
  });
}

/** @param {Review | null} review */
function describe(review) {
  if (!review) return "";
  const { sampleRate, channels, seconds } = review.original;
  const length = seconds < 60 ? `${Number(seconds.toPrecision(3))} s` : clockText(seconds);
  const layout = ["mono", "stereo"][channels - 1] ?? `${channels} channels`;
  return `${length} · ${sampleRate / 1000} kHz · ${layout}`;
}

let playheadFrame = 0;

function movePlayhead() {
  cancelAnimationFrame(playheadFrame);
  if (!(source instanceof Review)) return;
  const { player, original } = source;
  field("seek").valueAsNumber = player.seconds;
  element("playhead").style.left = `${(100 * player.seconds) / original.seconds}%`;
  if (player.isPlaying) playheadFrame = requestAnimationFrame(movePlayhead);
}

/**
 * Screen readers announce even a write that changes nothing.
 *
 * @param {string} id
 * @param {string} text
 */
function setText(id, text) {
  if (element(id).textContent !== text) element(id).textContent = text;
}

// Input

function togglePlaying() {
  if (!(source instanceof Review)) return;
  if (source.player.isPlaying) source.player.pause();
  else source.player.play().catch((error) => showProblem(error, togglePlaying));
  refresh();
}

/** @param {number} seconds */
function seek(seconds) {
  if (source instanceof Review) source.player.seek(seconds);
  refresh();
}

/** @param {KeyboardEvent} event */
function onKey(event) {
  const target = /** @type {HTMLElement} */ (event.target);
  if (event.ctrlKey || event.metaKey || event.altKey || target.matches("#token, select")) return;
  const direction = { ArrowLeft: -1, ArrowRight: 1 }[event.key];
  if (event.key in OUTPUT_KEYS && source) {
    radio(`[value=${OUTPUT_KEYS[event.key]}]`).click();
  } else if (!(source instanceof Review)) {
    return;
  } else if (event.key === " " && !target.matches("button")) {
    togglePlaying();
  } else if (direction && !target.matches("input:not(#seek)")) {
    seek(source.player.seconds + direction * Math.min(SEEK_SECONDS, source.original.seconds / 10));
  } else {
    return;
  }
  event.preventDefault();
}

/** @param {DragEvent} event */
function onDrag(event) {
  if (!event.dataTransfer?.types.includes("Files")) return;
  event.preventDefault(); // Or the browser leaves the page, to show the file.
  document.body.classList.toggle("is-dragged-over", event.type === "dragover");
  const { files } = event.dataTransfer;
  if (event.type !== "drop" || !files.length || !element("speak").checkVisibility()) return;
  if (files.length === 1) return open(files[0]);
  showProblem(new VoxsieveError("bad_data", "Drop one file at a time."), () => {});
}

element("unlock").onsubmit = (event) => {
  event.preventDefault();
  connect(field("token").value.trim());
};
element("speak").onclick = () => (source instanceof Live ? stopSpeaking() : speak());
element("choose").onclick = element("invitation").onclick = () => field("file").click();
element("file").onchange = () => {
  const [file] = field("file").files ?? [];
  field("file").value = ""; // So that the same file can be chosen again.
  if (file) open(file);
};
element("retry").onclick = () => retry?.();
element("cancel").onclick = endTask;
element("play").onclick = togglePlaying;
element("seek").oninput = () => seek(field("seek").valueAsNumber);
element("monitor").onchange = () =>
  source instanceof Live && source.setMonitor(field("monitor").checked);
element("output").onchange = applySettings;
element("model").onchange = changeModel;
element("strength").oninput = () => {
  hasOwnStrength = true;
  applySettings();
};
element("download").onclick = download;
window.onkeydown = onKey;
window.ondragover = window.ondragleave = window.ondrop = onDrag;
setInterval(refresh, REFRESH_MS);

const needsToken = document.body.dataset.state === "locked";
const keptToken = needsToken ? sessionStorage.getItem(TOKEN_KEY) : "";
if (keptToken === null) askForToken();
else connect(keptToken);
