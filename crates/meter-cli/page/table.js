// The averages by period, in the order that the reader has chosen.

import { UNITS, byId, drawn, element, figure, moment, money, write } from "./page.js";

/** @import { Figures, Metric } from "./api.js" */
/** @typedef {Figures["rows"][number]} Row */
/**
 * @typedef {object} Column
 * @property {string} key
 * @property {string} title
 * @property {(row: Row) => number | null | undefined} value
 * @property {(row: Row) => string} [text]
 */

/** @type {Record<string, Intl.DateTimeFormatOptions>} */
const STARTS = {
  // With the zone, which tells autumn's two hours apart.
  hour: { year: "numeric", month: "short", day: "numeric", hour: "2-digit", minute: "2-digit", timeZoneName: "short" },
  day: { dateStyle: "medium" },
  week: { dateStyle: "medium" },
  month: { month: "long", year: "numeric" },
};

let order = { key: "start", isRising: false };

/**
 * @param {Figures | null} figures Null leaves it empty.
 * @param {Metric} metric
 * @param {string} period
 */
export function showTable(figures, metric, period) {
  const columns = columnsOf(figures, metric, period);
  const sorted = columns.find(({ key }) => key === order.key) ?? columns[0];
  const heading = (/** @type {Column} */ column) => {
    const button = element("button", column.title);
    button.id = `sort-${column.key}`;
    button.onclick = () => {
      order = { key: column.key, isRising: column === sorted && !order.isRising };
      showTable(figures, metric, period);
    };
    const cell = element("th", button);
    if (column === sorted) cell.ariaSort = order.isRising ? "ascending" : "descending";
    return cell;
  };
  // A row with no value comes last either way.
  const place = (/** @type {Row} */ row) => (sorted.value(row) ?? NaN) * (order.isRising ? 1 : -1);
  const rank = (/** @type {Row} */ row) => (Number.isNaN(place(row)) ? Number.MAX_VALUE : place(row));
  const rows = (figures?.rows ?? []).toSorted((a, b) => rank(a) - rank(b));
  const cells = (/** @type {Row} */ row) => columns.map(({ value, text }) => element("td", text?.(row) ?? figure(value(row))));
  const focused = byId("headings").contains(document.activeElement) ? document.activeElement?.id : undefined;
  byId("headings").replaceChildren(...columns.map(heading));
  byId("rows").replaceChildren(...rows.map((row) => element("tr", ...cells(row))));
  if (focused) document.getElementById(focused)?.focus();
  write("rows-note", figures ? note(figures, period) : "");
}

/**
 * @param {Figures | null} figures
 * @param {Metric} metric
 * @param {string} period
 * @returns {Column[]}
 */
function columnsOf(figures, metric, period) {
  const hasExport = figures?.rows.some((row) => row.exported) ?? false;
  const each = (figures?.extent.devices ?? 0) > 1 ? " per device" : "";
  /** @type {Column[]} */
  const columns = [
    {
      key: "start",
      title: period === "week" ? "Week from" : "Start",
      value: (row) => row.from,
      text: (row) => moment(row.from, STARTS[period]),
    },
    { key: "mean", title: `Mean ${UNITS[metric]}${each}`, value: (row) => row[metric]?.mean },
    { key: "min", title: "Min", value: (row) => row[metric]?.min },
    { key: "max", title: "Max", value: (row) => row[metric]?.max },
    {
      key: "energy",
      title: hasExport ? "Net kWh" : "kWh",
      value: (row) => row.energy,
      text: (row) => figure(row.energy) + (row.untimed ? "*" : ""),
    },
  ];
  if (hasExport) {
    columns.push({ key: "drawn", title: "Drawn", value: drawn });
    columns.push({ key: "exported", title: "Exported", value: (row) => row.exported });
  }
  if (figures?.cost !== undefined) {
    columns.push({ key: "cost", title: `Cost ${figures.currency ?? ""}`, value: (row) => row.cost, text: (row) => money(row) });
  }
  return columns;
}

/**
 * @param {Figures} figures
 * @param {string} period
 */
function note({ rows, whole, extent, is_cut }, period) {
  const [from, to] = [Math.max(rows.at(0)?.from ?? Infinity, extent.from), Math.min(rows.at(-1)?.to ?? 0, extent.to)];
  const notes = [
    rows.length === 0 ? "No readings in this range." : "",
    from < whole.from || to > whole.to ? `Each row is a whole ${period}, also where the range has only part of it.` : "",
    is_cut ? `Only the last ${rows.length} are listed: \`standby average --by ${period}\` has all.` : "",
    rows.some((row) => row.untimed) ? "* Leaves out readings of unknown length." : "",
  ];
  return notes.filter(Boolean).join(" ");
}
