"""One read: a snapshot of the database, and the DAGs that its user may see."""

from __future__ import annotations

import json
from collections import defaultdict
from collections.abc import Collection, Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from sqlalchemy import ARRAY, Text, any_, cast, func, literal, select
from sqlalchemy.engine import Connection

from .database import rows_in
from .encoding import iso, key, storable
from .results import Dataset, Field, Job, Ref
from .tables import datasets, edges, jobs, links, runs, touches

JOBS = select(jobs, runs.c.type, runs.c.task_id).select_from(
    jobs.join(runs, runs.c.run_id == jobs.c.last_run_id)
)


def name_key(namespace: str, name: str) -> int:
    return key(storable(namespace), storable(name))


def job_of(row: Any) -> Job:
    ref = Ref("job", row.namespace, row.name)
    return Job(
        ref,
        row.type,
        row.dag_id,
        row.task_id,
        row.outcome,
        row.partial,
        row.last_run_id,
        iso(row.last_started),
    )


def distinct_jobs(found: Iterable[Job]) -> tuple[Job, ...]:
    """By name. A job that several DAGs start shows once, with its latest run."""
    latest = {job.ref: job for job in sorted(found, key=lambda job: (job.last_started, job.last_run_id))}
    return tuple(latest[ref] for ref in sorted(latest))


@dataclass
class Session:
    connection: Connection
    dags: list[str] | None

    def visible(self, query: Any, table: Any) -> Any:
        """Every query of runs, jobs, edges or links passes through here."""
        if self.dags is None:
            return query
        # The empty concatenation keeps the planner from preferring an index on the DAG to a sharper one.
        dag_id = table.c.dag_id.concat("")
        # As one parameter, since a user may have more DAGs than a statement may have parameters.
        if self.connection.dialect.name == "sqlite":
            listed = func.json_each(self._dags_as_json).table_valued("value")
            return query.where(dag_id.in_(select(listed.c.value)))
        return query.where(dag_id == any_(cast(literal(self.dags, ARRAY(Text)), ARRAY(Text))))

    @cached_property
    def _dags_as_json(self) -> str:
        return json.dumps(self.dags)

    def rows(self, query: Any, table: Any) -> list[Any]:
        return list(self.connection.execute(self.visible(query, table)).all())

    def rows_in(self, query: Any, column: Any, values: Iterable[Any]) -> list[Any]:
        return rows_in(self.connection, self.visible(query, column.table), column, values)

    def jobs(self, ids: Iterable[int]) -> dict[int, Job]:
        return {row.id: job_of(row) for row in self.rows_in(JOBS, jobs.c.id, ids)}

    def job_ids(self, namespace: str, name: str) -> list[int]:
        return [
            row[0] for row in self.rows_in(select(jobs.c.id), jobs.c.name_id, [name_key(namespace, name)])
        ]

    def dataset_refs(self, ids: Iterable[int]) -> dict[int, Ref]:
        """For ids that came from visible rows."""
        query = select(datasets.c.id, datasets.c.namespace, datasets.c.name)
        found = rows_in(self.connection, query, datasets.c.id, ids)
        return {id_: Ref("dataset", namespace, name) for id_, namespace, name in found}

    def touches(self, dataset_id: int, *, is_output: bool, limit: int) -> list[Any]:
        """The latest runs that wrote, or read, the dataset."""
        query = (
            select(runs)
            .select_from(touches.join(runs, runs.c.run_id == touches.c.run_id))
            .where(touches.c.dataset_id == dataset_id, touches.c.is_output == is_output)
            .order_by(touches.c.started.desc(), touches.c.run_id.desc())
        )
        return self.rows(query.limit(limit), runs)

    def knows_dataset(self, id_: int) -> bool:
        return bool(
            self.rows(select(edges.c.job_id).where(edges.c.dataset_id == id_).limit(1), edges)
            or self.touches(id_, is_output=True, limit=1)
            or self.touches(id_, is_output=False, limit=1)
        )

    def datasets(self, ids: Collection[int], overrides: Iterable[dict[str, Any]] = ()) -> dict[int, Dataset]:
        """Each with the schema that its latest writer gave it, or else its latest reader."""
        described = (
            select(
                edges.c.is_output,
                jobs.c.last_started,
                jobs.c.id,
                edges.c.dataset_id,
                edges.c.type,
                edges.c.fields,
            )
            .select_from(edges.join(jobs, jobs.c.id == edges.c.job_id))
            .where(edges.c.fields.isnot(None) | edges.c.type.isnot(None))
        )
        said = [row[3:] for row in sorted(map(tuple, self.rows_in(described, edges.c.dataset_id, ids)))]
        said += [
            (edge["dataset_id"], edge["type"], edge["fields"])
            for edge in sorted(overrides, key=lambda edge: edge["is_output"])
        ]
        types = {id_: type_ for id_, type_, _ in said if type_}
        schemas = {id_: fields for id_, _, fields in said if fields}
        linked = defaultdict(set)
        for id_column, name_column in (
            (links.c.source_id, links.c.source_column),
            (links.c.target_id, links.c.target_column),
        ):
            query = select(id_column, name_column).where(name_column.isnot(None)).distinct()
            for id_, column in self.rows_in(query, id_column, ids):
                linked[id_].add(column)
        result = {}
        for id_, ref in self.dataset_refs(ids).items():
            fields = [Field(*field) for field in json.loads(schemas.get(id_, "[]"))]
            fields += map(Field, sorted(linked[id_].difference(field.name for field in fields)))
            result[id_] = Dataset(ref, types.get(id_), tuple(fields))
        return result
