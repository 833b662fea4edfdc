"""The SQL that an operator built on common-sql is going to run, and on which hooks."""

from __future__ import annotations

import copy
from collections.abc import Callable
from typing import Any, NamedTuple

_PACKAGE = "airflow.providers.common.sql."
_LINEAGE_METHODS = tuple(f"get_openlineage_facets_on_{step}" for step in ("start", "complete", "failure"))
_HOOK_MAKERS = ("get_db_hook", "get_hook", "_hook", "_get_hook", "source_hook", "destination_hook")


class Plan(NamedTuple):
    conn_id: str | None
    make_hook: Callable[[], Any]
    # As the DAG's author wrote it.
    sql: list[str]
    # A table that the operator fills with rows that pass through the task.
    fills: str | None = None
    then: tuple[str, ...] = ()


def bases(operator: Any) -> set[str]:
    """The names of its classes from common-sql, which is not imported for the purpose."""
    return {kind.__name__ for kind in type(operator).__mro__ if kind.__module__.startswith(_PACKAGE)}


def is_sql_operator(operator: Any) -> bool:
    return not bases(operator).isdisjoint(("BaseSQLOperator", "GenericTransfer", "SqlSensor"))


def is_stock(operator: Any, *members: str) -> bool:
    """Whether no subclass has replaced any of these."""
    owners = (next((kind for kind in type(operator).__mro__ if name in vars(kind)), None) for name in members)
    return all(owner is None or owner.__module__.startswith(_PACKAGE) for owner in owners)


def has_stock_lineage(operator: Any) -> bool:
    return is_stock(operator, *_LINEAGE_METHODS) and vars(operator).keys().isdisjoint(_LINEAGE_METHODS)


def has_stock_hooks(operator: Any) -> bool:
    return is_stock(operator, *_HOOK_MAKERS)


def plans(operator: Any) -> list[Plan]:
    kinds = bases(operator)
    # Making a hook caches it and changes hook_params, and pre_execute may yet change both.
    twin = object.__new__(type(operator))
    vars(twin).update(vars(operator))
    for name, value in vars(operator).items():
        if name.endswith("hook_params"):
            vars(twin)[name] = copy.copy(value)
    sql = _texts(getattr(operator, "sql", None))
    before, after = (_texts(getattr(operator, name, None)) for name in ("preoperator", "postoperator"))
    if "GenericTransfer" in kinds:
        return [
            Plan(twin.source_conn_id, lambda: twin.source_hook, sql),
            Plan(twin.destination_conn_id, lambda: twin.destination_hook, before, twin.destination_table),
        ]
    if "SqlSensor" in kinds:
        return [Plan(twin.conn_id, twin._get_hook, sql)]
    conn_id = getattr(twin, getattr(twin, "conn_id_field", "conn_id"), None)
    if "SQLInsertRowsOperator" in kinds:
        return [Plan(conn_id, twin.get_db_hook, before, twin.table_name_with_schema, tuple(after))]
    if "SQLBulkLoadOperator" in kinds:
        return [Plan(conn_id, twin.get_db_hook, before, twin.table, tuple(after))]
    if "SQLIntervalCheckOperator" in kinds:
        sql = _texts([twin.sql2, twin.sql1])
    if "SQLThresholdCheckOperator" in kinds:
        sql += [text for text in _texts([twin.min_threshold, twin.max_threshold]) if not _is_number(text)]
    return [Plan(conn_id, twin.get_db_hook, sql)] if sql else []


def _texts(value: Any) -> list[str]:
    values = value if isinstance(value, (list, tuple)) else [value]
    return [text for text in values if isinstance(text, str) and text and not text.isspace()]


def _is_number(text: str) -> bool:
    try:
        float(text)
    except ValueError:
        return False
    return True
