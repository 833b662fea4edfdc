"""The statements that ran, or are going to run, on one database, and their lineage."""

from __future__ import annotations

import re
from collections.abc import Collection, Sequence
from dataclasses import replace

from ol_airflow_plugin.model import Gap, Lineage
from ol_airflow_plugin.sql import Analysis, Table, analyze

from .capture.journal import Entry, Origin
from .capture.statements import is_system_table
from .catalog import Catalog, Row
from .datasets import to_lineage
from .locate import Database
from .names import Key, Names
from .parts import Part, analyze_parts
from .statistics import Touch

_SCHEMA_CHANGES = ("create", "alter", "rename", "drop", "call", "unreadable")
_IF_ABSENT = re.compile(r"\bif\s+not\s+exists\b", re.IGNORECASE)
_QUERY = re.compile(r"\bselect\b", re.IGNORECASE)
_BRINGS_VALUES = ("insert", "copy", "merge", "update")


def dialect_of(database: Database) -> str:
    """As the official provider spells it in the `sql` facet."""
    return "trino" if database.product == "athena" else database.product


class Script:
    def __init__(
        self, origin: Origin, database: Database, entries: Sequence[Entry], rows: Sequence[Row]
    ) -> None:
        self.origin, self.database, self.entries = origin, database, entries
        self.gaps: list[Gap] = []
        # The catalog as it was before the task ran, where that is known.
        self.existed = Catalog(database)
        self.read_catalog(rows)

    def read_catalog(self, rows: Sequence[Row]) -> None:
        self.rows = rows
        self.catalog = Catalog(self.database, rows)
        texts = (entry.text for entry in self.entries)
        self.names = Names(self.database, self.catalog, texts, self.origin.frames)
        parts = [Part(entry.text, entry.kept is None, entry.scope) for entry in self.entries]
        self.analysis, self._statements = analyze_parts(parts, self._analyze_text)
        self.touches = [
            [Touch(it.kind, self._keys(it.reads), self._keys(it.writes), it.rolled_back) for it in statements]
            for statements in self._statements
        ]

    def analyze(self, texts: Sequence[str]) -> Analysis:
        """Other SQL, as this database would resolve it."""
        return analyze_parts([Part(text) for text in texts], self._analyze_text).analysis

    def _analyze_text(self, text: str) -> Analysis:
        return analyze(
            text,
            dialect=dialect_of(self.database),
            default_database=self.catalog.database,
            default_schema=self.catalog.search_path,
            schema=self.catalog.for_analysis(),
        )

    def _keys(self, tables: Sequence[Table]) -> list[Key]:
        return list(dict.fromkeys(filter(None, map(self.names.key, tables))))

    def tables(self) -> list[Table]:
        """Those whose columns the catalog is asked for."""
        named = (table for it in self.analysis.statements for table in (*it.reads, *it.writes))
        found = (*named, *self.analysis.outputs)
        return [table for table in found if not table.is_file and not is_system_table(str(table))]

    def candidates(self) -> list[Table]:
        """The same, under each schema of a search path that the SQL itself may have set."""
        tables = self.tables()
        elsewhere = (
            replace(it, parts=(*it.parts[:-2], name, it.name)) for it in tables for name in it.search_path
        )
        return list(dict.fromkeys((*tables, *elsewhere)))

    def changes_schemas(self) -> bool:
        kinds = (it.kind for it in self.analysis.statements)
        return any(kind in _SCHEMA_CHANGES for kind in kinds) or any(
            write.lifecycle == "CREATE" for write in self.analysis.writes
        )

    def lineage(self, as_written: Collection[str]) -> Lineage:
        """`as_written` is SQL that an operator runs by itself, so that no rows come from the task's code."""
        # CREATE TABLE IF NOT EXISTS did not create a table that was there already.
        writes = tuple(
            replace(it, lifecycle=None) if it.lifecycle == "CREATE" and self._may_skip(it.table) else it
            for it in self.analysis.writes
        )
        lineage = to_lineage(replace(self.analysis, writes=writes), self.names)
        pairs = list(zip(self.entries, self.touches, strict=True))
        from_task = {
            key
            for entry, touches in pairs
            for it in touches
            if entry.text not in as_written and set(it.reads) <= set(it.writes)
            if not _QUERY.search(entry.text)
            for key in it.writes
            if it.kind in _BRINGS_VALUES
        }
        partial = [
            Gap(
                f"a script on {self.database.namespace}",
                "it failed part-way, so some of its writes may have lasted",
            )
            for entry, touches in pairs
            if entry.maybe_partial and len(touches) > 1 and any(it.writes for it in touches)
        ]
        outputs = tuple(replace(it, fed_by=None) if it.key in from_task else it for it in lineage.outputs)
        return replace(lineage, outputs=outputs, gaps=(*self.gaps, *partial, *lineage.gaps))

    def _may_skip(self, table: Table) -> bool:
        return bool(self.existed.find(table.parts)) and all(
            _IF_ABSENT.search(entry.text)
            for entry, statements in zip(self.entries, self._statements, strict=True)
            if any(it.kind == "create" and table in it.writes for it in statements)
        )

    def telling_texts(self) -> list[str]:
        """The statements that bear on lineage. The rest may be anything, such as CREATE USER."""
        unclear = {gap.statement_index for gap in self.analysis.gaps}
        pairs = zip(self.entries, self._statements, strict=True)
        return [
            entry.text
            for entry, its in pairs
            if any(it.index in unclear or it.reads or it.writes for it in its)
        ]
