// Each state of attestation. Only a simulation runs here, so the others are its reply with fields changed.

import assert from "node:assert/strict";
import { link, visit } from "./harness.js";

await visit(async (page, sees) => {
  await sees("#badge", "Simulation");
  await sees("#claims", /Measurement[0-9a-f]{64}/);
  const { origin, hash } = new URL(link);
  const reply = await page.request.get(`${origin}/trust`, { headers: { authorization: `Bearer ${hash.slice(1)}` } });
  const real = await reply.json();
  assert.deepEqual([real.quote.debug, real.quote.tcb_status, real.pinned], [false, "UpToDate", false]);

  const outOfDate = { ...real.quote, tcb_status: "OutOfDate", advisories: ["INTEL-SA-00615"] };
  /** @type {[object, string, string][]} */
  const states = [
    [{ pinned: true }, "Attested", "code that your profile pins"],
    [{}, "Enclave, not pinned", "until you set measurements in"],
    [{ pinned: true, quote: outOfDate }, "Attested, with advisories", "INTEL-SA-00615"],
    [{ pinned: true, quote: { ...real.quote, debug: true } }, "Debug enclave", "its host can read"],
    [{ quote: null, refusal: "the collateral has expired" }, "Not attested", "the collateral has expired"],
    [{ pinned: true, simulated: true }, "Simulation", "No hardware protects"],
  ];
  for (const [changes, badge, words] of states) {
    await page.route("**/trust", (route) => route.fulfill({ json: { ...real, simulated: false, ...changes } }));
    await page.reload();
    await sees("#badge", new RegExp(`^${badge}$`));
    await sees("#trust", words);
    assert.equal(await page.locator("#badge.good").count(), Number(badge === "Attested"), badge);
  }
});
