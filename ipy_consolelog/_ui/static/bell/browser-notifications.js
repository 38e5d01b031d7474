// Follows runs that have no URL to notify, and shows the browser's own notification for each. A
// watch belongs to the page, so it goes on after its notebook or view has been closed.

import { SourceError } from "../shared/protocol.js";

/** @import { BellSource, BellState } from "./bell.js" */

const WATCH_POLL_MS = 2000;
const OR_SET_A_URL = "Or set IPY_CONSOLELOG_NOTIFY, which works with the page closed.";

/** The timer of each watch, by the run's id. @type {Map<string, {timer: number}>} */
const runWatches = new Map();

/** @param {string} runId */
export const isWatched = (runId) => runWatches.has(runId);

/** @param {string} runId */
export function stopWatching(runId) {
  clearTimeout(runWatches.get(runId)?.timer);
  runWatches.delete(runId);
}

/**
 * Shows each occasion that `before` does not have, until one of them ends the work.
 * @param {string} runId
 * @param {BellSource} source
 * @param {BellState} before
 */
export async function watchRun(runId, source, before) {
  if (before.has_ended) throw new SourceError("It has already ended.");
  await obtainPermission();
  stopWatching(runId);
  const seen = new Set(before.occasions.map(({ key }) => key));
  const watch = { timer: 0 };
  const poll = async () => {
    const news = await source.read().then(
      (state) => newsIn(state, seen, runId),
      (error) => (error.isPermanent ? lostRunNews(runId, error.message) : undefined),
    );
    if (runWatches.get(runId) !== watch) return;
    if (news?.is_end) stopWatching(runId);
    else watch.timer = setTimeout(poll, WATCH_POLL_MS);
    if (!news) return;
    seen.add(news.key);
    // The tag makes a browser show one notification, however many of its tabs watch this run.
    const shown = new Notification(news.title, { body: news.body, tag: `${runId} ${news.key}` });
    shown.onclick = () => window.focus();
  };
  runWatches.set(runId, watch);
  watch.timer = setTimeout(poll, WATCH_POLL_MS);
}

/** @param {BellState} state @param {Set<string>} seen @param {string} runId */
function newsIn({ occasions, has_ended }, seen, runId) {
  const news = occasions.find(({ key }) => !seen.has(key));
  return news ?? (has_ended ? lostRunNews(runId, "Its recorder has gone.") : undefined);
}

/** @param {string} runId @param {string} body */
function lostRunNews(runId, body) {
  return { key: "lost", is_end: true, title: `Run ${runId} can no longer be followed`, body };
}

/** Throws, with the remedy, unless this page may show notifications. */
async function obtainPermission() {
  if (!window.isSecureContext) {
    const cause = "A browser shows notifications only for a page on HTTPS or localhost.";
    throw new SourceError(`${cause} Use one of those. ${OR_SET_A_URL}`);
  }
  if (!pagesCanNotify()) {
    const cause = "This browser cannot show a page's notifications.";
    throw new SourceError(`${cause} Use a desktop browser. ${OR_SET_A_URL}`);
  }
  if ((await Notification.requestPermission()) !== "granted") {
    const cause = "This browser does not let the page show notifications.";
    throw new SourceError(`${cause} Allow them in its site settings. ${OR_SET_A_URL}`);
  }
}

/** Phones allow only a service worker to notify: there the class is missing, or it throws. */
function pagesCanNotify() {
  try {
    // Without permission, this shows nothing.
    if (Notification.permission !== "granted") new Notification("");
    return true;
  } catch {
    return false;
  }
}
