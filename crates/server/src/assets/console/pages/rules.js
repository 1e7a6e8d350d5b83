// A module's rules, what they cost, and who did what.

import { get, getAll, path, send } from "../api.js";
import { badge, card, empty, faint, h, replace, table } from "../dom.js";
import { when } from "../format.js";
import { action, button, input } from "../forms.js";
import { mayEdit } from "../site.js";
import { endButton, priceInWords, ruleDialog, ruleInWords, titleOf } from "../steer.js";

/** @import {Child} from "../dom.js" */
/** @import {Values} from "../forms.js" */
/** @import {Item, RuleEntry} from "../types.js" */

const PAST_ROWS = 30;
/** Each price is a replay of recent visits, so only the newest rules get one unasked. */
const PRICED = 12;

/** @type {(label: string, name: string, value: number) => HTMLElement} */
const count = (label, name, value) => input(label, name, { type: "number", min: 1, value, required: true });

/** @type {[string, number, () => Child, (values: Values) => {type: string}][]} */
const KINDS = [
  ["Switch to the editors’ order", 3, () => null, () => ({ type: "editors_order" })],
  ["Limit each category", 0, () => [count("At most", "count", 2), input("Of each", "each", { value: "category", required: true })], (own) => ({ type: "at_most", count: Number(own.count), each: own.each })],
  ["Drop old stories", 0, () => count("After hours", "age", 48), (own) => ({ type: "max_age", age: `${own.age}h` })],
  ["Hide what was read", 0, () => null, () => ({ type: "hide_read" })],
  ["Cap repeats", 0, () => count("Showings to a reader", "times", 5), (own) => ({ type: "frequency_cap", times: Number(own.times) })],
];

/** @type {(module: string) => Promise<Child>} */
export async function rules(module) {
  const [entries, items] = /** @type {[RuleEntry[], Item[]]} */ (await getAll(path`rules?module=${module}&all=true`, path`modules/${module}/items`));
  const byId = new Map(items.map((item) => [item.id, item]));
  const words = (/** @type {RuleEntry} */ { rule }) => ruleInWords(rule, titleOf(byId.get(rule.item ?? ""), rule.item ?? ""));
  /** @type {(entry: RuleEntry) => Child} */
  const describe = (entry) => {
    const { id, rule, standing, trail } = entry;
    const story = trail.map(({ act, by, time }) => `${act} by ${by} at ${when(time)}`).join(", ");
    const times = [standing === "scheduled" && badge(`From ${when(rule.starts ?? 0)}`), rule.ends && badge(`Until ${when(rule.ends)}`)];
    return [words(entry), !rule.module && badge("Whole site", "accent"), times, faint(`Rule ${id}, ${story}`, rule.note && `: ${rule.note}`)];
  };
  const isCurrent = (/** @type {RuleEntry} */ entry) => ["active", "scheduled"].includes(entry.standing);
  const current = entries.filter(isCurrent).map((entry, at) => [describe(entry), entry.standing === "active" && price(entry, at < PRICED), mayEdit() && endButton(entry, words(entry))]);
  const restore = (/** @type {RuleEntry} */ entry) =>
    mayEdit() && ["ended", "undone"].includes(entry.trail[entry.trail.length - 1].act) && action("Restore", () => send("POST", path`rules/${entry.id}/undo`), { "aria-label": `Restore ${words(entry)}` });
  const past = entries.filter((entry) => !isCurrent(entry)).slice(0, PAST_ROWS).map((entry) => [describe(entry), entry.standing, restore(entry)]);
  const adders = KINDS.map(([title, hours, fields, rule]) => button(title, () => ruleDialog({ title, verb: "Save", hours, fields: fields(), rule: (values) => ({ module, ...rule(values) }) })));
  return [
    current.length ? card("In force", null, table(["Rule", "Price", ""], current)) : empty("No rule is in force", "Pin, boost or pull a story under Stories, or add a rule for the whole module here. You see its price before you save."),
    mayEdit() && card("Add a rule", null, h("div", { class: "tools" }, adders)),
    past.length > 0 && card("Earlier", null, table(["Rule", "What became of it", ""], past)),
  ];
}

/** @type {(entry: RuleEntry, atOnce: boolean) => HTMLElement} */
function price({ id }, atOnce) {
  const ask = () => get(path`rules/${id}/price`).then((reply) => replace(element, priceInWords(reply.price)), () => {});
  /** @type {HTMLElement} */
  const element = h("span", {}, atOnce ? "…" : button("Work it out", ask));
  if (atOnce) ask();
  return element;
}
