// How outcomes, names, times and amounts are put into words.

import { h, icon } from "./dom.js";

const OUTCOMES = new Map([
  ["completed", "Completed"],
  ["failed", "Failed"],
  ["partial_failure", "Partly failed"],
  ["cancelled", "Cancelled"],
  ["skipped", "Skipped"],
  ["running", "Running"],
]);
const KIND_ICONS = new Map([
  ["VIEW", "view"],
  ["FILE", "file"],
  ["TOPIC", "topic"],
]);
const UNITS = [
  ["month", 30 * 86400],
  ["day", 86400],
  ["hour", 3600],
  ["minute", 60],
];
const relative = new Intl.RelativeTimeFormat("en", { style: "short" });

export const outcomeWord = (outcome) => OUTCOMES.get(outcome) ?? "No run";
export const count = (number, noun) => `${number.toLocaleString("en")} ${noun}${number === 1 ? "" : "s"}`;
export const columnWord = (column) => column ?? "which rows";

export function status(outcome) {
  const word = outcomeWord(outcome);
  return h(
    "span.status",
    { "data-outcome": outcome, role: "img", "aria-label": word, title: word },
    icon(outcome),
  );
}

export function partialMark() {
  const words = "Partial lineage";
  return h("span.partial-mark", { role: "img", "aria-label": words, title: words }, icon("partial"));
}

/** The reported type, or else what the name suggests. It decides only the icon and how the name is split. */
function kindOf({ kind, namespace, name }) {
  if (kind) return kind;
  if (/^(kafka|pubsub|kinesis|pulsar)\b/.test(namespace)) return "TOPIC";
  return name.includes("/") || /^(file|s3|gs|abfss|wasbs|hdfs|s?ftp)\b/.test(namespace) ? "FILE" : "TABLE";
}

export const datasetIcon = (dataset) => icon(KIND_ICONS.get(kindOf(dataset)) ?? "table");

const lastPart = (path) => path.slice(path.lastIndexOf("/") + 1);

/** The short name that tells a node from its neighbours, and where it lives. */
export function captions(node) {
  const { name, namespace } = node;
  if (node.type === "job") {
    const inDag = node.dag && name.startsWith(`${node.dag}.`);
    return inDag ? [name.slice(node.dag.length + 1), node.dag] : [name, namespace];
  }
  const kind = kindOf(node);
  const cut = kind === "FILE" ? name.replace(/\/+$/, "").lastIndexOf("/") : name.lastIndexOf(".");
  // The end of a local path tells more than its start, and a bucket more than its folders.
  if (cut <= 0 || kind === "TOPIC")
    return [name, namespace.includes(":///") ? lastPart(namespace) : namespace];
  const [short, place] = [name.slice(cut + 1), name.slice(0, cut)];
  if (kind !== "FILE") return [short, place];
  if (!place.startsWith("/")) return [short, `${namespace}/${place}`];
  return [short, place.lastIndexOf("/") > 0 ? `…/${lastPart(place)}` : place];
}

/** Long names tend to differ at their end, so the middle gives way. */
export function shortened(name) {
  const letters = [...name];
  return letters.length > 25 ? `${letters.slice(0, 13).join("")}…${letters.slice(-11).join("")}` : name;
}

export function moment(text) {
  return text && new Date(text).toLocaleString(undefined, { dateStyle: "medium", timeStyle: "long" });
}

export function ago(text) {
  if (!text) return null;
  const seconds = (new Date(text) - Date.now()) / 1000;
  const [unit, length] = UNITS.find(([, length]) => Math.abs(seconds) >= length) ?? [];
  const words = unit ? relative.format(Math.trunc(seconds / length), unit) : "just now";
  return h("time", { datetime: text, title: moment(text) }, words);
}

export function duration(seconds) {
  if (seconds == null) return null;
  if (seconds < 59.95) return `${seconds.toFixed(seconds < 1 ? 2 : 1)} s`;
  const whole = Math.round(seconds);
  if (whole < 3600) return `${Math.floor(whole / 60)} min ${whole % 60} s`;
  return `${Math.floor(whole / 3600)} h ${Math.floor((whole % 3600) / 60)} min`;
}

export function bytes(size) {
  const power = Math.min(4, Math.floor(Math.log10(Math.max(size, 1)) / 3));
  return `${(size / 1000 ** power).toFixed(power ? 1 : 0)} ${["B", "kB", "MB", "GB", "TB"][power]}`;
}

export function amount({ rows, size }) {
  return [rows != null && count(rows, "row"), size != null && bytes(size)].filter(Boolean).join(" · ");
}
