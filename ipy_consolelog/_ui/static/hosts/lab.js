// hosts/ connects our code to the three places where it runs. Each has one entry script, which
// view/assets.py joins with all that it imports:
//
//   lab.js     The JupyterLab and Notebook 7 plugins: the cell renderer (lab-output.js), the log
//              panel (lab-panel.js), its toolbar button (lab-button.js)
//              and restoring (../restore/). Start reading here.
//   page.js    The standalone page at /consolelog.
//   widget.js  The anywidget module for other front ends. It reads through kernel-source.js.
//
// Jupyter's packages arrive at run time, from labextension/static/remoteEntry.js, so they have
// no types here.

import { bellExtension } from "../bell/toolbar-bell.js";
import { restoringExtension } from "../restore/restorer.js";
import { interceptLinks } from "../shared/links.js";
import { ServerApi } from "../shared/server-api.js";
import { logButtonExtension } from "./lab-button.js";
import { outputRendererFactory } from "./lab-output.js";
import { createPanel, showPanel } from "./lab-panel.js";

const OPEN_COMMAND = "ipy-consolelog:open";
const AHEAD_OF_WIDGETS = -10;
const LOG_ICON = `<svg xmlns="http://www.w3.org/2000/svg" width="16" viewBox="0 0 24 24">
  <path class="jp-icon3" fill="#616161" fill-rule="evenodd"
    d="M3 3h18v18H3zm2 2v14h14V5zm2 2h10v2H7zm0 4h10v2H7zm0 4h6v2H7z"/></svg>`;

/** @param {(name: string) => Promise<any>} load Loads one of Jupyter's packages. */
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
  const docmanager = await load("@jupyterlab/docmanager");
  const settingregistry = await load("@jupyterlab/settingregistry");
  const { makeRequest, makeSettings } = services.ServerConnection;
  const settings = makeSettings();
  const api = new ServerApi(settings.baseUrl, (url, init) => makeRequest(url, init, settings));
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
      interceptLinks(document.body, ".cl-details [data-notebook]", (link) =>
        app.commands.execute("docmanager:open", { path: link.dataset.notebook }),
      );
      palette?.addItem({ command: OPEN_COMMAND, category: "Console Log" });
      restorer?.restore(tracker, { command: OPEN_COMMAND, name: () => "panel" });
      const logButton = logButtonExtension(api, lumino.Widget, logIcon, app.commands, OPEN_COMMAND);
      app.docRegistry.addWidgetExtension("Notebook", logButton);
      const bell = bellExtension(api, components, apputils.Notification);
      app.docRegistry.addWidgetExtension("Notebook", bell);
    },
  };

  const restoring = {
    id: "ipy-consolelog:restore",
    description: "Puts the outputs that a notebook missed back into its cells.",
    autoStart: true,
    requires: [docmanager.IDocumentManager],
    optional: [settingregistry.ISettingRegistry],
    /** @type {(app: any, documents: any, registry: any) => void} */
    activate: (app, documents, registry) => {
      const { OutputArea, OutputAreaModel } = outputarea;
      const { Panel, Widget } = lumino;
      const jupyter = { OutputArea, OutputAreaModel, Panel, Widget, Signal: signaling.Signal };
      const extension = restoringExtension(api, jupyter, documents, registry);
      app.docRegistry.addWidgetExtension("Notebook", extension);
    },
  };

  return [output, panel, restoring];
}
