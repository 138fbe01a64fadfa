// The alarms: listing, adding and removing them.

import { call } from "./api.js";
import { NAMES, UNITS, byId, causeOf, element, write } from "./page.js";

/** @import { Alarm } from "./api.js" */

/** After a removal the next alarm moves under the pointer, where a second click would hit it. */
const SETTLE_MS = 600;

/** @type {Alarm[]} */
let listed = [];

export function offerAlarms() {
  const form = /** @type {HTMLFormElement} */ (byId("new-alarm"));
  form.addEventListener("submit", (event) => {
    event.preventDefault();
    const fields = Object.fromEntries(new FormData(form));
    void answer(async () => {
      const alarm = /** @type {Alarm} */ ({ ...fields, threshold: number(String(fields.threshold)) });
      await showAlarms();
      if (listed.some((other) => describe(other) === describe(alarm))) return `${describe(alarm)} is already set.`;
      await call("/v1/alarms", { body: [alarm] });
      form.reset();
      return `Added: ${describe(alarm)}.`;
    });
  });
}

export async function showAlarms() {
  /** @type {{ alarms: Alarm[] }} */
  const { alarms } = await call("/v1/alarms");
  // A new list would take the keyboard's focus away.
  if (JSON.stringify(alarms) === JSON.stringify(listed)) return;
  listed = alarms;
  const item = (/** @type {Alarm} */ alarm) => {
    const button = element("button", "Remove");
    button.ariaLabel = `Remove ${describe(alarm)}`;
    button.onclick = (event) => event.detail <= 1 && remove(alarm);
    return element("li", element("span", describe(alarm)), button);
  };
  byId("alarms").replaceChildren(...alarms.map(item));
}

export function clearAlarmNote() {
  write("alarm-note", "");
}

/** @param {Alarm} alarm */
export function describe({ metric, direction, threshold }) {
  return `${NAMES[metric]} ${direction} ${threshold} ${UNITS[metric]}`;
}

/** @param {Alarm} alarm */
async function remove(alarm) {
  byId("alarms").inert = true;
  await answer(async () => {
    await call(`/v1/alarms?id=${alarm.id}`, { method: "DELETE" });
    return `Removed: ${describe(alarm)}.`;
  });
  setTimeout(() => (byId("alarms").inert = false), SETTLE_MS);
}

/**
 * Says beside the form what came of a change.
 * @param {() => Promise<string>} change
 */
async function answer(change) {
  try {
    const outcome = await change();
    await showAlarms();
    write("alarm-note", outcome);
    byId("alarm-note").className = "quiet";
  } catch (error) {
    write("alarm-note", causeOf(error));
    byId("alarm-note").className = "wrong";
  }
}

/**
 * With a decimal point or a decimal comma. A browser's own field for numbers would drop the comma.
 * @param {string} typed
 */
function number(typed) {
  const text = typed.trim().replace("−", "-");
  const mark = /^[+-]?[1-9]\d{0,2}([.,])\d{3}$/.exec(text)?.[1];
  if (mark && !(1.5).toLocaleString().includes(mark)) {
    throw new Error(`${text} could have a fraction or thousands. Write it without a mark for thousands.`);
  }
  if (!/^[+-]?(\d+[.,]?\d*|[.,]\d+)$/.test(text)) throw new Error("Give the threshold as a number, such as 2.5.");
  return Number(text.replace(",", "."));
}
