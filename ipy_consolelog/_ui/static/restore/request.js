// The requests to run a cell that this page has sent.

import { finishFuture, futureOf } from "./jupyter.js";

/** @import { Decision } from "./protocol.js" */

export const OUTPUT_MESSAGES = new Set([
  "stream",
  "display_data",
  "update_display_data",
  "execute_result",
  "error",
  "clear_output",
]);

/**
 * An execute_request that this page sent. The page owns it until a message may have been missed.
 * While the page owns it, Jupyter fills the cell, and restoring stays out of the way.
 */
export class SentRequest {
  /** Whether a message may have been missed, or another page has run the cell since. */
  hasLostOwnership = false;
  /** Whether the request's future has ended. */
  isFinished = false;
  /**
   * Whether to keep this request's output messages from the cell. It is set while the cell is
   * filled from the kept outputs, since the server's replay of buffered messages would double them.
   */
  dropsOutputs = false;
  /**
   * Whether Jupyter is changing the cell for this request right now: by handling a message, or by
   * clearing the cell as it starts.
   */
  isChangingCell = true;
  /** Whether a review has named this request, which shows that its kernel is recorded. */
  isKnownToServer = false;
  lastMessageAt = 0;
  /** @type {any} */
  #future;

  /** @param {string} id */
  constructor(id) {
    this.id = id;
  }

  /**
   * Finds the request's future, and starts watching its messages and its end.
   * @param {any[]} cells The widgets of its cell.
   * @param {() => void} onCancelled Called if the kernel dies or restarts, or the cell is removed.
   */
  attachToFuture(cells, onCancelled) {
    this.isChangingCell = false;
    this.#future = cells.map(futureOf).find((future) => future?.msg.header.msg_id === this.id);
    if (!this.#future || this.#future.isDisposed) {
      // There is no future to watch, because some extension runs cells in its own way.
      this.isFinished = this.hasLostOwnership = true;
      return;
    }
    this.#future.registerMessageHook((/** @type {any} */ { header }) => {
      const isOutput = OUTPUT_MESSAGES.has(header.msg_type);
      if (isOutput && this.dropsOutputs) return false;
      this.isChangingCell = isOutput;
      // A connection that broke before the execution began cannot have lost any of its outputs.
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

  /**
   * Ends the future in place of a reply that was lost.
   * @param {Pick<Decision, "state" | "count" | "times">} outcome
   * @param {unknown} [error]
   */
  async finish(outcome, error) {
    if (this.isFinished) return;
    this.isFinished = true;
    await finishFuture(this.#future, outcome, error);
  }
}
