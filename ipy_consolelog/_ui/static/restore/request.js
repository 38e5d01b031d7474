// An execution that this page asked for. The page owns it for as long as it has missed nothing.

import { finishFuture, futureOf } from "./jupyter.js";

/** @import { RunState } from "./protocol.js" */

export const OUTPUT_MESSAGES = new Set([
  "stream",
  "display_data",
  "update_display_data",
  "execute_result",
  "error",
  "clear_output",
]);

export class SentRequest {
  isBroken = false;
  isOver = false;
  /** The store paints its cell, so a replay by the server would double the output. */
  isSilenced = false;
  /** It is changing the cell at this moment: by a message, or by clearing it as it starts. */
  isDelivering = true;
  /** The server has spoken of it, so its kernel is recorded. */
  isKnown = false;
  heardAt = 0;
  /** @type {any} */
  #future;

  /** @param {string} id */
  constructor(id) {
    this.id = id;
  }

  /**
   * @param {any[]} cells The widgets of its cell.
   * @param {() => void} cancelled By a death, a restart, or the cell's removal.
   */
  adopt(cells, cancelled) {
    this.isDelivering = false;
    this.#future = cells.map(futureOf).find((future) => future?.msg.header.msg_id === this.id);
    if (!this.#future || this.#future.isDisposed) {
      this.isOver = this.isBroken = true; // Some extension runs cells in its own way.
      return;
    }
    this.#future.registerMessageHook((/** @type {any} */ { header }) => {
      const isOutput = OUTPUT_MESSAGES.has(header.msg_type);
      if (isOutput && this.isSilenced) return false;
      this.isDelivering = isOutput;
      // Whatever broke before it began took nothing from it.
      if (header.msg_type === "execute_input" && !this.isSilenced && !this.isOver)
        this.isBroken = false;
      return true;
    });
    this.#future.done.then(
      () => {
        this.isOver = true;
      },
      () => {
        this.isOver = this.isBroken = true;
        cancelled();
      },
    );
  }

  /** @param {any[]} cells The widgets of its cell. */
  isOwnedBy(cells) {
    return !this.isBroken && cells.some((cell) => futureOf(cell) === this.#future);
  }

  /** @param {RunState} state @param {number | null} count @param {unknown} [error] */
  async finish(state, count, error) {
    if (this.isOver) return;
    this.isOver = true;
    await finishFuture(this.#future, state, count, error);
  }
}
