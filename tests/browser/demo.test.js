// The demo's page in a real browser, against the real binary.

import assert from "node:assert/strict";
import { after, before, test } from "node:test";

import { launchBrowser, startMasthead } from "./harness.js";

const DESKTOP = { width: 1440, height: 900 };
const PHONE = { width: 360, height: 740 };

/** @type {import("playwright-core").Browser} */
let browser;
/** @type {Awaited<ReturnType<typeof startMasthead>>} */
let demo;

before(async () => {
  demo = await startMasthead("demo", "--listen", "127.0.0.1:0");
  browser = await launchBrowser();
});

after(async () => {
  await browser?.close();
  await demo?.stop();
});

/**
 * Opens the front page, and fails the test on any error in it or request to another origin.
 * @param {import("node:test").TestContext} context
 * @param {{width: number, height: number}} viewport
 */
async function open(context, viewport = DESKTOP) {
  const page = await browser.newPage({ viewport });
  /** @type {string[]} */
  const faults = [];
  page.on("pageerror", (error) => faults.push(error.message));
  page.on("console", (message) => message.type() === "error" && faults.push(message.text()));
  page.on("request", (request) => request.url().startsWith(demo.url) || faults.push(request.url()));
  context.after(async () => {
    await page.close();
    assert.deepEqual(faults, []);
  });
  await page.goto(demo.url);
  await page.locator("article").nth(6).waitFor();
  return page;
}

test("a click is counted by the server, once", async (context) => {
  const page = await open(context);
  await page.getByLabel("Hold the page").check();
  const story = page.locator("article").nth(1);
  await story.click();
  await story.getByText("Your click was counted").waitFor();
  assert.ok((await page.getByRole("status").innerText()).includes(await story.locator("h2").innerText()));
  await story.click();
  await page.getByRole("status").getByText("already has that click").waitFor();
});

test("the keyboard alone can switch to the editors' order and click a story", async (context) => {
  const page = await open(context);
  // Past the link to the console, to the choice of order.
  for (const key of ["Tab", "Tab"]) await page.keyboard.press(key);
  const ranked = page.waitForResponse("**/v1/rank");
  await page.keyboard.press("ArrowRight");
  const [lead] = (await (await ranked).json()).modules[0].items;
  await page.locator(`article:first-child[data-item="${lead.id}"]`).waitFor();
  await page.locator("article").last().getByText("Editors’ no. 7").waitFor();
  await page.locator("article").first().getByText(/Editors’ no. 1\b/).waitFor();
  for (const key of ["Tab", "Tab", "Enter"]) await page.keyboard.press(key);
  await page.locator("article").first().getByText("Your click was counted").waitFor();
});

test("a title is shown as text, whatever it holds", async (context) => {
  const page = await open(context);
  const title = "<b>Fish</b> & chips";
  await page.route("**/v1/rank", async (route) => {
    const reply = await (await route.fetch()).json();
    reply.modules[0].items[0].title = title;
    await route.fulfill({ json: reply });
  });
  await page.getByLabel("Random").check();
  await page.getByRole("button", { name: title }).waitFor();
  assert.equal(await page.locator("article b").count(), 0);
});

test("a phone shows the verdict, three lines and that readers are simulated, with no sideways scrolling", async (context) => {
  const page = await open(context, PHONE);
  await page.getByText(/Masthead has won [\d,]+ more clicks/).waitFor({ timeout: 90_000 });
  await page.locator("#chart polyline").nth(2).waitFor({ state: "attached" });
  assert.ok(await page.getByText("Simulated readers").isVisible());
  assert.equal(await page.evaluate(() => document.documentElement.scrollWidth), PHONE.width);
});

test("the page says so when the server has stopped", async () => {
  const page = await browser.newPage();
  await page.goto(demo.url);
  await page.locator("article").first().waitFor();
  await demo.stop();
  await page.getByRole("status").getByText("not answering").waitFor();
});
