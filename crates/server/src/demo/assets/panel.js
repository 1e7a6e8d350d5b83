// Draws the results: the sentence, the chart and the table.

import { find, svg } from "./dom.js";

/** @import {Bucket, Point, Scoreboard} from "./api.js" */

/** Each bucket, and its label. */
const SERIES = { random: "Random", editorial: "Editors", main: "Masthead" };
/** The plot's edges, within the chart's view box. */
const PLOT = { left: 24, right: 270, top: 20, bottom: 252 };
const LABEL_HEIGHT = 15;

const WHOLE = new Intl.NumberFormat("en-GB", { maximumFractionDigits: 0 });
const CHANGE = new Intl.NumberFormat("en-GB", { style: "percent", signDisplay: "exceptZero" });
const MOMENT = new Intl.DateTimeFormat("en-GB", {
  day: "numeric",
  month: "short",
  hour: "2-digit",
  minute: "2-digit",
  timeZone: "UTC",
});

/** @param {Scoreboard} scoreboard */
export function drawPanel({ buckets, points }) {
  for (const { name, visits, clicks } of buckets) {
    const row = find(`tr[data-bucket="${name}"]`);
    find("td", row).textContent = WHOLE.format(visits);
    find("td + td", row).textContent = WHOLE.format(clicks);
  }
  if (points.length > 0) drawVerdict(buckets[0]);
  drawChart(points);
}

/** @param {Bucket} main */
function drawVerdict({ clicks, over_editorial: over }) {
  if (!over) return;
  const added = clicks - clicks / (1 + over.lift);
  const count = document.createElement(added < 0 ? "span" : "strong");
  count.textContent = `${WHOLE.format(Math.abs(added))} ${added < 0 ? "fewer" : "more"} clicks`;
  find("#verdict").replaceChildren("Masthead has won ", count, " than the editors’ order would have.");
  const range = `${CHANGE.format(over.low)} to ${CHANGE.format(over.high)}`;
  const caution = over.low < 0 && over.high > 0 ? " It is too early to tell them apart." : "";
  find("#interval").textContent = `That is ${CHANGE.format(over.lift)}, with a 95% interval of ${range}.${caution}`;
}

/** @param {Point[]} points */
function drawChart(points) {
  const [first, last] = [points[0], points.at(-1)];
  if (!last || last === first) return;
  const highest = 100 * Math.max(...points.flatMap((point) => Object.values(point.rates)));
  const step = highest > 12 ? 4 : 2;
  const steps = Math.max(1, Math.ceil(highest / step));
  /** @param {number} index Points are evenly spaced in time. */
  const x = (index) => PLOT.left + ((PLOT.right - PLOT.left) * index) / (points.length - 1);
  /** @param {number} clicks Per 100 visits. */
  const y = (clicks) => PLOT.bottom - ((PLOT.bottom - PLOT.top) * clicks) / (steps * step);

  const grid = Array.from({ length: steps + 1 }, (_, index) => index * step).flatMap((clicks) => [
    svg("line", { x1: PLOT.left, x2: PLOT.right, y1: y(clicks), y2: y(clicks) }),
    svg("text", { x: PLOT.left - 8, y: y(clicks), "text-anchor": "end" }, String(clicks)),
  ]);
  const times = [
    svg("text", { x: PLOT.left, y: PLOT.bottom + 16 }, MOMENT.format(new Date(first.time))),
    svg("text", { x: PLOT.right, y: PLOT.bottom + 16, "text-anchor": "end" }, MOMENT.format(new Date(last.time))),
  ];
  // From the lowest line up, each label is kept clear of the one below.
  let labelY = Infinity;
  const ascending = Object.entries(SERIES).sort(([a], [b]) => last.rates[a] - last.rates[b]);
  const lines = ascending.map(([bucket, label]) => {
    const latest = 100 * last.rates[bucket];
    labelY = Math.min(y(latest), labelY - LABEL_HEIGHT);
    return svg(
      "g",
      { "data-bucket": bucket },
      svg("polyline", { points: points.map(({ rates }, index) => `${x(index)},${y(100 * rates[bucket])}`).join(" ") }),
      svg("circle", { cx: PLOT.right, cy: y(latest), r: 3.5 }),
      svg("text", { x: PLOT.right + 10, y: labelY }, `${label} ${latest.toFixed(1)}`),
    );
  });
  find("#chart").replaceChildren(...grid, ...times, ...lines);
}
