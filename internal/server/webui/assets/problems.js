// The list of a job's rejected rows, in which they are edited, checked and loaded.

import { call } from "./api.js";
import { alertBox, fill, h, sentence, waitForPointer } from "./dom.js";
import { count, number } from "./format.js";

/** @import {Edit, Job, Problems, Verdict} from "./api.js" */
/** @typedef {{element: HTMLElement, edit: Edit, showVerdict: (verdict: Verdict) => void}} RowEditor */

/** The milliseconds without typing after which the edits are checked. */
const checkDelay = 400;

/**
 * @param {Problems} problems
 * @param {Problems["rows"][number]} row
 * @param {number} columnCount is that of the widest row
 * @param {(editor: RowEditor) => void} onEdit
 * @returns {RowEditor}
 */
function createRowEditor({ fields, delimiter, read_only: readOnly }, row, columnCount, onEdit) {
  const cells = row.cells && Array.from({ length: Math.max(fields.length, row.cells.length) }, (_, index) => row.cells?.[index] ?? "");
  const edit = { index: row.index, cells, text: row.text };
  /** @type {(label: string, value: string, setValue: (value: string) => void) => HTMLTextAreaElement} */
  function createInput(label, value, setValue) {
    const input = h("textarea", { rows: 1, value, readOnly: !!readOnly, spellcheck: false, "aria-label": `${label} on line ${row.line}`, oninput() {
      setValue(input.value);
      onEdit(editor);
    }, onkeydown(/** @type {KeyboardEvent} */ event) {
      if (event.key === "Enter" && !event.shiftKey) event.preventDefault();
    } });
    return input;
  }
  /** @type {(...content: import("./dom.js").Child[]) => HTMLElement} */
  const createWideCell = (...content) => h("td", { colSpan: columnCount, class: "wide" }, h("div", {}, ...content));
  const inputs = cells?.map((value, index) => createInput(fields[index] ?? `Extra cell ${index + 1}`, value, (text) => (cells[index] = text))) ?? [];
  const joinButtons = inputs.slice(1).map((_, index) => h("button", {
    title: "Join this cell with the next", "aria-label": `Join cells ${index + 1} and ${index + 2} on line ${row.line}`, onclick: () => joinCells(index),
  }, "Join"));

  /** @param {number} index */
  function joinCells(index) {
    if (!cells) return;
    cells.splice(index, 2, cells[index] + delimiter + cells[index + 1]);
    inputs[index].focus();
    renderCells();
    onEdit(editor);
  }

  function renderCells() {
    inputs.forEach((input, index) => {
      input.value = cells?.[index] ?? "";
      input.hidden = cells?.[index] === undefined;
    });
    joinButtons.forEach((button, index) => (button.hidden = !!readOnly || !cells || cells.length <= fields.length || index >= cells.length - 1));
  }

  const content = cells
    ? inputs.map((input, index) => h("td", {}, h("div", { class: "cell" }, input, joinButtons[index])))
    : [createWideCell(createInput("Text", row.text, (text) => (edit.text = text)))];
  const status = createWideCell();
  const element = h("tbody", {}, h("tr", {}, h("th", { scope: "row", rowSpan: 2 }, number(row.line)), ...content), h("tr", { class: "reason" }, status));
  /** @type {RowEditor} */
  const editor = { element, edit, showVerdict({ field, reason }) {
    const invalid = inputs[fields.indexOf(field)];
    inputs.forEach((input) => (input.ariaInvalid = String(input === invalid)));
    element.classList.toggle("passed", !reason);
    const columnLink = field && (invalid ? h("button", { class: "link", title: "Go to this cell", onclick: () => invalid.focus() }, field) : field + ": ");
    fill(status.children[0], columnLink, reason ? sentence(reason) : "Ready to load.");
  } };
  renderCells();
  editor.showVerdict(row);
  return editor;
}

/**
 * @param {Job} job has ended
 * @param {AbortSignal} signal
 * @returns {HTMLElement}
 */
export function createProblemEditor(job, signal) {
  /** @type {Set<RowEditor>} */
  const edited = new Set();
  /** @type {Edit[]} The edits that passed the last check. */
  let passed = [];
  let request = new AbortController();
  let pendingCheck = Promise.resolve();
  let isLoading = false;

  const alert = alertBox();
  const help = h("p", { class: "muted" });
  const load = h("button", { class: "primary", id: "load-fixed", hidden: true, onclick: loadRows });
  const table = h("table");
  const grid = h("div", { class: "grid editor", id: "rejected", hidden: true, tabIndex: 0, role: "region", "aria-label": "Rows that were set aside" }, table);
  const element = h("div", { class: "stack" },
    h("div", { class: "row spread" }, h("div", {}, h("h2", {}, "Rows that were set aside"), help), load), alert.element, grid);

  function renderButton() {
    load.textContent = passed.length > 0 ? "Load " + count(passed.length, "fixed row") : "Load fixed rows";
    load.ariaDisabled = passed.length > 0 ? null : "true";
  }

  /** @param {RowEditor} editor */
  function scheduleCheck(editor) {
    edited.add(editor);
    request.abort();
    pendingCheck = checkEdits(AbortSignal.any([signal, (request = new AbortController()).signal]));
  }

  /** @param {AbortSignal} checkSignal */
  async function checkEdits(checkSignal) {
    element.ariaBusy = "true";
    await new Promise((resolve) => setTimeout(resolve, checkDelay));
    const editors = [...edited];
    try {
      /** @type {Verdict[]} */
      const verdicts = await call(`jobs/${job.id}/check`, checkSignal, editors.map(({ edit }) => edit));
      await waitForPointer();
      if (checkSignal.aborted) return;
      editors.forEach((editor, index) => editor.showVerdict(verdicts[index]));
      passed = editors.filter((_, index) => !verdicts[index].reason).map(({ edit }) => edit);
      alert.show();
    } catch (error) {
      if (checkSignal.aborted) return;
      passed = [];
      alert.show(error);
    }
    renderButton();
    element.ariaBusy = "false";
  }

  async function loadRows() {
    for (let awaited; awaited !== pendingCheck;) await (awaited = pendingCheck);
    if (isLoading || passed.length === 0) return;
    isLoading = true;
    try {
      // Edits that still fail are sent too, so that the next job lists them as they are now.
      /** @type {Job} */
      const next = await call(`jobs/${job.id}/fix`, undefined, [...edited].map(({ edit }) => edit));
      location.hash = "#/jobs/" + next.id;
    } catch (error) {
      alert.show(error);
      isLoading = false;
    }
  }

  /** @param {Problems} problems */
  function render(problems) {
    const columnCount = Math.max(problems.fields.length, 1, ...problems.rows.map((row) => row.cells?.length ?? 0));
    const names = Array.from({ length: columnCount }, (_, index) => problems.fields[index] ?? (index === 0 ? "Row" : "Extra"));
    fill(table, h("thead", {}, h("tr", {}, ...["Line", ...names].map((name) => h("th", { scope: "col" }, name)))),
      ...problems.rows.map((row) => createRowEditor(problems, row, columnCount, scheduleCheck).element));
    help.textContent = (problems.read_only ? sentence(problems.read_only) : "Edit a cell, and its row is checked as you type.") +
      (problems.rows.length < job.set_aside ? ` The first ${number(problems.rows.length)} are listed; the download has them all.` : "");
    [grid.hidden, load.hidden] = [false, !!problems.read_only];
    renderButton();
    const invalid = table.querySelector("[aria-invalid=true]");
    if (invalid) grid.scrollLeft = invalid.getBoundingClientRect().right - grid.getBoundingClientRect().right + 40;
  }

  call(`jobs/${job.id}/problems`, signal).then(render, alert.show);
  return element;
}
