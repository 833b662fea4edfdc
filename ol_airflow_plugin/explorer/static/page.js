// Brings the page in line with a view. The graph stays as it is, expansions included, while it holds the selection.

import { Problem, get } from "./api.js";
import { byId, showBanner, showCrumbs, showLegend, showMessage, showNotice } from "./chrome.js";
import { setChildren } from "./dom.js";
import { Drawing } from "./drawing.js";
import { ColumnPath, Graph, nodeId } from "./graph.js";
import { panelFor, problemPanel } from "./panel.js";
import { currentView, nodeView, query, scopeOf } from "./view.js";

const RETRY_MS = 5000;
const MAX_NODES = 800;
const NO_DATASETS = {
  title: "No datasets reported yet",
  message:
    "Runs are recorded, but no task has named what it reads or writes. This shows what a DAG would report:",
  command: "ol-airflow preview DAG_ID",
};

function orProblem(answer) {
  return answer.catch((error) => {
    if (error instanceof Problem) return error;
    throw error;
  });
}

export class Page {
  drawing = new Drawing(byId("graph"), (node, direction) => this.expand(node, direction));
  /** The view that the graph was fetched for, and the server's answers that make it up. */
  drawnFor = null;
  parts = [];
  trace = null;
  selected = null;
  #turn = 0;
  #retry;

  /** Show the view in the address. `drawFor` is the view whose graph to start from. A `reload` keeps the zoom. */
  async show(drawFor, { redraw = false, reload = false, quiet = false } = {}) {
    const view = currentView();
    const turn = ++this.#turn;
    const main = document.querySelector("main");
    clearTimeout(this.#retry);
    main.setAttribute("aria-busy", !quiet);
    showCrumbs(view);

    const kept = !redraw && !reload && this.drawnFor && query(this.drawnFor) === query(drawFor);
    let [scene, details, trace] = await Promise.all([
      kept ? null : orProblem(get("graph", drawFor)),
      orProblem(get("details", view)),
      view.column ? orProblem(get("trace", view)) : null,
    ]);
    const selected =
      details.node && details.run?.type !== "DAG" ? nodeId(details.node.type, details.node) : null;
    const parts = scene ? (scene.parts ?? []) : this.parts;
    if (selected && query(drawFor) !== query(view) && !new Graph(...parts).nodes.has(selected)) {
      [drawFor, scene] = [view, await orProblem(get("graph", view))];
    }
    if (turn !== this.#turn) return;

    history.replaceState({ drawFor }, "");
    if (scene instanceof Problem) this.#showProblem(scene);
    else {
      if (scene) Object.assign(this, { drawnFor: drawFor, parts: scene.parts, recording: scene.recording });
      // A retry that brings no news must not close what the user has unfolded.
      const news = JSON.stringify(details) !== JSON.stringify(this.details);
      if (!quiet || news) this.#showPanel(view, details, selected);
      this.details = details;
      this.#showGraph(view, selected, trace, { fresh: Boolean(scene), inPlace: reload });
    }
    if (
      [scene, details].some((answer) => answer?.retry) ||
      (!(scene instanceof Problem) && !this.graph.nodes.size)
    ) {
      this.#retryLater(drawFor);
    }
    main.setAttribute("aria-busy", false);
  }

  /** The view to draw for when the user goes to `view`: the present one, unless the scope changes. */
  startFrom(view) {
    const sameScope = this.drawnFor && query(scopeOf(this.drawnFor)) === query(scopeOf(view));
    return sameScope ? this.drawnFor : view;
  }

  async expand(node, direction) {
    if (this.graph.nodes.size >= MAX_NODES) {
      return showMessage("The graph is full. Choose a node and press “Focus graph” to go on from there.");
    }
    const { parts } = this;
    const answer = await orProblem(get("neighbours", { ...nodeView(node), direction }));
    if (parts !== this.parts) return;
    if (answer instanceof Problem) return showMessage(answer.title);
    // Asking again would give the same answer, so this side is settled even if the answer was cut short.
    parts.push(...answer.parts, {
      nodes: [{ ...node, more: { [direction]: false } }],
      edges: [],
      truncated: false,
    });
    this.#draw(currentView(), node.id);
    this.drawing.select(this.selected);
    const grown = this.graph.nodes.get(node.id);
    this.drawing.reveal((direction === "upstream" ? grown.sources : grown.targets).at(-1));
  }

  #showGraph(view, selected, trace, { fresh, inPlace }) {
    const wasShown = this.drawing.boxes.size > 0 && byId("notice").hidden;
    const hadTrace = Boolean(this.trace);
    this.trace = trace instanceof Problem ? null : trace;
    this.selected = selected;
    if (fresh || hadTrace || this.trace) this.#draw(view, selected);
    this.drawing.select(selected);
    if (!this.graph.nodes.size || (inPlace && wasShown)) return;
    if (fresh || hadTrace || this.trace) this.drawing.frame(selected);
    else this.drawing.reveal(selected);
  }

  #draw(view, anchor) {
    const { trace, recording } = this;
    const graph = new Graph(...this.parts, ...(trace ? [trace.part] : []));
    const path =
      trace && new ColumnPath({ namespace: view.namespace, name: view.dataset, column: view.column }, trace);
    this.graph = graph;
    showNotice(graph.nodes.size ? null : NO_DATASETS);
    this.drawing.draw(graph, path, anchor);
    showBanner({ graph, trace, view, recording });
    showLegend(graph, path);
  }

  #showPanel(view, details, selected) {
    const panel = byId("panel");
    const hadFocus = panel.contains(document.activeElement);
    const { key } = document.activeElement?.dataset ?? {};
    const top = selected === this.selected ? panel.scrollTop : 0;
    setChildren(panel, details instanceof Problem ? problemPanel(details) : panelFor(details, view));
    panel.scrollTop = top;
    const same = key && [...panel.querySelectorAll("[data-key]")].find((item) => item.dataset.key === key);
    if (hadFocus) (same || panel).focus({ preventScroll: true });
    document.title = details.node ? `${details.node.name} · Lineage` : "Lineage";
  }

  #showProblem(problem) {
    Object.assign(this, { drawnFor: null, parts: [], trace: null, details: null });
    for (const id of ["panel", "banner", "legend"]) setChildren(byId(id));
    showNotice(problem);
  }

  #retryLater(drawFor) {
    const again = () =>
      document.hidden ? this.#retryLater(drawFor) : this.show(drawFor, { reload: true, quiet: true });
    this.#retry = setTimeout(again, RETRY_MS);
  }
}
