// Adding and removing alarms, and their crossings.

import assert from "node:assert/strict";
import { importHours, isInView, standby, visit } from "./harness.js";

/** @returns {number[]} */
const thresholds = () => JSON.parse(standby("alarm --json")).map((/** @type {{ threshold: number }} */ it) => it.threshold);

importHours(24, () => 1);
await visit(
  async (page, sees) => {
    for (const [typed, answer] of [
      ["2,5", "Added: Power above 2.5 kW"],
      ["2.5", "Power above 2.5 kW is already set"],
      ["1,000", "fraction or thousands"],
      ["2 kW", "as a number"],
      ["7.5", "Added: Power above 7.5 kW"],
      [" 8", "Added: Power above 8 kW"],
    ]) {
      await page.getByLabel("Threshold").clear();
      await page.getByLabel("Threshold").pressSequentially(typed);
      await page.getByRole("button", { name: "Add" }).click();
      await sees("#alarm-note", answer);
    }
    assert.deepEqual(thresholds(), [2.5, 7.5, 8]);

    await page.locator("#alarms").scrollIntoViewIfNeeded();
    const box = await page.getByRole("button", { name: "Remove Power above 2.5 kW" }).boundingBox();
    assert(box);
    await page.mouse.move(box.x + 5, box.y + 5);
    await page.mouse.down();
    await page.mouse.up();
    await sees("#alarm-note", "Removed: Power above 2.5 kW");
    await page.mouse.down({ clickCount: 2 });
    await page.mouse.up({ clickCount: 2 });
    await page.getByRole("button", { name: "Remove Power above 8 kW" }).click();
    await sees("#alarm-note", "Removed: Power above 8 kW");
    assert.deepEqual(thresholds(), [7.5]);

    await page.evaluate("scrollTo(0, 0)");
    const device = "<img src=x onerror=alert(1)>";
    standby("meter", JSON.stringify({ power: 9, device }));
    await sees("#news", "1 new crossing");
    assert.deepEqual([await isInView(page, "#news"), await isInView(page, "#crossings")], [true, false]);
    await page.click("#news");
    assert(await isInView(page, "#crossings"));
    await sees("#crossings li.fresh", `Power above 7.5 kW: 9.000 kW on ${device}`);
    assert.equal(await page.locator("img").count(), 0);
    assert(await page.isHidden("#news"));

    importHours(300, (hour) => (hour % 2) * 9);
    await sees("#crossings-note", "Only the last 100");
    assert.equal(await page.locator("#crossings li").count(), 100);
  },
  { viewport: { width: 360, height: 640 } },
);
