"""What the store answers with. `dataclasses.asdict` makes JSON of any of it. Times are ISO 8601, in UTC."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any, Literal

Direction = Literal["upstream", "downstream"]


@dataclass(frozen=True)
class Receipt:
    status: Literal["stored", "duplicate", "conflict", "invalid"]
    reason: str | None = None


@dataclass(frozen=True)
class Status:
    name: str
    version: int
    events: int
    last_received: str | None


@dataclass(frozen=True, order=True)
class Ref:
    """Names a job or a dataset."""

    kind: Literal["job", "dataset"]
    namespace: str
    name: str


@dataclass(frozen=True)
class Field:
    name: str
    type: str | None = None
    description: str | None = None


@dataclass(frozen=True)
class Job:
    ref: Ref
    type: str | None  # DAG, TASK, or a foreign producer's own word.
    dag_id: str | None
    task_id: str | None  # For a child job, the task that started it.
    outcome: str  # running, completed, skipped, failed, cancelled or partial_failure.
    partial: bool
    last_run_id: str
    last_started: str


@dataclass(frozen=True)
class Dataset:
    ref: Ref
    type: str | None
    # The schema, then the columns that only column lineage names.
    fields: tuple[Field, ...]


@dataclass(frozen=True)
class Matches:
    jobs: tuple[Job, ...]
    datasets: tuple[Ref, ...]
    columns: tuple[ColumnRef, ...]
    truncated: bool


@dataclass(frozen=True, order=True)
class Edge:
    """From a dataset to a job that reads it, or from a job to a dataset that it writes."""

    source: Ref
    target: Ref


@dataclass(frozen=True, order=True)
class Flow:
    """Dataset `source` feeds dataset `target` through `job`."""

    source: Ref
    job: Ref
    target: Ref


@dataclass(frozen=True)
class Graph:
    focus: tuple[Ref, ...] = ()
    jobs: tuple[Job, ...] = ()
    datasets: tuple[Dataset, ...] = ()
    edges: tuple[Edge, ...] = ()
    flows: tuple[Flow, ...] = ()
    # Nodes with neighbours that are not in this graph.
    more_upstream: tuple[Ref, ...] = ()
    more_downstream: tuple[Ref, ...] = ()
    truncated: bool = False  # The limit on nodes, not the depth, left something out.


@dataclass(frozen=True)
class ColumnRef:
    namespace: str
    name: str
    column: str | None  # None is the whole table.


@dataclass(frozen=True)
class ColumnLink:
    source: ColumnRef
    target: ColumnRef
    job: Ref
    type: str | None
    subtype: str | None
    masking: bool


@dataclass(frozen=True)
class Untraced:
    """A job that reads or writes the column's dataset and does not say which columns."""

    column: ColumnRef
    job: Ref
    direction: Direction


@dataclass(frozen=True)
class ColumnTrace:
    column: ColumnRef
    upstream: tuple[ColumnLink, ...]
    downstream: tuple[ColumnLink, ...]
    untraced: tuple[Untraced, ...]
    jobs: tuple[Job, ...]
    truncated: bool  # The depth or the limit on links left something out.


@dataclass(frozen=True)
class Run:
    run_id: str
    job: Ref
    type: str | None
    outcome: str
    partial: bool
    started: str
    ended: str | None
    seconds: float | None
    dag_id: str | None
    dag_run_id: str | None
    task_id: str | None
    map_index: int | None  # -1 for a task that is not mapped.
    try_number: int | None
    is_airflow: bool  # False for a child run, which has its parent's DAG and task.
    trigger: str | None
    actor: str | None
    version: str | None
    rows_read: int | None
    rows_written: int | None
    error: str | None


@dataclass(frozen=True)
class Use:
    """What one run did with one dataset."""

    dataset: Ref
    row_count: int | None
    size: int | None
    version: str | None
    change: str | None


@dataclass(frozen=True)
class Touch:
    run: Run
    use: Use


@dataclass(frozen=True)
class DatasetDetail:
    dataset: Dataset
    producers: tuple[Job, ...]
    consumers: tuple[Job, ...]
    writes: tuple[Touch, ...]  # Newest first.


@dataclass(frozen=True)
class Gap:
    source: str | None
    cause: str


@dataclass(frozen=True)
class RunDetail:
    run: Run
    parent: Run | None
    children: tuple[Run, ...]
    more_children: bool
    inputs: tuple[Use, ...]
    outputs: tuple[Use, ...]
    gaps: tuple[Gap, ...]
    sql: str | None
    stack_trace: str | None
    refused: tuple[str, ...]  # Outcomes that arrived after the run was closed with another.
    run_facets: dict[str, Any]
    job_facets: dict[str, Any]
    event_count: int
