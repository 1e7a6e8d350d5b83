// The browser script in a real browser, on a site of another origin that has a strict content security policy.

import assert from "node:assert/strict";
import { after, before, test } from "node:test";
import { setTimeout as sleep } from "node:timers/promises";
import { gzipSync } from "node:zlib";

import { launchBrowser, openTab, publish, serve, until } from "./harness.js";

const IDS = ["a", "b", "c", "d"];
const MARKUP = `<img src=x onerror="alert(1)"></a><script>alert(2)</script>`;
const EDITORS_ONLY = "buckets = { editorial.share = 1, random.share = 0 }";

let browser;
before(async () => (browser = await launchBrowser()));
after(() => browser.close());

const teaser = (id, attributes = "") => `<li ${attributes}><a href="/${id}">${id}</a></li>`;
const list = (ids) => `<ol data-masthead-module="front">${ids.map((id) => teaser(id)).join("")}</ol>`;
const order = (page) => page.locator("li:visible").allTextContents();

/** A patience of a minute keeps a busy test machine from being taken for a slow server. */
async function setUp(t, body, { config = "", tag = 'data-patience="60000"' } = {}) {
  const masthead = await serve(t, `modules.front.public = true\n${config}`);
  await masthead.api("modules/front/items", IDS.map((id) => ({ id, url: `/${id}`, title: `${id} ${MARKUP}`, text: `About ${id}` })));
  const head = `<!doctype html><link rel="stylesheet" href="/site.css"><script async src="${masthead.url}/masthead.js" ${tag}></script>`;
  const policy = `default-src 'none'; style-src 'self'; script-src ${masthead.url}; connect-src ${masthead.url}; require-trusted-types-for 'script'`;
  const pages = { "/": head + body, "*": `${head}<p>The story</p>`, "/site.css": ".gap { height: 3000px }" };
  const site = await publish(t, pages, { "Content-Security-Policy": policy });
  const page = await openTab(t, browser);
  const pin = (item, slot = 1) => masthead.api("rules", { type: "pin", module: "front", item, slot });
  const open = () => Promise.all([page.waitForResponse("**/v1/rank"), page.goto(site.url)]).then(([reply]) => reply.request().postDataJSON());
  return { masthead, site, page, pin, open };
}

test("the script is under 4 kB gzipped", async (t) => {
  const script = await (await fetch(`${(await serve(t)).url}/masthead.js`)).bytes();
  assert.ok(gzipSync(script).length < 4000, `${gzipSync(script).length} bytes`);
});

test("a pin brings in a spare, a pull takes a story out, and what is unknown stays in its place", async (t) => {
  const body = `<ol data-masthead-module="front">${["a", "advert", "b"].map((id) => teaser(id)).join("")}${teaser("c", "hidden")}${teaser("d", "hidden")}</ol>`;
  const { masthead, page, pin, open } = await setUp(t, body, { config: EDITORS_ONLY });
  await pin("d");
  await masthead.api("rules", { type: "pull", item: "a" });
  await open();
  await until(() => order(page), (ids) => ids.join() === "d,advert,b");
  const report = await until(masthead.report, ({ showings }) => showings === 2);
  assert.deepEqual(report.items.map(({ showings }) => showings), [0, 1, 0, 1]);
});

test("a real page's wrappers, bylines, repeats and slips do no harm", async (t) => {
  const card = (id) => `<li><a href="/section">Section news</a><h3><a href="/${id}">${id}</a></h3></li>`;
  const body = `<section data-masthead-module="front"><h2><a href="/all">All</a></h2><ul>${["a", "b", "c"].map(card).join("")}</ul></section>
    <ol data-masthead-module="side">${["b", "c", "d"].map((id) => teaser(id)).join("")}</ol><ol data-masthead-module="slip">${teaser("a")}</ol>`;
  const { masthead, page, open } = await setUp(t, body, { config: `${EDITORS_ONLY}\nmodules.side = { public = true, pool = "front" }` });
  await masthead.api("rules", { type: "pull", item: "a" });
  await masthead.api("modules/front/items", [{ id: "a", ends: "2001-01-01T00:00:00Z" }]);
  await open();
  await until(() => page.locator("h3, ol li").allTextContents(), (ids) => ids.join() === "b,c,d,b,c,a");
  await page.getByText("Section news").first().click();
  assert.equal((await until(masthead.report, (report) => report.clicks_other === 1)).clicks, 0);
});

test("only slots that come into view count, and every way of following a link is a click", async (t) => {
  const body = `<a href="#top">elsewhere</a><ol data-masthead-module="front">${teaser("a")}${teaser("b")}<div class="gap"></div>${teaser("c")}${teaser("d")}</ol>`;
  const { masthead, page, open } = await setUp(t, body, { config: EDITORS_ONLY });
  await open();
  await until(masthead.report, ({ showings }) => showings === 2);
  await sleep(1000);
  assert.equal((await masthead.report()).showings, 2);
  await page.getByText("d", { exact: true }).scrollIntoViewIfNeeded();
  await until(masthead.report, ({ showings }) => showings === 4);

  await page.getByText("d", { exact: true }).click({ button: "right" });
  await page.getByText("c", { exact: true }).click({ button: "middle" });
  await page.getByText("elsewhere").click();
  await page.getByText("a", { exact: true }).press("Enter");
  const report = await until(masthead.report, (report) => report.clicks === 2 && report.clicks_other === 1);
  assert.deepEqual(report.items.map(({ clicks }) => clicks), [1, 0, 1, 0]);
});

test("seconds on the next page are reported with nothing stored, and an id is kept only while there is consent", async (t) => {
  const { masthead, site, page, open } = await setUp(t, list(IDS), { tag: 'data-patience="60000" data-seconds' });
  const stored = async () => [await page.evaluate(() => localStorage.length + sessionStorage.length), (await page.context().cookies()).length];
  assert.equal((await open()).user.id, undefined);
  await until(masthead.report, ({ showings }) => showings === 4);
  await page.getByText("b", { exact: true }).click();
  await page.waitForURL(`${site.url}/b`);
  await sleep(2000);
  await open();
  const report = await until(masthead.report, ({ outcomes }) => outcomes === 1);
  assert.ok(report.buckets.some((bucket) => bucket.outcome_totals.seconds >= 2));
  assert.deepEqual(await stored(), [0, 0]);

  const consent = (answer) => page.evaluate((answer) => (document.documentElement.dataset.mastheadConsent = answer), answer);
  await consent("true");
  await open();
  const id = await until(() => page.evaluate(() => localStorage.getItem("masthead-visitor")), Boolean);
  assert.equal((await open()).user.id, id);
  await consent("false");
  assert.deepEqual([await stored(), (await open()).user.id], [[0, 0], undefined]);
});

test("a headline full of HTML stays text in a template, and as a variant in the page's own markup", async (t) => {
  const template = `<template><li><a data-masthead-field="url title"></a><img data-masthead-field="image"><p data-masthead-field="summary"></p></li></template>`;
  const { masthead, site, page, pin, open } = await setUp(t, `<ol data-masthead-module="front">${template}${teaser("fallback")}</ol>`);
  await pin("c");
  await open();
  await until(() => order(page), (texts) => texts.join() === `c ${MARKUP}About c`);
  assert.deepEqual([await page.locator("ol img, ol script").count(), await page.locator("ol a").getAttribute("href")], [0, "/c"]);

  await masthead.api("modules/front/items", [{ id: "c", variants: ["1", "2"].map((id) => ({ id, title: MARKUP })) }]);
  site.pages["/"] = site.pages["/"].replace(/<ol.*/, `<ol data-masthead-module="front"><li><a href="/c"><b>1</b><h2>The <em>old</em> headline</h2></a></li></ol>`);
  await open();
  await until(() => order(page), (texts) => texts.join() === `1${MARKUP}`);
});

test("with the server slow or stopped, the editors' order stays, nothing shifts and nothing is counted", async (t) => {
  const { masthead, site, page, pin } = await setUp(t, `<h1>News</h1>${list(IDS)}<p>Foot</p>`, { tag: "" });
  await pin("d");
  const script = await (await fetch(`${masthead.url}/masthead.js`)).text();
  const staysAsItWas = async () => {
    await Promise.all([page.waitForEvent("console", (message) => message.text().includes("left the editors' order")), page.goto(site.url)]);
    await sleep(1000);
    const shifts = await page.evaluate(() => {
      const observer = new PerformanceObserver(() => {});
      observer.observe({ type: "layout-shift", buffered: true });
      return observer.takeRecords().length;
    });
    assert.deepEqual([await order(page), shifts], [IDS, 0]);
  };
  await page.route("**/v1/rank", (route) => sleep(2000).then(() => route.continue()));
  await staysAsItWas();
  const { visits, showings } = await masthead.report();
  assert.deepEqual([visits, showings], [1, 0]);

  await masthead.stop();
  // As from the browser's cache.
  await page.route("**/masthead.js", (route) => route.fulfill({ body: script, contentType: "text/javascript" }));
  await staysAsItWas();
});
