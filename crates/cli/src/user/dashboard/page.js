// The page's elements, and how values are written in them. Text never becomes markup.

export const UNITS = { power: "kW", tension: "V", impedance: "Ω" };
export const NAMES = { power: "Power", tension: "Voltage", impedance: "Impedance" };

/** @type {Map<string, string>} */
const problems = new Map();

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
 * Runs `work`, and shows its failure until work of the same kind succeeds.
 * @param {string} kind
 * @param {() => Promise<void>} work
 * @returns {Promise<boolean>} Whether it succeeded.
 */
export async function attempt(kind, work) {
  try {
    await work();
    problems.delete(kind);
  } catch (error) {
    problems.set(kind, error instanceof Error ? error.message : String(error));
  }
  byId("problem").textContent = [...problems.values()].at(-1) ?? "";
  byId("problem").hidden = problems.size === 0;
  return !problems.has(kind);
}
