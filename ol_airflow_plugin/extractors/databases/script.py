"""The statements that ran, or are going to run, on one database, and their lineage."""

from __future__ import annotations

import re
from collections.abc import Collection, Sequence
from dataclasses import replace

from ol_airflow_plugin.model import Gap, Lineage
from ol_airflow_plugin.sql import Analysis, Table

from .capture.journal import Entry, Origin
from .capture.statements import is_system_table
from .catalog import Catalog, Row
from .datasets import to_lineage
from .locate import Database
from .names import Key, Names
from .parts import Part, analyze
from .statistics import Touch

_SCHEMA_CHANGES = ("create", "alter", "rename", "drop", "call", "unreadable")
_BRINGS_VALUES = ("insert", "copy", "merge", "update")
_SET_PATH = re.compile(r"\bsearch_path\s*(?:=|to\b)([^;]{1,500})", re.IGNORECASE)


def dialect_of(database: Database) -> str:
    """As the official provider spells it in the `sql` facet."""
    return "trino" if database.product == "athena" else database.product


class Script:
    def __init__(
        self, origin: Origin, database: Database, entries: Sequence[Entry], rows: Sequence[Row]
    ) -> None:
        self.origin, self.database, self.entries = origin, database, entries
        self.gaps: list[Gap] = []
        self.read_catalog(rows)

    def read_catalog(self, rows: Sequence[Row]) -> None:
        self.rows = rows
        self.catalog = Catalog(self.database, rows)
        texts = (entry.text for entry in self.entries)
        self.names = Names(self.database, self.catalog, texts, self.origin.frames)
        scopes = [None, *(entry.scope for entry in self.entries)]
        self.analysis = self.analyze(
            [
                Part(entry.text, undone=entry.kept is None, new_session=entry.scope != before)
                for entry, before in zip(self.entries, scopes, strict=False)
            ]
        )
        self.touches: list[list[Touch]] = [[] for _ in self.entries]
        for it in self.analysis.statements:
            self.touches[it.part].append(
                Touch(it.kind, self._keys(it.reads), self._keys(it.writes), it.rolled_back)
            )

    def analyze(self, parts: Sequence[Part]) -> Analysis:
        return analyze(
            parts,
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
        found = dict.fromkeys((*named, *self.analysis.inputs, *self.analysis.outputs))
        tables = [table for table in found if not table.is_file and not is_system_table(str(table))]
        # The analysis names only the first schema of a path that the SQL itself sets.
        paths = (path for entry in self.entries for path in _SET_PATH.findall(entry.text))
        schemas = dict.fromkeys(
            name for path in paths for name in re.findall(r"\w+", f"{path} {path.lower()}")
        )
        elsewhere = (replace(it, parts=(*it.parts[:-2], name, it.name)) for it in tables for name in schemas)
        return [*tables, *elsewhere]

    def changes_schemas(self) -> bool:
        kinds = (it.kind for it in self.analysis.statements)
        return any(kind in _SCHEMA_CHANGES for kind in kinds) or any(
            write.lifecycle == "CREATE" for write in self.analysis.writes
        )

    def lineage(self, as_written: Collection[str]) -> Lineage:
        """`as_written` is SQL that an operator runs by itself, so that no rows come from the task's code."""
        lineage = to_lineage(self.analysis, self.names)
        pairs = list(zip(self.entries, self.touches, strict=True))
        from_task = {
            key
            for entry, touches in pairs
            for it in touches
            if entry.text not in as_written and (not it.reads or set(it.reads) <= set(it.writes))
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

    def telling_texts(self) -> list[str]:
        """The statements that bear on lineage. The rest may be anything, such as CREATE USER."""
        unclear = {gap.statement_index for gap in self.analysis.gaps}
        parts = {it.part for it in self.analysis.statements if it.index in unclear or it.reads or it.writes}
        return [entry.text for index, entry in enumerate(self.entries) if index in parts]
