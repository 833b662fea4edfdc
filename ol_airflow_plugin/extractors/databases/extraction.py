"""One step's work: from an operator's plans and the task's journal to lineage."""

from __future__ import annotations

import importlib.util
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

from ol_airflow_plugin import codec
from ol_airflow_plugin.extractors.base import Step, Task
from ol_airflow_plugin.extractors.gaps import gap_from
from ol_airflow_plugin.extractors.merging import merge, unite
from ol_airflow_plugin.model import Gap, Json, Lineage

from . import catalog, operators
from .capture.journal import MAX_STATEMENTS, Entry, Journal, Origin
from .capture.statements import sketch
from .catalog_queries import catalog_query
from .checks import with_checks
from .hooks import conn_id_of, hook_key
from .locate import locate
from .operators import Plan
from .script import Script, dialect_of
from .statistics import Touch, query_id, with_statistics, without_counts
from .transfers import with_transfer

# Of all of a task's SQL, this much is quoted. An event could not hold more.
MAX_QUOTED = 250_000


def planned_texts(plan: Plan) -> list[str]:
    filling = [f"INSERT INTO {plan.fills} DEFAULT VALUES"] if plan.fills else []
    return [sketch(text).text for text in (*plan.sql, *filling, *plan.then)]


class Extraction:
    """`memo` holds the start step's catalog rows by hook, and its result where that can be reused."""

    def __init__(
        self, task: Task, step: Step, plans: list[Plan], journal: Journal | None, memo: Json
    ) -> None:
        self._task, self._step, self._plans, self._journal, self._memo = task, step, plans, journal, memo
        self._origins = list(journal.origins.values()) if journal else []
        self._scripts: list[Script] = []
        self._planned: dict[int, Script] = {}
        self._gaps: list[Gap] = []

    def reusable_entries(self) -> list[Entry] | None:
        """The task's entries, if it ran just what the start step analysed, and all of it took effect."""
        start = self._memo.get("reusable")
        if not start or self._journal is None or len(self._origins) != 1 or len(self._plans) != 1:
            return None
        origin = self._origins[0]
        entries = self._journal.entries(origin)
        is_same = origin.hook_key == start["hook"] and origin.engine is None and not self._journal.dropped
        is_same = is_same and [hash(entry.text) for entry in entries] == start["texts"]
        return entries if is_same and all(entry.kept is not None for entry in entries) else None

    def reuse(self, entries: list[Entry]) -> Lineage:
        start = self._memo["reusable"]
        touches = [
            [Touch(kind, _keys(reads), _keys(writes), undone) for kind, reads, writes, undone in statements]
            for statements in start["touches"]
        ]
        lineage = _with_outcome(codec.lineage_from(start["lineage"]), entries, touches, start["namespace"])
        lineage = replace(lineage, sql=_quoted(self._plans[0].sql))
        return self._with_checks(lineage, entries, touches)

    def run(self, hooks: dict[int, Any], *, trusts_plans: bool) -> Iterator[Lineage]:
        """`trusts_plans`: planned SQL that was not seen running counts as written."""
        self._collect(hooks, trusts_plans)
        lookups = [(script, query) for script in self._scripts if (query := self._query(script))]
        for script, query in lookups:
            yield self._lineage()
            self._look_up(script, query)
        lineage = self._lineage()
        if self._step == "start":
            self._remember()
        yield lineage
        if self._step != "start" and (specific := self._database_specific()):
            yield replace(
                merge([lineage, specific]), run_facets={**lineage.run_facets, **specific.run_facets}
            )

    def _collect(self, hooks: dict[int, Any], trusts_plans: bool) -> None:
        journal = self._journal
        entries = {origin: journal.entries(origin) for origin in self._origins} if journal else {}
        ran = {origin for origin in entries if entries[origin]}
        planned: dict[int, Origin] = {}
        for index, plan in enumerate(self._plans):
            try:
                origin = self._origin_of(plan, hooks.get(index), entries)
            except Exception as error:
                self._gaps.append(gap_from(f"connection {plan.conn_id}", error))
                continue
            planned[index] = origin
            seen = {entry.text for entry in entries.setdefault(origin, [])}
            # A deferred transfer reads in the triggerer and writes in earlier processes.
            is_assumed = trusts_plans and origin not in ran
            if origin not in ran or self._step == "failure":
                outcome = () if is_assumed else None
                texts = (text for text in planned_texts(plan) if text not in seen)
                scope = next((entry.scope for entry in reversed(entries[origin])), None)
                entries[origin] += [Entry(origin, text, scope, ran=outcome, kept=outcome) for text in texts]
        for origin, statements in entries.items():
            if script := self._script(origin, statements):
                self._scripts.append(script)
                self._planned |= {index: script for index in planned if planned[index] is origin}
        if journal and journal.dropped:
            cause = f"{journal.dropped} statements are left out: the limit is {MAX_STATEMENTS} distinct ones"
            self._gaps.append(Gap("executed SQL", cause))

    def _origin_of(self, plan: Plan, hook: Any, known: dict[Origin, list[Entry]]) -> Origin:
        same_connection = [it for it in known if it.hook is not None and conn_id_of(it.hook) == plan.conn_id]
        if len(same_connection) == len(self._plans) == 1:
            return same_connection[0]
        hook = hook or plan.make_hook()
        key = hook_key(hook)
        return next((it for it in known if it.hook_key == key), None) or Origin(hook=hook, hook_key=key)

    def _script(self, origin: Origin, entries: list[Entry]) -> Script | None:
        where = f"connection {conn_id_of(origin.hook)}" if origin.hook is not None else "a SQLAlchemy engine"
        if origin.unseen_driver:
            cause = f"SQL that runs directly on a {origin.unseen_driver} connection cannot be seen"
            self._gaps.append(Gap(where, cause))
        if not entries:
            return None
        try:
            database = locate(origin, self._task.settings.connection_namespaces)
            earlier = self._memo.get("catalogs", {}).get(origin.hook_key, {}).get("rows", ())
            script = Script(origin, database, entries, origin.catalog_rows or earlier)
            script.existed = catalog.Catalog(database, earlier)
            return script
        except Exception as error:
            self._gaps.append(gap_from(where, error))
            return None

    def _query(self, script: Script) -> str | None:
        if not self._task.settings.catalog_lookup or script.database.in_memory:
            return None
        tables = script.tables()
        earlier = self._memo.get("catalogs", {}).get(script.origin.hook_key)
        is_known = (
            earlier and script.origin.engine is None and {it.name for it in tables} <= {*earlier["asked"]}
        )
        is_known = is_known and all(script.names.relation(table) for table in tables)
        return (
            None
            if is_known and not script.changes_schemas()
            else catalog_query(script.database.product, script.candidates())
        )

    def _look_up(self, script: Script, query: str) -> None:
        asked = [table.name for table in script.tables()]
        try:
            rows = catalog.updated(script.rows, catalog.fetch(script.origin, script.database, query))
        except Exception as error:
            cause = f"no schemas, as the catalog could not be read: {gap_from('', error).cause}"
            script.gaps.append(Gap(script.database.namespace, cause))
            return
        script.read_catalog(rows)
        if self._step == "start":
            script.existed = script.catalog
            self._memo.setdefault("catalogs", {})[script.origin.hook_key] = {"asked": asked, "rows": rows}

    def _remember(self) -> None:
        if len(self._scripts) != 1 or len(self._plans) != 1 or self._plans[0].fills:
            return
        script = self._scripts[0]
        is_whole = not script.gaps and script.database.product != "duckdb"
        is_whole = is_whole and all(script.names.relation(table) for table in script.tables())
        is_whole = is_whole or not self._task.settings.catalog_lookup
        if is_whole and not script.changes_schemas() and not _has_own_lineage(script.origin.hook):
            self._memo["reusable"] = {
                "hook": script.origin.hook_key,
                # A forked child hashes as its parent does.
                "texts": [hash(entry.text) for entry in script.entries],
                "namespace": script.database.namespace,
                "touches": script.touches,
                "lineage": codec.to_data(replace(self._of(script), sql=())),
            }

    def _of(self, script: Script) -> Lineage:
        plans = [self._plans[index] for index, planned in self._planned.items() if planned is script]
        written = [text for plan in plans for text in (*plan.sql, *plan.then)]
        is_plain = bool(plans) and not any(plan.fills for plan in plans)
        lineage = script.lineage({entry.text for entry in script.entries} if is_plain else written)
        return replace(
            lineage,
            sql=tuple(written if plans else script.telling_texts()),
            dialect=dialect_of(script.database),
        )

    def _lineage(self) -> Lineage:
        parts = [
            _with_outcome(self._of(script), script.entries, script.touches, script.database.namespace)
            for script in self._scripts
        ]
        unplaced = [
            text for index, plan in enumerate(self._plans) if index not in self._planned for text in plan.sql
        ]
        lineage = merge([*parts, Lineage(sql=tuple(unplaced), gaps=tuple(self._gaps))])
        dialects = {part.dialect for part in parts if part.sql}
        lineage = replace(
            lineage,
            inputs=unite((it for part in parts for it in part.inputs), add_counts=True),
            outputs=unite((it for part in parts for it in part.outputs), add_counts=True),
            sql=_quoted(lineage.sql),
            dialect=dialects.pop() if len(dialects) == 1 else None,
            gaps=tuple({(gap.source, gap.cause): gap for gap in reversed(lineage.gaps)}.values())[::-1],
        )
        if self._journal and self._journal.dropped:
            lineage = without_counts(lineage)
        operator = self._task.operator
        if len(self._planned) == 2:
            return with_transfer(lineage, operator, self._plans[0], self._planned[0], self._planned[1])
        script = self._planned.get(0)
        return self._with_checks(lineage, script.entries, script.touches) if script else lineage

    def _with_checks(
        self, lineage: Lineage, entries: Sequence[Entry], touches: Sequence[Sequence[Touch]]
    ) -> Lineage:
        if self._step == "start":
            return lineage
        # The first query is the one under test. Later ones fetch its thresholds.
        checked = dict.fromkeys(
            key for statements in touches[:1] for touch in statements for key in touch.reads
        )
        has_answered = all(entry.ran is not None for entry in entries)
        passed = self._step == "complete" if has_answered else None
        return with_checks(lineage, self._task.operator, self._task.settings, checked, passed)

    def _database_specific(self) -> Lineage | None:
        """What common-sql's own method would add, and the events that it would send, with the provider."""
        operator, script = self._task.operator, self._planned.get(0)
        if script is None or not _has_own_lineage(script.origin.hook):
            return None
        if not hasattr(operator, "get_db_hook") or not operators.has_stock_lineage(operator):
            return None
        from ol_airflow_plugin.extractors.foreign import to_lineage

        result = operator.get_db_hook().get_openlineage_database_specific_lineage(self._task.instance)
        return None if result is None else to_lineage(result, type(operator).__name__)


def _has_own_lineage(hook: Any) -> bool:
    method = "get_openlineage_database_specific_lineage"
    is_own = any(method in vars(kind) and kind.__name__ != "DbApiHook" for kind in type(hook).__mro__)
    return is_own and importlib.util.find_spec("airflow.providers.openlineage") is not None


def _with_outcome(
    lineage: Lineage, entries: Sequence[Entry], touches: Sequence[Sequence[Touch]], namespace: str
) -> Lineage:
    lineage = with_statistics(lineage, entries, touches)
    if identifier := query_id(entries, touches):
        return replace(
            lineage, run_facets={"externalQuery": {"externalQueryId": identifier, "source": namespace}}
        )
    return lineage


def _keys(pairs: list[list[str]]) -> list[tuple[str, str]]:
    return [(namespace, name) for namespace, name in pairs]


def _quoted(texts: Sequence[str]) -> tuple[str, ...]:
    quoted, room = [], MAX_QUOTED
    for text in dict.fromkeys(texts):
        if len(text) > room:
            # Between rows or statements, as the first half of a secret would not be recognised.
            cut = max(text.rfind(mark, 0, room) for mark in (";\n", "),", ",\n"))
            cut = cut if cut > 0 else text.rfind(",", 0, room)
            quoted.append(f"{text[: cut + 1]}\n/* cut: the SQL is longer than {MAX_QUOTED} characters */")
            break
        quoted.append(text)
        room -= len(text)
    return tuple(quoted)
