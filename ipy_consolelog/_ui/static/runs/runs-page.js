// runs/ lets the user find a run, and then opens its log in a viewer. Start reading below, at the
// standalone page, which has the runs that were found on the left and one log on the right.
//
//   address.js     The page's state, as its URL holds it.
//   filters.js     The form with the search of all logs and the filters.
//   found-runs.js  Fetches the runs that fit the form. run-list.js draws them.
//   chooser.js     The smaller counterpart in JupyterLab's panel: a menu of logs above a viewer.
//   listing.js     What the page's list and the panel's menu have in common.

import { button, element, icon } from "../shared/dom.js";
import { takeLinks } from "../shared/links.js";
import { stateOf, titleOf } from "../shared/wording.js";
import { Viewer } from "../viewer/viewer.js";
import { addressOf, findingOf, presentPlace } from "./address.js";
import { Filters } from "./filters.js";
import { FoundRuns } from "./found-runs.js";
import { repeat } from "./listing.js";
import { RunList } from "./run-list.js";

/** @import { Api } from "../shared/server-api.js" */
/** @import { Place } from "./address.js" */

export class LogsPage {
  #filters = new Filters((finding, typedIn) => this.#find(finding, typedIn));
  #list = new RunList();
  #toList = button("cl-button cl-to-list", () => this.#closeLog(), icon("left"), "Runs");
  #main = element("main");
  /** What is shown while the address names no log: the first run that was found. */
  #byDefault = "";
  #shown = "";
  /** The field whose text the present history entry was made for. @type {string | undefined} */
  #typedIn;
  /** @type {Viewer | undefined} */
  #viewer;
  /** @type {FoundRuns | undefined} */
  #found;
  #api;

  /** @param {Api} api */
  constructor(api) {
    this.#api = api;
    const heading = element("h1", {}, "Console logs");
    const side = element("aside", {}, heading, this.#filters.node, this.#list.node);
    document.body.append(side, this.#toList, this.#main);
    takeLinks(document.body, ".cl-run a, [data-log]", (link) => this.#follow(link));
    window.addEventListener("popstate", () => this.#restore());
    window.addEventListener("keydown", (event) => this.#onKey(event));
    this.#restore();
    repeat(async () => this.#found?.refresh());
  }

  /** Only outside the viewer, which keeps its keys to itself. @param {KeyboardEvent} event */
  #onKey(event) {
    if (event.altKey || event.metaKey || event.isComposing) return;
    const isTyping = event.target instanceof HTMLInputElement;
    if (isTyping && event.key === "ArrowDown") this.#list.node.querySelector("a")?.focus();
    else if (!isTyping && event.key === "ArrowRight") this.#viewer?.node.focus();
    else if (!isTyping && event.key === "/") this.#filters.focus();
    else return;
    event.preventDefault();
  }

  #restore() {
    this.#typedIn = undefined;
    this.#filters.show(findingOf(presentPlace()));
    this.#show(true);
  }

  /** Typing in one field makes one step of history. @param {Place} place @param {string} [typedIn] */
  #go(place, typedIn) {
    const address = addressOf(place);
    if (address === addressOf(presentPlace())) return;
    history[typedIn && typedIn === this.#typedIn ? "replaceState" : "pushState"](null, "", address);
    this.#typedIn = typedIn;
  }

  /** @param {Place} finding @param {string} [typedIn] */
  #find(finding, typedIn) {
    const { log, at, q } = presentPlace();
    this.#go({ ...finding, log, at: q === finding.q ? at : "" }, typedIn);
    this.#startFinding(); // Even if nothing has changed, since Enter means to search again.
  }

  /** @param {HTMLAnchorElement} link */
  #follow(link) {
    const { log, at } = Object.fromEntries(new URLSearchParams(link.search));
    this.#go({ ...presentPlace(), log, at });
    this.#show(true);
    // The link may have gone with its log, or be hidden with the list.
    if (!link.checkVisibility()) this.#viewer?.node.focus();
  }

  /** Where there is room for only one, the list takes the log's place. */
  #closeLog() {
    const row = this.#list.node.querySelector("a[aria-current]");
    this.#go(findingOf(presentPlace()));
    this.#show(false);
    if (row instanceof HTMLElement) row.focus();
  }

  /** Make the page agree with its address. @param {boolean} goesToMatch */
  #show(goesToMatch) {
    const place = presentPlace();
    document.body.classList.toggle("cl-reading", Boolean(place.log));
    this.#showLog(place.log || this.#byDefault);
    if (goesToMatch && place.q && place.at) this.#viewer?.showMatch(place.q, place.at);
    if (this.#found && addressOf(findingOf(place)) === addressOf(this.#found.finding)) this.#draw();
    else this.#startFinding();
  }

  #startFinding() {
    this.#found?.stop();
    this.#found = new FoundRuns(this.#api, findingOf(presentPlace()), () => this.#draw());
    this.#found.more();
  }

  /** @param {string} id */
  #showLog(id) {
    if (id === this.#shown) return;
    this.#shown = id;
    const showsDetails = this.#viewer?.showsDetails ?? false; // For comparing runs.
    this.#viewer?.dispose();
    this.#viewer = id ? new Viewer({ ...this.#api.source(id), pageUrl: undefined }) : undefined;
    this.#main.replaceChildren(this.#viewer?.node ?? "");
    if (this.#viewer) this.#viewer.showsDetails = showsDetails;
  }

  #draw() {
    const found = this.#found;
    if (!found) return;
    const runs = [...found.running, ...found.runs];
    if (!this.#shown && !found.finding.q) {
      this.#byDefault = runs.at(0)?.id ?? "";
      this.#showLog(this.#byDefault);
    }
    this.#list.draw(found, { log: this.#shown, at: presentPlace().at });
    const shown = runs.find((run) => run.id === this.#shown) ?? this.#viewer?.log;
    document.title = shown ? `${stateOf(shown).label}: ${titleOf(shown)}` : "Console logs";
  }
}
