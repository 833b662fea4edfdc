"""DuckDB runs inside the task's process: it reads the task's variables, and it locks its file."""

from __future__ import annotations

import re
import time
from collections.abc import Iterator, Mapping
from contextlib import closing
from types import FrameType
from typing import Any

from .connection import Watched
from .drivers import DuckDB
from .journal import Origin
from .patches import Function
from .statements import Sketch

# Seconds that a task may spend on snapshots, not counting one for each database as it is closed.
_BUDGET = 0.25
_CALL = compile("_ol_call[0](*_ol_call[1], **_ol_call[2])", "<ol_airflow_plugin>", "eval")
_FRAME_PACKAGES = frozenset({"pandas", "polars", "pyarrow", "numpy", "duckdb", "_duckdb"})
_TABLE_WORD = re.compile(r"(?:\b(?:from|join|using)\s|,)\s*\"?(\w+)", re.IGNORECASE)

_HAS_REMOTE = "SELECT count(*) FROM duckdb_databases() WHERE type <> 'duckdb' OR path LIKE '%://%'"
_CATALOG = """
SELECT current_database(), current_schema(), c.database_name, c.schema_name, c.table_name, c.column_name,
       c.data_type, c.comment, CASE WHEN v.view_oid IS NULL THEN 'TABLE' ELSE 'VIEW' END, c.column_index
FROM (SELECT 1) LEFT JOIN duckdb_columns() c ON NOT c.internal
LEFT JOIN duckdb_views() v ON v.view_oid = c.table_oid AND v.database_oid = c.database_oid
LIMIT 100000"""


class CallFrom(Mapping[str, Any]):
    """Calls a method from a frame with the caller's variables, where `FROM df` looks for `df`.

    They are read only when DuckDB asks. Before Python 3.13 that leaves a copy of them in the caller's
    frame, which keeps what the task deletes alive: a large data frame, or a connection and its lock.
    """

    def __init__(self, caller: FrameType, method: Function) -> None:
        self._caller, self._method = caller, method
        self._call: tuple[Any, ...] = ()
        self._locals: dict[str, Any] | None = None

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        self._call = self._method, args, kwargs
        return eval(_CALL, self._caller.f_globals, self)

    def __getitem__(self, name: str) -> Any:
        return self._call if name == "_ol_call" else self._variables()[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self._variables())

    def __len__(self) -> int:
        return len(self._variables())

    def frames_in(self, text: str) -> Iterator[str]:
        """The names in a statement that DuckDB may have found among the variables."""
        if self._locals is not None:
            for name in set(_TABLE_WORD.findall(text)):
                value = self._locals.get(name, self._caller.f_globals.get(name))
                if type(value).__module__.partition(".")[0] in _FRAME_PACKAGES:
                    yield name.lower()

    def _variables(self) -> dict[str, Any]:
        if self._locals is None:
            self._locals = dict(self._caller.f_locals)
        return self._locals


class Snapshots:
    """Reads the catalog while the task has the database open.

    Opening the file later, from another process, would take a lock that fails the next task.
    """

    def __init__(self) -> None:
        self._stale: set[Origin] = set()
        self._spent = 0.0

    def after_statement(self, watched: Watched, statement: Sketch, call: Function) -> None:
        if not isinstance(call, CallFrom):
            return
        origin = watched.session.origin
        origin.frames.update(call.frames_in(statement.shape))
        if statement.defines or statement.makes_temporary or origin.catalog_rows is None:
            self._stale.add(origin)
            # The connection may be left to the garbage collector, which gives no warning.
            if self._spent < _BUDGET and not watched.session.explicit:
                self._read(watched)

    def before_close(self, watched: Watched) -> None:
        if isinstance(watched.driver, DuckDB) and watched.session.origin in self._stale:
            self._read(watched)

    def _read(self, watched: Watched) -> None:
        origin, connection = watched.session.origin, watched.connection()
        if not origin.looks_up_catalog:
            return
        began = time.monotonic()
        earlier = origin.catalog_rows = origin.catalog_rows or []
        try:
            # A cursor is a connection of its own, outside the task's transaction. This one is not watched.
            with closing(connection.duplicate()) as own:
                if own.execute(_HAS_REMOTE).fetchone()[0]:
                    origin.looks_up_catalog = False  # It could wait on the network, with no deadline.
                    return
                rows = own.execute(_CATALOG).fetchall()
        finally:
            self._spent += time.monotonic() - began
        # A table that has since been dropped was still read.
        present = {row[2:5] for row in rows}
        origin.catalog_rows = rows + [row for row in earlier if row[2:5] not in present]
        self._stale.discard(origin)
