// What a module has added, in a sentence.

import { faint, h } from "./dom.js";
import { about, counted, percent, signed, when } from "./format.js";

/** @import {Bucket, Lift, Report} from "./types.js" */

/**
 * Since the buckets last changed, which is what lifts are about.
 * @type {(bucket: Bucket) => number}
 */
export const testClicks = (bucket) => bucket.slots.reduce((sum, slot) => sum + slot.clicks, 0);

/**
 * A module may have waited long for its first visit. The report keeps two weeks of hours, so only a younger test can tell.
 * @type {(report: Report) => string}
 */
export function testSince({ test_since: since, buckets: [{ hours }] }) {
  return when(Math.max(Date.parse(since), hours.length > 0 && hours.length < 14 * 24 ? Date.parse(hours[0].from) : 0));
}

/** @type {(lift: Lift) => string} */
export const range = (lift) => `${signed(lift.low)} to ${signed(lift.high)}`;

/** @type {(report: Report) => HTMLElement} */
export function verdict(report) {
  const [main, editors] = [report.buckets[0], report.buckets.find((bucket) => bucket.policy === "editorial")];
  const { over_editorial: lift, over_random: overRandom } = main;
  const added = (/** @type {Lift} */ own) => counted(Number(Math.abs((testClicks(main) * own.lift) / (1 + own.lift)).toPrecision(2)), "click");
  const againstRandom = overRandom && ` Against a random order it is ${signed(overRandom.lift)} (${range(overRandom)}), or about ${added(overRandom)}.`;
  /** @type {(tone: string, headline: string, detail: string) => HTMLElement} */
  const say = (tone, headline, detail) => h("section", { class: `card verdict ${tone}` }, h("h2", {}, headline), faint(detail, againstRandom));
  if (!editors) return say("", "There is no editors’ order to compare with.", "The config gives the editorial bucket no visits.");
  if (!lift) {
    const progress = `${about(100 * editors.share)}% of visits get the editors’ order, for comparison. Those have had ${counted(testClicks(editors), "click")}`;
    return say("", "It is too early to say what Masthead adds.", `${progress}, and a first estimate takes 10 on each side.`);
  }
  const since = `since ${testSince(report)}`;
  if (lift.low <= 0 && lift.high >= 0) {
    return say("", "It is too early to tell Masthead from the editors’ order.", `The difference in clicks ${since} may be anything from ${range(lift)}.`);
  }
  const [tone, verb, comparison] = lift.lift > 0 ? ["good", "added", "more"] : ["bad", "lost", "fewer"];
  const headline = `Masthead has ${verb} about ${added(lift)}: ${percent(Math.abs(lift.lift))} ${comparison} than the editors’ order would have got.`;
  return say(tone, headline, `That is ${since}, and the true figure is very likely from ${range(lift)}.`);
}
