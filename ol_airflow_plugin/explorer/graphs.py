"""What the page draws: the graph of a view, a node's neighbours, and a column's path."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

from ol_airflow_plugin.explorer.address import Address, bad_address, not_found
from ol_airflow_plugin.explorer.details import find_run, named
from ol_airflow_plugin.store import View
from ol_airflow_plugin.store.results import ColumnLink, ColumnRef, Edge, Graph, Job, Ref

Json = dict[str, Any]

# Nodes in one answer. A browser lays out more only slowly, and nobody can read them.
MAX_NODES = 250
OVERVIEW_NODES = 120
MAX_LINKS = 150
HOPS = 3


def scene(view: View, address: Address) -> Json:
    """The scope's graph, and the selected node's if it lies outside. With no scope, what surrounds it."""
    dag, dag_run, node = address.dag, address.dag_run, address.node
    run = find_run(view, address) if address.run or address.task else None
    if run and not dag and run.dag_run_id:
        dag, dag_run = run.dag_id, run.dag_run_id
    if run and run.type != "DAG":
        node = run.job

    parts = []
    if dag:
        graph = view.dag_graph(dag, dag_run_id=dag_run, upstream=0, downstream=0, limit=MAX_NODES)
        if graph and run and run.task_id and graph.truncated:
            # In a DAG too large to draw, the one task with its datasets says more than a slice of all.
            alone = view.dag_graph(dag, dag_run_id=dag_run, task_id=run.task_id, limit=MAX_NODES)
            graph = alone or graph
        if graph:
            parts.append(_part(graph, pinned=bool(dag_run)))
        if node and not (graph and node in _refs(graph)):
            parts += _around(view, node, 1, 1)
        if not parts and not view.runs(dag_id=dag, dag_run_id=dag_run, limit=1):
            raise not_found(address)
    elif node or address.run:
        centre = node or (run.job if run else None)
        parts = _around(view, centre, HOPS, HOPS) if centre else []
        if not parts:
            raise not_found(address)
    else:
        parts.append(_part(view.overview(limit=OVERVIEW_NODES)))
    return {"parts": parts}


def neighbours(view: View, address: Address) -> Json:
    if not address.node or address.direction not in ("upstream", "downstream"):
        raise bad_address("It needs a job or a dataset, and a direction.")
    # A job comes with its own datasets, so it needs no hop.
    hops = int(address.node.kind == "dataset")
    upstream, downstream = (hops, 0) if address.direction == "upstream" else (0, hops)
    if parts := _around(view, address.node, upstream, downstream):
        return {"parts": parts}
    raise not_found(address)


def trace(view: View, address: Address) -> Json:
    if not address.node or address.column is None:
        raise bad_address("It needs a dataset and a column.")
    found = view.column_trace(address.node.namespace, address.node.name, address.column, limit=MAX_LINKS)
    if not found:
        raise not_found(address)
    links = [*found.upstream, *found.downstream]
    edges = {Edge(_dataset(link.source), link.job) for link in links}
    edges |= {Edge(link.job, _dataset(link.target)) for link in links}
    for end in found.untraced:
        pair = _dataset(end.column), end.job
        edges.add(Edge(*pair) if end.direction == "downstream" else Edge(*reversed(pair)))
    datasets = {ref for edge in edges for ref in (edge.source, edge.target) if ref.kind == "dataset"}
    nodes = {job.ref: _job(job) for job in found.jobs} | {ref: named(ref) for ref in sorted(datasets)}
    return {
        "part": {
            "nodes": list(nodes.values()),
            "edges": _positions(nodes, sorted(edges)),
            "truncated": False,
        },
        "links": [_link(link) for link in links],
        "untraced": [
            {"column": vars(end.column), "job": named(end.job), "direction": end.direction}
            for end in found.untraced
        ],
        "truncated": found.truncated,
    }


def _around(view: View, node: Ref, upstream: int, downstream: int) -> list[Json]:
    graph = view.graph(node, upstream=upstream, downstream=downstream, limit=MAX_NODES)
    return [_part(graph)] if graph else []


def _part(graph: Graph, *, pinned: bool = False) -> Json:
    """With `pinned`, the jobs in focus stand for their runs in one DAG run, not for their latest."""
    nodes = {job.ref: _job(job) for job in graph.jobs}
    if pinned:
        for job in graph.jobs:
            nodes[job.ref]["run"] = job.last_run_id if job.ref in graph.focus else None
    nodes |= {dataset.ref: named(dataset.ref) | {"kind": dataset.type} for dataset in graph.datasets}
    upstream, downstream = set(graph.more_upstream), set(graph.more_downstream)
    return {
        "nodes": [
            node | {"more": {"upstream": ref in upstream, "downstream": ref in downstream}}
            for ref, node in nodes.items()
        ],
        "edges": _positions(nodes, graph.edges),
        "truncated": graph.truncated,
    }


def _positions(nodes: Iterable[Ref], edges: Iterable[Edge]) -> list[tuple[int, int]]:
    position = {ref: at for at, ref in enumerate(nodes)}
    return [(position[edge.source], position[edge.target]) for edge in edges]


def _refs(graph: Graph) -> set[Ref]:
    return {job.ref for job in graph.jobs} | {dataset.ref for dataset in graph.datasets}


def _job(job: Job) -> Json:
    facts = {"dag": job.dag_id, "outcome": job.outcome, "partial": job.partial, "started": job.last_started}
    return named(job.ref) | facts


def _dataset(column: ColumnRef) -> Ref:
    return Ref("dataset", column.namespace, column.name)


def _link(link: ColumnLink) -> Json:
    how = (link.subtype or "").lower().replace("_", " ")
    return {
        "source": vars(link.source),
        "target": vars(link.target),
        "job": named(link.job),
        "how": "masking" if link.masking else how,
        "indirect": link.type == "INDIRECT",
    }
