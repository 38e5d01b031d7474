// Sends the server notes of what only this page knows: which cells were queued, saved, cleared or
// dismissed, and what became of the file.

import { nextTask } from "./scheduler.js";

/** @import { FileReport, Note, SavedWhileAway } from "./protocol.js" */
/** @import { ServerApi } from "../shared/server-api.js" */

/** Delivers notes in order, and keeps those that could not be delivered for the next attempt. */
export class NoteQueue {
  /** @type {{kernel: string | null, notes: Note[], file?: FileReport}[]} */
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
   * Queues notes and starts sending. An empty list tells the server only which kernel the notebook
   * has.
   * @param {string | null} kernel
   * @param {Note[]} notes
   * @param {FileReport} [file] The server applies this before the notes that go with it.
   */
  add(kernel, notes, file) {
    const last = this.#batches.at(-1);
    const canJoin = last?.kernel === kernel && last !== this.#inFlight && !last.file && !file;
    if (canJoin) last.notes.push(...notes);
    else this.#batches.push({ kernel, notes, file });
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
