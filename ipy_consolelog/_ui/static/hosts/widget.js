// The viewer as an anywidget module.

import { Viewer } from "../viewer/viewer.js";
import { KernelSource, randomName } from "./kernel-source.js";

/** @import { WidgetModel } from "./kernel-source.js" */

// Long enough for a view to be drawn, if the Lab plugin has not taken its place.
const DRAWING_MS = 2000;

export default () => {
  const page = randomName();
  let views = 0;
  /** The kernel stops pushing when no page has a view. @param {WidgetModel} model */
  const reportViews = (model) => {
    try {
      model.send({ id: "", op: "watch", arguments: { page, views } });
    } catch {
      // The kernel has been shut down, so there is nobody to tell.
    }
  };

  return {
    /** @param {{model: WidgetModel}} context */
    initialize({ model }) {
      const timer = setTimeout(() => views || reportViews(model), DRAWING_MS);
      return () => clearTimeout(timer);
    },

    /** @param {{model: WidgetModel, el: HTMLElement}} context */
    render({ model, el }) {
      const source = new KernelSource(model);
      const viewer = new Viewer(source);
      el.classList.add("cl-widget");
      el.append(viewer.node);
      // For lab-output.js, if this is in an output of its own.
      const emitSavedForms = () =>
        el.dispatchEvent(
          new CustomEvent("cl-forms", { bubbles: true, detail: model.get("_forms") }),
        );
      model.on("change:_forms", emitSavedForms);
      const attachment = new ResizeObserver(emitSavedForms); // It is not in the page yet.
      attachment.observe(el);
      views++;
      reportViews(model);
      return () => {
        model.off("change:_forms", emitSavedForms);
        attachment.disconnect();
        viewer.dispose();
        source.dispose();
        views--;
        reportViews(model);
      };
    },
  };
};
