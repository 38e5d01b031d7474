// restore/ puts the outputs that a notebook missed back into its cells. The server decides what
// belongs in each cell; the page reports what only it knows, and carries the decisions out.
// Start reading at Restorer, below, and then cell.js and cell-review.js.

import { messageOf, SourceError } from "../shared/protocol.js";
import { TrackedCell } from "./cell.js";
import { CellReview } from "./cell-review.js";
import { watchSaves } from "./jupyter.js";
import { KernelWatch } from "./kernel.js";
import { NoteQueue } from "./notes.js";
import { Notice, neverSaved } from "./notice.js";
import { isUnderWay } from "./protocol.js";
import { Remarks } from "./remarks.js";
import { Pace } from "./scheduler.js";

/** @import { CellHost } from "./cell.js" */
/** @import { Outlook } from "./scheduler.js" */
/** @import { Review } from "./protocol.js" */
/** @import { Api } from "../shared/server-api.js" */

/** @typedef {Record<"OutputArea" | "OutputAreaModel" | "Panel" | "Widget" | "Signal", any>} Kit */

const KERNEL_PATIENCE_MS = 3000;

/** @param {Api} api @param {Kit} kit */
export function restoringExtension(api, kit) {
  /** @type {WeakMap<object, any[]>} Views of one notebook share its cells, and so a restorer. */
  const views = new WeakMap();
  return {
    /** @param {any} panel @param {any} context */
    createNew(panel, context) {
      const isFirst = !views.has(context);
      const panels = views.get(context) ?? [];
      views.set(context, panels);
      panels.push(panel);
      panel.disposed.connect(() => panels.splice(panels.indexOf(panel), 1));
      if (!isFirst) return;
      context.ready.then(() => {
        if (!context.isDisposed && !context.model.collaborative)
          new Restorer(api, kit, context, panels);
      });
    },
  };
}

class Restorer {
  /** @type {Map<string, TrackedCell>} */
  #cells = new Map();
  /** @type {string | null} */
  #trouble = null;
  #isDrawDue = false;
  #lifetime = new AbortController();
  #pace = new Pace(() => this.#reviewSafely());
  #api;
  #context;
  #notes;
  #kernel;
  #remarks;
  #notice;
  /** @type {CellHost} */
  #host;

  /** @param {Api} api @param {Kit} kit @param {any} context @param {any[]} panels */
  constructor(api, kit, context, panels) {
    const { signal } = this.#lifetime;
    const pace = this.#pace;
    this.#api = api;
    this.#context = context;
    this.#notes = new NoteQueue(
      api,
      () => context.path,
      () => pace.stir(),
    );
    this.#host = {
      notebook: context.model,
      widgetsOf: (model) =>
        panels.flatMap(({ content }) =>
          content.widgets.filter((/** @type {any} */ cell) => cell.model === model),
        ),
      note: (note) => this.#notes.add(this.#kernel.id, [note]),
      changed: () => this.#drawSoon(),
    };
    this.#kernel = new KernelWatch(context.sessionContext, this.#cells, this.#notes, pace);
    this.#remarks = new Remarks(
      kit,
      () => this.#kernel.kernel,
      () => pace.now(),
    );
    this.#notice = new Notice(kit, panels, () => pace.now());

    this.#track();
    context.model.cells.changed.connect(() => this.#track(), this.#host);
    watchSaves(context, () => this.#saveBegan(), this.#host);
    document.addEventListener("visibilitychange", () => pace.plan(), { signal });
    window.addEventListener("online", () => pace.now(), { signal });
    context.disposed.connect(() => this.#lifetime.abort());
    // Which kernel it has matters, but the dialog that asks for one may stay open.
    const timer = setTimeout(() => this.#kernel.kernel || pace.start(), KERNEL_PATIENCE_MS);
    signal.addEventListener("abort", () => {
      clearTimeout(timer);
      pace.stop();
      for (const receiver of [this.#host, this.#kernel]) kit.Signal.disconnectReceiver(receiver);
      this.#remarks.draw([]);
      this.#notice.dispose();
    });
  }

  /** @returns {TrackedCell[]} The code cells, in order. */
  #present() {
    const models = [...this.#context.model.cells].filter((model) => model?.type === "code");
    return models.flatMap((model) => this.#cells.get(model.id) ?? []);
  }

  #track() {
    for (const model of this.#context.model.cells) {
      if (model?.type !== "code") continue;
      const cell = this.#cells.get(model.id) ?? new TrackedCell(this.#host);
      if (cell.model !== model && cell.verdict) this.#pace.stir();
      this.#cells.set(model.id, cell);
      cell.bind(model);
    }
    this.#drawSoon();
  }

  #saveBegan() {
    const kernel = this.#kernel.id;
    const notes = this.#present().flatMap((cell) => cell.noteOfSave() ?? []);
    return () => {
      if (notes.length) this.#notes.add(kernel, notes);
    };
  }

  /** @returns {Promise<Outlook>} */
  async #reviewSafely() {
    try {
      return await this.#review();
    } catch (error) {
      if (this.#lifetime.signal.aborted) return { next: "rest", isFruitless: true, workMs: 0 };
      const isPassing = error instanceof SourceError && !error.permanent;
      if (!isPassing) console.warn("ipy-consolelog could not restore outputs.", error);
      if (!isPassing && this.#present().some((cell) => cell.verdict))
        this.#trouble = `Outputs are no longer being restored. ${messageOf(error)}`;
      this.#drawSoon();
      return { next: isPassing ? "follow" : "rest", isFruitless: true, workMs: 0 };
    }
  }

  /** @returns {Promise<Outlook>} */
  async #review() {
    await this.#notes.deliver();
    this.#lifetime.signal.throwIfAborted();
    const parts = this.#present().map((cell) => new CellReview(cell));
    const askedAt = Date.now();
    /** @type {Review} */
    const review = await this.#api.post("notebook/review", {
      path: this.#context.path,
      kernel: this.#kernel.id,
      cells: parts.map((part) => part.report),
    });
    if (review.stands_back) this.#lifetime.abort();
    const began = performance.now();
    const verdicts = new Map(review.cells.map((verdict) => [verdict.id, verdict]));
    for (const part of parts) {
      this.#lifetime.signal.throwIfAborted();
      if (!(await part.apply(verdicts.get(part.report.id), review.busy))) this.#pace.stir();
    }
    this.#kernel.check(review, askedAt);
    // One that this page has known was deleted here, on purpose.
    const unsaved = review.unsaved.find(({ id }) => !this.#cells.has(id));
    this.#trouble = review.trouble ?? (unsaved ? neverSaved(unsaved.log) : null);
    this.#drawSoon();
    const isFruitless = !review.busy && !review.cells.length;
    return { next: this.#next(review), isFruitless, workMs: performance.now() - began };
  }

  /** @param {Review} review @returns {Outlook["next"]} */
  #next({ busy, cells: verdicts }) {
    const cells = this.#present();
    if (cells.some((cell) => cell.isAsked || cell.painter?.isCaughtUp === false)) return "at once";
    if (verdicts.some(({ id, state }) => isUnderWay(state) && !this.#cells.get(id)?.owned))
      return "follow";
    if (cells.some(({ sent }) => sent && !sent.isOver)) return "watch";
    return busy && cells.some((cell) => cell.painter) ? "watch" : "rest";
  }

  #drawSoon() {
    if (this.#isDrawDue) return;
    this.#isDrawDue = true;
    queueMicrotask(() => {
      this.#isDrawDue = false;
      if (this.#lifetime.signal.aborted) return;
      const cells = this.#present();
      this.#remarks.draw(cells);
      this.#notice.draw(cells, this.#trouble);
    });
  }
}
