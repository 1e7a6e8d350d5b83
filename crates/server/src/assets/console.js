// Shows each module's report. The key stays in this page's memory, and is never stored.

/**
 * @typedef {{lift: number, low: number, high: number}} Lift
 * @typedef {{name: string, policy: ?string, visits: number, clicks: number, over_random: ?Lift, over_editorial: ?Lift, over_main: ?Lift}} Bucket
 * @typedef {{id: string, title: ?string, showings: number, clicks: number, estimate: ?number, standard_deviation: ?number}} Item
 * @typedef {{visits: number, clicks: number, buckets: Bucket[], items: Item[]}} ModuleReport
 */

const REFRESH_MS = 3000;
const MOST_ITEMS = 100;
const percent = new Intl.NumberFormat(undefined, { style: "percent", minimumFractionDigits: 2 }).format;
const change = new Intl.NumberFormat(undefined, { style: "percent", signDisplay: "exceptZero" }).format;
const count = new Intl.NumberFormat().format;
const find = (/** @type {string} */ id) => /** @type {HTMLInputElement} */ (document.getElementById(id));

let chosen = "";
let timer = 0;

/**
 * Strings become text, never markup.
 * @param {string} tag
 * @param {...(string | Node)} children
 */
function make(tag, ...children) {
  const element = document.createElement(tag);
  element.append(...children);
  return element;
}

/**
 * @param {string[]} header
 * @param {string[][]} rows
 */
function table(header, rows) {
  const row = (/** @type {string} */ tag, /** @type {string[]} */ cells) => make("tr", ...cells.map((cell) => make(tag, cell)));
  const contents = make("table", make("thead", row("th", header)), make("tbody", ...rows.map((cells) => row("td", cells))));
  return Object.assign(make("div", contents), { className: "scroll" });
}

/** @param {string} path */
async function get(path) {
  const response = await fetch(`v1/${path}`, { headers: { Authorization: `Bearer ${find("key").value.trim()}` } });
  const reply = await response.json();
  if (!response.ok) throw new Error(reply.detail);
  return reply;
}

/** @param {ModuleReport} report */
function describe({ visits, clicks, buckets, items }) {
  const lift = (/** @type {?Lift} */ over) => (over ? `${change(over.lift)} (${change(over.low)} to ${change(over.high)})` : "–");
  const bucketRows = buckets.map((bucket) => [
    bucket.policy === bucket.name ? bucket.name : `${bucket.name} (${bucket.policy ?? "ended"})`,
    count(bucket.visits),
    count(bucket.clicks),
    lift(bucket.over_editorial),
    lift(bucket.over_random),
    lift(bucket.over_main),
  ]);
  const best = [...items].sort((a, b) => (b.estimate ?? 0) - (a.estimate ?? 0)).slice(0, MOST_ITEMS);
  const itemRows = best.map((item) => [
    item.title ?? item.id,
    count(item.showings),
    count(item.clicks),
    item.estimate === null ? "–" : `${percent(item.estimate)} ± ${percent(item.standard_deviation ?? 0)}`,
  ]);
  return [
    make("p", `${count(visits)} visits and ${count(clicks)} clicks so far.`),
    make("h2", "Buckets"),
    table(["Bucket", "Visits", "Clicks", "Over editors (95%)", "Over random (95%)", "Over main (95%)"], bucketRows),
    make("h2", best.length < items.length ? `The best ${best.length} of ${count(items.length)} live items` : "Live items"),
    table(["Item", "Showings", "Clicks", "Click rate in slot 1"], itemRows),
  ];
}

/** @param {string[]} ids */
function offer(ids) {
  const nav = find("modules");
  // Buttons are kept while the modules stay the same, so that a refresh does not take the keyboard's focus.
  if (JSON.stringify([...nav.children].map((button) => button.textContent)) !== JSON.stringify(ids)) {
    nav.replaceChildren(...ids.map((id) => Object.assign(make("button", id), { onclick: () => refresh(id) })));
  }
  [...nav.children].forEach((button, at) => button.setAttribute("aria-pressed", String(ids[at] === chosen)));
}

/** @param {string} module */
async function refresh(module) {
  chosen = module;
  /** @type {string[]} */
  let alarms;
  try {
    /** @type {[{id: string}[], {detail: string}[]]} */
    const [modules, raised] = await Promise.all([get("modules"), get("alarms")]);
    find("sign-in").hidden = true;
    alarms = raised.map((alarm) => alarm.detail);
    chosen ||= modules[0]?.id ?? "";
    offer(modules.map(({ id }) => id));
    const none = [make("p", "There are no modules yet. POST items to /v1/modules/front/items to make one.")];
    find("report").replaceChildren(...(chosen ? describe(await get(`modules/${encodeURIComponent(chosen)}/report`)) : none));
  } catch (error) {
    find("sign-in").hidden = false;
    alarms = [`Cannot read the report: ${/** @type {Error} */ (error).message}`];
  }
  find("alarms").replaceChildren(...alarms.map((alarm) => make("li", alarm)));
  clearTimeout(timer);
  timer = setTimeout(() => refresh(chosen), REFRESH_MS);
}

find("sign-in").addEventListener("submit", (event) => {
  event.preventDefault();
  refresh(chosen);
});
