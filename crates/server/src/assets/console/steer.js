// Adding and ending rules, each with its price.

import { path, send } from "./api.js";
import { h, replace } from "./dom.js";
import { about, fromInput, percent } from "./format.js";
import { action, button, dialog, form, input, select, toast, valuesOf } from "./forms.js";
import { site } from "./site.js";

/** @import {Child} from "./dom.js" */
/** @import {Values} from "./forms.js" */
/** @import {Item, Price, Rule, RuleEntry} from "./types.js" */

const HOURS = [[1, "For an hour"], [3, "For 3 hours"], [6, "For 6 hours"], [24, "For a day"], [168, "For a week"], [0, "Until it is ended"]];
/** What an editor calls the end of a rule. */
const ENDINGS = new Map([["pin", "Unpin"], ["pull", "Put back"], ["boost", "End boost"]]);

/** @type {(item: Item | undefined, id?: string) => string} */
export const titleOf = (item, id = "") => item?.title || item?.id || id;

/** @type {(price: Price | null) => string} */
export function priceInWords(price) {
  if (!price) return "There is no price until the module has had visits.";
  const { clicks_an_hour: cost, low, high } = price;
  if (Math.max(-low, high) < 0.05) return "It costs next to nothing.";
  if (low < 0 && high > 0) return `It could cost up to ${about(high)} clicks an hour, or gain up to ${about(-low)}.`;
  const [least, most] = [Math.abs(low), Math.abs(high)].sort((one, other) => one - other);
  return `It ${cost > 0 ? "costs" : "gains"} about ${about(Math.abs(cost))} clicks an hour (${about(least)} to ${about(most)}).`;
}

/** @type {(conditions?: Record<string, unknown>) => string} */
const whose = (conditions = {}) =>
  Object.entries(conditions).map(([name, value]) => `${name} ${JSON.stringify(value).replace(/[{}[\]"]/g, "").replace(/[:,]/g, "$& ")}`).join(" and ");

/** @type {(rule: Rule, title: string) => string} */
export function ruleInWords(rule, title) {
  const subject = rule.item ? `“${title}”` : `stories${whose(rule.items) && ` with ${whose(rule.items)}`}`;
  /** @type {Record<string, () => string>} */
  const words = {
    pin: () => `Pin ${subject} to slot ${rule.slot}`,
    pull: () => `Pull ${subject}`,
    boost: () => `Boost ${subject} ${rule.factor} times, fading by half every ${rule.half_life}`,
    minimum: () => `Show ${subject} to at least ${percent(rule.share)} of visits`,
    max_age: () => `Drop ${subject} after ${rule.age}`,
    at_most: () => `Show at most ${rule.count} ${subject}${rule.each ? ` of each ${rule.each}` : ""}`,
    target: () => `Show ${subject} only to readers with ${whose(rule.users)}`,
    language: () => "Show stories only in the reader’s language",
    hide_read: () => "Hide what a reader has read",
    frequency_cap: () => `Show a reader a story at most ${rule.times} times`,
    exempt: () => `Treat ${subject} as always new`,
    editors_order: () => "Serve the editors’ order to everyone",
  };
  return words[rule.type]?.() ?? rule.type;
}

/**
 * Opens a form for a rule. Its price follows what is chosen, and saving never waits for it.
 * @param {{title: string, verb: string, hours: number, fields: Child, rule: (values: Values) => Rule}} kind
 */
export function ruleDialog({ title, verb, hours, fields, rule }) {
  const price = h("p", { class: "price", role: "status" }, "Working out the price…");
  /** @type {(values: Values) => Rule} */
  const complete = (values) => {
    const starts = fromInput(values.starts);
    const ends = Number(values.hours) ? new Date((starts ? Date.parse(starts) : site.now) + Number(values.hours) * 3600e3).toISOString() : null;
    return { ...rule(values), starts, ends, note: values.note || null };
  };
  /** @param {Values} values */
  const save = async (values) => {
    /** @type {RuleEntry} */
    const { id } = await send("POST", "rules", complete(values));
    toast(`${title}: done`, () => send("POST", path`rules/${id}/undo`));
  };
  const more = h("details", {}, h("summary", {}, "Start later, or add a note"), input(`Start (${site.timeZone})`, "starts", { type: "datetime-local" }), input("Note", "note"));
  const element = form(verb, save, h("div", { class: "pair" }, fields, select("How long", "hours", HOURS, hours)), more, price);
  let asked = 0;
  const quote = async () => {
    const turn = ++asked;
    const words = await send("POST", "rules/price", complete(valuesOf(element))).then((reply) => priceInWords(reply.price), () => "");
    if (turn === asked) replace(price, words);
  };
  element.addEventListener("change", quote);
  dialog(title, element);
  quote();
}

/** @type {(entry: RuleEntry, subject: string) => HTMLElement} */
export function endButton({ id, rule }, subject) {
  const verb = ENDINGS.get(rule.type) ?? "End";
  const end = async () => {
    await send("DELETE", path`rules/${id}`);
    toast("The rule has ended", () => send("POST", path`rules/${id}/undo`));
  };
  return action(verb, end, { "aria-label": `${verb} ${subject}`, "data-key": `${rule.type} ${rule.item ?? id}` });
}

/**
 * Pin, boost and pull, or the end of whichever holds.
 * @type {(module: string, item: Item, rules: RuleEntry[], slots: number) => HTMLElement}
 */
export function steering(module, item, rules, slots) {
  const places = Array.from({ length: slots }, (_, at) => [at + 1, `Slot ${at + 1}`]);
  const factors = [[1.5, "A little: 1.5 times"], [2, "Twice"], [4, "Strongly: 4 times"], [0.5, "Play it down: half"]];
  /** @type {[string, number, () => Child, (values: Values) => object][]} */
  const kinds = [
    ["Pin", 3, () => select("Where", "slot", places, 1), (values) => ({ module, slot: Number(values.slot) })],
    ["Boost", 6, () => select("How much, fading over hours", "factor", factors, 2), (values) => ({ module, factor: Number(values.factor) })],
    ["Pull", 0, () => select("From", "module", [["", "The whole site"], [module, "This module"]]), (values) => ({ module: values.module || null })],
  ];
  const controls = kinds.map(([verb, hours, fields, own]) => {
    const [type, title] = [verb.toLowerCase(), titleOf(item)];
    const holding = rules.find(({ rule }) => rule.type === type && rule.item === item.id);
    const open = () => ruleDialog({ title: `${verb} “${title}”`, verb, hours, fields: fields(), rule: (values) => ({ type, item: item.id, ...own(values) }) });
    return holding ? endButton(holding, title) : button(verb, open, { "aria-label": `${verb} ${title}`, "data-key": `${type} ${item.id}` });
  });
  return h("div", { class: "tools small" }, controls);
}
