// An execution that this page asked for. The page owns it for as long as it has missed nothing.

import { finishFuture, futureOf } from "./jupyter.js";

/** @import { ExecutionState } from "./protocol.js" */

export const OUTPUT_MESSAGES = new Set([
  "stream",
  "display_data",
  "update_display_data",
  "execute_result",
  "error",
  "clear_output",
]);

export class SentRequest {
  hasLostOwnership = false;
  isFinished = false;
  /** The store paints its cell, so a replay by the server would double the output. */
  dropsOutputs = false;
  /** It is changing the cell at this moment: by a message, or by clearing it as it starts. */
  isChangingCell = true;
  /** The server has spoken of it, so its kernel is recorded. */
  isKnownToServer = false;
  lastMessageAt = 0;
  /** @type {any} */
  #future;

  /** @param {string} id */
  constructor(id) {
    this.id = id;
  }

  /**
   * @param {any[]} cells The widgets of its cell.
   * @param {() => void} onCancelled By a death, a restart, or the cell's removal.
   */
  attachToFuture(cells, onCancelled) {
    this.isChangingCell = false;
    this.#future = cells.map(futureOf).find((future) => future?.msg.header.msg_id === this.id);
    if (!this.#future || this.#future.isDisposed) {
      this.isFinished = this.hasLostOwnership = true; // Some extension runs cells in its own way.
      return;
    }
    this.#future.registerMessageHook((/** @type {any} */ { header }) => {
      const isOutput = OUTPUT_MESSAGES.has(header.msg_type);
      if (isOutput && this.dropsOutputs) return false;
      this.isChangingCell = isOutput;
      // Whatever broke before it began took nothing from it.
      if (header.msg_type === "execute_input" && !this.dropsOutputs && !this.isFinished)
        this.hasLostOwnership = false;
      return true;
    });
    this.#future.done.then(
      () => {
        this.isFinished = true;
      },
      () => {
        this.isFinished = this.hasLostOwnership = true;
        onCancelled();
      },
    );
  }

  /** @param {any[]} cells The widgets of its cell. */
  isOwnedBy(cells) {
    return !this.hasLostOwnership && cells.some((cell) => futureOf(cell) === this.#future);
  }

  /** @param {ExecutionState} state @param {number | null} count @param {unknown} [error] */
  async finish(state, count, error) {
    if (this.isFinished) return;
    this.isFinished = true;
    await finishFuture(this.#future, state, count, error);
  }
}
