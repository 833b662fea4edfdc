"""Adds one batch of events, in a number of statements that does not grow with each event."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from sqlalchemy import bindparam, func, select
from sqlalchemy.engine import Connection

from . import current_graph
from .database import delete_in, execute_each, insert_missing, rows_in
from .encoding import digest, key
from .intake import Arrival
from .results import Receipt
from .run_state import RunState
from .tables import datasets, events, jobs, runs, touches

STORED, DUPLICATE = Receipt("stored"), Receipt("duplicate")

DELETE_TOUCH = touches.delete().where(*(column == bindparam(column.name) for column in touches.c))


class Owner(NamedTuple):
    """The DAG run or try that a run is, or descends from."""

    dag_id: str
    dag_run_id: str | None
    task_id: str | None
    map_index: int | None
    attempt: str


_OWNER_COLUMNS = [runs.c[name] for name in Owner._fields]


@dataclass(slots=True)
class _Run:
    state: RunState
    owner: Owner | None = None
    # As stored before this batch.
    old_job_id: int | None = None
    old_touches: frozenset[tuple[int, bool, int]] = frozenset()


def write(connection: Connection, arrivals: Sequence[Arrival], now: int) -> list[Receipt]:
    stored = _load(connection, runs.c.run_id, {arrival.run_id for arrival in arrivals})
    seen = _seen(connection, [arrival for arrival in arrivals if arrival.run_id in stored])
    last_id = connection.execute(select(func.max(events.c.id))).scalar() or 0
    changed: dict[str, _Run] = {}
    receipts, rows = [], []
    for arrival in arrivals:
        if (arrival.run_id, arrival.digest) in seen:
            receipts.append(DUPLICATE)
            continue
        run = changed.get(arrival.run_id) or stored.get(arrival.run_id) or _Run(RunState(arrival.time))
        changed[arrival.run_id] = run
        end = run.state.fact("end")
        if arrival.outcome and end and end[:2] != [arrival.type, arrival.outcome]:
            run.state.refused = sorted({*run.state.refused, arrival.outcome})
            reason = f"run {arrival.run_id} is closed as {end[1]}, and this event says {arrival.outcome}"
            receipts.append(Receipt("conflict", reason))
            continue
        run.state.absorb(arrival)
        seen.add((arrival.run_id, arrival.digest))
        receipts.append(STORED)
        last_id += 1
        rows.append(
            {
                "id": last_id,
                "run_id": arrival.run_id,
                "digest": arrival.digest,
                "phase": arrival.phase,
                "time": arrival.time,
                "received": now,
                "body": arrival.body,
            }
        )
    execute_each(connection, events.insert(), rows)
    _assign_owners(connection, changed)
    _save(connection, changed)
    return receipts


def _seen(connection: Connection, arrivals: Sequence[Arrival]) -> set[tuple[str, int]]:
    if not arrivals:
        return set()
    # The times keep a long streaming run's earlier events out of the search.
    times = [arrival.time for arrival in arrivals]
    query = select(events.c.run_id, events.c.digest).where(events.c.time.between(min(times), max(times)))
    found = rows_in(connection, query, events.c.run_id, {arrival.run_id for arrival in arrivals})
    return {(row[0], row[1]) for row in found}


def _load(connection: Connection, column: Any, values: Iterable[str]) -> dict[str, _Run]:
    query = select(runs.c.run_id, runs.c.job_id, runs.c.state, *_OWNER_COLUMNS)
    loaded = {}
    for run_id, job_id, blob, *owner in rows_in(connection, query, column, values):
        state = RunState.load(blob)
        loaded[run_id] = _Run(state, Owner(*owner) if owner[0] else None, job_id, touches_of(state))
    return loaded


def touches_of(state: RunState) -> frozenset[tuple[int, bool, int]]:
    return frozenset((int(slot[1:]), slot[0] == "o", state.started) for slot in state.datasets)


def touch_rows(run_id: str, found: Iterable[tuple[int, bool, int]]) -> list[dict[str, Any]]:
    return [
        {"dataset_id": id_, "is_output": is_output, "started": started, "run_id": run_id}
        for id_, is_output, started in found
    ]


def _assign_owners(connection: Connection, changed: dict[str, _Run]) -> None:
    """Give each run the DAG of its nearest Airflow ancestor, also to children that arrived before it.

    The parent facet's `root` is not used: it may name another DAG, whose readers must not see this run.
    """
    moved: set[str] = set()
    foreign: dict[str | None, list[str]] = defaultdict(list)
    for run_id, run in changed.items():
        if place := run.state.fact("place"):
            owner = Owner(place[0], place[1], place[2], place[3], run_id)
            if owner != run.owner:
                run.owner = owner
                moved.add(run_id)
        else:
            foreign[run.state.fact("parent")].append(run_id)

    def hand_down(parent_id: str, owner: Owner | None, to: set[str]) -> None:
        for child_id in foreign.get(parent_id, ()):
            if changed[child_id].owner != owner:
                changed[child_id].owner = owner
                to.add(child_id)

    elsewhere = [parent_id for parent_id in foreign if parent_id and parent_id not in changed]
    for parent_id, *theirs in rows_in(
        connection, select(runs.c.run_id, *_OWNER_COLUMNS), runs.c.run_id, elsewhere
    ):
        hand_down(parent_id, Owner(*theirs) if theirs[0] else None, moved)
    for parent_id in [parent_id for parent_id in foreign if parent_id and parent_id in changed]:
        hand_down(parent_id, changed[parent_id].owner, moved)

    # A run has one parent, so one generation at a time reaches everything. The limit ends a cycle.
    for _generation in range(100):
        if not moved:
            break
        for child_id, child in _load(connection, runs.c.parent_run_id, moved).items():
            if child_id not in changed and not child.state.fact("place"):
                changed[child_id] = child
                foreign[child.state.fact("parent")].append(child_id)
        parents, moved = moved, set()
        for parent_id in sorted(parents):
            hand_down(parent_id, changed[parent_id].owner, moved)


def _save(connection: Connection, changed: dict[str, _Run]) -> None:
    run_rows, old_touches, new_touches = [], [], []
    job_rows: dict[int, dict[str, Any]] = {}
    dataset_rows: dict[int, dict[str, Any]] = {}
    for run_id, run in changed.items():
        row = _run_row(run_id, run)
        run_rows.append(row)
        if row["job_id"] not in job_rows:
            namespace, name = run.state.fact("job")
            job_rows[row["job_id"]] = {
                **_named(row["job_id"], namespace, name),
                "name_id": key(namespace, name),
                "dag_id": row["dag_id"],
            }
        for slot, aspects in run.state.datasets.items():
            if (id_ := int(slot[1:])) not in dataset_rows:
                dataset_rows[id_] = _named(id_, *aspects["name"][1])
        touched = touches_of(run.state)
        old_touches += touch_rows(run_id, run.old_touches - touched)
        new_touches += touch_rows(run_id, touched - run.old_touches)

    old_jobs = {run_id: run.old_job_id for run_id, run in changed.items() if run.old_job_id is not None}
    delete_in(connection, runs.c.run_id, old_jobs)
    execute_each(connection, runs.insert(), run_rows)
    execute_each(connection, DELETE_TOUCH, old_touches)
    execute_each(connection, touches.insert(), new_touches)
    insert_missing(connection, jobs, job_rows)
    insert_missing(connection, datasets, dataset_rows)
    current_graph.refresh(connection, {*job_rows, *old_jobs.values()})


def _named(id_: int, namespace: str, name: str) -> dict[str, Any]:
    return {"id": id_, "namespace": namespace, "name": name, "folded": f"{namespace}/{name}".casefold()}


def _run_row(run_id: str, run: _Run) -> dict[str, Any]:
    state, owner = run.state, run.owner
    ancestor = state.fact("root") or state.fact("parent") or run_id
    dag_id, dag_run_id, task_id, map_index, attempt = owner or (None, None, None, None, ancestor)
    job_id = key(*state.fact("job"), dag_id)
    return {
        "run_id": run_id,
        "job_id": job_id,
        "parent_run_id": state.fact("parent"),
        "dag_id": dag_id,
        "dag_run_id": dag_run_id,
        "task_id": task_id,
        "map_index": map_index,
        "attempt": attempt,
        "type": state.fact("type") or (("TASK" if task_id else "DAG") if state.fact("place") else None),
        "cohort": digest(f"{job_id} {dag_run_id or attempt}".encode()),
        "weight": int(state.weight),
        "shape": state.shape,
        "outcome": state.outcome,
        "partial": bool(state.fact("partial")),
        "started": state.started,
        "state": state.dump(),
    }
