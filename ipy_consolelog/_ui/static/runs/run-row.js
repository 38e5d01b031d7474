// One run's row, in the standalone page's list and in a table of jobs.

import {
  commandParts,
  element,
  icon,
  setChildren,
  setPhrases,
  setText,
  setTextOrHide,
} from "../shared/dom.js";
import { dateAndTime, duration, factAsText, titleOf } from "../shared/wording.js";
import { drawExcerpt } from "../viewer/rows.js";
import { addressOf } from "./address.js";

/** @import { PageState } from "./address.js" */
/** @import { Run } from "./found-runs.js" */

const MATCHES_SHOWN = 3;
const LONG_SILENCE_SECONDS = 300;

/** One run in the list, with its matches. Its links are reused across redraws to keep the focus. */
export class RunRow {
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
  #isBrief;

  /** @param {boolean} isBrief Whether to leave out when the run began, and that it is a job. */
  constructor(isBrief = false) {
    this.#isBrief = isBrief;
  }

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
    const origin = [run.created && dateAndTime(run.created), run.type === "job" && "job"];
    const facts = idle
      ? [factAsText(idle, run.now).replace(/^./, (first) => first.toUpperCase())]
      : [state, cause, ...(this.#isBrief ? [] : origin)];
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
