// The log panel in Jupyter's shell: which kernel it shows, and where it is placed.

import { LogChooser } from "../runs/chooser.js";
import { pollWhileVisible } from "../runs/listing.js";

/** @import { KernelChoice } from "../runs/chooser.js" */
/** @import { ServerApi } from "../shared/server-api.js" */

/**
 * @param {any} Widget Lumino's Widget class.
 * @param {ServerApi} api
 * @param {any} app
 * @param {any} notebooks
 */
export function createPanel(Widget, api, app, notebooks) {
  const { shell } = app;
  /** The notebook or console that was last in use. @type {any} */
  let owner;
  const currentKernel = () => {
    if (shell.currentWidget?.sessionContext) owner = shell.currentWidget;
    if (!owner || owner.isDisposed) owner = notebooks?.currentWidget;
    return owner ? kernelOf(owner, app.serviceManager.contents) : undefined;
  };
  const chooser = new LogChooser(api, currentKernel);
  const widget = Object.assign(new Widget(), { chooser, id: "ipy-consolelog-panel" });
  widget.node.append(chooser.node);
  widget.addClass("cl-panel");
  Object.assign(widget.title, { label: "Console Log", caption: "Console Log", closable: true });

  const lifetime = new AbortController();
  pollWhileVisible(async () => widget.isVisible && (await chooser.refresh()), lifetime.signal);
  const keepPanelVisible = hasTabs(shell) ? panelVisibilityKeeper(shell, widget) : () => {};
  const currentChanged = () => {
    keepPanelVisible();
    chooser.refresh();
  };
  shell.currentChanged?.connect(currentChanged);
  widget.onCloseRequest = () => widget.dispose();
  widget.disposed.connect(() => {
    shell.currentChanged?.disconnect(currentChanged);
    lifetime.abort();
    chooser.dispose();
  });
  return widget;
}

/** @param {any} shell @param {any} widget */
export function showPanel(shell, widget) {
  if (hasTabs(shell)) {
    if (!widget.parent) shell.add(widget, "main", { mode: "split-right", activate: false });
    shell.activateById(widget.id);
  } else {
    if (!widget.parent) shell.add(widget, "right");
    if (!widget.isVisible) shell.expandRight(widget.id);
  }
}

/**
 * Whether the shell is JupyterLab's. Notebook 7's main area has one document and no tabs, so there
 * the panel goes into the side bar.
 * @param {any} shell
 */
const hasTabs = (shell) => "addRequested" in shell;

/** @param {any} owner @param {any} contents @returns {KernelChoice} */
function kernelOf({ sessionContext, context, title }, contents) {
  const path = contents.localPath(context?.path ?? sessionContext.path);
  return {
    id: sessionContext.session?.kernel?.id,
    owner: context ? "notebook" : "console",
    title: context ? path : title.label,
    path,
  };
}

/**
 * Keeps new documents from covering the panel, since Lab opens them on top of the current widget.
 * Returns a function to call whenever the current widget changes. It moves any document that has
 * opened over the panel to where the user was working before.
 * @param {any} shell
 * @param {any} panel
 */
function panelVisibilityKeeper(shell, panel) {
  /** What was open when the panel became current. @type {any[] | undefined} */
  let openBefore;
  let lastUsed = shell.currentWidget;
  return () => {
    const current = shell.currentWidget;
    const others = [...shell.widgets("main")].filter((each) => each !== panel);
    const previouslyOpen = openBefore;
    openBefore = current === panel ? others : undefined;
    if (previouslyOpen && !panel.isVisible && shell.mode === "multiple-document") {
      const old = others.filter((each) => previouslyOpen.includes(each));
      const opened = others.filter((each) => !previouslyOpen.includes(each));
      let beside = [lastUsed, ...old].find((each) => old.includes(each) && each.isVisible);
      // If every other document is hidden, the user has put the panel among their tabs, so nothing
      // is moved.
      if (opened.includes(current) && (beside || !old.length)) {
        for (const each of opened) {
          const mode = beside ? "tab-after" : "split-left";
          shell.add(each, "main", { mode, ref: (beside ?? panel).id, activate: false });
          beside = each;
        }
        shell.activateById(current.id);
      }
    }
    if (current !== panel) lastUsed = current;
  };
}
