// Makes elements. Text only ever goes in as text, and the page's policy forbids any other way.

/** @typedef {Node | string | false | null | undefined | Children} Child */
/** @typedef {Child[]} Children */
/** @typedef {Record<string, string | number | boolean | null | undefined | ((event: any) => unknown)>} Attributes */

/** @type {(children: Child) => (Node | string)[]} */
const nodes = (children) => (Array.isArray(children) ? children.flatMap(nodes) : children ? [children] : []);

/**
 * @template {Element} T
 * @param {T} element
 * @param {Attributes} attributes A function listens for the event that follows `on`.
 * @param {Children} children
 */
function complete(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (typeof value === "function") element.addEventListener(name.slice(2), value);
    else if (value !== false && value !== null && value !== undefined) element.setAttribute(name, value === true ? "" : String(value));
  }
  element.append(...nodes(children));
  return element;
}

/** @type {<K extends keyof HTMLElementTagNameMap>(name: K, attributes?: Attributes, ...children: Children) => HTMLElementTagNameMap[K]} */
export const h = (name, attributes = {}, ...children) => complete(document.createElement(name), attributes, children);

/** @type {(name: string, attributes?: Attributes, ...children: Children) => SVGElement} */
export const svg = (name, attributes = {}, ...children) =>
  complete(document.createElementNS("http://www.w3.org/2000/svg", name), attributes, children);

/** @type {(selector: string) => HTMLElement} */
export const find = (selector) => /** @type {HTMLElement} */ (document.querySelector(selector));

/** @type {(element: Element, ...children: Children) => void} */
export const replace = (element, ...children) => element.replaceChildren(...nodes(children));

/** @type {(...children: Children) => HTMLElement} */
export const faint = (...children) => h("p", { class: "faint" }, children);

/** @type {(text: string, tone?: string) => HTMLElement} */
export const badge = (text, tone = "") => h("span", { class: `badge ${tone}` }, text);

/** @type {(title: string, tools: Child, ...children: Children) => HTMLElement} */
export const card = (title, tools, ...children) =>
  h("section", { class: "card" }, h("div", { class: "heading" }, h("h2", {}, title), h("div", { class: "tools" }, tools)), children);

/**
 * Says why there is nothing here, and what to do next.
 * @type {(title: string, advice: Child, action?: Child) => HTMLElement}
 */
export const empty = (title, advice, action) =>
  h("section", { class: "card empty" }, h("h2", {}, title), h("p", {}, advice), h("div", { class: "tools" }, action));

/**
 * A heading that starts with `#` is of numbers. On a narrow screen each row becomes a block, whose cells keep their headings.
 * @type {(headings: string[], rows: Children[]) => HTMLElement}
 */
export function table(headings, rows) {
  const columns = headings.map((heading) => ({ name: heading.replace("#", ""), class: heading.startsWith("#") ? "number" : null }));
  /** @type {(content: Child, at: number) => HTMLElement} */
  const cell = (content, at) => h("td", { class: columns[at].class, "data-label": at > 0 && columns[at].name }, content);
  const head = h("tr", {}, columns.map((column) => h("th", { scope: "col", class: column.class }, column.name)));
  return h("table", { class: "rows" }, h("thead", {}, head), h("tbody", {}, rows.map((row) => h("tr", {}, row.map(cell)))));
}
