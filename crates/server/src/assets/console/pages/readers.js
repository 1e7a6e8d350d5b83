// Which readers like which stories, as a heat map.

import { getAll, path } from "../api.js";
import { card, empty, faint, h } from "../dom.js";
import { clickRate, percent, signed } from "../format.js";
import { select } from "../forms.js";
import { site } from "../site.js";
import { titleOf } from "../steer.js";

/** @import {Child} from "../dom.js" */
/** @import {Item, Overview} from "../types.js" */

const ROWS = 30;
let chosen = "";

/** @type {(id: string) => Promise<Child>} */
export async function readers(id) {
  const [overview, items] = /** @type {[Overview, Item[]]} */ (await getAll(path`modules/${id}/overview`, path`modules/${id}/items`));
  const grouping = overview.groupings.find(({ name }) => name === chosen) ?? overview.groupings[0];
  if (!grouping) {
    const advice = "Groups appear once some dozens of visits have come with features that differ. The script sends device, language and where a reader came from, and you can add your own with data-features.";
    return empty("Readers cannot be told apart yet", advice);
  }
  const { everyone } = overview;
  if (everyone.estimates.length === 0) return empty("There are no click rates to compare", "No policy of this module learns them.");
  const byId = new Map(items.map((item) => [item.id, item]));
  /** @type {(rate: number, usual: number) => HTMLElement} */
  const cell = (rate, usual) => {
    const [element, doublings] = [h("td", { title: `${signed(rate / usual - 1)} against everyone` }, clickRate(rate)), Math.log2(rate / usual)];
    element.style.background = `color-mix(in srgb, var(${doublings > 0 ? "--warm" : "--cool"}) ${Math.min(Math.abs(doublings), 1) * 70}%, transparent)`;
    return element;
  };
  const groups = [everyone, ...grouping.groups];
  const head = h("tr", {}, h("th", { scope: "col" }, "Story"), groups.map((group) => h("th", { scope: "col" }, group.name, h("small", {}, percent(group.share)))));
  const rows = overview.items.slice(0, ROWS).map((item, at) =>
    h("tr", {}, h("th", { scope: "row" }, titleOf(byId.get(item), item)), groups.map((group) => cell(group.estimates[at], everyone.estimates[at]))));
  const onchange = (/** @type {{target: HTMLSelectElement}} */ { target }) => ((chosen = target.value), site.redraw());
  return card(
    "Who likes what",
    select("Group by", "grouping", overview.groupings.map(({ name }) => [name, name]), grouping.name, { onchange }),
    faint("The click rate that is expected of each group in the top slot. Orange is above everyone’s and blue below; the deepest is twice or half. Under each group is its share of visits."),
    h("div", { class: "scrolls", tabindex: 0, role: "region", "aria-label": "Heat map" }, h("table", { class: "heat" }, h("thead", {}, head), h("tbody", {}, rows))),
  );
}
