// A site behind nginx, which caches its page and is the proxy in front of Masthead.

import assert from "node:assert/strict";
import { spawn } from "node:child_process";
import { once } from "node:events";
import { mkdtemp, rm, writeFile } from "node:fs/promises";
import { createServer } from "node:net";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { test } from "node:test";

import { launchBrowser, openTab, publish, serve, until } from "./harness.js";

const IDS = ["a", "b", "c", "d"];
const READERS = 30;

async function startNginx(t, site, masthead) {
  const [folder, probe] = [await mkdtemp(join(tmpdir(), "masthead-nginx-")), createServer().listen(0, "127.0.0.1")];
  await once(probe, "listening");
  const address = `127.0.0.1:${probe.address().port}`;
  await once(probe.close(), "close");
  const temporary = ["client_body", "proxy", "fastcgi", "uwsgi", "scgi"].map((kind) => `${kind}_temp_path ${kind};`).join(" ");
  const config = `daemon off; master_process off; pid nginx.pid; events {} http {
    access_log off; ${temporary} proxy_cache_path cache keys_zone=pages:1m; proxy_cache pages; proxy_cache_valid 1h;
    server {
      listen ${address};
      location / { proxy_pass ${site.url}; }
      location /masthead/ { proxy_pass ${masthead.url}/; proxy_set_header X-Forwarded-For $proxy_add_x_forwarded_for; }
    }
  }`;
  await writeFile(join(folder, "nginx.conf"), config);
  const nginx = spawn("nginx", ["-p", folder, "-c", "nginx.conf", "-e", "stderr"], { stdio: "inherit", env: { PATH: `${process.env.PATH}:/usr/sbin` } });
  t.after(() => (nginx.kill(), once(nginx, "exit").then(() => rm(folder, { recursive: true }))));
  await until(() => fetch(`http://${address}/masthead/readyz`).then(({ ok }) => ok, () => false), Boolean);
  return `http://${address}`;
}

test("each reader of one cached page is a visit of their own, and their clicks lift a story to the top", async (t) => {
  const browser = await launchBrowser();
  const masthead = await serve(t, "modules.front.public = true\nepoch = '100ms'\nbuckets = { editorial.share = 0, random.share = 0 }");
  await masthead.api("modules/front/items", IDS.map((id) => ({ id, url: `/${id}` })));
  const teasers = IDS.map((id) => `<li><a href="/${id}">${id}</a></li>`).join("");
  const html = `<script async src="/masthead/masthead.js" data-patience="60000"></script><ol data-masthead-module="front">${teasers}</ol>`;
  const site = await publish(t, { "/": html });
  const [url, page] = [await startNginx(t, site, masthead), await openTab(t, browser)];
  t.after(() => browser.close());

  const leads = [];
  for (let reader = 1; reader <= READERS; reader++) {
    // As a CDN in front of nginx would say.
    await page.setExtraHTTPHeaders({ "X-Forwarded-For": `192.0.2.${reader}` });
    await Promise.all([page.waitForResponse("**/v1/events"), page.goto(url)]);
    leads.push(await page.locator("li").first().textContent());
    if (reader % 2) await page.getByText("d").click();
  }
  const report = await until(masthead.report, ({ showings }) => showings === READERS * IDS.length);
  assert.deepEqual([report.visits, report.items.map(({ clicks }) => clicks)], [READERS, [0, 0, 0, READERS / 2]]);
  assert.deepEqual([site.requests.filter((path) => path === "/").length, leads.slice(-5).join("")], [1, "ddddd"]);

  await page.goto(`${url}/masthead/console#/health`);
  await page.getByLabel("Name").fill("admin");
  await page.getByLabel("Password").fill(masthead.key);
  await page.keyboard.press("Enter");
  await page.getByText("Learning", { exact: true }).waitFor();
  assert.equal((await fetch(`${url}/masthead/v1/health`)).status, 401);
});
