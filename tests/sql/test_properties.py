"""Seeded random queries, checked against a real database and against their own rewritings."""

from __future__ import annotations

import json
import random
import re
import sqlite3
from pathlib import Path

import pytest

from ol_airflow_plugin.sql import analyze

TABLES = {"s": ("k", "a", "b"), "u": ("k", "c", "d")}
SCHEMA = {table: dict.fromkeys(columns, "INT") for table, columns in TABLES.items()}
CORPUS = Path(__file__).resolve().parents[2] / "benchmarks/sql/dev.jsonl"


class Queries:
    """Queries whose rows do not depend on the order of evaluation. Each alias is `prefix` and a number."""

    def __init__(self, seed: int, prefix: str = "x") -> None:
        self.random = random.Random(seed)
        self.prefix = prefix
        self.count = 0

    def name(self) -> str:
        self.count += 1
        return f"{self.prefix}{self.count}"

    def value(self, columns: list[str], depth: int = 2) -> str:
        pick = self.random.choice
        if not depth or self.random.random() < 0.4:
            return pick(columns)
        a, b, c = (self.value(columns, depth - 1) for _ in range(3))
        inner = self.name()
        return pick(
            [
                f"({a} + {b})",
                f"coalesce({a}, {b})",
                f"CASE WHEN {a} > 2 THEN {b} ELSE {c} END",
                f"(SELECT max({inner}.d) FROM u {inner} WHERE {inner}.c < {pick([c for c in columns if '.' in c])})",
            ]
        )

    def source(self, depth: int, ctes: dict[str, list[str]]) -> tuple[str, str, list[str]]:
        alias = self.name()
        if depth and self.random.random() < 0.5:
            query, columns = self.query(depth - 1, ctes)
            return f"({query}) {alias}", alias, columns
        table, columns = self.random.choice([*TABLES.items(), *ctes.items()])
        return f"{table} {alias}", alias, list(columns)

    def select(self, depth: int, ctes: dict[str, list[str]], width: int) -> tuple[str, list[str]]:
        pick, chance = self.random.choice, self.random.random
        clause, alias, own = self.source(depth, ctes)
        columns, bare = [f"{alias}.{column}" for column in own], own
        if chance() < 0.5:
            text, other, theirs = self.source(depth, ctes)
            shared = sorted(set(own) & set(theirs))
            condition = f"ON {pick(columns)} = {other}.{pick(theirs)}"
            bare = [column for column in (*own, *theirs) if column not in shared]
            if shared and chance() < 0.5:
                condition, bare = f"USING ({shared[0]})", [*bare, shared[0]]
            clause += f" {pick(['JOIN', 'LEFT JOIN'])} {text} {condition}"
            columns += [f"{other}.{column}" for column in theirs]
        visible = columns + bare
        if chance() < 0.3:
            clause += f" WHERE {self.value(visible, 1)} > 1"
        values = [self.value(visible) for _ in range(width)]
        if (shape := chance()) < 0.2:
            key = pick(columns)
            values, clause = [key, *(f"sum({pick(visible)})" for _ in values[1:])], f"{clause} GROUP BY {key}"
        elif shape < 0.4:
            values[-1] = f"sum({pick(visible)}) OVER (PARTITION BY {pick(visible)} ORDER BY {pick(visible)})"
        elif shape < 0.6 and len(own) == width:
            return f"SELECT {alias}.* FROM {clause}", own
        names = [self.name() for _ in values]
        items = ", ".join(f"{value} AS {name}" for value, name in zip(values, names, strict=True))
        return f"SELECT {'DISTINCT ' * (chance() < 0.1)}{items} FROM {clause}", names

    def query(self, depth: int = 2, ctes: dict[str, list[str]] | None = None) -> tuple[str, list[str]]:
        ctes, start = dict(ctes or {}), ""
        if depth and self.random.random() < 0.3:
            name = self.name()
            body, ctes[name] = self.query(depth - 1, ctes)
            start = f"WITH {name} AS ({body}) "
        text, names = self.select(depth, ctes, self.random.choice([2, 3]))
        if self.random.random() < 0.2:
            operator = self.random.choice(["UNION ALL", "UNION ALL", "UNION", "EXCEPT"])
            text += f" {operator} {self.select(0, ctes, len(names))[0]}"
        return start + text, names


def lineage(query: str, width: int, dialect: str = "sqlite"):
    """Edges as (source, position, subtype), and the influences on the whole table."""
    listed = ", ".join(f"o{index}" for index in range(width))
    result = analyze(f"INSERT INTO t ({listed}) {query}", dialect=dialect, schema=SCHEMA)
    assert result.gaps == (), query
    edges = {(str(edge.source), int(edge.target.name[1:]), edge.subtype) for edge in result.column_edges}
    return edges, {(str(influence.source), influence.subtype) for influence in result.table_influences}


def connect(dialect: str):
    if dialect == "sqlite":
        return sqlite3.connect(":memory:")
    return pytest.importorskip("duckdb").connect(config={"threads": 1})


def database(dialect: str, changed: str | None):
    """The same random rows each time, except in the changed column."""
    connection = connect(dialect)
    for table, columns in TABLES.items():
        draws = [random.Random(f"{table}.{c}{changed == f'{table}.{c}'}") for c in columns]
        rows = ", ".join(f"({', '.join(str(draw.randrange(5)) for draw in draws)})" for _ in range(6))
        connection.execute(f"CREATE TABLE {table} ({', '.join(f'{column} INT' for column in columns)})")
        connection.execute(f"INSERT INTO {table} VALUES {rows}")
    return connection


@pytest.mark.parametrize(("dialect", "seeds"), [("sqlite", range(150)), ("duckdb", range(250, 290))])
def test_changing_a_column_changes_only_what_it_is_said_to_feed(dialect, seeds):
    sources = [f"{table}.{column}" for table, columns in TABLES.items() for column in columns]
    databases = {changed: database(dialect, changed) for changed in (None, *sources)}
    claimed = confirmed = 0
    for seed in seeds:
        query, names = Queries(seed).query()
        edges, influences = lineage(query, len(names), dialect)
        before = databases[None].execute(query).fetchall()
        for source in set(sources) - {source for source, _ in influences}:
            after = databases[source].execute(query).fetchall()
            for position in range(len(names)):
                changed = sorted(repr(r[position]) for r in before) != sorted(
                    repr(r[position]) for r in after
                )
                is_claimed = any(edge[:2] == (source, position) for edge in edges)
                assert is_claimed or not changed, f"{source} changed column {position} of {query}"
                claimed, confirmed = claimed + is_claimed, confirmed + changed
    for connection in databases.values():
        connection.close()
    # Claiming every edge would pass the check above, so most claims must show in the data too.
    assert confirmed > 0.6 * claimed > 0


def test_renaming_aliases_changes_nothing():
    for seed in range(60):
        query, names = Queries(seed).query()
        renamed, _ = Queries(seed, prefix="Other_").query()
        assert renamed != query
        assert lineage(renamed, len(names)) == lineage(query, len(names)), query


def test_wrapping_a_query_changes_nothing():
    for seed in range(60):
        query, names = Queries(seed).query()
        for wrapped in (f"WITH w AS ({query}) SELECT * FROM w", f"SELECT w.* FROM ({query}) w"):
            assert lineage(wrapped, len(names)) == lineage(query, len(names)), query


def test_mangled_text_never_raises_or_logs(caplog):
    draw = random.Random(0)
    cases = [json.loads(line) for line in CORPUS.read_text(encoding="utf-8").splitlines()]
    noise = [*"()[]{}'\"`;,.*%$@#:\\\x00\ud800", "/*", "$$", " BEGIN ", " END ", " CASE ", " AS ", "\nGO\n"]
    for _ in range(1000):
        case, other = draw.sample(cases, 2)
        pieces = re.split(r"(\W)", case["sql"])
        for _ in range(draw.randint(1, 4)):
            at = draw.randrange(len(pieces) + 1)
            pieces[at : at + draw.choice([0, 1, 5, 500])] = draw.choice(
                [[], [draw.choice(noise)], draw.sample(re.split(r"(\W)", other["sql"]), 3)]
            )
        dialect = draw.choice([case, other])["dialect"]
        result = analyze("".join(pieces), dialect=dialect, default_schema="raw", schema=case["schema"])
        assert {edge.target.table for edge in result.column_edges} <= set(result.outputs)
        assert {edge.source.table for edge in result.column_edges} <= set(result.inputs)
        assert all(0 <= gap.statement_index < result.statement_count for gap in result.gaps)
    assert caplog.records == []
