// Builds elements. Strings only ever become text, never markup.

import { RequestError } from "./api.js";

/** @import {Fix, Notice} from "./api.js" */
/** @typedef {Node | string | false | null | undefined} Child */

/**
 * Props are set as properties, except role and those with a hyphen.
 * @template {keyof HTMLElementTagNameMap} K
 * @param {K} tag
 * @param {Record<string, unknown>} [props]
 * @param {...Child} children
 * @returns {HTMLElementTagNameMap[K]}
 */
export function h(tag, props = {}, ...children) {
  const element = document.createElement(tag);
  fill(element, ...children);
  for (const [name, value] of Object.entries(props)) {
    if (name === "role" || name.includes("-")) element.setAttribute(name, String(value));
    else Reflect.set(element, name === "class" ? "className" : name, value);
  }
  return element;
}

/**
 * @param {Element} element
 * @param {...Child} children those that are not there are left out
 */
export function fill(element, ...children) {
  element.replaceChildren(...children.flatMap((child) => (child ? [child] : [])));
}

/**
 * Returns a function that fills an element only when its data has changed, so
 * that polling disturbs neither the focus nor a selection.
 * @template T
 * @param {Element} element
 * @param {(data: T) => Child[]} render
 * @returns {(data: T) => void}
 */
export function slot(element, render) {
  let last = "";
  return (data) => {
    const now = JSON.stringify([data]);
    if (now !== last) fill(element, ...render(data));
    last = now;
  };
}

/** @type {PromiseWithResolvers<void> | undefined} Is set while a pointer is down. */
let press;
addEventListener("pointerdown", () => (press ??= Promise.withResolvers()), true);
for (const type of ["pointerup", "pointercancel", "contextmenu", "change", "blur"]) {
  // A select's list and a context menu swallow the pointerup. The timer lets the click come first.
  addEventListener(type, (event) => {
    if (type === "change" && !(event.target instanceof HTMLSelectElement)) return;
    setTimeout(press?.resolve ?? String);
    press = undefined;
  }, type !== "blur");
}

/**
 * Resolves once no pointer is down. Rendering waits for it, so that no target moves during a click.
 * @returns {Promise<void>}
 */
export async function waitForPointer() {
  await press?.promise;
}

/**
 * The text of a notice, and a button for each fix.
 * @param {Notice} notice
 * @param {(fix: Fix) => void} [onFix]
 * @returns {HTMLElement[]}
 */
export function renderNotice({ text, fixes }, onFix) {
  const buttons = onFix && fixes?.map((fix) => h("button", { type: "button", class: "link", onclick: () => onFix(fix) }, fix.label));
  return [h("span", {}, sentence(text)), ...(buttons ?? [])];
}

/**
 * A place for an error, which a screen reader announces.
 * @param {(fix: Fix) => void} [onFix]
 * @returns {{element: HTMLElement, show: (error?: unknown, fixes?: Fix[] | null) => void}}
 */
export function alertBox(onFix) {
  const element = h("div", { role: "alert", class: "alert" });
  const update = slot(element, (/** @type {Notice} */ notice) => [notice.text && h("p", { class: "notice bad" }, ...renderNotice(notice, onFix))]);
  return { element, show(error, fixes) {
    update({ text: error instanceof Error ? error.message : String(error ?? ""), fixes: error instanceof RequestError ? error.fixes : fixes });
  } };
}

/**
 * Capitalises a message of the server, unless it starts with a name, and ends it with a full stop.
 * @param {string} text
 * @returns {string}
 */
export function sentence(text) {
  const firstWord = /^(the|these|this|a|an|give|every|there|cannot|it|its|in|to|two|new|null|only|most|rows|another|skipping|repaired|expected|byte)(?= )/;
  return text.replace(firstWord, (word) => word[0].toUpperCase() + word.slice(1)).replace(/[^.?]$/, "$&.");
}

/**
 * A command, with buttons to copy and to download it. They are never redrawn.
 * @param {string} [filename]
 * @param {() => Promise<unknown>} [waitForUpdate] resolves once the command includes the last edit
 * @returns {{element: HTMLElement, show: (command: string) => void}}
 */
export function commandBox(filename, waitForUpdate) {
  const code = h("code");
  const copy = h("button", { type: "button", class: "copy", onclick: copyCommand }, "Copy");
  const download = h("button", { type: "button", onclick: downloadCommand }, "Download");
  async function copyCommand() {
    await waitForUpdate?.();
    getSelection()?.selectAllChildren(code);
    // Browsers offer the clipboard only on HTTPS and localhost.
    copy.textContent = await (navigator.clipboard?.writeText(code.textContent).then(() => "Copied", () => "Selected") ?? "Selected");
    setTimeout(() => (copy.textContent = "Copy"), 1500);
  }
  async function downloadCommand() {
    await waitForUpdate?.();
    h("a", { href: "data:text/x-shellscript," + encodeURIComponent(`#!/bin/sh\n${code.textContent}\n`.toWellFormed()), download: filename }).click();
  }
  const element = h("div", { class: "command" }, h("pre", {}, code), h("div", { class: "row" }, copy, filename && download));
  return { element, show: slot(code, (/** @type {string} */ command) => [command]) };
}

/**
 * Shows value in a control, unless the user is typing there.
 * @param {HTMLInputElement | HTMLSelectElement | HTMLTextAreaElement} control
 * @param {string} value
 */
export function showValue(control, value) {
  if (!control.dataset.typing) control.value = value;
}
for (const type of ["input", "change", "focusout"]) {
  addEventListener(type, ({ target }) => {
    if (target instanceof HTMLInputElement || target instanceof HTMLTextAreaElement) target.dataset.typing = type === "input" ? "true" : "";
  }, true);
}
