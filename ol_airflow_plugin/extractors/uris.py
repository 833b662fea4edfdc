"""Dataset names from URIs, equal to those that SQL and operators give the same data."""

from __future__ import annotations

import contextlib
import os
import re
from importlib import import_module
from urllib.parse import unquote

_SCHEME_ALIASES = {
    "postgresql": "postgres",
    "mariadb": "mysql",
    "sqlserver": "mssql",
    "s3a": "s3",
    "s3n": "s3",
    "gcs": "gs",
    "local": "file",
}
# A table's URI is scheme://host[:port]/database[/schema]/table. The value is the port where none is given.
_DATABASES = {
    "postgres": 5432,
    "mysql": 3306,
    "mssql": 1433,
    "oracle": 1521,
    "redshift": 5439,
    "trino": 8080,
    "snowflake": None,
    "databricks": None,
    "awsathena": None,
}
_DATABASE_FILES = {"sqlite": (".db", ".sqlite", ".sqlite3"), "duckdb": (".duckdb", ".db", ".ddb")}
_BUCKETS = ("s3", "gs", "oss")
# In these, what precedes "@" is a container and no user.
_CONTAINERS = ("abfs", "abfss", "wasb", "wasbs")
_FILE_SYSTEMS = ("file", "hdfs", "dbfs", "ftp", "sftp")


def scheme_of(uri: str) -> str:
    scheme = uri.partition("://")[0].partition("+")[0].lower() if "://" in uri else ""
    return _SCHEME_ALIASES.get(scheme, scheme)


def is_storage(namespace: str) -> bool:
    return (scheme_of(namespace) or namespace) in (*_BUCKETS, *_CONTAINERS, *_FILE_SYSTEMS)


def is_known(uri: str) -> bool:
    return scheme_of(uri) in ("", "file", "bigquery", "kafka", *_DATABASES, *_DATABASE_FILES, *_BUCKETS)


def key_of(uri: str) -> tuple[str, str]:
    """The namespace and name of a URI or an absolute path. Credentials and a query are left out."""
    if uri.startswith(("/", "file:/")) and "://" not in uri:
        return "file", os.path.normpath(uri.removeprefix("file:"))
    if not (scheme := scheme_of(uri)):
        raise ValueError(f"{uri!r} is neither a URI nor an absolute path: give a namespace and a name")
    authority, slash, path = uri.partition("://")[2].partition("/")
    if not slash:
        authority = authority.partition("?")[0]
    if scheme not in _CONTAINERS:
        authority = authority.rpartition("@")[2]
    if scheme == "file":
        if not path:
            return "file", f"/{authority}"
        return f"file://{authority}" if authority else "file", os.path.normpath(f"/{path.lstrip('/')}")
    path = path.partition("?")[0]
    if scheme in _DATABASE_FILES:
        return _table_in_file(scheme, f"{authority}/{path}")
    if scheme == "bigquery":
        return "bigquery", _dotted(f"{authority}/{path}")
    if scheme in _DATABASES:
        return _table_on_server(scheme, authority.lower(), path)
    if not path.strip("/") and scheme not in (*_BUCKETS, *_CONTAINERS, *_FILE_SYSTEMS):
        return scheme, authority
    return f"{scheme}://{authority}" if authority else scheme, path.strip("/") or "/"


def plain_spelling(namespace: str, name: str) -> tuple[str, str]:
    """The same for all common ways to spell one dataset."""
    scheme = scheme_of(namespace) or namespace
    host = namespace.partition("://")[2].rstrip("/").lower()
    if scheme == "file" and host in ("", "localhost"):
        return "file", f"/{name.strip('/')}"
    if scheme in _DATABASES or scheme == "kafka":
        host = _with_port(host, _DATABASES.get(scheme, 9092))
        return f"{scheme}://{host}", name.upper() if scheme == "snowflake" else name
    if host and is_storage(namespace):
        return f"{scheme}://{host}", name.strip("/") or "/"
    return namespace, name


def _dotted(path: str) -> str:
    return ".".join(unquote(part) for part in path.split("/") if part)


def _with_port(authority: str, port: int | None) -> str:
    authority = authority.rstrip(":")
    has_port = ":" in authority.rpartition("]")[2]
    return authority if has_port or port is None else f"{authority}:{port}"


def _table_on_server(scheme: str, host: str, path: str) -> tuple[str, str]:
    if not (name := _dotted(path)):
        raise ValueError(f"a {scheme} URI must name a table")
    if scheme == "snowflake":
        host, name = host.removesuffix(".snowflakecomputing.com"), name.upper()
        with contextlib.suppress(ImportError):
            host = import_module("airflow.providers.snowflake.utils.openlineage").fix_account_name(host)
    elif scheme == "oracle":
        service, _, table = path.strip("/").partition("/")
        name = _dotted(f"{service}/{table.upper()}")
    elif scheme == "redshift":
        host = re.sub(r"^([^.]+)\.[^.]+\.([^.]+)\.[^.]+\.amazonaws\.com(?:\.cn)?", r"\1.\2", host)
    return f"{scheme}://{_with_port(host, _DATABASES[scheme])}", name


def _table_in_file(scheme: str, path: str) -> tuple[str, str]:
    """`sqlite:///data/shop.db/orders`: the database's file, then the table."""
    parts = [unquote(part) for part in path.split("/") if part]
    ends = [index for index, part in enumerate(parts[:-1], 1) if part.endswith(_DATABASE_FILES[scheme])]
    cut = ends[-1] if ends else len(parts) - 1
    if cut < 1:
        raise ValueError(f"a {scheme} URI must name the database's file and then a table")
    table = ".".join(parts[cut:]).split(".")
    if scheme == "duckdb":  # Its tables are database.schema.table, and the database is named after the file.
        table = [parts[cut - 1].lstrip(".").partition(".")[0], "main"][: max(3 - len(table), 0)] + table
    elif len(table) > 1 and table[0] == "main":
        del table[0]
    return f"{scheme}:///{'/'.join(parts[:cut])}", ".".join(table)
