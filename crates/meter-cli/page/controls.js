// What the reader has chosen to see: a metric, a device, a period and a range.

import { dayOf, within } from "./calendar.js";
import { byId, field, write } from "./page.js";

/** @import { Device, Metric } from "./api.js" */
/** @import { Range } from "./calendar.js" */

const presets = [...byId("ranges").querySelectorAll("button")];
/** A fixed range, or so many days up to the last reading. @type {Range | number} */
let view = Infinity;
let [shown, extent] = [{ from: 0, to: 1 }, { from: 0, to: 1 }];
let offered = "";
let changed = () => {};

/** @param {() => void} onChange */
export function offerControls(onChange) {
  changed = onChange;
  for (const button of presets) button.onclick = () => choose(Number(button.dataset.days));
  for (const id of ["metric", "device", "period"]) byId(id).onchange = changed;
  for (const id of ["from", "to"]) byId(id).onchange = chooseDays;
  byId("earlier").onclick = () => move(-0.5, -0.5);
  byId("later").onclick = () => move(0.5, 0.5);
  byId("zoom-in").onclick = () => move(0.25, -0.25);
  byId("zoom-out").onclick = () => move(-0.5, 0.5);
}

/** As `/figures` takes it. */
export function choice() {
  return {
    range: typeof view === "number" ? null : [view.from, view.to],
    days: Number.isFinite(view) ? view : null,
    // After a sign, since the main meter's name is empty.
    device: field("device").value ? field("device").value.slice(1) : null,
    metric: /** @type {Metric} */ (field("metric").value),
    period: field("period").value,
    timezone: Intl.DateTimeFormat().resolvedOptions().timeZone,
  };
}

/** @param {Device[]} devices */
export function offerDevices(devices) {
  const names = devices.map(({ name }) => name);
  if (JSON.stringify(names) === offered) return;
  offered = JSON.stringify(names);
  const [select, chosen] = [field("device"), choice().device];
  const options = names.map((name) => new Option(name || "Main meter", `=${name}`, false, name === chosen));
  select.replaceChildren(new Option("All devices", ""), ...options);
  select.hidden = names.length < 2;
}

/**
 * @param {Range} range What is drawn now.
 * @param {Range} all What the readings cover.
 */
export function showRange(range, all) {
  [shown, extent] = [range, all];
  for (const button of presets) button.ariaPressed = String(Number(button.dataset.days) === view);
  if (byId("range-note").textContent) return;
  // Not while someone is typing in it.
  if (document.activeElement !== byId("from")) field("from").value = dayOf(range.from);
  if (document.activeElement !== byId("to")) field("to").value = dayOf(range.to - 1);
}

/**
 * Goes no further than the readings do.
 * @param {Range | null} wanted Null for everything.
 */
export function zoom(wanted) {
  const range = wanted && within(wanted, extent);
  choose(range && range.to - range.from < extent.to - extent.from ? range : Infinity);
}

/** @param {Range | number} wanted */
function choose(wanted) {
  view = wanted;
  if (typeof wanted !== "number") shown = wanted;
  write("range-note", "");
  changed();
}

/**
 * Moves each end by a share of the range.
 * @param {number} start
 * @param {number} end
 */
function move(start, end) {
  const length = shown.to - shown.from;
  zoom({ from: shown.from + length * start, to: shown.to + length * end });
}

function chooseDays() {
  const from = new Date(`${field("from").value}T00:00`).getTime() / 1000;
  const to = new Date(`${field("to").value}T24:00`).getTime() / 1000;
  const areDays = ["from", "to"].every((id) => field(id).value && field(id).validity.valid);
  if (!areDays) write("range-note", "Give two whole dates, from 1970 on. The range is as it was.");
  else if (from >= to) write("range-note", "The first day is after the last. The range is as it was.");
  else choose({ from, to });
}
