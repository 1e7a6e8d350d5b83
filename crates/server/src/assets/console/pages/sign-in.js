// The only page for someone who is not signed in.

import { get, send } from "../api.js";
import { card, faint, h } from "../dom.js";
import { form, input } from "../forms.js";

/** @import {Values} from "../forms.js" */

export function signIn() {
  /** @param {Values} values */
  const submit = async (values) => {
    await send("POST", "session", values);
    // A new site takes its first admin's zone.
    const [site, holder] = [await get("site"), await get("session")];
    const zone = Intl.DateTimeFormat().resolvedOptions().timeZone;
    if (!site.time_zone && holder.role === "admin") await send("PATCH", "site", { time_zone: zone }).catch(() => {});
  };
  const fields = [
    input("Name", "name", { required: true, autocomplete: "username", autocapitalize: "none" }),
    input("Password", "password", { type: "password", required: true, autocomplete: "current-password" }),
  ];
  const advice = faint("The first time, sign in as ", h("code", {}, "admin"), ". Its password is the admin key, which is in the file ", h("code", {}, "admin.key"), " in the server’s data folder.");
  return h("div", { class: "narrow" }, card("Sign in", null, form("Sign in", submit, fields), advice));
}
