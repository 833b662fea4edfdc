"""The ways in which databases differ, as far as lineage can tell."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Literal


def word_set(words: str) -> frozenset[str]:
    return frozenset(words.split())


@dataclass(frozen=True, slots=True)
class Dialect:
    name: str  # sqlglot's name for it

    # Text
    string_quotes: str = "'"
    name_quotes: str = '"'
    backslash_escapes: bool = False
    line_comments: tuple[str, ...] = ("--",)
    nested_comments: bool = False
    dollar_quotes: bool = False

    # Names
    folds_to: Literal["lower", "upper"] | None = None
    folds_quoted: bool = False
    folds_columns: bool = True
    case_sensitive_tables: bool = False
    has_databases: bool = True  # a level above the schema
    temporary_schemas: tuple[str, ...] = ()

    # Queries
    lateral_aliases: bool = False  # a select item can use an earlier item's alias
    implicit_recursion: bool = False  # a CTE can recurse without RECURSIVE
    using_columns_first: bool = True
    selects_into_tables: bool = False

    def fold_table(self, name: str, quoted: bool) -> str:
        if self.folds_to is None or (quoted and (not self.folds_quoted or "/" in name)):
            return name
        return name.lower() if self.folds_to == "lower" else name.upper()

    def fold_column(self, name: str, quoted: bool) -> str:
        return self.fold_table(name, quoted) if self.folds_columns else name


GENERIC = Dialect("", name_quotes='"`', dollar_quotes=True, selects_into_tables=True)
_POSTGRES = Dialect(
    "postgres",
    nested_comments=True,
    dollar_quotes=True,
    folds_to="lower",
    case_sensitive_tables=True,
    temporary_schemas=("pg_temp",),
    selects_into_tables=True,
)
_SPARK = Dialect(
    "spark",
    string_quotes="'\"",
    name_quotes="`",
    backslash_escapes=True,
    nested_comments=True,
    folds_to="lower",
    folds_quoted=True,
    folds_columns=False,
    temporary_schemas=("global_temp",),
    lateral_aliases=True,
)
_TRINO = Dialect("trino", name_quotes='"`', folds_to="lower", folds_quoted=True)
_KNOWN = (
    _POSTGRES,
    replace(
        _POSTGRES,
        name="redshift",
        backslash_escapes=True,
        folds_quoted=True,
        case_sensitive_tables=False,
        lateral_aliases=True,
    ),
    _SPARK,
    replace(_SPARK, name="databricks", dollar_quotes=True),
    replace(_SPARK, name="hive", lateral_aliases=False),
    _TRINO,
    Dialect(
        "mysql",
        string_quotes="'\"",
        name_quotes="`",
        backslash_escapes=True,
        line_comments=(r"--(?!\S)", "#"),
        case_sensitive_tables=True,
        has_databases=False,
    ),
    Dialect(
        "sqlite",
        name_quotes='"`[',
        has_databases=False,
        temporary_schemas=("temp",),
        implicit_recursion=True,
        using_columns_first=False,
    ),
    Dialect(
        "duckdb",
        nested_comments=True,
        dollar_quotes=True,
        temporary_schemas=("temp",),
        lateral_aliases=True,
        using_columns_first=False,
    ),
    Dialect(
        "snowflake",
        backslash_escapes=True,
        line_comments=("--", "(?<![:/])//"),
        dollar_quotes=True,
        folds_to="upper",
        case_sensitive_tables=True,
        lateral_aliases=True,
        implicit_recursion=True,
    ),
    Dialect(
        "bigquery",
        string_quotes="'\"",
        name_quotes="`",
        backslash_escapes=True,
        line_comments=("--", "#"),
        case_sensitive_tables=True,
        temporary_schemas=("_session",),
    ),
    Dialect(
        "tsql", name_quotes='"[', nested_comments=True, implicit_recursion=True, selects_into_tables=True
    ),
    Dialect("oracle", folds_to="upper", case_sensitive_tables=True, implicit_recursion=True),
    Dialect(
        "clickhouse",
        name_quotes='"`',
        backslash_escapes=True,
        line_comments=("--", "#"),
        nested_comments=True,
        dollar_quotes=True,
        case_sensitive_tables=True,
        has_databases=False,
        lateral_aliases=True,
        using_columns_first=False,
    ),
)
_BY_NAME = {dialect.name: dialect for dialect in _KNOWN}
_ALIASES = {
    "athena": "trino",  # its queries are Trino's, and its Hive-style DDL never reaches sqlglot
    "awsathena": "trino",
    "presto": "trino",
    "postgresql": "postgres",
    "pg": "postgres",
    "cockroachdb": "postgres",
    "greenplum": "postgres",
    "mariadb": "mysql",
    "mssql": "tsql",
    "sqlserver": "tsql",
    "t-sql": "tsql",
    "synapse": "tsql",
    "fabric": "tsql",
    "sqlite3": "sqlite",
    "sparksql": "spark",
    "spark2": "spark",
    "googlesql": "bigquery",
    "gcpbigquery": "bigquery",
    "plsql": "oracle",
}


def dialect_named(name: str | None) -> Dialect:
    """Also takes SQLAlchemy's `postgresql+psycopg2`. An unknown name means generic SQL."""
    key = (name or "").partition("+")[0].strip().lower()
    return _BY_NAME.get(_ALIASES.get(key, key), GENERIC)
