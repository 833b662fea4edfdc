"""What `analyze` returns: plain, frozen, picklable data."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Literal

EdgeType = Literal["DIRECT", "INDIRECT"]
Subtype = Literal[
    "IDENTITY", "TRANSFORMATION", "AGGREGATION", "JOIN", "FILTER", "GROUP_BY", "SORT", "WINDOW", "CONDITIONAL"
]
Lifecycle = Literal["ALTER", "CREATE", "DROP", "OVERWRITE", "RENAME", "TRUNCATE"]
DatasetKind = Literal["TABLE", "VIEW", "FILE"]
StatementKind = Literal[
    "select",
    "insert",
    "update",
    "delete",
    "merge",
    "copy",
    "create",
    "alter",
    "rename",
    "drop",
    "truncate",
    "begin",
    "commit",
    "rollback",
    "savepoint",
    "rollback_to_savepoint",
    "call",
    "other",
    "unreadable",
]


@dataclass(frozen=True, slots=True)
class Table:
    """A table or view, or with `is_file` a file or stage, whose one part is its location as written."""

    parts: tuple[str, ...]
    is_file: bool = False
    # The text named no schema and did not choose one, so it came from `default_schema`.
    is_unqualified: bool = field(default=False, compare=False)
    # For a name written without a schema, the schemas that the database searches for it, in order.
    search_path: tuple[str, ...] = field(default=(), compare=False)

    @property
    def name(self) -> str:
        return self.parts[-1]

    @property
    def schema(self) -> str | None:
        return self.parts[-2] if len(self.parts) > 1 else None

    @property
    def database(self) -> str | None:
        return self.parts[-3] if len(self.parts) > 2 else None

    def __str__(self) -> str:
        return ".".join(self.parts)


@dataclass(frozen=True, slots=True)
class Column:
    table: Table
    name: str

    def __str__(self) -> str:
        return f"{self.table}.{self.name}"


@dataclass(frozen=True, slots=True)
class ColumnEdge:
    """One way in which `source` reaches `target`. A pair of columns can have several edges."""

    source: Column
    target: Column
    type: EdgeType
    subtype: Subtype
    masking: bool = False


@dataclass(frozen=True, slots=True)
class TableInfluence:
    """A column that decides which rows `target` gets, or their order. Always INDIRECT."""

    source: Column
    target: Table
    subtype: Subtype


@dataclass(frozen=True, slots=True)
class Write:
    """All that the text did to one output."""

    table: Table
    inputs: tuple[Table, ...] = ()
    lifecycle: Lifecycle | None = None  # None when only rows changed
    previous_name: Table | None = None  # set with RENAME
    kind: DatasetKind | None = None  # None when the text does not say
    materialized: bool = False


@dataclass(frozen=True, slots=True)
class Statement:
    """One statement, with its tables under the names they had when it ran. No temporary tables."""

    index: int
    kind: StatementKind
    reads: tuple[Table, ...] = ()
    writes: tuple[Table, ...] = ()
    # A later ROLLBACK in the same text undid it. Its writes are still among the outputs.
    rolled_back: bool = False


@dataclass(frozen=True, slots=True)
class Gap:
    """Something that could not be worked out. `statement` is a short excerpt without literals."""

    statement_index: int
    statement: str
    cause: str


@dataclass(frozen=True, slots=True)
class Analysis:
    """The lineage of one text. Everything is in a deterministic order."""

    inputs: tuple[Table, ...] = ()
    writes: tuple[Write, ...] = ()
    column_edges: tuple[ColumnEdge, ...] = ()
    table_influences: tuple[TableInfluence, ...] = ()
    statements: tuple[Statement, ...] = ()
    gaps: tuple[Gap, ...] = ()

    @property
    def outputs(self) -> tuple[Table, ...]:
        return tuple(write.table for write in self.writes)

    @property
    def statement_count(self) -> int:
        return len(self.statements)
