// What a module is showing, to whom and why, and all its stories.

import { getAll, path } from "../api.js";
import { badge, card, empty, faint, h, replace, table } from "../dom.js";
import { clickRate, percent, signed, when, whole } from "../format.js";
import { button, select } from "../forms.js";
import { linkTo, mayEdit, site } from "../site.js";
import { steering, titleOf } from "../steer.js";
import { editStory, openStory } from "../story.js";
import { verdict } from "../verdict.js";

/** @import {Child} from "../dom.js" */
/** @import {Item, Module, Overview, Report, RuleEntry, Usual} from "../types.js" */

const ROWS = 50;
const MOST_REASONS = 3;
const CAUSES = new Map([
  ["priority", "editors’ priority"],
  ["item_features", "its subject"],
  ["clicks", "its clicks so far"],
  ["age", "its age"],
  ["segment", "their segment"],
  ["trained_model", "the trained model"],
  ["tastes", "their tastes"],
  ["seen", "seen before"],
  ["read", "already read"],
  ["interests", "their interests"],
]);
const MARKS = new Map([["pin", "Pinned"], ["boost", "Boosted"], ["pull", "Pulled"], ["minimum", "Guaranteed"]]);

/** What the editor has chosen, which outlasts a redrawing. */
const view = { group: "", search: "", rows: ROWS };

/** @type {(id: string) => Promise<Child>} */
export async function stories(id) {
  const own = path`modules/${id}`;
  const replies = await getAll(own, `${own}/items`, `${own}/overview`, `${own}/report`, path`rules?module=${id}`);
  const [module, items, overview, report, rules] = /** @type {[Module, Item[], Overview, Report, RuleEntry[]]} */ (replies);
  const add = mayEdit() && button("Add a story", () => editStory(module));
  const setUp = (/** @type {string} */ label) => h("a", { class: "button primary", href: linkTo(module.pool ?? id, "set-up") }, label);
  if (items.length === 0) return empty("This module has no stories yet", "Give it your RSS or Atom feed, and it will keep up with what you publish.", [setUp("Add a feed"), add]);

  const [byId, reports] = [new Map(items.map((item) => [item.id, item])), new Map(report.items.map((item) => [item.id, item]))];
  /** @type {(item: Item) => Child} */
  const headline = (item) => [
    button(titleOf(item), () => openStory(module, item, reports.get(item.id)), { class: "headline", "data-key": `open ${item.id}` }),
    rules.filter(({ rule }) => rule.item === item.id && MARKS.has(rule.type)).map(({ rule, standing }) =>
      badge(`${MARKS.get(rule.type)}${standing === "scheduled" ? ` from ${when(rule.starts ?? 0)}` : rule.ends ? ` until ${when(rule.ends)}` : ""}`, rule.type === "pull" ? "bad" : "accent")),
    item.variants.length > 1 && badge(`${item.variants.length} headlines`),
  ];
  /** @type {(item: Item) => Child} */
  const tools = (item) => mayEdit() && steering(id, item, rules, Math.max(overview.everyone.slate.length, report.buckets[0].slots.length, 1));
  /** @type {(item: Item) => Child[]} */
  const row = (item) => {
    const [figures, at] = [reports.get(item.id), overview.items.indexOf(item.id)];
    const life = item.starts && Date.parse(item.starts) > site.now ? `Starts ${when(item.starts)}` : `Ended ${when(item.ends ?? 0)}`;
    const rate = figures?.estimate && [clickRate(figures.estimate), h("small", {}, ` ± ${clickRate(1.96 * (figures.standard_deviation ?? 0))}`)];
    const name = [headline(item), !figures && badge(life), forWhom(overview, at)];
    return [name, figures ? percent(overview.everyone.shown[at] ?? 0) : "", rate || "", figures ? whole(figures.clicks) : "", tools(item)];
  };
  const place = (/** @type {Item} */ item) => overview.items.indexOf(item.id) + 1 || overview.items.length + (reports.has(item.id) ? 1 : 2);
  return [
    report.visits ? verdict(report) : empty("No page has asked for this module yet", "One tag and one attribute put it on your site.", setUp("Put it on your page")),
    showingNow(overview, (usual) => [byId.get(usual.id)].flatMap((item) => (item ? [h("div", {}, headline(item), why(usual)), tools(item)] : []))),
    allStories(items.map((item) => ({ item, place: place(item) })).sort((one, other) => one.place - other.place).map(({ item }) => item), row, add),
  ];
}

/** @type {(overview: Overview, slot: (usual: Usual) => Child) => HTMLElement} */
function showingNow(overview, slot) {
  const groups = new Map(overview.groupings.flatMap(({ name, groups }) => groups.map((group) => [`${name}: ${group.name}`, group])));
  const list = h("ol", { class: "slate" });
  const draw = () => replace(list, (groups.get(view.group) ?? overview.everyone).slate.map((usual) => h("li", {}, slot(usual))));
  const onchange = (/** @type {{target: HTMLSelectElement}} */ { target }) => ((view.group = target.value), draw());
  draw();
  const choice = groups.size > 0 && select("Preview as", "group", [["", "Everyone"], ...[...groups.keys()].map((name) => [name, name])], view.group, { onchange });
  const basis = overview.visitors ? "Each reader gets a page of their own. This is the likeliest, going by the latest visits." : "This is what a first visitor would get.";
  return card("Showing now", choice, list, faint(basis));
}

/** @type {(usual: Usual) => HTMLElement} */
function why({ share, chosen_by: chooser, reasons }) {
  if (chooser !== "policy") return faint(chooser === "pin" ? "An editor put it here" : "The editors’ order is switched on");
  const told = reasons.filter(({ factor }) => Math.abs(factor - 1) >= 0.05).slice(0, MOST_REASONS);
  const parts = told.map(({ cause, factor }) => [" · ", h("span", { class: "reason" }, CAUSES.get(cause) ?? cause, " ", h("b", { class: factor > 1 ? "good" : "bad" }, signed(factor - 1)))]);
  return faint(`Here for ${percent(share)} of visits`, parts);
}

/**
 * The group that gets it most, if that is well above everyone.
 * @type {(overview: Overview, at: number) => Child}
 */
function forWhom({ groupings, everyone }, at) {
  const shares = groupings.flatMap(({ name, groups }) => groups.map((group) => ({ name: `${name}: ${group.name}`, share: group.shown[at] ?? 0, size: group.share })));
  const [most] = shares.filter(({ size }) => size >= 0.08).sort((one, other) => other.share - one.share);
  return most && most.share > everyone.shown[at] + 0.2 && faint(`Most of all to ${most.name} (${percent(most.share)})`);
}

/** @type {(items: Item[], row: (item: Item) => Child[], add: Child) => HTMLElement} */
function allStories(items, row, add) {
  const list = h("div");
  const draw = () => {
    const found = items.filter((item) => `${item.title} ${item.id}`.toLowerCase().includes(view.search.toLowerCase()));
    const more = found.length > view.rows && button(`Show more of the ${whole(found.length)}`, () => ((view.rows += ROWS), draw()));
    replace(list, found.length ? table(["Story", "#Shown to", "#Click rate", "#Clicks", ""], found.slice(0, view.rows).map(row)) : faint("No story has those words."), more);
  };
  const oninput = (/** @type {{target: HTMLInputElement}} */ { target }) => ((view.search = target.value), draw());
  draw();
  const search = h("input", { type: "search", placeholder: "Find a story", "aria-label": "Find a story", value: view.search, oninput });
  return card("All stories", [search, add], list, faint("A click rate is what is expected now in the top slot, with its 95% margin. Choose a story to see it over time."));
}
