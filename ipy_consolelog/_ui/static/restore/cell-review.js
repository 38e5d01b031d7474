// One cell's part in one review: its report, and acting on the answer.
// A verdict is about the cell as it was reported, so it is dropped if the cell has changed since.

import { finalErrorOf } from "./jupyter.js";
import { isQueuedOrRunning } from "./protocol.js";

/** @import { TrackedCell } from "./cell.js" */
/** @import { CellReport, Decision } from "./protocol.js" */

export class CellReview {
  #generation;
  #outputsVersion;
  #wish;
  #patcher;

  /** @param {TrackedCell} cell */
  constructor(cell) {
    const { model, owned } = cell;
    this.cell = cell;
    this.#generation = cell.generation;
    this.#outputsVersion = cell.outputsVersion;
    this.#wish = cell.wish;
    this.#patcher = cell.patcher;
    /** @type {CellReport} */
    this.report = {
      id: model.id,
      source: model.sharedModel.getSource(),
      count: model.executionCount,
      empty: !model.outputs.length,
      owned,
      holds: owned ? undefined : cell.holds,
      cursor: cell.patcher?.cursor,
      outputs: cell.isAsked || cell.wish ? model.outputs.toJSON() : undefined,
      take: cell.wish && true,
    };
  }

  /**
   * @param {Decision | undefined} decision
   * @param {boolean} isBusy Whether the kernel still has work.
   * @returns {Promise<boolean>} False if it came too late, and the server must be asked again.
   */
  async apply(decision, isBusy) {
    const { cell } = this;
    cell.isAsked = false;
    if (!this.#stillApplies(decision)) return false;
    if (cell.sentRequest && cell.sentRequest.id === decision?.request)
      cell.sentRequest.isKnownToServer = true;
    else if (cell.sentRequest && decision && this.report.owned) {
      cell.sentRequest.hasLostOwnership = true; // Another page has run the cell since.
      return false;
    }
    if (decision?.action !== "update") cell.patcher = undefined;
    if (decision?.action === "ask") {
      const facts = [
        this.#generation,
        this.#outputsVersion,
        this.report.source,
        decision.request,
        decision.state,
      ];
      cell.question = JSON.stringify(facts);
      cell.isAsked = !this.report.outputs && cell.question !== cell.answered;
      return true;
    }
    if (this.report.outputs) cell.answered = cell.question;
    if (cell.wish === this.#wish) cell.wish = undefined;
    if (decision) this.#choose(decision);
    if (decision?.action !== "offer" || decision.request !== cell.decision?.request)
      cell.preview = undefined;
    cell.decision = decision && { ...decision, paint: undefined };
    if (decision && cell.patcher && !(await this.#paint(decision))) return false;
    await this.#showState(decision, isBusy);
    return true;
  }

  /** @param {Decision | undefined} decision */
  #stillApplies(decision) {
    const { cell, report } = this;
    if (cell.generation !== this.#generation || cell.model.isDisposed) return false;
    if (cell.owned !== report.owned || cell.patcher !== this.#patcher) return false;
    if (!decision?.cursor || decision.action === "update") return true;
    // What its own future has added meanwhile is in the paint too.
    const replacesOwn = decision.paint?.reset && decision.request === report.holds;
    const hasSameOutputs = cell.outputsVersion === this.#outputsVersion;
    return (hasSameOutputs || replacesOwn) && cell.model.sharedModel.getSource() === report.source;
  }

  /** Starts following the cell, if the server or the user says so. @param {Decision} decision */
  #choose(decision) {
    const { cell } = this;
    if (this.report.owned) return;
    if (decision.action === "restore") cell.follow(decision, true);
    if (decision.action === "current") cell.follow(decision, cell.model.trusted);
    // The user chose what was on offer then, which a newer run is not.
    if (
      decision.action !== "offer" ||
      !decision.paint ||
      decision.request !== cell.decision?.request
    )
      return;
    if (this.#wish === "accept") cell.follow(decision, false);
    else if (this.#wish === "preview") cell.preview = decision.paint;
  }

  /** @param {Decision} decision */
  async #paint({ paint, cursor, state, count, action }) {
    const { cell } = this;
    const { patcher, model } = cell;
    const isStillWanted = () => cell.patcher === patcher && !model.isDisposed;
    if (paint) await patcher?.apply(paint, isStillWanted);
    if (!patcher || !isStillWanted()) return false;
    patcher.cursor = cursor ?? patcher.cursor;
    patcher.isCaughtUp = !paint?.more;
    // As in Jupyter, a cell gets its count when it ends.
    const hasEnded = patcher.isCaughtUp && !isQueuedOrRunning(state);
    const wanted = hasEnded ? count : paint?.reset ? null : undefined;
    if (action !== "current" && wanted !== undefined && wanted !== model.executionCount)
      model.executionCount = wanted;
    return true;
  }

  /** @param {Decision | undefined} decision @param {boolean} isBusy */
  async #showState(decision, isBusy) {
    const { cell } = this;
    const { sentRequest, model, patcher } = cell;
    if (this.report.owned) return;
    const isRunning = isQueuedOrRunning(decision?.state) || patcher?.isCaughtUp === false;
    const isOfSent = decision && sentRequest?.id === decision.request;
    const isOrphan = sentRequest?.isKnownToServer && !isOfSent && !isBusy;
    if (sentRequest && !sentRequest.isFinished && ((isOfSent && !isRunning) || isOrphan)) {
      const error = finalErrorOf(model);
      cell.mark(true); // So that it is ours to unmark, whatever Jupyter makes of the reply.
      await (isOfSent
        ? sentRequest.finish(decision.state, decision.count ?? null, error)
        : sentRequest.finish("unknown", model.executionCount));
      if (cell.generation !== this.#generation || model.isDisposed) return;
    }
    cell.mark(isRunning && (decision?.action !== "offer" || Boolean(patcher ?? isOfSent)));
  }
}
