// What the browser remembers between visits: the toggles, and how far each log has been seen.

import { precedes } from "../shared/protocol.js";

const REMEMBERED_LOGS = 200;
// The user counts as having left after this long. It exceeds any pause between a visible viewer's
// polls.
const AWAY_MS = 8000;

/** @template T @param {string} name @param {T} fallback @returns {T} */
export function loadStored(name, fallback) {
  try {
    return JSON.parse(localStorage.getItem(`ipy-consolelog:${name}`) ?? "null") ?? fallback;
  } catch {
    return fallback;
  }
}

/** @param {string} name @param {unknown} value */
export function saveStored(name, value) {
  try {
    localStorage.setItem(`ipy-consolelog:${name}`, JSON.stringify(value));
  } catch {
    // The storage is full or forbidden. The viewer works without it.
  }
}

/**
 * Remembers where a log ended when the user last saw it, for the "New since you left" line. All
 * viewers of one log share one bookmark.
 */
export class Bookmark {
  /** @type {Map<string, Bookmark>} */
  static #all = new Map();

  /** @param {import("../shared/protocol.js").LogStatus} log */
  static of(log) {
    const key = `${log.id ?? log.path}@${log.created}`;
    const bookmark = Bookmark.#all.get(key) ?? new Bookmark(key);
    Bookmark.#all.set(key, bookmark);
    return bookmark;
  }

  /** Where the log ended when the user left. @type {string | undefined} */
  leftAt;
  #key;
  #seenCursor;
  #lastSeenAt = 0;

  /** @param {string} key */
  constructor(key) {
    this.#key = key;
    this.#seenCursor = loadStored("seen", /** @type {Record<string, string | undefined>} */ ({}))[
      key
    ];
  }

  /**
   * Records that the user is looking at the log, and that it is loaded up to `end`.
   * @param {string} end
   */
  markSeen(end) {
    const grew = this.#seenCursor === undefined || precedes(this.#seenCursor, end);
    if (grew && Date.now() - this.#lastSeenAt > AWAY_MS) this.leftAt = this.#seenCursor;
    this.#lastSeenAt = Date.now();
    if (!grew) return;
    this.#seenCursor = end;
    const others = Object.entries(loadStored("seen", {})).filter(([key]) => key !== this.#key);
    saveStored(
      "seen",
      Object.fromEntries([...others.slice(1 - REMEMBERED_LOGS), [this.#key, end]]),
    );
  }
}
