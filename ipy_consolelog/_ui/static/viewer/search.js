// Searching within one log. The source does the searching, a bounded piece of the log at a time.

import { element, icon, iconButton, setText, toggleButton } from "../shared/dom.js";
import { LOG_START, messageOf, precedes } from "../shared/protocol.js";

/** @import { Line, Source } from "../shared/protocol.js" */

export const TYPING_PAUSE_MS = 250;
// How many matches one request for excerpts asks for.
const MATCHES_AT_ONCE = 200;

/**
 * @typedef {object} SearchState The progress of one search text.
 * @property {string} text
 * @property {number} count The number of matching lines up to `countedTo`.
 * @property {string} [countedTo]
 * @property {string} [logVersion] The version of the log at the last count.
 * @property {boolean} [counting]
 * @property {boolean} [complete] Whether the count has reached the end of the log.
 * @property {Line} [current]
 * @property {number} [index] The number of the current match is `lastCount + index`. Stepping from
 *   the log's start counts up from 1, and stepping from its end counts down from 0. It is undefined
 *   if the match was reached by its cursor.
 * @property {number} [lastCount] The count when the user began stepping from the end, or 0 if they
 *   began from the start.
 * @property {string} [errorMessage]
 */

/**
 * @typedef {object} SearchListener
 * @property {(at?: string) => void} changed The text or the filter has changed. `at` is the cursor
 *   of the match that was current.
 * @property {(line: Line) => void} found
 */

/** The viewer's search box. It counts the matching lines, and steps from one to the next. */
export class SearchBox {
  input = element("input", {
    type: "text",
    placeholder: "Search",
    "aria-label": "Search the log",
    maxlength: "500",
    spellcheck: "false",
  });
  #countLabel = element("span", { class: "cl-tally", role: "status" });
  #filter = toggleButton("filter", "Show only matching lines", false, () =>
    this.#listener.changed(this.current),
  );
  node = element(
    "div",
    { class: "cl-search", role: "search" },
    element("label", { class: "cl-field" }, icon("search"), this.input, this.#countLabel),
    iconButton("up", "Previous match (Shift+Enter)", () => this.step(-1)),
    iconButton("down", "Next match (Enter)", () => this.step(1)),
    this.#filter,
  );

  /** @type {SearchState} */
  #search = { text: "", count: 0 };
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
      this.#timer = setTimeout(() => this.#startIfTextChanged(), TYPING_PAUSE_MS);
    });
    this.input.addEventListener("keydown", (event) => {
      if (event.key === "Enter" && !event.isComposing) this.step(event.shiftKey ? -1 : 1);
    });
  }

  get text() {
    return this.#search.text;
  }

  get filter() {
    return this.#filter.ariaPressed === "true" ? this.text : "";
  }

  get current() {
    return this.#search.current?.cursor;
  }

  clear() {
    this.input.value = "";
    this.#startIfTextChanged();
  }

  dispose() {
    clearTimeout(this.#timer);
    this.#search = { text: "", count: 0 };
  }

  /**
   * Counts the matches in any new lines.
   * @param {string} logVersion Differs whenever the log may have grown.
   */
  countNewMatches(logVersion) {
    const search = this.#search;
    if (search.counting || (search.logVersion === logVersion && !search.errorMessage)) return;
    search.logVersion = logVersion;
    this.#count();
  }

  async #count() {
    const search = this.#search;
    if (!search.text || search.counting) return;
    search.counting = true;
    await this.#showingErrors(search, async () => {
      do {
        const piece = await this.#source.count(search.text, search.countedTo);
        search.count += piece.count;
        search.countedTo = piece.end;
        search.complete = piece.at_end;
        if (search.complete && search.current) search.lastCount ??= search.count;
        this.#drawCount();
      } while (!search.complete && search === this.#search);
    });
    search.counting = false;
  }

  /** Goes to the next or previous match, wrapping at the ends. @param {1 | -1} direction */
  step(direction) {
    this.#startIfTextChanged();
    const search = this.#search;
    if (!search.text) return;
    const move = async () => {
      let line = search.current && (await this.#find(search, direction, search.current));
      if (line) {
        if (search.index !== undefined) search.index += direction;
      } else {
        line = await this.#find(search, direction);
        search.index = direction > 0 ? 1 : 0;
        search.lastCount = direction > 0 ? 0 : undefined;
      }
      this.#setCurrentMatch(search, line);
    };
    this.#steps = this.#steps.then(() => this.#showingErrors(search, move));
  }

  /**
   * Goes to the match that ends at a cursor.
   * @param {string} text
   * @param {string} cursor
   */
  goTo(text, cursor) {
    this.input.value = text;
    this.#startIfTextChanged();
    const search = this.#search;
    const move = async () => {
      // The cursor comes from a URL, which may have been cut short or may name a deleted line. In
      // that case, go to the first match.
      const page = await this.#source.read({ before: cursor, q: text, limit: 1 }).catch(() => {});
      search.index = undefined;
      this.#setCurrentMatch(search, page?.lines.at(0) ?? (await this.#find(search, 1)));
    };
    this.#steps = this.#steps.then(() => this.#showingErrors(search, move));
  }

  /** @param {SearchState} search @param {Line | undefined} line */
  #setCurrentMatch(search, line) {
    search.current = line;
    if (line && search === this.#search) {
      this.excerpts.add(line);
      this.#listener.found(line);
    }
    this.#count();
  }

  #startIfTextChanged() {
    clearTimeout(this.#timer);
    if (this.input.value === this.text) return;
    const { current } = this;
    this.#search = { text: this.input.value, count: 0 };
    this.excerpts = new Excerpts(this.#source, this.text);
    this.#drawCount();
    this.#listener.changed(current);
    this.#count();
  }

  /** @param {SearchState} search @param {1 | -1} direction @param {Line} [from] */
  async #find(search, direction, from) {
    const forward = direction > 0;
    let cursor = forward ? (from?.cursor ?? LOG_START) : from?.start;
    while (search === this.#search) {
      const where = forward ? { after: cursor } : { before: cursor };
      const page = await this.#source.read({ ...where, q: search.text, limit: 1 });
      if (page.lines.length || (forward ? page.at_end : page.at_start)) return page.lines.at(0);
      cursor = forward ? page.end : page.start;
    }
    return undefined;
  }

  /** @param {SearchState} search @param {() => Promise<void>} work */
  async #showingErrors(search, work) {
    try {
      await work();
      search.errorMessage = undefined;
    } catch (error) {
      search.errorMessage = messageOf(error);
    }
    this.#drawCount();
  }

  #drawCount() {
    const { text, count, complete, current, index, lastCount, errorMessage } = this.#search;
    let label = `${count.toLocaleString()}${complete ? "" : "…"}`;
    if (current && index !== undefined && lastCount !== undefined) {
      label = `${(lastCount + index).toLocaleString()} of ${label}`;
    } else if (complete) {
      label += count === 1 ? " line" : " lines";
    }
    setText(this.#countLabel, text && (errorMessage ? "waiting" : label));
    this.#countLabel.title = errorMessage ?? "";
  }
}

/** For one search text, the matches that lie in the part of a long line that was cut off. */
export class Excerpts {
  /** @type {Map<string, string>} By the line's cursor. */
  #byCursor = new Map();
  /** @type {WeakSet<Line>} */
  #searched = new WeakSet();
  #isFetching = false;
  #source;
  #text;

  /** @param {Source} source @param {string} text */
  constructor(source, text) {
    this.#source = source;
    this.#text = text;
  }

  /** @param {Line} line */
  of(line) {
    return this.#byCursor.get(line.cursor);
  }

  /** @param {Line} match A line from a search's results. */
  add({ cursor, _excerpt }) {
    if (_excerpt) this.#byCursor.set(cursor, _excerpt);
  }

  /**
   * Searches those of these lines that were cut off and have not been searched yet.
   * @param {Line[]} lines
   * @returns Whether any were searched.
   */
  async fetchMissing(lines) {
    const truncated = this.#text
      ? lines.filter((line) => line.omitted && !this.#searched.has(line))
      : [];
    if (!truncated.length || this.#isFetching) return false;
    this.#isFetching = true;
    try {
      const query = { after: truncated[0].start, q: this.#text, limit: MATCHES_AT_ONCE };
      const page = await this.#source.read(query);
      for (const match of page.lines) this.add(match);
      const covered = truncated.filter((line, index) => !index || !precedes(page.end, line.cursor));
      for (const line of covered) this.#searched.add(line);
      return true;
    } catch {
      return false; // The search box shows the same error, from its own request.
    } finally {
      this.#isFetching = false;
    }
  }
}
