// Draws the page that the address names, and keeps it current.

import { Problem, getAll } from "./api.js";
import { empty, find, h, replace } from "./dom.js";
import { clock } from "./format.js";
import { messageOf } from "./forms.js";
import { access } from "./pages/access.js";
import { health } from "./pages/health.js";
import { home } from "./pages/home.js";
import { models } from "./pages/models.js";
import { readers } from "./pages/readers.js";
import { results } from "./pages/results.js";
import { rules } from "./pages/rules.js";
import { setUp } from "./pages/set-up.js";
import { settings } from "./pages/settings.js";
import { signIn } from "./pages/sign-in.js";
import { stories } from "./pages/stories.js";
import { tradeOff } from "./pages/trade-off.js";
import { isAdmin, linkTo, site } from "./site.js";

/** @import {Child} from "./dom.js" */
/** @typedef {{id: string, name: string, draw: (module: string) => Promise<Child>, isLive?: boolean}} Page */

const REFRESH_MS = 5000;
/** A page that is slow to draw rests this many times as long, so that an open console is never much of the server's work. */
const REST = 50;

/** @type {Page[]} */
const PAGES = [
  { id: "", name: "Modules", draw: home, isLive: true },
  { id: "health", name: "Health", draw: health, isLive: true },
  { id: "models", name: "Models", draw: models, isLive: true },
  { id: "access", name: "Access", draw: access },
  { id: "settings", name: "Settings", draw: settings },
];
/** @type {Page[]} */
const TABS = [
  { id: "stories", name: "Stories", draw: stories, isLive: true },
  { id: "readers", name: "Readers", draw: readers, isLive: true },
  { id: "results", name: "Results", draw: results, isLive: true },
  { id: "rules", name: "Rules", draw: rules },
  { id: "trade-off", name: "Trade-off", draw: tradeOff },
  { id: "set-up", name: "Set-up", draw: setUp, isLive: true },
];

const main = find("main");
let [drawings, timer] = [0, 0];

function route() {
  const [first = "", module = "", tab] = location.hash.split("/").slice(1).map(decodeURIComponent);
  const page = module ? TABS.find(({ id }) => id === tab) ?? TABS[0] : PAGES.find(({ id }) => id === first) ?? PAGES[0];
  return { module, page };
}

/** @type {(pages: Page[], current: Page, address: (page: Page) => string) => Child} */
const links = (pages, current, address) => pages.map((page) => h("a", { href: address(page), "aria-current": page === current && "page" }, page.name));

/** Gives what `main` is to hold, and the site's links. */
async function compose() {
  const [holder, { time, time_zone: zone }] = await getAll("session", "site");
  Object.assign(site, { holder, now: Date.parse(time), timeZone: zone ?? "UTC" });
  const { module, page } = route();
  document.title = [page.name, module, "Masthead"].filter(Boolean).join(" · ");
  const heading = module && [
    h("div", { class: "heading" }, h("h1", {}, module), h("span", { class: "faint" }, `${clock(site.now)} ${site.timeZone.replaceAll("_", " ")}`)),
    h("nav", { class: "tabs", "aria-label": "Module" }, links(TABS, page, ({ id }) => linkTo(module, id))),
  ];
  const content = await page.draw(module).catch((error) => {
    if (error instanceof Problem && error.status === 404) return empty(error.message, h("a", { href: "#/" }, "See the modules that there are"));
    throw error;
  });
  return [[heading, content], links(PAGES.filter(({ id }) => id !== "access" || isAdmin()), module ? PAGES[0] : page, ({ id }) => `#/${id}`)];
}

/** Whether a redrawing now would take something from under the editor's hands. */
const isBusy = () =>
  document.hidden || !getSelection()?.isCollapsed || document.querySelector("dialog, form[data-edited], details[open], main :is(input, select):focus, main :is(button, tbody):hover");

/** @type {(element: Element) => string} */
const identity = (element) => [element.closest("ol, table, nav")?.className, element.getAttribute("data-key") ?? element.ariaLabel ?? element.textContent].join();

/** @param {boolean} [isAsked] False for a refresh that nobody asked for, which gives way to the editor. */
async function draw(isAsked = true) {
  const [drawing, started, offline] = [++drawings, performance.now(), find("#offline")];
  clearTimeout(timer);
  try {
    const page = isAsked || !isBusy() ? await compose() : null;
    if (drawing !== drawings) return;
    if (page && (isAsked || !isBusy())) show(page[0], page[1]);
    if (page) offline.hidden = true;
  } catch (error) {
    if (drawing !== drawings) return;
    offline.hidden = error instanceof Problem && error.status === 401;
    if (offline.hidden) return show(signIn(), null), find("input").focus();
    replace(offline, `${messageOf(error)}. What you see may be out of date.`);
  }
  if (route().page.isLive || !offline.hidden) timer = setTimeout(draw, Math.max(REFRESH_MS, REST * Math.min(performance.now() - started, 1000)), false);
}

/**
 * The keyboard's focus, and how far a table is scrolled, stay as they were.
 * @type {(content: Child, navigation: Child) => void}
 */
function show(content, navigation) {
  const [focused, scrolled] = [document.activeElement, main.querySelector(".scrolls")?.scrollLeft ?? 0];
  const before = focused?.matches("main *, nav *") && identity(focused);
  replace(main, content);
  replace(find("#site"), navigation);
  main.querySelector(".scrolls")?.scrollTo(scrolled, 0);
  const controls = /** @type {HTMLElement[]} */ ([...document.querySelectorAll("a, button, input, select, [tabindex]")]);
  if (before) (controls.find((control) => identity(control) === before) ?? find("#toast button") ?? main).focus({ preventScroll: true });
}

site.redraw = () => draw();
addEventListener("hashchange", () => {
  document.querySelectorAll("dialog").forEach((dialog) => dialog.close());
  draw().then(() => scrollTo(0, 0));
});
draw();
