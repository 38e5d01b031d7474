// Sends the server reports of what only this page knows: which cells were queued, saved, cleared or
// dismissed, and what became of the file.

import { nextTask } from "./scheduler.js";

/** @import { FileReport, CellReport, SavedWhileAway } from "./protocol.js" */
/** @import { ServerApi } from "../shared/server-api.js" */

/** Delivers reports in order, and keeps those that could not be delivered for the next attempt. */
export class ReportQueue {
  /** @type {{kernel: string | null, reports: CellReport[], file?: FileReport}[]} */
  #batches = [];
  /** @type {Promise<void> | undefined} */
  #sending;
  /** @type {unknown} */
  #inFlight;
  #api;
  #path;
  #onFailure;
  #onSavedWhileAway;

  /**
   * @param {ServerApi} api
   * @param {() => string} path
   * @param {() => void} onFailure
   * @param {(saved: SavedWhileAway) => void} onSavedWhileAway
   */
  constructor(api, path, onFailure, onSavedWhileAway) {
    this.#onSavedWhileAway = onSavedWhileAway;
    this.#api = api;
    this.#path = path;
    this.#onFailure = onFailure;
  }

  /**
   * Queues reports and starts sending. An empty list tells the server only which kernel the
   * notebook has.
   * @param {string | null} kernel
   * @param {CellReport[]} reports
   * @param {FileReport} [file] The server applies this before the reports that go with it.
   */
  add(kernel, reports, file) {
    const last = this.#batches.at(-1);
    const canJoin = last?.kernel === kernel && last !== this.#inFlight && !last.file && !file;
    if (canJoin) last.reports.push(...reports);
    else this.#batches.push({ kernel, reports, file });
    this.deliver().catch(this.#onFailure);
  }

  /** Resolves once the server has every report. */
  deliver() {
    this.#sending ??= this.#sendAll();
    return this.#sending;
  }

  async #sendAll() {
    await nextTask(); // Wait for the present task to end, so that "Run All" makes one batch.
    try {
      while (this.#batches.length) {
        const [batch] = this.#batches;
        this.#inFlight = batch;
        const body = { path: this.#path(), ...batch };
        const answer = await this.#api.post("notebook/notes", body, true);
        this.#batches.shift();
        if (answer.saved_while_away) this.#onSavedWhileAway(answer.saved_while_away);
      }
    } finally {
      this.#sending = this.#inFlight = undefined;
    }
  }
}
