// The steps from nothing to a live module.

import { getAll, path, send } from "../api.js";
import { badge, card, faint, h, table } from "../dom.js";
import { counted, when } from "../format.js";
import { action, checkbox, confirmed, copyable, form, input } from "../forms.js";
import { isAdmin, linkTo, mayEdit } from "../site.js";
import { checks } from "./health.js";

/** @import {Child} from "../dom.js" */
/** @import {Values} from "../forms.js" */
/** @import {Feed, Health, Module} from "../types.js" */

/** @type {(id: string) => Promise<Child>} */
export async function setUp(id) {
  const [module, { modules }] = /** @type {[Module, Health]} */ (await getAll(path`modules/${id}`, "health"));
  const health = modules.find((own) => own.id === id);
  const done = (/** @type {unknown} */ isDone) => Boolean(isDone) && badge("Done", "good");
  const shared = module.pool && h("p", {}, "It shares the stories of ", h("a", { href: linkTo(module.pool, "set-up") }, module.pool), ".");
  return [
    card("1. Give it stories", done(health?.live_items), shared || feeds(module)),
    card("2. Open it to browsers", done(module.public), openness(module)),
    card("3. Put it on your page", done(health?.visits), snippets(id)),
    card("4. See it learn", done(health?.clicks), health && checks(health)),
  ];
}

/** @type {(module: Module) => Child} */
function feeds({ id, feeds }) {
  /** @type {(list: Partial<Feed>[]) => Promise<Module>} */
  const save = (list) => send("PATCH", path`modules/${id}`, { feeds: list.map((feed) => ({ ...feed, reading: undefined })) });
  /** @param {Values} values */
  const add = async (values) => {
    const saved = await save([...feeds, { url: values.url.trim(), private: Boolean(values.private) }]);
    const error = saved.feeds[feeds.length].reading?.error;
    // A feed that fails its first reading is more likely a slip than an outage.
    if (error) throw await save(feeds).then(() => new Error(`That feed cannot be read: ${error}`));
  };
  /** @type {(feed: Feed) => Child} */
  const state = ({ reading, every }) => {
    if (!reading) return "Being read";
    if (reading.error) return h("span", { class: "bad" }, `At ${when(reading.time)}, ${reading.error}`);
    return `${counted(reading.items, "story")} at ${when(reading.time)}${reading.skipped ? `, and ${reading.skipped} without a link of their own` : ""}; read every ${every}`;
  };
  const tools = (/** @type {Feed} */ feed) => mayEdit() && h("div", { class: "tools small" },
    action("Read now", () => send("POST", path`modules/${id}/refresh`)),
    confirmed("Remove", "this feed", "Its stories end, unless another feed has them or they are pinned.", () => save(feeds.filter((other) => other !== feed))));
  return [
    feeds.length > 0 && table(["Feed", "Last reading", ""], feeds.map((feed) => [feed.url, state(feed), tools(feed)])),
    mayEdit() && form("Add the feed", add,
      input("Address of an RSS or Atom feed", "url", { type: "url", required: true, placeholder: "https://news.example/feed" }),
      isAdmin() && checkbox("It is on this server’s own network", "private")),
    faint("You can also add stories by hand under Stories, or send a table with ", h("code", {}, "masthead items"), "."),
  ];
}

/** @type {(module: Module) => Child} */
function openness({ id, public: isOpen }) {
  const change = () => send("PATCH", path`modules/${id}`, { public: !isOpen });
  const control = isOpen ? confirmed("Close", "it to browsers", "Your pages will keep the editors’ order.", change) : action("Open it to browsers", change, { class: "primary", "data-key": "it to browsers" });
  return [
    h("p", {}, isOpen ? "Anyone can ask for its headlines, links and summaries, as they can read your page." : "The script has no key, so the module must be open for it to work. Anyone can then ask for its headlines, links and summaries."),
    isAdmin() ? h("div", { class: "tools" }, control) : !isOpen && faint("An admin can do this."),
  ];
}

/** @type {(id: string) => Child} */
function snippets(id) {
  const name = id.replace(/[&"<]/g, (character) => `&#${character.charCodeAt(0)};`);
  const template = `<ul data-masthead-module="${name}" data-masthead-slots="4">\n  <template>\n    <li><a data-masthead-field="url title"></a></li>\n  </template>\n</ul>`;
  return [
    h("p", {}, "Put this in the head of every page:"),
    copyable(`<script async src="${new URL("masthead.js", location.href)}" data-seconds></script>`),
    h("p", {}, "Add this attribute to the list that holds your stories. They are recognised by their links, and keep their own markup:"),
    copyable(`data-masthead-module="${name}"`),
    h("details", {}, h("summary", {}, "Or let Masthead fill a template from the whole pool"), copyable(template)),
  ];
}
