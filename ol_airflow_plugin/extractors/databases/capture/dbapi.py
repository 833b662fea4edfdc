"""Wraps the methods of drivers' connection and cursor classes.

The task keeps the driver's own objects. A proxy would fail the type checks in psycopg2, pandas and
DuckDB. Calls on objects that were not handed to `watch` pass straight through.
"""

from __future__ import annotations

import contextlib
import os
import sys
import threading
import weakref
from collections.abc import Callable, Iterator
from typing import Any

from . import embedded, subclasses
from .connection import Watched, sketch_of
from .drivers import DuckDB, driver_of
from .journal import Journal, Origin, Session
from .patches import Function, Patches, harmless
from .statements import Sketch, sketch

Arguments = tuple[Any, ...]
Keywords = dict[str, Any]
Handler = Callable[[Watched, Function, Arguments, Keywords], Any]

_SQL_KEYWORDS = ("query", "sql", "operation", "command", "statement")
# Where MySQL's drivers read a script's later results. mysqlclient's execute() calls the last one.
_RESULT_METHODS = ("nextset", "close", "_discard")


def _given_sql(args: Arguments, kwargs: Keywords) -> Sketch:
    given = args[1] if len(args) > 1 else next(kwargs[name] for name in _SQL_KEYWORDS if name in kwargs)
    return sketch_of(given, args[0])


def _table_copy(direction: str) -> Callable[[Arguments, Keywords], Sketch]:
    def statement(args: Arguments, kwargs: Keywords) -> Sketch:
        table = (args[2] if len(args) > 2 else kwargs["table"]).replace('"', '""')
        return sketch(f'COPY "{table}" {direction}')

    return statement


def _procedure_call(args: Arguments, kwargs: Keywords) -> Sketch:
    return sketch(f"CALL {args[1]}()")


def _frame_append(args: Arguments, kwargs: Keywords) -> Sketch:
    return sketch(f"INSERT INTO {args[1] if len(args) > 1 else kwargs['table_name']} DEFAULT VALUES")


class _Calls(threading.local):
    def __init__(self) -> None:
        # A method often calls another of the same object, as executemany() calls execute().
        self.inside: set[int] = set()


class Connections:
    def __init__(self, patches: Patches, journal: Journal, on_unseen: Callable[[Origin, Any], None]) -> None:
        self._patches, self._journal, self._on_unseen = patches, journal, on_unseen
        self._pid: int | None = os.getpid()
        self._calls = _Calls()
        self._objects: dict[int, tuple[Watched, weakref.ref[Any]]] = {}
        self._wrapped: set[type] = set()
        self._snapshots = embedded.Snapshots()
        statement = self._statement
        self._cursor_methods: dict[str, Handler] = {
            "execute": statement(_given_sql),
            "executemany": statement(_given_sql, many=True),
            "executescript": self._script,
            "callproc": statement(_procedure_call, counted=False),
            "copy_expert": statement(_given_sql),
            "copy_from": statement(_table_copy("FROM STDIN")),
            "copy_to": statement(_table_copy("TO STDOUT")),
            "copy": self._copy,
            "stream": statement(_given_sql, counted=False),
        }
        self._connection_methods: dict[str, Handler] = {
            "cursor": self._cursor,
            "commit": self._control("commit"),
            "rollback": self._control("rollback"),
            "begin": self._control("begin"),
            "close": self._close,
        }
        self._duckdb_methods: dict[str, Handler] = {
            **self._connection_methods,
            "execute": statement(_given_sql),
            "executemany": statement(_given_sql, counted=False),
            "sql": statement(_given_sql, counted=False),
            "query": statement(_given_sql, counted=False),
            "append": statement(_frame_append, counted=False),
            "register": self._register,
            "__exit__": self._close,
        }

    def watch(self, connection: Any, origin: Origin) -> bool:
        """False when the driver's objects cannot be watched."""
        if id(connection) in self._objects:
            return True
        driver = driver_of(connection)
        try:
            watched = Watched(weakref.ref(connection), driver, Session(self._journal, origin))
            methods = self._duckdb_methods if isinstance(driver, DuckDB) else self._connection_methods
            self._wrap(type(connection), methods, required="cursor")
        except TypeError:
            return False
        self._track(connection, watched, is_connection=True)
        return True

    def holds(self, connection: Any) -> bool:
        return id(connection) in self._objects

    def is_inside_call(self) -> bool:
        return bool(self._calls.inside)

    def finish(self) -> None:
        self._pid = None
        for watched, reference in list(self._objects.values()):
            if (connection := reference()) is not None and connection is watched.connection():
                with harmless:
                    watched.closing()
                    self._snapshots.before_close(watched)

    def _track(self, thing: Any, watched: Watched, *, is_connection: bool) -> None:
        key, objects = id(thing), self._objects

        def gone(_: object) -> None:
            objects.pop(key, None)
            if is_connection and self._pid == os.getpid():
                with harmless:
                    watched.closing()

        objects[key] = watched, weakref.ref(thing, gone)

    def _wrap(self, kind: type, methods: dict[str, Handler], required: str) -> None:
        if kind in self._wrapped:
            return
        if not callable(getattr(kind, required, None)):
            raise TypeError(kind)
        for name, handler in methods.items():
            self._patches.wrap(kind, name, self._wrapper(handler, scans=methods is self._duckdb_methods))
        if kind.__module__.startswith("psycopg") and hasattr(kind, "transaction"):
            self._patches.wrap(kind, "transaction", self._wrapper(self._transaction))
        self._wrapped.add(kind)

    def _wrapper(self, handler: Handler, *, scans: bool = False) -> Callable[[Function], Function]:
        def make(original: Function) -> Function:
            def wrapper(*args: Any, **kwargs: Any) -> Any:
                call = embedded.CallFrom(sys._getframe(1), original) if scans else original
                key, inside = id(args[0]) if args else 0, self._calls.inside
                found = self._objects.get(key)
                if found is None or key in inside or self._pid != os.getpid():
                    return call(*args, **kwargs)
                try:
                    inside.add(key)
                    return handler(found[0], call, args, kwargs)
                finally:
                    inside.discard(key)

            return wrapper

        return make

    def _statement(
        self, read: Callable[[Arguments, Keywords], Sketch], *, many: bool = False, counted: bool = True
    ) -> Handler:
        def handle(watched: Watched, call: Function, args: Arguments, kwargs: Keywords) -> Any:
            try:
                result = call(*args, **kwargs)
            except BaseException as error:
                with harmless:
                    watched.failed(statement := read(args, kwargs), error)
                    if isinstance(error, Exception):  # A task that is being stopped waits for no lookup.
                        self._snapshots.after_statement(watched, statement, call)
                raise
            with harmless:
                statement = read(args, kwargs)
                watched.ran(statement, args[0] if counted else None, many=many)
                self._snapshots.after_statement(watched, statement, call)
            return result

        return handle

    def _script(self, watched: Watched, call: Function, args: Arguments, kwargs: Keywords) -> Any:
        with harmless:
            if getattr(watched.connection(), "autocommit", -1) == -1:
                watched.session.control("commit")  # sqlite3 does so before a script, in its default mode.
        return self._statement(_given_sql, counted=False)(watched, call, args, kwargs)

    def _control(self, action: str) -> Handler:
        def handle(watched: Watched, call: Function, args: Arguments, kwargs: Keywords) -> Any:
            try:
                result = call(*args, **kwargs)
            except Exception as error:
                with harmless:
                    watched.settle(error)
                    if action == "commit" and not watched.driver.in_transaction(args[0]):
                        watched.session.control("rollback")
                raise
            with harmless:
                watched.settle()
                watched.session.control(action)
            return result

        return handle

    def _close(self, watched: Watched, call: Function, args: Arguments, kwargs: Keywords) -> Any:
        with harmless:
            watched.closing()
            self._snapshots.before_close(watched)
        return call(*args, **kwargs)

    def _cursor(self, watched: Watched, call: Function, args: Arguments, kwargs: Keywords) -> Any:
        with harmless:
            args, kwargs = subclasses.with_cursor_class(args, kwargs)
        cursor = call(*args, **kwargs)
        with harmless:
            if isinstance(watched.driver, DuckDB):
                self.watch(cursor, watched.session.origin)  # Its cursors are connections of their own.
                return cursor
            try:
                if watched.driver.lazy_scripts and type(cursor) not in self._wrapped:
                    for name in _RESULT_METHODS:
                        self._patches.wrap(type(cursor), name, self._next_result)
                self._wrap(type(cursor), self._cursor_methods, required="execute")
                if cursor is not args[0]:
                    self._track(cursor, watched, is_connection=False)
            except TypeError:
                self._on_unseen(watched.session.origin, cursor)
        return cursor

    def _next_result(self, original: Function) -> Function:
        def wrapper(cursor: Any, /, *args: Any, **kwargs: Any) -> Any:
            try:
                return original(cursor, *args, **kwargs)
            except Exception as error:
                with harmless:
                    if self._pid == os.getpid() and (found := self._objects.get(id(cursor))):
                        found[0].settle(error)
                raise

        return wrapper

    def _register(self, watched: Watched, call: Function, args: Arguments, kwargs: Keywords) -> Any:
        with harmless:
            watched.session.origin.frames.add((args[1] if len(args) > 1 else kwargs["view_name"]).lower())
        return call(*args, **kwargs)

    def _copy(self, watched: Watched, call: Function, args: Arguments, kwargs: Keywords) -> Any:
        """psycopg's COPY runs for as long as its `with` block."""
        block = call(*args, **kwargs)
        if not isinstance(block, contextlib._GeneratorContextManager):
            with harmless:
                watched.ran(_given_sql(args, kwargs), None)
            return block

        @contextlib.contextmanager
        def copying() -> Iterator[Any]:
            try:
                with block as copy:
                    yield copy
            except BaseException as error:
                with harmless:
                    watched.failed(_given_sql(args, kwargs), error)
                raise
            with harmless:
                watched.ran(_given_sql(args, kwargs), args[0])

        return copying()

    def _transaction(self, watched: Watched, call: Function, args: Arguments, kwargs: Keywords) -> Any:
        """psycopg's transaction blocks commit and roll back without the connection's methods."""
        unused = [call(*args, **kwargs)]

        @contextlib.contextmanager
        def transacting() -> Iterator[Any]:
            # As a decorator, it is entered once for each call.
            block = unused.pop() if unused else call(*args, **kwargs)
            name, finished, kept = f"block {id(block)}", False, False
            try:
                with block as transaction:
                    with harmless:
                        watched.session.control("savepoint", name)
                    yield transaction
                    finished = not getattr(transaction, "force_rollback", False)
                kept = finished
            finally:
                with harmless:
                    if not kept:
                        watched.session.control("rollback_to", name)
                    watched.session.control("release", name)
                    if not watched.driver.in_transaction(args[0]):
                        watched.session.control("commit")

        return transacting()
