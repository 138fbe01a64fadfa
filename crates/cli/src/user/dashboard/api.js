// Calls to the `standby dashboard` process, which passes them to the user's instance.

/** @typedef {"power" | "tension" | "impedance"} Metric */
/** @typedef {{ mean: number, min: number, max: number }} Summary */
/**
 * @typedef {Record<Metric, Summary | null> &
 *   { from: number, to: number, count: number, energy: number | null, untimed: number }} Bucket
 */
/** @typedef {{ name: string, count: number, first: number, last: number }} Device */
/** @typedef {{ id: number, metric: Metric, direction: string, threshold: number }} Alarm */
/** @typedef {Alarm & { timestamp: number, device: string, value: number }} Crossing */

/**
 * @template T
 * @param {string} path
 * @param {string} [method]
 * @param {unknown} [body]
 * @returns {Promise<T>}
 */
export async function call(path, method = "GET", body = undefined) {
  const headers = { authorization: `Bearer ${location.hash.slice(1)}` };
  const response = await fetch(path, { method, headers, body: JSON.stringify(body) }).catch(() => {
    throw new Error("`standby dashboard` does not answer. Start it again, and open its new link.");
  });
  const reply = await response.json();
  if (!response.ok) throw new Error(reply.message);
  return reply;
}

/**
 * The buckets between rising edges, in as many requests as the API's limits need.
 * @param {number[]} edges
 * @param {Device[]} devices One, or all that there are.
 * @returns {Promise<Bucket[]>}
 */
export async function series(edges, devices) {
  const device = devices.length === 1 ? devices[0].name : null;
  const step = Math.min(2000, Math.floor(50000 / devices.length));
  const buckets = [];
  for (let start = 0; start < edges.length - 1; start += step) {
    const query = { edges: edges.slice(start, start + step + 1), device };
    /** @type {{ buckets: Bucket[] }} */
    const reply = await call("/v1/metrics/series", "POST", query);
    buckets.push(...reply.buckets);
  }
  return buckets;
}
