// Brings a file to the server, from any view, and then opens its review.

import { call, poll, upload } from "./api.js";
import { alertBox, fill, h } from "./dom.js";
import { bytes } from "./format.js";

/** @import {About, Transfer, Upload} from "./api.js" */
/** @typedef {{element: HTMLElement, uploadFiles: (files: File[]) => void, fetchLocation: (url: string) => void}} Intake */

/**
 * Also takes a file that is dropped anywhere on the page, until viewSignal ends.
 * @param {About} about
 * @param {AbortSignal} viewSignal
 * @returns {Intake}
 */
export function createIntake(about, viewSignal) {
  const alert = alertBox();
  const activity = h("div", { class: "activity", role: "status" });
  let current = new AbortController();

  /**
   * @param {string} text
   * @param {(signal: AbortSignal, bar: HTMLProgressElement, label: HTMLElement) => Promise<Upload>} transfer
   */
  async function runTransfer(text, transfer) {
    current.abort();
    const own = (current = new AbortController());
    const signal = AbortSignal.any([viewSignal, own.signal]);
    const label = h("span", { class: "clip" }, text);
    const bar = h("progress", { "aria-label": text });
    alert.show();
    fill(activity, label, bar, h("button", { onclick: () => own.abort() }, "Cancel"));
    try {
      location.hash = "#/file/" + (await transfer(signal, bar, label)).id;
    } catch (error) {
      if (!signal.aborted) alert.show(error);
      if (current === own) fill(activity);
    }
    own.abort();
  }

  /** @param {File[]} files */
  function uploadFiles(files) {
    const [file] = files;
    if (files.length > 1) alert.show("Drop one file at a time.");
    else if (file?.size > about.max_upload) alert.show(`${file.name} has ${bytes(file.size)}, and this server takes up to ${bytes(about.max_upload)}.`);
    else if (file) runTransfer("Uploading " + file.name, (signal, bar) => upload(file, signal, (share) => (bar.value = share)));
  }

  /** @param {string} url */
  function fetchLocation(url) {
    const id = crypto.getRandomValues(new Uint32Array(4)).join("-");
    runTransfer("Waiting for the source", (signal, bar, label) => {
      poll(signal, 400, () => {}, async () => {
        /** @type {Transfer} */
        const progress = await call("fetches/" + id, signal);
        if (progress.bytes > 0) label.textContent = `Fetched ${bytes(progress.bytes)}` + (progress.size > 0 ? ` of ${bytes(progress.size)}` : "");
        if (progress.size > 0) bar.value = progress.bytes / progress.size;
        return true;
      });
      return call("fetches", signal, { url, id });
    });
  }

  addEventListener("drop", (event) => uploadFiles([...(event.dataTransfer?.files ?? [])]), { signal: viewSignal });
  return { element: h("div", { class: "intake stack" }, activity, alert.element), uploadFiles, fetchLocation };
}
