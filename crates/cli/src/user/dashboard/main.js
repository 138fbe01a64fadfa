// The range that is shown, and the figures, the chart and the table that follow from it.

import { followCrossings, offerAlarms, showAlarms } from "./alarms.js";
import { call, series } from "./api.js";
import { DAY, calendarEdges, dayOf, evenEdges } from "./calendar.js";
import { createChart } from "./chart.js";
import { NAMES, UNITS, attempt, byId, element, field, figure, moment } from "./page.js";
import { showTrust } from "./trust.js";

/** @import { Bucket, Device, Metric } from "./api.js" */
/** @import { Range } from "./calendar.js" */

const REFRESH_MS = 5000;
const MAX_ROWS = 750;
const SHORTEST_RANGE = 60;
const END_OF_TIME = 1e11 - 1;
/** @type {Record<string, Intl.DateTimeFormatOptions>} */
const ROW_TITLES = {
  hour: { dateStyle: "short", timeStyle: "short" },
  day: { dateStyle: "medium" },
  month: { month: "long", year: "numeric" },
};

/** @type {Device[]} */
let devices = [];
/** A fixed range, or so many days up to the last reading. @type {Range | number} */
let view = Infinity;
let drawings = 0;
let drawn = false;
const draw = createChart((range) => show(range ?? Infinity));
const presets = [...byId("ranges").querySelectorAll("button")];

for (const button of presets) button.onclick = () => show(Number(button.dataset.days));
for (const id of ["metric", "device", "period"]) byId(id).onchange = () => show(view);
for (const id of ["from", "to"]) byId(id).onchange = showDays;
byId("earlier").onclick = () => move(-0.5, -0.5);
byId("later").onclick = () => move(0.5, 0.5);
byId("zoom-in").onclick = () => move(0.25, -0.25);
byId("zoom-out").onclick = () => move(-0.5, 0.5);
// The link of a later run differs only in its secret.
addEventListener("hashchange", () => location.reload());
offerAlarms();
void followCrossings(refresh);
for (let trusted = false, round = 0; ; round++) {
  if (!document.hidden || round === 0) {
    // Again now and then, since a session may move to another instance.
    if (!trusted || round % 12 === 0) trusted = await attempt("trust", showTrust);
    await refresh();
  }
  await new Promise((resume) => setTimeout(resume, REFRESH_MS));
}

function refresh() {
  return attempt("refresh", async () => {
    /** @type {{ devices: Device[] }} */
    const reply = await call("/v1/devices");
    const changed = JSON.stringify(reply.devices) !== JSON.stringify(devices);
    if (reply.devices.length !== devices.length) offerDevices(reply.devices);
    devices = reply.devices;
    document.querySelector("main")?.removeAttribute("hidden");
    byId("empty").hidden = devices.length > 0;
    byId("readings").hidden = byId("averages").hidden = devices.length === 0;
    if (devices.length > 0 && (changed || !drawn)) await show(view);
    await showAlarms();
  });
}

/** @param {Device[]} all */
function offerDevices(all) {
  const [select, chosen] = [field("device"), field("device").value];
  const options = all.map(({ name }, place) => new Option(name || "Main meter", String(place)));
  select.replaceChildren(new Option("All devices", ""), ...options);
  select.value = chosen;
  select.hidden = all.length < 2;
}

function chosenDevices() {
  return field("device").value ? [devices[Number(field("device").value)]] : devices;
}

/** @returns {Range} */
function range() {
  const last = Math.max(...chosenDevices().map((device) => device.last)) + 1;
  const first = Math.min(...chosenDevices().map((device) => device.first));
  const wanted = typeof view === "number" ? { from: Math.max(first, last - view * DAY), to: last } : view;
  const to = Math.min(Math.max(Math.ceil(wanted.to), SHORTEST_RANGE), END_OF_TIME);
  return { from: Math.max(0, Math.min(Math.floor(wanted.from), to - SHORTEST_RANGE)), to };
}

/**
 * Moves each end by a share of the range.
 * @param {number} start
 * @param {number} end
 */
function move(start, end) {
  const { from, to } = range();
  return show({ from: from + (to - from) * start, to: to + (to - from) * end });
}

function showDays() {
  const from = new Date(`${field("from").value}T00:00`).getTime() / 1000;
  const to = new Date(`${field("to").value}T24:00`).getTime() / 1000;
  if (from < to && field("from").validity.valid) void show({ from, to });
}

/** @param {Range | number} wanted */
async function show(wanted) {
  view = wanted;
  const [shown, drawing, chosen] = [range(), ++drawings, chosenDevices()];
  const [metric, period] = [/** @type {Metric} */ (field("metric").value), field("period").value];
  for (const button of presets) button.ariaPressed = String(Number(button.dataset.days) === view);
  // Not while someone is typing in it.
  if (document.activeElement !== byId("from")) field("from").value = dayOf(shown.from);
  if (document.activeElement !== byId("to")) field("to").value = dayOf(shown.to - 1);
  drawn = await attempt("readings", async () => {
    const [[whole], points, rows] = await Promise.all([
      series([shown.from, shown.to], chosen),
      series(evenEdges(shown, Math.max(100, byId("chart").clientWidth / 3)), chosen),
      series(calendarEdges(shown, period, MAX_ROWS), chosen),
    ]);
    if (drawing !== drawings) return;
    showFigures(whole, metric);
    draw(points, metric, shown);
    showRows(rows, metric, period, rows[0].from > shown.from);
  });
}

/**
 * @param {Bucket} whole
 * @param {Metric} metric
 */
function showFigures(whole, metric) {
  for (const name of /** @type {const} */ (["mean", "min", "max"])) {
    byId(name).textContent = figure(whole[metric]?.[name], UNITS[metric]);
  }
  byId("energy").textContent = figure(whole.energy, "kWh");
  byId("count").textContent = whole.count.toLocaleString();
  const zone = Intl.DateTimeFormat().resolvedOptions().timeZone;
  const notes = [
    `${moment(whole.from)} to ${moment(whole.to)}, ${zone}.`,
    whole[metric] ? "" : `No ${NAMES[metric].toLowerCase()} readings in this range.`,
    whole.untimed ? `Energy leaves out ${whole.untimed} of unknown length.` : "",
    whole[metric] && matchMedia("(pointer: fine)").matches ? "Drag across the chart to zoom." : "",
  ];
  byId("caption").textContent = notes.join(" ");
}

/**
 * @param {Bucket[]} buckets
 * @param {Metric} metric
 * @param {string} period
 * @param {boolean} cut Whether the range has more.
 */
function showRows(buckets, metric, period, cut) {
  const row = (/** @type {Bucket} */ bucket) => {
    const values = [bucket[metric]?.mean, bucket[metric]?.min, bucket[metric]?.max, bucket.energy];
    const cells = [moment(bucket.from, ROW_TITLES[period]), ...values.map((value) => figure(value))];
    return element("tr", ...cells.map((cell) => element("td", cell)));
  };
  byId("mean-heading").textContent = `Mean ${UNITS[metric]}`;
  byId("rows").replaceChildren(...buckets.filter((bucket) => bucket.count > 0).reverse().map(row));
  byId("rows-note").textContent = cut ? `The last ${MAX_ROWS} ${period}s of the range.` : "";
}
