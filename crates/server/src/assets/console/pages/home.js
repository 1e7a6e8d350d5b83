// The site's modules.

import { get, path, send } from "../api.js";
import { card, h, table } from "../dom.js";
import { about, whole } from "../format.js";
import { form, input } from "../forms.js";
import { linkTo, mayEdit } from "../site.js";
import { answer } from "./health.js";

/** @import {Child} from "../dom.js" */
/** @import {Values} from "../forms.js" */
/** @import {Health} from "../types.js" */

/** @type {() => Promise<Child>} */
export async function home() {
  /** @type {Health} */
  const { alarms, modules } = await get("health");
  /** @param {Values} values */
  const create = async (values) => {
    await send("PATCH", path`modules/${values.id.trim()}`, {});
    location.hash = linkTo(values.id.trim(), "set-up");
  };
  const rows = modules.map((own) => [h("a", { class: "headline", href: linkTo(own.id) }, own.id), answer(own), whole(own.live_items), about(own.visits_an_hour), whole(own.last_day.clicks)]);
  const name = input("Its name", "id", { required: true, value: modules.length ? "" : "front", pattern: ".*[^.\\s].*", autocapitalize: "none" });
  const meaning = h("p", {}, "A module is one box of stories on your site, such as the top of the home page. Masthead fills it for each reader, and learns from their clicks.");
  return [
    h("h1", {}, modules.length ? "Modules" : "Welcome to Masthead"),
    alarms.length > 0 && h("p", { class: "complaint" }, h("a", { href: "#/health" }, "Something needs attention: see Health")),
    rows.length > 0 && h("section", { class: "card" }, table(["Module", "State", "#Stories", "#Visits an hour", "#Clicks in a day"], rows)),
    mayEdit() ? card(modules.length ? "Add a module" : "Make your first module", null, meaning, form("Make the module", create, name)) : rows.length === 0 && meaning,
  ];
}
