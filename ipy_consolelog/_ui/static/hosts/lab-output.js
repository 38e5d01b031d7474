// Draws a displayed job, log or table of jobs in its cell, reading through the server.

import { JobTable } from "../runs/job-table.js";
import { element } from "../shared/dom.js";
import { SourceError } from "../shared/protocol.js";
import { Viewer } from "../viewer/viewer.js";
import { ServerTableSource } from "./server-table-source.js";

/** @import { ServerApi } from "../shared/server-api.js" */

const MIME_TYPE = "application/vnd.ipy-consolelog.view+json";
const WIDGET_TYPE = "application/vnd.jupyter.widget-view+json";
const MANAGER_POLL_MS = 250;
const NOT_LIVE = "Not live: this is what the notebook saved.";

/** @typedef {{data: Record<string, any>, setData: (options: object) => void}} OutputModel */

/**
 * @param {any} Panel Lumino's Panel class.
 * @param {ServerApi} api
 * @param {any} registry The application's rendermime registry.
 */
export function outputRendererFactory(Panel, api, registry) {
  /** The renderer of one output that displays a job, a log or a table of jobs. */
  class LogOutput extends Panel {
    /** @type {Viewer | JobTable | undefined} */
    #viewer;
    /** @type {ServerTableSource | undefined} */
    #tableSource;
    /** The path of the log that is drawn, or the key of the table. @type {unknown} */
    #drawnKey;

    /** @type {OutputModel | undefined} */
    #model;

    constructor() {
      super();
      // On a save, the server refreshes the saved text and HTML only of the logs that it has. For
      // other logs, the widget sends them in this event.
      this.node.addEventListener("cl-forms", (/** @type {CustomEvent} */ { detail }) => {
        const hasChanged = (/** @type {string} */ type) => detail[type] !== this.#model?.data[type];
        // Setting the same data again would mark the notebook as modified.
        if (!Object.keys(detail ?? {}).some(hasChanged)) return;
        this.#model?.setData({ data: { ...this.#model.data, ...detail } });
      });
    }

    /** @param {OutputModel} model */
    async renderModel(model) {
      this.#model = model;
      const { id, path, key = path, jobs } = model.data[MIME_TYPE];
      if (this.#drawnKey === key) {
        // A cell's table grows as the cell submits more jobs.
        if (this.#tableSource) this.#tableSource.jobs = jobs;
        return;
      }
      this.#drawnKey = key;
      const tableSource = jobs ? new ServerTableSource(api, jobs) : undefined;
      this.#tableSource = tableSource;
      const isOnServer = await (tableSource?.isOnServer() ?? serverHasLog(api, id, path));
      if (this.isDisposed || this.#drawnKey !== key) return;
      this.#clear();
      this.addClass("cl-output");
      if (isOnServer) {
        this.#viewer = tableSource ? new JobTable(tableSource) : new Viewer(api.source(id));
        this.node.append(this.#viewer.node);
      } else {
        this.#drawFallbacks(model);
      }
    }

    dispose() {
      this.#clear();
      super.dispose();
    }

    #clear() {
      this.#viewer?.dispose();
      for (const child of [...this.widgets]) child.dispose();
      this.node.replaceChildren();
    }

    /**
     * Draws a log that the server does not have: a plain file, a remote kernel's log, or one from
     * another machine. Only trying shows whether the widget is alive, so this draws both the saved
     * HTML and the widget, and lab.css shows the one that works.
     * @param {OutputModel} model
     */
    async #drawFallbacks(model) {
      let area = this.parent;
      while (area && !area.rendermime) area = area.parent;
      const rendermime = area?.rendermime ?? registry;
      /** @type {(type: string, className: string) => void} */
      const draw = (type, className) => {
        if (!rendermime.getFactory(type) || !(type in model.data)) return;
        const renderer = rendermime.createRenderer(type);
        renderer.addClass(className);
        this.addWidget(renderer);
        renderer.renderModel(model).catch(() => renderer.dispose());
      };
      draw("text/html", "cl-saved");
      this.node.append(element("div", { class: "cl-not-live cl-theme" }, NOT_LIVE));
      // Wait for the notebook's own widget manager. A notebook that has just been opened has a
      // placeholder, and when ipywidgets replaces that, it tells only the widgets that are outputs
      // themselves, which ours is not.
      const drawnKey = this.#drawnKey;
      const isWanted = () => !this.isDisposed && this.#drawnKey === drawnKey;
      const placeholderFactory = registry.getFactory(WIDGET_TYPE);
      while (
        placeholderFactory &&
        rendermime.getFactory(WIDGET_TYPE) === placeholderFactory &&
        isWanted()
      ) {
        await new Promise((resolve) => setTimeout(resolve, MANAGER_POLL_MS));
      }
      if (isWanted()) draw(WIDGET_TYPE, "cl-through-kernel");
    }
  }

  // The renderer is safe in an untrusted notebook, because the output has only an id, and the
  // viewer inserts only text.
  return { safe: true, mimeTypes: [MIME_TYPE], createRenderer: () => new LogOutput() };
}

/** @param {ServerApi} api @param {unknown} id @param {unknown} path */
async function serverHasLog(api, id, path) {
  if (typeof id !== "string") return false;
  try {
    // Compare the files' names, which contain their start times. An id can be reused, and a folder
    // can be renamed.
    const fileOf = (/** @type {unknown} */ each) => String(each).replace(/^.*[/\\]/, "");
    return fileOf((await api.status(id)).path) === fileOf(path);
  } catch (error) {
    // After a temporary failure, assume that the server has the log. The viewer keeps retrying.
    return !(error instanceof SourceError && error.isPermanent);
  }
}
