// What the panel's menu and the page's list both say of their logs.

/** @import { LogStatus } from "./protocol.js" */

/**
 * By notebook, its folder, with as many of those above it as tell it from its namesakes.
 * @param {LogStatus[]} logs
 * @returns {Map<string | null, string>}
 */
export function foldersOf(logs) {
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
