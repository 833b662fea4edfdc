"""Which database a hook or an engine reaches, under the name that the official provider gives it."""

from __future__ import annotations

import contextlib
import importlib
import os
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any
from urllib.parse import parse_qsl, unquote, urlsplit

from .capture.journal import Origin
from .hooks import conn_id_of


@dataclass(frozen=True)
class Database:
    namespace: str
    # Chooses the SQL dialect and the catalog query.
    product: str
    # What unqualified names resolve to, as far as that can be told without asking the server.
    database: str | None = None
    search_path: tuple[str, ...] = ()
    # What precedes every name, though SQL cannot spell it: Oracle's service.
    prefix: str | None = None
    # An embedded database's file, or the host on which a server reads and writes files.
    path: str | None = None
    host: str | None = None
    in_memory: bool = False


@dataclass(frozen=True)
class _Address:
    host: str | None = None
    port: int | None = None
    user: str | None = None
    database: str | None = None
    options: Mapping[str, Any] = field(default_factory=dict)

    def authority(self, default_port: int | None) -> str:
        host = (self.host or "localhost").lower()
        host = f"[{host}]" if ":" in host and not host.startswith("[") else host
        port = self.port or default_port
        return f"{host}:{port}" if port else host

    def pair(self) -> tuple[str | None, tuple[str, ...]]:
        """`catalog/schema`, as several SQLAlchemy dialects spell their database."""
        first, _, second = (self.database or "").partition("/")
        return first or None, _path(second)


def _path(*schemas: str | None) -> tuple[str, ...]:
    """The first that is given."""
    return next(((schema,) for schema in schemas if schema), ())


def _upper(name: str | None) -> str | None:
    return name and (name[1:-1] if name.startswith('"') else name.upper())


def _postgres(at: _Address) -> Database:
    at = replace(at, host=at.options.get("host") or at.host, port=at.options.get("port") or at.port)
    if (at.host or "").startswith("/"):
        at = replace(at, host=None)
    given = re.findall(r"search[_-]path=((?:\\ |\S)+)", at.options.get("options") or "")
    names = [name.strip("\\ ") for name in given[-1].split(",")] if given else ["public"]
    path = tuple(name[1:-1] if name.startswith('"') else name.lower() for name in names if "$" not in name)
    database = at.options.get("dbname") or at.database or at.user
    return Database(f"postgres://{at.authority(5432)}", "postgres", database, path, host=at.host)


def _redshift(at: _Address) -> Database:
    cluster = re.fullmatch(r"([^.]+)\.[^.]+\.([^.]+)\.[^.]+\.amazonaws\.com(?:\.cn)?", at.host or "")
    at = replace(at, host=".".join(cluster.groups())) if cluster else at
    return replace(_postgres(at), namespace=f"redshift://{at.authority(5439)}", product="redshift")


def _mysql(at: _Address) -> Database:
    return Database(f"mysql://{at.authority(3306)}", "mysql", None, _path(at.database), host=at.host)


def _in_file(product: str, at: _Address) -> Database:
    name = (at.database or "").removeprefix("file:").partition("?")[0]
    if name in ("", "/") or name.lstrip("/").startswith(":memory:") or at.options.get("mode") == "memory":
        return Database(
            product, product, "memory" if product == "duckdb" else None, ("main",), in_memory=True
        )
    if product == "duckdb" and name.startswith(("md:", "motherduck:")):
        database = name.partition(":")[2] or "my_db"
        return Database(f"duckdb://md:{database}", product, database, ("main",))
    path = "/" + os.path.abspath(os.path.expanduser(name)).lstrip("/")
    stem = os.path.basename(path).lstrip(".").partition(".")[0]
    return Database(
        f"{product}://{path}", product, stem if product == "duckdb" else None, ("main",), path=path
    )


def _snowflake(at: _Address) -> Database:
    account = (at.host or "").lower()
    with contextlib.suppress(ImportError):
        account = importlib.import_module("airflow.providers.snowflake.utils.openlineage").fix_account_name(
            account
        )
    database, path = at.pair()
    return Database(
        f"snowflake://{account}", "snowflake", _upper(database), _path(_upper("".join(path)), "PUBLIC")
    )


def _bigquery(at: _Address) -> Database:
    return Database("bigquery", "bigquery", at.host, _path(at.database))


def _trino(at: _Address) -> Database:
    return Database(f"trino://{at.authority(8080)}", "trino", *at.pair())


def _athena(at: _Address) -> Database:
    catalog = at.options.get("catalog") or at.options.get("catalog_name") or "AwsDataCatalog"
    return Database(f"awsathena://{at.host}", "athena", catalog, _path(at.database, "default"))


def _databricks(at: _Address) -> Database:
    path = _path(at.options.get("schema"), "default")
    return Database(f"databricks://{at.host}", "databricks", at.options.get("catalog"), path)


def _mssql(at: _Address) -> Database:
    # An ODBC connection string, as OdbcHook and pyodbc's users give it.
    pairs = (part.partition("=") for part in at.options.get("odbc_connect", "").split(";"))
    odbc = {key.strip().lower(): value.strip("{} ") for key, _, value in pairs}
    if server := odbc.get("server"):
        host, _, port = server.removeprefix("tcp:").partition(",")
        at = _Address(host, int(port or odbc.get("port") or 0), database=odbc.get("database"))
    return Database(f"mssql://{at.authority(1433)}", "mssql", at.database, ("dbo",), host=at.host)


def _oracle(at: _Address) -> Database:
    service = at.options.get("service_name") or at.options.get("sid") or at.database
    path = _path(_upper(at.options.get("schema")), _upper(at.user))
    return Database(f"oracle://{at.authority(1521)}", "oracle", None, path, prefix=service)


_BY_SCHEME: dict[str, Callable[[_Address], Database]] = {
    "postgresql": _postgres,
    "postgres": _postgres,
    "redshift": _redshift,
    "mysql": _mysql,
    "mariadb": _mysql,
    "sqlite": lambda at: _in_file("sqlite", at),
    "duckdb": lambda at: _in_file("duckdb", at),
    "snowflake": _snowflake,
    "bigquery": _bigquery,
    "trino": _trino,
    "awsathena": _athena,
    "databricks": _databricks,
    "mssql": _mssql,
    "oracle": _oracle,
}


def _from_address(scheme: str, at: _Address) -> Database:
    scheme = scheme.partition("+")[0].lower()
    if scheme in _BY_SCHEME:
        return _BY_SCHEME[scheme](at)
    return Database(f"{scheme}://{at.authority(None)}", scheme, None, _path(at.database))


def _from_uri(uri: str) -> Database:
    parts = urlsplit(uri)
    if parts.scheme in ("sqlite", "duckdb"):
        return _in_file(
            parts.scheme, _Address(database=uri.partition(":///")[2], options=dict(parse_qsl(parts.query)))
        )
    user = parts.username and unquote(parts.username)
    at = _Address(parts.hostname, parts.port, user, unquote(parts.path[1:]), dict(parse_qsl(parts.query)))
    return _from_address(parts.scheme, at)


def _connection(hook: Any) -> Any:
    return vars(hook).get("_connection") or hook.get_connection(conn_id_of(hook))


def _address(connection: Any, **changes: Any) -> _Address:
    host = re.sub(r"^\w+://|/$", "", connection.host or "")
    at = _Address(host, connection.port, connection.login, connection.schema, connection.extra_dejson)
    return replace(at, **{name: value for name, value in changes.items() if value})


def _postgres_hook(hook: Any) -> Database:
    connection = _connection(hook)
    options = {"options": getattr(hook, "options", None), **connection.extra_dejson}
    found = _postgres(_address(connection, database=getattr(hook, "database", None), options=options))
    if options.get("redshift"):
        authority = hook._get_openlineage_redshift_authority_part(connection)
        return replace(found, namespace=f"redshift://{authority}", product="redshift")
    return found


def _redshift_hook(hook: Any) -> Database:
    connection = _connection(hook)
    authority = hook._get_openlineage_redshift_authority_part(connection)
    database = connection.extra_dejson.get("database") or connection.schema
    return Database(f"redshift://{authority}", "redshift", database, ("public",))


def _snowflake_hook(hook: Any) -> Database:
    connection = _connection(hook)
    extra = connection.extra_dejson

    def setting(name: str) -> str:
        return getattr(hook, name, None) or extra.get(name) or extra.get(f"extra__snowflake__{name}") or ""

    host = setting("host") or ".".join(filter(None, (setting("account"), setting("region"))))
    return _snowflake(
        _Address(host, database=f"{setting('database')}/{hook.schema or connection.schema or ''}")
    )


def _trino_hook(hook: Any) -> Database:
    at = _address(_connection(hook))
    return _trino(replace(at, database=f"{at.options.get('catalog', 'hive')}/{at.database or ''}"))


def _athena_hook(hook: Any) -> Database:
    at = _address(_connection(hook))
    region = hook.region_name or at.options.get("region_name")
    labels = "athena", region, at.options.get("aws_domain", "amazonaws.com")
    return _athena(replace(at, host=".".join(filter(None, labels))))


def _oracle_hook(hook: Any) -> Database:
    at = _address(_connection(hook))
    # The hook reads the connection's schema as a schema beside a service name, and otherwise as the service.
    schema = at.database if at.options.get("service_name") else None
    return _oracle(replace(at, database=None, options={**at.options, "schema": schema}))


def _other_hook(hook: Any) -> Database:
    try:
        return _from_uri(hook.get_uri())
    except Exception:
        connection = _connection(hook)
        return _from_address(connection.conn_type or "generic", _address(connection))


_BY_HOOK: dict[str, Callable[[Any], Database]] = {
    "PostgresHook": _postgres_hook,
    "MySqlHook": lambda hook: _mysql(_address(_connection(hook), database=hook.schema)),
    "SqliteHook": lambda hook: _from_uri(hook.get_uri()),
    "DuckDBHook": lambda hook: _from_uri(hook.get_uri()),
    "SnowflakeHook": _snowflake_hook,
    "BigQueryHook": lambda hook: _bigquery(_Address(hook.project_id)),
    "RedshiftSQLHook": _redshift_hook,
    "TrinoHook": _trino_hook,
    "AthenaSQLHook": _athena_hook,
    "DatabricksSqlHook": lambda hook: _databricks(
        _Address(hook.host, options={"catalog": hook.catalog, "schema": hook.schema})
    ),
    "MsSqlHook": lambda hook: _mssql(_address(_connection(hook), database=hook.schema)),
    "OracleHook": _oracle_hook,
}


def _from_hook(hook: Any) -> Database:
    classes = type(hook).__mro__
    known = next((kind for kind in classes if kind.__name__ in _BY_HOOK), None)
    found = _BY_HOOK[known.__name__](hook) if known else _other_hook(hook)
    # A hook that we do not know, or a subclass with names of its own, may tell the provider its names.
    speaker = next((kind for kind in classes if "get_openlineage_database_info" in vars(kind)), None)
    if speaker and speaker.__name__ != "DbApiHook" and speaker not in (known.__mro__ if known else ()):
        with contextlib.suppress(ImportError):
            if info := hook.get_openlineage_database_info(_connection(hook)):
                namespace = f"{info.scheme}://{info.authority}" if info.authority else info.scheme
                found = replace(found, namespace=namespace, database=info.database or found.database)
                if not known:
                    product = hook.get_openlineage_database_dialect(_connection(hook))
                    found = replace(
                        found, product=product, search_path=_path(hook.get_openlineage_default_schema())
                    )
    return found


def locate(origin: Origin, connection_namespaces: Mapping[str, str]) -> Database:
    if origin.hook is None:
        url = origin.engine.url
        at = _Address(url.host, url.port, url.username, url.database, url.query)
        return _from_address(url.drivername, replace(at, **origin.address))
    found = _from_hook(origin.hook)
    return replace(found, namespace=connection_namespaces.get(conn_id_of(origin.hook) or "", found.namespace))
