// Whether the page is up to date, and the banner that says why not.

import { byId, moment, write } from "./page.js";

/** When the page last had everything, in Unix seconds. @type {number | undefined} */
let freshAt;

export function showFresh() {
  freshAt = Date.now() / 1000;
  show("Live", "");
}

/**
 * Greys the figures out.
 * @param {string} cause
 * @param {boolean} hasFigures
 */
export function showStale(cause, hasFigures) {
  const since = freshAt && hasFigures ? ` The figures are from ${moment(freshAt, { timeStyle: "medium" })}.` : "";
  show("Not live", cause + since);
}

/**
 * @param {string} state
 * @param {string} problem
 */
function show(state, problem) {
  write("live", state);
  write("problem", problem);
  byId("live").classList.toggle("good", !problem);
  byId("problem").hidden = !problem;
  document.body.classList.toggle("stale", Boolean(problem));
}
