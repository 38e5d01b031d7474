// Decides what to read next from a source. No DOM.
//
// Later and earlier lines are read independently, because a busy kernel still pushes new lines
// while it cannot be asked for old ones. A reply is used only if the edge of the window that it
// continues has not moved, so no order of replies can repeat or lose a line.

import { messageOf, precedes, SourceError } from "../shared/protocol.js";
import { LoadedLines } from "./loaded-lines.js";

/** @import { LinePage, Query, Source } from "../shared/protocol.js" */

const PAGE_LINES = 1000;
const FASTEST_POLL_MS = 250;
const SLOWEST_POLL_MS = 2000;
const SLOW_ANSWER_MS = 5000;

/**
 * @typedef {object} PagerView What the pager needs from the viewer.
 * @property {() => boolean} isWatching
 * @property {(edge: "start" | "end") => boolean} isNear
 * @property {() => void} draw
 */

/** Polls a source, and keeps the loaded lines filled around the part that the user is reading. */
export class Pager {
  loaded = new LoadedLines();
  isFollowing = true;
  filter = "";
  /** Why the lines may be out of date. It is empty while all is well. */
  errorMessage = "";
  /** Why earlier lines could not be loaded. */
  earlierErrorMessage = "";

  #source;
  #view;
  /**
   * A jump that has yet to be loaded: to the lines around a cursor, or to the log's end.
   * @type {{around?: string} | undefined}
   */
  #pendingJump = {};
  #timer = 0;
  #pause = FASTEST_POLL_MS;
  #polling = false;
  #loadingEarlier = false;
  #disposed = false;

  /** @param {Source} source @param {PagerView} view */
  constructor(source, view) {
    this.#source = source;
    this.#view = view;
    source.onPush?.(() => this.poll());
  }

  /** Whether the loaded lines are about to be replaced by a jump. */
  get isJumping() {
    return this.#pendingJump !== undefined;
  }

  dispose() {
    this.#disposed = true;
    clearTimeout(this.#timer);
  }

  /**
   * Jumps to the lines around a cursor, or to the log's end if there is none.
   * @param {string} [around]
   */
  goTo(around) {
    this.isFollowing = around === undefined;
    this.#pendingJump = { around };
    this.poll();
  }

  /** Reads now, and goes on polling while the log may grow and the viewer is visible. */
  async poll() {
    if (this.#polling || this.#disposed) return;
    if (this.loaded.log && !this.#view.isWatching()) return;
    clearTimeout(this.#timer);
    this.#polling = true;
    let pollsAgain = true;
    const slowTimer = setTimeout(() => this.#reportSlowAnswer(), SLOW_ANSWER_MS);
    try {
      const changed = await (this.#pendingJump ? this.#jump(this.#pendingJump) : this.#readLater());
      this.errorMessage = "";
      this.#pause = changed ? FASTEST_POLL_MS : Math.min(this.#pause * 1.5, SLOWEST_POLL_MS);
    } catch (error) {
      this.errorMessage = messageOf(error);
      this.#pause = SLOWEST_POLL_MS;
      pollsAgain = !(error instanceof SourceError && error.isPermanent);
    }
    clearTimeout(slowTimer);
    this.#polling = false;
    if (this.#disposed) return;
    this.#view.draw();
    const isBehind = this.isJumping || (!this.loaded.atEnd && this.#wantsLater());
    // A viewer that is following the log does not speed up when it falls behind, so that the page
    // stays responsive during a flood.
    const pollsAtOnce =
      isBehind && !this.errorMessage && (this.isJumping || this.filter || !this.isFollowing);
    const mayChange = !this.loaded.log?.finished || this.loaded.log._stoppable;
    if (pollsAgain && (isBehind || this.errorMessage || mayChange)) {
      this.#timer = setTimeout(() => this.poll(), pollsAtOnce ? 0 : this.#pause);
    }
    if (pollsAgain) this.loadEarlier();
  }

  /** Reads the lines before the loaded ones, if the user has scrolled near them. */
  async loadEarlier() {
    const { loaded } = this;
    const wanted = !loaded.atStart && !this.isJumping && this.#view.isNear("start");
    if (!wanted || this.#loadingEarlier || this.#disposed || !this.#view.isWatching()) return;
    this.#loadingEarlier = true;
    const { start } = loaded;
    const { filter } = this;
    try {
      const page = await this.#readFrom("start", { before: start });
      if (loaded.start === start && this.filter === filter) loaded.prepend(page);
      this.earlierErrorMessage = "";
    } catch (error) {
      this.earlierErrorMessage = messageOf(error);
    }
    if (this.#disposed) return;
    this.#view.draw();
    if (this.earlierErrorMessage)
      await new Promise((resolve) => setTimeout(resolve, SLOWEST_POLL_MS));
    this.#loadingEarlier = false;
    this.loadEarlier();
  }

  #reportSlowAnswer() {
    this.errorMessage ||= "Waiting for the server to answer. The lines below may be out of date.";
    if (!this.#disposed) this.#view.draw();
  }

  #wantsLater() {
    return this.isFollowing || this.#view.isNear("end");
  }

  /** @param {{around?: string}} jump */
  async #jump(jump) {
    const after = jump.around;
    const page = await this.#read({ after });
    const earlier = after === undefined ? page : await this.#read({ before: after, limit: 100 });
    if (this.#pendingJump !== jump) return true;
    this.#pendingJump = undefined;
    this.loaded.log = page.log;
    this.loaded.replace(page);
    if (earlier !== page) this.loaded.prepend(earlier);
    return true;
  }

  /** @returns {Promise<boolean>} Whether anything changed. */
  async #readLater() {
    const { loaded } = this;
    const after = loaded.end;
    const wanted = this.#wantsLater() || (loaded.atEnd && loaded.hasSpareCapacity);
    const page = await (wanted
      ? this.#readFrom("end", { after, skip: this.isFollowing })
      : this.#source.read({ after, limit: 0 }));
    const barsMoved = JSON.stringify(page.log.live) !== JSON.stringify(loaded.log?.live);
    loaded.log = page.log;
    if (this.isJumping || loaded.end !== after) return true;
    if (!wanted) {
      loaded.atEnd = page.at_end;
      return false;
    }
    // A page that does not start at `after` means that the source skipped ahead, or that the file
    // was replaced and starts again.
    if (page.start === after) loaded.append(page);
    else if (this.isFollowing || precedes(page.start, after)) loaded.replace(page);
    else loaded.atEnd = false;
    return barsMoved || page.end !== after;
  }

  /**
   * Reads on from an edge of the window. Inside a collapsed cell, it asks only for the next marker.
   * @param {"start" | "end"} edge
   * @param {Query} query
   */
  async #readFrom(edge, query) {
    const collapsed = this.loaded.collapsedCellAt(edge);
    if (!collapsed) return this.#read(query);
    const { after, before } = query;
    try {
      const page = await this.#source.read({ after, before, markers: true, limit: 1 });
      this.loaded.partlyLoaded.add(collapsed);
      return page;
    } catch {
      // A busy kernel cannot search for a marker, but it still pushes lines.
      return this.#read(query);
    }
  }

  /** @param {Query} query @returns {Promise<LinePage>} */
  #read(query) {
    const filterQuery = this.filter ? { q: this.filter, skip: undefined } : {};
    return this.#source.read({ limit: PAGE_LINES, ...query, ...filterQuery });
  }
}
