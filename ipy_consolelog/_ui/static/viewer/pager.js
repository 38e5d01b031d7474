// Decides what to read next, and keeps the held lines filled from a source. No DOM.
//
// Later and earlier lines are read independently, because a busy kernel still pushes the former
// while it cannot be asked for the latter. A reply is used only if the edge that it continues is
// still where it was, so no order of replies can repeat or lose a line.

import { messageOf, precedes, SourceError } from "../shared/protocol.js";
import { HeldLines } from "./loaded-lines.js";

/** @import { Page, Query, Source } from "../shared/protocol.js" */

const PAGE_LINES = 1000;
const BRISK_MS = 250;
const QUIET_MS = 2000;
const SILENCE_MS = 5000;

/**
 * @typedef {object} Reader What the pager needs to know of the person reading.
 * @property {() => boolean} isWatching
 * @property {(edge: "start" | "end") => boolean} isNear
 * @property {() => void} draw
 */

export class Pager {
  held = new HeldLines();
  following = true;
  filter = "";
  /** Why the view is not current. */
  trouble = "";
  /** Why earlier lines have not come. */
  earlierTrouble = "";

  #source;
  #reader;
  /** Where to load afresh: around a cursor, or at the end. @type {{around?: string} | undefined} */
  #destination = {};
  #timer = 0;
  #pause = BRISK_MS;
  #polling = false;
  #loadingEarlier = false;
  #disposed = false;

  /** @param {Source} source @param {Reader} reader */
  constructor(source, reader) {
    this.#source = source;
    this.#reader = reader;
    source.onPush?.(() => this.poll());
  }

  /** Whether the lines held are about to be replaced. */
  get moving() {
    return this.#destination !== undefined;
  }

  dispose() {
    this.#disposed = true;
    clearTimeout(this.#timer);
  }

  /** Load afresh around a cursor, or at the end. @param {string} [around] */
  goTo(around) {
    this.following = around === undefined;
    this.#destination = { around };
    this.poll();
  }

  /** Read now, and go on while there may be more and someone is looking. */
  async poll() {
    if (this.#polling || this.#disposed) return;
    if (this.held.log && !this.#reader.isWatching()) return;
    clearTimeout(this.#timer);
    this.#polling = true;
    let again = true;
    const slow = setTimeout(() => this.#reportSilence(), SILENCE_MS);
    try {
      const changed = await (this.#destination ? this.#move(this.#destination) : this.#readOn());
      this.trouble = "";
      this.#pause = changed ? BRISK_MS : Math.min(this.#pause * 1.5, QUIET_MS);
    } catch (error) {
      this.trouble = messageOf(error);
      this.#pause = QUIET_MS;
      again = !(error instanceof SourceError && error.permanent);
    }
    clearTimeout(slow);
    this.#polling = false;
    if (this.#disposed) return;
    this.#reader.draw();
    const behind = this.moving || (!this.held.atEnd && this.#wantsLater());
    // A follower that falls behind keeps its pace, which leaves the page time for the user.
    const hurry = behind && !this.trouble && (this.moving || this.filter || !this.following);
    const mayChange = !this.held.log?.finished || this.held.log._stoppable;
    if (again && (behind || this.trouble || mayChange)) {
      this.#timer = setTimeout(() => this.poll(), hurry ? 0 : this.#pause);
    }
    if (again) this.loadEarlier();
  }

  /** Read the lines before those held, if the reader has come near them. */
  async loadEarlier() {
    const { held } = this;
    const wanted = !held.atStart && !this.moving && this.#reader.isNear("start");
    if (!wanted || this.#loadingEarlier || this.#disposed || !this.#reader.isWatching()) return;
    this.#loadingEarlier = true;
    const { start } = held;
    const { filter } = this;
    try {
      const page = await this.#readFrom("start", { before: start });
      if (held.start === start && this.filter === filter) held.prepend(page);
      this.earlierTrouble = "";
    } catch (error) {
      this.earlierTrouble = messageOf(error);
    }
    if (this.#disposed) return;
    this.#reader.draw();
    if (this.earlierTrouble) await new Promise((resolve) => setTimeout(resolve, QUIET_MS));
    this.#loadingEarlier = false;
    this.loadEarlier();
  }

  #reportSilence() {
    this.trouble ||= "Waiting for the server to answer. The lines below may be out of date.";
    if (!this.#disposed) this.#reader.draw();
  }

  #wantsLater() {
    return this.following || this.#reader.isNear("end");
  }

  /** @param {{around?: string}} destination */
  async #move(destination) {
    const after = destination.around;
    const page = await this.#read({ after });
    const earlier = after === undefined ? page : await this.#read({ before: after, limit: 100 });
    if (this.#destination !== destination) return true;
    this.#destination = undefined;
    this.held.log = page.log;
    this.held.replace(page);
    if (earlier !== page) this.held.prepend(earlier);
    return true;
  }

  /** @returns {Promise<boolean>} Whether anything changed. */
  async #readOn() {
    const { held } = this;
    const after = held.end;
    const wanted = this.#wantsLater() || (held.atEnd && held.hasRoom);
    const page = await (wanted
      ? this.#readFrom("end", { after, skip: this.following })
      : this.#source.read({ after, limit: 0 }));
    const barsMoved = JSON.stringify(page.log.live) !== JSON.stringify(held.log?.live);
    held.log = page.log;
    if (this.moving || held.end !== after) return true;
    if (!wanted) {
      held.atEnd = page.at_end;
      return false;
    }
    // Otherwise the source skipped ahead, or the file was replaced and starts again.
    if (page.start === after) held.append(page);
    else if (this.following || precedes(page.start, after)) held.replace(page);
    else held.atEnd = false;
    return barsMoved || page.end !== after;
  }

  /**
   * At the edge of a folded cell, ask only for the next marker.
   * @param {"start" | "end"} edge
   * @param {Query} query
   */
  async #readFrom(edge, query) {
    const folded = this.held.foldedAt(edge);
    if (!folded) return this.#read(query);
    const { after, before } = query;
    try {
      const page = await this.#source.read({ after, before, markers: true, limit: 1 });
      this.held.hollow.add(folded);
      return page;
    } catch {
      return this.#read(query); // A busy kernel cannot search, but its pushes still come.
    }
  }

  /** @param {Query} query @returns {Promise<Page>} */
  #read(query) {
    const only = this.filter ? { q: this.filter, skip: undefined } : {};
    return this.#source.read({ limit: PAGE_LINES, ...query, ...only });
  }
}
