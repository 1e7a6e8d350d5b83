// Starts the binary and the browser that the tests drive.

import { spawn } from "node:child_process";
import { once } from "node:events";
import { existsSync } from "node:fs";
import { mkdtemp, readFile, rm, writeFile } from "node:fs/promises";
import { createServer } from "node:http";
import { tmpdir } from "node:os";
import { delimiter, join } from "node:path";
import { createInterface } from "node:readline";
import { setTimeout as sleep } from "node:timers/promises";

import { chromium } from "playwright-core";

const BINARY = process.env.MASTHEAD ?? join(import.meta.dirname, "../../target/debug/masthead");

/** Launches `$CHROMIUM`, or else the `chromium` on the path. */
export function launchBrowser() {
  const onPath = (process.env.PATH ?? "").split(delimiter).map((folder) => join(folder, "chromium"));
  const executablePath = process.env.CHROMIUM ?? onPath.find(existsSync);
  if (!executablePath) throw new Error("there is no chromium on the PATH; set CHROMIUM to its path");
  // Playwright itself turns off background networking, component updates and sync.
  return chromium.launch({ executablePath, args: ["--disable-gpu", "--disable-quic"] });
}

/**
 * Runs the binary until it prints the address that it listens on.
 * @param {...string} commandLine
 */
export async function startMasthead(...commandLine) {
  const child = spawn(BINARY, commandLine, { stdio: ["ignore", "pipe", "inherit"] });
  await once(child, "spawn");
  const exited = once(child, "exit");
  for await (const line of createInterface(child.stdout)) {
    const url = line.match(/http:\/\/[\d.]+:\d+/)?.[0];
    if (url) return { url, stop: () => (child.kill(), exited) };
  }
  throw new Error(`${BINARY} ended without printing its address`);
}

/** A server on a new folder, which is stopped when the test ends. */
export async function serve(t, config = "") {
  const folder = await mkdtemp(join(tmpdir(), "masthead-"));
  await writeFile(join(folder, "masthead.toml"), config);
  const server = await startMasthead("serve", "--data", folder, "--config", join(folder, "masthead.toml"), "--listen", "127.0.0.1:0");
  t.after(() => server.stop().then(() => rm(folder, { recursive: true })));
  const key = (await readFile(join(folder, "admin.key"), "utf8")).trim();
  const api = async (path, body, method = body ? "POST" : "GET") => {
    const response = await fetch(`${server.url}/v1/${path}`, { method, body: JSON.stringify(body), headers: { Authorization: `Bearer ${key}` } });
    if (!response.ok) throw new Error(await response.text());
    return response.json().catch(() => null);
  };
  return { ...server, key, api, report: () => api("modules/front/report") };
}

/** A publisher's site, on another origin. `pages` may be changed while it runs. */
export async function publish(t, pages, headers = {}) {
  const site = { pages, requests: [] };
  const server = createServer((request, response) => {
    site.requests.push(request.url);
    const type = request.url.endsWith(".css") ? "text/css" : "text/html; charset=utf-8";
    response.writeHead(200, { "Content-Type": type, ...headers }).end(pages[request.url] ?? pages["*"] ?? "");
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  t.after(() => (server.closeAllConnections(), server.close()));
  return Object.assign(site, { url: `http://127.0.0.1:${server.address().port}` });
}

/** A tab in a browser profile of its own. The test fails if a script throws, or breaks the page's policy. */
export async function openTab(t, browser, options = {}) {
  const context = await browser.newContext(options);
  const [page, faults] = [await context.newPage(), []];
  page.on("pageerror", (error) => faults.push(error.stack));
  page.on("console", (message) => /Content Security Policy|Trusted/.test(message.text()) && faults.push(message.text()));
  t.after(async () => {
    await context.close();
    if (faults.length) throw new Error(faults.join("\n"));
  });
  return page;
}

/** Gives what `read` gives once `isReady` likes it. */
export async function until(read, isReady) {
  let latest;
  for (let tries = 0; tries < 400; tries++, await sleep(50)) {
    if (isReady((latest = await read()))) return latest;
  }
  throw new Error(`it never happened: ${JSON.stringify(latest).slice(0, 2000)}`);
}
