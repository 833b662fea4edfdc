"""Walks the graph of jobs and datasets outward from a focus, a few queries for each hop."""

from __future__ import annotations

import json
from collections import defaultdict
from collections.abc import Collection, Iterable
from dataclasses import dataclass, field, replace
from typing import Any

from sqlalchemy import select

from .current_graph import RUN_COLUMNS, Run, edges_of, standing, telling_run
from .encoding import iso
from .results import Edge, Flow, Graph, Job
from .run_state import RunState
from .session import Session, distinct_jobs
from .tables import edges, runs

MAX_FLOWS = 50_000


@dataclass
class _Sides:
    """One job's datasets."""

    inputs: set[int] = field(default_factory=set)
    # For each output, the inputs that feed it. None is all of them.
    outputs: dict[int, set[int] | None] = field(default_factory=dict)

    def add(self, dataset_id: int, is_output: bool, sources: str | None) -> None:
        if is_output:
            self.outputs[dataset_id] = None if sources is None else set(json.loads(sources))
        else:
            self.inputs.add(dataset_id)

    def beyond(self, dataset_id: int, *, upstream: bool) -> Collection[int]:
        """The datasets on the job's other side that have to do with this one."""
        if upstream:
            sources = self.outputs[dataset_id]
            return self.inputs if sources is None else sources
        return [id_ for id_, sources in self.outputs.items() if sources is None or dataset_id in sources]


class Walk:
    def __init__(self, session: Session, limit: int) -> None:
        self._session = session
        self._limit = limit
        self._sides: dict[int, _Sides] = {}
        self._jobs: set[int] = set()
        self._datasets: set[int] = set()
        self._edges: set[tuple[int, int, bool]] = set()
        self._flows: set[tuple[int, int, int]] = set()
        self._focus_jobs: set[int] = set()
        self._focus_datasets: set[int] = set()
        self._truncated = False
        # For a DAG run: what its jobs did then, which stands in for what they do now.
        self._then: dict[int, dict[str, Any]] = {}
        self._schemas_then: list[dict[str, Any]] = []

    def from_dataset(self, dataset_id: int, upstream: int, downstream: int) -> Graph:
        self._datasets.add(dataset_id)
        self._focus_datasets.add(dataset_id)
        self._spread({dataset_id}, upstream, upstream=True)
        self._spread({dataset_id}, downstream, upstream=False)
        return self._graph()

    def from_jobs(self, job_ids: Collection[int], upstream: int, downstream: int) -> Graph:
        self._load(set(job_ids))
        read, written = set(), set()
        # Under the limit, jobs that have datasets come first, each with its datasets.
        for job_id in sorted(job_ids, key=lambda id_: self._sides[id_] == _Sides()):
            if not self._admit(self._jobs, job_id):
                break
            self._focus_jobs.add(job_id)
            sides = self._sides[job_id]
            read |= {id_ for id_ in sorted(sides.inputs) if self._connect(job_id, id_, False)}
            for id_ in sorted(sides.outputs):
                if self._connect(job_id, id_, True):
                    written.add(id_)
                    for source in sides.beyond(id_, upstream=True):
                        self._flow(source, job_id, id_)
        self._spread(read, upstream, upstream=True)
        self._spread(written, downstream, upstream=False)
        return self._graph()

    def from_runs(self, chosen: Any, upstream: int, downstream: int) -> Graph:
        """`chosen` is a condition on `runs`."""
        by_job = defaultdict(list)
        for job_id, *row in self._session.rows(select(runs.c.job_id, *RUN_COLUMNS).where(chosen), runs):
            by_job[job_id].append(Run._make(row))
        telling_first = sorted(by_job, key=lambda id_: (not any(run.weight for run in by_job[id_]), id_))
        kept = {job_id: sorted(standing(by_job[job_id])) for job_id in telling_first[: self._limit + 1]}
        shaped = {job_id: {run.shape: run.run_id for run in found} for job_id, found in kept.items()}
        wanted = [run_id for shapes in shaped.values() for run_id in shapes.values()]
        query = select(runs.c.run_id, runs.c.state)
        blobs = dict(map(tuple, self._session.rows_in(query, runs.c.run_id, wanted)))
        for job_id, found in kept.items():
            sides = self._sides[job_id] = _Sides()
            for edge in edges_of([RunState.load(blobs[run_id]) for run_id in shaped[job_id].values()]):
                sides.add(edge["dataset_id"], edge["is_output"], edge["sources"])
                self._schemas_then.append(edge)
            last = telling_run(found)
            self._then[job_id] = {
                "outcome": last.outcome,
                "partial": any(run.partial for run in found),
                "last_run_id": last.run_id,
                "last_started": iso(last.started),
            }
        return self.from_jobs(kept, upstream, downstream)

    def _spread(self, frontier: set[int], hops: int, *, upstream: bool) -> None:
        seen = set(frontier)
        for _hop in range(hops):
            if not frontier:
                return
            pairs = [pair for pair in self._neighbours(frontier, upstream) if pair[1] not in self._then]
            self._load({job_id for _, job_id in pairs[: self._limit]})
            frontier = set()
            for dataset_id, job_id in pairs:
                if not self._admit(self._jobs, job_id):
                    continue
                self._load({job_id})
                self._connect(job_id, dataset_id, upstream)
                for id_ in sorted(self._sides[job_id].beyond(dataset_id, upstream=upstream)):
                    if self._connect(job_id, id_, not upstream):
                        self._flow(*((id_, job_id, dataset_id) if upstream else (dataset_id, job_id, id_)))
                        frontier.add(id_)
            frontier -= seen
            seen |= frontier

    def _neighbours(self, dataset_ids: Iterable[int], writers: bool) -> list[tuple[int, int]]:
        query = select(edges.c.dataset_id, edges.c.job_id).where(edges.c.is_output == writers)
        return sorted(
            (row[0], row[1]) for row in self._session.rows_in(query, edges.c.dataset_id, dataset_ids)
        )

    def _load(self, job_ids: set[int]) -> None:
        missing = [id_ for id_ in job_ids if id_ not in self._sides]
        if missing:
            self._sides |= {id_: _Sides() for id_ in missing}
            query = select(edges.c.job_id, edges.c.dataset_id, edges.c.is_output, edges.c.sources)
            for job_id, *edge in self._session.rows_in(query, edges.c.job_id, missing):
                self._sides[job_id].add(*edge)

    def _admit(self, nodes: set[int], id_: int) -> bool:
        if id_ not in nodes and len(self._jobs) + len(self._datasets) >= self._limit:
            self._truncated = True
            return False
        nodes.add(id_)
        return True

    def _connect(self, job_id: int, dataset_id: int, is_output: bool) -> bool:
        admitted = self._admit(self._datasets, dataset_id)
        if admitted:
            self._edges.add((job_id, dataset_id, is_output))
        return admitted

    def _flow(self, source: int, job_id: int, target: int) -> None:
        if len(self._flows) >= MAX_FLOWS:
            self._truncated = True
        elif source in self._datasets:
            self._flows.add((source, job_id, target))

    def _graph(self) -> Graph:
        jobs: dict[int, Job] = {
            id_: replace(job, **self._then.get(id_, {}))
            for id_, job in self._session.jobs(self._jobs).items()
        }
        datasets = self._session.datasets(self._datasets, self._schemas_then)
        job = {id_: found.ref for id_, found in jobs.items()}
        dataset = {id_: found.ref for id_, found in datasets.items()}
        more = {}
        for writers in (True, False):
            more[writers] = {
                dataset[dataset_id]
                for dataset_id, job_id in self._neighbours(self._datasets, writers)
                if (job_id, dataset_id, writers) not in self._edges and job_id not in self._then
            } | {
                job[job_id]
                for job_id in self._jobs
                for id_ in (self._sides[job_id].inputs if writers else self._sides[job_id].outputs)
                if (job_id, id_, not writers) not in self._edges
            }
        drawn = {
            Edge(job[job_id], dataset[id_]) if is_output else Edge(dataset[id_], job[job_id])
            for job_id, id_, is_output in self._edges
        }
        focus = {job[id_] for id_ in self._focus_jobs} | {dataset[id_] for id_ in self._focus_datasets}
        return Graph(
            focus=tuple(sorted(focus)),
            jobs=distinct_jobs(jobs.values()),
            datasets=tuple(sorted(datasets.values(), key=lambda found: found.ref)),
            edges=tuple(sorted(drawn)),
            flows=tuple(sorted({Flow(dataset[a], job[via], dataset[b]) for a, via, b in self._flows})),
            more_upstream=tuple(sorted(more[True])),
            more_downstream=tuple(sorted(more[False])),
            truncated=self._truncated,
        )
