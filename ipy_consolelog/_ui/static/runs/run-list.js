// The list of runs on the standalone page.

import { button, element, setChildren, setText, setTextOrHide } from "../shared/dom.js";
import { pluralize } from "../shared/wording.js";
import { distinguishingFolders, GROUP_HEADINGS } from "./listing.js";
import { RunRow } from "./run-row.js";

/** @import { PageState } from "./address.js" */
/** @import { FoundRuns, Run } from "./found-runs.js" */

const NO_LOGS = "No logs yet. Run %consolelog on in a notebook, or submit a job.";
const MAX_UNREAD_SHOWN = 100;

/** Draws the runs that were found, a search's progress, and the button that loads older runs. */
export class RunList {
  #progress = element("p", { role: "status", tabindex: "-1" });
  #stop = button("cl-button", () => this.#found?.stop(), "Stop searching");
  #errorMessage = element("div", { class: "cl-notice", role: "alert", hidden: "" });
  #unreadCount = element("summary");
  #unreadList = element("ul");
  #unread = element("details", { class: "cl-unsearched" }, this.#unreadCount, this.#unreadList);
  #rows = element("div");
  #more = button("cl-button cl-more", () => this.#loadMore());
  #list = element("nav", { "aria-label": "Runs" }, this.#unread, this.#rows, this.#more);
  node = element(
    "div",
    { class: "cl-runs" },
    this.#errorMessage,
    element("div", { class: "cl-progress" }, this.#progress, this.#stop),
    this.#list,
  );
  #headings = Object.values(GROUP_HEADINGS).map((text) => element("h2", {}, text));
  /** @type {Map<string | null, RunRow>} */
  #rowsById = new Map();
  /** @type {FoundRuns | undefined} */
  #found;

  constructor() {
    this.#list.addEventListener("keydown", (event) => this.#moveFocus(event));
  }

  /** @param {FoundRuns} found @param {PageState} open The log and match that are shown. */
  draw(found, open) {
    const { criteria, isBusy, next, unread } = found;
    if (found !== this.#found) this.#list.scrollTop = 0;
    this.#found = found;
    setTextOrHide(this.#errorMessage, found.errorMessage);
    setText(this.#progress, found.errorMessage ? "" : progressOf(found));
    if (!isBusy && this.#stop === document.activeElement) this.#progress.focus();
    this.#stop.hidden = !(isBusy && criteria.q);
    this.#more.hidden = !next || !this.#stop.hidden;
    this.#more.ariaDisabled = String(isBusy);
    setText(this.#more, criteria.q ? "Search older runs" : "Show older runs");
    this.#unread.hidden = !unread.length;
    setText(this.#unreadCount, `${pluralize(unread.length, "log")} could not be searched`);
    const reasons = unread.slice(0, MAX_UNREAD_SHOWN);
    if (this.#unreadList.textContent !== reasons.join("")) {
      this.#unreadList.replaceChildren(...reasons.map((each) => element("li", {}, each)));
    }
    this.#list.ariaBusy = String(isBusy);
    // The last list stays, dimmed, until there is a new one. Otherwise typing would flicker.
    const isStale = isBusy && next === undefined;
    this.#rows.inert = isStale;
    if (!isStale) this.#drawRows(found, open);
  }

  /** @param {FoundRuns} found @param {PageState} open */
  #drawRows({ criteria, sections }, open) {
    const folders = distinguishingFolders(sections.flat());
    const before = this.#rowsById;
    this.#rowsById = new Map();
    const nodes = sections.flatMap((section, index) => {
      const rows = byLaunch(section).map((run, position, all) => {
        const row = before.get(run.id) ?? new RunRow();
        const { launch, label } = all[position - 1] ?? {};
        const continuesLaunch = run.launch !== null && run.launch === launch && run.label === label;
        row.update(run, folders.get(run.id) ?? run.folder, continuesLaunch);
        row.setLinks(run, criteria, open);
        this.#rowsById.set(run.id, row);
        return row.node;
      });
      return rows.length && !criteria.q ? [this.#headings[index], ...rows] : rows;
    });
    setChildren(this.#rows, nodes);
  }

  async #loadMore() {
    const previousRows = this.#rowsById;
    await this.#found?.more();
    const first = [...this.#rowsById].find(([id]) => !previousRows.has(id))?.[1];
    const hasKeptFocus = [this.#more, document.body].some(
      (each) => each === document.activeElement,
    );
    if (hasKeptFocus) first?.link.focus();
  }

  /** @param {KeyboardEvent} event */
  #moveFocus(event) {
    const step = { ArrowDown: 1, ArrowUp: -1 }[event.key];
    const focusable = [...this.#rows.querySelectorAll("a"), this.#more];
    const from = focusable.findIndex((each) => each.matches(":focus"));
    if (!step || from < 0) return;
    event.preventDefault();
    focusable[from + step]?.focus();
  }
}

/** @param {FoundRuns} found */
function progressOf({ criteria, runs, running, searched, isBusy, next }) {
  if (!criteria.q) {
    if (next !== null || runs.length || running.length) return "";
    return Object.keys(criteria).length ? "No run matches these filters." : NO_LOGS;
  }
  const among = `${next === null ? "" : "the newest "}${pluralize(searched, "run")}`;
  if (isBusy) return `Searching… ${pluralize(searched, "run")} so far`;
  return runs.length ? `Found in ${runs.length} of ${among}.` : `Not found in ${among}.`;
}

/**
 * Puts the ranks of each distributed launch together and in order, where the first of them was.
 * @param {Run[]} runs
 */
function byLaunch(runs) {
  const launches = Map.groupBy(runs, (run) => run.launch ?? run);
  return [...launches.values()].flatMap((ranks) =>
    ranks.sort((one, other) => (one.rank ?? 0) - (other.rank ?? 0)),
  );
}
