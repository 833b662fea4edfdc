"""The classes of sqlite3 and psycopg2 are written in C and take no wrappers. Both drivers accept
subclasses as factories, so connections that a hook or an engine opens are made of these."""

from __future__ import annotations

import functools
import sys
from collections.abc import Callable
from typing import Any

from .patches import Function, Patches, harmless

_SQLITE_FACTORY_POSITION = 5


def _subclass(base: type, **methods: Any) -> type:
    slots = () if base.__weakrefoffset__ else ("__weakref__",)
    return type(base.__name__, (base,), {"__module__": base.__module__, "__slots__": slots, **methods})


_plain_subclass = functools.cache(_subclass)


@functools.cache
def _sqlite_connection(base: Any) -> type:
    # In C, these reach the cursor and the transaction without passing through any method.
    def shortcut(name: str) -> Function:
        return lambda self, *args, **kwargs: getattr(self.cursor(), name)(*args, **kwargs)

    def leave(self: Any, kind: Any, error: Any, trace: Any) -> bool:
        if kind is not None:
            self.rollback()
            return False
        try:
            self.commit()
        except BaseException:
            self.rollback()
            raise
        return False

    shortcuts = {name: shortcut(name) for name in ("execute", "executemany", "executescript")}
    return _subclass(base, __exit__=leave, **shortcuts)


def install(patches: Patches, is_opening: Callable[[], bool]) -> None:
    def factory(keyword: str, position: int, choose: Callable[[], type]) -> Callable[[Function], Function]:
        def make(original: Function) -> Function:
            def connect(*args: Any, **kwargs: Any) -> Any:
                with harmless:
                    if is_opening() and len(args) <= position and kwargs.get(keyword) is None:
                        kwargs[keyword] = choose()
                return original(*args, **kwargs)

            return connect

        return make

    def sqlite(module: Any) -> None:
        make = factory("factory", _SQLITE_FACTORY_POSITION, lambda: _sqlite_connection(module.Connection))
        patches.wrap(module, "connect", make)
        patches.wrap(module.dbapi2, "connect", make)

    def psycopg2(module: Any) -> None:
        # PostgresHook binds connect() when it is imported. connect() looks this one up on each call.
        make = factory("connection_factory", 1, lambda: _plain_subclass(module.extensions.connection))
        patches.wrap(module, "_connect", make)

    patches.when_imported("sqlite3", sqlite)
    patches.when_imported("psycopg2", psycopg2)


def with_cursor_class(
    args: tuple[Any, ...], kwargs: dict[str, Any]
) -> tuple[tuple[Any, ...], dict[str, Any]]:
    """The arguments of `connection.cursor()`, asking for a subclass where they would give the C class."""
    connection: Any = args[0]
    sqlite, psycopg2 = sys.modules.get("sqlite3"), sys.modules.get("psycopg2.extensions")
    if sqlite and isinstance(connection, sqlite.Connection) and len(args) == 1 and not kwargs:
        return (connection, _plain_subclass(sqlite.Cursor)), kwargs
    # A connection class with a cursor() of its own, such as DictConnection, chooses the class itself.
    if psycopg2 and type(connection) is _plain_subclass(psycopg2.connection) and len(args) <= 2:
        chosen = kwargs.get("cursor_factory") or args[0].cursor_factory
        if chosen in (None, psycopg2.cursor):
            return args, {**kwargs, "cursor_factory": _plain_subclass(psycopg2.cursor)}
    return args, kwargs
