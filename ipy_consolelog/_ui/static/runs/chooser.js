// The content of the log panel in JupyterLab and Notebook.

import { button, element, setChildren, setText } from "../shared/dom.js";
import { interceptLinks } from "../shared/links.js";
import { LOG_START, messageOf } from "../shared/protocol.js";
import { dateAndTime, duration, factAsText, shorten, titleOf } from "../shared/wording.js";
import { Viewer } from "../viewer/viewer.js";
import { distinguishingFolders, GROUP_HEADINGS } from "./listing.js";

/** @import { LogStatus } from "../shared/protocol.js" */
/** @import { Protection, ServerApi } from "../shared/server-api.js" */

/**
 * @typedef {object} KernelChoice The kernel of the notebook or console that is in use.
 * @property {string | undefined} id
 * @property {"notebook" | "console"} owner
 * @property {string} title The title of that notebook or console.
 * @property {string} path Its path, from the server's root.
 */

const THIS_KERNEL = "";
// This many of the notebook's own logs are in the menu, however old they are.
const NOTEBOOK_LOGS = 20;

/** @param {number} count */
const olderLogs = (count) =>
  `${count.toLocaleString()} older ${count === 1 ? "log is" : "logs are"} not listed.`;

const OPTION_TEXT_CHARS = 80;

/**
 * Gives only the largest unit, since a browser redraws an open menu whenever an option changes.
 * @param {number} seconds
 */
const roughDuration = (seconds) => (seconds < 60 ? "under 1m" : duration(seconds).split(" ")[0]);

/**
 * What the panel says when there is no log at all, and no kernel to ask about.
 * @type {Protection}
 */
const NOTHING_RECORDED = {
  state: "unrecorded",
  cause: "",
  remedy: "To record every kernel from its start, run `jupyter consolelog enable` in a terminal.",
};

/** @param {Protection} protection */
function whyNoLog({ state, cause, remedy }) {
  if (state !== "unrecorded") return [element("p", {}, cause || "The kernel is starting…")];
  /** @param {string} text */
  const withCode = (text) =>
    text.split("`").map((part, index) => (index % 2 ? element("code", {}, part) : part));
  return [
    element("h2", {}, "This kernel is not being recorded"),
    ...[cause, remedy].filter(Boolean).map((text) => element("p", {}, ...withCode(text))),
  ];
}

/** A menu of logs above a viewer. By default it shows the log of the kernel that is in use. */
export class LogChooser {
  #select = element("select", { "aria-label": "Log to show" });
  #thisKernel = element("option", { value: THIS_KERNEL });
  #groups = {
    job: element("optgroup", { label: "Jobs" }),
    session: element("optgroup", { label: "Sessions" }),
    unknown: element("optgroup", { label: "Unreadable" }),
  };
  #older = element("option", { disabled: "" });
  #hintText = element("span");
  #hintButton = button("cl-button", () => this.#openHintedLog(), "Show");
  #hint = element("div", { class: "cl-hint", hidden: "" }, this.#hintText, this.#hintButton);
  #body = element("div", { class: "cl-chooser-body" });
  #help = element("div", { class: "cl-help" });
  node = element(
    "div",
    { class: "cl-chooser cl-theme" },
    element("div", { class: "cl-chooser-menu" }, this.#select),
    this.#hint,
    this.#body,
  );

  /** @type {Map<string | null, HTMLOptionElement>} */
  #options = new Map();
  /** The id of the log chosen, or `THIS_KERNEL`. */
  #choice = THIS_KERNEL;
  /**
   * The id of the log that is shown. It is null while the help on recording is shown, and undefined
   * while nothing is.
   * @type {string | null | undefined}
   */
  #shownLog;
  #shownHelp = "";
  #refreshCount = 0;
  /** @type {LogStatus | undefined} */
  #hintedLog;
  /**
   * The id of a dead kernel's log, once the user has left it for the restarted kernel's log.
   * @type {unknown}
   */
  #dismissedDeathId;
  /** The id of a restarted kernel's log, once a cell has been run in it. @type {unknown} */
  #usedLogId;
  /** @type {Viewer | undefined} */
  #viewer;
  #api;
  #kernel;

  /** @param {ServerApi} api @param {() => KernelChoice | undefined} kernel */
  constructor(api, kernel) {
    this.#api = api;
    this.#kernel = kernel;
    this.#select.addEventListener("change", () => this.choose(this.#select.value));
    interceptLinks(this.#body, "[data-log]", (link) => {
      this.#select.focus(); // Move the focus first, because the link is about to be removed.
      this.choose(link.dataset.log);
    });
  }

  dispose() {
    this.#viewer?.dispose();
  }

  /** @param {string} [id] */
  choose(id = THIS_KERNEL) {
    this.#choice = id;
    this.refresh();
  }

  async refresh() {
    const refreshNumber = ++this.#refreshCount;
    const choice = this.#choice;
    const kernel = this.#kernel();
    try {
      const [{ logs, total }, kernelLogs, notebookLogs, chosen] = await Promise.all([
        this.#api.list(),
        kernel?.id ? this.#logsOfKernel(kernel.id) : [],
        // Reopening a notebook starts a kernel with a new id, so only the notebook's path leads to
        // its earlier logs.
        kernel ? this.#newestFirst({ notebook: kernel.path, limit: NOTEBOOK_LOGS }) : [],
        // A link may have led to a log that is too old to be in the lists above.
        choice ? this.#api.status(choice).catch(() => []) : [],
      ]);
      const isRecorded = kernelLogs.some((log) => !log.finished);
      const protection = kernel?.id && !isRecorded ? await this.#protection(kernel.id) : undefined;
      if (refreshNumber !== this.#refreshCount) return;
      this.#setHelp(protection ?? NOTHING_RECORDED);
      this.#drawOptions([logs, kernelLogs, notebookLogs, chosen].flat(), total, kernel);
      const earlier = notebookLogs.find((log) => log.kernel_id !== kernel?.id);
      if (choice === THIS_KERNEL && kernel && !kernel.id) {
        this.#showWithoutKernel(kernel, earlier);
      } else if (choice === THIS_KERNEL && kernel) {
        this.#showKernel(kernelLogs, earlier, protection);
      } else {
        this.#setHint("");
        this.#show(choice || (this.#shownLog ?? logs.at(0)?.id ?? null));
        this.#select.value = this.#shownLog ?? THIS_KERNEL;
      }
    } catch (error) {
      if (!this.#viewer) this.#setHint(messageOf(error));
    }
  }

  /** @param {import("../shared/server-api.js").QueryParameters} filters */
  async #newestFirst(filters) {
    const { logs } = await this.#api.list(filters);
    return logs.sort((one, other) => (other.created ?? 0) - (one.created ?? 0));
  }

  /**
   * Returns a kernel's logs, newest first, and checks whether it has been used since it last died.
   * @param {string} kernelId
   */
  async #logsOfKernel(kernelId) {
    const logs = await this.#newestFirst({ kernel_id: kernelId });
    const [newest, previous] = logs;
    if (previous?.death && newest.id && this.#usedLogId !== newest.id) {
      // Look for a cell's marker and not for any output, since an unused kernel may print warnings.
      const firstCell = { after: LOG_START, markers: true, q: "cell n=", limit: 1 };
      const { lines } = await this.#api.source(newest.id).read(firstCell);
      if (lines.length) this.#usedLogId = newest.id;
    }
    return logs;
  }

  /**
   * Shows the kernel's log. Jupyter restarts a dead kernel under the same id, so the log with the
   * death stays in view until the user leaves it or the new kernel turns out to be in use.
   * @param {LogStatus[]} logs The kernel's logs, newest first.
   * @param {LogStatus | undefined} earlier The newest log of the notebook's other kernels.
   * @param {Protection | undefined} protection Given if the kernel has no log under way.
   */
  #showKernel([newest, previous], earlier, protection) {
    this.#select.value = THIS_KERNEL;
    const unseen = previous?.death && previous.id !== this.#dismissedDeathId;
    if (unseen && (this.#shownLog === previous.id || this.#usedLogId !== newest.id)) {
      this.#show(previous.id);
      this.#setHint("The kernel has since restarted, and has a new log.", newest);
      return;
    }
    this.#show(newest?.id ?? null);
    if (previous?.death) {
      this.#setHint("This kernel died before its last restart.", previous);
    } else if (earlier?.death && !previous) {
      this.#setHint("This notebook's previous kernel died.", earlier);
    } else if (newest && protection?.state === "unrecorded") {
      const why = `${protection.cause} ${protection.remedy}`.replaceAll("`", "");
      this.#setHint(`This kernel is not being recorded now. ${why}`);
    } else {
      this.#setHint("");
    }
  }

  /** @param {KernelChoice} kernel @param {LogStatus | undefined} last */
  #showWithoutKernel({ owner }, last) {
    this.#select.value = THIS_KERNEL;
    this.#show(last?.id);
    const shown = last ? "This is its last log." : "It has no earlier log.";
    this.#setHint(`This ${owner} has no kernel now. ${shown}`);
  }

  /** @param {string} kernelId @returns {Promise<Protection>} */
  #protection(kernelId) {
    return this.#api
      .protection(kernelId)
      .catch((error) => ({ state: "unknown", cause: messageOf(error), remedy: "" }));
  }

  /**
   * Redraws only after a change, because users select a command to copy it.
   * @param {Protection} now
   */
  #setHelp(now) {
    if (JSON.stringify(now) === this.#shownHelp) return;
    this.#shownHelp = JSON.stringify(now);
    this.#help.replaceChildren(...whyNoLog(now));
  }

  #openHintedLog() {
    const isDeath = Boolean(this.#hintedLog?.death);
    if (!isDeath) this.#dismissedDeathId = this.#shownLog;
    this.choose(isDeath ? (this.#hintedLog?.id ?? THIS_KERNEL) : THIS_KERNEL);
  }

  /** @param {string} text @param {LogStatus} [log] The log that the hint's button opens. */
  #setHint(text, log) {
    this.#hintedLog = log;
    this.#hint.hidden = !text;
    this.#hintButton.hidden = !log;
    setText(this.#hintText, text);
  }

  /** @param {string | null | undefined} id */
  #show(id) {
    if (id === this.#shownLog) return;
    this.#shownLog = id;
    this.#viewer?.dispose();
    this.#viewer = id ? new Viewer(this.#api.source(id)) : undefined;
    this.#body.replaceChildren(this.#viewer?.node ?? (id === null ? this.#help : ""));
  }

  /** @param {LogStatus[]} found @param {number} total @param {KernelChoice | undefined} kernel */
  #drawOptions(found, total, kernel) {
    const logs = [...new Map(found.map((log) => [log.id, log])).values()];
    const order = Object.keys(GROUP_HEADINGS);
    logs.sort((one, other) => order.indexOf(one._state.group) - order.indexOf(other._state.group));
    const folders = distinguishingFolders(logs);
    setText(this.#thisKernel, kernel ? `Kernel of ${kernel.title}` : "No logs yet");
    for (const [type, group] of Object.entries(this.#groups)) {
      const options = logs
        .filter((log) => log.type === type)
        .map((log) => this.#option(log, folders.get(log.id)));
      setChildren(group, options);
    }
    setText(
      this.#older,
      `${olderLogs(total - logs.length)} To see all logs, press "Open in a new tab".`,
    );
    setChildren(this.#select, [
      ...(kernel || !logs.length ? [this.#thisKernel] : []),
      ...Object.values(this.#groups).filter((group) => group.children.length),
      ...(total > logs.length ? [this.#older] : []),
    ]);
  }

  /** @param {LogStatus} log @param {string | undefined} folder */
  #option(log, folder) {
    const option = this.#options.get(log.id) ?? element("option", { value: log.id ?? "" });
    this.#options.set(log.id, option);
    const { label, cause, tags, doing, share_done: shareDone, row_remarks: remarks } = log._state;
    const title = shorten(titleOf(log), OPTION_TEXT_CHARS);
    const reason = remarks.findLast(({ look }) => look === "failed");
    const parts = [
      folder && (log.notebook ? `${folder}/${title}` : `${title} in ${folder}`),
      !folder && title,
      label,
      cause,
      ...tags,
      shareDone !== null && `${Math.floor(100 * shareDone)}%`,
      ...doing.map((fact) => factAsText(fact, log.now, roughDuration)),
      log.finished && dateAndTime(log.created ?? log.now),
      reason && shorten(reason.text, OPTION_TEXT_CHARS),
    ];
    setText(option, parts.filter(Boolean).join(" · "));
    return option;
  }
}
