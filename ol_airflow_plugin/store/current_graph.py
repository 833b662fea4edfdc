"""Derives what each job does now from its stored runs alone, so that arrival order cannot show in it.

A job's lineage is that of its latest successful cohort (one DAG run, say), plus that of a later cohort
which is still running or has failed. Within a cohort, a successful try replaces the tries before it.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from typing import Any, NamedTuple

from sqlalchemy import and_, bindparam, func, select
from sqlalchemy.engine import Connection

from .database import chunks, delete_in, execute_each, rows_in
from .encoding import canonical, digest, key
from .run_state import RunState, Weight
from .tables import edges, jobs, links, runs

# Of a larger cohort, such as the micro-batches of one Spark application, only the latest runs count.
MAX_COHORT = 5000
_WORST_FIRST = ("failed", "partial_failure", "cancelled", "running", "completed", "skipped")


class Run(NamedTuple):
    """Ordered by time."""

    started: int
    run_id: str
    cohort: int
    task_id: str | None
    map_index: int | None
    attempt: str
    weight: int
    shape: int
    outcome: str
    partial: bool


RUN_COLUMNS = [runs.c[name] for name in Run._fields]


def _latest_cohort(*conditions: Any) -> Any:
    of_job = select(runs.c.cohort).where(runs.c.job_id == jobs.c.id, *conditions)
    return of_job.order_by(runs.c.started.desc(), runs.c.run_id.desc()).limit(1).scalar_subquery()


_HEADS = select(
    jobs.c.id,
    jobs.c.dag_id,
    jobs.c.fingerprint,
    _latest_cohort(),
    _latest_cohort(runs.c.weight == int(Weight.ADDS)),
    _latest_cohort(runs.c.weight == int(Weight.REPLACES)),
)
_UPDATE_JOB = jobs.update().where(jobs.c.id == bindparam("job"))


def refresh(connection: Connection, job_ids: Collection[int]) -> None:
    for some in chunks(sorted(job_ids), 250):
        _refresh(connection, some)


def _refresh(connection: Connection, job_ids: list[int]) -> None:
    heads = rows_in(connection, _HEADS, jobs.c.id, job_ids)
    cohorts = _cohorts(connection, {cohort for head in heads for cohort in head[3:] if cohort is not None})
    gone, updates, reshaped = [], [], []
    for job_id, dag_id, old_fingerprint, latest, adding, replacing in heads:
        if latest is None:
            gone.append(job_id)
            continue
        counted = standing(cohorts[replacing])
        counted += _last_good_instances(connection, job_id, counted)
        if adding != replacing and cohorts[adding] and (not counted or cohorts[adding][-1] > max(counted)):
            counted += standing(cohorts[adding])
        # In rising authority, since the last word on a schema wins. One run stands for each shape.
        ranked = sorted((run for run in counted if run.weight), key=lambda run: (run.weight, run))
        by_shape = {run.shape: run.run_id for run in reversed(ranked)}
        shapes = list(dict.fromkeys(run.shape for run in reversed(ranked)))[::-1]
        fingerprint = digest(repr(shapes).encode())
        last = telling_run(cohorts[latest])
        updates.append(
            {
                "job": job_id,
                "last_run_id": last.run_id,
                "last_started": last.started,
                "outcome": last.outcome,
                "partial": last.partial or any(run.partial for run in counted),
                "fingerprint": fingerprint,
            }
        )
        if fingerprint != old_fingerprint:
            reshaped.append((job_id, dag_id, [by_shape[shape] for shape in shapes]))

    execute_each(connection, _UPDATE_JOB, updates)
    delete_in(connection, jobs.c.id, gone)
    for table in (edges, links):
        delete_in(connection, table.c.job_id, [*gone, *(job[0] for job in reshaped)])
    wanted = [run_id for job in reshaped for run_id in job[2]]
    blobs = dict(map(tuple, rows_in(connection, select(runs.c.run_id, runs.c.state), runs.c.run_id, wanted)))
    edge_rows, link_rows = [], []
    for job_id, dag_id, run_ids in reshaped:
        states = [RunState.load(blobs[run_id]) for run_id in run_ids]
        job = {"job_id": job_id, "dag_id": dag_id}
        edge_rows += [job | edge for edge in edges_of(states)]
        link_rows += [job | link for link in _links_of(states)]
    execute_each(connection, edges.insert(), edge_rows)
    execute_each(connection, links.insert(), link_rows)


def _cohorts(connection: Connection, ids: set[int]) -> dict[int, list[Run]]:
    query = select(*RUN_COLUMNS).limit(MAX_COHORT)
    rows = list(connection.execute(query.where(runs.c.cohort.in_(ids))).all())
    if len(rows) == MAX_COHORT:
        newest = query.order_by(runs.c.started.desc(), runs.c.run_id.desc())
        rows = [row for id_ in ids for row in connection.execute(newest.where(runs.c.cohort == id_)).all()]
    cohorts = defaultdict(list)
    for run in sorted(map(Run._make, rows)):
        cohorts[run.cohort].append(run)
    return cohorts


def _instances(cohort: Iterable[Run]) -> Iterable[list[Run]]:
    instances = defaultdict(list)
    for run in cohort:
        instances[run.task_id, run.map_index].append(run)
    return instances.values()


def standing(cohort: Sequence[Run]) -> list[Run]:
    """The runs of a cohort that no later successful try of the same task instance has replaced."""
    kept = []
    for tries in _instances(cohort):
        good = max((run for run in tries if run.weight == Weight.REPLACES), default=None)
        kept += [run for run in tries if good is None or run.attempt == good.attempt or run > good]
    return kept


def telling_run(cohort: Sequence[Run]) -> Run:
    """The run that gives a cohort its outcome: the worst among each instance's last run."""
    last = [max(tries) for tries in _instances(cohort)]
    return max(last, key=lambda run: (-_WORST_FIRST.index(run.outcome), run))


def _last_good_instances(connection: Connection, job_id: int, counted: list[Run]) -> list[Run]:
    """A mapped instance that ended without datasets keeps its lineage, though its siblings succeeded."""
    silent = [
        tries[0].map_index
        for tries in _instances(counted)
        if all(run.weight == Weight.SILENT for run in tries) and tries[-1].outcome != "running"
    ]
    if not silent:
        return []
    good = and_(runs.c.job_id == job_id, runs.c.weight == int(Weight.REPLACES))
    found: list[Any] = []
    for some in chunks(index for index in silent if index is not None and index >= 0):
        latest = select(runs.c.map_index, func.max(runs.c.started).label("started"))
        last = latest.where(good, runs.c.map_index.in_(some)).group_by(runs.c.map_index).subquery()
        same = and_(runs.c.map_index == last.c.map_index, runs.c.started == last.c.started)
        found += connection.execute(select(*RUN_COLUMNS).select_from(runs.join(last, same)).where(good)).all()
    return [Run._make(row) for row in found]


def edges_of(states: Sequence[RunState]) -> list[dict[str, Any]]:
    """What the runs read and wrote together. A later run's schema replaces an earlier one's."""
    merged: dict[tuple[int, bool], dict[str, Any]] = defaultdict(dict)
    feeds: dict[int, set[int]] = defaultdict(set)
    for state in states:
        for id_, is_output, known in state.each_dataset():
            merged[id_, is_output].update(known)
        for id_, sources in state.feeds().items():
            feeds[id_] |= sources
    inputs = {id_ for id_, is_output in merged if not is_output}
    return [
        {
            "dataset_id": id_,
            "is_output": is_output,
            "type": known.get("type"),
            "sources": canonical(sorted(feeds[id_])) if is_output and feeds[id_] != inputs else None,
            "fields": canonical(known["fields"]) if "fields" in known else None,
        }
        for (id_, is_output), known in merged.items()
    ]


def _links_of(states: Sequence[RunState]) -> list[dict[str, Any]]:
    distinct = dict.fromkeys(
        (id_, *link)
        for state in states
        for id_, _, known in state.each_dataset()
        for link in known.get("links", ())
    )
    return [
        {
            "source_key": key(source_id, source_column),
            "source_id": source_id,
            "source_column": source_column,
            "target_key": key(target_id, target_column),
            "target_id": target_id,
            "target_column": target_column,
            "type": type_,
            "subtype": subtype,
            "masking": masking,
        }
        for target_id, target_column, source_id, source_column, type_, subtype, masking in distinct
    ]
