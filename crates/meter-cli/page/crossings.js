// The crossings, and a sign of new ones that is in view wherever the reader has scrolled.

import { describe } from "./alarms.js";
import { call } from "./api.js";
import { UNITS, byId, element, figure, moment, write } from "./page.js";

/** @import { Crossing } from "./api.js" */

const MAX_LISTED = 100;

/** The crossings after this one came while the page was open. @type {number | undefined} */
let lastOld;
/** And the reader has yet to look at those after this one. @type {number | undefined} */
let lastSeen;
let listed = "";

export async function showCrossings() {
  /** @type {{ crossings: Crossing[] }} */
  const { crossings } = await call(`/v1/crossings?limit=${MAX_LISTED + 1}`);
  if (JSON.stringify(crossings) === listed) return;
  listed = JSON.stringify(crossings);
  const latest = crossings.at(-1)?.id ?? 0;
  // Ids go back after a restore.
  const [old, seen] = ([lastOld, lastSeen] = [Math.min(lastOld ?? latest, latest), Math.min(lastSeen ?? latest, latest)]);
  const item = (/** @type {Crossing} */ crossing) => {
    const { value, metric, device, timestamp, id } = crossing;
    const text = `${describe(crossing)}: ${figure(value, UNITS[metric])}${device && ` on ${device}`}`;
    const time = element("span", moment(timestamp));
    time.className = "quiet";
    const made = element("li", element("span", text), time);
    made.classList.toggle("fresh", id > old);
    return made;
  };
  byId("crossings").replaceChildren(...crossings.slice(-MAX_LISTED).reverse().map(item));
  const more = `Only the last ${MAX_LISTED} are listed: \`standby alarm crossings --last 10000\` has all.`;
  write("crossings-note", crossings.length > MAX_LISTED ? more : "");
  announce(crossings.filter(({ id }) => id > seen).length, latest);
}

/**
 * @param {number} count
 * @param {number} latest The id of the last of them.
 */
function announce(count, latest) {
  const sign = byId("news");
  const amount = count > MAX_LISTED ? `Over ${MAX_LISTED}` : count;
  write("news", `${amount} new crossing${count === 1 ? "" : "s"}`);
  sign.hidden = count === 0;
  if (count > 0) byId("crossings").scrollTop = 0;
  sign.onclick = () => {
    lastSeen = latest;
    sign.hidden = true;
    byId("crossings").scrollIntoView({ block: "center" });
    byId("crossings").focus();
  };
}
