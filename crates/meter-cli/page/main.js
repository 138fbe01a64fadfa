// Keeps the page up to date, and shows when it is not.

import { clearAlarmNote, offerAlarms, showAlarms } from "./alarms.js";
import { call, series } from "./api.js";
import { evenEdges } from "./calendar.js";
import { createChart } from "./chart.js";
import { choice, offerControls, offerDevices, showRange, zoom } from "./controls.js";
import { showCrossings } from "./crossings.js";
import { showFigures } from "./figures.js";
import { byId, causeOf } from "./page.js";
import { showShares } from "./shares.js";
import { showFresh, showStale } from "./status.js";
import { showTable } from "./table.js";
import { showTrust } from "./trust.js";

/** @import { Device, Figures } from "./api.js" */
/** @typedef {{ version: number, problem: { message: string, is_final: boolean } | null }} Feed */

/** Alarms and the tariff change with no news, and a session may move to another instance. */
const REFRESH_MS = 5000;
const TRUST_MS = 60000;
const FEED_DEADLINE_MS = 4000;
const PAUSE_MS = 300;

const draw = createChart(zoom);
const main = byId("main");
/** The choice that the figures are of, and what was drawn for it. */
let [shownChoice, shownData] = ["", ""];
let [refreshes, running, refreshedAt, trustedAt] = [0, 0, 0, 0];
let isAway = false;

offerControls(() => {
  main.ariaBusy = "true";
  if (isAway) clearReadings();
  else void refresh();
});
offerAlarms();
// The link of a later run differs only in its secret.
addEventListener("hashchange", () => location.reload());
for (let version = 0; ; await new Promise((resume) => setTimeout(resume, PAUSE_MS))) {
  try {
    /** @type {Feed} */
    const feed = await call(`/feed/${version}`, { deadline: FEED_DEADLINE_MS });
    const isDue = running === 0 && Date.now() - refreshedAt > REFRESH_MS;
    const hasNews = isAway || feed.version !== version;
    version = feed.version;
    if (feed.problem) loseTouch(feed.problem.message, feed.problem.is_final);
    else if (hasNews || isDue) regainTouch();
  } catch (error) {
    loseTouch(error, false);
  }
}

/**
 * @param {unknown} cause
 * @param {boolean} isFinal The data is no longer this profile's to see.
 */
function loseTouch(cause, isFinal) {
  isAway = true;
  // Whatever is still on its way is from before.
  refreshes++;
  if (isFinal || shownChoice !== JSON.stringify(choice())) clearReadings();
  if (isFinal) main.hidden = true;
  showStale(causeOf(cause), shownChoice !== "");
}

function regainTouch() {
  if (isAway) {
    clearAlarmNote();
    trustedAt = 0;
  }
  // While readings stream in, each refresh would be overtaken by the next.
  if (isAway || running === 0) void refresh();
  else refreshedAt = 0;
  isAway = false;
}

async function refresh() {
  const turn = ++refreshes;
  const isLatest = () => turn === refreshes;
  running++;
  refreshedAt = Date.now();
  try {
    await showReadings(isLatest);
    await Promise.all([showAlarms(), showCrossings(), showShares()]);
    if (isLatest() && Date.now() - trustedAt > TRUST_MS) {
      await showTrust();
      trustedAt = Date.now();
    }
    if (!isLatest()) return;
    main.hidden = false;
    showFresh();
  } catch (error) {
    if (!isLatest()) return;
    if (shownChoice !== JSON.stringify(choice())) clearReadings();
    showStale(causeOf(error), shownChoice !== "");
  } finally {
    running--;
  }
}

/** @param {() => boolean} isLatest */
async function showReadings(isLatest) {
  /** @type {{ devices: Device[] }} */
  const { devices } = await call("/v1/devices");
  offerDevices(devices);
  const chosen = choice();
  /** @type {Figures | null} */
  const figures = await call("/figures", { body: chosen });
  const edges = figures ? evenEdges(figures.whole, Math.max(100, document.body.clientWidth / 3)) : [];
  const points = await series(edges, chosen.device, figures?.extent.devices ?? 1);
  if (!isLatest()) return;
  main.ariaBusy = "false";
  main.hidden = false;
  byId("empty").hidden = figures !== null;
  byId("readings").hidden = byId("averages").hidden = figures === null;
  const data = JSON.stringify([chosen, figures, points]);
  // To draw it again would take the reader's place in the table away.
  if (!figures || data === shownData) return;
  [shownChoice, shownData] = [JSON.stringify(chosen), data];
  showRange(figures.whole, figures.extent);
  showFigures(figures, chosen.metric);
  draw(points, chosen.metric, figures.whole);
  showTable(figures, chosen.metric, chosen.period);
}

/** So that no old figure stands under a new label. */
function clearReadings() {
  const { metric, period } = choice();
  [shownChoice, shownData] = ["", ""];
  showFigures(null, metric);
  draw([], metric, { from: 0, to: 1 });
  showTable(null, metric, period);
}
