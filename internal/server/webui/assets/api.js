// Calls the server. The types are those of package hub.

/**
 * @typedef {{database: string, max_upload: number, paths: boolean, token: boolean}} About
 * @typedef {{id: string}} Upload
 * @typedef {{bytes: number, size: number}} Transfer
 * @typedef {{field: string, name?: string, type?: string, date_format?: string, key?: boolean, lowercase?: boolean,
 *   skip?: boolean, mask?: boolean}} ColumnChoice
 * @typedef {Record<string, string | number | boolean | null>} Reading
 * @typedef {"append" | "upsert" | "replace"} Mode
 * @typedef {{table?: string, mode?: Mode | "", again?: boolean, audit?: boolean, trim?: boolean, nulls?: string[],
 *   contract?: {name: string, text: string} | null}} Options
 * @typedef {Options & {reading: Reading, columns?: ColumnChoice[]}} Choices
 * @typedef {{options?: Options, reading?: Reading, columns?: ColumnChoice[]}} Change
 * @typedef {Change & {label: string}} Fix
 * @typedef {{text: string, fixes?: Fix[] | null}} Notice
 * @typedef {{file: string, parts: {name: string, table: string}[], part: string, choices: Choices, tables: string[]}} Opening
 * @typedef {{field: string, name: string, skipped: boolean, masked: boolean, key: boolean, detected: string, type: string, stored?: string,
 *   notes?: Notice[], values: number, nulls: number, least?: string, greatest?: string, longest: number}} Column
 * @typedef {{line: number, cells?: (string | null)[], raw?: string[], reason?: string, field?: string}} Row
 * @typedef {{file: string, size: number, description: string, format: string, notes: Notice[], obstacle: string, obstacle_fixes: Fix[] | null,
 *   choices: Choices, table: string, mode: Mode, command: string, columns: Column[], total: number, ready: number, set_aside: number,
 *   already_loaded: number, replaced: number, deleted: number, new_table: boolean, rows: Row[], problems: Row[]}} Preview
 * @typedef {{field: string, reason: string}} Verdict
 * @typedef {{index: number, cells?: string[], text: string}} Edit
 * @typedef {{fields: string[], delimiter: string, rows: (Verdict & Edit & {line: number})[], read_only: string}} Problems
 * @typedef {"queued" | "running" | "done" | "failed" | "cancelled"} State
 * @typedef {{id: string, upload: string, file: string, table: string, command: string, mode?: Mode, original?: string, state: State, error?: string,
 *   read: number, written: number, dropped: number, set_aside: number, bytes: number, expected: number,
 *   submitted: string, finished?: string}} Job
 * @typedef {{columns: string[] | null, rows: string[][] | null}} Rows
 * @typedef {{root: HTMLElement, id: string, about: About, intake: import("./intake.js").Intake, signal: AbortSignal}} View signal ends when the view is left
 */

const unreachable = "The server does not answer.";

/** A request that the server has refused. */
export class RequestError extends Error {
  /**
   * @param {number} status
   * @param {{error: string, fixes?: Fix[]}} body
   */
  constructor(status, { error, fixes }) {
    super(error);
    this.status = status;
    this.fixes = fixes;
  }
}

/**
 * @template T
 * @param {number} status
 * @param {string} text
 * @returns {T}
 */
function resultOf(status, text) {
  if (status === 401) location.reload(); // which asks for the token
  if (!text.startsWith("{") && !text.startsWith("[")) throw new Error(`The server answered with status ${status}.`);
  const body = JSON.parse(text);
  if (status !== 200) throw new RequestError(status, body);
  return body;
}

/**
 * Makes a GET, or a POST if there is a body.
 * @template T
 * @param {string} path
 * @param {AbortSignal} [signal]
 * @param {object} [body]
 * @returns {Promise<T>}
 */
export async function call(path, signal, body) {
  const response = await fetch("api/" + path, { signal, ...(body && { method: "POST", body: JSON.stringify(body) }) })
    .catch(() => Promise.reject(new Error(unreachable)));
  return resultOf(response.status, await response.text());
}

/**
 * @param {File} file
 * @param {AbortSignal} signal
 * @param {(share: number) => void} onProgress
 * @returns {Promise<Upload>}
 */
export async function upload(file, signal, onProgress) {
  const request = new XMLHttpRequest(); // fetch reports no progress
  request.open("POST", "api/uploads?" + new URLSearchParams({ name: file.name }));
  request.upload.onprogress = (event) => onProgress(event.loaded / Math.max(event.total, 1));
  signal.addEventListener("abort", () => request.abort());
  await new Promise((resolve) => {
    request.onloadend = resolve;
    request.send(file);
  });
  if (request.status === 0) throw new Error("The upload broke off.");
  return resultOf(request.status, request.responseText);
}

/**
 * Repeats step while it returns true, and after any failure but 404, until signal ends.
 * @param {AbortSignal} signal
 * @param {number} pause in milliseconds
 * @param {(error?: unknown) => void} report is told of each outcome
 * @param {() => Promise<boolean>} step
 */
export async function poll(signal, pause, report, step) {
  while (!signal.aborted) {
    let wait = pause;
    try {
      const more = await step();
      report();
      if (!more) return;
    } catch (error) {
      report(error);
      if (error instanceof RequestError && error.status === 404) return;
      wait = 2000;
    }
    await new Promise((resolve) => setTimeout(resolve, wait));
  }
}
