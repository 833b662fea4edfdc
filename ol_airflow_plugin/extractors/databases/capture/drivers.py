"""How each DB-API driver tells of its transaction and its row counts. Nothing here talks to a server."""

from __future__ import annotations

import sys
from typing import Any

from .journal import Counts


class Driver:
    """PEP 249 and no more."""

    # DDL commits the open transaction, and itself.
    ddl_commits = False
    # A script that fails leaves nothing behind, unless it holds a COMMIT.
    atomic_scripts = False
    # execute() returns after a script's first statement. A later one's error comes with its result.
    lazy_scripts = False
    counts_last = False
    # Before the rows are fetched, most drivers give 0 or -1 for a query.
    counts_queries = False

    def autocommit(self, connection: Any) -> bool | None:
        """None when the driver does not say."""
        for name in ("autocommit", "autocommit_state"):
            if isinstance(value := getattr(connection, name, None), bool):
                return value
        return None

    def in_transaction(self, connection: Any) -> bool | None:
        return None

    def aborts(self, connection: Any, error: BaseException) -> bool:
        """Whether this error dooms the open transaction."""
        return False

    def loses_transaction(self, connection: Any, error: BaseException) -> bool:
        """Whether this error has already rolled it back."""
        return False

    def counts(self, cursor: Any) -> Counts:
        count = cursor.rowcount
        known = type(count) is int and 0 <= count < 2**63
        return (count if known and (self.counts_queries or not cursor.description) else None,)

    def settings(self, connection: Any) -> str:
        """What makes names resolve differently on two connections to one database."""
        return ""

    def address(self, connection: Any) -> dict[str, Any]:
        """The host, port and database in use, for an engine whose URL leaves them out."""
        return {}


class _Psycopg2(Driver):
    atomic_scripts = counts_last = counts_queries = True
    _IDLE, _IN_ERROR = 0, 3

    def in_transaction(self, connection: Any) -> bool | None:
        return bool(connection.info.transaction_status != self._IDLE)

    def aborts(self, connection: Any, error: BaseException) -> bool:
        return bool(connection.closed or connection.info.transaction_status == self._IN_ERROR)

    def counts(self, cursor: Any) -> Counts:
        return (None,) if getattr(cursor, "name", None) else super().counts(cursor)

    def settings(self, connection: Any) -> str:
        return connection.info.options or ""

    def address(self, connection: Any) -> dict[str, Any]:
        return {
            "host": connection.info.host,
            "port": connection.info.port,
            "database": connection.info.dbname,
        }


class _Psycopg(_Psycopg2):
    counts_last = False

    def counts(self, cursor: Any) -> Counts:
        # The public way to a script's other results, nextset(), would move the task's cursor.
        results = getattr(cursor, "_results", ())
        if len(results) > 1:
            return tuple(result.command_tuples for result in results)
        return super().counts(cursor)


class _Sqlite(Driver):
    def autocommit(self, connection: Any) -> bool | None:
        return False

    def in_transaction(self, connection: Any) -> bool | None:
        return bool(connection.in_transaction)

    def loses_transaction(self, connection: Any, error: BaseException) -> bool:
        return not connection.in_transaction


class _MySql(Driver):
    ddl_commits = counts_queries = lazy_scripts = True
    _DEADLOCK, _SERVER_GONE, _CONNECTION_LOST = 1213, 2006, 2013

    def autocommit(self, connection: Any) -> bool | None:
        return bool(connection.get_autocommit())

    def loses_transaction(self, connection: Any, error: BaseException) -> bool:
        return any(
            code in error.args[:1] for code in (self._DEADLOCK, self._SERVER_GONE, self._CONNECTION_LOST)
        )

    def counts(self, cursor: Any) -> Counts:
        is_streamed = type(cursor).__name__.startswith("SS") and cursor.description
        return (None,) if is_streamed else super().counts(cursor)


class _MySqlConnector(_MySql):
    counts_queries = False

    def autocommit(self, connection: Any) -> bool | None:
        return False  # Its `autocommit` property runs a query.

    def in_transaction(self, connection: Any) -> bool | None:
        return bool(connection.in_transaction)


class _Autocommitting(Driver):
    def autocommit(self, connection: Any) -> bool | None:
        return True


class DuckDB(_Autocommitting):
    def aborts(self, connection: Any, error: BaseException) -> bool:
        # Before 2.0, a statement that was refused without running left the transaction usable.
        is_refusal = type(error).__name__ in ("ParserException", "CatalogException", "BinderException")
        return not (is_refusal and sys.modules["duckdb"].__version__.startswith(("0.", "1.")))

    def counts(self, cursor: Any) -> Counts:
        count = cursor.rowcount
        return (count if count >= 0 and [column[0] for column in cursor.description] == ["Count"] else None,)


class _Snowflake(Driver):
    ddl_commits = True

    def autocommit(self, connection: Any) -> bool | None:
        # The connector keeps the session's parameters as the server last reported them.
        reported = (getattr(connection, "_session_parameters", None) or {}).get("AUTOCOMMIT", True)
        return str(reported).lower() == "true"

    def counts(self, cursor: Any) -> Counts:
        # DDL and COPY answer with rows of status, which the connector counts.
        first = cursor.description[0][0] if cursor.description else "status"
        return (None if first in ("status", "file", "rows_unloaded") else cursor.rowcount,)


class _Trino(Driver):
    def autocommit(self, connection: Any) -> bool | None:
        return connection.transaction is None

    def counts(self, cursor: Any) -> Counts:
        return (cursor.rowcount if cursor.rowcount >= 0 else None,)


class _Oracle(Driver):
    ddl_commits = True


_BY_PACKAGE = {
    "psycopg2": _Psycopg2(),
    "psycopg": _Psycopg(),
    "sqlite3": _Sqlite(),
    "MySQLdb": _MySql(),
    "pymysql": _MySql(),
    "mysql": _MySqlConnector(),
    "duckdb": DuckDB(),
    "_duckdb": DuckDB(),
    "snowflake": _Snowflake(),
    "trino": _Trino(),
    "oracledb": _Oracle(),
    "databricks": _Autocommitting(),
    "pyathena": _Autocommitting(),
}


def driver_of(connection: Any) -> Driver:
    for kind in type(connection).__mro__:
        if kind.__name__ == "BigQueryConnection":
            return _Autocommitting()
        if driver := _BY_PACKAGE.get(kind.__module__.partition(".")[0]):
            return driver
    return Driver()


def query_id(cursor: Any) -> str | None:
    for name in ("sfqid", "query_id", "job_id"):
        if isinstance(value := getattr(cursor, name, None), str):
            return value
    return None
