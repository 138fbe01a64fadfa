// Seeing a share and what has left, and ending it.

import assert from "node:assert/strict";
import { importHours, standby, visit } from "./harness.js";

importHours(24, () => 2);
await visit(
  async (page, sees) => {
    await sees("#count", "24");
    assert(await page.isHidden("#sharing"));
    standby("service add bills --kind billing");
    standby("share add bills --from 2024");
    await sees("#shares", "Messages delivered: 1.");
    await sees("#shares", "What leaves: Your name");
    await page.getByText("What has left for bills").click();
    await sees("#shares li", '"drawn":48');
    assert(await page.evaluate("document.documentElement.scrollWidth <= innerWidth"));

    page.once("dialog", (question) => void question.accept());
    await page.getByRole("button", { name: "End the share with bills" }).click();
    await sees("#share-note", "Nothing more goes to bills");
    await sees("#shares", "It keeps: The figures");
    assert.equal(JSON.parse(standby("share list --json")).shares[0].state, "ended");
  },
  { viewport: { width: 360, height: 640 } },
);
