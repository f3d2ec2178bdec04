// The form that names the table and the mode, and says what Import will do.

import { fill, h, showValue } from "./dom.js";
import { count, number } from "./format.js";

/** @import {Change, Mode, Preview} from "./api.js" */

/** @type {[Mode, string][]} */
const modes = [["append", "Append"], ["upsert", "Update by key"], ["replace", "Replace"]];

/**
 * The label of the Import button.
 * @param {Preview} preview
 * @returns {string}
 */
export function describeAction({ obstacle, ready, replaced, deleted, set_aside: rejectCount }) {
  if (obstacle) return "Import";
  if (ready === 0) return rejectCount > 0 ? "Fix " + count(rejectCount, "row") : "Nothing to import";
  if (deleted > 0) return `Replace ${count(deleted, "row")} with ${number(ready)}`;
  if (replaced > 0) return ready > replaced ? `Add ${number(ready - replaced)} and update ${count(replaced, "row")}` : `Update ${count(replaced, "row")}`;
  return "Import " + count(ready, "row");
}

/**
 * @param {Preview} preview
 * @returns {HTMLElement[]}
 */
export function renderForecast(preview) {
  /** @type {[number, string, string][]} */
  const figures = [
    [preview.ready - preview.replaced, preview.new_table ? "to add to a new table" : "to add", ""],
    [preview.replaced, "to update", ""],
    [preview.deleted, "to delete", "warn"],
    [preview.already_loaded, "already loaded", ""],
    [preview.set_aside, "to set aside", "warn"],
  ];
  return figures.filter(([rowCount], index) => !preview.obstacle && (rowCount > 0 || index === 0))
    .map(([rowCount, text, style]) => h("span", { class: style }, h("b", {}, number(rowCount)), " " + text));
}

/**
 * @param {(change: Change) => void} applyChange
 * @param {() => void} onSubmit
 * @returns {{element: HTMLElement, button: HTMLButtonElement, listTables: (names: string[]) => void, update: (preview: Preview) => void}}
 */
export function createTargetForm(applyChange, onSubmit) {
  const tables = h("datalist", { id: "tables" });
  const table = h("input", { id: "table", spellcheck: false, autocomplete: "off", onchange: () => applyChange({ options: { table: table.value } }) });
  table.setAttribute("list", tables.id);
  const radios = modes.map(([mode]) => h("input", { type: "radio", name: "mode", value: mode, onchange: () => applyChange({ options: { mode } }) }));
  const button = h("button", { class: "primary", id: "start" }, "Import");
  const element = h("form", { class: "row end target", hidden: true, onsubmit(/** @type {Event} */ event) {
    event.preventDefault();
    onSubmit();
  } },
  h("label", { class: "field grow" }, "Into the table", table), tables,
  h("div", { class: "tabs", role: "radiogroup", "aria-label": "Mode" }, ...radios.map((radio, index) => h("label", {}, radio, modes[index][1]))),
  button);
  return {
    element,
    button,
    listTables: (names) => fill(tables, ...names.map((value) => h("option", { value }))),
    update(preview) {
      showValue(table, preview.table);
      radios.forEach((radio) => (radio.checked = radio.value === preview.mode));
      button.textContent = describeAction(preview);
      button.classList.toggle("danger", preview.deleted > 0);
      button.ariaDisabled = preview.obstacle || preview.ready + preview.set_aside === 0 ? "true" : null;
      element.hidden = preview.columns.length === 0;
    },
  };
}
