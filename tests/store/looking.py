"""The store's answers in forms that are short to assert on."""

import pytest
import sqlalchemy

from tests.store.building import WAREHOUSE, dataset_ref

one_version_only = pytest.mark.skipif(
    sqlalchemy.__version__.startswith("1."), reason="Slow, and other tests run the same statements on 1.4"
)


def statuses(receipts):
    return [receipt.status for receipt in receipts]


def flows(graph):
    return {f"{flow.source.name}>{flow.target.name}" for flow in graph.flows}


def names(nodes):
    return [node.ref.name for node in nodes]


def upstream_of(view, name):
    graph = view.graph(dataset_ref(name), upstream=100, downstream=0)
    return set(names(graph.datasets)) - {name}


def downstream_of(view, name):
    graph = view.graph(dataset_ref(name), upstream=0, downstream=100)
    return set(names(graph.datasets)) - {name}


def links(found):
    return {
        f"{link.source.name}.{link.source.column}>{link.target.name}.{link.target.column}" for link in found
    }


def sources_of(view, column):
    table, _, name = column.rpartition(".")
    return links(view.column_trace(WAREHOUSE, table, name).upstream)


def everything(view):
    """Every read of everything that the view shows."""
    found = view.search(limit=1000)
    runs = view.runs(limit=1000)
    details = [view.dataset(ref.namespace, ref.name) for ref in found.datasets]
    return {
        "search": found,
        "dags": view.dags(),
        "overview": view.overview(),
        "runs": [view.run(run.run_id) for run in runs],
        "events": list(view.all_events()),
        "datasets": details,
        "graphs": [view.graph(ref, upstream=9, downstream=9) for ref in found.datasets],
        "jobs": [view.graph(job.ref) for job in found.jobs],
        "dag runs": [
            view.dag_graph(dag, dag_run_id=run)
            for dag, run in sorted({(r.dag_id, r.dag_run_id) for r in runs if r.dag_run_id})
        ],
        "columns": [
            view.column_trace(WAREHOUSE, detail.dataset.ref.name, field.name)
            for detail in details
            for field in detail.dataset.fields
        ],
    }
