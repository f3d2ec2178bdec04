// Shows the view that the address names.

import { call } from "./api.js";
import { alertBox, fill } from "./dom.js";
import { home } from "./home.js";
import { createIntake } from "./intake.js";
import { job } from "./job.js";
import { history } from "./jobs.js";
import { review } from "./review.js";

/** @import {About} from "./api.js" */

/** @type {(id: string) => HTMLElement} */
const byID = (id) => /** @type {HTMLElement} */ (document.getElementById(id));

let leaving = new AbortController();

/** @param {About} about */
function route(about) {
  leaving.abort();
  leaving = new AbortController();
  const [, section, id = ""] = location.hash.match(/^#\/(file|jobs)(?:\/([\w-]+))?$/) ?? [];
  const view = section === "jobs" ? (id ? job : history) : id ? review : home;
  byID("nav-new").ariaCurrent = section === "jobs" ? null : "page";
  byID("nav-jobs").ariaCurrent = section === "jobs" ? "page" : null;
  const intake = createIntake(about, leaving.signal);
  fill(byID("intake"), intake.element); // The first view moves it beside its own controls.
  view({ root: byID("view"), id, about, intake, signal: leaving.signal });
}

// A file that is dropped beside its target would otherwise replace the page.
addEventListener("dragover", (event) => event.dataTransfer?.types.includes("Files") && event.preventDefault());
addEventListener("drop", (event) => event.dataTransfer?.types.includes("Files") && event.preventDefault());

try {
  /** @type {About} */
  const about = await call("hub");
  byID("database").textContent = about.database.includes("://") ? about.database : about.database.replace(/.*[/\\]/, "");
  byID("database").title = "Imports go to " + about.database;
  byID("signout").hidden = !about.token;
  addEventListener("hashchange", () => {
    route(about);
    scrollTo(0, 0);
    byID("view").focus({ preventScroll: true });
  });
  route(about);
} catch (error) {
  const problem = alertBox();
  fill(byID("view"), problem.element);
  problem.show(error);
}
