// Calls to the `standby dashboard` process, which passes them to the user's instance.

/** @typedef {"power" | "tension" | "impedance"} Metric */
/** @typedef {{ mean: number, min: number, max: number }} Summary */
/**
 * @typedef {Record<Metric, Summary | null> & { from: number, to: number, count: number,
 *   energy: number | null, exported: number | null, untimed: number }} Bucket
 */
/** @typedef {{ cost?: number | null, cost_is_rough?: boolean }} Priced Only with a tariff. */
/** @typedef {{ from: number, to: number, devices: number }} Extent What the chosen readings cover. */
/**
 * @typedef {Priced & { extent: Extent, whole: Bucket, currency: string | null, rows: (Bucket & Priced)[],
 *   is_cut: boolean }} Figures
 */
/** @typedef {{ name: string, count: number, first: number, last: number }} Device */
/** @typedef {{ id: number, metric: Metric, direction: string, threshold: number }} Alarm */
/** @typedef {Alarm & { timestamp: number, device: string, value: number }} Crossing */

/** Some take long, and `standby dashboard` gives up on a service that hangs. */
const DEADLINE_MS = 30000;

/**
 * @template T
 * @param {string} path
 * @param {{ method?: string, body?: unknown, deadline?: number }} [options]
 * @returns {Promise<T>}
 */
export async function call(path, { body, method = body ? "POST" : "GET", deadline = DEADLINE_MS } = {}) {
  const headers = { authorization: `Bearer ${location.hash.slice(1)}`, "content-type": "application/json" };
  const request = { method, headers, body: JSON.stringify(body), signal: AbortSignal.timeout(deadline) };
  const response = await fetch(path, request).catch(() => {
    throw new Error("`standby dashboard` does not answer. If it has ended, start it again and open its new link.");
  });
  const reply = await response.json();
  if (!response.ok) throw new Error(reply.message, { cause: response.status });
  return reply;
}

/**
 * The buckets between rising edges, in as many requests as the API's limits need.
 * @param {number[]} edges
 * @param {string | null} device
 * @param {number} devices How many that stands for.
 * @returns {Promise<Bucket[]>}
 */
export async function series(edges, device, devices) {
  const step = Math.min(2000, Math.floor(50000 / devices));
  const buckets = [];
  for (let start = 0; start < edges.length - 1; start += step) {
    const query = { edges: edges.slice(start, start + step + 1), device };
    /** @type {{ buckets: Bucket[] }} */
    const reply = await call("/v1/metrics/series", { body: query });
    buckets.push(...reply.buckets);
  }
  return buckets;
}
