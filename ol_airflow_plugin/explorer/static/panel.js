// The side panel: the overview, a dataset, or a run.

import { get } from "./api.js";
import { h, setChildren } from "./dom.js";
import {
  ago,
  amount,
  captions,
  count,
  datasetIcon,
  duration,
  moment,
  outcomeWord,
  partialMark,
  status,
} from "./format.js";
import { host } from "./theme.js";
import { address, datasetView, nodeView, selecting } from "./view.js";

const MAX_ITEMS = 200;
const MAX_COLUMNS = 2000;

export function panelFor(details, view) {
  return { overview, dataset, run }[details.type](details, view);
}

export function problemPanel({ title, message, command }) {
  return h(
    "header",
    null,
    h("h1", null, title),
    h("p.note", null, message),
    command && h("pre", null, command),
  );
}

function section(title, content, remark) {
  const empty = !content || content.length === 0;
  return (
    !empty &&
    h("section", { "aria-label": title }, h("h2", null, title, remark && h("span", null, remark)), content)
  );
}

function list(things, item, limit = MAX_ITEMS) {
  const items = things.slice(0, limit).map((thing) => item(thing));
  return things.length > limit ? [...items, h("p.note", null, `and ${things.length - limit} more`)] : items;
}

function item(attributes, mark, name, place, ...asides) {
  const names = h("span.names", null, h("span.name", null, name), place && h("span.place", null, place));
  return h(
    "a.item",
    attributes,
    mark,
    names,
    asides.map((aside) => aside && h("span.aside", null, aside)),
  );
}

function heading(kind, name, place, ...actions) {
  const lines = [h("p.eyebrow", null, kind), h("h1", null, name), h("p.note", null, place)];
  return h("header", null, lines, h("div.actions", null, actions));
}

function centreButton(node) {
  const attributes = {
    href: address(nodeView(node)),
    "data-redraw": true,
    title: "Draw what lies around it, in any DAG",
  };
  return h("a.button", attributes, "Focus graph");
}

const isDagRun = (run) => run.type === "DAG" && run.is_airflow;
const dagRunView = (run) => (run.dag_run_id ? { dag: run.dag_id, dag_run: run.dag_run_id } : {});

/** A run opens among the other runs of its DAG run. */
const runAddress = (run) => address({ ...dagRunView(run), run: run.run_id });

function attempt(run) {
  const parts = [
    run.map_index >= 0 && run.map_index != null && `map index ${run.map_index}`,
    run.try_number > 1 && `try ${run.try_number}`,
  ];
  return parts.filter(Boolean).join(", ");
}

function runItem(run, place = [captions(run.job)[1], attempt(run)], aside = ago(run.started)) {
  const name = captions(run.job)[0];
  const where = isDagRun(run)
    ? run.dag_run_id
    : place
        .filter(Boolean)
        .flatMap((part) => [" · ", part])
        .slice(1);
  return item(
    { href: runAddress(run), title: run.job.name },
    status(run.outcome),
    name,
    where,
    run.partial && partialMark(),
    aside,
  );
}

function jobItem(job) {
  const [name, place] = captions(job);
  const attributes = {
    href: job.is_dag ? address({ dag: job.dag }) : selecting(nodeView(job)),
    title: job.name,
  };
  return item(
    attributes,
    status(job.outcome),
    name,
    !job.is_dag && place,
    job.partial && partialMark(),
    ago(job.started),
  );
}

function useItem(use) {
  const attributes = { href: selecting(datasetView(use)), title: `${use.name}\n${use.namespace}` };
  return item(attributes, datasetIcon(use), ...captions(use), amount(use) || use.change?.toLowerCase());
}

function overview({ dags, dag_count, runs }) {
  return [
    section("DAGs", list(dags, jobItem), dag_count > dags.length && `latest ${dags.length} of ${dag_count}`),
    section("Recent runs", list(runs, runItem)),
  ];
}

function dataset({ node, fields, writes, writers, readers }, view) {
  const column = ({ name, type, description }) => {
    const traced = name === view.column;
    return h(
      "a.item.column",
      {
        href: selecting(datasetView(node, traced ? null : name)),
        "aria-current": String(traced),
        title: name,
        "data-key": name,
      },
      h("span.names", null, h("span.name", null, name), description && h("span.place", null, description)),
      type && h("span.aside", { title: type }, type),
    );
  };
  const write = ({ run, use }) =>
    runItem(run, [ago(run.started), use.change?.toLowerCase(), attempt(run)], amount(use));
  return [
    heading(node.kind ?? "Dataset", node.name, node.namespace, centreButton(node)),
    fields.length
      ? section("Columns", list(fields, column, MAX_COLUMNS), "choose one to trace it")
      : section("Columns", h("p.note", null, "No run has reported its columns.")),
    section(
      "Recent writes",
      writes.length ? list(writes, write) : h("p.note", null, "No recorded run has written it."),
    ),
    section("Written by", list(writers, jobItem)),
    section("Read by", list(readers, jobItem)),
  ];
}

function run(details, view) {
  const { run, node, children, others } = details;
  const dagRun = isDagRun(run);
  const kind = dagRun ? "DAG" : run.is_airflow ? "Task" : "Job";
  const exact = view.run || (view.dag_run && !view.job);
  const outcome = h(
    "span.outcome",
    { "data-outcome": run.outcome },
    status(run.outcome),
    outcomeWord(run.outcome),
  );
  // Airflow's frame lets no link out.
  const log =
    details.log_url &&
    !host &&
    h("a.button", { href: details.log_url, target: "_blank", rel: "noreferrer" }, "Log");
  const child = (each) => runItem(each, [attempt(each)], duration(each.seconds));
  const other = (each) => {
    const name = details.others_within ? attempt(each) || "try 1" : moment(each.started);
    const place = details.others_within
      ? moment(each.started)
      : [each.dag_run_id, attempt(each)].filter(Boolean).join(" · ");
    const attributes = {
      href: runAddress(each),
      "aria-current": String(each.run_id === run.run_id),
      "data-key": each.run_id,
    };
    return item(
      attributes,
      status(each.outcome),
      name,
      place,
      each.partial && partialMark(),
      duration(each.seconds),
    );
  };
  return [
    heading(
      exact ? `${kind} run` : `${kind} · latest run`,
      ...captions(run.job),
      outcome,
      log,
      !dagRun && centreButton(node),
    ),
    section("Error", run.error && failure(run.error, details.stack_trace)),
    section(
      "Partial lineage",
      list(details.gaps, ({ source, cause }) =>
        h("p.callout.gap", null, source && h("strong", null, source), cause),
      ),
    ),
    h("section", { "aria-label": "Facts" }, facts(details)),
    section("Read", list(details.inputs, useItem)),
    section("Wrote", list(details.outputs, useItem)),
    section("SQL", details.sql && h("pre", { tabindex: 0 }, details.sql)),
    section(
      dagRun ? "Tasks" : "Started by this run",
      list(children, child),
      details.more_children && "not all are listed",
    ),
    others.length > 1 &&
      section(details.others_within ? "In this DAG run" : "Recent runs", list(others, other)),
    h("section", { "aria-label": "Raw events" }, rawEvents(run.run_id, details.event_count)),
  ];
}

function failure(error, stackTrace) {
  const trace =
    stackTrace &&
    h("details", null, h("summary", null, "Stack trace"), h("pre", { tabindex: 0 }, stackTrace));
  return [h("p.callout.error", null, error), trace];
}

function facts({ run, parent, note, refused }) {
  const link = (href, text) => h("a", { href }, text);
  const rows = [
    ["Started", moment(run.started)],
    ["Duration", duration(run.seconds)],
    ["DAG run", run.dag_run_id && link(address(dagRunView(run)), run.dag_run_id)],
    ["Started by", parent && parent.job.name !== run.dag_id && link(runAddress(parent), parent.job.name)],
    ["Map index", run.map_index != null && run.map_index >= 0 && String(run.map_index)],
    ["Try", run.try_number],
    ["Trigger", run.trigger],
    ["Actor", run.actor],
    ["DAG version", run.version],
    ["Note", note],
    ["Refused", refused.length > 0 && `${refused.join(", ")}, reported after the run had ended`],
    ["Run id", h("code", null, run.run_id)],
  ];
  return h(
    "dl",
    null,
    rows.map(([name, value]) => (value ? [h("dt", null, name), h("dd", null, value)] : null)),
  );
}

function rawEvents(runId, total) {
  const body = h("div.events");
  const load = async ({ target }) => {
    if (!target.open || target.querySelector("pre")) return;
    const content = await get("events", { run: runId }).then(
      ({ events }) => [
        events.length < total &&
          h("p.note", null, `The first and the latest ${count(events.length - 1, "event")}.`),
        events.map(({ type, text }, at) =>
          h(
            "details.event",
            { open: at === events.length - 1 },
            h("summary", null, type ?? "OTHER"),
            h("pre", { tabindex: 0 }, text),
          ),
        ),
      ],
      ({ title }) => h("p.note", null, title),
    );
    setChildren(body, content);
  };
  return h("details", { ontoggle: load }, h("summary", null, `Raw events (${total})`), body);
}
