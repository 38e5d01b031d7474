// Draws a displayed job or log in its cell, reading through the server.

import { SourceError } from "./protocol.js";
import { Viewer } from "./viewer.js";

/** @import { Api } from "./server-source.js" */

const MIME_TYPE = "application/vnd.ipy-consolelog.view+json";
const FALLBACK_TYPES = ["text/html", "application/vnd.jupyter.widget-view+json"];

/** @param {any} Panel Lumino's. @param {Api} api */
export function outputRendererFactory(Panel, api) {
  class LogOutput extends Panel {
    /** @type {Viewer | undefined} */
    #viewer;
    /** @type {unknown} */
    #drawn;

    /** @param {{data: Record<string, any>}} model */
    async renderModel(model) {
      const { id, path } = model.data[MIME_TYPE];
      if (this.#drawn === path) return;
      this.#drawn = path;
      const isHere = await serverHas(api, id, path);
      if (this.isDisposed || this.#drawn !== path) return;
      this.#clear();
      this.addClass("cl-output");
      if (isHere) {
        this.#viewer = new Viewer(api.source(id));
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
    }

    /**
     * For a plain file, a remote kernel or another machine's notebook. Only trying tells whether
     * the widget is alive, so both are drawn and lab.css shows the one that works.
     * @param {{data: Record<string, any>}} model
     */
    #drawFallbacks(model) {
      let area = this.parent;
      while (area && !area.rendermime) area = area.parent;
      for (const type of FALLBACK_TYPES) {
        const factory = area?.rendermime.getFactory(type);
        if (!factory || !(type in model.data)) continue;
        const renderer = area.rendermime.createRenderer(type);
        renderer.addClass(type === "text/html" ? "cl-saved" : "cl-through-kernel");
        this.addWidget(renderer);
        renderer.renderModel(model).catch(() => renderer.dispose());
      }
    }
  }

  // Safe, because the output holds only an id, and the viewer inserts only text.
  return { safe: true, mimeTypes: [MIME_TYPE], createRenderer: () => new LogOutput() };
}

/** @param {Api} api @param {unknown} id @param {unknown} path */
async function serverHas(api, id, path) {
  if (typeof id !== "string") return false;
  try {
    return (await api.status(id)).path === path;
  } catch (error) {
    return !(error instanceof SourceError && error.permanent); // The viewer will keep trying.
  }
}
