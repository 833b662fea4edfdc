"""The entry point. This first version finds tables only."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

import sqlglot
from sqlglot import exp

from .result import Analysis, Gap, Statement, Table, Write


def analyze(
    sql: str,
    *,
    dialect: str | None,
    default_database: str | None = None,
    default_schema: str | Sequence[str] | None = None,
    schema: Mapping[str, Mapping[str, str]] | None = None,
) -> Analysis:
    """The lineage of `sql`. `schema` maps dotted table names to their columns' types, in order."""
    path = [default_schema] if isinstance(default_schema, str) else list(default_schema or ())

    def named(node: exp.Table) -> Table:
        parts = (node.catalog or default_database, node.db or next(iter(path), None), node.name)
        return Table(tuple(part for part in parts if part), is_unqualified=not node.db)

    try:
        trees = [tree for tree in sqlglot.parse(sql, dialect=dialect) if tree]
    except Exception:
        return Analysis(statements=(Statement(0, "unreadable"),), gaps=(Gap(0, "", "syntax not understood"),))
    statements = []
    for index, tree in enumerate(trees):
        ctes = {cte.alias for cte in tree.find_all(exp.CTE)}
        target = None if isinstance(tree, exp.Query) else tree.find(exp.Table)
        tables = [t for t in tree.find_all(exp.Table) if t is not target and t.name and t.name not in ctes]
        writes = (named(target),) if target else ()
        statements.append(
            Statement(index, "insert" if writes else "select", tuple(map(named, tables)), writes)
        )
    return Analysis(
        inputs=tuple(dict.fromkeys(table for s in statements for table in s.reads)),
        writes=tuple({table: Write(table, s.reads) for s in statements for table in s.writes}.values()),
        statements=tuple(statements),
    )
