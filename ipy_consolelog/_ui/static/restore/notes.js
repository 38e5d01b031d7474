// Sends the server notes of what only this page knows: which cells were queued, saved, cleared or
// dismissed.

import { nextTask } from "./scheduler.js";

/** @import { Note } from "./protocol.js" */
/** @import { ServerApi } from "../shared/server-api.js" */

/** Delivers notes in order, and keeps those that could not be delivered for the next attempt. */
export class NoteQueue {
  /** @type {{kernel: string | null, notes: Note[]}[]} */
  #batches = [];
  /** @type {Promise<void> | undefined} */
  #sending;
  /** @type {unknown} */
  #inFlight;
  #api;
  #path;
  #onFailure;

  /** @param {ServerApi} api @param {() => string} path @param {() => void} onFailure */
  constructor(api, path, onFailure) {
    this.#api = api;
    this.#path = path;
    this.#onFailure = onFailure;
  }

  /**
   * Queues notes and starts sending. An empty list tells the server only which kernel the notebook
   * has.
   * @param {string | null} kernel
   * @param {Note[]} notes
   */
  add(kernel, notes) {
    const last = this.#batches.at(-1);
    if (last?.kernel === kernel && last !== this.#inFlight) last.notes.push(...notes);
    else this.#batches.push({ kernel, notes });
    this.deliver().catch(this.#onFailure);
  }

  /** Resolves once the server has every note. */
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
        await this.#api.post("notebook/notes", { path: this.#path(), ...batch }, true);
        this.#batches.shift();
      }
    } finally {
      this.#sending = this.#inFlight = undefined;
    }
  }
}
