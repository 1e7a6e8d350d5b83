// The browser script and the console in a real browser, against a real server on another origin.

import assert from "node:assert/strict";
import { once } from "node:events";
import { mkdtemp, readFile, rm, writeFile } from "node:fs/promises";
import { createServer } from "node:http";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { after, before, test } from "node:test";
import { setTimeout as sleep } from "node:timers/promises";

import { launchBrowser, startMasthead } from "./harness.js";

const CONFIG = `
modules.front = { public = true, wait_for_views = true }
buckets = { editorial.share = 0, random.share = 1 }`;
const IDS = ["a", "b", "c", "d", "e", "f", "g", "h"];
const MARKUP = "<img src=x onerror=alert(1)>";

let browser, masthead, site, folder, key;

async function api(path, body) {
  const request = { method: body ? "POST" : "GET", body: JSON.stringify(body), headers: { Authorization: `Bearer ${key}` } };
  return (await fetch(`${masthead.url}/v1/${path}`, request)).json();
}

async function reportOnce(ready) {
  for (let tries = 0; tries < 400; tries++, await sleep(50)) {
    const report = await api("modules/front/report");
    if (ready(report)) return report;
  }
  assert.fail("the events never arrived");
}

const frontPage = () => `http://127.0.0.1:${site.address().port}`;
const order = (page) => page.locator("li").allTextContents();

before(async () => {
  folder = await mkdtemp(join(tmpdir(), "masthead-"));
  await writeFile(join(folder, "masthead.toml"), CONFIG);
  const flags = ["--data", folder, "--config", join(folder, "masthead.toml"), "--listen", "127.0.0.1:0", "--seed", "1"];
  masthead = await startMasthead("serve", ...flags);
  key = (await readFile(join(folder, "admin.key"), "utf8")).trim();
  await api("modules/front/items", IDS.map((id) => ({ id, title: `${id} ${MARKUP}` })));
  const items = ["unknown", ...IDS].map((id) => `<li data-masthead-item="${id}"><a href="#${id}">${id}</a></li>`);
  const html = `<ol data-masthead-module="front">${items.join("")}</ol><a href="#away">away</a>
    <script src="${masthead.url}/masthead.js" defer></script>`;
  site = createServer((_, response) => response.setHeader("Content-Type", "text/html").end(html)).listen(0, "127.0.0.1");
  await once(site, "listening");
  browser = await launchBrowser();
});

after(async () => {
  await browser?.close();
  await masthead?.stop();
  site?.close();
  await rm(folder, { recursive: true });
});

test("the script reorders the page's own items, and its clicks show in the console as text", async () => {
  const page = await browser.newPage();
  await page.goto(frontPage());
  await reportOnce((report) => report.showings === IDS.length);
  const [first, ...ranked] = await order(page);
  assert.equal(first, "unknown");
  assert.notDeepEqual(ranked, IDS);
  assert.deepEqual(ranked.toSorted(), IDS);

  await page.getByText("c", { exact: true }).click();
  await page.getByText("away").click();
  const report = await reportOnce((report) => report.clicks === 1 && report.clicks_other === 1);
  assert.deepEqual(report.items.filter((item) => item.clicks).map((item) => item.id), ["c"]);

  await page.goto(`${masthead.url}/console`);
  for (const [typed, expected] of [["wrong", "the key is not known"], [key, `c ${MARKUP}`]]) {
    await page.getByLabel("key").fill(typed);
    await page.keyboard.press("Enter");
    await page.getByText(expected).waitFor();
  }
  const best = await page.locator("table").last().locator("td").allTextContents();
  assert.deepEqual(best.slice(0, 3), [`c ${MARKUP}`, "1", "1"]);
});

test("the editors' order stays when the server does not answer", async () => {
  const page = await browser.newPage();
  await page.route("**/v1/rank", () => {});
  const gaveUp = page.waitForEvent("console", (message) => message.text().includes("left the editors' order"));
  await page.goto(frontPage());
  await gaveUp;
  assert.deepEqual(await order(page), ["unknown", ...IDS]);
});
