// What surrounds the drawing: breadcrumbs, the banner, the legend, and the notice that replaces an empty graph.

import { h, icon, setChildren } from "./dom.js";
import { count, outcomeWord, partialMark, status } from "./format.js";
import { address, datasetView, selecting } from "./view.js";

const OUTCOME_ORDER = ["completed", "running", "failed", "partial_failure", "cancelled", "skipped"];

export const byId = (id) => document.getElementById(id);

export function showCrumbs({ dag, dag_run }) {
  const crumb = (view, text) => [
    "/",
    h("a", { href: address(view), title: text, "data-redraw": true }, text),
  ];
  const home = h("a.home", { href: address({}), "data-redraw": true }, icon("logo"), "Lineage");
  setChildren(
    byId("crumbs"),
    home,
    dag && crumb({ dag }, dag),
    dag && dag_run && crumb({ dag, dag_run }, dag_run),
  );
}

export function showNotice(problem) {
  const { title, message, command } = problem ?? {};
  const notice = byId("notice");
  notice.hidden = !problem;
  byId("graph").inert = byId("zoom").inert = Boolean(problem);
  // Left alone while it says the same, so that a retry does not undo the user's selection of the command.
  if (problem && notice.textContent === title + message + (command ?? "")) return;
  setChildren(
    notice,
    problem && [
      icon("logo"),
      h("h1", null, title),
      h("p", null, message),
      command && h("pre", null, command),
    ],
  );
}

export function showMessage(...content) {
  setChildren(byId("banner"), content);
}

export function showBanner({ graph, trace, view, recording }) {
  if (trace) return showTrace(trace, view);
  const messages = [
    !recording && "The store is off in this server's settings, so newer runs may be missing.",
    graph.truncated && `Showing ${count(graph.nodes.size, "node")}. Search to reach the others.`,
  ];
  showMessage(messages.filter(Boolean).join(" "));
}

function showTrace({ links, untraced, truncated }, view) {
  const ends = links.flatMap(({ source, target }) => [source, target]);
  const columns = new Set(ends.filter((end) => end.column != null).map((end) => JSON.stringify(end)));
  const datasets = new Set(ends.map(({ namespace, name }) => JSON.stringify([namespace, name])));
  const blind = new Set(untraced.map(({ job }) => JSON.stringify(job)));
  const facts = [
    links.length
      ? `${count(columns.size, "column")} in ${count(datasets.size, "dataset")}`
      : "no links are recorded",
    blind.size > 0 && `${count(blind.size, "job")} without column lineage`,
    truncated && "the path is longer than shown",
  ];
  const href = selecting(datasetView({ namespace: view.namespace, name: view.dataset }));
  showMessage(
    h(
      "span",
      null,
      "Tracing ",
      h("code", null, view.column),
      h(
        "span.note",
        null,
        facts.filter(Boolean).map((fact) => ` · ${fact}`),
      ),
    ),
    h("a.tool", { href, title: "Stop tracing (Esc)", "aria-label": "Stop tracing" }, icon("close")),
  );
}

export function showLegend(graph, path) {
  const nodes = [...graph.nodes.values()];
  const outcomes = OUTCOME_ORDER.filter((outcome) => nodes.some((node) => node.outcome === outcome));
  const indirect = [...(path?.wires.values() ?? [])].some((wire) => wire.indirect && !wire.untraced);
  setChildren(
    byId("legend"),
    outcomes.map((outcome) => h("span", null, status(outcome), outcomeWord(outcome))),
    nodes.some((node) => node.partial) && h("span", null, partialMark(), "Partial lineage"),
    indirect && h("span", null, h("span.dashes"), "Filter, join or grouping"),
  );
}
