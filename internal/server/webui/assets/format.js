// Words numbers and times.

/** @type {(n: number) => string} */
export const number = (n) => n.toLocaleString("en");

/** @type {(n: number, noun: string) => string} */
export const count = (n, noun) => `${number(n)} ${noun}${n === 1 ? "" : "s"}`;

/** @type {(n: number) => string} */
export function bytes(n) {
  const power = Math.min(Math.floor(Math.log2(Math.max(n, 1)) / 10), 4);
  return `${+(n / 1024 ** power).toFixed(1)} ${["bytes", "KB", "MB", "GB", "TB"][power]}`;
}

/** @type {(iso: string) => string} */
export const moment = (iso) => new Date(iso).toLocaleString(undefined, { dateStyle: "medium", timeStyle: "short" });

/** @type {(milliseconds: number) => string} */
export function duration(milliseconds) {
  const seconds = Math.max(milliseconds, 0) / 1000;
  return seconds < 60 ? `${seconds.toFixed(1)} s` : `${Math.floor(seconds / 60)} min ${Math.floor(seconds % 60)} s`;
}
