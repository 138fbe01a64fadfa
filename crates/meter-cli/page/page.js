// The page's elements, and how values are written in them. Text never becomes markup.

export const UNITS = { power: "kW", tension: "V", impedance: "Ω" };
export const NAMES = { power: "Power", tension: "Voltage", impedance: "Impedance" };

/** @param {string} id */
export function byId(id) {
  const found = document.getElementById(id);
  if (!found) throw new Error(`the page has no #${id}`);
  return found;
}

/** @param {string} id An input's or a select's. */
export function field(id) {
  return /** @type {HTMLInputElement} */ (byId(id));
}

/**
 * @param {string} tag
 * @param {...(string | Node)} children
 */
export function element(tag, ...children) {
  const made = document.createElement(tag);
  made.append(...children);
  return made;
}

/**
 * @param {number | null | undefined} value
 * @param {string} [unit]
 */
export function figure(value, unit = "") {
  if (value === null || value === undefined) return "–";
  const digits = Math.abs(value) < 100 ? 3 : 1;
  const options = { minimumFractionDigits: digits, maximumFractionDigits: digits };
  return `${value.toLocaleString(undefined, options)} ${unit}`.trim();
}

/**
 * @param {number} time In Unix seconds.
 * @param {Intl.DateTimeFormatOptions} [options]
 */
export function moment(time, options = { dateStyle: "medium", timeStyle: "short" }) {
  return new Date(time * 1000).toLocaleString(undefined, options);
}

/**
 * @param {{ cost?: number | null, cost_is_rough?: boolean }} priced
 * @param {string | null} [currency]
 */
export function money({ cost, cost_is_rough }, currency = "") {
  if (cost === null || cost === undefined) return "–";
  const amount = cost.toLocaleString(undefined, { minimumFractionDigits: 2, maximumFractionDigits: 2 });
  return `${cost_is_rough ? "~" : ""}${amount} ${currency ?? ""}`.trim();
}

/**
 * What came from the grid, in kWh.
 * @param {{ energy: number | null, exported: number | null }} bucket
 */
export function drawn({ energy, exported }) {
  return energy === null ? null : Math.max(0, energy + (exported ?? 0));
}

/**
 * Sets an element's text. What stands between backticks is set as code.
 * @param {string} id
 * @param {string} text
 */
export function write(id, text) {
  const holder = byId(id);
  // A screen reader would read it out again.
  if (holder.textContent === text.replaceAll("`", "")) return;
  holder.replaceChildren(...text.split("`").map((part, place) => (place % 2 ? element("code", part) : part)));
}

/** @param {unknown} error */
export function causeOf(error) {
  const text = error instanceof Error ? error.message : String(error);
  return text.charAt(0).toUpperCase() + text.slice(1) + (/[.?]$/.test(text) ? "" : ".");
}
