// The first view, where a file is chosen.

import { commandBox, fill, h } from "./dom.js";
import { bytes } from "./format.js";
import { jobList } from "./jobs.js";

/** @import {View} from "./api.js" */

/** @param {View} view */
export function home({ root, about, intake, signal }) {
  document.title = "New import · datastash";
  const picker = h("input", { type: "file", id: "file", class: "unseen", onchange() {
    intake.uploadFiles([...(picker.files ?? [])]);
    picker.value = "";
  } });
  const zone = h("label", { class: "drop" }, picker,
    h("img", { src: "assets/upload.svg", alt: "", width: 44, height: 44 }),
    h("strong", {}, "Drop a file here, or ", h("u", {}, "choose one")),
    h("span", { class: "muted" }, `CSV, Excel, JSON, XML or Parquet, compressed or not, up to ${bytes(about.max_upload)}`));
  addEventListener("dragover", () => zone.classList.add("over"), { signal });
  addEventListener("dragleave", () => zone.classList.remove("over"), { signal });
  addEventListener("drop", () => zone.classList.remove("over"), { signal });

  const url = h("input", { id: "url", required: true, inputMode: "url", spellcheck: false, autocomplete: "off", placeholder: "https://example.com/export.csv" });
  const fetcher = h("form", { class: "row end", onsubmit(/** @type {Event} */ event) {
    event.preventDefault();
    intake.fetchLocation(url.value);
  } }, h("label", { class: "field grow" }, about.paths ? "Or give a URL, or a path on the server" : "Or give a URL", url), h("button", {}, "Fetch"));

  const endpoint = new URL("events/sales", location.href).href;
  const authorization = about.token ? `-H "Authorization: Bearer $DATASTASH_TOKEN" ` : "";
  const example = commandBox();
  example.show(`curl ${authorization}-d '{"sku": "A1", "price": 9.5}' ${endpoint}`);
  fill(root, h("div", { class: "page narrow" },
    h("header", {}, h("h1", {}, "Import a file"), h("p", { class: "muted" }, "See its problems, set its columns, then load it.")),
    h("section", { class: "card stack" }, zone, fetcher, intake.element),
    h("section", { class: "stack" }, h("h2", {}, "Recent imports"), jobList(signal, 5)),
    h("section", { class: "stack" }, h("h2", {}, "Or send events"),
      h("p", { class: "muted" }, "Post JSON to a table's name. The table is created and widened as rows arrive."),
      example.element)));
}
