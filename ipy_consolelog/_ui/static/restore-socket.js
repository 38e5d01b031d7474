// Notices that the kernel's socket has died without a word, as it does when a laptop sleeps.
// Times are by the wall clock, since the page's own stands still during a sleep.

import { isUnderWay } from "./restore-protocol.js";

/** @import { Verdict } from "./restore-protocol.js" */
/** @import { SentRequest } from "./restore-request.js" */

// On a loaded machine the store can write a message well after the socket has delivered it.
const WRITING_MS = 2000;
const DELIVERY_MS = 4000;
// A message that took longer may have waited out a sleep in the browser's queue.
const LONGEST_DELIVERY_MS = 10_000;

export class SocketWatch {
  #heardAt = Date.now();
  /** When the socket is last known to have worked. */
  #workedAt = this.#heardAt;
  /** The least time from a message's date to its arrival: how the two machines' clocks differ. */
  #clockOffset = Infinity;
  /** @type {number | undefined} */
  #suspectedAt;

  get isSuspect() {
    return this.#suspectedAt !== undefined;
  }

  connected() {
    this.#heardAt = this.#workedAt = Date.now();
    this.#clockOffset = Infinity;
  }

  /** @param {string} date From the message's header, by the kernel's clock. */
  heard(date) {
    this.#heardAt = Date.now();
    const sentAt = Date.parse(date);
    this.#clockOffset = Math.min(this.#clockOffset, this.#heardAt - sentAt);
    this.#workedAt = Math.min(this.#heardAt, sentAt + this.#clockOffset + LONGEST_DELIVERY_MS);
  }

  /**
   * Whether the kernel has sent things that the socket has failed to deliver for some seconds.
   * @param {{verdict: Verdict, sent?: SentRequest}[]} cells
   * @param {number} askedAt
   */
  isDead(cells, askedAt) {
    const since = this.#suspectedAt ?? Infinity;
    const isOverdue = cells.some(({ verdict: { state, age }, sent }) => {
      const awaitsReply = sent && !sent.isOver && !sent.isBroken && sent.heardAt < since;
      if (awaitsReply && !isUnderWay(state)) return true;
      if (!["running", "ok", "error"].includes(state) || typeof age !== "number") return false;
      return askedAt - age * 1000 > this.#workedAt + WRITING_MS && this.#heardAt < since;
    });
    const isDead = isOverdue && askedAt - since > DELIVERY_MS;
    this.#suspectedAt = isOverdue && !isDead ? (this.#suspectedAt ?? Date.now()) : undefined;
    return isDead;
  }
}
