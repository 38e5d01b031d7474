// The list of runs on the standalone page.

import {
  button,
  commandParts,
  element,
  icon,
  setChildren,
  setPhrases,
  setText,
  setTextOrHide,
} from "../shared/dom.js";
import { dateAndTime, duration, factAsText, pluralize, titleOf } from "../shared/wording.js";
import { drawExcerpt } from "../viewer/rows.js";
import { addressOf } from "./address.js";
import { distinguishingFolders, GROUP_HEADINGS } from "./listing.js";

/** @import { PageState } from "./address.js" */
/** @import { FoundRuns, Run } from "./found-runs.js" */

const NO_LOGS = "No logs yet. Run %consolelog on in a notebook, or submit a job.";
const MAX_UNREAD_SHOWN = 100;
const MATCHES_SHOWN = 3;
const LONG_SILENCE_SECONDS = 300;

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

/** One run in the list, with its matches. Its links are reused across redraws to keep the focus. */
class RunRow {
  link = element("a", { class: "cl-link" });
  node = element("div", { class: "cl-run" }, this.link);
  #elapsed = element("span", { class: "cl-link-elapsed" });
  #doing = element("span", { class: "cl-link-doing" });
  #quiet = element("span", { class: "cl-link-quiet" });
  #bar = element("progress", { class: "cl-link-bar", "aria-hidden": "true" });
  #lastLine = element("span", { class: "cl-link-progress" });
  #more = element("div", { class: "cl-match" }, "and more in the log");
  /** @type {HTMLAnchorElement[]} */
  #matches = [];
  #signature = "";

  /**
   * @param {Run} run
   * @param {string} folder
   * @param {boolean} continuesLaunch Whether the row above is another rank of the same launch.
   */
  update(run, folder, continuesLaunch) {
    const { label: state, look, cause, doing, row_remarks: remarks } = run._state;
    this.#updateProgress(run);
    // An idle kernel's row gives the time at which its work ended, and not when it started.
    const idle = doing.find(({ topic }) => topic === "idle");
    const facts = idle
      ? [factAsText(idle, run.now).replace(/^./, (first) => first.toUpperCase())]
      : [state, cause, run.created && dateAndTime(run.created), run.type === "job" && "job"];
    const name = run.runner === "kernel" || !run.label ? titleOf(run) : run.label;
    const remarkTexts = remarks.map(({ text }) => text);
    const tooltip = [run.notebook ?? run._title, run.cwd, `id ${run.id}`, ...remarkTexts];
    const signature = JSON.stringify([name, facts, look, folder, continuesLaunch, tooltip]);
    if (signature === this.#signature) return;
    this.#signature = signature;
    /** @type {(name: string, text: string | null | false, more?: {}) => Node | string} */
    const part = (name, text, more) =>
      text ? element("span", { class: `cl-link-${name}`, ...more }, text, " ") : "";
    this.node.classList.toggle("cl-same-launch", continuesLaunch);
    this.link.dataset.look = look;
    this.link.title = tooltip.filter(Boolean).join("\n");
    this.link.replaceChildren(
      icon(look),
      element(
        "span",
        { class: "cl-link-title" },
        ...(continuesLaunch ? [] : [...commandParts(name), " "]),
        part("folder", folder && !run.notebook ? `in ${folder}` : folder),
        part("rank", run.rank_tag),
      ),
      element(
        "span",
        { class: "cl-link-detail" },
        facts.filter(Boolean).join(" · "),
        " ",
        this.#elapsed,
      ),
      this.#doing,
      this.#bar,
      this.#lastLine,
      this.#quiet,
      ...remarks.map((remark) => part("remark", remark.text, { "data-look": remark.look })),
    );
  }

  /** Updates the parts that change at every poll. @param {Run} run */
  #updateProgress({ _state: state, _began: began, finished, ended, now }) {
    const end = finished ? ended : now;
    const hasTime = began && end && state.group !== "idle";
    setText(this.#elapsed, hasTime ? duration(end - began) : "");
    const quiet = state.doing.find(({ topic }) => topic === "quiet");
    const others = state.doing.filter(({ topic }) => topic !== "quiet" && topic !== "idle");
    const phrases = others.map((fact) => factAsText(fact, now));
    setPhrases(this.#doing, phrases);
    setTextOrHide(this.#quiet, quiet ? factAsText(quiet, now) : "");
    this.#quiet.dataset.look = now - (quiet?.since ?? now) < LONG_SILENCE_SECONDS ? "" : "warning";
    setTextOrHide(this.#lastLine, state.progress);
    this.#bar.hidden = state.share_done === null;
    this.#bar.value = state.share_done ?? 0;
  }

  /**
   * Sets the URL of each link, and marks the one that is open.
   * @param {Run} run
   * @param {PageState} criteria
   * @param {PageState} open
   */
  setLinks({ id, matches }, criteria, open) {
    const state = { ...criteria, log: id ?? "" };
    const isOpen = id === open.log;
    this.link.href = addressOf({ ...state, at: matches[0]?.cursor });
    this.link.ariaCurrent = isOpen ? "page" : null;
    this.#matches = matches.slice(0, MATCHES_SHOWN).map(({ text, cursor, cell }, index) => {
      const href = addressOf({ ...state, at: cursor });
      const old = this.#matches[index];
      const where = cell === null ? "" : element("span", { class: "cl-match-cell" }, `${cell} `);
      const link =
        old?.getAttribute("href") === href
          ? old
          : element("a", { class: "cl-match", href }, where, drawExcerpt(text, criteria.q));
      link.ariaCurrent = isOpen && cursor === open.at ? "location" : null;
      return link;
    });
    const more = matches.length > MATCHES_SHOWN ? [this.#more] : [];
    setChildren(this.node, [this.link, ...this.#matches, ...more]);
  }
}
