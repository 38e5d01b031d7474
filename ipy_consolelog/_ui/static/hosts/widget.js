// The viewer as an anywidget module.

import { Viewer } from "../viewer/viewer.js";
import { KernelSource, randomName } from "./kernel-source.js";

/** @import { Model } from "./kernel-source.js" */

// Long enough for a view to be drawn, if the Lab plugin has not taken its place.
const DRAWING_MS = 2000;

export default () => {
  const page = randomName();
  let views = 0;
  /** The kernel stops pushing when no page has a view. @param {Model} model */
  const report = (model) => {
    try {
      model.send({ id: "", op: "watch", arguments: { page, views } });
    } catch {
      // The kernel has been shut down, so there is nobody to tell.
    }
  };

  return {
    /** @param {{model: Model}} context */
    initialize({ model }) {
      const timer = setTimeout(() => views || report(model), DRAWING_MS);
      return () => clearTimeout(timer);
    },

    /** @param {{model: Model, el: HTMLElement}} context */
    render({ model, el }) {
      const source = new KernelSource(model);
      const viewer = new Viewer(source);
      el.classList.add("cl-widget");
      el.append(viewer.node);
      // For lab-output.js, if this is in an output of its own.
      const offerForms = () =>
        el.dispatchEvent(
          new CustomEvent("cl-forms", { bubbles: true, detail: model.get("_forms") }),
        );
      model.on("change:_forms", offerForms);
      const placed = new ResizeObserver(offerForms); // It is not in the page yet.
      placed.observe(el);
      views++;
      report(model);
      return () => {
        model.off("change:_forms", offerForms);
        placed.disconnect();
        viewer.dispose();
        source.dispose();
        views--;
        report(model);
      };
    },
  };
};
