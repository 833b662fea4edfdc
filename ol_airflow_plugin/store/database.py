"""Connections and transactions, alike on SQLite and PostgreSQL, and on SQLAlchemy 1.4 and 2."""

from __future__ import annotations

import os
import re
import sqlite3
import stat
import time
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from importlib.util import find_spec
from pathlib import Path
from typing import Any, TypeVar

from sqlalchemy import Table, create_engine
from sqlalchemy.engine import URL, Connection, Engine, make_url
from sqlalchemy.exc import ArgumentError, SQLAlchemyError
from sqlalchemy.pool import QueuePool

from ol_airflow_plugin.redact.text import is_mistyped_database_url

from .errors import StoreError, StoreMissingError

T = TypeVar("T")

LOCK_WAIT_SECONDS = 30
_WRITER_LOCK = int.from_bytes(b"ol_store", "big")
_UNREADABLE = "The store's URL cannot be read. Use postgresql://USER@HOST/DB or a path"


class Database:
    def __init__(self, location: str | os.PathLike[str]) -> None:
        self._url = _parse(os.fspath(location))
        self.is_sqlite = self._url.get_backend_name() == "sqlite"
        # The query is left out, as it can hold a password too.
        self.name = (
            str(self._url.database)
            if self.is_sqlite
            else self._url.set(query={}).render_as_string(hide_password=True)
        )
        self._pid = os.getpid()
        try:
            self._engine = self._sqlite() if self.is_sqlite else self._postgres()
        except (ImportError, ArgumentError) as error:
            raise StoreError(f"The store {self.name} needs a driver that is missing: {error}") from None

    def locate(self, *, create: bool) -> object:
        """Identifies the SQLite file that the path leads to now. It changes if the file is replaced."""
        if not self.is_sqlite:
            return None
        path = Path(self.name)
        try:
            if not path.exists():
                if not create:
                    raise StoreMissingError(f"There is no store at {path}", path)
                path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
                # Never open an existing file: closing it would drop this process's SQLite locks on it.
                with suppress(FileExistsError):
                    path.resolve().touch(mode=0o600, exist_ok=False)
            found = path.stat()
        except OSError as error:
            raise StoreError(f"The store {path} cannot be opened: {error.strerror}") from None
        if stat.S_ISDIR(found.st_mode):
            raise StoreError(f"The store {path} is a folder, not an SQLite file")
        return found.st_dev, found.st_ino

    def _sqlite(self) -> Engine:
        path = Path(self.name)

        def connect() -> sqlite3.Connection:
            # With no isolation level the driver begins nothing by itself, and `_transaction` can.
            connection = sqlite3.connect(
                f"{path.as_uri()}?mode=rw",
                uri=True,
                timeout=LOCK_WAIT_SECONDS,
                isolation_level=None,
                check_same_thread=False,
            )
            connection.execute("PRAGMA cache_size = -65536")
            connection.execute("PRAGMA journal_size_limit = 67108864")
            return connection

        return create_engine("sqlite://", creator=connect, poolclass=QueuePool, max_overflow=-1, future=True)

    def _postgres(self) -> Engine:
        waits = {"connect_timeout": 10, "keepalives_idle": 30, "keepalives_interval": 10}
        uses_libpq = self._url.get_driver_name().startswith("psycopg")
        return create_engine(
            self._url,
            connect_args={k: v for k, v in waits.items() if uses_libpq and k not in self._url.query},
            pool_size=2,
            max_overflow=20,
            pool_pre_ping=True,
            future=True,
        )

    @contextmanager
    def reading(self) -> Iterator[Connection]:
        """One snapshot, which waits for no writer."""
        begin = "BEGIN" if self.is_sqlite else "SET TRANSACTION ISOLATION LEVEL REPEATABLE READ READ ONLY"
        with self._transaction("read", begin) as connection:
            yield connection

    @contextmanager
    def writing(self) -> Iterator[Connection]:
        """Writers take turns, so that each derives the graph from all that the others wrote."""
        postgres = (
            "SET TRANSACTION ISOLATION LEVEL READ COMMITTED",
            # A host that vanishes in mid-write must not keep the lock.
            f"SELECT set_config('lock_timeout', '{LOCK_WAIT_SECONDS}s', true),"
            " set_config('idle_in_transaction_session_timeout', '60s', true)",
            f"SELECT pg_advisory_xact_lock({_WRITER_LOCK})",
        )
        with self._transaction(
            "written", *(["BEGIN IMMEDIATE"] if self.is_sqlite else postgres)
        ) as connection:
            yield connection

    def use_write_ahead_log(self) -> None:
        """Lets SQLite's readers and its writer work at once."""
        deadline = time.monotonic() + LOCK_WAIT_SECONDS
        while self.is_sqlite:
            try:
                with self._transaction("written", "PRAGMA journal_mode = WAL"):
                    return
            except StoreError as error:
                # This one statement does not wait for another process that is doing the same.
                if "locked" not in str(error).rpartition(":")[2] or time.monotonic() > deadline:
                    raise
                time.sleep(0.02)

    @contextmanager
    def _transaction(self, done: str, *statements: str) -> Iterator[Connection]:
        if self._pid != os.getpid():
            self._pid = os.getpid()
            self._engine.dispose(close=False)
        try:
            with self._engine.begin() as connection:
                for statement in statements:
                    connection.exec_driver_sql(statement).close()
                yield connection
        except (SQLAlchemyError, sqlite3.Error) as error:
            # SQLAlchemy's own message would repeat the statement and its parameters.
            cause = str(getattr(error, "orig", None) or error).strip().partition("\n")[0]
            raise StoreError(f"The store {self.name} cannot be {done}: {cause}") from None

    def close(self) -> None:
        """A later use connects again."""
        self._engine.dispose(close=self._pid == os.getpid())


def _parse(location: str) -> URL:
    if is_mistyped_database_url(location):
        raise StoreError(_UNREADABLE)
    # A path is taken as written, whatever it holds. SQLAlchemy's options after it do not apply here.
    as_url = re.fullmatch(r"sqlite(?:\+\w+)?://(?:/(.*?))?(?:\?\w+=[^/]*)?", location, re.DOTALL)
    if as_url or "://" not in location:
        path = as_url[1] if as_url else location
        if not path or path == ":memory:":
            raise StoreError("The store's URL names no file. Use sqlite:////path/to/file")
        return URL.create("sqlite", database=os.path.abspath(os.path.expanduser(path)))
    # SQLAlchemy would end a password at its first @, and show the rest as the host.
    address, *query = re.split(r"(?=\?\w+=)", location, maxsplit=1)
    try:
        url = make_url("".join([address.replace("@", "%40", max(0, address.count("@") - 1)), *query]))
    except (ArgumentError, ValueError):
        raise StoreError(_UNREADABLE) from None
    backend = url.drivername.partition("+")[0]
    if backend == "sqlite":
        raise StoreError("An SQLite URL has no host. Use sqlite:////path/to/file")
    if url.drivername in ("postgres", "postgresql"):
        # SQLAlchemy's default driver differs by version, and may not be the installed one.
        return url.set(drivername="postgresql+psycopg2" if find_spec("psycopg2") else "postgresql+psycopg")
    if backend != "postgresql":
        raise StoreError(f"The store can be SQLite or PostgreSQL, not {backend}")
    return url


def chunks(values: Iterable[T], size: int = 500) -> Iterator[list[T]]:
    """Lists short enough for an IN clause."""
    everything = list(values)
    for start in range(0, len(everything), size):
        yield everything[start : start + size]


def rows_in(connection: Connection, query: Any, column: Any, values: Iterable[Any]) -> list[Any]:
    """The rows of `query` whose `column` is among any number of `values`."""
    return [row for some in chunks(values) for row in connection.execute(query.where(column.in_(some))).all()]


def delete_in(connection: Connection, column: Any, values: Iterable[Any]) -> None:
    for some in chunks(values):
        connection.execute(column.table.delete().where(column.in_(some)))


def execute_each(connection: Connection, statement: Any, rows: Sequence[dict[str, Any]]) -> None:
    if rows:
        connection.execute(statement, rows)


def insert_missing(connection: Connection, table: Table, rows: dict[int, dict[str, Any]]) -> None:
    """Safe without ON CONFLICT, because writers take turns."""
    ids = table.select().with_only_columns(table.c.id)
    present = {row[0] for row in rows_in(connection, ids, table.c.id, rows)}
    execute_each(connection, table.insert(), [row for id_, row in rows.items() if id_ not in present])
