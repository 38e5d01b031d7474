// The bell on a notebook's toolbar, in JupyterLab and Notebook 7.

import { messageOf, SourceError } from "../shared/protocol.js";
import { Bell } from "./bell.js";

/** @import { ServerApi } from "../shared/server-api.js" */

const TOOLBAR_BELL_LABEL = "Tell me when these cells have run";
const BELL_TOAST_MS = 5000;
const BELL_ERROR_TOAST_MS = 15_000;
const BELL_OUTLINE = "M12 3a6 6 0 0 0-6 6v5l-2 3v1h16v-1l-2-3V9a6 6 0 0 0-6-6z";
const BELL_HOLLOW = "m0 2a4 4 0 0 1 4 4v5.6l.9 1.4H7.1l.9-1.4V9a4 4 0 0 1 4-4z";
const BELL_CLAPPER = "M10 19.5a2 2 0 0 0 4 0z";

/** @param {string} colorClass @param {string} path */
const bellSvg = (colorClass, path) =>
  `<svg xmlns="http://www.w3.org/2000/svg" width="16" viewBox="0 0 24 24">
    <path class="${colorClass}" fill="#616161" fill-rule="evenodd" d="${path}${BELL_CLAPPER}"/></svg>`;

/**
 * Returns the extension that gives each notebook its bell.
 * @param {ServerApi} api
 * @param {any} components The package @jupyterlab/ui-components.
 * @param {any} toasts The `Notification` namespace of @jupyterlab/apputils.
 */
export function bellExtension(api, { LabIcon, ToolbarButton }, toasts) {
  const off = bellSvg("jp-icon3", BELL_OUTLINE + BELL_HOLLOW);
  const on = bellSvg("jp-icon-brand1", BELL_OUTLINE);
  const look = {
    className: "cl-bell",
    icon: new LabIcon({ name: "ipy-consolelog:bell", svgstr: off }),
    pressedIcon: new LabIcon({ name: "ipy-consolelog:bell-on", svgstr: on }),
    tooltip: TOOLBAR_BELL_LABEL,
    pressedTooltip: "You will be told when these cells have run. Click to cancel.",
    pressed: false,
  };
  return {
    /** @param {any} notebookPanel */
    createNew({ toolbar, sessionContext }) {
      const onClick = () => {
        // Lab has flipped the button already, but nothing is promised until the run has been asked.
        item.pressed = bell.isOn;
        bell.turn(!bell.isOn).then(
          (promise) => promise && toasts.info(promise, { autoClose: BELL_TOAST_MS }),
          (error) => toasts.warning(messageOf(error), { autoClose: BELL_ERROR_TOAST_MS }),
        );
      };
      const item = new ToolbarButton({ ...look, onClick });
      const bell = new KernelBell(api, sessionContext, (isOn) => {
        item.pressed = isOn;
      });
      const refresh = () => bell.refresh();
      sessionContext.kernelChanged.connect(refresh, item);
      // The run may have been asked from elsewhere, such as `%consolelog notify`.
      item.node.addEventListener("pointerenter", refresh);
      item.disposed.connect(() => bell.dispose());
      if (!toolbar.insertAfter("spacer", "consolelog-bell", item))
        toolbar.addItem("consolelog-bell", item);
      return item;
    },
  };
}

/** The bell of whichever session a notebook's kernel has now. A restart begins a new session. */
class KernelBell {
  /** @type {Bell | undefined} */
  #bell;
  #api;
  #sessionContext;
  #show;
  #isDisposed = false;

  /** @param {ServerApi} api @param {any} sessionContext @param {(isOn: boolean) => void} show */
  constructor(api, sessionContext, show) {
    this.#api = api;
    this.#sessionContext = sessionContext;
    this.#show = show;
  }

  dispose() {
    this.#isDisposed = true;
    this.#bell?.dispose();
  }

  get isOn() {
    return Boolean(this.#bell?.isOn);
  }

  async refresh() {
    const bell = await this.#find().catch(() => undefined);
    await bell?.refresh();
  }

  /** Resolves to what the bell will now do. @param {boolean} isOn */
  async turn(isOn) {
    const bell = await this.#find();
    if (!bell) {
      const remedy = "The Console Log button beside the bell says how to record it.";
      throw new SourceError(`Only a kernel that is being recorded can notify you. ${remedy}`);
    }
    await bell.turn(isOn);
    return bell.promise;
  }

  async #find() {
    const kernel_id = this.#sessionContext.session?.kernel?.id;
    const { logs } = kernel_id ? await this.#api.list({ kernel_id }) : { logs: [] };
    // The oldest is the session's own log. Any other belongs to a `capture` block within it.
    const runId = logs.findLast((log) => !log.finished)?.id;
    if (this.#isDisposed) return undefined;
    if (runId !== this.#bell?.runId) {
      this.#bell?.dispose();
      const show = () => this.#show(this.isOn);
      this.#bell = runId ? new Bell(runId, this.#api.bell(runId), show) : undefined;
      show();
    }
    return this.#bell;
  }
}
