// The page keeps its whole state in its URL, so that it can be bookmarked and Back works.

/** The URL parameters that choose which runs are listed. The server's route takes the same ones. */
const CRITERIA_NAMES = ["q", "name", "since", "folder", "failed", "running"];

/**
 * @typedef {Record<string, string>} PageState The URL's parameters: the criteria above, `log` for
 *   the id of the open log, and `at` for the cursor of the open match.
 */

/** @returns {PageState} */
export const currentPageState = () => Object.fromEntries(new URLSearchParams(location.search));

/** @param {PageState} state @param {string[]} names @returns {PageState} */
const pick = (state, names) =>
  Object.fromEntries(names.flatMap((name) => (state[name] ? [[name, state[name]]] : [])));

/** @param {PageState} state */
export const criteriaOf = (state) => pick(state, CRITERIA_NAMES);

/**
 * Returns the URL for a state. Other parameters, such as Jupyter's token, are left out.
 * @param {PageState} state
 */
export function addressOf(state) {
  const query = new URLSearchParams(pick(state, [...CRITERIA_NAMES, "log", "at"]));
  return `${location.pathname}${query.size ? "?" : ""}${query}`;
}
