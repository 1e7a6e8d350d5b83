// The page's calls. `rank` and `click` are all that a real site needs; the scoreboard is the demo's own.

/**
 * @typedef {{id: string, title: string}} Teaser
 * @typedef {{visit: string, items: Teaser[]}} Slate
 * @typedef {{lift: number, low: number, high: number}} Lift
 * @typedef {{name: string, visits: number, clicks: number, over_editorial: Lift | null}} Bucket
 * @typedef {{id: string, text: string | null, features: Record<string, string>, estimate: number | null}} Story
 * @typedef {{time: string, rates: Record<string, number>}} Point
 * @typedef {{time: string, visitors: Record<string, string>, buckets: Bucket[], stories: Story[], points: Point[]}}
 *   Scoreboard
 */

const MODULE = "front";
const SLOTS = 7;

/**
 * Asks which stories to show a visitor.
 * @param {string} visitor An id that the server issued.
 * @returns {Promise<Slate>}
 */
export async function rank(visitor) {
  const reply = await call("/v1/rank", { modules: [{ id: MODULE, slots: SLOTS }], user: { id: visitor } });
  return { visit: reply.visit, items: reply.modules[0].items };
}

/**
 * Reports a click, and resolves once it is on disk.
 * @param {string} visit
 * @param {string} item
 * @returns {Promise<{accepted: number, duplicates: number}>}
 */
export function click(visit, item) {
  return call("/v1/events", [{ visit, type: "click", module: MODULE, item }]);
}

/** @returns {Promise<Scoreboard>} */
export function scoreboard() {
  return call("/demo/scoreboard");
}

/**
 * @param {string} path
 * @param {unknown} [body] If given, it is posted as JSON.
 * @returns {Promise<any>}
 */
async function call(path, body) {
  const post = { method: "POST", headers: { "Content-Type": "application/json" }, body: JSON.stringify(body) };
  const response = await fetch(path, body === undefined ? {} : post);
  if (!response.ok) throw new Error(`${path} answered ${response.status}`);
  return response.json();
}
