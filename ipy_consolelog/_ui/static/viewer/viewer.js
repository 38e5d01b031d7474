// viewer/ shows one log, live. A host gives a Viewer a Source to read from and a place on the
// page, and disposes of it afterwards. Start reading at Viewer, below, which connects the parts:
//
//   pager.js         Decides what to read next, and fills the window of loaded-lines.js.
//   line-list.js     Draws that window, with rows.js, tracebacks.js and extra-items.js.
//   search.js        The search box.
//   copy-cell.js     Copies a whole cell to the clipboard.
//   summary.js       The header and footer, with the run's state. details.js has its other facts.
//   storage.js       What the browser remembers between visits.

import { ViewerBell } from "../bell/viewer-bell.js";
import {
  button,
  element,
  icon,
  iconButton,
  setText,
  setTextOrHide,
  toggleButton,
} from "../shared/dom.js";
import { bindKeys } from "../shared/keys.js";
import { LOG_START, messageOf, precedes } from "../shared/protocol.js";
import { CellCopier } from "./copy-cell.js";
import { RunDetails } from "./details.js";
import { ExtraItems } from "./extra-items.js";
import { LineList } from "./line-list.js";
import { Pager } from "./pager.js";
import { SearchBox } from "./search.js";
import { Bookmark, loadStored, saveStored } from "./storage.js";
import { RunSummary } from "./summary.js";

/** @import { LogStatus, Source } from "../shared/protocol.js" */

/** Shows one log: its header, its search box and its lines, which it follows as they arrive. */
export class Viewer {
  // The tabindex makes a click anywhere in the viewer take the focus. Otherwise the keys that
  // follow would go to the notebook.
  node = element("div", { class: "cl-viewer cl-theme", tabindex: "-1" });
  #notice = element("div", { class: "cl-notice", role: "alert", hidden: "" });
  #followButton = button("cl-pill cl-follow", () => this.#toEnd(), icon("follow"), element("span"));
  #backButton = button(
    "cl-pill cl-back",
    () => this.#toBookmark(),
    icon("back"),
    "New since you left",
  );
  #times = this.#storedToggle("clock", "Show times (T)", "times", false);
  #wrap = this.#storedToggle("wrap", "Wrap long lines (W)", "wrap", true);
  #detailsToggle = toggleButton("info", "Details of the run (I)", false, (on) => {
    this.showsDetails = on;
  });
  #list;
  #details;
  #summary;
  #search;
  #pager;
  #extraItems;
  #bell;

  #lifetime = new AbortController();
  #onScreen = false;
  #scrollTop = 0;
  #actionErrorMessage = "";
  /** A cursor to scroll to once its line is loaded. @type {string | undefined} */
  #scrollTarget;
  /** The bookmark's cursor, once the user has scrolled to it. @type {string | undefined} */
  #visitedBookmark;
  /**
   * The latest status, and how many seconds the log's machine is ahead of this browser.
   * @type {[LogStatus?, number?]}
   */
  #clockSkew = [];

  /** @param {Source} source */
  constructor(source) {
    const copier = new CellCopier(source);
    this.#list = new LineList(source, {
      toggle: (key) => this.#toggleCollapsed(key),
      copy: (group) => this.#runAction(() => copier.copy(group)),
    });
    this.#details = new RunDetails(source);
    this.#pager = new Pager(source, {
      isWatching: () => this.#isWatching(),
      isNear: (edge) => this.#list.isNear(edge),
      draw: () => this.#afterRead(),
    });
    this.#extraItems = new ExtraItems(source.keptOutputs, () => this.#draw());
    this.#summary = new RunSummary(() => {
      // Move the focus first, because the Stop button is about to be hidden.
      this.#list.node.focus({ preventScroll: true });
      return this.#runAction(() => source.stop());
    });
    this.#search = new SearchBox(source, {
      changed: (at) => this.#applySearch(at),
      found: (line) => this.#reveal(line.cursor),
    });
    const download = iconButton("download", "Download the log", () =>
      this.#runAction(() => source.download()),
    );
    const tools = element("div", { class: "cl-tools" }, this.#search.node);
    this.#bell = new ViewerBell(source.bell, (action) => this.#runAction(action));
    tools.append(this.#bell.node, this.#detailsToggle, this.#times, this.#wrap, download);
    const { pageUrl } = source;
    if (pageUrl) tools.append(iconButton("open", "Open in a new tab", () => window.open(pageUrl)));
    this.node.append(
      element("div", { class: "cl-head" }, this.#summary.node, this.#summary.facts, tools),
      this.#details.node,
      this.#notice,
      element("div", { class: "cl-main" }, this.#list.node, this.#backButton, this.#followButton),
      this.#summary.footer,
    );
    this.#listen();
    this.#bindKeys();
    this.#draw();
    this.#pager.poll();
  }

  dispose() {
    this.#lifetime.abort();
    this.#pager.dispose();
    this.#search.dispose();
    this.#extraItems.dispose();
    this.#bell.dispose();
    this.node.remove();
  }

  get log() {
    return this.#pager.loaded.log;
  }

  get showsDetails() {
    return !this.#details.node.hidden;
  }

  set showsDetails(on) {
    this.#detailsToggle.ariaPressed = String(on);
    this.#list.keepingScrollPosition(() => {
      this.#details.node.hidden = !on;
      if (this.log) this.#details.update(this.log);
    });
    this.#draw();
  }

  /**
   * Searches for a text, and scrolls to one of its matches.
   * @param {string} text
   * @param {string} cursor The cursor after a line that has the text.
   */
  showMatch(text, cursor) {
    this.#search.goTo(text, cursor);
  }

  #listen() {
    const { signal } = this.#lifetime;
    const visibility = new IntersectionObserver((entries) => {
      this.#onScreen = entries.at(-1)?.isIntersecting ?? false;
      this.#restoreScroll();
      this.#pager.poll();
    });
    const size = new ResizeObserver(() => this.#restoreScroll());
    visibility.observe(this.node);
    size.observe(this.#list.node);
    signal.addEventListener("abort", () => {
      visibility.disconnect();
      size.disconnect();
    });
    document.addEventListener("visibilitychange", () => this.#pager.poll(), { signal });
    this.#list.node.addEventListener("scroll", () => this.#onScroll());
    this.node.addEventListener("focus", () => this.#list.node.focus({ preventScroll: true }));
  }

  #isWatching() {
    return this.#onScreen && !document.hidden;
  }

  /**
   * Makes a toggle button that sets the class `cl-NAME`, and that the browser remembers.
   * @param {import("../shared/dom.js").IconName} look
   * @param {string} label
   * @param {string} name
   * @param {boolean} fallback
   */
  #storedToggle(look, label, name, fallback) {
    const on = loadStored(name, fallback);
    this.node.classList.toggle(`cl-${name}`, on);
    return toggleButton(look, label, on, (pressed) => {
      saveStored(name, pressed);
      this.#list.keepingScrollPosition(() => this.node.classList.toggle(`cl-${name}`, pressed));
      this.#draw();
    });
  }

  /**
   * Runs the action of a button, and shows its error if it fails. Resolves to whether it succeeded.
   * @param {() => Promise<unknown>} action
   */
  async #runAction(action) {
    this.#actionErrorMessage = await action().then(() => "", messageOf);
    this.#draw();
    this.#pager.poll();
    return !this.#actionErrorMessage;
  }

  get #bookmark() {
    const { log } = this.#pager.loaded;
    return log && Bookmark.of(log);
  }

  #afterRead() {
    const { loaded, errorMessage, filter } = this.#pager;
    const current = !errorMessage && !document.hidden;
    if (current && !filter) this.#bookmark?.markSeen(loaded.end);
    const logVersion = `${loaded.end} ${loaded.log?.last_output} ${loaded.log?.status}`;
    if (current && !filter) this.#extraItems.refresh(loaded);
    if (current) this.#search.countNewMatches(logVersion);
    this.#draw();
  }

  #draw() {
    const pager = this.#pager;
    const { log } = pager.loaded;
    this.node.classList.toggle("cl-never-loaded", !log && Boolean(pager.errorMessage));
    if (log?.status !== this.#clockSkew[0]?.status) this.#actionErrorMessage = "";
    if (log && log !== this.#clockSkew[0]) this.#clockSkew = [log, log.now - Date.now() / 1000];
    // While the source does not answer, stop a running cell's timer, since the cell may have ended.
    const now = log && pager.errorMessage ? log.now : Date.now() / 1000 + (this.#clockSkew[1] ?? 0);
    if (log) this.#summary.update(log, now, Boolean(pager.errorMessage));
    if (log) this.#details.update(log);
    if (log) this.#bell.update(log);
    setTextOrHide(this.#notice, pager.errorMessage || this.#actionErrorMessage);

    const { text: searchText, current, excerpts } = this.#search;
    excerpts.fetchMissing(pager.loaded.lines).then((found) => {
      if (found && !this.#lifetime.signal.aborted) this.#draw();
    });
    const draw = () =>
      this.#list.draw(pager, this.#extraItems, {
        searchText,
        current,
        excerpts,
        leftAt: this.#bookmark?.leftAt,
        now,
      });
    if (pager.isFollowing) draw();
    else this.#list.keepingScrollPosition(draw);
    if (this.#scrollTarget !== undefined && !pager.isJumping)
      this.#scrollToTarget(this.#scrollTarget);
    if (pager.isFollowing) this.#list.node.scrollTop = this.#list.node.scrollHeight;
    if (this.#list.node.clientHeight) this.#scrollTop = this.#list.node.scrollTop;
    this.#drawPills();
  }

  /** Shows or hides the floating buttons that lead to the log's end and to the bookmark. */
  #drawPills() {
    const { isFollowing, loaded, filter } = this.#pager;
    const allSeen = loaded.atEnd && this.#list.pixelsBelow < 2;
    this.#followButton.hidden = isFollowing || (allSeen && Boolean(loaded.log?.finished));
    setText(this.#followButton.children[1], loaded.log?.finished ? "End" : "Follow");
    const leftAt = this.#bookmark?.leftAt;
    const { divider, node } = this.#list;
    const isAbove = divider.isConnected
      ? divider.getBoundingClientRect().top < node.getBoundingClientRect().top
      : leftAt !== undefined && precedes(leftAt, loaded.start);
    if (divider.isConnected && !isAbove && this.#isWatching()) this.#visitedBookmark = leftAt;
    this.#backButton.hidden = !isAbove || leftAt === this.#visitedBookmark || Boolean(filter);
  }

  /**
   * Sets the scroll position again, since a browser forgets it when Jupyter hides or moves the
   * element.
   */
  #restoreScroll() {
    const { node } = this.#list;
    if (!node.clientHeight) return;
    if (this.#pager.isFollowing) node.scrollTop = node.scrollHeight;
    else if (!node.scrollTop) node.scrollTop = this.#scrollTop;
    this.#scrollTop = node.scrollTop;
  }

  #onScroll() {
    const pager = this.#pager;
    const { scrollTop, clientHeight } = this.#list.node;
    if (!clientHeight) return;
    const atBottom = this.#list.pixelsBelow < 2;
    if (scrollTop < this.#scrollTop && !atBottom) pager.isFollowing = false;
    if (scrollTop > this.#scrollTop && atBottom && pager.loaded.atEnd) pager.isFollowing = true;
    this.#scrollTop = scrollTop;
    this.#drawPills();
    pager.loadEarlier();
    if (!pager.isFollowing && !pager.loaded.atEnd && this.#list.isNear("end")) pager.poll();
  }

  #bindKeys() {
    const { input } = this.#search;
    const find = () => {
      input.focus();
      input.select();
    };
    const endSearch = () => {
      this.#search.clear();
      this.#list.node.focus();
    };
    const plain = {
      "/": find,
      n: () => this.#search.step(1),
      N: () => this.#search.step(-1),
      i: () => this.#detailsToggle.click(),
      t: () => this.#times.click(),
      w: () => this.#wrap.click(),
      Home: () => this.#reveal(LOG_START),
      End: () => this.#toEnd(),
    };
    // Left to the browser, these keys would go only to the edge of the loaded lines.
    const ends = { home: plain.Home, end: plain.End, arrowup: plain.Home, arrowdown: plain.End };
    const selectAll = () => getSelection()?.selectAllChildren(this.#list.node);
    const control = { f: find, a: selectAll, ...ends };
    const keys = { plain, typing: { Escape: endSearch }, control };
    bindKeys(this.node, keys, this.#lifetime.signal);
  }

  /**
   * @param {string} [match] The current match. It stays in view, so that turning the filter off
   *   shows the lines around it.
   */
  #applySearch(match) {
    const pager = this.#pager;
    if (pager.filter !== this.#search.filter) {
      pager.filter = this.#search.filter;
      pager.loaded.collapsed.clear();
      this.#scrollTarget = match;
      pager.goTo(this.#scrollTarget);
    }
    this.#draw();
  }

  #toEnd() {
    const pager = this.#pager;
    this.#scrollTarget = undefined;
    if (pager.loaded.atEnd && !pager.isJumping) pager.isFollowing = true;
    else pager.goTo();
    this.#list.node.focus({ preventScroll: true });
    this.#draw();
  }

  #toBookmark() {
    this.#visitedBookmark = this.#bookmark?.leftAt;
    if (this.#visitedBookmark !== undefined) this.#reveal(this.#visitedBookmark);
    this.#list.node.focus({ preventScroll: true });
  }

  /**
   * Scrolls to the line that ends at a cursor, loading it first if need be.
   * @param {string} cursor
   */
  #reveal(cursor) {
    const pager = this.#pager;
    const { start, end, atStart, collapsed, partlyLoaded } = pager.loaded;
    const isLoaded =
      cursor === LOG_START ? atStart : precedes(start, cursor) && !precedes(end, cursor);
    pager.isFollowing = false;
    this.#scrollTarget = cursor;
    if (!isLoaded || partlyLoaded.size || pager.isJumping) pager.goTo(cursor);
    if (cursor !== LOG_START) collapsed.clear();
    this.#draw();
  }

  /** @param {string} cursor */
  #scrollToTarget(cursor) {
    this.#scrollTarget = undefined;
    const row = this.#list.rowAt(cursor);
    if (cursor === LOG_START) this.#list.node.scrollTop = 0;
    else if (row) this.#list.scrollToCentre(row);
  }

  /** @param {string} key */
  #toggleCollapsed(key) {
    const pager = this.#pager;
    const { collapsed, partlyLoaded, groups, atEnd } = pager.loaded;
    if (!collapsed.delete(key)) collapsed.add(key);
    pager.isFollowing = false;
    if (partlyLoaded.has(key) && !collapsed.has(key)) {
      this.#scrollTarget = groups.find((group) => group.key === key)?.start;
      pager.goTo(this.#scrollTarget);
    }
    this.#draw();
    pager.isFollowing = atEnd && !pager.isJumping && this.#list.pixelsBelow < 2;
    this.#drawPills();
    pager.poll();
  }
}
