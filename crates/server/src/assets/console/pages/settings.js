// The site's time zone and webhook, and one's own account.

import { get, path, send } from "../api.js";
import { card, faint, h } from "../dom.js";
import { action, form, input, select, toast } from "../forms.js";
import { isAdmin, site } from "../site.js";
import { newPassword } from "./access.js";

/** @import {Child} from "../dom.js" */
/** @import {Values} from "../forms.js" */

/** @type {() => Promise<Child>} */
export async function settings() {
  const [{ webhook }, { name, role }] = [await get("site"), site.holder];
  const save = (/** @type {object} */ patch) => send("PATCH", "site", patch).then(() => toast("Saved"));
  const zones = [...new Set([site.timeZone, "UTC", ...Intl.supportedValuesOf("timeZone")])].map((zone) => [zone, zone.replaceAll("_", " ")]);
  const test = webhook && action("Send a test", () => send("POST", "site/test-webhook").then(() => toast("The webhook took it")));
  const hint = "Each alarm is posted as JSON when it is raised and when it ends, in a form that Slack and Mattermost show.";
  /** @param {Values} values */
  const changePassword = async (values) => {
    await send("PATCH", path`accounts/${name}`, values);
    await send("POST", "session", { name, password: values.password });
    toast("Your password has changed, and you are signed out everywhere else");
  };
  const current = input("Current password", "current_password", { type: "password", required: true, autocomplete: "current-password" });
  return [
    h("h1", {}, "Settings"),
    card("Time zone", null, isAdmin() ? form("Save", save, select("Everyone sees times in", "time_zone", zones, site.timeZone)) : h("p", {}, `Times are in ${site.timeZone}.`)),
    isAdmin() && card("Alarms", test, form("Save the webhook", (values) => save({ webhook: values.webhook || null }), input("Webhook", "webhook", { type: "url", value: webhook }, hint))),
    card(`Signed in as ${name} (${role})`, action("Sign out", () => send("DELETE", "session")),
      name === "admin" ? faint("This is the admin key. Make yourself an account under Access.") : form("Change my password", changePassword, current, newPassword("New password"))),
  ];
}
