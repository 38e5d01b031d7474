// viewer/ shows one log, live. A host gives a Viewer a Source to read from and a place on the
// page, and disposes of it afterwards. Start reading at Viewer, below, which connects the parts:
//
//   pager.js         Decides what to read next, and fills the window of loaded-lines.js.
//   line-list.js     Draws that window, with rows.js, tracebacks.js and inserts.js.
//   search.js        The search box.
//   summary.js       The header and footer, with the run's state. details.js has its other facts.
//   storage.js       What the browser remembers between visits.

import {
  button,
  element,
  icon,
  iconButton,
  setText,
  showIfAny,
  toggleButton,
} from "../shared/dom.js";
import { bindKeys } from "../shared/keys.js";
import { LOG_START, messageOf, precedes } from "../shared/protocol.js";
import { Details } from "./details.js";
import { Inserts } from "./inserts.js";
import { LineList } from "./line-list.js";
import { Pager } from "./pager.js";
import { Search } from "./search.js";
import { Bookmark, recall, remember } from "./storage.js";
import { Summary } from "./summary.js";

/** @import { LogStatus, Source } from "../shared/protocol.js" */

export class Viewer {
  // A click anywhere in it must take the focus, or the keys that follow would go to the notebook.
  node = element("div", { class: "cl-viewer cl-theme", tabindex: "-1" });
  #notice = element("div", { class: "cl-notice", role: "alert", hidden: "" });
  #follow = button("cl-pill cl-follow", () => this.#toEnd(), icon("follow"), element("span"));
  #back = button("cl-pill cl-back", () => this.#toBookmark(), icon("back"), "New since you left");
  #times = this.#setting("clock", "Show times (T)", "times", false);
  #wrap = this.#setting("wrap", "Wrap long lines (W)", "wrap", true);
  #detailsToggle = toggleButton("info", "Details of the run (I)", false, (on) => {
    this.showsDetails = on;
  });
  #list;
  #details;
  #summary;
  #search;
  #pager;
  #inserts;

  #lifetime = new AbortController();
  #onScreen = false;
  #scrollTop = 0;
  #actionTrouble = "";
  /** A cursor to scroll to once its line is loaded. @type {string | undefined} */
  #target;
  /** The bookmark that the user has already seen. @type {string | undefined} */
  #visited;
  /** The latest status, and how far its clock is from ours. @type {[LogStatus?, number?]} */
  #skew = [];

  /** @param {Source} source */
  constructor(source) {
    this.#list = new LineList(source, (key) => this.#fold(key));
    this.#details = new Details(source);
    this.#pager = new Pager(source, {
      isWatching: () => this.#isWatching(),
      isNear: (edge) => this.#list.isNear(edge),
      draw: () => this.#afterRead(),
    });
    this.#inserts = new Inserts(source.kept, () => this.#draw());
    this.#summary = new Summary(() => {
      this.#list.node.focus({ preventScroll: true }); // The button is about to go.
      return this.#attempt(() => source.stop());
    });
    this.#search = new Search(source, {
      changed: (at) => this.#applySearch(at),
      found: (line) => this.#reveal(line.cursor),
    });
    const download = iconButton("download", "Download the log", () =>
      this.#attempt(() => source.download()),
    );
    const tools = element("div", { class: "cl-tools" }, this.#search.node);
    tools.append(this.#detailsToggle, this.#times, this.#wrap, download);
    const { pageUrl } = source;
    if (pageUrl) tools.append(iconButton("open", "Open in a new tab", () => window.open(pageUrl)));
    this.node.append(
      element("div", { class: "cl-head" }, this.#summary.node, tools),
      this.#details.node,
      this.#notice,
      element("div", { class: "cl-main" }, this.#list.node, this.#back, this.#follow),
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
    this.#inserts.dispose();
    this.node.remove();
  }

  get log() {
    return this.#pager.held.log;
  }

  get showsDetails() {
    return !this.#details.node.hidden;
  }

  set showsDetails(on) {
    this.#detailsToggle.ariaPressed = String(on);
    this.#list.keepingPlace(() => {
      this.#details.node.hidden = !on;
      if (this.log) this.#details.update(this.log);
    });
    this.#draw();
  }

  /** @param {string} text @param {string} cursor The end of a line that holds it. */
  showMatch(text, cursor) {
    this.#search.goTo(text, cursor);
  }

  #listen() {
    const { signal } = this.#lifetime;
    const sight = new IntersectionObserver((entries) => {
      this.#onScreen = entries.at(-1)?.isIntersecting ?? false;
      this.#restoreScroll();
      this.#pager.poll();
    });
    const size = new ResizeObserver(() => this.#restoreScroll());
    sight.observe(this.node);
    size.observe(this.#list.node);
    signal.addEventListener("abort", () => {
      sight.disconnect();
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
   * @param {import("../shared/dom.js").IconName} look
   * @param {string} label
   * @param {string} name
   * @param {boolean} fallback
   */
  #setting(look, label, name, fallback) {
    const on = recall(name, fallback);
    this.node.classList.toggle(`cl-${name}`, on);
    return toggleButton(look, label, on, (pressed) => {
      remember(name, pressed);
      this.#list.keepingPlace(() => this.node.classList.toggle(`cl-${name}`, pressed));
      this.#draw();
    });
  }

  /** @param {() => Promise<unknown>} action */
  async #attempt(action) {
    this.#actionTrouble = await action().then(() => "", messageOf);
    this.#draw();
    this.#pager.poll();
    return !this.#actionTrouble;
  }

  get #bookmark() {
    const { log } = this.#pager.held;
    return log && Bookmark.of(log);
  }

  #afterRead() {
    const { held, trouble, filter } = this.#pager;
    const current = !trouble && !document.hidden;
    if (current && !filter) this.#bookmark?.see(held.end);
    const progress = `${held.end} ${held.log?.last_output} ${held.log?.status}`;
    if (current && !filter) this.#inserts.refresh(held);
    if (current) this.#search.keepCounting(progress);
    this.#draw();
  }

  #draw() {
    const pager = this.#pager;
    const { log } = pager.held;
    this.node.classList.toggle("cl-unread", !log && Boolean(pager.trouble));
    if (log?.status !== this.#skew[0]?.status) this.#actionTrouble = "";
    if (log && log !== this.#skew[0]) this.#skew = [log, log.now - Date.now() / 1000];
    // Out of contact, a running cell's clock must not run on.
    const now = log && pager.trouble ? log.now : Date.now() / 1000 + (this.#skew[1] ?? 0);
    if (log) this.#summary.update(log, now, Boolean(pager.trouble));
    if (log) this.#details.update(log);
    showIfAny(this.#notice, pager.trouble || this.#actionTrouble);

    const { text: needle, current, excerpts } = this.#search;
    excerpts.seek(pager.held.lines).then((found) => {
      if (found && !this.#lifetime.signal.aborted) this.#draw();
    });
    const draw = () =>
      this.#list.draw(pager, this.#inserts, {
        needle,
        current,
        excerpts,
        leftAt: this.#bookmark?.leftAt,
        now,
      });
    if (pager.following) draw();
    else this.#list.keepingPlace(draw);
    if (this.#target !== undefined && !pager.moving) this.#scrollToTarget(this.#target);
    if (pager.following) this.#list.node.scrollTop = this.#list.node.scrollHeight;
    if (this.#list.node.clientHeight) this.#scrollTop = this.#list.node.scrollTop;
    this.#drawPills();
  }

  #drawPills() {
    const { following, held, filter } = this.#pager;
    const allSeen = held.atEnd && this.#list.pixelsBelow < 2;
    this.#follow.hidden = following || (allSeen && Boolean(held.log?.finished));
    setText(this.#follow.children[1], held.log?.finished ? "End" : "Follow");
    const leftAt = this.#bookmark?.leftAt;
    const { divider, node } = this.#list;
    const isAbove = divider.isConnected
      ? divider.getBoundingClientRect().top < node.getBoundingClientRect().top
      : leftAt !== undefined && precedes(leftAt, held.start);
    if (divider.isConnected && !isAbove && this.#isWatching()) this.#visited = leftAt;
    this.#back.hidden = !isAbove || leftAt === this.#visited || Boolean(filter);
  }

  /** A browser forgets the scroll position of an element that Jupyter hides or moves. */
  #restoreScroll() {
    const { node } = this.#list;
    if (!node.clientHeight) return;
    if (this.#pager.following) node.scrollTop = node.scrollHeight;
    else if (!node.scrollTop) node.scrollTop = this.#scrollTop;
    this.#scrollTop = node.scrollTop;
  }

  #onScroll() {
    const pager = this.#pager;
    const { scrollTop, clientHeight } = this.#list.node;
    if (!clientHeight) return;
    const atBottom = this.#list.pixelsBelow < 2;
    if (scrollTop < this.#scrollTop && !atBottom) pager.following = false;
    if (scrollTop > this.#scrollTop && atBottom && pager.held.atEnd) pager.following = true;
    this.#scrollTop = scrollTop;
    this.#drawPills();
    pager.loadEarlier();
    if (!pager.following && !pager.held.atEnd && this.#list.isNear("end")) pager.poll();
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
    const control = { f: find, a: () => getSelection()?.selectAllChildren(this.#list.node) };
    const keys = { plain, typing: { Escape: endSearch }, control };
    bindKeys(this.node, keys, this.#lifetime.signal);
  }

  /** @param {string} [match] Stays in sight, so that a filtered line can be seen in context. */
  #applySearch(match) {
    const pager = this.#pager;
    if (pager.filter !== this.#search.filter) {
      pager.filter = this.#search.filter;
      pager.held.folded.clear();
      this.#target = match;
      pager.goTo(this.#target);
    }
    this.#draw();
  }

  #toEnd() {
    const pager = this.#pager;
    this.#target = undefined;
    if (pager.held.atEnd && !pager.moving) pager.following = true;
    else pager.goTo();
    this.#list.node.focus({ preventScroll: true });
    this.#draw();
  }

  #toBookmark() {
    this.#visited = this.#bookmark?.leftAt;
    if (this.#visited !== undefined) this.#reveal(this.#visited);
    this.#list.node.focus({ preventScroll: true });
  }

  /** @param {string} cursor */
  #reveal(cursor) {
    const pager = this.#pager;
    const { start, end, atStart, folded, hollow } = pager.held;
    const isHeld =
      cursor === LOG_START ? atStart : precedes(start, cursor) && !precedes(end, cursor);
    pager.following = false;
    this.#target = cursor;
    if (!isHeld || hollow.size || pager.moving) pager.goTo(cursor);
    if (cursor !== LOG_START) folded.clear();
    this.#draw();
  }

  /** @param {string} cursor */
  #scrollToTarget(cursor) {
    this.#target = undefined;
    const row = this.#list.rowAt(cursor);
    if (cursor === LOG_START) this.#list.node.scrollTop = 0;
    else if (row) this.#list.centre(row);
  }

  /** @param {string} key */
  #fold(key) {
    const pager = this.#pager;
    const { folded, hollow, groups, atEnd } = pager.held;
    if (!folded.delete(key)) folded.add(key);
    pager.following = false;
    if (hollow.has(key) && !folded.has(key)) {
      this.#target = groups.find((group) => group.key === key)?.start;
      pager.goTo(this.#target);
    }
    this.#draw();
    pager.following = atEnd && !pager.moving && this.#list.pixelsBelow < 2;
    this.#drawPills();
    pager.poll();
  }
}
