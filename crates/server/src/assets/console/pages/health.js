// Is it learning?

import { get } from "../api.js";
import { badge, card, empty, faint, h } from "../dom.js";
import { sentence } from "../format.js";
import { isAdmin, linkTo } from "../site.js";

/** @import {Child} from "../dom.js" */
/** @import {Health, ModuleHealth} from "../types.js" */

/** @type {Record<string, {answer: string, tone: string, sign: string}>} */
const STATUSES = {
  ok: { answer: "Learning", tone: "good", sign: "✓" },
  warning: { answer: "Learning, but held back", tone: "warn", sign: "!" },
  waiting: { answer: "Not learning yet", tone: "", sign: "…" },
  fault: { answer: "Not learning", tone: "bad", sign: "✕" },
};

/** @type {(module: ModuleHealth) => HTMLElement} */
export const answer = ({ status }) => badge(STATUSES[status].answer, STATUSES[status].tone);

/** @type {(status: string, detail: string) => HTMLElement} */
const finding = (status, detail) =>
  h("li", {}, h("span", { class: `badge sign ${STATUSES[status].tone}`, role: "img", "aria-label": status }, STATUSES[status].sign), h("span", {}, sentence(detail)));

/** @type {(module: ModuleHealth) => HTMLElement} */
export const checks = (module) => h("ul", { class: "checks" }, module.checks.map(({ status, detail }) => finding(status, detail)));

/** @type {() => Promise<Child>} */
export async function health() {
  /** @type {Health} */
  const { alarms, modules } = await get("health");
  const webhook = isAdmin() && [" To hear of alarms in chat, ", h("a", { href: "#/settings" }, "set a webhook"), "."];
  return [
    h("h1", {}, "Is it learning?"),
    alarms.length > 0 && card("Alarms", null, h("ul", { class: "checks" }, alarms.map(({ detail }) => finding("fault", detail)))),
    modules.map((module) => card(module.id, [answer(module), h("a", { href: linkTo(module.id, "set-up") }, "Set-up")], checks(module))),
    modules.length === 0 && empty("There is nothing to learn about yet", "Start with a module.", h("a", { class: "button primary", href: "#/" }, "Make one")),
    faint(alarms.length === 0 && "No alarm is raised.", webhook),
  ];
}
