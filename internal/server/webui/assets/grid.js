// The preview's table, whose header is where columns are changed.

import { fill, h, renderNotice, sentence, showValue, slot } from "./dom.js";
import { count, number } from "./format.js";

/** @import {Change, Column, ColumnChoice, Notice, Row} from "./api.js" */
/** @typedef {{applyChange: (change: Change) => void, toggleKey: (field: string, isKey: boolean) => void, openMenu: (field: string) => void}} Actions */

const types = ["text", "integer", "decimal", "boolean", "date", "timestamp"];

/** @type {(column: Column) => string} */
function range({ least, greatest, longest, values, detected, masked }) {
  if (masked) return "masked";
  if (least) return least === greatest ? `always ${least}` : `${least} to ${greatest}`;
  if (detected === "boolean") return "true or false";
  return values > 0 ? `up to ${count(longest, "byte")}` : "no values";
}

/**
 * One column's controls. They are updated in place, to keep the focus.
 * @param {string} field
 * @param {Actions} actions
 * @returns {{element: HTMLElement, update: (column: Column, hasContract: boolean) => void}}
 */
function header(field, { applyChange, toggleKey, openMenu }) {
  let detected = "";
  /** @type {(change: Partial<ColumnChoice>) => void} */
  const changeColumn = (change) => applyChange({ columns: [{ field, ...change }] });
  const name = h("input", { class: "name", spellcheck: false, "aria-label": `Name of ${field}`, title: `“${field}” in the file`, onchange: () => changeColumn({ name: name.value }) });
  const menu = h("button", { class: "more", "aria-label": `More for ${field}`, "aria-haspopup": "dialog", title: "Mask, trim, lowercase, nulls and dates", onclick: () => openMenu(field) }, "•••");
  const type = h("select", { "aria-label": `Type of ${field}`, onchange: () => changeColumn({ type: type.value === detected ? "" : type.value }) },
    ...types.map((value) => h("option", { value }, value)));
  const key = h("input", { type: "checkbox", "aria-label": `Key: ${field}`, onchange: () => toggleKey(field, key.checked) });
  const skip = h("input", { type: "checkbox", "aria-label": `Skip ${field}`, onchange: () => changeColumn({ skip: skip.checked }) });
  const facts = h("div", { class: "facts" });
  const notes = h("div", { class: "notes" });
  const showNotes = slot(notes, (/** @type {Notice[]} */ list) => list.map((note) => h("p", {}, ...renderNotice(note, (fix) => {
    type.focus(); // The button is about to go.
    applyChange(fix);
  }))));
  const element = h("th", { scope: "col", abbr: field }, h("div", { class: "column" }, h("div", { class: "controls" }, name, menu),
    h("div", { class: "controls" }, type,
      h("label", { class: "chip", title: "A row replaces an earlier one with the same key" }, key, "Key"),
      h("label", { class: "chip skip", title: "Leave this column out" }, skip, "Skip")),
    facts, notes));
  return { element, update(column, hasContract) {
    detected = column.detected;
    showValue(name, column.name);
    [type.value, skip.checked, key.checked] = [column.type, column.skipped, column.key];
    name.disabled = key.disabled = menu.disabled = column.skipped;
    type.disabled = column.skipped || column.masked || hasContract;
    element.classList.toggle("skipped", column.skipped);
    fill(facts,
      h("progress", { value: column.values / Math.max(column.values + column.nulls, 1), "aria-label": `Share of rows with a value in ${field}` }),
      h("span", { class: "clip", title: range(column) }, range(column)),
      h("span", {}, column.nulls > 0 ? count(column.nulls, "null") : "no nulls"),
      column.stored && h("span", { class: "clip" + (column.stored.startsWith("stored") ? "" : " warn"), title: column.stored }, column.stored));
    showNotes(column.notes ?? []);
  } };
}

/**
 * @param {Row} row
 * @param {Column[]} columns
 * @param {string[]} styles the class of each column's cells
 * @returns {HTMLElement[]}
 */
function rowElements({ line, cells, raw, reason, field }, columns, styles) {
  /** @type {(...content: import("./dom.js").Child[]) => HTMLElement} */
  const wide = (...content) => h("td", { colSpan: columns.length, class: "wide" }, h("div", {}, ...content));
  const content = raw
    ? [wide(h("code", {}, raw[0], raw[1] && h("mark", {}, raw[1]), raw[2]))]
    : (cells ?? []).map((text, i) => h("td", { class: styles[i] },
      field === columns[i].field ? h("mark", {}, text ?? "null") : text ?? h("span", { class: "null" }, "null")));
  const first = h("tr", { class: reason ? "problem" : "" }, h("th", { scope: "row", rowSpan: reason ? 2 : 1 }, number(line)), ...content);
  const columnLink = field && h("button", { class: "link", title: "Show this column", onclick: () => revealMark(first) }, field);
  return reason ? [first, h("tr", { class: "problem reason" }, wide(columnLink, sentence(reason)))] : [first];
}

/** @param {Element} parent */
function revealMark(parent) {
  parent.querySelector("mark")?.scrollIntoView({ block: "nearest", inline: "center" });
}

/**
 * @param {Actions} actions
 * @returns {{element: HTMLElement, revealProblem: () => void, revealNotes: (field: string) => void,
 *   update: (columns: Column[], rows: Row[], hasContract: boolean) => void}}
 */
export function grid(actions) {
  const head = h("tr");
  const body = h("tbody");
  const element = h("div", { class: "grid preview", id: "rows", tabIndex: 0, role: "region", "aria-label": "Columns and rows" },
    h("table", {}, h("thead", {}, head), body));
  /** @type {ReturnType<typeof header>[]} */
  let headers = [];
  let fields = "";
  /** @param {string} field */
  function revealNotes(field) {
    const cell = [...head.cells].find((candidate) => candidate.abbr === field);
    cell?.scrollIntoView({ block: "nearest", inline: "center" });
    /** @type {HTMLElement | null | undefined} */ (cell?.querySelector(".notes button"))?.focus();
  }
  return { element, revealProblem: () => revealMark(body), revealNotes, update(columns, rows, hasContract) {
    const now = JSON.stringify(columns.map((column) => column.field));
    if (now !== fields) {
      [fields, headers] = [now, columns.map((column) => header(column.field, actions))];
      fill(head, h("th", { scope: "col", class: "corner" }, "Line"), ...headers.map((one) => one.element));
    }
    const styles = columns.map((column, i) => {
      headers[i].update(column, hasContract);
      return (["integer", "decimal"].includes(column.type) ? "number" : "") + (column.skipped ? " skipped" : "");
    });
    fill(body, ...rows.flatMap((row) => rowElements(row, columns, styles)));
    element.hidden = columns.length === 0;
  } };
}
