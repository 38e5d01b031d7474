// What the panel's menu and the standalone page's list share: order, folders and polling.

/** @import { LogStatus } from "../shared/protocol.js" */

/** The parts of a list of runs, in their order, with their headings. */
export const GROUP_HEADINGS = {
  working: "Running",
  pending: "Pending",
  idle: "Idle",
  finished: "Finished",
};

/**
 * Maps a run's id to the end of its folder. Parent folders are added until runs of the same name
 * differ: /a/x/n.ipynb and /b/x/n.ipynb give "a/x" and "b/x". A notebook always gets its folder, and
 * a script only if it has run in another one too.
 * @param {LogStatus[]} logs
 * @returns {Map<string | null, string>}
 */
export function distinguishingFolders(logs) {
  const places = logs.flatMap(({ id, notebook, cwd, runner, _state }) => {
    const parts = (notebook ?? (runner === "kernel" ? null : cwd))?.split(/[/\\]/);
    const name = notebook ? parts?.pop() : _state.script;
    return parts ? [{ id, name, parts, isNotebook: Boolean(notebook) }] : [];
  });
  const result = new Map();
  for (const namesakes of Map.groupBy(places, ({ name }) => name).values()) {
    const folders = [...new Set(namesakes.map(({ parts }) => parts.join("/")))];
    for (const { id, parts, isNotebook } of namesakes) {
      const own = parts.join("/");
      const isShared = (/** @type {number} */ count) => {
        const ending = `/${parts.slice(-count).join("/")}`;
        return folders.some((other) => other !== own && other.endsWith(ending));
      };
      let count = 1;
      while (count < parts.length && isShared(count)) count++;
      if (isNotebook || folders.length > 1) result.set(id, parts.slice(-count).join("/") || "/");
    }
  }
  return result;
}

// The shortest and the longest pause between two polls of a list.

const LIST_POLL_MS = 2000;
const SLOWEST_LIST_POLL_MS = 15_000;

/**
 * Runs a task again and again, never twice at once, and only while the page is visible.
 * @param {() => Promise<void>} task
 * @param {AbortSignal} [signal]
 */
export async function pollWhileVisible(task, signal) {
  while (!signal?.aborted) {
    const started = performance.now();
    if (!document.hidden) await task();
    // Among thousands of runs, an open list must not take more than a tenth of the server's time.
    const pause = Math.min(10 * (performance.now() - started), SLOWEST_LIST_POLL_MS);
    await new Promise((resolve) => setTimeout(resolve, Math.max(pause, LIST_POLL_MS)));
  }
}
