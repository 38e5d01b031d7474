// restore/ puts the outputs that a notebook missed back into its cells. The server decides what
// belongs in each cell; the page reports what only it knows, and carries the decisions out.
// Start reading at states.js, and then at Restorer, below.
//
//   states.js          A cell's states, and the table of transitions. cell.js runs it for one cell.
//   protocol.js        What the page and the server send each other. reports.js sends the reports.
//   scheduler.js       When to ask the server for a review of the cells.
//   cell-review.js     One cell's part in a review. cell-patcher.js writes its outputs.
//   kernel.js          Listens to the kernel. request.js follows one request of this page.
//   widgets.js         Draws widgets from their kept state. widget-manager.js has its private calls.
//   notice.js          The notice above the notebook. remarks.js draws what is under a cell.
//   never-saved.js     Puts back cells that were run but never saved.
//   file.js            The version of the file that the page has, and what has changed since.
//   saving.js          Saves over our own writes with no dialog. early-save.js saves for a long run.
//   requested-save.js  Saves when `jupyter consolelog wait` asks.
//   jupyter.js         The workarounds for Jupyter's quirks and versions.

import { messageOf, SourceError } from "../shared/protocol.js";
import { TrackedCell } from "./cell.js";
import { CellReview } from "./cell-review.js";
import { EarlySaver } from "./early-save.js";
import { NotebookFile } from "./file.js";
import { watchDiscards } from "./jupyter.js";
import { KernelListener } from "./kernel.js";
import { NeverSavedCells } from "./never-saved.js";
import { RestoreNotice } from "./notice.js";
import { isQueuedOrRunning } from "./protocol.js";
import { CellRemarks } from "./remarks.js";
import { ReportQueue } from "./reports.js";
import { RequestedSaver } from "./requested-save.js";
import { SaveGuard } from "./saving.js";
import { nextTask, ReviewScheduler } from "./scheduler.js";
import { LiveWidgets } from "./widgets.js";

/** @import { CellHost } from "./cell.js" */
/** @import { ReviewOutcome } from "./scheduler.js" */
/** @import { ReviewResponse, SavedWhileAway } from "./protocol.js" */
/** @import { ServerApi } from "../shared/server-api.js" */

/**
 * The classes of Jupyter and Lumino that restoring uses. They are loaded at run time.
 *
 * @typedef {Record<"OutputArea" | "OutputAreaModel" | "Panel" | "Widget" | "Signal", any>}
 *   JupyterClasses
 */

const KERNEL_WAIT_MS = 3000;
// Large outputs come a few megabytes at a time, so catching up can take many reviews.
const MOST_REVIEWS_FOR_A_SAVE = 100;

/**
 * Returns the widget extension that gives each open notebook a Restorer.
 * @param {ServerApi} api
 * @param {JupyterClasses} jupyter
 * @param {any} documents Jupyter's document manager.
 * @param {any} settings Jupyter's setting registry, if it has one.
 */
export function restoringExtension(api, jupyter, documents, settings) {
  /** @type {Map<object, Restorer>} By the notebook's context. */
  const restorers = new Map();
  const seesDiscards = watchDiscards(documents, (context, widget) => {
    // Closing one of several views of a notebook discards nothing.
    if (views.get(context)?.every((panel) => panel === widget))
      restorers.get(context)?.file.report("discarded");
  });
  const checkSettings = async () => {
    await nextTask(); // Jupyter first hands the new settings to its notebooks.
    for (const { file } of restorers.values()) file.checkSettings();
  };
  documents.stateChanged.connect(checkSettings);
  settings?.pluginChanged.connect(checkSettings);
  /**
   * The panels of each open notebook. They share its cells, and so they share one Restorer.
   * @type {WeakMap<object, any[]>}
   */
  const views = new WeakMap();
  return {
    /** @param {any} panel @param {any} context */
    createNew(panel, context) {
      const isFirst = !views.has(context);
      const panels = views.get(context) ?? [];
      views.set(context, panels);
      panels.push(panel);
      panel.disposed.connect(() => {
        // If Discard cannot be seen, any closing of a modified notebook may have been one.
        if (!seesDiscards && panels.length === 1 && context.model.dirty)
          restorers.get(context)?.file.report("discarded");
        panels.splice(panels.indexOf(panel), 1);
      });
      if (!isFirst) return;
      context.ready.then(() => {
        if (context.isDisposed || context.model.collaborative) return;
        restorers.set(context, new Restorer(api, jupyter, documents, context, panels));
        context.disposed.connect(() => restorers.delete(context));
      });
    },
  };
}

/**
 * Restores one open notebook. It tracks the code cells, sends them to the server for review
 * whenever the scheduler says so, and has each cell carry out the server's decision.
 */
class Restorer {
  /** @type {Map<string, TrackedCell>} */
  #cells = new Map();
  /** @type {string | null} */
  #warning = null;
  /** @type {SavedWhileAway | null} */
  #savedWhileAway = null;
  #isDrawDue = false;
  #lifetime = new AbortController();
  #scheduler = new ReviewScheduler(() => this.#reviewSafely());
  #api;
  #context;
  #reports;
  #kernel;
  #remarks;
  #notice;
  #neverSaved;
  #saveGuard;
  #earlySaver;
  #widgets;
  /** @type {CellHost} */
  #host;

  /**
   * @param {ServerApi} api
   * @param {JupyterClasses} jupyter
   * @param {any} documents Jupyter's document manager.
   * @param {any} context
   * @param {any[]} panels
   */
  constructor(api, jupyter, documents, context, panels) {
    const { signal } = this.#lifetime;
    const scheduler = this.#scheduler;
    this.#api = api;
    this.#context = context;
    this.#reports = new ReportQueue(
      api,
      () => context.path,
      () => scheduler.reviewSoon(),
      (saved) => {
        this.#savedWhileAway = saved;
        this.#drawSoon();
      },
    );
    const file = new NotebookFile(context, documents, panels, this.#reports);
    this.file = file;
    this.#host = {
      notebook: context.model,
      widgetsOf: (model) =>
        panels.flatMap(({ content }) =>
          content.widgets.filter((/** @type {any} */ cell) => cell.model === model),
        ),
      report: (report) => this.#reports.add(this.#kernel.id, [report]),
      redraw: () => this.#drawSoon(),
      onUserAction: () => file.onUserAction(),
      onRestored: () => file.onRestored(),
    };
    const saveHost = {
      catchUp: () => this.#catchUp(),
      describeSave: () => this.#describeSave(),
      onReverted: () => this.#onReverted(),
      redraw: () => this.#drawSoon(),
    };
    this.#saveGuard = new SaveGuard(context, documents.services.contents, file, saveHost, signal);
    this.#earlySaver = new EarlySaver(context, file, this.#saveGuard, scheduler);
    new RequestedSaver(api, context, file, this.#saveGuard, {
      hasAllOutputs: () => this.#hasAllOutputs(),
      deliverReports: () => this.#reports.deliver(),
    }).listen(documents.services.events, signal);
    this.#kernel = new KernelListener(
      context.sessionContext,
      this.#cells,
      this.#reports,
      scheduler,
      file,
      this.#earlySaver,
    );
    this.#widgets = new LiveWidgets(api, context, panels, () => scheduler.reviewNow(), signal);
    this.#neverSaved = new NeverSavedCells(
      context.model,
      (id) => this.#cells.has(id),
      this.#host.report,
    );
    this.#remarks = new CellRemarks(
      jupyter,
      () => this.#kernel.kernel,
      () => scheduler.reviewNow(),
    );
    this.#notice = new RestoreNotice(jupyter, panels, this.#neverSaved, () =>
      scheduler.reviewNow(),
    );

    this.#trackCells();
    context.model.cells.changed.connect(() => this.#trackCells(), this.#host);
    document.addEventListener("visibilitychange", () => scheduler.reschedule(), { signal });
    window.addEventListener("online", () => scheduler.reviewNow(), { signal });
    context.disposed.connect(() => this.#lifetime.abort());
    // The first review waits for the notebook's kernel, since decisions depend on it. It waits only
    // so long, because the dialog that asks for a kernel may stay open.
    const timer = setTimeout(() => this.#kernel.kernel || scheduler.start(), KERNEL_WAIT_MS);
    signal.addEventListener("abort", () => {
      clearTimeout(timer);
      scheduler.stop();
      for (const receiver of [this.#host, this.#kernel, this.#widgets])
        jupyter.Signal.disconnectReceiver(receiver);
      this.#remarks.draw([]);
      this.#notice.dispose();
    });
  }

  /** @returns {TrackedCell[]} The code cells, in order. */
  #codeCells() {
    const models = [...this.#context.model.cells].filter((model) => model?.type === "code");
    return models.flatMap((model) => this.#cells.get(model.id) ?? []);
  }

  #trackCells() {
    for (const model of this.#context.model.cells) {
      if (model?.type !== "code") continue;
      const cell = this.#cells.get(model.id) ?? new TrackedCell(this.#host);
      if (cell.model !== model && cell.decision) this.#scheduler.reviewSoon();
      this.#cells.set(model.id, cell);
      cell.bind(model);
    }
    this.#drawSoon();
  }

  #describeSave() {
    const cells = this.#codeCells();
    const callbacks = [...cells, this.#earlySaver].map((each) => each.onSaveStart());
    return {
      reports: cells.flatMap((cell) => cell.reportForSave() ?? []),
      onSaved: () => {
        for (const callback of callbacks) callback();
        this.#neverSaved.onSaved();
        this.#drawSoon();
      },
    };
  }

  #onReverted() {
    for (const cell of this.#cells.values()) cell.forgetRestoring();
    this.#earlySaver.onLoaded();
    this.#scheduler.reviewNow();
  }

  /**
   * Reviews until every cell has what the server has for it, for a save that is waiting.
   * @returns {Promise<string | null>} The hash that our own writes have given the file, if any.
   */
  async #catchUp() {
    for (let reviews = 0; reviews < MOST_REVIEWS_FOR_A_SAVE; reviews++) {
      const { isComplete, writtenHash } = await this.#scheduler.nextReview();
      if (isComplete === undefined || !writtenHash) break;
      if (!this.#kernel.disownRequestsIfSuspect() && isComplete) return writtenHash;
    }
    return null;
  }

  /** Reviews once, and says whether no cell is waiting for the server or for its kernel. */
  async #hasAllOutputs() {
    const { isComplete, next } = await this.#scheduler.nextReview();
    return Boolean(isComplete) && next === "rest";
  }

  /**
   * Runs a review. After a temporary failure it asks for another, and after any other it warns.
   * @returns {Promise<ReviewOutcome>}
   */
  async #reviewSafely() {
    try {
      return await this.#review();
    } catch (error) {
      if (this.#lifetime.signal.aborted) return { next: "rest", foundNothing: true, patchingMs: 0 };
      const isTemporary = error instanceof SourceError && !error.isPermanent;
      if (!isTemporary) console.warn("ipy-consolelog could not restore outputs.", error);
      if (!isTemporary && this.#codeCells().some((cell) => cell.decision))
        this.#warning = `Outputs are no longer being restored. ${messageOf(error)}`;
      this.#drawSoon();
      return { next: isTemporary ? "follow" : "rest", foundNothing: true, patchingMs: 0 };
    }
  }

  /** @returns {Promise<ReviewOutcome>} */
  async #review() {
    await this.#reports.deliver();
    const drawsWidgets = await this.#widgets.canDraw();
    this.#lifetime.signal.throwIfAborted();
    const { timing } = this.file.settings;
    const hasWidgetState = Boolean(this.#context.model.getMetadata("widgets"));
    const cellReviews = this.#codeCells().map(
      (cell) => new CellReview(cell, { recordsTimes: timing, drawsWidgets, hasWidgetState }),
    );
    const askedAt = Date.now();
    /** @type {ReviewResponse} */
    const review = await this.#api.post("notebook/review", {
      path: this.#context.path,
      kernel: this.#kernel.id,
      file: this.file.version,
      cells: cellReviews.map((cellReview) => cellReview.pageCell),
    });
    if (review.stands_back) this.#lifetime.abort();
    await this.#widgets.prepare(review.cells);
    const patchingStartedAt = performance.now();
    const decisions = new Map(review.cells.map((decision) => [decision.id, decision]));
    let isOutOfDate = false;
    for (const cellReview of cellReviews) {
      this.#lifetime.signal.throwIfAborted();
      if (!(await cellReview.apply(decisions.get(cellReview.pageCell.id), review.busy)))
        isOutOfDate = true;
    }
    this.#lifetime.signal.throwIfAborted();
    if (isOutOfDate) this.#scheduler.reviewSoon();
    this.#kernel.reconnectIfDead(review, askedAt);
    this.#saveGuard.keepUnmodified();
    this.#earlySaver.saveIfNeeded();
    this.#neverSaved.onReviewed(review.unsaved);
    this.#warning = review.trouble;
    this.#drawSoon();
    const foundNothing = !review.busy && !review.cells.length;
    const next = this.#nextReview(review);
    return {
      next,
      isComplete:
        !isOutOfDate && next !== "at once" && cellReviews.every((each) => each.hasSameOwner),
      writtenHash: review.written_hash,
      foundNothing,
      patchingMs: performance.now() - patchingStartedAt,
    };
  }

  /** @param {ReviewResponse} review @returns {ReviewOutcome["next"]} */
  #nextReview({ busy, cells: decisions }) {
    const cells = this.#codeCells();
    if (cells.some((cell) => cell.traits.answersServer || cell.state === "catchingUp"))
      return "at once";
    const unfinished = decisions.filter(({ state }) => isQueuedOrRunning(state));
    if (unfinished.some(({ id }) => !this.#cells.get(id)?.ownedRequest)) return "follow";
    if (cells.some(({ sentRequest }) => sentRequest && !sentRequest.isFinished)) return "watch";
    return busy && cells.some((cell) => cell.traits.follows) ? "watch" : "rest";
  }

  #drawSoon() {
    if (this.#isDrawDue) return;
    this.#isDrawDue = true;
    queueMicrotask(() => {
      this.#isDrawDue = false;
      if (this.#lifetime.signal.aborted) return;
      const cells = this.#codeCells();
      this.#remarks.draw(cells);
      this.#notice.draw(cells, {
        savedWhileAway: this.#savedWhileAway,
        hasSkippedSave: this.#saveGuard.hasSkippedSave,
        warning: this.#warning,
      });
    });
  }
}
