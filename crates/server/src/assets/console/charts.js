// Line charts, drawn at the width that they will have so that their text keeps its size.

import { find, h, svg } from "./dom.js";
import { clock, day } from "./format.js";

/** @typedef {{x: number, y: number, low?: number, high?: number}} Point */
/** @typedef {{name: string, points: Point[]}} Series */
/** @typedef {{from: number, to: number, ticks: number[], label: (value: number) => string}} Axis */

const HEIGHT = 220;
const [LEFT, RIGHT, TOP, BOTTOM] = [48, 22, 10, 26];
const HOUR = 3600e3;

/**
 * An axis with round ticks, that reaches at least from `from` to `to`.
 * @type {(from: number, to: number, label: (value: number) => string) => Axis}
 */
export function axis(from, to, label) {
  const rough = (to - from || 1) / 4;
  const unit = 10 ** Math.floor(Math.log10(rough));
  const step = unit * ([1, 2, 5].find((factor) => factor * unit >= rough) ?? 10);
  const [first, last] = [Math.floor(from / step), Math.max(Math.ceil(to / step), Math.floor(from / step) + 1)];
  const ticks = Array.from({ length: last - first + 1 }, (_, at) => Number(((first + at) * step).toPrecision(12)));
  return { from: first * step, to: last * step, ticks, label };
}

/** @type {(from: number, to: number) => Axis} */
export function timeAxis(from, to) {
  const step = HOUR * ([1 / 60, 1 / 12, 0.25, 0.5, 1, 2, 3, 6, 12].find((hours) => 5 * hours * HOUR >= to - from) ?? 24 * Math.ceil((to - from) / HOUR / 120));
  const first = Math.ceil(from / step);
  const ticks = Array.from({ length: Math.floor(to / step) - first + 1 }, (_, at) => (first + at) * step);
  return { from, to: Math.max(to, from + 1), ticks, label: step < 24 * HOUR ? clock : day };
}

/**
 * A point with a `low` and a `high` is drawn with its band. A series of one point is a dot.
 * @type {(caption: string, series: Series[], across: Axis, up: Axis, room?: Element) => HTMLElement}
 */
export function chart(caption, series, across, up, room = find("main")) {
  const width = Math.max(room.clientWidth - 72, 260);
  const x = (/** @type {number} */ value) => LEFT + ((value - across.from) / (across.to - across.from)) * (width - LEFT - RIGHT);
  const y = (/** @type {number} */ value) => HEIGHT - BOTTOM - ((value - up.from) / (up.to - up.from)) * (HEIGHT - TOP - BOTTOM);
  /** @type {(points: Point[], height: (point: Point) => number) => string} */
  const trace = (points, height) => points.map((point) => `${x(point.x)},${y(height(point))}`).join(" ");
  /** @type {(own: Series, at: number) => SVGElement} */
  const draw = ({ points }, at) => {
    const band = `${trace(points, (point) => point.high ?? point.y)} ${trace([...points].reverse(), (point) => point.low ?? point.y)}`;
    const dots = points.length === 1 && svg("circle", { cx: x(points[0].x), cy: y(points[0].y), r: 5 });
    return svg("g", { class: `series-${at % 5}` }, svg("polygon", { points: band }), svg("polyline", { points: trace(points, (point) => point.y) }), dots);
  };
  const picture = svg(
    "svg",
    { viewBox: `0 0 ${width} ${HEIGHT}`, role: "img", "aria-label": caption },
    up.ticks.map((tick) => [
      svg("line", { x1: LEFT, x2: width - RIGHT, y1: y(tick), y2: y(tick) }),
      svg("text", { x: LEFT - 6, y: y(tick) + 4, "text-anchor": "end" }, up.label(tick)),
    ]),
    across.ticks.map((tick) => svg("text", { x: x(tick), y: HEIGHT - 6, "text-anchor": "middle" }, across.label(tick))),
    series.map(draw),
  );
  const legend = series.length > 1 && series.map(({ name }, at) => h("span", { class: `key series-${at % 5}` }, name));
  return h("figure", { class: "chart" }, h("figcaption", {}, h("span", {}, caption), legend), picture);
}
