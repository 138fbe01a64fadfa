// The alarms, and their crossings as they come.

import { call } from "./api.js";
import { NAMES, UNITS, attempt, byId, element, figure, moment } from "./page.js";

/** @import { Alarm, Crossing } from "./api.js" */

const PAUSE_MS = 500;

/** The crossings after this one came while the page was open. @type {number | undefined} */
let lastOld;
let listed = "";

export function offerAlarms() {
  const form = /** @type {HTMLFormElement} */ (byId("new-alarm"));
  form.addEventListener("submit", (event) => {
    event.preventDefault();
    const { metric, direction, threshold } = Object.fromEntries(new FormData(form));
    void attempt("change", async () => {
      await call("/v1/alarms", "POST", [{ metric, direction, threshold: Number(threshold) }]);
      form.reset();
      await showAlarms();
    });
  });
}

export async function showAlarms() {
  /** @type {{ alarms: Alarm[] }} */
  const { alarms } = await call("/v1/alarms");
  // A new list would take the keyboard's focus away.
  if (JSON.stringify(alarms) === listed) return;
  listed = JSON.stringify(alarms);
  const item = (/** @type {Alarm} */ alarm) => {
    const remove = element("button", "Remove");
    remove.ariaLabel = `Remove ${describe(alarm)}`;
    remove.addEventListener("click", () =>
      attempt("change", () => call(`/v1/alarms?id=${alarm.id}`, "DELETE").then(showAlarms)),
    );
    return element("li", element("span", describe(alarm)), remove);
  };
  byId("alarms").replaceChildren(...alarms.map(item));
}

/**
 * Runs for as long as the page.
 * @param {() => void} changed Called after each piece of news.
 */
export async function followCrossings(changed) {
  let feed = { version: 0, live: false };
  for (;;) {
    const answered = await attempt("feed", async () => {
      /** @type {typeof feed} */
      const next = await call(`/feed/${feed.version}`);
      // Without news too, since a late reading may have withdrawn a crossing.
      if (next.live) await showCrossings().then(changed);
      feed = next;
    });
    const live = answered && feed.live;
    byId("live").textContent = live ? "Live" : "Reconnecting";
    byId("live").classList.toggle("good", live);
    await new Promise((resume) => setTimeout(resume, PAUSE_MS));
  }
}

async function showCrossings() {
  /** @type {{ crossings: Crossing[] }} */
  const { crossings } = await call("/v1/crossings?limit=100");
  const old = (lastOld ??= crossings.at(-1)?.id ?? 0);
  const item = (/** @type {Crossing} */ crossing) => {
    const { value, metric, device, timestamp, id } = crossing;
    const text = `${describe(crossing)}: ${figure(value, UNITS[metric])}${device && ` on ${device}`}`;
    const time = element("span", moment(timestamp));
    time.className = "quiet";
    const made = element("li", element("span", text), time);
    made.classList.toggle("fresh", id > old);
    return made;
  };
  byId("crossings").replaceChildren(...crossings.toReversed().map(item));
}

/** @param {Alarm} alarm */
function describe({ metric, direction, threshold }) {
  return `${NAMES[metric]} ${direction} ${threshold} ${UNITS[metric]}`;
}
