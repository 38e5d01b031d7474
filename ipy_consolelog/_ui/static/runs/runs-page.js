// runs/ lets the user find a run, and then opens its log in a viewer. Start reading below, at the
// standalone page, which has the runs that were found on the left and one log on the right.
//
//   address.js     The page's state, as its URL holds it.
//   filters.js     The form with the search of all logs and the filters.
//   found-runs.js  Fetches the runs that fit the form. run-list.js draws them.
//   chooser.js     The smaller counterpart in JupyterLab's panel: a menu of logs above a viewer.
//   listing.js     What the page's list and the panel's menu have in common.

import { button, element, icon } from "../shared/dom.js";
import { interceptLinks } from "../shared/links.js";
import { titleOf } from "../shared/wording.js";
import { Viewer } from "../viewer/viewer.js";
import { addressOf, criteriaOf, currentPageState } from "./address.js";
import { FilterForm } from "./filters.js";
import { FoundRuns } from "./found-runs.js";
import { pollWhileVisible } from "./listing.js";
import { RunList } from "./run-list.js";

/** @import { ServerApi } from "../shared/server-api.js" */
/** @import { Run } from "./found-runs.js" */
/** @import { PageState } from "./address.js" */

/** The standalone page. It keeps the form, the list and the viewer in step with the URL. */
export class LogsPage {
  #filters = new FilterForm((criteria, editedField) => this.#setCriteria(criteria, editedField));
  #list = new RunList();
  #toList = button("cl-button cl-to-list", () => this.#closeLog(), icon("left"), "Runs");
  #main = element("main");
  /**
   * The first run that was found, which is shown while the URL names no log.
   * @type {Run | undefined}
   */
  #defaultRun;
  #shownLog = "";
  /** The form field whose editing made the present history entry. @type {string | undefined} */
  #editedField;
  /** @type {Viewer | undefined} */
  #viewer;
  /** @type {FoundRuns | undefined} */
  #found;
  #api;

  /** @param {ServerApi} api */
  constructor(api) {
    this.#api = api;
    const heading = element("h1", {}, "Console logs");
    const side = element("aside", {}, heading, this.#filters.node, this.#list.node);
    document.body.append(side, this.#toList, this.#main);
    interceptLinks(document.body, ".cl-run a, [data-log]", (link) => this.#openLink(link));
    window.addEventListener("popstate", () => this.#loadFromAddress());
    window.addEventListener("keydown", (event) => this.#onKey(event));
    this.#loadFromAddress();
    pollWhileVisible(async () => this.#found?.refresh());
  }

  /**
   * Handles the keys pressed outside the viewer. The viewer stops its own keys from reaching this.
   * @param {KeyboardEvent} event
   */
  #onKey(event) {
    if (event.altKey || event.metaKey || event.isComposing) return;
    const isTyping = event.target instanceof HTMLInputElement;
    if (isTyping && event.key === "ArrowDown") this.#list.node.querySelector("a")?.focus();
    else if (!isTyping && event.key === "ArrowRight") this.#viewer?.node.focus();
    else if (!isTyping && event.key === "/") this.#filters.focus();
    else return;
    event.preventDefault();
  }

  #loadFromAddress() {
    this.#editedField = undefined;
    this.#filters.show(criteriaOf(currentPageState()));
    this.#show(true);
  }

  /**
   * Puts a state into the URL. Consecutive edits of one field share one history entry.
   * @param {PageState} state
   * @param {string} [editedField]
   */
  #navigate(state, editedField) {
    const address = addressOf(state);
    if (address === addressOf(currentPageState())) return;
    history[editedField && editedField === this.#editedField ? "replaceState" : "pushState"](
      null,
      "",
      address,
    );
    this.#editedField = editedField;
  }

  /** @param {PageState} criteria @param {string} [editedField] */
  #setCriteria(criteria, editedField) {
    const state = currentPageState();
    const isSame = addressOf(criteria) === addressOf(criteriaOf(state));
    // New criteria close the open log, or its Stop button could stand beside another run's row.
    const log = Object.keys(criteria).length ? "" : state.log;
    this.#navigate(isSame ? state : { ...criteria, log }, editedField);
    // Search even if the criteria are the same, since pressing Enter means to search again.
    this.#findRuns();
  }

  /** @param {HTMLAnchorElement} link */
  #openLink(link) {
    const { log, at } = Object.fromEntries(new URLSearchParams(link.search));
    this.#navigate({ ...currentPageState(), log, at });
    this.#show(true);
    // Keep the focus on the page: the link may have been removed with the previous viewer, or
    // hidden with the list.
    if (!link.checkVisibility()) this.#viewer?.node.focus();
  }

  /** Goes back to the list, on a screen that is too narrow to show both it and a log. */
  #closeLog() {
    const row = this.#list.node.querySelector("a[aria-current]");
    this.#navigate(criteriaOf(currentPageState()));
    this.#show(false);
    if (row instanceof HTMLElement) row.focus();
  }

  /** Makes the page show what its URL says. @param {boolean} goesToMatch */
  #show(goesToMatch) {
    const state = currentPageState();
    if (state.log) this.#showLog(state.log);
    if (goesToMatch && state.q && state.at) this.#viewer?.showMatch(state.q, state.at);
    if (this.#found && addressOf(criteriaOf(state)) === addressOf(this.#found.criteria))
      this.#draw();
    else this.#findRuns();
  }

  #findRuns() {
    this.#found?.stop();
    this.#defaultRun = undefined;
    this.#found = new FoundRuns(this.#api, criteriaOf(currentPageState()), () => this.#draw());
    this.#found.more();
  }

  /** @param {string} id */
  #showLog(id) {
    if (id === this.#shownLog) return;
    this.#shownLog = id;
    // The details stay open from one log to the next, so that runs can be compared.
    const showsDetails = this.#viewer?.showsDetails ?? false;
    this.#viewer?.dispose();
    this.#viewer = id ? new Viewer({ ...this.#api.source(id), pageUrl: undefined }) : undefined;
    this.#main.replaceChildren(this.#viewer?.node ?? "");
    if (this.#viewer) this.#viewer.showsDetails = showsDetails;
  }

  /**
   * Shows the first run that was found, at its first match.
   * @param {FoundRuns} found
   * @param {Run} [first]
   */
  #showDefaultRun({ criteria: { q }, isBusy }, first) {
    // A list comes quickly, and clearing the pane meanwhile would make typing flicker.
    if (!first && isBusy && !q) return;
    const isShown = this.#defaultRun?.id === this.#shownLog;
    this.#defaultRun ??= first;
    this.#showLog(this.#defaultRun?.id ?? "");
    const match = this.#defaultRun?.matches.at(0);
    if (match && !isShown) this.#viewer?.showMatch(q, match.cursor);
  }

  #draw() {
    const found = this.#found;
    if (!found) return;
    const runs = found.sections.flat();
    const { log, at } = currentPageState();
    document.body.classList.toggle("cl-log-open", Boolean(log));
    if (!log) this.#showDefaultRun(found, runs.at(0));
    const match = log ? at : this.#defaultRun?.matches.at(0)?.cursor;
    this.#list.draw(found, { log: this.#shownLog, at: match ?? "" });
    const shown = runs.find((run) => run.id === this.#shownLog) ?? this.#viewer?.log;
    document.title = shown ? `${shown._state.label}: ${titleOf(shown)}` : "Console logs";
  }
}
