// A service that hangs, and an account that is erased. The second argument is the service's process.

import assert from "node:assert/strict";
import { importHours, isInView, standby, visit } from "./harness.js";

const service = Number(process.argv[3]);
importHours(24, () => 1, { device: "a" });
importHours(24, () => 2, { device: "b" });
await visit(
  async (page, sees) => {
    const isGreyed = () => page.locator(".figures").evaluate((it) => Number(getComputedStyle(it).opacity) < 0.5);
    await sees("#live", /^Live$/);
    await page.selectOption("#device", "=a");
    await sees("#energy", "24.000 kWh");
    await page.locator("#trust").scrollIntoViewIfNeeded();

    process.kill(service, "SIGSTOP");
    try {
      await sees("#problem", /does not answer.*The figures are from/);
      await sees("#live", "Not live");
      assert.deepEqual([await isInView(page, "#problem"), await isGreyed()], [true, true]);
      await page.selectOption("#device", "=b");
      await sees("#energy", "–");
      assert.equal(await page.locator("#rows tr").count(), 0);
    } finally {
      process.kill(service, "SIGCONT");
    }
    await sees("#energy", "48.000 kWh");
    await page.locator("#problem").waitFor({ state: "hidden" });
    assert(!(await isGreyed()));

    await page.route("**/v1/alarms", (route) => route.abort());
    await sees("#problem", "does not answer");
    await page.unroute("**/v1/alarms");
    await page.locator("#problem").waitFor({ state: "hidden" });

    standby("account erase --confirm bob");
    await sees("#problem", "erased");
    await page.locator("main").waitFor({ state: "hidden" });
    assert.doesNotMatch((await page.textContent("body")) ?? "", /48\.000/);
  },
  { viewport: { width: 360, height: 640 } },
);
