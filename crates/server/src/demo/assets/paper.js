// Draws the newspaper.

import { find } from "./dom.js";

/** @import {Slate, Story} from "./api.js" */

const PALETTES = 5;
const DATE = new Intl.DateTimeFormat("en-GB", { dateStyle: "full", timeZone: "UTC" });
const CLOCK = new Intl.DateTimeFormat("en-GB", { timeStyle: "short", timeZone: "UTC" });

const template = /** @type {HTMLTemplateElement} */ (find("#story"));
const stories = find("#stories");

/** @param {string} time */
export function drawDateline(time) {
  find("#date").textContent = DATE.format(new Date(time));
  find("#clock").textContent = `${CLOCK.format(new Date(time))} edition`;
}

/**
 * Fills the slots. Each keeps its elements, so that the keyboard's focus stays where it is.
 * @param {Slate} slate
 * @param {Story[]} pool In the editors' order.
 */
export function drawSlate(slate, pool) {
  while (stories.children.length < slate.items.length) stories.append(template.content.cloneNode(true));
  stories.querySelectorAll("article").forEach((article, slot) => {
    const item = slate.items[slot];
    if (!item) return article.remove();
    const place = pool.findIndex((story) => story.id === item.id);
    const story = pool[place];
    const { category = "", breaking } = story?.features ?? {};
    const estimate = story?.estimate ? ` · ${(100 * story.estimate).toFixed(1)}% click` : "";
    article.dataset.item = item.id;
    article.dataset.palette = String(Number(item.id.replace(/\D/g, "")) % PALETTES);
    article.className = breaking === "true" ? "breaking" : "";
    find("use", article).setAttribute("href", `#${category}`);
    find(".kicker", article).textContent = breaking === "true" ? `Breaking · ${category}` : category;
    find("button", article).textContent = item.title;
    find(".summary", article).textContent = story?.text ?? "";
    find(".figures", article).textContent = story ? `Editors’ no. ${place + 1}${estimate}` : "";
  });
}

/** @param {HTMLElement} article */
export function markClicked(article) {
  article.classList.add("clicked");
  find(".figures", article).textContent = "✓ Your click was counted";
}
