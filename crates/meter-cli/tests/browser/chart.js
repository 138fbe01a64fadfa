// From an empty page to a chart, with the UCI household's readings.

import assert from "node:assert/strict";
import { link, rows, standby, visit } from "./harness.js";

await visit(async (page, sees) => {
  await sees("#empty", "No readings yet");
  await sees("#empty pre", `standby import readings.csv --profile ${process.env.STANDBY_PROFILE}`);
  await sees("#empty pre", `standby meter --profile ${process.env.STANDBY_PROFILE}`);

  standby(`import ${process.env.STANDBY_TEST_DATA}/meters/uci_household_2010-07.txt`);
  await sees("#mean", "0.742 kW");
  await sees("#count", "3,285");
  assert.equal((await rows(page)).length, 3);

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
  await page.fill("#from", "2010-07-17");
  await sees("#range-note", "The first day is after the last");

  await page.getByRole("button", { name: "Day" }).click();
  await page.selectOption("#period", "hour");
  await sees("#rows", "UTC");
  for (let click = 0; click < 30; click++) await page.click("#zoom-out");
  await sees("#count", "3,285");
  await sees("#caption", /^15 Jul 2010, 07:49 to 17 Jul 2010/);
  await page.click("#later");
  await page.locator("main[aria-busy=false]").waitFor();
  assert.equal((await rows(page)).length, 56);

  await page.locator("#zoom-in").focus();
  await page.keyboard.press("Shift+Tab");
  await page.keyboard.press("Shift+Tab");
  await sees("#chart-value", /^17 Jul 2010, 14:\d\d: mean \d\.\d{3} kW, from /);
  await page.keyboard.press("Home");
  const first = await page.innerText("#chart-value");
  await page.keyboard.press("ArrowRight");
  assert.match(first, /^15 Jul 2010, 07:49/);
  assert.notEqual(await page.innerText("#chart-value"), first);

  standby("meter", "9");
  await sees("#count", "3,286");
  assert.equal((await rows(page)).length, 57);
  const inkInTheMiddle = await page.locator("#chart canvas").evaluate((/** @type {HTMLCanvasElement} */ canvas) => {
    const pixels = canvas.getContext("2d")?.getImageData(canvas.width / 2, 0, 40, canvas.height).data ?? [];
    return [...pixels].filter((blue, at) => at % 4 === 2 && blue > pixels[at - 2] + 60).length;
  });
  assert.equal(inkInTheMiddle, 0);

  await page.goto(new URL(link).origin);
  await sees("#problem code", "standby dashboard");
  assert.doesNotMatch(await page.innerText("#problem"), /`/);
});
