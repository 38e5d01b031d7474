// The JupyterLab and Notebook 7 plugin: the cell renderer, the log's panel, and restoring outputs.
// Jupyter's packages arrive at run time, from labextension/static/remoteEntry.js, so are untyped.

import { outputRendererFactory } from "./lab-output.js";
import { createPanel, showPanel } from "./lab-panel.js";
import { takeLinks } from "./links.js";
import { restoringExtension } from "./restore-notebook.js";
import { Api } from "./server-source.js";

const OPEN_COMMAND = "ipy-consolelog:open";
const AHEAD_OF_WIDGETS = -10;
const LOG_ICON = `<svg xmlns="http://www.w3.org/2000/svg" width="16" viewBox="0 0 24 24">
  <path class="jp-icon3" fill="#616161" fill-rule="evenodd"
    d="M3 3h18v18H3zm2 2v14h14V5zm2 2h10v2H7zm0 4h10v2H7zm0 4h6v2H7z"/></svg>`;

/** @param {(name: string) => Promise<any>} load Gives one of Jupyter's packages. */
export async function createPlugins(load) {
  const [application, apputils, notebook, rendermime, services, components, lumino] =
    await Promise.all([
      load("@jupyterlab/application"),
      load("@jupyterlab/apputils"),
      load("@jupyterlab/notebook"),
      load("@jupyterlab/rendermime"),
      load("@jupyterlab/services"),
      load("@jupyterlab/ui-components"),
      load("@lumino/widgets"),
    ]);
  const outputarea = await load("@jupyterlab/outputarea");
  const signaling = await load("@lumino/signaling");
  const { makeRequest, makeSettings } = services.ServerConnection;
  const settings = makeSettings();
  const api = new Api(settings.baseUrl, (url, init) => makeRequest(url, init, settings));
  const logIcon = new components.LabIcon({ name: "ipy-consolelog:log", svgstr: LOG_ICON });

  const output = {
    id: "ipy-consolelog:output",
    description: "Shows a displayed job or log, live, in its cell.",
    autoStart: true,
    requires: [rendermime.IRenderMimeRegistry],
    /** @type {(app: any, registry: any) => void} */
    activate: (_app, registry) => {
      registry.addFactory(outputRendererFactory(lumino.Panel, api, registry), AHEAD_OF_WIDGETS);
    },
  };

  const panel = {
    id: "ipy-consolelog:panel",
    description: "Shows the log of a kernel, session or job in a panel.",
    autoStart: true,
    optional: [notebook.INotebookTracker, apputils.ICommandPalette, application.ILayoutRestorer],
    /** @type {(app: any, notebooks: any, palette: any, restorer: any) => void} */
    activate: (app, notebooks, palette, restorer) => {
      const tracker = new apputils.WidgetTracker({ namespace: "ipy-consolelog" });
      const open = () => {
        const isNew = !tracker.currentWidget;
        const widget = tracker.currentWidget ?? createPanel(lumino.Widget, api, app, notebooks);
        if (isNew) {
          widget.title.icon = logIcon;
          tracker.add(widget);
        }
        showPanel(app.shell, widget);
        widget.chooser.choose();
      };
      app.commands.addCommand(OPEN_COMMAND, {
        label: "Show Console Log",
        caption: "Show everything that this kernel has printed",
        describedBy: { args: { type: "object", properties: {} } },
        icon: logIcon,
        execute: open,
      });
      takeLinks(document.body, ".cl-details [data-notebook]", (link) =>
        app.commands.execute("docmanager:open", { path: link.dataset.notebook }),
      );
      palette?.addItem({ command: OPEN_COMMAND, category: "Console Log" });
      restorer?.restore(tracker, { command: OPEN_COMMAND, name: () => "panel" });
      app.docRegistry.addWidgetExtension("Notebook", {
        /** @param {any} notebookPanel */
        createNew({ toolbar }) {
          const { commands } = app;
          const item = new components.CommandToolbarButton({
            commands,
            id: OPEN_COMMAND,
            label: "",
          });
          if (!toolbar.insertAfter("spacer", "consolelog", item))
            toolbar.addItem("consolelog", item);
          return item;
        },
      });
    },
  };

  const restoring = {
    id: "ipy-consolelog:restore",
    description: "Puts the outputs that a notebook missed back into its cells.",
    autoStart: true,
    /** @param {any} app */
    activate: (app) => {
      const { OutputArea, OutputAreaModel } = outputarea;
      const { Panel, Widget } = lumino;
      const kit = { OutputArea, OutputAreaModel, Panel, Widget, Signal: signaling.Signal };
      app.docRegistry.addWidgetExtension("Notebook", restoringExtension(api, kit));
    },
  };

  return [output, panel, restoring];
}
