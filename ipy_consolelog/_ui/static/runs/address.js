// All that the page shows is in its address, so that it can be bookmarked and Back works.

/** The names that choose the runs. The server's route takes the same ones. */
const FINDING = ["q", "name", "since", "folder", "failed", "running"];

/** @typedef {Record<string, string>} Place Those, the open `log`, and the cursor `at` its match. */

/** @returns {Place} */
export const presentPlace = () => Object.fromEntries(new URLSearchParams(location.search));

/** @param {Place} place @param {string[]} names @returns {Place} */
const only = (place, names) =>
  Object.fromEntries(names.flatMap((name) => (place[name] ? [[name, place[name]]] : [])));

/** @param {Place} place */
export const findingOf = (place) => only(place, FINDING);

/** It leaves out all else, such as the token. @param {Place} place */
export function addressOf(place) {
  const query = new URLSearchParams(only(place, [...FINDING, "log", "at"]));
  return `${location.pathname}${query.size ? "?" : ""}${query}`;
}
