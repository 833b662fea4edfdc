"""What a database's catalog says of some tables, read on a connection of our own."""

from __future__ import annotations

import contextlib
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

from ol_airflow_plugin.model import Field

from .capture.journal import Origin
from .catalog_queries import PATH_SEPARATOR
from .locate import Database

# As catalog_queries describes them, of JSON types.
Row = Sequence[Any]

_SQLITE_BUSY_SECONDS = 1.0


@dataclass
class Relation:
    parts: tuple[str, ...]
    kind: str | None
    columns: list[Field] = field(default_factory=list)

    @cached_property
    def spellings(self) -> dict[str, str]:
        """Each column's name, by that name and by its lower case."""
        names = [column.name for column in self.columns]
        return {name.lower(): name for name in names} | {name: name for name in names}


class Catalog:
    def __init__(self, database: Database, rows: Sequence[Row] = ()) -> None:
        self.database = (rows[0][0] if rows else None) or database.database
        path = rows[0][1] if rows else None
        self.search_path = tuple(dict.fromkeys(path.split(PATH_SEPARATOR))) if path else database.search_path
        self.relations: dict[tuple[str, ...], Relation] = {}
        for row in sorted((row for row in rows if row[5] is not None), key=lambda row: row[9] or 0):
            parts = tuple(self._spelled(row[2]) + list(row[3:5]))
            relation = self.relations.setdefault(parts, Relation(parts, row[8]))
            relation.columns.append(Field(row[5], row[6] or None, row[7] or None))
        self._ignores_case = database.product in (
            "sqlite",
            "duckdb",
            "mssql",
            "trino",
            "athena",
            "databricks",
        )
        self._folded = {_folded(parts): relation for parts, relation in self.relations.items()}

    def _spelled(self, database: str | None) -> list[str]:
        if database and self.database and database.lower() == self.database.lower():
            return [self.database]
        return [database] if database else []

    def find(self, parts: tuple[str, ...]) -> Relation | None:
        return self.relations.get(parts) or (self._folded.get(_folded(parts)) if self._ignores_case else None)

    def for_analysis(self) -> dict[str, dict[str, str]]:
        return {
            ".".join(parts): {column.name: column.type or "" for column in relation.columns}
            for parts, relation in self.relations.items()
        }


def _folded(parts: tuple[str, ...]) -> tuple[str, ...]:
    return tuple(part.lower() for part in parts)


def updated(old: Sequence[Row], new: Sequence[Row]) -> list[Row]:
    """A table that has been dropped since the older rows were read may still be an input."""
    present = {tuple(row[2:5]) for row in new}
    return [*new, *(row for row in old if tuple(row[2:5]) not in present)]


def fetch(origin: Origin, database: Database, query: str) -> list[Row]:
    connection = _connect(origin, database)
    if connection is None:
        return []
    if any(map(origin.is_tasks_own, (connection, getattr(connection, "dbapi_connection", None)))):
        raise RuntimeError("the only connection on offer is the task's own")
    try:
        cursor = connection.cursor()
        cursor.execute(query)
        return [_plain(row.values() if isinstance(row, Mapping) else row) for row in cursor.fetchall()]
    finally:
        with contextlib.suppress(Exception):
            # A pooled connection must really be closed, or its server logs a broken one.
            getattr(connection, "invalidate", connection.close)()


def _connect(origin: Origin, database: Database) -> Any:
    if database.product == "sqlite":
        import sqlite3

        # Read-only, and never the one to create the file.
        if not database.path or not Path(database.path).exists():
            return None
        return sqlite3.connect(
            f"{Path(database.path).as_uri()}?mode=ro", uri=True, timeout=_SQLITE_BUSY_SECONDS
        )
    if origin.engine is not None:
        # A new pool has the engine's connect arguments and listeners, and none of its connections.
        return origin.engine.pool.recreate().connect()
    return origin.hook.get_conn()


def _plain(values: Iterable[Any]) -> Row:
    *texts, position = (
        value.decode() if isinstance(value, (bytes, bytearray)) else value for value in values
    )
    return [*(None if text is None else str(text) for text in texts), int(position or 0)]
