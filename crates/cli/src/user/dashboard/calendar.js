// The edges of buckets, in the browser's time zone. Times are in Unix seconds.

/** @typedef {{ from: number, to: number }} Range */

export const DAY = 86400;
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
 * The last `most` hours, days or months of `range`.
 * @param {Range} range
 * @param {string} period
 * @param {number} most
 */
export function calendarEdges({ from, to }, period, most) {
  const edges = [to];
  while (edges[0] > from && edges.length <= most) {
    edges.unshift(Math.max(from, startOf(period, edges[0] - 1)));
  }
  return edges;
}

/**
 * The day of `time`, as a date input has it.
 * @param {number} time
 */
export function dayOf(time) {
  const date = new Date(time * 1000);
  return new Date(date.getTime() - date.getTimezoneOffset() * 60000).toISOString().slice(0, 10);
}

/**
 * @param {string} period
 * @param {number} time
 */
function startOf(period, time) {
  const date = new Date(time * 1000);
  // By subtraction, since a local time does not say which of autumn's two hours it is in.
  if (period === "hour") return time - date.getMinutes() * 60 - date.getSeconds();
  const day = period === "day" ? date.getDate() : 1;
  return Math.min(time, new Date(date.getFullYear(), date.getMonth(), day).getTime() / 1000);
}
