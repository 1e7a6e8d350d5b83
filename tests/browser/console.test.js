// The console in a real browser: a newsroom's first ten minutes, and an editor's day.

import assert from "node:assert/strict";
import { after, before, test } from "node:test";

import { launchBrowser, openTab, publish, serve, until } from "./harness.js";

const MARKUP = `<img src=x onerror="alert(1)"> & <b>bold</b>`;
const TITLES = ["Bridge reopens", "Cup final", MARKUP];
const RSS = `<rss version="2.0"><channel>${TITLES.map((title, at) => `<item><title><![CDATA[${title}]]></title><link>/${at}</link></item>`).join("")}</channel></rss>`;

let browser;
before(async () => (browser = await launchBrowser()));
after(() => browser.close());

async function signIn(page, url, name, password) {
  await page.goto(`${url}/console`);
  await page.getByLabel("Name").fill(name);
  await page.getByLabel("Password").fill(password);
  await page.keyboard.press("Enter");
  await page.getByRole("link", { name: "Health" }).waitFor();
}

const press = (page, name) => page.getByRole("button", { name, exact: true }).first().click();
const follow = (page, name) => page.getByRole("link", { name, exact: true }).click();

test("from a feed to a reordered page, an editor's pin, a click, and that click in the console", async (t) => {
  const [masthead, site, page] = [await serve(t), await publish(t, { "/feed": RSS }), await openTab(t, browser, { timezoneId: "Asia/Tokyo" })];
  await signIn(page, masthead.url, "admin", masthead.key);
  await press(page, "Make the module");
  await page.getByLabel("Address of an RSS or Atom feed").fill(`${site.url}/feed`);
  await press(page, "Add the feed");
  await page.getByText("only an admin can allow").waitFor();
  await page.getByLabel("own network").check();
  await press(page, "Add the feed");
  await page.getByText("3 stories at").waitFor();
  await press(page, "Open it to browsers");
  await page.getByRole("button", { name: "Close it to browsers" }).waitFor();
  const [tag, attribute] = await page.locator("pre").allTextContents();
  const teasers = TITLES.map((_, at) => `<li><a href="/${at}">Story ${at}</a></li>`).join("");
  site.pages["/"] = `${tag.replace("async", 'async data-patience="60000"')}<ul ${attribute}>${teasers}</ul>`;

  await follow(page, "Stories");
  await page.getByText("Asia/Tokyo").waitFor();
  await page.getByRole("button", { name: `Pin ${MARKUP}` }).first().press("Enter");
  await page.getByText("no price until").waitFor();
  await page.getByRole("dialog").getByRole("button", { name: "Pin" }).press("Enter");
  await page.getByText("An editor put it here").waitFor();
  assert.equal(await page.locator(":focus").textContent(), "Unpin");

  const reader = await openTab(t, browser);
  await reader.goto(site.url);
  await until(() => reader.locator("li").first().textContent(), (text) => text === "Story 2");
  await reader.getByText("Story 2").click();
  await until(masthead.report, ({ clicks }) => clicks === 1);
  await page.reload();
  await press(page, MARKUP);
  await page.getByText("1 click from 1 showing").waitFor();
  await page.getByRole("img", { name: "Its click rate" }).waitFor();
  assert.equal(await page.locator("main img, dialog img, main b:text('bold')").count(), 0);
  await page.keyboard.press("Escape");
  await follow(page, "Health");
  await page.getByText("Learning", { exact: true }).waitFor();
  await masthead.stop();
  await follow(page, "Modules");
  await page.getByText("The server cannot be reached").waitFor();
});

test("an editor on a phone edits, tests headlines, pulls and undoes, under their own name and in the site's time", async (t) => {
  const [masthead, admin] = [await serve(t), await openTab(t, browser)];
  await masthead.api("modules/front/items", TITLES.map((title, at) => ({ id: `https://news.example/?p=${at}`, title })));
  await masthead.api("site", { time_zone: "America/New_York" }, "PATCH");
  await signIn(admin, masthead.url, "admin", masthead.key);
  await follow(admin, "Access");
  await press(admin, "Add an account");
  await admin.getByLabel("Name").fill("night desk");
  await admin.getByLabel("Password").fill("a long enough password");
  await press(admin, "Add");
  await admin.getByRole("cell", { name: "night desk", exact: true }).waitFor();
  await press(admin, "Make a key");
  await admin.getByLabel("Name").fill("web");
  await press(admin, "Make");
  assert.match(await admin.locator("dialog pre").textContent(), /^mh_/);

  const page = await openTab(t, browser, { viewport: { width: 360, height: 740 }, timezoneId: "Europe/Oslo" });
  const item = async () => (await masthead.api("modules/front/items")).find(({ id }) => id.endsWith("=1"));
  await signIn(page, masthead.url, "night desk", "a long enough password");
  await follow(page, "front");
  await press(page, "Cup final");
  await press(page, "Edit");
  await page.getByLabel("Ends").fill("2099-07-01T12:00");
  await press(page, "Save");
  await until(item, ({ ends }) => ends === "2099-07-01T16:00:00Z");
  await page.getByText("Saved").waitFor();
  await press(page, "Cup final");
  await press(page, "Test headlines");
  await page.getByLabel("one a line").fill("Cup final\nWho won the cup?");
  await press(page, "Save");
  await page.getByText("2 headlines").first().waitFor();

  await press(page, "Pull Cup final");
  await press(page, "Pull");
  await page.getByText("Pulled").waitFor();
  await press(page, "Undo");
  await follow(page, "Rules");
  await page.getByText(/added by night desk at .*, undone by night desk/).waitFor();
  for (const tab of ["Stories", "Readers", "Results", "Trade-off", "Set-up"]) {
    await follow(page, tab);
    await page.locator(`.tabs [aria-current]:text("${tab}")`).waitFor();
    assert.equal(await page.evaluate(() => document.documentElement.scrollWidth), 360, tab);
  }
  await follow(page, "Settings");
  await press(page, "Sign out");
  await page.getByRole("heading", { name: "Sign in" }).waitFor();
});
