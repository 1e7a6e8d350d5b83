// A module's bucket test.

import { get, path } from "../api.js";
import { axis, chart, timeAxis } from "../charts.js";
import { card, empty, faint, h, table } from "../dom.js";
import { about, signed, when, whole } from "../format.js";
import { linkTo, site } from "../site.js";
import { range, testClicks, testSince, verdict } from "../verdict.js";

/** @import {Series} from "../charts.js" */
/** @import {Child} from "../dom.js" */
/** @import {Bucket, Lift, Report} from "../types.js" */

const HOUR = 3600e3;
/** A point is drawn from at least this many clicks, or it would be mostly noise. */
const CLICKS_A_POINT = 30;
const NAMES = new Map([["main", "Masthead"], ["editorial", "Editors’ order"], ["random", "Random order"]]);

/** @type {(bucket: Bucket) => string} */
const nameOf = (bucket) => NAMES.get(bucket.name) ?? bucket.name;

/**
 * It is coloured only once its interval has left zero.
 * @type {(lift: Lift | null) => Child}
 */
const liftCell = (lift) => lift ? [h("b", { class: lift.low > 0 ? "good" : lift.high < 0 ? "bad" : "" }, signed(lift.lift)), h("small", {}, ` ${range(lift)}`)] : "–";

/** @type {(id: string) => Promise<Child>} */
export async function results(id) {
  /** @type {Report} */
  const report = await get(path`modules/${id}/report`);
  if (report.visits === 0) return empty("There are no results yet", "They begin with the first visit.", h("a", { class: "button primary", href: linkTo(id, "set-up") }, "Put it on your page"));
  const buckets = report.buckets.filter((bucket) => bucket.policy && bucket.share > 0);
  const rows = buckets.map((own) => [[nameOf(own), faint(`${about(100 * own.share)}% of visits, by ${own.policy}`)], whole(testClicks(own)), liftCell(own.over_editorial), liftCell(own.over_random), liftCell(own.over_main)]);
  const segments = buckets[0].segments.filter((own) => own.visits > 0).map((own) => [`${own.model}: ${own.name}`, whole(own.clicks), liftCell(own.over_editorial), liftCell(own.over_random)]);
  const gaps = report.gaps.slice(-3).map(({ from, to }) => faint(`Clicks were missing from ${when(from)} ${to ? `to ${when(to)}` : "until now"}, and nothing was learnt from that time.`));
  const advice = "A figure is coloured once chance is ruled out, and you may look as often as you like. To try another policy, give it a bucket in the config.";
  return [
    verdict(report),
    card("Clicks over time", null, overTime(buckets), gaps),
    card(`Bucket test since ${testSince(report)}`, null, table(["Bucket", "#Clicks", "#Over editors", "#Over random", "#Over Masthead"], rows), faint(advice)),
    segments.length > 0 && card("Masthead in each segment", null, table(["Segment", "#Clicks", "#Over editors", "#Over random"], segments)),
  ];
}

/** @type {(buckets: Bucket[]) => HTMLElement} */
function overTime(buckets) {
  const series = buckets.map(seriesOf);
  const points = series.flatMap((own) => own.points);
  if (points.length === 0) return faint(`A bucket is drawn here once it has had ten minutes and ${CLICKS_A_POINT} clicks.`);
  const start = Math.min(...buckets.flatMap((bucket) => bucket.hours.slice(0, 1).map((hour) => Date.parse(hour.from))));
  return chart("Clicks per 100 visits", series, timeAxis(start, site.now), axis(0, Math.max(...points.map((point) => point.y)), about));
}

/** @type {(bucket: Bucket) => Series} */
function seriesOf(bucket) {
  const points = [];
  let [visits, clicks, moments] = [0, 0, 0];
  // In an hour that has just begun, many clicks are still on their way.
  for (const hour of bucket.hours.filter(({ from }) => Date.parse(from) + HOUR / 6 <= site.now)) {
    const middle = (Date.parse(hour.from) + Math.min(Date.parse(hour.from) + HOUR, site.now)) / 2;
    [visits, clicks, moments] = [visits + hour.visits, clicks + hour.clicks, moments + hour.visits * middle];
    if (clicks >= CLICKS_A_POINT && visits > 0) {
      points.push({ x: moments / visits, y: (100 * clicks) / visits });
      [visits, clicks, moments] = [0, 0, 0];
    }
  }
  return { name: nameOf(bucket), points };
}
