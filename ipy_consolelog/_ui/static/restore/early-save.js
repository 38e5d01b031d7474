// Saves a notebook as soon as a run turns out to be long. If the page then goes away, the file has
// the code that is running, and the server can put the outputs under it.

/** @import { TrackedCell } from "./cell.js" */
/** @import { NotebookFile } from "./file.js" */
/** @import { SentRequest } from "./request.js" */
/** @import { SaveGuard } from "./saving.js" */
/** @import { ReviewScheduler } from "./scheduler.js" */

const LONG_RUN_MS = 1000;

/** Decides when a notebook is saved ahead of Jupyter's autosave. */
export class EarlySaver {
  /** The requests that were unfinished after a second. @type {Set<SentRequest>} */
  #longRequests = new Set();
  /** By cell id, the source that this page last ran. */
  #ranSources = new Map();
  /** By cell id, the source for which an early save was last tried. */
  #triedSources = new Map();
  /**
   * The ids of the cells whose outputs in the file are still those that it was loaded with. The
   * server may have no copy of those, and would then never replace them.
   * @type {Set<string>}
   */
  #withLoadedOutputs = new Set();
  /**
   * By cell id, the requests whose outputs no save has had whole.
   * @type {Map<string, SentRequest>}
   */
  #unsavedRequests = new Map();
  #context;
  #file;
  #guard;
  #scheduler;

  /**
   * @param {any} context
   * @param {NotebookFile} file
   * @param {SaveGuard} guard
   * @param {ReviewScheduler} scheduler
   */
  constructor(context, file, guard, scheduler) {
    this.#context = context;
    this.#file = file;
    this.#guard = guard;
    this.#scheduler = scheduler;
    this.onLoaded();
  }

  onLoaded() {
    const withOutputs = [...this.#context.model.cells].filter((model) => model.outputs?.length);
    this.#withLoadedOutputs = new Set(withOutputs.map((model) => model.id));
    this.#ranSources.clear();
    this.#unsavedRequests.clear();
    this.#triedSources.clear();
  }

  /** @param {TrackedCell} cell @param {SentRequest} request @param {string} source */
  onExecuted(cell, request, source) {
    this.#ranSources.set(cell.model.id, source);
    this.#unsavedRequests.set(cell.model.id, request);
    setTimeout(() => {
      if (request.isFinished || this.#context.isDisposed) return;
      this.#longRequests.add(request);
      if (!this.#isAllowed() || !this.#unsavedRuns().length) return;
      // Only a review shows whether the kernel is recorded. The first cell may be about to start
      // recording, so a few more reviews follow.
      this.#scheduler.reviewNow();
      this.#scheduler.reviewSoon();
    }, LONG_RUN_MS);
  }

  /** Call this as a save starts. Returns the function to call once it has reached the file. */
  onSaveStart() {
    const ran = [...this.#ranSources.keys()];
    const whole = [...this.#unsavedRequests].filter(([, request]) => request.isFinished);
    return () => {
      for (const [id, request] of whole)
        if (this.#unsavedRequests.get(id) === request) this.#unsavedRequests.delete(id);
      for (const id of ran) this.#withLoadedOutputs.delete(id);
      this.#triedSources.clear();
    };
  }

  /** Saves if a long run on a recorded kernel needs it. Call this after each review. */
  saveIfNeeded() {
    for (const request of this.#longRequests)
      if (request.isFinished) this.#longRequests.delete(request);
    if (![...this.#longRequests].some((request) => request.isKnownToServer)) return;
    const untried = this.#unsavedRuns().filter(
      ([id, source]) => this.#triedSources.get(id) !== source,
    );
    if (!untried.length || !this.#isAllowed()) return;
    for (const [id, source] of untried) this.#triedSources.set(id, source);
    // The file may be gone or the server unreachable. Jupyter's own autosave will report that.
    this.#guard.saveEarly(() => this.#unsavedRuns().length > 0).catch(() => {});
  }

  /** A text-only notebook keeps no outputs, so an early save would gain nothing. */
  #isAllowed() {
    const { contentsModel, path } = this.#context;
    return this.#file.settings.autosave && contentsModel?.writable && path.endsWith(".ipynb");
  }

  /**
   * The cells that were run, and that the server could not fill in the file as it is. That includes
   * quick cells, such as one that sets a parameter for the long cell below it. It also includes
   * those that ran before recording began, since only this page has their outputs.
   * @returns {[string, string][]} Each cell's id and source.
   */
  #unsavedRuns() {
    return [...this.#context.model.cells].flatMap(({ id, sharedModel }) => {
      const ran = this.#ranSources.get(id);
      // A save cannot put the code that ran into the file once the user has typed over it.
      if (ran !== sharedModel.getSource()) return [];
      const request = this.#unsavedRequests.get(id);
      const isUnrecorded = request?.isFinished && !request.isKnownToServer;
      const isUnsaved =
        isUnrecorded || this.#file.sourceOf(id) !== ran || this.#withLoadedOutputs.has(id);
      return isUnsaved ? [/** @type {[string, string]} */ ([id, ran])] : [];
    });
  }
}
