// The shares: what each sends, all that has left, and ending one.

import { call } from "./api.js";
import { byId, causeOf, element, moment, write } from "./page.js";

/**
 * @typedef {{ service: string, kind: string, state: string, from: number, until: number | null, leaves?: string,
 *   keeps?: string, delivered: number, waiting: number, problem: string | null }} Share
 */
/** @typedef {{ time: number | null, message: unknown }} Sent */

/** Each share's element, and what it shows. A new one would close what the reader has opened. */
const shown = /** @type {Map<string, { holder: HTMLElement, json: string }>} */ (new Map());

export async function showShares() {
  /** @type {{ shares: Share[] }} */
  const { shares } = await call("/v1/standby/shares").catch((/** @type {Error} */ error) => {
    // A guest sees no shares, and an instance of the first release has none.
    if (error.cause === 400) return { shares: [] };
    throw error;
  });
  byId("sharing").hidden = shares.length === 0;
  for (const [service, { holder }] of shown) {
    holder.hidden = !shares.some((share) => share.service === service);
  }
  for (const share of shares) {
    const { holder, json } = shown.get(share.service) ?? { holder: add(share.service), json: "" };
    shown.set(share.service, { holder, json: JSON.stringify(share) });
    if (json !== JSON.stringify(share)) holder.firstElementChild?.replaceWith(summary(share));
  }
}

/** @param {string} service */
function add(service) {
  const record = element("details", element("summary", `What has left for ${service}`), element("ul"));
  record.addEventListener("toggle", () => {
    const list = element("ul");
    list.className = "scroll";
    list.tabIndex = 0;
    list.dataset.empty = "Nothing has left.";
    record.lastElementChild?.replaceWith(list);
    if (record.hasAttribute("open")) void report(() => addSent(list, service, ""));
  });
  return byId("shares").appendChild(element("article", element("div"), record));
}

/** @param {Share} share */
function summary({ service, kind, state, from, until, leaves, keeps, delivered, waiting, problem }) {
  const heading = element("div", element("h3", `${service} (${kind})`));
  heading.className = "bar";
  if (state !== "ended") {
    const button = heading.appendChild(element("button", "End"));
    button.ariaLabel = `End the share with ${service}`;
    button.onclick = () => confirm(`Stop sharing with ${service}? It keeps: ${keeps}`) && end(service);
  }
  const span = `from ${moment(from)}${until === null ? "" : ` until ${moment(until)}`}`;
  const status = {
    active: `Sharing ${span}. Messages delivered: ${delivered}. Waiting: ${waiting}. ${problem ? causeOf(problem) : ""}`,
    unconfirmed: `Paused, since your data was restored or replaced. To go on, run: standby share add ${service}`,
  }[state];
  const terms = element("p", state === "ended" ? `It keeps: ${keeps}` : `What leaves: ${leaves}`);
  terms.className = "quiet";
  return element("div", heading, element("p", status ?? "Ended."), terms);
}

/**
 * @param {HTMLElement} list
 * @param {string} service
 * @param {string} before The rest of the query.
 */
async function addSent(list, service, before) {
  /** @type {{ sent: Sent[], next: number | null }} */
  const { sent, next } = await call(`/v1/standby/sent?service=${service}${before}`);
  const item = (/** @type {Sent} */ { time, message }) =>
    element("li", element("code", JSON.stringify(message)), element("span", time ? moment(time) : "Not confirmed"));
  list.append(...sent.map(item));
  if (next === null) return "";
  const more = list.appendChild(element("li", element("button", "Show earlier ones")));
  more.onclick = () => {
    more.remove();
    void report(() => addSent(list, service, `&before=${next}`));
  };
  return "";
}

/** @param {string} service */
function end(service) {
  return report(async () => {
    await call(`/v1/standby/shares?service=${service}`, { method: "DELETE" });
    await showShares();
    return `Nothing more goes to ${service}.`;
  });
}

/** @param {() => Promise<string>} work */
async function report(work) {
  write("share-note", await work().catch(causeOf));
}
