// Times each page of a running server's console in headless Chromium, from its link being followed to its being painted.
//
//   node bench/console.js URL ADMIN_KEY

import { launchBrowser } from "../tests/browser/harness.js";

const TABS = ["stories", "readers", "results", "rules", "trade-off", "set-up"];
const ROUTES = [...TABS.map((tab) => `modules/front/${tab}`), "", "health", "models", "access", "settings"];
const ROUNDS = 7;

/** @type {(route: string) => Promise<number>} */
const millisecondsToDraw = (route) => new Promise((resolve) => {
  const started = performance.now();
  const observer = new MutationObserver(() => {
    observer.disconnect();
    requestAnimationFrame(() => setTimeout(() => resolve(performance.now() - started)));
  });
  observer.observe(document.getElementsByTagName("main")[0], { childList: true });
  location.hash = `#/${route}`;
});

const [[url, key], browser] = [process.argv.slice(2), await launchBrowser()];
const page = await browser.newPage();
await page.goto(`${url}/console`);
await page.getByLabel("Name").fill("admin");
await page.getByLabel("Password").fill(key);
await page.keyboard.press("Enter");
await page.getByRole("link", { name: "Health" }).waitFor();
const times = ROUTES.map(() => /** @type {number[]} */ ([]));
for (let round = 0; round < ROUNDS; round++) {
  for (const [at, route] of ROUTES.entries()) times[at].push(await page.evaluate(millisecondsToDraw, route));
}
times.forEach((own, at) => {
  own.sort((one, other) => one - other);
  console.log(`#/${ROUTES[at]}: median ${own[ROUNDS >> 1].toFixed(0)} ms, worst ${own[ROUNDS - 1].toFixed(0)} ms`);
});
await browser.close();
