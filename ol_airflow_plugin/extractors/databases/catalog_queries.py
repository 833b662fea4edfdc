"""One query per database product for the columns of some tables, and for how the session resolves names.

Every query gives: the default database, the search path, then a column's database, schema, table, name,
type and comment, its table's kind and its position. A query that finds no column still gives the first two.
"""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable, Sequence

from ol_airflow_plugin.sql import Table

PATH_SEPARATOR = "\t"
# Products disagree on how these are escaped. A table with one in its name goes without its schema.
_UNQUOTABLE = re.compile(r"[\\'`\"\[\]\x00-\x1f]")
_MAX_TABLES = 1_000  # Oracle's limit on an IN list

Query = Callable[[Sequence[Table]], str]


def _list(names: Iterable[str | None], mark: str = "") -> str:
    return ", ".join(f"{mark}'{name}'" for name in dict.fromkeys(names) if name) or "''"


def _names(tables: Sequence[Table], fold: Callable[[str], str] = str, mark: str = "") -> str:
    return _list((fold(table.name) for table in tables), mark)


def _schemas(tables: Sequence[Table], fold: Callable[[str], str] = str, mark: str = "") -> str:
    return _list((fold(table.schema or "") for table in tables), mark)


def _with_session(database: str, path: str, columns: str, source: str = "") -> str:
    session = f"SELECT {database} AS default_database, {path} AS search_path{source}"
    return f"SELECT s.*, c.* FROM ({session}) s LEFT JOIN ({columns}) c ON 1 = 1"


def _columns(*expressions: str) -> str:
    labels = "in_database", "in_schema", "in_table", "field", "field_type", "remark", "kind", "field_number"
    return "SELECT " + ", ".join(
        f"{text} AS {label}" for text, label in zip(expressions, labels, strict=True)
    )


def _per_database(tables: Sequence[Table], select: Callable[[str | None, list[Table]], str]) -> str:
    groups: dict[str | None, list[Table]] = {}
    for table in tables:
        groups.setdefault(table.database, []).append(table)
    return " UNION ALL ".join(select(database, group) for database, group in groups.items())


def _postgres(tables: Sequence[Table]) -> str:
    kind = "CASE r.relkind WHEN 'v' THEN 'VIEW' WHEN 'm' THEN 'MATERIALIZED VIEW' ELSE 'TABLE' END"
    # The type is information_schema's udt_name. That view itself leaves out materialized views.
    select = _columns(
        *("current_database()", "n.nspname", "r.relname", "a.attname", "coalesce(b.typname, t.typname)"),
        *("d.description", kind, "a.attnum"),
    )
    columns = f"""{select} FROM pg_catalog.pg_class r
        JOIN pg_catalog.pg_namespace n ON n.oid = r.relnamespace
        JOIN pg_catalog.pg_attribute a ON a.attrelid = r.oid AND a.attnum > 0 AND NOT a.attisdropped
        JOIN pg_catalog.pg_type t ON t.oid = a.atttypid
        LEFT JOIN pg_catalog.pg_type b ON b.oid = t.typbasetype
        LEFT JOIN pg_catalog.pg_description d
            ON d.objoid = r.oid AND d.classoid = r.tableoid AND d.objsubid = a.attnum
        WHERE r.relname IN ({_names(tables)}) AND r.relkind IN ('r', 'p', 'v', 'm', 'f')
            AND r.relpersistence <> 't'
            AND (n.nspname IN ({_schemas(tables)}) OR n.nspname = ANY (current_schemas(false)))"""
    return _with_session("current_database()", "array_to_string(current_schemas(false), chr(9))", columns)


def _mysql(tables: Sequence[Table]) -> str:
    names = _names(tables)
    where = f"table_name IN ({names}) AND table_schema IN ({_schemas(tables)}, DATABASE())"
    views = f"""SELECT table_schema, table_name FROM information_schema.tables
        WHERE {where} AND table_type = 'VIEW' """
    kind = f"CASE WHEN (table_schema, table_name) IN ({views}) THEN 'VIEW' ELSE 'TABLE' END"
    select = _columns(
        "NULL",
        "table_schema",
        "table_name",
        "column_name",
        "column_type",
        "column_comment",
        kind,
        "ordinal_position",
    )
    return _with_session("NULL", "DATABASE()", f"{select} FROM information_schema.columns WHERE {where}")


def _sqlite(tables: Sequence[Table]) -> str:
    select = _columns("NULL", "'main'", "m.name", "f.name", "f.type", "NULL", "upper(m.type)", "f.cid")
    columns = f"""{select} FROM sqlite_master m, pragma_table_xinfo(m.name) f
        WHERE m.type IN ('table', 'view') AND m.name COLLATE NOCASE IN ({_names(tables)}) AND f.hidden <> 1"""
    return _with_session("NULL", "'main'", columns)


def _information_schema(
    view: str, where: str, *, data_type: str = "data_type", comment: str = "comment", kind: str = "NULL"
) -> str:
    place = "table_catalog", "table_schema", "table_name", "column_name"
    return f"{_columns(*place, data_type, comment, kind, 'ordinal_position')} FROM {view} WHERE {where}"


def _snowflake(tables: Sequence[Table]) -> str:
    def select(database: str | None, group: list[Table]) -> str:
        view = f'"{database}".information_schema.columns' if database else "information_schema.columns"
        schemas = f"{_schemas(group)}, CURRENT_SCHEMA()"
        return _information_schema(view, f"table_name IN ({_names(group)}) AND table_schema IN ({schemas})")

    return _with_session("CURRENT_DATABASE()", "CURRENT_SCHEMA()", _per_database(tables, select))


def _bigquery(tables: Sequence[Table]) -> str:
    datasets: dict[tuple[str, ...], list[Table]] = {}
    for table in tables:
        if table.schema:
            datasets.setdefault(table.parts[:-1], []).append(table)
    selects = [
        _information_schema(
            f"`{'.'.join(dataset)}`.INFORMATION_SCHEMA.COLUMNS",
            f"table_name IN ({_names(group)}) AND is_hidden = 'NO'",
            comment="NULL",
        )
        for dataset, group in datasets.items()
    ]
    # The hook speaks legacy SQL unless told otherwise, and that has no INFORMATION_SCHEMA.
    union = " UNION ALL ".join(selects)
    return (
        union and f"#standardSQL\nSELECT NULL AS default_database, NULL AS search_path, c.* FROM ({union}) c"
    )


def _redshift(tables: Sequence[Table]) -> str:
    # SVV_COLUMNS also has late-binding views and external tables.
    columns = _information_schema("svv_columns", f"table_name IN ({_names(tables)})", comment="remarks")
    return _with_session("current_database()", "array_to_string(current_schemas(false), chr(9))", columns)


def _trino(tables: Sequence[Table]) -> str:
    def select(database: str | None, group: list[Table]) -> str:
        view = (
            f'"{database.lower()}".information_schema.columns' if database else "information_schema.columns"
        )
        where = (
            f"table_schema IN ({_schemas(group, str.lower)}) AND table_name IN ({_names(group, str.lower)})"
        )
        return _information_schema(view, where, comment="NULL")

    # The client tells the server its catalog and schema, so there is nothing to ask.
    return _with_session("NULL", "NULL", _per_database(tables, select))


def _databricks(tables: Sequence[Table]) -> str:
    catalogs = _list((table.database or "").lower() for table in tables)
    where = f"""table_catalog IN ({catalogs}, current_catalog())
        AND table_name IN ({_names(tables, str.lower)})
        AND table_schema IN ({_schemas(tables, str.lower)}, current_schema())"""
    columns = _information_schema("system.information_schema.columns", where)
    return _with_session("current_catalog()", "current_schema()", columns)


def _mssql(tables: Sequence[Table]) -> str:
    def select(database: str | None, group: list[Table]) -> str:
        # Capitals, and one collation, for servers whose databases differ in theirs.
        texts = "TABLE_CATALOG", "TABLE_SCHEMA", "TABLE_NAME", "COLUMN_NAME", "DATA_TYPE"
        columns = _columns(
            *(f"{text} COLLATE DATABASE_DEFAULT" for text in texts), "NULL", "NULL", "ORDINAL_POSITION"
        )
        view = f"[{database}].INFORMATION_SCHEMA.COLUMNS" if database else "INFORMATION_SCHEMA.COLUMNS"
        return f"{columns} FROM {view} WHERE TABLE_NAME IN ({_names(group, mark='N')})"

    return _with_session("DB_NAME()", "SCHEMA_NAME() + CHAR(9) + 'dbo'", _per_database(tables, select))


def _oracle(tables: Sequence[Table]) -> str:
    current = "SYS_CONTEXT('USERENV', 'CURRENT_SCHEMA')"
    select = _columns("NULL", "owner", "table_name", "column_name", "data_type", "NULL", "NULL", "column_id")
    where = f"table_name IN ({_names(tables)}) AND owner IN ({_schemas(tables)}, {current})"
    return _with_session("NULL", current, f"{select} FROM all_tab_columns WHERE {where}", " FROM dual")


_QUERIES: dict[str, Query] = {
    "postgres": _postgres,
    "mysql": _mysql,
    "sqlite": _sqlite,
    "snowflake": _snowflake,
    "bigquery": _bigquery,
    "redshift": _redshift,
    "trino": _trino,
    "athena": _trino,
    "databricks": _databricks,
    "mssql": _mssql,
    "oracle": _oracle,
}


def catalog_query(product: str, tables: Iterable[Table]) -> str | None:
    """None where there is nothing to ask, or no way to."""
    quotable = [table for table in tables if not _UNQUOTABLE.search(str(table))][:_MAX_TABLES]
    return (_QUERIES[product](quotable) or None) if quotable and product in _QUERIES else None
