"""Lineage from SQL: common-sql's operators, database hooks and SQLAlchemy engines."""

from __future__ import annotations

from typing import Any

from ol_airflow_plugin.extractors.base import Source, Task
from ol_airflow_plugin.extractors.hookspecs import hookimpl

from . import operators
from .source import SqlSource

# The provider whose presence makes a dialect worth loading ahead of time.
_PROVIDERS = {
    "postgres": "postgres",
    "mysql": "mysql",
    "sqlite": "sqlite",
    "duckdb": "duckdb",
    "snowflake": "snowflake",
    "bigquery": "google",
    "redshift": "amazon",
    "trino": "trino",
    "databricks": "databricks",
    "oracle": "oracle",
}


@hookimpl
def openlineage_sources(task: Task) -> list[Source]:
    return [SqlSource(task)]


def handles(operator: Any) -> bool:
    """Whether this covers all that the operator's own `get_openlineage_facets_*` methods would say."""
    return operators.is_sql_operator(operator) and operators.has_stock_lineage(operator)


def warm_up() -> None:
    """Load, once for all forks, what each SQL task would load for itself."""
    from importlib.util import find_spec

    from ol_airflow_plugin.sql import analyze

    from . import extraction  # noqa: F401
    from .capture import observer  # noqa: F401

    for dialect, provider in _PROVIDERS.items():
        if find_spec(f"airflow.providers.{provider}"):
            analyze("INSERT INTO t SELECT sum(a) FROM u JOIN v ON b = c GROUP BY d", dialect=dialect)
