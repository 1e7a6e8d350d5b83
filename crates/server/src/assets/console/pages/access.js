// Accounts and keys.

import { getAll, path, send } from "../api.js";
import { card, empty, faint, h, table } from "../dom.js";
import { when } from "../format.js";
import { button, confirmed, copyable, dialog, form, input, select, toast } from "../forms.js";
import { isAdmin } from "../site.js";

/** @import {Child} from "../dom.js" */
/** @import {Values} from "../forms.js" */
/** @import {Holder} from "../types.js" */

const ROLES = [["editor", "Editor: stories and rules"], ["monitor", "Monitor: only reads"], ["admin", "Admin: everything"]];

/** @type {(label: string, required?: boolean) => HTMLElement} */
export const newPassword = (label, required = true) =>
  input(label, "password", { type: "password", minlength: 10, required, autocomplete: "new-password" }, "At least 10 characters.");

/** @type {() => Promise<Child>} */
export async function access() {
  if (!isAdmin()) return empty("This page is for admins", "Ask one for an account or a key.");
  const [accounts, keys] = /** @type {Holder[][]} */ (await getAll("accounts", "keys"));
  /** @type {(holders: Holder[], tools: (holder: Holder) => Child) => Child} */
  const list = (holders, tools) => holders.length > 0 && table(["Name", "Role", "Made", ""], holders.map((own) => [own.name, own.role, when(own.created ?? 0), h("div", { class: "tools small" }, tools(own))]));
  const name = () => input("Name", "name", { required: true, autocapitalize: "none" });
  const addAccount = () => dialog("Add an account", form("Add", (values) => send("POST", "accounts", values), name(), select("Role", "role", ROLES), newPassword("Password")));
  const addKey = () => dialog("Make a key", form("Make", makeKey, name(), select("Role", "role", [["serving", "Serving: ranks and sends events"], ...ROLES])));
  return [
    h("h1", {}, "Access"),
    card("Accounts", button("Add an account", addAccount), faint("Give each editor their own, so that every pin and pull has a name on it."), list(accounts, (own) => [
      button("Change", () => changeAccount(own), { "aria-label": `Change ${own.name}` }),
      confirmed("Remove", own.name, "They are signed out at once. Their rules stay.", () => send("DELETE", path`accounts/${own.name}`)),
    ])),
    card("Keys", button("Make a key", addKey), faint("For your own servers and jobs. The script needs none."), list(keys, (own) =>
      confirmed("Revoke", own.name, "Whatever uses it stops working at once.", () => send("DELETE", path`keys/${own.name}`)))),
  ];
}

/** @param {Values} values */
async function makeKey(values) {
  const { name, key } = await send("POST", "keys", values);
  dialog(`The key ${name}`, h("p", {}, "Copy it now. It is not stored, and cannot be shown again."), copyable(key));
}

/** @param {Holder} account */
function changeAccount({ name, role }) {
  const save = (/** @type {Values} */ values) => send("PATCH", path`accounts/${name}`, { role: values.role, password: values.password || null }).then(() => toast("Saved"));
  dialog(`Change ${name}`, form("Save", save, select("Role", "role", ROLES, role), newPassword("New password, if any", false)));
}
