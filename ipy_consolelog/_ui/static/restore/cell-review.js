// One cell's part in one review: its report, and acting on the answer.
// A verdict is about the cell as it was reported, so it is dropped if the cell has changed since.

import { finalErrorOf } from "./jupyter.js";
import { isUnderWay } from "./protocol.js";

/** @import { TrackedCell } from "./cell.js" */
/** @import { CellReport, Verdict } from "./protocol.js" */

export class CellReview {
  #era;
  #edition;
  #wish;
  #painter;

  /** @param {TrackedCell} cell */
  constructor(cell) {
    const { model, owned } = cell;
    this.cell = cell;
    this.#era = cell.era;
    this.#edition = cell.edition;
    this.#wish = cell.wish;
    this.#painter = cell.painter;
    /** @type {CellReport} */
    this.report = {
      id: model.id,
      source: model.sharedModel.getSource(),
      count: model.executionCount,
      empty: !model.outputs.length,
      owned,
      holds: owned ? undefined : cell.holds,
      cursor: cell.painter?.cursor,
      outputs: cell.isAsked || cell.wish ? model.outputs.toJSON() : undefined,
      take: cell.wish && true,
    };
  }

  /**
   * @param {Verdict | undefined} verdict
   * @param {boolean} isBusy Whether the kernel still has work.
   * @returns {Promise<boolean>} False if it came too late, and the server must be asked again.
   */
  async apply(verdict, isBusy) {
    const { cell } = this;
    cell.isAsked = false;
    if (!this.#stillApplies(verdict)) return false;
    if (cell.sent && cell.sent.id === verdict?.request) cell.sent.isKnown = true;
    else if (cell.sent && verdict && this.report.owned) {
      cell.sent.isBroken = true; // Another page has run the cell since.
      return false;
    }
    if (verdict?.action !== "update") cell.painter = undefined;
    if (verdict?.action === "ask") {
      const facts = [this.#era, this.#edition, this.report.source, verdict.request, verdict.state];
      cell.question = JSON.stringify(facts);
      cell.isAsked = !this.report.outputs && cell.question !== cell.answered;
      return true;
    }
    if (this.report.outputs) cell.answered = cell.question;
    if (cell.wish === this.#wish) cell.wish = undefined;
    if (verdict) this.#choose(verdict);
    if (verdict?.action !== "offer" || verdict.request !== cell.verdict?.request)
      cell.preview = undefined;
    cell.verdict = verdict && { ...verdict, paint: undefined };
    if (verdict && cell.painter && !(await this.#paint(verdict))) return false;
    await this.#showState(verdict, isBusy);
    return true;
  }

  /** @param {Verdict | undefined} verdict */
  #stillApplies(verdict) {
    const { cell, report } = this;
    if (cell.era !== this.#era || cell.model.isDisposed) return false;
    if (cell.owned !== report.owned || cell.painter !== this.#painter) return false;
    if (!verdict?.cursor || verdict.action === "update") return true;
    // What its own future has added meanwhile is in the paint too.
    const replacesOwn = verdict.paint?.reset && verdict.request === report.holds;
    const hasSameOutputs = cell.edition === this.#edition;
    return (hasSameOutputs || replacesOwn) && cell.model.sharedModel.getSource() === report.source;
  }

  /** Starts following the cell, if the server or the user says so. @param {Verdict} verdict */
  #choose(verdict) {
    const { cell } = this;
    if (this.report.owned) return;
    if (verdict.action === "restore") cell.follow(verdict, true);
    if (verdict.action === "current") cell.follow(verdict, cell.model.trusted);
    // The user chose what was on offer then, which a newer run is not.
    if (verdict.action !== "offer" || !verdict.paint || verdict.request !== cell.verdict?.request)
      return;
    if (this.#wish === "accept") cell.follow(verdict, false);
    else if (this.#wish === "preview") cell.preview = verdict.paint;
  }

  /** @param {Verdict} verdict */
  async #paint({ paint, cursor, state, count, action }) {
    const { cell } = this;
    const { painter, model } = cell;
    const isStillWanted = () => cell.painter === painter && !model.isDisposed;
    if (paint) await painter?.paint(paint, isStillWanted);
    if (!painter || !isStillWanted()) return false;
    painter.cursor = cursor ?? painter.cursor;
    painter.isCaughtUp = !paint?.more;
    // As in Jupyter, a cell gets its count when it ends.
    const hasEnded = painter.isCaughtUp && !isUnderWay(state);
    const wanted = hasEnded ? count : paint?.reset ? null : undefined;
    if (action !== "current" && wanted !== undefined && wanted !== model.executionCount)
      model.executionCount = wanted;
    return true;
  }

  /** @param {Verdict | undefined} verdict @param {boolean} isBusy */
  async #showState(verdict, isBusy) {
    const { cell } = this;
    const { sent, model, painter } = cell;
    if (this.report.owned) return;
    const isRunning = isUnderWay(verdict?.state) || painter?.isCaughtUp === false;
    const isOfSent = verdict && sent?.id === verdict.request;
    const isOrphan = sent?.isKnown && !isOfSent && !isBusy;
    if (sent && !sent.isOver && ((isOfSent && !isRunning) || isOrphan)) {
      const error = finalErrorOf(model);
      cell.mark(true); // So that it is ours to unmark, whatever Jupyter makes of the reply.
      await (isOfSent
        ? sent.finish(verdict.state, verdict.count ?? null, error)
        : sent.finish("unknown", model.executionCount));
      if (cell.era !== this.#era || model.isDisposed) return;
    }
    cell.mark(isRunning && (verdict?.action !== "offer" || Boolean(painter ?? isOfSent)));
  }
}
