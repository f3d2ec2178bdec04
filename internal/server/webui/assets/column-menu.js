// The dialog with a column's transforms.

import { h, showValue } from "./dom.js";

/** @import {Change, Choices, ColumnChoice} from "./api.js" */

/**
 * @param {() => Choices} getChoices
 * @param {(change: Change) => void} applyChange
 * @returns {{element: HTMLElement, open: (field: string) => void}}
 */
export function createColumnMenu(getChoices, applyChange) {
  let field = "";
  /** @type {(change: Partial<ColumnChoice>) => void} */
  const changeColumn = (change) => applyChange({ columns: [{ field, ...change }] });
  /** @type {(box: HTMLInputElement, label: string, help: string) => HTMLElement} */
  const labelBox = (box, label, help) => h("label", { class: "toggle" }, box, h("span", {}, label, h("small", { class: "muted" }, help)));

  const title = h("h2", { id: "menu-title" });
  const mask = h("input", { type: "checkbox", id: "mask", onchange: () => changeColumn({ mask: mask.checked }) });
  const lowercase = h("input", { type: "checkbox", id: "lowercase", onchange: () => changeColumn({ lowercase: lowercase.checked }) });
  const trim = h("input", { type: "checkbox", id: "trim", onchange: () => applyChange({ options: { trim: trim.checked } }) });
  const dateFormat = h("input", { id: "column-date-format", placeholder: "Such as dd/MM/yyyy", spellcheck: false, onchange() {
    changeColumn({ date_format: dateFormat.value });
  } });
  const nulls = h("textarea", { id: "nulls", rows: 2, spellcheck: false, placeholder: "One on each line, such as unknown", onchange() {
    applyChange({ options: { nulls: nulls.value.split("\n").filter(Boolean) } });
  } });
  const element = h("dialog", { class: "card", closedBy: "any", "aria-labelledby": title.id }, h("form", { method: "dialog", class: "stack" }, title,
    labelBox(mask, "Mask", "Store a keyed hash. Equal values still match."),
    labelBox(lowercase, "Lowercase", "Comes before the mask."),
    h("label", { class: "field" }, "Date format", dateFormat),
    h("h2", {}, "For this and all other columns"),
    labelBox(trim, "Trim", "Remove the spaces around each value."),
    h("label", { class: "field" }, "Null markers", nulls),
    h("button", { class: "primary", id: "menu-done" }, "Done")));

  return { element, open(openedField) {
    field = title.textContent = openedField;
    const choices = getChoices();
    const choice = choices.columns?.find((candidate) => candidate.field === field);
    [mask.checked, lowercase.checked, trim.checked] = [!!choice?.mask, !!choice?.lowercase, !!choices.trim];
    showValue(dateFormat, choice?.date_format ?? "");
    showValue(nulls, choices.nulls?.join("\n") ?? "");
    element.showModal();
  } };
}
