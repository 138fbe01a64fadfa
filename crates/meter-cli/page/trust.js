// What this machine has checked about the instance.

import { call } from "./api.js";
import { byId, element, write } from "./page.js";

/**
 * @typedef {object} Trust
 * @property {string} user
 * @property {string} profile Its directory, as one word of a command.
 * @property {string} host
 * @property {boolean} pinned
 * @property {boolean} simulated
 * @property {string | null} refusal
 * @property {{ mrenclave: string, debug: boolean, tcb_status: string, advisories: string[] } | null} quote
 */

export async function showTrust() {
  /** @type {Trust} */
  const trust = await call("/trust");
  const { user, host, pinned, simulated, quote } = trust;
  const { badge, verdict, isGood = false } = judge(trust);
  document.title = `Standby: ${user}`;
  byId("user").textContent = user;
  byId("badge").textContent = badge;
  byId("badge").hidden = false;
  byId("badge").classList.toggle("good", isGood);
  byId("badge").onclick = () => byId("trust").scrollIntoView();
  write("verdict", verdict);
  for (const place of document.querySelectorAll(".profile")) place.textContent = trust.profile;
  const claims = {
    Instance: host,
    Measurement: quote?.mrenclave,
    Platform: simulated ? "Simulated" : quote?.tcb_status,
    Advisories: quote?.advisories.join(", "),
    Pinned: pinned ? "Yes" : "No",
  };
  const rows = Object.entries(claims).flatMap(([name, value]) =>
    value ? [element("dt", name), element("dd", value)] : [],
  );
  byId("claims").replaceChildren(...rows);
}

/**
 * @param {Trust} trust
 * @returns {{ badge: string, verdict: string, isGood?: boolean }}
 */
function judge({ simulated, quote, refusal, pinned }) {
  if (simulated) {
    const verdict = "This is a simulation. No hardware protects your readings from whoever runs the service.";
    return { badge: "Simulation", verdict };
  }
  if (!quote) return { badge: "Not attested", verdict: `The instance's quote failed this machine's check: ${refusal}.` };
  if (quote.debug) return { badge: "Debug enclave", verdict: "This is a debug enclave, which its host can read." };
  const genuine = "This machine checked that the instance is a genuine SGX enclave";
  const isCurrent = quote.tcb_status === "UpToDate";
  const platform = isCurrent ? "" : ` Intel rates its platform as ${quote.tcb_status}.`;
  if (pinned) {
    const verdict = `${genuine}, with code that your profile pins.${platform}`;
    return { badge: isCurrent ? "Attested" : "Attested, with advisories", verdict, isGood: isCurrent };
  }
  const verdict = `${genuine}. The service's owner chooses its code, until you set \`measurements\` in your profile.`;
  return { badge: "Enclave, not pinned", verdict: verdict + platform };
}
