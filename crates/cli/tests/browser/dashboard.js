// Drives the dashboard of a user with no readings. The end-to-end tests run it, with the link on
// standard input and as arguments the `standby` binary and the UCI file.

import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { existsSync, readFileSync } from "node:fs";
import { delimiter, join } from "node:path";
import { chromium } from "playwright-core";

const [standby, uci] = process.argv.slice(2);
const link = readFileSync(0, "utf8").trim();
const onPath = (process.env.PATH ?? "").split(delimiter).map((dir) => join(dir, "chromium"));
const browser = await chromium.launch({
  executablePath: process.env.CHROMIUM ?? onPath.find(existsSync),
  args: ["--disable-quic", "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"],
});
try {
  const page = await browser.newPage({ locale: "en-GB", timezoneId: "UTC" });
  page.setDefaultTimeout(90_000);
  /** @type {string[]} */
  const faults = [];
  page.on("pageerror", (error) => faults.push(error.message));
  page.on("console", (message) => message.type() === "error" && faults.push(message.text()));
  page.on("request", (sent) => sent.url().startsWith(new URL(link).origin) || faults.push(sent.url()));
  /** @type {(selector: string, text: string | RegExp) => Promise<void>} */
  const sees = (selector, text) => page.locator(selector, { hasText: text }).waitFor();

  await page.goto(link);
  await sees("#empty", "No readings yet");
  await sees("#badge", "Simulation");
  await sees("#claims", /Measurement[0-9a-f]{64}/);

  execFileSync(standby, ["import", uci]);
  await sees("#mean", "0.742 kW");
  await sees("#count", "3,285");
  assert.equal(await page.locator("#rows tr").count(), 3);

  const box = await page.locator(".u-over").boundingBox();
  assert(box);
  await page.mouse.move(box.x + box.width * 0.5, box.y + 50);
  await page.mouse.down();
  await page.mouse.move(box.x + box.width * 0.75, box.y + 50, { steps: 4 });
  await page.mouse.up();
  await sees("#count", /^8[12]\d$/);
  await page.fill("#from", "2010-07-16");
  await page.fill("#to", "2010-07-16");
  await sees("#count", "1,440");
  await page.getByRole("button", { name: "All" }).click();
  await sees("#count", "3,285");

  await page.getByLabel("Threshold").fill("7.5");
  await page.getByRole("button", { name: "Add" }).click();
  await sees("#alarms li", "Power above 7.5 kW");
  await sees("#live", "Live");
  const device = "<img src=x onerror=alert(1)>";
  execFileSync(standby, ["meter"], { input: JSON.stringify({ power: 9, device }) });
  await sees("#crossings li.fresh", `Power above 7.5 kW: 9.000 kW on ${device}`);
  assert.equal(await page.locator("img").count(), 0);
  await page.getByRole("button", { name: "Remove Power above 7.5 kW" }).click();
  await page.locator("#alarms li").waitFor({ state: "detached" });
  assert.equal(execFileSync(standby, ["alarm", "--json"], { encoding: "utf8" }), "[]\n");

  await page.setViewportSize({ width: 360, height: 740 });
  await page.waitForFunction("document.querySelector('.uplot').clientWidth < 360");
  assert.equal(await page.evaluate("document.documentElement.scrollWidth"), 360);
  assert.deepEqual(faults, []);

  await page.goto(new URL(link).origin);
  await sees("#problem", "Open the whole link");
} finally {
  await browser.close();
}
