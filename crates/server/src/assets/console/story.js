// One story: how it has done and why, its headlines, and its form.

import { get, getAll, path, send } from "./api.js";
import { axis, chart, timeAxis } from "./charts.js";
import { faint, h, replace, table } from "./dom.js";
import { about, clickRate, counted, fromInput, percent, sentence, toInput, whole } from "./format.js";
import { button, confirmed, dialog, form, input, labelled, messageOf, toast } from "./forms.js";
import { mayEdit, site } from "./site.js";
import { titleOf } from "./steer.js";

/** @import {Child} from "./dom.js" */
/** @import {Values} from "./forms.js" */
/** @import {Item, ItemReport, Module, Variant} from "./types.js" */
/** @typedef {{from: string, to: string, rate: number, low: number, high: number}} CoursePoint */

const LINK = { inputmode: "url", pattern: "\\s*(https?://|/).*", title: "A link starts with https:// or with /" };

/** @type {(module: Module) => string} */
const itemsOf = (module) => path`modules/${module.pool ?? module.id}/items`;

/** @type {(module: Module, item: Item, report?: ItemReport) => Promise<void>} */
export async function openStory(module, item, report) {
  const [course, own] = [h("div", { class: "course" }), path`modules/${module.id}/items/${item.id}`];
  /** @type {(label: string, open: () => unknown) => HTMLElement} */
  const instead = (label, open) => button(label, () => (element.close(), open()));
  const remove = () => send("DELETE", `${itemsOf(module)}/${encodeURIComponent(item.id)}`).then(() => element.close());
  const tools = mayEdit() && [
    instead("Edit", () => editStory(module, item)),
    instead("Test headlines", () => editHeadlines(module, item)),
    confirmed("Remove", "this story", "What has been learnt about it is lost, and its feed will not bring it back. To keep it off the page for a while, pull it instead.", remove),
  ];
  const link = item.url && h("a", { href: item.url, target: "_blank", rel: "noreferrer" }, "Open the story");
  const element = dialog(titleOf(item), course, figures(report), headlines(report), h("div", { class: "tools" }, tools, link));
  element.classList.add("wide");
  try {
    const [showing, points] = await getAll(`${own}/showing`, `${own}/course`);
    replace(course, h("p", {}, sentence(showing.reason)), points.length ? courseChart(points, element) : faint("Its click rate will be drawn here once it has been shown."));
  } catch (error) {
    replace(course, faint(messageOf(error)));
  }
}

/** @type {(course: CoursePoint[], room: Element) => HTMLElement} */
function courseChart(course, room) {
  const points = course.flatMap(({ from, to, rate, low, high }) => [from, to].map((time) => ({ x: Date.parse(time), y: rate, low, high })));
  const [across, up] = [timeAxis(points[0].x, points[points.length - 1].x), axis(0, Math.max(...course.map((own) => own.high)), (rate) => `${about(100 * rate)}%`)];
  return chart("Its click rate among those who were shown it, as if in the top slot, with a 95% band", [{ name: "", points }], across, up, room);
}

/** @type {(report?: ItemReport) => Child} */
function figures(report) {
  const outcomes = Object.entries(report?.outcomes ?? {}).map(([name, own]) => ` A click on it brings about ${about(own.estimate)} ${name}.`);
  const estimate = report?.estimate && ` A typical reader is now expected to click it ${clickRate(report.estimate)} of the time in the top slot.`;
  return report && faint(`${counted(report.clicks, "click")} from ${counted(report.showings, "showing")}.`, estimate || null, outcomes);
}

/** @type {(report?: ItemReport) => Child} */
function headlines(report) {
  const rows = report?.variants?.map((own) => [own.title ?? "Its own headline", whole(own.showings), whole(own.clicks), percent(own.chance_of_being_best)]);
  return rows && table(["Headline", "#Showings", "#Clicks", "#Chance it is best"], rows);
}

/** @type {(module: Module, item: Item) => void} */
function editHeadlines(module, item) {
  const before = item.variants.length ? item.variants : [{ id: "own", title: null, image: null }];
  /** @param {Values} values */
  const save = async (values) => {
    const titles = [...new Set(values.headlines.split("\n").map((line) => line.trim()).filter(Boolean))];
    /** @type {(title: string, at: number) => Variant[]} */
    const variantsOf = (title, at) => {
      const kept = before.filter((variant) => (variant.title ?? titleOf(item)) === title);
      return kept.length ? kept : [{ id: `${site.now.toString(36)}-${at}`, title, image: null }];
    };
    const variants = titles.flatMap(variantsOf);
    await send("POST", itemsOf(module), [variants.length > 1 ? { id: item.id, variants } : { id: item.id, variants: [], title: titles[0] }]);
    toast(variants.length > 1 ? "The test has begun" : "The story has one headline");
  };
  const lines = h("textarea", { name: "headlines", rows: 5 }, [...new Set(before.map((variant) => variant.title ?? titleOf(item)))].join("\n"), "\n");
  const hint = "Each reader gets one, and the best takes over as clicks come in. Leave one line to end the test with that headline.";
  dialog("Test headlines", form("Save", save, labelled("Headlines, one a line", lines, hint)));
}

/**
 * Only the fields that change are sent, so that the others go on following the story's feed.
 * @type {(module: Module, item?: Item) => void}
 */
export function editStory(module, item) {
  const category = [item?.features.category ?? []].flat().join(", ");
  const [starts, ends] = [item?.starts, item?.ends].map((time) => (time ? toInput(time) : ""));
  /** @type {Values} */
  const before = { title: item?.title ?? "", url: item?.url ?? "", image: item?.image ?? "", text: item?.text ?? "", priority: String(item?.priority ?? 0), category, starts, ends };
  /** @type {(name: string, value: string) => [string, unknown]} */
  const field = (name, value) => {
    if (name === "category") return ["features", { category: value ? value.split(",").map((part) => part.trim()).filter(Boolean) : null }];
    return [name, name === "priority" ? Number(value) : name === "starts" || name === "ends" ? fromInput(value) : value || null];
  };
  /** @param {Values} values */
  const save = async (values) => {
    const changed = Object.entries(values).filter(([name, value]) => value !== before[name]).map(([name, value]) => field(name, value.trim()));
    /** @type {Item[]} */
    const others = item ? [] : await get(itemsOf(module));
    const twin = others.find(({ url }) => url === values.url.trim());
    if (twin) throw new Error(`That link is already in the pool, as “${titleOf(twin)}”`);
    await send("POST", itemsOf(module), [{ id: item?.id ?? values.url.trim(), ...Object.fromEntries(changed) }]);
    toast(item ? "Saved" : "The story is in the pool");
  };
  const time = (/** @type {string} */ value) => ({ type: "datetime-local", value });
  const fields = [
    input("Headline", "title", { value: before.title, required: true }),
    input("Link", "url", { value: before.url, required: !item, ...LINK }),
    labelled("Summary", h("textarea", { name: "text", rows: 3 }, before.text)),
    input("Picture", "image", { value: before.image, ...LINK }),
    h("div", { class: "pair" }, input("Categories", "category", { value: category }), input("Priority", "priority", { value: before.priority, type: "number", step: "any" })),
    h("div", { class: "pair" }, input(`Starts (${site.timeZone})`, "starts", time(starts)), input("Ends", "ends", time(ends))),
  ];
  dialog(item ? "Edit the story" : "Add a story", form("Save", save, fields, item && faint("What you change here stays when the story’s feed is read again.")));
}
