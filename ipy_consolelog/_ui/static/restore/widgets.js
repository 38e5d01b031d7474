// Brings a notebook's widgets back live from their kept state, even while the kernel is busy.
//
// Invariants:
// - A kept value never replaces one that the kernel or the user has set since the page connected.
// - A kept value that may be stale, or is masked, is never sent to the kernel.
// - An Output widget is filled from the server unless it is capturing this page's own request,
//   since Jupyter gives it the messages of no other.

import { SourceError } from "../shared/protocol.js";
import { OUTPUT_MESSAGES } from "./request.js";
import { nextTask, ReviewScheduler, withinTime } from "./scheduler.js";
import { findWidgetManager, WIDGET_VIEW } from "./widget-manager.js";

/** @import { Decision, KeptModel, OutputPatch, WidgetsResponse } from "./protocol.js" */
/** @import { ReviewOutcome } from "./scheduler.js" */
/** @import { KernelWidgets, WidgetState } from "./widget-manager.js" */
/** @import { ServerApi } from "../shared/server-api.js" */

const SESSION_WAIT_MS = 3000;
// What the kernel sends while a model is being made reaches no model, and is kept a moment later.
// So each model's state is fetched once more, this long after it was made.
const CONFIRMATION_DELAY_MS = 2000;
const MODEL_PREFIX = "IPY_MODEL_";
const BYTES_KEY = "\0bytes";

/** The ids of the widgets that outputs show. @param {any[]} outputs @returns {string[]} */
const widgetsIn = (outputs) => outputs.flatMap((each) => each.data?.[WIDGET_VIEW]?.model_id || []);

/** @param {OutputPatch | null | undefined} patch */
const outputsOf = (patch) => patch?.outputs.map(({ output }) => output) ?? [];

/** Copies a kept value, with a DataView for each binary buffer. @type {(value: any) => any} */
function withBuffers(value) {
  if (Array.isArray(value)) return value.map(withBuffers);
  if (value === null || typeof value !== "object") return value;
  if (BYTES_KEY in value)
    return new DataView(Uint8Array.from(atob(value[BYTES_KEY]), (c) => c.charCodeAt(0)).buffer);
  return Object.fromEntries(Object.entries(value).map(([key, each]) => [key, withBuffers(each)]));
}

/** What the page knows of its widgets, for as long as its connection to the kernel is unbroken. */
class WidgetConnection {
  since = Date.now();
  /** Models that the kernel opened on this connection. They have missed nothing. */
  opened = new Set();
  /** Widgets that have been asked for. */
  wanted = new Set();
  /** Those still to be fetched, with the earliest time for that. @type {Map<string, number>} */
  due = new Map();
  /** Those that have been fetched once, and await their confirmation. */
  fetched = new Set();
  /** By model: the keys that the kernel or the user has set. @type {Map<string, Set<string>>} */
  liveKeys = new Map();
  /** By Output widget that the server fills: its cursor. @type {Map<string, {cursor: string}>} */
  contents = new Map();
  /** Output widgets whose latest capture was of this page's own request. */
  selfFilled = new Set();
}

/** Makes one notebook's widget models from their kept state, and fills its Output widgets. */
export class LiveWidgets {
  /** @type {KernelWidgets | undefined} */
  #widgets;
  #hasFailed = false;
  #connection = new WidgetConnection();
  #scheduler = new ReviewScheduler(() => this.#fetchSafely());
  /** Large values by name, while models that may share them are due. @type {Map<string, unknown>} */
  #values = new Map();
  /** Models that are being made, and so do not get the kernel's messages yet. */
  #creating = new Set();
  /** @type {WeakMap<object, string[]>} */
  #widgetsByOutput = new WeakMap();
  #userActedAt = 0;
  #api;
  #context;
  #panels;
  #onFailure;

  /**
   * @param {ServerApi} api
   * @param {any} context
   * @param {any[]} panels
   * @param {() => void} onFailure Called if widgets turn out to need their static outputs.
   * @param {AbortSignal} lifetime
   */
  constructor(api, context, panels, onFailure, lifetime) {
    this.#api = api;
    this.#context = context;
    this.#panels = panels;
    this.#onFailure = onFailure;
    context.sessionContext.kernelChanged.connect(this.#onKernelChanged, this);
    this.#onKernelChanged();
    const onUserAction = () => {
      this.#userActedAt = performance.now();
    };
    for (const type of ["pointerdown", "keydown"])
      document.addEventListener(type, onUserAction, { capture: true, signal: lifetime });
    this.#scheduler.start();
    lifetime.addEventListener("abort", () => this.#scheduler.stop());
  }

  get #kernel() {
    return this.#context.sessionContext.session?.kernel;
  }

  /** Whether widgets can be drawn from their kept state. Call this before each review. */
  async canDraw() {
    if (!this.#kernel || this.#hasFailed) return false;
    if (!this.#widgets) {
      // ipywidgets makes its manager just after the session is ready.
      await withinTime(this.#context.sessionContext.ready, SESSION_WAIT_MS);
      await nextTask();
      this.#widgets = await findWidgetManager(this.#panels[0]?.content.rendermime).catch(
        (error) => void this.#fail(error),
      );
    }
    return Boolean(this.#widgets);
  }

  /**
   * Makes the models of the widgets that the cells have, and of those that they are about to get.
   * @param {Decision[]} decisions
   */
  async prepare(decisions) {
    if (!this.#widgets) return;
    for (const { outputs } of this.#context.model.cells)
      for (let index = 0; index < (outputs?.length ?? 0); index++)
        this.#want(this.#widgetsOfOutput(outputs.get(index)));
    const coming = decisions.flatMap(({ patch }) => [
      ...outputsOf(patch),
      ...(patch?.updates ?? []),
    ]);
    if (this.#want(widgetsIn(coming))) await this.#scheduler.nextReview();
  }

  /** Reading an output's data copies it, so that is done once. @param {any} output Its model. */
  #widgetsOfOutput(output) {
    const ids = this.#widgetsByOutput.get(output);
    if (ids || output.type === "stream") return ids ?? [];
    this.#widgetsByOutput.set(output, widgetsIn([output]));
    return this.#widgetsByOutput.get(output) ?? [];
  }

  /** @param {string[]} ids @returns {boolean} Whether any of them has to be fetched. */
  #want(ids) {
    const { opened, wanted, due } = this.#connection;
    const missing = ids.filter((id) => !opened.has(id) && !wanted.has(id));
    for (const id of missing) {
      wanted.add(id);
      due.set(id, 0);
    }
    if (missing.length) this.#scheduler.reviewNow();
    return missing.length > 0;
  }

  #onKernelChanged() {
    this.#connection = new WidgetConnection();
    this.#kernel?.anyMessage.connect(this.#onMessage, this);
    this.#kernel?.connectionStatusChanged.connect(this.#onConnectionChanged, this);
  }

  /** The Restorer now runs a review, whose `prepare` asks for every widget again. */
  #onConnectionChanged() {
    this.#connection = new WidgetConnection();
  }

  /** @param {any} kernel @param {{msg: any, direction: string}} message */
  #onMessage(kernel, { msg: { header, parent_header: parent, content }, direction }) {
    const { opened, contents, selfFilled, liveKeys, since } = this.#connection;
    if (OUTPUT_MESSAGES.has(header.msg_type) && contents.size) this.#scheduler.reviewSoon();
    const { comm_id: id, data } = content ?? {};
    if (header.msg_type === "comm_close")
      for (const each of [opened, contents, liveKeys]) each.delete(id);
    if (typeof id !== "string" || !data?.state) return;
    if (header.msg_type === "comm_open") opened.add(id);
    else if (!opened.has(id) && !this.#creating.has(id) && this.#widgets?.has(id))
      liveKeys.set(id, new Set([...(liveKeys.get(id) ?? []), ...Object.keys(data.state)]));
    if (direction !== "recv") return;
    // A box may get a child that the kernel made before this page came.
    const references = Object.values(data.state)
      .flat()
      .filter((each) => typeof each === "string" && each.startsWith(MODEL_PREFIX));
    this.#want(references.map((each) => each.slice(MODEL_PREFIX.length)));
    if (data.state.msg_id && data.method === "update" && !("_model_name" in data.state)) {
      const isOwn = parent?.session === kernel.clientId && Date.parse(parent.date) >= since;
      selfFilled[isOwn ? "add" : "delete"](id);
      if (isOwn) contents.delete(id);
      else if (opened.has(id) || this.#widgets?.has(id)) this.#fillFromServer(id);
    }
  }

  /** @param {string} id An Output widget's. */
  #fillFromServer(id) {
    const { contents, selfFilled } = this.#connection;
    if (contents.has(id) || selfFilled.has(id)) return;
    contents.set(id, { cursor: "" });
    this.#scheduler.reviewSoon();
  }

  /** @returns {Promise<ReviewOutcome>} */
  async #fetchSafely() {
    try {
      return await this.#fetch();
    } catch (error) {
      const isTemporary = error instanceof SourceError && !error.isPermanent;
      if (!isTemporary) this.#fail(error);
      return { next: isTemporary ? "follow" : "rest", foundNothing: true, patchingMs: 0 };
    }
  }

  /** @returns {Promise<ReviewOutcome>} */
  async #fetch() {
    const [connection, widgets, kernel] = [this.#connection, this.#widgets, this.#kernel];
    const { due, fetched, contents } = connection;
    /** @type {ReviewOutcome} */
    const outcome = { next: "rest", foundNothing: false, patchingMs: 0 };
    if (!widgets || !kernel) return outcome;
    const ids = [...due].filter(([, time]) => time <= performance.now()).map(([id]) => id);
    const asked = new Map(contents);
    if (ids.length || asked.size) {
      /** @type {WidgetsResponse} */
      const answer = await this.#api.post("notebook/_widgets", {
        kernel: kernel.id,
        widgets: ids,
        known_values: [...this.#values.keys()],
        contents: Object.fromEntries([...asked].map(([id, { cursor }]) => [id, cursor])),
      });
      if (connection !== this.#connection) return outcome;
      const startedAt = performance.now();
      for (const id of ids) {
        if (fetched.has(id)) due.delete(id);
        else due.set(id, startedAt + CONFIRMATION_DELAY_MS);
        fetched.add(id);
      }
      await this.#applyModels(widgets, answer);
      const hasMore = await this.#applyContents(widgets, answer, asked);
      outcome.patchingMs = performance.now() - startedAt;
      if (hasMore || [...contents.keys()].some((id) => !asked.has(id))) outcome.next = "at once";
    }
    if (!due.size) this.#values.clear();
    else if (outcome.next === "rest") outcome.next = "follow";
    return outcome;
  }

  /** @param {KernelWidgets} widgets @param {WidgetsResponse} answer */
  async #applyModels(widgets, { models, values, closed }) {
    const { opened, liveKeys } = this.#connection;
    for (const [name, value] of Object.entries(values)) this.#values.set(name, value);
    const missed = Object.values(models).filter(({ id }) => !opened.has(id));
    // A model can take any time to load its code, so none of these is waited for.
    const changes = missed.map(async (model) => {
      const { id, masked } = model;
      if (model.state._model_name === "OutputModel") this.#fillFromServer(id);
      if (widgets.canCreate(id)) return this.#create(widgets, model);
      const isLeftAlone = (/** @type {string} */ key) =>
        key === "_model_name" ||
        Boolean(liveKeys.get(id)?.has(key) || (masked && (key in masked || key === "disabled")));
      if (widgets.has(id)) await widgets.update(id, this.#stateOf(model), isLeftAlone);
    });
    for (const change of [...changes, ...closed.map((id) => widgets.close(id))])
      change.catch((error) => this.#fail(error));
    if (missed.length) await widgets.drawWaiting();
  }

  /** @param {KernelWidgets} widgets @param {KeptModel} model */
  async #create(widgets, model) {
    const { id, masked = {} } = model;
    const state = this.#stateOf(model);
    const keptKeys = new Set(Object.keys(state).filter((key) => state[key] !== null));
    const isMasked = Object.keys(masked).length > 0;
    // The user must not edit a masked value, so the widget waits for the kernel's own.
    if (isMasked && "disabled" in state) state.disabled = true;
    const createdAt = performance.now();
    const mayBeStale = (/** @type {string} */ key) => {
      const { due, liveKeys } = this.#connection;
      const isUnconfirmed = due.size > 0 && this.#userActedAt < createdAt;
      const isDoubtful = key in masked || (isUnconfirmed && keptKeys.has(key));
      return isDoubtful && !liveKeys.get(id)?.has(key);
    };
    this.#creating.add(id);
    await widgets.create(id, state, mayBeStale).finally(() => this.#creating.delete(id));
    const { due, wanted } = this.#connection;
    if (wanted.has(id)) due.set(id, performance.now() + CONFIRMATION_DELAY_MS);
    this.#scheduler.reviewSoon();
    if (isMasked) await widgets.requestState(id);
  }

  /** @param {KeptModel} model @returns {WidgetState} */
  #stateOf({ state, files = {} }) {
    const large = Object.entries(files).map(([key, name]) => [key, this.#values.get(name)]);
    return withBuffers({ ...state, ...Object.fromEntries(large) });
  }

  /**
   * @param {KernelWidgets} widgets
   * @param {WidgetsResponse} answer
   * @param {WidgetConnection["contents"]} asked
   * @returns {Promise<boolean>} Whether the server has more.
   */
  async #applyContents(widgets, answer, asked) {
    const { contents } = this.#connection;
    let hasMore = false;
    for (const [id, { cursor, patch }] of Object.entries(answer.contents)) {
      const position = contents.get(id);
      if (!position || position !== asked.get(id) || !widgets.has(id)) continue;
      // The kernel's own list of outputs lacks what was captured, and must not stay in its place.
      await widgets.watchOutputWidget(id, () => {
        if (this.#connection.contents.delete(id)) this.#fillFromServer(id);
      });
      position.cursor = cursor;
      if (patch) await widgets.fillOutputWidget(id, outputsOf(patch), patch.reset);
      this.#want(widgetsIn(outputsOf(patch)));
      hasMore ||= Boolean(patch?.more);
    }
    return hasMore;
  }

  /** @param {unknown} error */
  #fail(error) {
    if (this.#hasFailed || this.#context.isDisposed) return;
    console.warn("ipy-consolelog could not draw widgets, and shows their static outputs.", error);
    this.#hasFailed = true;
    this.#widgets = undefined;
    this.#onFailure();
  }
}
