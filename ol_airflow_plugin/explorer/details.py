"""What the side panel and the search box show."""

from __future__ import annotations

import json
from typing import Any

from ol_airflow_plugin.explorer.address import Address, bad_address, not_found
from ol_airflow_plugin.store import View
from ol_airflow_plugin.store.results import Job, Ref, Run, Use

Json = dict[str, Any]

RECENT = 10
MAX_LISTED = 50
MAX_EVENTS = 20
MAX_HITS = 8
_TRIES_SEARCHED = 200


def describe(view: View, address: Address) -> Json:
    """A dataset, or the run that the address names. A DAG, task or job stands for its latest run."""
    if address.node and address.node.kind == "dataset":
        return _dataset(view, address, address.node)
    if run := find_run(view, address):
        return _run_details(view, address, run)
    if address.run or address.node or address.task:
        raise not_found(address)
    if address.dag:  # Its own events are switched off, or are older than its tasks' and gone.
        runs = view.runs(dag_id=address.dag, dag_run_id=address.dag_run, limit=MAX_LISTED)
        return {"type": "overview", "dags": [], "dag_count": 0, "runs": [*map(_run, runs)]}
    dags = sorted(view.dags(), key=lambda job: job.last_started, reverse=True)
    return {
        "type": "overview",
        "dags": [*map(_job, dags[:MAX_LISTED])],
        "dag_count": len(dags),
        "runs": [*map(_run, view.runs(limit=2 * RECENT))],
    }


def find_run(view: View, address: Address) -> Run | None:
    if address.run:
        found = view.run(address.run)
        return found.run if found else None
    if address.node:
        runs = view.runs(job=address.node, limit=1)
    elif address.task:
        runs = _tries(view, address, _TRIES_SEARCHED)
        # A cleared task is linked by a try that has not begun. The panel says which try it shows.
        runs = [run for run in runs if run.try_number == address.try_number] or runs
    elif address.dag:
        runs = view.runs(dag_id=address.dag, dag_run_id=address.dag_run, type="DAG", limit=1)
    else:
        return None
    return runs[0] if runs else None


def events(view: View, address: Address) -> Json:
    if not address.run:
        raise bad_address("It needs a run.")
    if not (found := view.events(address.run, limit=MAX_EVENTS)):
        raise not_found(address)
    return {
        "events": [
            # As text, because a browser would round whole numbers beyond 2**53.
            {"type": event.get("eventType"), "text": json.dumps(event, indent=2, ensure_ascii=False)}
            for event in found
        ]
    }


def search(view: View, address: Address) -> Json:
    matches = view.search(address.search, limit=MAX_HITS)
    hits = sorted([*map(named, matches.datasets), *map(_job, matches.jobs)], key=lambda hit: len(hit["name"]))
    hits += [{"type": "dataset", **vars(column)} for column in matches.columns]
    if found := view.run(address.search):
        hits.insert(0, named(found.run.job) | {"run": found.run.run_id})
    return {"hits": hits, "truncated": matches.truncated}


def named(ref: Ref) -> Json:
    return {"type": ref.kind, "namespace": ref.namespace, "name": ref.name}


def _tries(view: View, address: Address, limit: int) -> list[Run]:
    runs = view.runs(
        dag_id=address.dag,
        dag_run_id=address.dag_run,
        task_id=address.task,
        map_index=address.map_index,
        type="TASK",
        limit=limit,
    )
    return [run for run in runs if run.is_airflow]


def _dataset(view: View, address: Address, ref: Ref) -> Json:
    if not (found := view.dataset(ref.namespace, ref.name, writes=RECENT)):
        raise not_found(address)
    return {
        "type": "dataset",
        "node": named(ref) | {"kind": found.dataset.type},
        "fields": [*map(vars, found.dataset.fields)],
        "writes": [{"run": _run(touch.run), "use": _use(touch.use)} for touch in found.writes],
        "writers": [*map(_job, found.producers)],
        "readers": [*map(_job, found.consumers)],
    }


def _run_details(view: View, address: Address, run: Run) -> Json:
    if not (found := view.run(run.run_id)):
        raise not_found(address)
    # Within one DAG run these are the task's other tries and map indexes.
    in_scope = (address.dag, address.dag_run) == (run.dag_id, run.dag_run_id)
    within = address.dag_run if in_scope and run.type != "DAG" else None
    others = view.runs(job=run.job, dag_run_id=within, limit=MAX_LISTED if within else RECENT)
    summary = found.run_facets.get("olAirflow_run", {})
    return {
        "type": "run",
        "node": named(run.job),
        "run": _run(found.run),
        "parent": found.parent and _run(found.parent),
        "children": [*map(_run, found.children)],
        "more_children": found.more_children,
        "others": [*map(_run, others)],
        "others_within": bool(within),
        "inputs": [*map(_use, found.inputs)],
        "outputs": [*map(_use, found.outputs)],
        "gaps": [*map(vars, found.gaps)],
        "sql": found.sql,
        "stack_trace": found.stack_trace,
        "refused": found.refused,
        "note": _text(summary.get("note")),
        "log_url": _web_address(summary.get("logUrl")),
        "event_count": found.event_count,
    }


def _job(job: Job) -> Json:
    return named(job.ref) | {
        "dag": job.dag_id,
        "is_dag": job.type == "DAG" and bool(job.dag_id),
        "outcome": job.outcome,
        "partial": job.partial,
        "started": job.last_started,
    }


def _run(run: Run) -> Json:
    return vars(run) | {"job": named(run.job) | {"dag": run.dag_id}}


def _use(use: Use) -> Json:
    return named(use.dataset) | {"rows": use.row_count, "size": use.size, "change": use.change}


def _text(value: object) -> str | None:
    return value if isinstance(value, str) else None


def _web_address(value: object) -> str | None:
    """Events come from anyone, and a `javascript:` address must not become a link."""
    return value if isinstance(value, str) and value.startswith(("http://", "https://")) else None
