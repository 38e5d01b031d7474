// The search box. The source does the searching, a bounded piece of the log at a time.

import { element, icon, iconButton, setText, toggleButton } from "../shared/dom.js";
import { LOG_START, messageOf, precedes } from "../shared/protocol.js";

/** @import { Line, Source } from "../shared/protocol.js" */

export const TYPING_PAUSE_MS = 250;

/**
 * @typedef {object} Hunt The progress of one search text.
 * @property {string} text
 * @property {number} count Matching lines up to `countedTo`.
 * @property {string} [countedTo]
 * @property {string} [progress]
 * @property {boolean} [counting]
 * @property {boolean} [complete] Whether the count has reached the end of the log.
 * @property {Line} [current]
 * @property {number} [index] Of `current`: from 1 at the start, or back from 0 at `lastCount`.
 *   Unknown if it was reached by its cursor.
 * @property {number} [lastCount]
 * @property {string} [trouble]
 */

/**
 * @typedef {object} SearchListener
 * @property {(at?: string) => void} changed The text or the filter changed, at this match.
 * @property {(line: Line) => void} found
 */

export class Search {
  input = element("input", {
    type: "text",
    placeholder: "Search",
    "aria-label": "Search the log",
    maxlength: "500",
    spellcheck: "false",
  });
  #tally = element("span", { class: "cl-tally", role: "status" });
  #filter = toggleButton("filter", "Show only matching lines", false, () =>
    this.#listener.changed(this.current),
  );
  node = element(
    "div",
    { class: "cl-search", role: "search" },
    element("label", { class: "cl-field" }, icon("search"), this.input, this.#tally),
    iconButton("up", "Previous match (Shift+Enter)", () => this.step(-1)),
    iconButton("down", "Next match (Enter)", () => this.step(1)),
    this.#filter,
  );

  /** @type {Hunt} */
  #hunt = { text: "", count: 0 };
  #steps = Promise.resolve();
  #timer = 0;
  #source;
  #listener;
  excerpts;

  /** @param {Source} source @param {SearchListener} listener */
  constructor(source, listener) {
    this.#source = source;
    this.#listener = listener;
    this.excerpts = new Excerpts(source, "");
    this.input.addEventListener("input", () => {
      clearTimeout(this.#timer);
      this.#timer = setTimeout(() => this.#begin(), TYPING_PAUSE_MS);
    });
    this.input.addEventListener("keydown", (event) => {
      if (event.key === "Enter" && !event.isComposing) this.step(event.shiftKey ? -1 : 1);
    });
  }

  get text() {
    return this.#hunt.text;
  }

  get filter() {
    return this.#filter.ariaPressed === "true" ? this.text : "";
  }

  get current() {
    return this.#hunt.current?.cursor;
  }

  clear() {
    this.input.value = "";
    this.#begin();
  }

  dispose() {
    clearTimeout(this.#timer);
    this.#hunt = { text: "", count: 0 };
  }

  /** Count on if the log grew. @param {string} progress Differs whenever it may have. */
  keepCounting(progress) {
    const hunt = this.#hunt;
    if (hunt.counting || (hunt.progress === progress && !hunt.trouble)) return;
    hunt.progress = progress;
    this.#count();
  }

  async #count() {
    const hunt = this.#hunt;
    if (!hunt.text || hunt.counting) return;
    hunt.counting = true;
    await this.#reporting(hunt, async () => {
      do {
        const piece = await this.#source.count(hunt.text, hunt.countedTo);
        hunt.count += piece.count;
        hunt.countedTo = piece.end;
        hunt.complete = piece.at_end;
        if (hunt.complete && hunt.current) hunt.lastCount ??= hunt.count;
        this.#drawTally();
      } while (!hunt.complete && hunt === this.#hunt);
    });
    hunt.counting = false;
  }

  /** Go to the next or previous match, wrapping at the ends. @param {1 | -1} direction */
  step(direction) {
    this.#begin();
    const hunt = this.#hunt;
    if (!hunt.text) return;
    const move = async () => {
      let line = hunt.current && (await this.#find(hunt, direction, hunt.current));
      if (line) {
        if (hunt.index !== undefined) hunt.index += direction;
      } else {
        line = await this.#find(hunt, direction);
        hunt.index = direction > 0 ? 1 : 0;
        hunt.lastCount = direction > 0 ? 0 : undefined;
      }
      this.#arrive(hunt, line);
    };
    this.#steps = this.#steps.then(() => this.#reporting(hunt, move));
  }

  /** Go to the match that ends at a cursor. @param {string} text @param {string} cursor */
  goTo(text, cursor) {
    this.input.value = text;
    this.#begin();
    const hunt = this.#hunt;
    const move = async () => {
      // An address may have been cut short, or its match deleted. The first is then the next best.
      const page = await this.#source.read({ before: cursor, q: text, limit: 1 }).catch(() => {});
      hunt.index = undefined;
      this.#arrive(hunt, page?.lines.at(0) ?? (await this.#find(hunt, 1)));
    };
    this.#steps = this.#steps.then(() => this.#reporting(hunt, move));
  }

  /** @param {Hunt} hunt @param {Line | undefined} line */
  #arrive(hunt, line) {
    hunt.current = line;
    if (line && hunt === this.#hunt) {
      this.excerpts.keep(line);
      this.#listener.found(line);
    }
    this.#count();
  }

  #begin() {
    clearTimeout(this.#timer);
    if (this.input.value === this.text) return;
    const { current } = this;
    this.#hunt = { text: this.input.value, count: 0 };
    this.excerpts = new Excerpts(this.#source, this.text);
    this.#drawTally();
    this.#listener.changed(current);
    this.#count();
  }

  /** @param {Hunt} hunt @param {1 | -1} direction @param {Line} [from] */
  async #find(hunt, direction, from) {
    const forward = direction > 0;
    let cursor = forward ? (from?.cursor ?? LOG_START) : from?.start;
    while (hunt === this.#hunt) {
      const where = forward ? { after: cursor } : { before: cursor };
      const page = await this.#source.read({ ...where, q: hunt.text, limit: 1 });
      if (page.lines.length || (forward ? page.at_end : page.at_start)) return page.lines.at(0);
      cursor = forward ? page.end : page.start;
    }
    return undefined;
  }

  /** @param {Hunt} hunt @param {() => Promise<void>} work */
  async #reporting(hunt, work) {
    try {
      await work();
      hunt.trouble = undefined;
    } catch (error) {
      hunt.trouble = messageOf(error);
    }
    this.#drawTally();
  }

  #drawTally() {
    const { text, count, complete, current, index, lastCount, trouble } = this.#hunt;
    let tally = `${count.toLocaleString()}${complete ? "" : "…"}`;
    if (current && index !== undefined && lastCount !== undefined) {
      tally = `${(lastCount + index).toLocaleString()} of ${tally}`;
    } else if (complete) {
      tally += count === 1 ? " line" : " lines";
    }
    setText(this.#tally, text && (trouble ? "waiting" : tally));
    this.#tally.title = trouble ?? "";
  }
}

// The matches that lie in the part of a long line that is cut off. No DOM.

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
