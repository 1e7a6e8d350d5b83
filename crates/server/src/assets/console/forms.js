// Controls that call the server, and say what came of it.

import { find, h, replace } from "./dom.js";
import { site } from "./site.js";

/** @import {Attributes, Child, Children} from "./dom.js" */
/** @typedef {Record<string, string>} Values */

const TOAST_MS = 12000;
let toastTimer = 0;

/** @type {(error: unknown) => string} */
export const messageOf = (error) => (error instanceof Error ? error.message : String(error));

/** @type {(text: string, undo?: () => Promise<unknown>) => void} */
export function toast(text, undo) {
  const takeBack = async () => {
    await undo?.();
    toast("Undone");
  };
  replace(find("#toast"), h("span", {}, text), undo && action("Undo", takeBack));
  clearInterval(toastTimer);
  toastTimer = setInterval(() => find("#toast").matches(":focus-within, :hover") || replace(find("#toast")), TOAST_MS);
}

/** @type {(label: Child, onclick: () => unknown, attributes?: Attributes) => HTMLButtonElement} */
export const button = (label, onclick, attributes = {}) => h("button", { type: "button", onclick, ...attributes }, label);

/**
 * A button that changes something, after which the page is drawn again.
 * @type {(label: string, change: () => Promise<unknown>, attributes?: Attributes) => HTMLButtonElement}
 */
export function action(label, change, attributes) {
  const run = async () => {
    if (control.ariaBusy) return;
    control.ariaBusy = "true";
    await change().then(site.redraw, (error) => toast(messageOf(error)));
    control.ariaBusy = null;
  };
  const control = button(label, run, attributes);
  return control;
}

/** @type {(label: string, control: HTMLElement, hint?: string) => HTMLElement} */
export const labelled = (label, control, hint) =>
  h("div", { class: "field" }, h("label", {}, h("span", {}, label), control), hint && h("small", {}, hint));

/** @type {(label: string, name: string, attributes?: Attributes, hint?: string) => HTMLElement} */
export const input = (label, name, attributes, hint) => labelled(label, h("input", { name, autocomplete: "off", ...attributes }), hint);

/** @type {(label: string, name: string) => HTMLElement} */
export const checkbox = (label, name) => h("label", { class: "check" }, h("input", { name, type: "checkbox" }), label);

/**
 * Each option is a value and its words.
 * @type {(label: string, name: string, options: (string | number)[][], chosen?: string | number, attributes?: Attributes) => HTMLElement}
 */
export function select(label, name, options, chosen, attributes) {
  const choices = options.map(([value, words]) => h("option", { value, selected: value === chosen }, String(words)));
  return labelled(label, h("select", { name, "aria-label": label, ...attributes }, choices));
}

/** @type {(form: HTMLFormElement) => Values} */
export const valuesOf = (form) => Object.fromEntries([...new FormData(form)].map(([name, value]) => [name, String(value)]));

/**
 * Once `submit` succeeds, any dialog around it closes and the page is drawn again. A refusal leaves what was typed.
 * @type {(verb: string, submit: (values: Values) => Promise<unknown>, ...children: Children) => HTMLFormElement}
 */
export function form(verb, submit, ...children) {
  const [complaint, go] = [h("p", { class: "complaint", role: "alert" }), h("button", { class: "primary" }, verb)];
  /** @param {Event} event */
  const onsubmit = async (event) => {
    event.preventDefault();
    if (go.ariaBusy) return;
    go.ariaBusy = "true";
    try {
      await submit(valuesOf(element));
      element.closest("dialog")?.close();
      await site.redraw();
    } catch (error) {
      replace(complaint, messageOf(error));
    }
    go.ariaBusy = null;
  };
  /** @type {HTMLFormElement} */
  const element = h("form", { onsubmit, oninput: () => (element.dataset.edited = "") }, children, complaint, h("div", { class: "tools" }, go));
  return element;
}

/** @type {(title: string, ...children: Children) => HTMLDialogElement} */
export function dialog(title, ...children) {
  const close = button("×", () => element.close(), { class: "close", "aria-label": "Close" });
  /** @type {HTMLDialogElement} */
  const element = h("dialog", { "aria-label": title, onclose: () => element.remove() }, h("h2", {}, title), children, close);
  document.body.append(element);
  element.showModal();
  return element;
}

/**
 * A button for what cannot be undone.
 * @type {(verb: string, subject: string, consequence: string, change: () => Promise<unknown>) => HTMLButtonElement}
 */
export const confirmed = (verb, subject, consequence, change) =>
  button(verb, () => dialog(`${verb} ${subject}?`, form(verb, change, h("p", {}, consequence))), { "aria-label": `${verb} ${subject}`, "data-key": subject });

/** @type {(text: string) => HTMLElement} */
export function copyable(text) {
  const block = h("pre", { tabindex: 0 }, text);
  // The clipboard is there only over HTTPS and on loopback.
  const copy = () => {
    getSelection()?.selectAllChildren(block);
    navigator.clipboard?.writeText(text).then(() => toast("Copied"));
  };
  return h("div", { class: "copyable" }, block, button("Copy", copy));
}
