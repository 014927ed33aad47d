/** The page's HTTP requests. */

import { VoxsieveError, parseJson } from "./voxsieve.js";

/**
 * @typedef {{name: string, max_reduction_db: number | null, delay_ms: number}} ModelFacts
 * @typedef {object} Facts
 * @property {ModelFacts[]} models
 * @property {number} max_upload_mib
 * @property {number} max_upload_seconds
 * @property {string[]} formats
 *
 * @typedef {object} Task Slow work that the user can follow and cancel.
 * @property {AbortSignal} signal
 * @property {(label: string, share?: number) => void} report
 */

const FACTS_TIMEOUT_MS = 15_000;

export class Api {
  /** @param {string} token */
  static async open(token) {
    // No token holds other characters, and a header cannot carry them all.
    if (/[^!-~]/.test(token)) throw new VoxsieveError("bad_token", "The token is wrong.");
    const request = newRequest("GET", "page.json", token);
    request.timeout = FACTS_TIMEOUT_MS;
    const facts = parseJson(await (await answerTo(request, null)).text());
    if (!facts?.models) throw unexpected(request);
    return new Api(token, facts);
  }

  /** @param {string} token @param {Facts} facts */
  constructor(token, facts) {
    this.token = token;
    this.facts = facts;
    this.maxUploadBytes = facts.max_upload_mib * 2 ** 20;
  }

  /**
   * @param {File} file
   * @param {Record<string, string>} query For `POST /v1/denoise`.
   * @param {string} label What the server is doing meanwhile.
   * @param {Task} task
   * @returns {Promise<{blob: Blob, notes: string[]}>}
   */
  async denoise(file, query, label, { signal, report }) {
    await this.#check(file);
    signal.throwIfAborted();
    report("Sending the file"); // So that it can be cancelled even if no byte moves.
    const request = newRequest("POST", `v1/denoise?${new URLSearchParams(query)}`, this.token);
    request.upload.onprogress = ({ loaded, total }) => report("Sending the file", loaded / total);
    request.upload.onload = () => report(label);
    request.onprogress = ({ loaded, total }) => report(label, loaded / total);
    const abort = () => request.abort();
    signal.addEventListener("abort", abort);
    try {
      const blob = await answerTo(request, file.slice()); // Without its type, which could mislead.
      return { blob, notes: parseJson(request.getResponseHeader("Voxsieve-Notes")) ?? [] };
    } catch (error) {
      if (error instanceof VoxsieveError) {
        error.message = error.message.replace(/^The upload/, () => `“${file.name}”`);
      }
      throw error;
    } finally {
      signal.removeEventListener("abort", abort);
    }
  }

  /** A browser reports both of these as a failure of the network. @param {File} file */
  async #check(file) {
    if (file.size > this.maxUploadBytes) {
      throw new VoxsieveError(
        "too_big",
        `“${file.name}” is over this server's limit of ${this.facts.max_upload_mib} MiB. ` +
          "Compress it, or raise --max-upload-mib.",
      );
    }
    await file
      .slice(0, 1)
      .arrayBuffer()
      .catch(() => {
        const message = `“${file.name}” is a folder, or has moved or changed.`;
        throw new VoxsieveError("bad_data", message);
      });
  }
}

/**
 * Unlike fetch, it reports an upload's progress.
 *
 * @param {string} method
 * @param {string} path
 * @param {string} token
 */
function newRequest(method, path, token) {
  const request = new XMLHttpRequest();
  request.open(method, path);
  request.responseType = "blob";
  if (token) request.setRequestHeader("Authorization", `Bearer ${token}`);
  return request;
}

/** @param {XMLHttpRequest} request @param {Blob | null} body @returns {Promise<Blob>} */
async function answerTo(request, body) {
  let isSent = false;
  request.upload.addEventListener("load", () => (isSent = true));
  await new Promise((resolve) => {
    request.onloadend = resolve;
    request.send(body);
  });
  if (isSent && !request.response) {
    throw new VoxsieveError(
      "dropped",
      "The server's answer did not arrive. The connection broke, or the browser has no room " +
        "for this much audio.",
    );
  }
  if (!request.response) {
    const message = `Cannot reach the server at ${location.host}. Is it still running?`;
    throw new VoxsieveError("unreachable", message);
  }
  if (request.status === 200) return request.response;
  const refusal = parseJson(await request.response.text());
  throw refusal?.cause ? new VoxsieveError(refusal.cause, refusal.message) : unexpected(request);
}

/** @param {XMLHttpRequest} request */
function unexpected(request) {
  const message = `Something other than voxsieve answered, with HTTP status ${request.status}.`;
  return new VoxsieveError("not_voxsieve", message);
}
