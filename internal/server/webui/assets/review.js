// The view of a file before its import. The choices are its only state: each
// change sends them to the server, and all that is shown comes from the response.

import { call } from "./api.js";
import { createColumnMenu } from "./column-menu.js";
import { alertBox, commandBox, fill, h, renderNotice, slot, waitForPointer } from "./dom.js";
import { bytes, count, number } from "./format.js";
import { grid } from "./grid.js";
import { createOptionPanel } from "./options.js";
import { createTargetForm, describeAction, renderForecast } from "./target.js";

/** @import {Change, Choices, Job, Notice, Opening, Preview, View} from "./api.js" */

/**
 * A button that shows and hides a panel.
 * @type {(label: string, panel: HTMLElement) => HTMLElement}
 */
function disclosure(label, panel) {
  const button = h("button", { class: "opens", "aria-expanded": false, "aria-controls": panel.id, onclick() {
    panel.hidden = !panel.hidden;
    button.ariaExpanded = String(!panel.hidden);
  } }, label);
  return button;
}

/**
 * @param {Choices} choices
 * @param {Change} change
 * @returns {Choices}
 */
function mergeChange(choices, { options, reading, columns = [] }) {
  const byField = new Map(choices.columns?.map((choice) => [choice.field, choice]));
  for (const choice of columns) byField.set(choice.field, { ...byField.get(choice.field), ...choice });
  return { ...choices, ...options, reading: { ...choices.reading, ...reading }, columns: [...byField.values()] };
}

/** @type {(preview: Preview, shownCount: number, onlyProblems: boolean) => string} */
function describeExtent(preview, shownCount, onlyProblems) {
  const pendingCount = preview.ready + preview.set_aside;
  if (pendingCount === 0) return shownCount > 0 ? "These are the file's first rows, as it writes them." : "";
  return (shownCount < (onlyProblems ? preview.set_aside : pendingCount) ? `The first ${number(shownCount)} are shown; all were checked. ` : "") +
    (preview.set_aside > 0 ? `${count(preview.set_aside, "row")} will be set aside, for you to fix after the import.` : "No row has a problem.");
}

/** @param {View} view */
export function review({ root, id, signal }) {
  /** @type {Choices} */
  let choices = { reading: {} };
  /** @type {Opening | undefined} */
  let opening;
  /** @type {Preview | undefined} Is undefined after a failed request. */
  let preview;
  let onlyProblems = false;
  let isStarting = false;
  let request = new AbortController();
  let pendingUpdate = Promise.resolve();

  const alert = alertBox(applyFix);
  const retry = h("p", { class: "row", hidden: true },
    h("button", { id: "retry", onclick: () => (opening ? applyChange({}) : openPart("")) }, "Check again"), h("a", { href: "#/" }, "Choose another file"));
  const title = h("div", { class: "grow" }, h("h1", {}, "Reading the file…"));
  const target = createTargetForm(applyChange, startImport);
  const parts = h("div", { class: "row parts", role: "group", "aria-label": "Tables in the file", hidden: true });
  const forecast = h("p", { class: "forecast", id: "forecast", role: "status" });
  const advice = h("ul", { class: "advice" });
  const all = h("button", { id: "all", onclick: () => filterRows(false) });
  const bad = h("button", { id: "problems", onclick: () => filterRows(true) });
  const rejects = h("a", { class: "button", id: "rejects", hidden: true, href: `api/uploads/${id}/rejects?format=csv`, download: "" }, "Download rejects");
  const tabs = h("div", { class: "tabs", hidden: true }, all, bad);
  const options = createOptionPanel(applyChange);
  const command = commandBox("import.sh", waitForUpdate);
  const commandPanel = h("section", { id: "command", hidden: true }, command.element);
  const tools = h("div", { class: "row spread", hidden: true }, tabs, h("div", { class: "row" }, rejects, disclosure("Options", options.element), disclosure("Command", commandPanel)));
  const menu = createColumnMenu(() => choices, applyChange);
  const rows = grid({ applyChange, toggleKey, openMenu: menu.open });
  const extent = h("p", { class: "muted", role: "status", id: "extent" });
  const page = h("div", { class: "page fills" }, h("header", { class: "row spread end" }, title, target.element),
    parts, forecast, alert.element, retry, advice, tools, options.element, commandPanel, rows.element, extent, menu.element);
  rows.element.hidden = true;
  fill(root, page);

  const showAdvice = slot(advice, (/** @type {{notes: Notice[], fixableFields: string[]}} */ { notes, fixableFields }) => [
    ...notes.map((note) => h("li", {}, ...renderNotice(note, applyFix))),
    fixableFields.length > 0 && h("li", {}, h("span", {}, "Columns with a suggestion:"),
      ...fixableFields.map((field) => h("button", { class: "link", title: "Show this column", onclick: () => rows.revealNotes(field) }, field))),
  ]);
  const showForecast = slot(forecast, (/** @type {Preview | undefined} */ shown) => (shown ? renderForecast(shown) : []));

  /** @param {Change} change */
  function applyChange(change) {
    choices = mergeChange(choices, change);
    pendingUpdate = update(async () => {});
  }

  /** @param {Change} fix */
  function applyFix(fix) {
    root.focus({ preventScroll: true }); // The button is about to go.
    applyChange(fix);
  }

  /** @type {(field: string, isKey: boolean) => void} Under Append, a key selects Update by key. */
  function toggleKey(field, isKey) {
    applyChange({ options: choices.mode === "replace" ? {} : { mode: "" }, columns: [{ field, key: isKey }] });
  }

  /** @param {string} part is empty for the one that was last open */
  function openPart(part) {
    pendingUpdate = update(async (requestSignal) => {
      /** @type {Opening} */
      const opened = await call(`uploads/${id}/open`, requestSignal, { part });
      if (!opening) fill(parts, ...opened.parts.map(({ name }) => h("button", { onclick: () => openPart(name) }, name, h("small", { class: "muted" }))));
      [opening, choices] = [opened, opened.choices];
      target.listTables(opened.tables);
    });
  }

  /** @param {boolean} only */
  function filterRows(only) {
    onlyProblems = only;
    if (preview) renderRows(preview);
    if (only) rows.revealProblem();
  }

  async function waitForUpdate() {
    for (let awaited; awaited !== pendingUpdate;) await (awaited = pendingUpdate);
  }

  /** @param {(signal: AbortSignal) => Promise<void>} prepare runs before the preview is requested */
  async function update(prepare) {
    request.abort();
    const requestSignal = AbortSignal.any([signal, (request = new AbortController()).signal]);
    page.ariaBusy = "true";
    const result = await prepare(requestSignal).then(() => call(`uploads/${id}/preview`, requestSignal, choices))
      .then((/** @type {Preview} */ response) => ({ response, error: undefined }), (/** @type {unknown} */ error) => ({ response: undefined, error }));
    await waitForPointer();
    if (requestSignal.aborted) return;
    preview = result.response;
    choices = preview?.choices ?? choices;
    render(result.error);
    page.ariaBusy = "false";
  }

  /** @param {unknown} error is why there is no preview */
  function render(error) {
    const file = opening?.file ?? "The file cannot be read";
    document.title = file + " · datastash";
    fill(title, h("h1", {}, file),
      preview && h("p", { class: "muted" }, `${bytes(preview.size)} · ${preview.description} · ${count(preview.columns.length, "column").replace(" ", "\u00a0")}`));
    opening?.parts.forEach(({ name, table }, index) => {
      const [button, isOpen] = [parts.children[index], name === opening?.part];
      button.ariaPressed = String(isOpen);
      button.children[0].textContent = "→ " + ((isOpen && preview?.table) || table);
    });
    parts.hidden = !opening?.parts.length;
    alert.show(error ?? preview?.obstacle, preview?.obstacle_fixes);
    retry.hidden = !error && (!preview?.obstacle || !!preview.obstacle_fixes);
    // The options are offered after a failure too, since another encoding may correct it.
    options.update(choices, preview?.format);
    tools.hidden = !opening;
    const fixable = preview?.columns.filter((column) => column.notes?.some((note) => note.fixes)) ?? [];
    showAdvice({ notes: preview?.notes ?? [], fixableFields: fixable.map((column) => column.field) });
    showForecast(preview);
    command.show(preview?.command ?? "");
    if (preview) {
      target.update(preview);
      renderRows(preview);
    } else {
      target.button.ariaDisabled = "true";
      tabs.hidden = rejects.hidden = rows.element.hidden = true;
      extent.textContent = "";
    }
  }

  /** @param {Preview} shown */
  function renderRows(shown) {
    onlyProblems &&= shown.problems.length > 0;
    const listed = onlyProblems ? shown.problems : shown.rows;
    fill(all, "Rows ", h("b", {}, number(shown.ready + shown.set_aside || shown.total)));
    fill(bad, "Problems ", h("b", { class: shown.set_aside > 0 ? "some" : "" }, number(shown.set_aside)));
    [all.ariaPressed, bad.ariaPressed] = [String(!onlyProblems), String(onlyProblems)];
    bad.disabled = rejects.hidden = shown.problems.length === 0;
    tabs.hidden = shown.columns.length === 0;
    rows.update(shown.columns, listed, !!shown.choices.contract);
    extent.textContent = describeExtent(shown, listed.length, onlyProblems);
  }

  /** Starts the import, unless an edit that was still being previewed changes what the button said. */
  async function startImport() {
    const label = target.button.textContent;
    await waitForUpdate();
    if (isStarting || !preview || target.button.ariaDisabled || describeAction(preview) !== label) return;
    isStarting = true;
    page.ariaBusy = "true";
    try {
      /** @type {Job} */
      const job = await call(`uploads/${id}/import`, undefined, choices);
      location.hash = "#/jobs/" + job.id;
    } catch (error) {
      alert.show(error);
      [isStarting, page.ariaBusy] = [false, "false"];
    }
  }

  openPart("");
}
