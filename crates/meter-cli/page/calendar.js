// Ranges and the edges of buckets, in the browser's time zone. Times are in Unix seconds.

/** @typedef {{ from: number, to: number }} Range */

export const DAY = 86400;
const SHORTEST = 60;
const STEPS = [1, 5, 15, 60, 120, 300, 900, 1800, 3600, 7200, 10800, 21600, 43200, DAY];

/**
 * Round steps that cut `range` into at most about `most` buckets.
 * @param {Range} range
 * @param {number} most
 */
export function evenEdges({ from, to }, most) {
  const least = (to - from) / most;
  const step = STEPS.find((step) => step >= least) ?? Math.ceil(least / DAY) * DAY;
  const offset = -new Date(from * 1000).getTimezoneOffset() * 60;
  const edges = [from];
  for (let edge = (Math.floor((from + offset) / step) + 1) * step - offset; edge < to; edge += step) {
    edges.push(edge);
  }
  return [...edges, to];
}

/**
 * The nearest range to `wanted` that is not too short, and lies within `bounds`.
 * @param {Range} wanted
 * @param {Range} bounds
 * @returns {Range}
 */
export function within(wanted, bounds) {
  const length = Math.min(Math.max(Math.ceil(wanted.to - wanted.from), SHORTEST), bounds.to - bounds.from);
  const from = Math.max(bounds.from, Math.min(Math.floor(wanted.from), bounds.to - length));
  return { from, to: from + length };
}

/**
 * The day of `time`, as a date input has it.
 * @param {number} time
 */
export function dayOf(time) {
  const date = new Date(time * 1000);
  return new Date(date.getTime() - date.getTimezoneOffset() * 60000).toISOString().slice(0, 10);
}
