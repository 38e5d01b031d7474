// The viewer, or a table of jobs, as an anywidget module.

import { JobTable } from "../runs/job-table.js";
import { Viewer } from "../viewer/viewer.js";
import { KernelSource, randomName } from "./kernel-source.js";
import { KernelTableSource } from "./kernel-table-source.js";

/** @import { WidgetModel } from "./kernel-source.js" */

// How long to wait for a view to be drawn. None is drawn if the Lab plugin shows the log instead.
const DRAWING_MS = 2000;

export default () => {
  const page = randomName();
  let views = 0;
  /**
   * Tells the kernel how many views this page has. It stops pushing lines when no page has one.
   * @param {WidgetModel} model
   */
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
      const source = model.get("_table") ? new KernelTableSource(model) : new KernelSource(model);
      const viewer = source instanceof KernelSource ? new Viewer(source) : new JobTable(source);
      el.classList.add("cl-widget");
      el.append(viewer.node);
      // If this widget is inside the renderer of lab-output.js, that puts the latest text and HTML
      // into the output, for the next save.
      const emitSavedForms = () =>
        el.dispatchEvent(
          new CustomEvent("cl-forms", { bubbles: true, detail: model.get("_forms") }),
        );
      model.on("change:_forms", emitSavedForms);
      // The element is not in the page yet, so emit the event once it has been given a size.
      const attachment = new ResizeObserver(emitSavedForms);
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
