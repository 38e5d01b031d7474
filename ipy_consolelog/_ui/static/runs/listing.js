// What the panel's menu and the standalone page's list share: naming folders, and polling.

/** @import { LogStatus } from "../shared/protocol.js" */

/**
 * Maps each notebook's path to its folder's name. Parent folders are added until notebooks of the
 * same name differ: /a/x/n.ipynb and /b/x/n.ipynb give "a/x" and "b/x".
 * @param {LogStatus[]} logs
 * @returns {Map<string | null, string>}
 */
export function distinguishingFolders(logs) {
  const paths = [...new Set(logs.flatMap((log) => log.notebook ?? []))];
  return new Map(
    paths.map((path) => {
      const parts = path.split("/");
      const isShared = (/** @type {number} */ count) => {
        const ending = `/${parts.slice(-count).join("/")}`;
        return paths.some((other) => other !== path && other.endsWith(ending));
      };
      let count = 2;
      while (count < parts.length && isShared(count)) count++;
      return [path, parts.slice(-count, -1).join("/")];
    }),
  );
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
