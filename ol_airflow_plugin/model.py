"""The plain data that moves from the listener to the sender. It is also the spool's format:
a field may be added with a default, never renamed or removed."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, Literal

Json = dict[str, Any]
Facets = Mapping[str, Mapping[str, Any]]
EventType = Literal["START", "RUNNING", "COMPLETE", "FAIL", "ABORT"]

END_TYPES = frozenset({"COMPLETE", "FAIL", "ABORT"})


@dataclass(frozen=True)
class Field:
    """A column of a dataset. Its position in the schema is its ordinal position."""

    name: str
    type: str | None = None
    description: str | None = None
    fields: tuple[Field, ...] = ()


@dataclass(frozen=True)
class ColumnLink:
    """Column `field` of dataset `namespace`/`name` feeds column `target`, or with no target the whole table."""

    target: str | None
    namespace: str
    name: str
    field: str
    type: str | None = "DIRECT"
    subtype: str | None = None
    masking: bool = False
    description: str | None = None


@dataclass(frozen=True)
class Dataset:
    """A table, file or topic, named by OpenLineage's naming conventions."""

    namespace: str
    name: str
    schema: tuple[Field, ...] = ()
    column_lineage: tuple[ColumnLink, ...] = ()
    row_count: int | None = None
    size: int | None = None
    version: str | None = None
    # The spec's `datasetType` (TABLE, VIEW, FILE, TOPIC) and its `subType`.
    kind: str | None = None
    subkind: str | None = None
    # The spec's `lifecycleStateChange`, and for a RENAME the name before it.
    change: str | None = None
    previous_name: str | None = None
    # For an output, the (namespace, name) of the inputs that feed it. None when that is not known.
    fed_by: tuple[tuple[str, str], ...] | None = None
    facets: Facets = field(default_factory=dict)
    # The spec's `inputFacets` or `outputFacets`.
    io_facets: Facets = field(default_factory=dict)

    @property
    def key(self) -> tuple[str, str]:
        return self.namespace, self.name


@dataclass(frozen=True)
class Gap:
    """Something that could not be worked out: where (`source`) and why (`cause`)."""

    source: str
    cause: str
    stack_trace: str | None = None
    number: int | None = None


@dataclass(frozen=True)
class Lineage:
    """What a run read and wrote."""

    inputs: tuple[Dataset, ...] = ()
    outputs: tuple[Dataset, ...] = ()
    sql: tuple[str, ...] = ()
    dialect: str | None = None
    run_facets: Facets = field(default_factory=dict)
    job_facets: Facets = field(default_factory=dict)
    gaps: tuple[Gap, ...] = ()


@dataclass(frozen=True)
class RunRef:
    """A run and its job."""

    namespace: str
    name: str
    run_id: str


@dataclass(frozen=True)
class Transition:
    """One change of state of a DAG run or of one try of a task. Times are ISO 8601 text."""

    type: EventType
    at: str
    run: RunRef
    job_type: Literal["DAG", "TASK"]
    airflow_version: str
    parent: RunRef | None = None
    root: RunRef | None = None
    depends_on: tuple[RunRef, ...] = ()
    nominal_start: str | None = None
    nominal_end: str | None = None
    error: str | None = None
    stack_trace: str | None = None
    documentation: str | None = None
    documentation_type: str | None = None
    owners: tuple[str, ...] = ()
    tags: tuple[str, ...] = ()
    # Seconds between a streaming task's RUNNING events; None for a batch job.
    streaming_interval: int | None = None
    # The body of the `olAirflow_run` facet.
    summary: Mapping[str, Any] = field(default_factory=dict)
    # Bodies of the Airflow-specific facets (`airflow`, `airflowDagRun`, `airflowState`), by key.
    airflow_run_facets: Facets = field(default_factory=dict)
    airflow_job_facets: Facets = field(default_factory=dict)
