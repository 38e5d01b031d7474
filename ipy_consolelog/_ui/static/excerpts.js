// The matches that lie in the part of a long line that is cut off. No DOM.

import { precedes } from "./protocol.js";

/** @import { Line, Source } from "./protocol.js" */

const MATCHES_AT_ONCE = 200;

/** Belongs to one search text. */
export class Excerpts {
  /** @type {Map<string, string>} By the line's cursor. */
  #found = new Map();
  /** @type {WeakSet<Line>} */
  #searched = new WeakSet();
  #isAsking = false;
  #source;
  #text;

  /** @param {Source} source @param {string} text */
  constructor(source, text) {
    this.#source = source;
    this.#text = text;
  }

  /** @param {Line} line */
  of(line) {
    return this.#found.get(line.cursor);
  }

  /** @param {Line} match As a search gives it. */
  keep({ cursor, _excerpt }) {
    if (_excerpt) this.#found.set(cursor, _excerpt);
  }

  /** Search some more of these lines. @param {Line[]} lines @returns Whether it did. */
  async seek(lines) {
    const cut = this.#text ? lines.filter((line) => line.omitted && !this.#searched.has(line)) : [];
    if (!cut.length || this.#isAsking) return false;
    this.#isAsking = true;
    try {
      const query = { after: cut[0].start, q: this.#text, limit: MATCHES_AT_ONCE };
      const page = await this.#source.read(query);
      for (const match of page.lines) this.keep(match);
      const covered = cut.filter((line, index) => !index || !precedes(page.end, line.cursor));
      for (const line of covered) this.#searched.add(line);
      return true;
    } catch {
      return false; // The search's own count says what is wrong.
    } finally {
      this.#isAsking = false;
    }
  }
}
