// The demo in a real browser.

import assert from "node:assert/strict";
import { test } from "node:test";

import { launchBrowser, openTab, startMasthead, until } from "./harness.js";

test("the console beside the paper shows a lift, and a pin there leads the paper", async (t) => {
  const [demo, browser] = [await startMasthead("demo", "--listen", "127.0.0.1:0"), await launchBrowser()];
  const page = await openTab(t, browser, { viewport: { width: 1500, height: 900 } });
  t.after(() => Promise.all([browser.close(), demo.stop()]));
  const desk = page.frameLocator("iframe");
  await page.goto(demo.url);
  await desk.getByText(/Masthead has added about [\d,]+ clicks/).waitFor({ timeout: 180000 });
  await until(async () => (await page.reload(), page.locator(".dateline").textContent()), (text) => text.includes("13:"));

  const last = desk.locator("tbody tr").nth(20);
  const title = await last.locator(".headline").textContent();
  await last.getByRole("button", { name: "Pin" }).click();
  await desk.getByText(/It costs about [\d,]+ clicks an hour/).waitFor();
  await desk.getByRole("dialog").getByRole("button", { name: "Pin" }).click();
  await desk.getByText("An editor put it here").waitFor();
  for (const [tab, sign] of [["Readers", "Who likes what"], ["Results", "Clicks per 100 visits"], ["Rules", "It costs about"], ["Trade-off", "more seconds"]]) {
    await desk.getByRole("link", { name: tab, exact: true }).click();
    await desk.getByText(sign).first().waitFor();
  }

  const lead = page.locator("article h2").first();
  await until(async () => (await page.reload(), await page.waitForTimeout(500), lead.textContent()), (text) => text === title);
  assert.equal(await page.locator("article:visible").count(), 7);
  await lead.click();
  await until(() => page.locator(".next article").count(), (count) => count === 3);
  assert.ok(!(await page.locator(".next h2").allTextContents()).includes(title));
});
