// A live table of jobs, such as a sweep, with the log of one of them below it.

import { button, element, icon, setChildren, setText, setTextOrHide } from "../shared/dom.js";
import { bindKeys } from "../shared/keys.js";
import { RunRow } from "./run-row.js";

/** @import { IconName } from "../shared/dom.js" */
/** @import { Run } from "./found-runs.js" */

/**
 * @typedef {object} TableState It comes from `TableSnapshot.as_json` in _ui/view/job_table.py.
 * @property {string} title Such as "12 jobs".
 * @property {{look: IconName, text: string}[]} tally Such as "1 failed", for each state.
 * @property {(Run & {last_lines?: string[]})[]} rows Each has only the keys that a RunRow reads.
 * @property {number} rows_left_out
 * @property {boolean} has_records False if none of the jobs is known where the table was read.
 * @property {boolean} finished
 * @property {boolean} is_final Whether the table can no longer change.
 * @property {number} now
 *
 * @typedef {{node: HTMLElement, dispose: () => void}} OpenLog
 *
 * @typedef {object} TableSource Where a table reads its jobs from: the server or the kernel.
 * @property {(draw: (state: TableState | undefined, error: string) => void, node: HTMLElement,
 *   signal: AbortSignal) => void} follow Calls `draw` after each read, until the signal.
 * @property {() => void} showAllRows
 * @property {(id: string) => OpenLog} openLog
 */

/** Shows a row for each job, under a count of the jobs in each state. */
export class JobTable {
  #title = element("b");
  #tally = element("span", { class: "cl-job-tally", role: "status" });
  #notice = element("div", { class: "cl-notice", role: "alert", hidden: "" });
  #list = element("div", { class: "cl-job-rows", role: "group", "aria-label": "Jobs" });
  #showAll = button("cl-button cl-job-more", () => this.#source.showAllRows());
  // The viewer binds its own keys, so it is outside the element that has the table's.
  #top = element(
    "div",
    { class: "cl-job-top" },
    element("div", { class: "cl-head" }, this.#title, this.#tally),
    this.#notice,
    this.#list,
  );
  node = element("div", { class: "cl-job-table cl-theme" }, this.#top);
  /** @type {Map<string, RunRow>} */
  #rowsById = new Map();
  /** @type {{id: string, log: OpenLog} | undefined} */
  #open;
  #lifetime = new AbortController();
  #source;

  /** @param {TableSource} source */
  constructor(source) {
    this.#source = source;
    this.#bindKeys();
    this.#list.addEventListener("focusin", () => this.#setTabStop());
    source.follow((state, error) => this.#draw(state, error), this.node, this.#lifetime.signal);
  }

  dispose() {
    this.#lifetime.abort();
    this.#open?.log.dispose();
    this.node.remove();
  }

  /** @param {TableState | undefined} state @param {string} error */
  #draw(state, error) {
    setTextOrHide(this.#notice, error);
    this.node.classList.toggle("cl-out-of-date", Boolean(error));
    if (!state) return;
    setText(this.#title, state.title);
    if (this.#tally.textContent !== state.tally.map(({ text }) => `${text} `).join("")) {
      const counts = state.tally.map(({ look, text }) =>
        element("span", { class: "cl-state", "data-look": look }, icon(look), `${text} `),
      );
      this.#tally.replaceChildren(...counts);
    }
    const focused = document.activeElement;
    const before = this.#rowsById;
    this.#rowsById = new Map();
    const nodes = state.rows.map((run) => {
      const id = run.id ?? "";
      const row = before.get(id) ?? this.#newRow(id);
      row.update({ ...run, now: state.now }, run.folder, false);
      this.#rowsById.set(id, row);
      return row.node;
    });
    setText(this.#showAll, `Show ${state.rows_left_out.toLocaleString()} more`);
    setChildren(this.#list, state.rows_left_out ? [...nodes, this.#showAll] : nodes);
    // A browser takes the focus from a row that has been moved.
    if (focused instanceof HTMLElement && this.#list.contains(focused)) {
      focused.focus({ preventScroll: true });
    }
    this.#markOpenRow();
    this.#setTabStop();
  }

  /** @param {string} id */
  #newRow(id) {
    const row = new RunRow(true);
    row.link.role = "button";
    row.link.addEventListener("click", () => this.#show(id === this.#open?.id ? undefined : id));
    return row;
  }

  /** Opens a job's log in place of the one that is open. @param {string | undefined} id */
  #show(id) {
    this.#open?.log.dispose();
    this.#open = id === undefined ? undefined : { id, log: this.#source.openLog(id) };
    if (this.#open) this.node.append(this.#open.log.node);
    this.#markOpenRow();
  }

  #markOpenRow() {
    for (const [id, { link }] of this.#rowsById) {
      link.ariaExpanded = String(id === this.#open?.id);
      link.ariaCurrent = id === this.#open?.id ? "true" : null;
    }
  }

  /** The Tab key stops at one row only, since there may be hundreds. Arrows reach the others. */
  #setTabStop() {
    const links = [...this.#rowsById.values()].map(({ link }) => link);
    const stop =
      links.find((link) => link.matches(":focus")) ??
      links.find((link) => link.getAttribute("tabindex") === "0") ??
      links[0];
    for (const link of links) link.tabIndex = link === stop ? 0 : -1;
  }

  #bindKeys() {
    /** @type {(next: (index: number) => number) => () => void} */
    const move = (next) => () => {
      const links = [...this.#rowsById.values()].map(({ link }) => link);
      const index = next(links.findIndex((link) => link.matches(":focus")));
      links[Math.max(0, Math.min(index, links.length - 1))]?.focus();
    };
    const press = () => /** @type {HTMLElement} */ (this.#list.querySelector(":focus"))?.click();
    const plain = {
      ArrowDown: move((index) => index + 1),
      ArrowUp: move((index) => index - 1),
      Home: move(() => 0),
      End: move(() => Infinity),
      Enter: press,
      " ": press,
      Escape: () => this.#show(undefined),
    };
    bindKeys(this.#top, { plain, typing: {}, control: {} }, this.#lifetime.signal);
  }
}
