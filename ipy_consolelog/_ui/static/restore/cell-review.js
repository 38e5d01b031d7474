// Reports one cell to the server, and turns the server's answer into an event of states.js.

import { finalErrorOf } from "./jupyter.js";
import { isQueuedOrRunning } from "./protocol.js";

/** @import { TrackedCell } from "./cell.js" */
/** @import { PageCell, Decision } from "./protocol.js" */
/** @import { ServerEvent } from "./states.js" */

/**
 * One cell's part in one review. The server's decision is about the cell as it was reported, so
 * the decision is dropped if the cell has changed while the answer was on its way.
 */
export class CellReview {
  #cell;
  #generation;
  #outputsVersion;
  #patcher;
  #recordsTimes;

  /**
   * @param {TrackedCell} cell
   * @param {object} notebook
   * @param {boolean} notebook.recordsTimes Whether `recordTiming` is on.
   * @param {boolean} notebook.drawsWidgets Whether widgets can be drawn from their kept state.
   * @param {boolean} notebook.hasWidgetState Whether it has `metadata.widgets`.
   */
  constructor(cell, { recordsTimes, drawsWidgets, hasWidgetState }) {
    this.#recordsTimes = recordsTimes;
    const { model, ownedRequest, traits } = cell;
    this.#cell = cell;
    this.#generation = cell.generation;
    this.#outputsVersion = cell.outputsVersion;
    this.#patcher = cell.patcher;
    /** @type {PageCell} */
    this.pageCell = {
      id: model.id,
      source: model.sharedModel.getSource(),
      count: model.executionCount,
      is_empty: !model.outputs.length,
      receiving: ownedRequest,
      filled_from: ownedRequest ? undefined : cell.deliveredRequest,
      cursor: cell.patcher?.cursor,
      outputs: traits.answersServer || traits.takesOffer ? model.outputs.toJSON() : undefined,
      wants_offer: traits.takesOffer,
      // Jupyter draws no widget in an untrusted cell.
      draws_widgets: drawsWidgets && (cell.patcher?.isTrusted ?? true),
      has_widget_state: hasWidgetState,
    };
  }

  /** False once the page has lost a request that it reported as its own, or has sent another. */
  get hasSameOwner() {
    return this.#cell.ownedRequest === this.pageCell.receiving;
  }

  /**
   * Carries out the server's decision.
   * @param {Decision | undefined} decision Undefined if the server has nothing for this cell.
   * @param {boolean} isKernelBusy
   * @returns {Promise<boolean>} False if the decision is out of date, and a new review is needed.
   */
  async apply(decision, isKernelBusy) {
    const cell = this.#cell;
    const { sentRequest } = cell;
    if (this.#isOutOfDate(decision)) {
      cell.transition("noNews");
      return false;
    }
    if (sentRequest && decision?.request === sentRequest.id) {
      sentRequest.isKnownToServer = true;
    } else if (sentRequest && decision && this.pageCell.receiving) {
      // Another page has run the cell since, so this page stops showing its own execution.
      sentRequest.hasLostOwnership = true;
      cell.transition("noNews");
      return false;
    }

    const wereOutputsSent = Boolean(this.pageCell.outputs);
    if (decision?.action === "compare") {
      cell.onAsked(this.#comparisonKey(decision), wereOutputsSent);
      return true;
    }
    cell.onDecided(this.#eventOf(decision), decision, wereOutputsSent);
    if (decision && cell.traits.follows && !(await this.#writeOutputs(decision))) return false;
    if (!this.pageCell.receiving) await this.#showExecutionState(decision, isKernelBusy);
    return true;
  }

  /** @param {Decision | undefined} decision */
  #isOutOfDate(decision) {
    const cell = this.#cell;
    const { pageCell } = this;
    if (cell.generation !== this.#generation || cell.model.isDisposed) return true;
    if (!this.hasSameOwner || cell.patcher !== this.#patcher) return true;
    // Only a decision that starts following depends on the cell's source and outputs.
    if (!decision?.cursor || decision.action === "update") return false;
    if (cell.model.sharedModel.getSource() !== pageCell.source) return true;
    // Outputs that Jupyter has delivered meanwhile do no harm if the patch replaces them with
    // the same execution's.
    const replacesDelivered = decision.patch?.reset && decision.request === pageCell.filled_from;
    return cell.outputsVersion !== this.#outputsVersion && !replacesDelivered;
  }

  /**
   * Joins all that the server's comparison of the cell with an execution depends on.
   * @param {Decision} decision
   */
  #comparisonKey({ request, state }) {
    const { source } = this.pageCell;
    return JSON.stringify([this.#generation, this.#outputsVersion, source, request, state]);
  }

  /** @param {Decision | undefined} decision @returns {ServerEvent} */
  #eventOf(decision) {
    // Jupyter itself fills a cell whose request this page owns.
    if (!decision || this.pageCell.receiving) return "leaveAlone";
    switch (decision.action) {
      case "restore":
        return "restore";
      case "keep":
        return "alreadyCurrent";
      case "update":
        return "update";
      case "offer":
        return this.#eventOfOffer(decision);
      default:
        return "leaveAlone";
    }
  }

  /** @param {Decision} decision @returns {ServerEvent} */
  #eventOfOffer({ request, patch }) {
    const cell = this.#cell;
    // A click applies to the execution that was offered at the time, and never to a later one.
    if (!cell.traits.showsOffer || request !== cell.decision?.request) return "newOffer";
    if (!this.pageCell.wants_offer) return "sameOffer";
    return patch ? "offeredOutputs" : "newOffer";
  }

  /**
   * Writes the decision's patch, execution count and times into a cell that is followed.
   * @param {Decision} decision
   * @returns {Promise<boolean>} False if the cell stopped being followed on the way.
   */
  async #writeOutputs({ patch, cursor, state, count, times, action }) {
    const cell = this.#cell;
    const { patcher, model } = cell;
    const isStillFollowed = () => cell.patcher === patcher && !model.isDisposed;
    if (patch) await patcher?.apply(patch, isStillFollowed);
    if (!patcher || !isStillFollowed()) return false;
    patcher.cursor = cursor ?? patcher.cursor;
    if (!patch?.more) cell.transition("caughtUp");
    // As in Jupyter, a cell has no count while it runs, and gets it when it ends.
    const hasEnded = cell.state === "upToDate" && !isQueuedOrRunning(state);
    const newCount = hasEnded ? count : patch?.reset ? null : undefined;
    const hasNewCount =
      action !== "keep" && newCount !== undefined && newCount !== model.executionCount;
    if (hasNewCount) model.executionCount = newCount;
    if (hasNewCount || patch?.reset || patch?.outputs.length || patch?.updates.length) {
      if (times && (this.#recordsTimes || model.getMetadata("execution")))
        model.setMetadata("execution", times);
      cell.onWritten();
    }
    return true;
  }

  /**
   * Sets the cell's prompt, and ends a future of this page whose reply will never arrive.
   * @param {Decision | undefined} decision
   * @param {boolean} isKernelBusy
   */
  async #showExecutionState(decision, isKernelBusy) {
    const cell = this.#cell;
    const { sentRequest, model } = cell;
    const isRunning = isQueuedOrRunning(decision?.state) || cell.state === "catchingUp";
    const isAboutSent = decision !== undefined && decision.request === sentRequest?.id;
    // The server once reported on the request but no longer does, and the kernel has no work left.
    const isSentForgotten = sentRequest?.isKnownToServer && !isAboutSent && !isKernelBusy;
    const hasSentEnded = (isAboutSent && !isRunning) || isSentForgotten;
    if (sentRequest && !sentRequest.isFinished && hasSentEnded) {
      // Take over the `[*]`, so that we remove it below whatever Jupyter does with the reply.
      cell.showAsRunning(true);
      await (isAboutSent
        ? sentRequest.finish(decision, finalErrorOf(model))
        : sentRequest.finish({ state: "unknown", count: model.executionCount }));
      if (cell.generation !== this.#generation || model.isDisposed) return;
    }
    // An execution that is only offered is not this cell's, unless this page started it.
    cell.showAsRunning(isRunning && (!cell.traits.showsOffer || isAboutSent));
  }
}
