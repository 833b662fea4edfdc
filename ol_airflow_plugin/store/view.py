"""The store's reads, for one user. What is hidden answers exactly like what does not exist."""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager
from dataclasses import replace
from datetime import datetime
from typing import Any

from sqlalchemy import and_, exists, false, func, or_, select

from . import column_walk, name_reads, run_reads
from .current_graph import edges_of
from .database import Database, chunks, rows_in
from .dataset_walk import Walk
from .encoding import microseconds, storable, unpack
from .intake import Json
from .results import ColumnTrace, DatasetDetail, Graph, Job, Matches, Ref, Run, RunDetail, Touch
from .run_state import RunState
from .session import JOBS, Session, distinct_jobs, job_of, name_key
from .tables import edges, events, jobs, runs

MAX_LIMIT = 10_000
MAX_HOPS = 100
_EXPORT_PAGE = 200


class View:
    def __init__(self, database: Callable[[], Database], dags: Collection[str] | None) -> None:
        if isinstance(dags, str):
            raise TypeError("dags is a collection of DAG ids, not one id")
        self._database = database
        self._dags = None if dags is None else sorted(map(storable, dags))

    @contextmanager
    def _session(self) -> Iterator[Session]:
        with self._database().reading() as connection:
            yield Session(connection, self._dags)

    def search(self, text: str = "", *, limit: int = 50) -> Matches:
        """Jobs, datasets and traced columns whose names hold every word, in any case."""
        with self._session() as session:
            return name_reads.search(session, text, _bounded(limit))

    def datasets_named(self, text: str) -> list[Ref]:
        """Those whose `namespace/name` is the text, or ends with it after a dot or slash, in any case."""
        with self._session() as session:
            return name_reads.datasets_named(session, text)

    def overview(self, *, limit: int = 300) -> Graph:
        """The jobs that ran last, of those that have datasets. `limit` counts nodes."""
        most = max(_bounded(limit) // 3, 1)
        query = select(jobs.c.id).where(exists().where(edges.c.job_id == jobs.c.id))
        with self._session() as session:
            rows = session.rows(query.order_by(jobs.c.last_started.desc(), jobs.c.id).limit(most + 1), jobs)
            graph = Walk(session, _bounded(limit)).from_jobs([row[0] for row in rows[:most]], 0, 0)
        return replace(graph, focus=(), truncated=graph.truncated or len(rows) > most)

    def dags(self) -> tuple[Job, ...]:
        """The job of each DAG, with its last outcome."""
        with self._session() as session:
            query = JOBS.where(runs.c.type == "DAG", jobs.c.dag_id.isnot(None)).limit(MAX_LIMIT)
            return distinct_jobs(map(job_of, session.rows(query, jobs)))

    def graph(self, node: Ref, *, upstream: int = 2, downstream: int = 2, limit: int = 300) -> Graph | None:
        """The current graph around a job or dataset. A hop crosses one more job; `limit` counts nodes."""
        depths = _hops(upstream), _hops(downstream)
        with self._session() as session:
            walk = Walk(session, _bounded(limit))
            if node.kind == "dataset":
                id_ = name_key(node.namespace, node.name)
                return walk.from_dataset(id_, *depths) if session.knows_dataset(id_) else None
            found = session.jobs(session.job_ids(node.namespace, node.name))
            for job in found.values():
                if job.type == "DAG" and job.dag_id:
                    return walk.from_jobs(_jobs_of(session, job.dag_id, None) or found, *depths)
            return walk.from_jobs(found, *depths) if found else None

    def dag_graph(
        self,
        dag_id: str,
        *,
        dag_run_id: str | None = None,
        task_id: str | None = None,
        map_index: int | None = None,
        upstream: int = 1,
        downstream: int = 1,
        limit: int = 300,
    ) -> Graph | None:
        """The tasks of a DAG, or one of them, with their child jobs and what lies around.

        With `dag_run_id` they show what they did in that DAG run, and how it ended, not what they do now.
        """
        depths = _hops(upstream), _hops(downstream)
        with self._session() as session:
            walk = Walk(session, _bounded(limit))
            if dag_run_id is None:
                graph = walk.from_jobs(_jobs_of(session, dag_id, task_id), *depths)
            else:
                place = _place(dag_id, dag_run_id, task_id, map_index)
                graph = walk.from_runs(and_(*place, _NOT_A_DAG), *depths)
        return graph if graph.focus else None

    def dataset(self, namespace: str, name: str, *, writes: int = 20) -> DatasetDetail | None:
        id_ = name_key(namespace, name)
        with self._session() as session:
            sides = session.rows_in(select(edges.c.job_id, edges.c.is_output), edges.c.dataset_id, [id_])
            written = session.touches(id_, is_output=True, limit=_bounded(writes))
            states = [RunState.load(row.state) for row in written]
            past = []
            if not sides:  # No job uses it now, so its last run says what it was.
                read = session.touches(id_, is_output=False, limit=1)
                last = states[:1] or [RunState.load(row.state) for row in read]
                if not last:
                    return None
                past = edges_of(last)
            found = session.jobs({job_id for job_id, _ in sides})
            return DatasetDetail(
                session.datasets([id_], past)[id_],
                producers=distinct_jobs(found[job_id] for job_id, is_output in sides if is_output),
                consumers=distinct_jobs(found[job_id] for job_id, is_output in sides if not is_output),
                writes=tuple(
                    Touch(run_reads.run_of(row, state), run_reads.use_of(known))
                    for row, state in zip(written, states, strict=True)
                    for dataset_id, is_output, known in state.each_dataset()
                    if is_output and dataset_id == id_
                ),
            )

    def column_trace(
        self,
        namespace: str,
        name: str,
        column: str,
        *,
        upstream: int = MAX_HOPS,
        downstream: int = MAX_HOPS,
        limit: int = 2000,
    ) -> ColumnTrace | None:
        """Where a column comes from and goes. `limit` counts the links of each direction."""
        id_ = name_key(namespace, name)
        with self._session() as session:
            if not session.knows_dataset(id_):
                return None
            start = id_, storable(column)
            return column_walk.trace(session, start, _hops(upstream), _hops(downstream), _bounded(limit))

    def runs(
        self,
        *,
        dag_id: str | None = None,
        dag_run_id: str | None = None,
        task_id: str | None = None,
        map_index: int | None = None,
        job: Ref | None = None,
        outcome: str | None = None,
        type: str | None = None,
        since: datetime | None = None,
        id_part: str | None = None,
        limit: int = 50,
        offset: int = 0,
    ) -> list[Run]:
        """Newest first. A task's runs include its children; `id_part` is the start or the end of a run id."""
        conditions = _place(dag_id, dag_run_id, task_id, map_index) + _equal(outcome=outcome, type=type)
        if since:
            conditions.append(runs.c.started >= microseconds(since))
        if id_part:
            part, id_ = storable(id_part).lower(), runs.c.run_id
            ids = select(id_).where(
                id_.startswith(part, autoescape=True) | id_.endswith(part, autoescape=True)
            )
            conditions.append(id_.in_(ids.correlate(None)))
        with self._session() as session:
            if job:
                conditions.append(runs.c.job_id.in_(session.job_ids(job.namespace, job.name)))
            query = select(runs).where(*conditions).order_by(runs.c.started.desc(), runs.c.run_id.desc())
            page = query.limit(_bounded(limit)).offset(min(max(offset, 0), 1 << 31))
            return [run_reads.run_of(row) for row in session.rows(page, runs)]

    def run(self, run_id: str) -> RunDetail | None:
        with self._session() as session:
            return run_reads.run_detail(session, storable(run_id).lower())

    def events(self, run_id: str, *, limit: int = 100) -> list[Json]:
        """A run's events in order. Past the limit: the first one, and the latest ones."""
        run_id = storable(run_id).lower()
        with self._session() as session:
            if not session.rows_in(select(runs.c.run_id), runs.c.run_id, [run_id]):
                return []
            return run_reads.events_of(session, run_id, _bounded(limit))

    def count_events(self, *, dag_id: str | None = None, since: datetime | None = None) -> int:
        query = select(func.count()).select_from(runs.join(events, events.c.run_id == runs.c.run_id))
        with self._session() as session:
            return int(session.rows(query.where(*_exported(dag_id, since)), runs)[0][0])

    def all_events(self, *, dag_id: str | None = None, since: datetime | None = None) -> Iterator[Json]:
        """Run by run from the oldest, each run's events in order. No snapshot is held between pages."""
        oldest = select(runs.c.started, runs.c.run_id).where(*_exported(dag_id, since))
        oldest = oldest.order_by(runs.c.started, runs.c.run_id).limit(_EXPORT_PAGE)
        query = oldest
        while True:
            with self._session() as session:
                page = session.rows(query, runs)
                if not page:
                    return
                position = {run_id: number for number, (_, run_id) in enumerate(page)}
                order = select(events.c.run_id, events.c.phase, events.c.time, events.c.digest, events.c.id)
                rows = rows_in(session.connection, order, events.c.run_id, position)
            # One streaming run can have more events than fit in memory.
            for some in chunks(sorted(rows, key=lambda row: (position[row[0]], *row[1:]))):
                with self._session() as session:
                    bodies = run_reads.bodies_of(session, [row.id for row in some])
                yield from map(unpack, bodies)
            started, run_id = page[-1]
            query = oldest.where(
                runs.c.started >= started, or_(runs.c.started > started, runs.c.run_id > run_id)
            )


_NOT_A_DAG = or_(runs.c.type.is_(None), runs.c.type != "DAG")


def _jobs_of(session: Session, dag_id: str, task_id: str | None) -> list[int]:
    query = JOBS.with_only_columns(jobs.c.id).where(jobs.c.dag_id == storable(dag_id), _NOT_A_DAG)
    return [row[0] for row in session.rows(query.where(*_equal(task_id=task_id)).order_by(jobs.c.name), jobs)]


def _equal(**wanted: str | None) -> list[Any]:
    return [runs.c[name] == storable(value) for name, value in wanted.items() if value is not None]


def _place(
    dag_id: str | None, dag_run_id: str | None, task_id: str | None, map_index: int | None
) -> list[Any]:
    conditions = _equal(dag_id=dag_id, dag_run_id=dag_run_id, task_id=task_id)
    if map_index is not None:
        conditions.append(runs.c.map_index == map_index if abs(map_index) < 1 << 31 else false())
    return conditions


def _exported(dag_id: str | None, since: datetime | None) -> list[Any]:
    return _equal(dag_id=dag_id) + ([runs.c.started >= microseconds(since)] if since else [])


def _bounded(limit: int) -> int:
    return min(max(limit, 1), MAX_LIMIT)


def _hops(depth: int) -> int:
    return min(max(depth, 0), MAX_HOPS)
