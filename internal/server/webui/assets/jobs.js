// The list of imports.

import { call, poll } from "./api.js";
import { alertBox, fill, h, waitForPointer } from "./dom.js";
import { count, moment, number } from "./format.js";

/** @import {Job, View} from "./api.js" */

/** @type {(job: Job) => boolean} */
export const active = (job) => job.state === "queued" || job.state === "running";

/** @type {(job: Job) => HTMLElement} */
export function badge(job) {
  if (job.state === "done" && job.written === 0) return h("span", { class: "badge " + (job.set_aside > 0 ? "failed" : "") }, "Nothing added");
  if (job.state === "done" && job.set_aside > 0) return h("span", { class: "badge partial" }, "Done, with rejects");
  return h("span", { class: "badge " + job.state }, job.state[0].toUpperCase() + job.state.slice(1));
}

/**
 * A list that keeps itself up to date.
 * @param {AbortSignal} signal
 * @param {number} most
 * @returns {HTMLElement}
 */
export function jobList(signal, most) {
  const problem = alertBox();
  const list = h("div", { class: "card jobs", hidden: true });
  /** @type {Map<string, HTMLElement>} Links are kept, so that they keep the focus. */
  const links = new Map();
  poll(signal, 1500, problem.show, async () => {
    /** @type {Job[]} */
    const all = await call("jobs", signal);
    await waitForPointer();
    const shown = all.slice(0, most).map((job) => {
      const link = links.get(job.id) ?? h("a", { href: "#/jobs/" + job.id });
      links.set(job.id, link);
      fill(link,
        h("strong", { class: "clip" }, job.file, job.original && " (fixed rows)", h("span", { class: "muted" }, " → " + job.table)),
        badge(job),
        h("span", { class: "muted" }, count(job.written, "row"), job.set_aside > 0 && ", ",
          job.set_aside > 0 && h("span", { class: "warn" }, `${number(job.set_aside)} set aside`)),
        h("time", { class: "muted", dateTime: job.submitted }, moment(job.submitted)));
      return link;
    });
    if (shown.length === 0) fill(list, h("p", { class: "empty" }, "Nothing has been imported yet."));
    else if (shown.some((link, i) => list.children[i] !== link)) fill(list, ...shown);
    list.hidden = false;
    return true; // Others may start a job at any time.
  });
  return h("div", { class: "stack" }, problem.element, list);
}

/** @param {View} view */
export function history({ root, signal }) {
  document.title = "Imports · datastash";
  fill(root, h("div", { class: "page narrow" }, h("h1", {}, "Imports"), jobList(signal, 1000)));
}
