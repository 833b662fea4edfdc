// The jobs and datasets on the page, and the path of a traced column through them.

export const nodeId = (type, { namespace, name }) => JSON.stringify([type, namespace, name]);

export class Graph {
  nodes = new Map();
  edges = new Map();
  truncated = false;

  /** Add the server's answers, whose edges are pairs of positions in `nodes`. The first word on a node stands. */
  constructor(...parts) {
    for (const { nodes, edges, truncated } of parts) {
      const ids = nodes.map((node) => nodeId(node.type, node));
      nodes.forEach((node, at) => this.#add(ids[at], node));
      for (const [from, to] of edges) this.#connect(ids[from], ids[to]);
      this.truncated ||= truncated;
    }
    for (const node of this.nodes.values()) {
      if (node.type === "dataset") node.outcome = this.#lastWriter(node)?.outcome;
    }
  }

  #add(id, node) {
    const known = this.nodes.get(id);
    if (!known) this.nodes.set(id, { ...node, id, more: { ...node.more }, sources: [], targets: [] });
    // One answer that held all the neighbours on a side settles that side.
    else if (node.more)
      for (const side in node.more) known.more[side] = known.more[side] !== false && node.more[side];
  }

  #lastWriter(dataset) {
    const writers = dataset.sources.map((id) => this.nodes.get(id));
    return writers.sort((a, b) => new Date(a.started) - new Date(b.started)).at(-1);
  }

  #connect(from, to) {
    if (this.edges.has(from + to)) return;
    this.edges.set(from + to, { id: from + to, from, to });
    this.nodes.get(from).targets.push(to);
    this.nodes.get(to).sources.push(from);
  }

  /** The ids of the edges that lead to a node or follow from it. */
  edgesThrough(id) {
    const found = new Set();
    for (const side of ["sources", "targets"]) {
      const reached = new Set([id]);
      for (const at of reached) {
        for (const next of this.nodes.get(at)[side]) {
          found.add(side === "sources" ? next + at : at + next);
          reached.add(next);
        }
      }
    }
    return found;
  }
}

/** A dataset gets a row for each of its columns on the path, and a job one for each column that it makes. */
export class ColumnPath {
  rows = new Map();
  wires = new Map();

  constructor(origin, { links, untraced }) {
    this.origin = this.#columnRow(origin);
    this.origin.carries = true;
    for (const { source, target, job, how, indirect } of links) {
      const [from, to] = [this.#columnRow(source), this.#columnRow(target)];
      const step = this.#row(nodeId("job", job), to.node + to.key, {
        column: target.column,
        hows: new Set(),
      });
      if (!indirect) from.carries = step.carries = to.carries = true;
      if (how) step.hows.add(how);
      this.#wire(from, step, indirect);
      this.#wire(step, to, indirect);
    }
    for (const { column, job, direction } of untraced) {
      const ends = [this.#columnRow(column), this.#row(nodeId("job", job), "untraced", { untraced: true })];
      this.#wire(...(direction === "downstream" ? ends : ends.reverse()), true);
    }
  }

  rowsOf(id) {
    // Columns that carry the value come first and the whole table last, in every card, so few wires cross.
    const rank = (row) => (row.column == null ? 2 : row.carries ? 0 : 1);
    return [...(this.rows.get(id)?.values() ?? [])].sort((a, b) => rank(a) - rank(b));
  }

  #columnRow(end) {
    return this.#row(nodeId("dataset", end), JSON.stringify(end.column), { column: end.column });
  }

  #row(node, key, facts) {
    if (!this.rows.has(node)) this.rows.set(node, new Map());
    const rows = this.rows.get(node);
    if (!rows.has(key)) rows.set(key, { node, key, ...facts });
    return rows.get(key);
  }

  #wire(from, to, indirect) {
    const id = from.node + from.key + to.node + to.key;
    const onlyIndirect = indirect && (this.wires.get(id)?.indirect ?? true);
    this.wires.set(id, { from, to, indirect: onlyIndirect, untraced: from.untraced || to.untraced });
  }
}
