// What this machine has checked about the instance.

import { call } from "./api.js";
import { byId, element } from "./page.js";

/**
 * @typedef {object} Trust
 * @property {string} user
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
  const [badge, verdict] = judge(trust);
  document.title = `Standby: ${user}`;
  byId("user").textContent = user;
  byId("badge").textContent = badge;
  byId("badge").hidden = false;
  byId("badge").classList.toggle("good", pinned && !simulated && quote !== null);
  byId("badge").onclick = () => byId("trust").scrollIntoView();
  byId("verdict").textContent = verdict;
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

/** @param {Trust} trust */
function judge({ simulated, quote, refusal, pinned }) {
  if (simulated) {
    const verdict = "This is a simulation. No hardware protects your readings from whoever runs the service.";
    return ["Simulation", verdict];
  }
  if (!quote) return ["Not attested", `The instance's quote failed this machine's check: ${refusal}.`];
  if (quote.debug) return ["Debug enclave", "This is a debug enclave, which its host can read."];
  if (pinned) {
    return ["Attested", "This machine checked that the instance is a genuine SGX enclave, with code that your profile pins."];
  }
  return [
    "Enclave, not pinned",
    "This machine checked that the instance is a genuine SGX enclave. The service's owner chooses its code, until you set `measurements` in your profile.",
  ];
}
