// All that the page shows is in its address, so that it can be bookmarked and Back works.

/** The names that choose the runs. The server's route takes the same ones. */
const CRITERIA_NAMES = ["q", "name", "since", "folder", "failed", "running"];

/** @typedef {Record<string, string>} PageState Those, the open `log`, and the cursor `at` its match. */

/** @returns {PageState} */
export const currentPageState = () => Object.fromEntries(new URLSearchParams(location.search));

/** @param {PageState} state @param {string[]} names @returns {PageState} */
const pick = (state, names) =>
  Object.fromEntries(names.flatMap((name) => (state[name] ? [[name, state[name]]] : [])));

/** @param {PageState} state */
export const criteriaOf = (state) => pick(state, CRITERIA_NAMES);

/** It leaves out all else, such as the token. @param {PageState} state */
export function addressOf(state) {
  const query = new URLSearchParams(pick(state, [...CRITERIA_NAMES, "log", "at"]));
  return `${location.pathname}${query.size ? "?" : ""}${query}`;
}
