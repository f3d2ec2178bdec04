// One import: its progress, its outcome, and the rows that arrive.

import { call, poll } from "./api.js";
import { alertBox, commandBox, fill, h, sentence, slot, waitForPointer } from "./dom.js";
import { count, duration, moment, number } from "./format.js";
import { active, badge } from "./jobs.js";
import { createProblemEditor } from "./problems.js";

/** @import {Job, Rows, View} from "./api.js" */

/** @type {(job: Job) => string} */
function outcome(job) {
  const resume = job.mode === "replace" ? "The table keeps its old rows."
    : job.written > 0 ? "The rows that were written stay in the table. Import the file again to add the rest." : "";
  switch (job.state) {
    case "queued": return "Waiting for a worker.";
    case "running": return "You can close this page; the import goes on.";
    case "cancelled": return resume || "Nothing was written.";
    case "failed": return `${sentence(job.error ?? "")} ${resume}`;
  }
  if (job.written > 0) return `${count(job.written, "row")} written to ${job.table}.` + (job.set_aside > 0 ? ` ${number(job.set_aside)} set aside, and listed below.` : "");
  return job.set_aside > 0 ? "Nothing was added: every row that was left to load is set aside, and listed below."
    : "Nothing was added: the file has no rows, or they are in the table already.";
}

/** @type {(job: Job) => HTMLElement[]} */
function figures(job) {
  /** @type {(label: string, value: string, style?: string) => HTMLElement} */
  const figure = (label, value, style = "") => h("div", {}, h("dt", {}, label), h("dd", { class: style }, value));
  return [
    figure("Read", number(job.read)),
    figure("Written", number(job.written)),
    figure("Set aside", number(job.set_aside), job.set_aside > 0 ? "warn" : ""),
    ...(job.dropped > 0 ? [figure("Blanks and headers", number(job.dropped))] : []),
    job.finished ? figure("Took", duration(Date.parse(job.finished) - Date.parse(job.submitted)))
      : figure("Progress", `${Math.floor((100 * job.bytes) / Math.max(job.expected, 1))}%`),
  ];
}

/** @type {(latest: Rows) => HTMLElement[]} */
function latestRows({ columns, rows }) {
  if (!columns || !rows?.length) return [h("p", { class: "empty" }, "The table has no rows to show.")];
  return [h("table", {},
    h("thead", {}, h("tr", {}, ...columns.map((name) => h("th", { scope: "col" }, name)))),
    h("tbody", {}, ...rows.map((row) => h("tr", {}, ...row.map((text) => h("td", {}, text))))))];
}

/** @param {View} view */
export function job({ root, id, signal }) {
  const problem = alertBox();
  const refusal = alertBox();
  const unread = alertBox();
  const title = h("div", { class: "grow" });
  const bar = h("progress", { "aria-label": "Progress" });
  const counts = h("dl", { class: "figures" });
  const verdict = h("p", { role: "status", id: "outcome" });
  const rows = h("div", { class: "grid", id: "latest", hidden: true, tabIndex: 0, role: "region", "aria-label": "Latest rows" });
  const command = commandBox("import.sh");
  const terminal = h("section", { class: "stack" }, h("h2", {}, "The same from a terminal"), command.element);
  const problems = h("section", { class: "stack", hidden: true });
  const cancel = h("button", { id: "cancel", onclick: stop }, "Cancel import");
  const rejects = h("a", { class: "button", id: "rejects", href: `api/jobs/${id}/rejects?format=csv`, download: "" }, "Download rejects");
  const back = h("a", { class: "button" }, "Back to the file");
  const body = h("div", { class: "page", hidden: true },
    h("header", { class: "row spread" }, title, h("div", { class: "row" }, rejects, back, cancel)),
    refusal.element,
    h("section", { class: "card stack" }, counts, bar, verdict),
    problems,
    h("section", { class: "stack" }, h("h2", {}, "Latest rows in the table"), unread.element, rows),
    terminal);
  const missing = h("p", { hidden: true }, h("a", { href: "#/jobs" }, "See all imports"));
  fill(root, problem.element, missing, body);

  async function stop() {
    try {
      await call(`jobs/${id}/cancel`, signal, {});
      cancel.textContent = "Cancelling…";
      refusal.show();
    } catch (error) {
      refusal.show(error);
    }
  }

  const showRows = slot(rows, latestRows);
  const showVerdict = slot(verdict, (/** @type {string} */ text) => [text]);
  let running = true;
  /** @param {unknown} [error] */
  function showError(error) {
    problem.show(error);
    missing.hidden = !error || !body.hidden;
  }
  poll(signal, 300, showError, async () => {
    /** @type {Job} */
    const now = await call("jobs/" + id, signal);
    await waitForPointer();
    running = active(now);
    document.title = `${now.file} · ${now.state} · datastash`;
    fill(title, h("div", { class: "row" }, h("h1", {}, now.file), badge(now)), h("p", { class: "muted" }, `Into ${now.table}, started ${moment(now.submitted)}`));
    fill(counts, ...figures(now));
    bar.className = now.state === "done" && now.written === 0 ? "cancelled" : now.state;
    bar.value = now.state === "done" ? 1 : now.bytes / Math.max(now.expected, 1);
    verdict.className = now.state === "failed" ? "notice bad" : "muted";
    showVerdict(outcome(now));
    command.show(now.command);
    terminal.hidden = !now.command;
    back.href = "#/file/" + (now.original ?? now.upload);
    if (!running && now.set_aside > 0) {
      fill(problems, createProblemEditor(now, signal));
      problems.hidden = false;
    }
    [body.hidden, cancel.hidden, back.hidden, rejects.hidden] = [false, !running, running, now.set_aside === 0];
    return running;
  });
  /** @param {unknown} [error] */
  function showRowsError(error) {
    unread.show(error);
    rows.hidden = !!error; // What it shows is out of date.
  }
  poll(signal, 500, showRowsError, async () => {
    const more = running; // so that the last look comes after the job's end
    showRows(await call(`jobs/${id}/rows`, signal));
    return more;
  });
}
