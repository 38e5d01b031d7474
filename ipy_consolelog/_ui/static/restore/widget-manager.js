// All that restoring needs of ipywidgets' manager and models, most of which is private.

import { nextTask } from "./scheduler.js";

export const WIDGET_VIEW = "application/vnd.jupyter.widget-view+json";
const WIDGET_PROTOCOL = { version: "2.1.0" };
// plotly sends its edits apart from these, so the kernel's own copy of them is the first figure.
const FIGURE_KEYS = ["_widget_data", "_widget_layout"];

/** @typedef {Record<string, any>} WidgetState */

/**
 * Gives the manager of a notebook's widgets. It is undefined if ipywidgets' extension is not
 * installed, has no kernel yet, or lacks what we need.
 * @param {any} rendermime The notebook's own registry of renderers.
 */
export async function findWidgetManager(rendermime) {
  if (!rendermime?.mimeTypes.includes(WIDGET_VIEW)) return undefined;
  const renderer = rendermime.createRenderer(WIDGET_VIEW);
  const manager = await Promise.race([renderer._manager?.promise, nextTask()]);
  renderer.dispose();
  const { _create_comm, handle_comm_open, has_model, get_model, _restored } = manager ?? {};
  const methods = [_create_comm, handle_comm_open, has_model, get_model, _restored?.emit];
  return methods.every((each) => typeof each === "function")
    ? new KernelWidgets(manager)
    : undefined;
}

/** The widget models that the page has of one kernel. No method sends the kernel a value. */
export class KernelWidgets {
  #manager;
  /** @type {WeakSet<object>} */
  #protectedFigures = new WeakSet();

  /** @param {any} manager */
  constructor(manager) {
    this.#manager = manager;
  }

  /** @param {string} id */
  has(id) {
    return Boolean(this.#manager.has_model(id));
  }

  /** False also while Jupyter is itself making that model. @param {string} id */
  canCreate(id) {
    return !this.has(id) && !this.#manager.kernel.hasComm(id);
  }

  /**
   * Makes a model as if the kernel had just opened it. Start all the models that refer to each
   * other in one task.
   * @param {string} id
   * @param {WidgetState} state
   * @param {(key: string) => boolean} mayBeStale The model cannot send a key while this is true.
   */
  async create(id, state, mayBeStale) {
    const manager = this.#manager;
    const comm = await manager._create_comm(manager.comm_target_name, id);
    withholdValues(comm, mayBeStale);
    const opened = manager.handle_comm_open(comm, {
      metadata: WIDGET_PROTOCOL,
      content: { comm_id: id, data: { state } },
    });
    this.#protectFigure(await opened, state);
  }

  /** Draws the outputs that have been waiting for a model. */
  async drawWaiting() {
    await nextTask();
    this.#manager._restored.emit();
  }

  /**
   * Changes a model as if the kernel had.
   * @param {string} id
   * @param {WidgetState} state
   * @param {(key: string) => boolean} isLeftAlone It is asked at the last moment.
   */
  async update(id, state, isLeftAlone) {
    const model = await this.#manager.get_model(id);
    this.#protectFigure(model, state);
    const values = await model.constructor._deserialize_state(state, this.#manager);
    model.set_state(without(values, isLeftAlone));
  }

  /** Has the kernel send all of a model's state, once it is free. @param {string} id */
  async requestState(id) {
    (await this.#manager.get_model(id)).comm?.send({ method: "request_state" });
  }

  /** Removes a widget that the kernel has closed. @param {string} id */
  async close(id) {
    if (this.has(id)) (await this.#manager.get_model(id))._handle_comm_closed();
  }

  /**
   * Adds to what an Output widget shows, or replaces it.
   * @param {string} id
   * @param {object[]} outputs
   * @param {boolean} replaces
   */
  async fillOutputWidget(id, outputs, replaces) {
    const model = await this.#manager.get_model(id);
    if (replaces) model.outputs.clear();
    for (const output of outputs) model.outputs.add(output);
    // `set` would draw every output again, and would send them with the model's next change.
    model.attributes.outputs = model.outputs.toJSON();
  }

  /**
   * Calls back when anything but `fillOutputWidget` changes what an Output widget shows.
   * @param {string} id
   * @param {() => void} onChanged
   */
  async watchOutputWidget(id, onChanged) {
    const model = await this.#manager.get_model(id);
    model.off("change:outputs", null, this);
    model.on("change:outputs", onChanged, this);
  }

  /**
   * Keeps the whole state that an idle kernel sends from undoing the edits of a plotly figure.
   * @param {any} model
   * @param {WidgetState} state
   */
  #protectFigure(model, state) {
    if (!FIGURE_KEYS.every((key) => key in state) || this.#protectedFigures.has(model)) return;
    this.#protectedFigures.add(model);
    const setState = model.set_state.bind(model);
    model.set_state = (/** @type {WidgetState} */ values) =>
      setState(without(values, (key) => "_model_name" in values && FIGURE_KEYS.includes(key)));
  }
}

/** @param {WidgetState} state @param {(key: string) => boolean} isLeftOut */
const without = (state, isLeftOut) =>
  Object.fromEntries(Object.entries(state).filter(([key]) => !isLeftOut(key)));

/**
 * Takes values out of the updates that a model sends. The message still goes, because the model
 * sends no other until the kernel has handled it.
 * @param {any} comm
 * @param {(key: string) => boolean} isWithheld
 */
function withholdValues(comm, isWithheld) {
  const send = comm.send.bind(comm);
  /** @type {(data: any, callbacks: any, metadata: any, buffers?: unknown[]) => string} */
  comm.send = (data, callbacks, metadata, buffers) => {
    if (data.method !== "update") return send(data, callbacks, metadata, buffers);
    /** @type {string[][]} */
    const paths = data.buffer_paths ?? [];
    const isSent = (/** @type {unknown} */ _, /** @type {number} */ index) =>
      !isWithheld(paths[index]?.[0] ?? "");
    const state = without(data.state, isWithheld);
    const rest = { ...data, state, buffer_paths: paths.filter(isSent) };
    return send(rest, callbacks, metadata, buffers?.filter(isSent));
  };
}
