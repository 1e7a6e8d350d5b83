// Trading a few clicks for what follows them.

import { getAll, path, send } from "../api.js";
import { axis, chart } from "../charts.js";
import { card, empty, faint, h, replace } from "../dom.js";
import { about, percent, signed } from "../format.js";
import { action, form, labelled, toast } from "../forms.js";
import { mayEdit } from "../site.js";

/** @import {Child} from "../dom.js" */
/** @import {CurvePoint, Module} from "../types.js" */
/** @typedef {{outcome: string, curve: CurvePoint[]}} Offer */
/** @typedef {{bucket: string, outcome: string, fault: string | null}} Shaping */

/** @type {(id: string) => Promise<Child>} */
export async function tradeOff(id) {
  const own = path`modules/${id}`;
  const [module, offers, shapings] = /** @type {[Module, Offer[], Shaping[]]} */ (await getAll(own, `${own}/trade-offs`, `${own}/shaping`));
  const stop = mayEdit() && action("Stop trading", () => send("PATCH", own, { trade_off: null }));
  const current = module.trade_off && card(`In force: keep ${about(100 * module.trade_off.keep_clicks)}% of clicks, for the most ${module.trade_off.outcome}`, stop);
  const faults = shapings.map(({ bucket, fault }) => fault && h("p", { class: "complaint" }, `Bucket ${bucket} keeps its last plan: ${fault}`));
  const usable = offers.filter(({ curve }) => curve.length > 1 && curve[0].value > 0);
  const advice = offers.length
    ? `That takes recent visits, and a policy that ranks by click rates. This module’s is ${module.policy}.`
    : "Masthead can give up a few clicks for stories that are read longer. Add data-seconds to the script’s tag, on story pages too, and the choice appears here. Your servers can also send revenue or subscriptions.";
  return [current, faults, usable.length ? usable.map((offer) => slider(module, offer)) : empty("There is nothing to trade clicks for yet", advice)];
}

/** @type {(module: Module, offer: Offer) => HTMLElement} */
function slider(module, { outcome, curve }) {
  const [best] = curve;
  // A lower floor that changes nothing is no choice.
  const steps = curve.filter((point, at) => at === 0 || point.value > curve[at - 1].value * 1.0001);
  const points = steps.map((point) => ({ x: 1 - point.clicks / best.clicks, y: point.value / best.value - 1 }));
  const wanted = module.trade_off?.outcome === outcome ? module.trade_off.keep_clicks : 0.95;
  const [picture, words] = [h("div"), h("p", { class: "price", role: "status" })];
  const value = steps.filter((step) => step.keep_clicks >= wanted).length - 1;
  const control = h("input", { type: "range", name: "step", min: 0, max: steps.length - 1, value, oninput: () => draw() });
  const [across, up] = [points[points.length - 1].x, points[points.length - 1].y].map((most) => axis(0, most || 0.01, (share) => `${about(100 * share)}%`));
  const draw = () => {
    const [step, point] = [steps[control.valueAsNumber], points[control.valueAsNumber]];
    const series = [{ name: "What can be had", points }, { name: "Your choice", points: [point] }];
    control.ariaValueText = `Give up ${percent(point.x, 1)} of clicks for ${signed(point.y)} ${outcome}`;
    replace(picture, chart(`More ${outcome} (up) for fewer clicks (across)`, series, across, up));
    replace(words, `${control.ariaValueText}. In an hour that is about ${about(best.clicks - step.clicks)} fewer clicks, and ${about(step.value - best.value)} more ${outcome}.`);
  };
  draw();
  const save = async () => {
    await send("PATCH", path`modules/${module.id}`, { trade_off: { outcome, keep_clicks: steps[control.valueAsNumber].keep_clicks } });
    toast("It takes effect within five minutes");
  };
  const fields = [labelled("Clicks to give up", control), words];
  return card(`Clicks or ${outcome}`, null, picture, mayEdit() ? form("Use this", save, fields, faint("A change starts the comparison under Results afresh.")) : fields);
}
