// The panel that overrides how a file is read and loaded.

import { h, showValue } from "./dom.js";

/** @import {Change, Choices} from "./api.js" */

/** @type {[string, string][]} */
const encodings = [["", "UTF-8 or UTF-16"], ["windows-1252", "Windows-1252 (Western)"], ["windows-1250", "Windows-1250 (Central)"],
  ["windows-1251", "Windows-1251 (Cyrillic)"], ["iso-8859-1", "ISO 8859-1"], ["iso-8859-15", "ISO 8859-15"], ["macintosh", "Mac Roman"],
  ["shift_jis", "Shift JIS"], ["gb18030", "GB 18030"], ["big5", "Big5"], ["euc-kr", "EUC-KR"], ["utf-16le", "UTF-16LE"], ["utf-16be", "UTF-16BE"]];

/**
 * @param {(change: Change) => void} applyChange
 * @returns {{element: HTMLElement, update: (choices: Choices, format?: string) => void}} without a format, all controls are shown
 */
export function createOptionPanel(applyChange) {
  /** @type {((choices: Choices, format?: string) => void)[]} */
  const updates = [];
  /**
   * @param {string} name
   * @param {string} label
   * @param {HTMLInputElement | HTMLSelectElement} control
   * @param {string[]} formats those that take the option; empty means all
   * @param {(text: string) => string | number | boolean} [parse]
   * @returns {HTMLElement}
   */
  function field(name, label, control, formats, parse = String) {
    control.id = name;
    control.onchange = () => applyChange({ reading: { [name]: control.value === "" ? null : parse(control.value) } });
    const element = h("label", { class: "field" }, label, control);
    updates.push(({ reading }, format) => {
      showValue(control, String(reading[name] ?? ""));
      element.hidden = !!format && formats.length > 0 && !formats.includes(format) && !reading[name];
    });
    return element;
  }
  /** @type {(options: [string, string][]) => HTMLSelectElement} */
  const select = (options) => h("select", {}, ...options.map(([value, text]) => h("option", { value }, text)));
  /** @type {(group: "reading" | "options", name: string, label: string, help: string, formats?: string[]) => HTMLElement} */
  function toggle(group, name, label, help, formats) {
    const box = h("input", { type: "checkbox", id: name, onchange: () => applyChange({ [group]: { [name]: box.checked } }) });
    const element = h("label", { class: "toggle" }, box, h("span", {}, label, h("small", { class: "muted" }, help)));
    updates.push((choices, format) => {
      box.checked = !!Reflect.get(group === "reading" ? choices.reading : choices, name);
      element.hidden = !!format && !!formats && !formats.includes(format) && !box.checked;
    });
    return element;
  }

  const picker = h("input", { type: "file", id: "contract", class: "unseen", accept: ".json,.yaml,.yml", async onchange() {
    const [file] = picker.files ?? [];
    if (file) applyChange({ options: { contract: { name: file.name, text: await file.text() } } });
    picker.value = "";
  } });
  const contractName = h("span", { class: "muted clip" });
  const detach = h("button", { class: "link", onclick: () => applyChange({ options: { contract: null } }) }, "Remove the contract");
  updates.push(({ contract }) => {
    contractName.textContent = contract?.name ?? "A Table Schema in JSON or YAML. Rows that violate it are set aside.";
    detach.hidden = !contract;
  });

  const [tabular, nested] = [["csv", "xlsx"], ["json", "jsonl", "xml"]];
  const element = h("section", { class: "card stack", id: "options", hidden: true },
    h("div", { class: "fields" },
      field("delimiter", "Delimiter", select([["", "Detect"], [",", "Comma"], [";", "Semicolon"], ["\t", "Tab"], ["|", "Bar"], [" ", "Space"]]), ["csv"]),
      field("encoding", "Encoding", select(encodings), ["csv", ...nested]),
      field("decimal", "Decimal mark", select([["", "Detect"], [".", "Point: 1.5"], [",", "Comma: 1,5"]]), [...tabular, "xml"]),
      field("header", "Header", select([["", "Detect"], ["true", "First row"], ["false", "None"]]), tabular, (text) => text === "true"),
      field("skip", "Lines above the table", h("input", { type: "number", min: 0, placeholder: "Detect" }), tabular, parseInt),
      field("date_format", "Date format", h("input", { placeholder: "Such as dd/MM/yyyy", spellcheck: false }), []),
      field("widths", "Fixed widths", h("input", { placeholder: "Such as 8,20,5", spellcheck: false }), ["csv"]),
      field("records", "Path of the rows", h("input", { placeholder: "Such as data.orders", spellcheck: false }), nested)),
    h("div", { class: "fields" },
      toggle("reading", "repair", "Repair damaged rows", "Where only one reading is plausible", ["csv"]),
      toggle("reading", "flatten", "Flatten", "A column for each nested key", [...nested, "parquet"]),
      toggle("options", "audit", "Add audit columns", "Each row's file and time of import"),
      toggle("options", "again", "Load again", "Even if the file is in the table already")),
    h("div", { class: "row" }, h("label", { class: "button picker" }, picker, "Attach a contract"), contractName, detach));
  return { element, update: (choices, format) => updates.forEach((update) => update(choices, format)) };
}
