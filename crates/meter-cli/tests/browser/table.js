// The table against `standby average`, with the London household's readings.

import assert from "node:assert/strict";
import { importHours, rows, standby, visit } from "./harness.js";

const zone = "Europe/London";
standby(`import ${process.env.STANDBY_TEST_DATA}/meters/lcl_MAC000002.csv`);
await visit(
  async (page, sees) => {
    await sees("#count", "3,996");
    await page.getByRole("button", { name: "Day" }).click();
    await sees("#count", /^48$/);
    assert.deepEqual((await rows(page)).map((row) => [row[0], row[4]]).at(-1), ["3 Jan 2013", "10.074"]);
    await sees("#rows-note", "Each row is a whole day");

    await page.getByRole("button", { name: "All" }).click();
    for (const period of ["day", "week", "month"]) {
      await page.selectOption("#period", period);
      await page.locator("main[aria-busy=false]").waitFor();
      /** @type {{ count: number, energy: number }[]} */
      const expected = JSON.parse(standby(`average --by ${period} --timezone ${zone} --json`));
      const energies = expected.filter((row) => row.count).map(({ energy }) => energy).reverse();
      const shown = (await rows(page)).map((row) => Number(row[4]));
      assert.equal(shown.length, energies.length);
      shown.forEach((energy, at) => assert(Math.abs(energy - energies[at]) < (energy < 100 ? 0.001 : 0.051)));
    }

    for (const sign of [-1, 1]) {
      await page.getByRole("button", { name: "kWh" }).click();
      const energies = (await rows(page)).map((row) => Number(row[4]));
      assert.deepEqual(energies, energies.toSorted((a, b) => sign * (a - b)));
    }
    await sees("th[aria-sort=ascending]", "kWh");

    importHours(4, () => 1, { start: Date.parse("2024-10-26T23:00Z") / 1000 });
    await page.selectOption("#period", "hour");
    await page.getByRole("button", { name: "Start" }).click();
    await sees("#rows tr", "27 Oct 2024, 01:00 BST");
    await sees("#rows tr", "27 Oct 2024, 01:00 GMT");
    await sees("#rows-note", "Only the last 750");
  },
  { timezoneId: zone },
);
