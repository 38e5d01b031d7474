// The page of its own: every session and job on the left, and one of them on the right.

import { element, icon, setChildren, setText } from "./dom.js";
import { foldersOf, olderLogs } from "./listed.js";
import { messageOf } from "./protocol.js";
import { repeat } from "./repeat.js";
import { Api } from "./server-source.js";
import { Viewer } from "./viewer.js";
import { dayAndClock, stateOf, titleOf } from "./wording.js";

/** @import { LogStatus } from "./protocol.js" */

const NO_LOGS = "No logs yet. Run %consolelog on in a notebook, or submit a job.";
const FILTER_PAUSE_MS = 150;

/** @param {string} look @param {string} text */
const rowRemark = (look, text) =>
  element("span", { class: "cl-link-remark", "data-look": look }, text);

class LogsPage {
  #filter = element("input", { type: "text", placeholder: "Filter", "aria-label": "Filter logs" });
  #list = element("nav", { "aria-label": "Logs" });
  #footnote = element("p", { class: "cl-footnote", role: "status" });
  #main = element("main");
  #headings = {
    job: element("h2", {}, "Jobs"),
    session: element("h2", {}, "Sessions"),
    unknown: element("h2", {}, "Unreadable"),
  };
  /** @type {Map<string | null, {node: HTMLAnchorElement, drawn: string}>} */
  #links = new Map();
  /** @type {LogStatus[]} */
  #logs = [];
  #typing = 0;
  /** @type {string | null} */
  #shown = null;
  /** @type {Viewer | undefined} */
  #viewer;
  #api;

  /** @param {Api} api */
  constructor(api) {
    this.#api = api;
    const field = element("label", { class: "cl-field" }, icon("search"), this.#filter);
    const heading = element("h1", {}, "Console logs");
    document.body.append(element("aside", {}, heading, field, this.#list, this.#footnote));
    document.body.append(this.#main);
    this.#filter.addEventListener("input", () => {
      clearTimeout(this.#typing);
      this.#typing = setTimeout(() => this.refresh(), FILTER_PAUSE_MS);
    });
    window.addEventListener("popstate", () => this.#showFromAddress());
    this.#showFromAddress();
  }

  async refresh() {
    const name = this.#filter.value.trim();
    try {
      const { logs, total } = await this.#api.list({ name: name || undefined });
      if (name !== this.#filter.value.trim()) return;
      this.#logs = logs;
      const more =
        total > logs.length ? `${olderLogs(total - logs.length)} Filter to find one.` : "";
      setText(this.#footnote, name && !total ? `No log matches “${name}”.` : more);
      if (!logs.length && !name && !this.#shown) setText(this.#main, NO_LOGS);
      if (logs.length && !this.#shown) this.#go(logs[0].id, "replaceState");
      this.#drawList();
    } catch (error) {
      setText(this.#footnote, messageOf(error));
    }
  }

  /** @param {string | null} id @param {"pushState" | "replaceState"} how */
  #go(id, how) {
    history[how](null, "", `?log=${id}`);
    this.#showFromAddress();
  }

  #showFromAddress() {
    const id = new URLSearchParams(location.search).get("log");
    if (id === this.#shown) return;
    this.#shown = id;
    this.#viewer?.dispose();
    this.#viewer = id ? new Viewer({ ...this.#api.source(id), pageUrl: undefined }) : undefined;
    this.#main.replaceChildren(this.#viewer?.node ?? "");
    this.#drawList();
  }

  #drawList() {
    const folders = foldersOf(this.#logs);
    const nodes = Object.entries(this.#headings).flatMap(([type, heading]) => {
      const logs = this.#logs.filter((log) => log.type === type);
      const links = logs.map((log) => this.#link(log, folders.get(log.notebook) ?? ""));
      return links.length ? [heading, ...links] : [];
    });
    setChildren(this.#list, nodes);
    const shown = this.#logs.find((log) => log.id === this.#shown);
    document.title = shown ? `${stateOf(shown).label}: ${titleOf(shown)}` : "Console logs";
  }

  /** @param {LogStatus} log @param {string} folder */
  #link(log, folder) {
    const link = this.#links.get(log.id) ?? { node: this.#newLink(log.id), drawn: "" };
    this.#links.set(log.id, link);
    const { label, look } = stateOf(log);
    const detail = [label, log.created && dayAndClock(log.created)].filter(Boolean).join(" · ");
    const { incomplete } = log;
    const error = log.type === "unknown" ? log.message : log.error;
    const whole = [log.notebook ?? log.name, `id ${log.id}`, error, incomplete];
    const drawn = JSON.stringify([detail, folder, whole]);
    if (link.drawn !== drawn) {
      link.drawn = drawn;
      link.node.dataset.look = look;
      link.node.title = whole.filter(Boolean).join("\n");
      const place = folder && element("span", { class: "cl-link-folder" }, folder);
      link.node.replaceChildren(
        icon(look),
        element("span", { class: "cl-link-name" }, titleOf(log), folder && " ", place),
        element("span", { class: "cl-link-detail" }, detail),
        error ? rowRemark("failed", error) : "",
        incomplete ? rowRemark("unknown", `Incomplete: ${incomplete}`) : "",
      );
    }
    link.node.ariaCurrent = log.id === this.#shown ? "page" : null;
    return link.node;
  }

  /** @param {string | null} id */
  #newLink(id) {
    const node = element("a", { href: `?log=${id}` });
    node.addEventListener("click", (event) => {
      if (event.ctrlKey || event.metaKey || event.shiftKey) return;
      event.preventDefault();
      this.#go(id, "pushState");
    });
    return node;
  }
}

function startPage() {
  const { baseUrl = "/", xsrf = "" } = document.body.dataset;
  const address = new URL(location.href);
  address.searchParams.delete("token"); // The server has set a cookie, so keep it out of history.
  history.replaceState(null, "", address);
  const headers = { "X-XSRFToken": xsrf };
  const page = new LogsPage(new Api(baseUrl, (url, init) => fetch(url, { ...init, headers })));
  repeat(() => page.refresh());
}

startPage();
