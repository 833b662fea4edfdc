// A view is what the address says: a scope, which is drawn, and a selection, which the panel describes.

const SCOPE = ["dag", "dag_run"];
const SELECTION = ["task", "map_index", "try", "namespace", "job", "dataset", "column", "run"];

export function pick(view, keys) {
  return Object.fromEntries(keys.filter((key) => view[key] != null).map((key) => [key, String(view[key])]));
}

export const scopeOf = (view) => pick(view, SCOPE);
export const selectionOf = (view) => pick(view, SELECTION);

export function parseView(search) {
  // Airflow 3.1 puts run ids such as manual__2025-01-01T00:00:00+00:00 into a tab's address unescaped.
  const escaped = search.replace(/[?&]dag_run=[^&]*/, (pair) => pair.replaceAll("+", "%2B"));
  const view = Object.fromEntries(new URLSearchParams(escaped));
  // And it leaves the placeholder in place for a task that is not mapped.
  if (!/^\d+$/.test(view.map_index ?? "")) delete view.map_index;
  return pick(view, [...SCOPE, ...SELECTION]);
}

export function query(parameters) {
  const pairs = Object.entries(parameters).map(([key, value]) => `${key}=${encodeURIComponent(value)}`);
  return pairs.length ? `?${pairs.join("&")}` : "";
}

export const address = (view) => `./${query(view)}`;
export const currentView = () => parseView(location.search);

/** The address that selects something and keeps the scope. */
export const selecting = (selection) => address({ ...scopeOf(currentView()), ...selection });

export const datasetView = ({ namespace, name }, column) =>
  pick({ namespace, dataset: name, column }, ["namespace", "dataset", "column"]);

export const jobView = ({ namespace, name }) => ({ namespace, job: name });

export const nodeView = (node) => (node.type === "dataset" ? datasetView(node) : jobView(node));
