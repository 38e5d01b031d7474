// The panel's content: a choice of log, by default that of a notebook's kernel, and its viewer.

import { button, element, setChildren, setText } from "./dom.js";
import { LOG_START, messageOf } from "./protocol.js";
import { Viewer } from "./viewer.js";
import { dayAndClock, stateOf, titleOf } from "./wording.js";

/** @import { LogStatus } from "./protocol.js" */
/** @import { Api } from "./server-source.js" */

/** @typedef {{id: string | undefined, notebook: string}} KernelChoice */

const THIS_KERNEL = "";

const howToRecord = () =>
  element(
    "div",
    { class: "cl-help" },
    element("h2", {}, "This kernel is not being recorded"),
    element("p", {}, "To record it from now on, run this in a cell:"),
    element("pre", {}, "%load_ext ipy_consolelog\n%consolelog on"),
    element("p", {}, "To record every kernel from its start, run this once in a terminal:"),
    element("pre", {}, "jupyter consolelog enable"),
  );

/**
 * Reopening a notebook starts a kernel with a new id, so only the name links it to the last one.
 * @param {LogStatus[]} logs @param {LogStatus[]} own @param {KernelChoice} kernel
 */
function earlierDeath(logs, own, kernel) {
  const others = logs.filter((log) => log.runner === "kernel" && log.kernel_id !== kernel.id);
  const latest = others.find((log) =>
    own.length ? log.name === own[0].name : titleOf(log) === kernel.notebook,
  );
  return latest?.death ? latest : undefined;
}

export class Chooser {
  #select = element("select", { "aria-label": "Log to show" });
  #thisKernel = element("option", { value: THIS_KERNEL });
  #groups = {
    job: element("optgroup", { label: "Jobs" }),
    session: element("optgroup", { label: "Sessions" }),
  };
  #hintText = element("span");
  #hintButton = button("cl-button", () => this.#takeHint(), "Show");
  #hint = element("div", { class: "cl-hint", hidden: "" }, this.#hintText, this.#hintButton);
  #body = element("div", { class: "cl-chosen" });
  node = element(
    "div",
    { class: "cl-chooser cl-theme" },
    element("div", { class: "cl-choice" }, this.#select),
    this.#hint,
    this.#body,
  );

  /** @type {Map<string | null, HTMLOptionElement>} */
  #options = new Map();
  /** The id of the log chosen, or `THIS_KERNEL`. */
  #choice = THIS_KERNEL;
  /** @type {string | null | undefined} */
  #shown;
  /** @type {LogStatus | undefined} */
  #hinted;
  /** A dead session whose report the user has left for the kernel's new log. @type {unknown} */
  #dismissed;
  /** A session that followed a death, and has since run a cell. @type {unknown} */
  #inUse;
  /** @type {Viewer | undefined} */
  #viewer;
  #api;
  #kernel;

  /** @param {Api} api @param {() => KernelChoice | undefined} kernel */
  constructor(api, kernel) {
    this.#api = api;
    this.#kernel = kernel;
    this.#select.addEventListener("change", () => this.choose(this.#select.value));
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
    const choice = this.#choice;
    const kernel = this.#kernel();
    try {
      const { logs } = await this.#api.list();
      const own = kernel?.id ? await this.#logsOfKernel(kernel.id) : [];
      if (choice !== this.#choice || kernel?.id !== this.#kernel()?.id) return;
      this.#drawOptions(logs, kernel);
      if (choice === THIS_KERNEL && kernel && !kernel.id) {
        this.#setHint("This notebook has no kernel now. Earlier logs are in the menu.");
      } else if (choice === THIS_KERNEL && kernel) {
        this.#showKernel(own, earlierDeath(logs, own, kernel));
      } else {
        this.#setHint("");
        this.#show(choice || (this.#shown ?? logs.at(0)?.id ?? null));
        this.#select.value = this.#shown ?? THIS_KERNEL;
      }
    } catch (error) {
      if (!this.#viewer) this.#setHint(messageOf(error));
    }
  }

  /** Newest first. @param {string} kernelId */
  async #logsOfKernel(kernelId) {
    const { logs } = await this.#api.list({ kernel_id: kernelId });
    const [newest, previous] = logs.sort((one, other) => (other.created ?? 0) - (one.created ?? 0));
    if (previous?.death && newest.id && this.#inUse !== newest.id) {
      // Having output proves nothing, since a kernel that nobody has used may print warnings.
      const firstCell = { after: LOG_START, markers: true, q: "cell n=", limit: 1 };
      const { lines } = await this.#api.source(newest.id).read(firstCell);
      if (lines.length) this.#inUse = newest.id;
    }
    return logs;
  }

  /**
   * Jupyter restarts a dead kernel under the same id, and its new log must not hide the death.
   * @param {LogStatus[]} logs The kernel's, newest first.
   * @param {LogStatus | undefined} earlier The notebook's last kernel, if that died.
   */
  #showKernel([newest, previous], earlier) {
    this.#select.value = THIS_KERNEL;
    const unseen = previous?.death && previous.id !== this.#dismissed;
    if (unseen && (this.#shown === previous.id || this.#inUse !== newest.id)) {
      this.#show(previous.id);
      this.#setHint("The kernel has restarted since, and has a new log.", newest);
      return;
    }
    this.#show(newest?.id ?? null);
    if (previous?.death) {
      this.#setHint("This kernel died before its last restart.", previous);
    } else if (earlier && !previous) {
      this.#setHint("This notebook's previous kernel died.", earlier);
    } else if (newest?.finished) {
      this.#setHint("This kernel is not being recorded now. To record it, run %consolelog on.");
    } else {
      this.#setHint("");
    }
  }

  #takeHint() {
    const isDeath = Boolean(this.#hinted?.death);
    if (!isDeath) this.#dismissed = this.#shown;
    this.choose(isDeath ? (this.#hinted?.id ?? THIS_KERNEL) : THIS_KERNEL);
  }

  /** @param {string} text @param {LogStatus} [log] What its button leads to. */
  #setHint(text, log) {
    this.#hinted = log;
    this.#hint.hidden = !text;
    this.#hintButton.hidden = !log;
    setText(this.#hintText, text);
  }

  /** @param {string | null} id */
  #show(id) {
    if (id === this.#shown) return;
    this.#shown = id;
    this.#viewer?.dispose();
    this.#viewer = id ? new Viewer(this.#api.source(id)) : undefined;
    this.#body.replaceChildren(this.#viewer?.node ?? howToRecord());
  }

  /** @param {LogStatus[]} logs @param {KernelChoice | undefined} kernel */
  #drawOptions(logs, kernel) {
    setText(this.#thisKernel, kernel ? `Kernel of ${kernel.notebook}` : "No logs yet");
    for (const [type, group] of Object.entries(this.#groups)) {
      const options = logs.filter((log) => log.type === type).map((log) => this.#option(log));
      setChildren(group, options);
    }
    const groups = Object.values(this.#groups).filter((group) => group.children.length);
    setChildren(this.#select, kernel || !logs.length ? [this.#thisKernel, ...groups] : groups);
  }

  /** @param {LogStatus} log */
  #option(log) {
    const option = this.#options.get(log.id) ?? element("option", { value: log.id ?? "" });
    this.#options.set(log.id, option);
    const parts = [titleOf(log).slice(0, 80), stateOf(log).label];
    setText(option, [...parts, dayAndClock(log.created ?? log.now)].join(" · "));
    return option;
  }
}
