"""Sees the SQL that a task runs on connections from Airflow's hooks and from SQLAlchemy engines.

Airflow's hook lineage collector is capped, keeps bind parameters, and sees neither cursors, commits nor
failures. So while the task's code runs, the methods that hand out connections are wrapped. This module
is all that a task without SQL loads.
"""

from __future__ import annotations

import os
import sys
import threading
from collections.abc import Callable
from types import FunctionType
from typing import TYPE_CHECKING, Any

from .patches import Function, Patches, harmless

if TYPE_CHECKING:
    from .journal import Journal
    from .observer import Observer

_HOOK_METHODS = {
    "get_conn": "hook_connection",
    "get_sqlalchemy_engine": "hook_engine",
    "insert_job": "hook_job",
    # These matter only for drivers whose connections cannot be watched.
    "_run_command": "hook_command",
    **dict.fromkeys(
        ("run", "get_records", "get_first", "get_df", "get_pandas_df", "insert_rows"), "hook_call"
    ),
}


class Capture:
    def __init__(self, *, catalog_lookup: bool = True, on_forked: Callable[[], None] | None = None) -> None:
        """`on_forked` is called in each fork of the task that opens a connection, once."""
        self._catalog_lookup, self._on_forked = catalog_lookup, on_forked
        self._patches = Patches()
        self._lock = threading.RLock()
        self._observer: Observer | None = None
        # A forked child (an isolated extractor, a process pool) runs every call untouched.
        self._pid: int | None = None

    def __reduce__(self) -> tuple[type[Capture], tuple[()]]:
        # cloudpickle and dill take the wrappers along with a hook class that the task has defined.
        return Capture, ()

    def start(self) -> None:
        self._pid = os.getpid()
        self._patches.when_imported("airflow.providers.common.sql.hooks.sql", self._wrap_hooks)
        self._patches.when_imported("sqlalchemy.engine.base", self._wrap_engines)

    def stop(self) -> Journal | None:
        """Remove every wrapper. None when the task opened no connection."""
        self._pid = None
        self._patches.undo()
        observer, self._observer = self._observer, None
        return observer.finish() if observer else None

    def _active_observer(self) -> Observer | None:
        if self._pid != os.getpid():
            if self._pid is not None and self._on_forked:
                self._pid = None
                self._on_forked()
            return None
        if self._observer is None:
            with harmless:
                from .observer import Observer

                with self._lock:
                    if self._observer is None:
                        self._observer = Observer(self._patches, catalog_lookup=self._catalog_lookup)
        return self._observer

    def _wrapper(self, handler: str, applies: Callable[[Any], bool]) -> Callable[[Function], Function]:
        def make(original: Function) -> Function:
            def wrapper(*args: Any, **kwargs: Any) -> Any:
                observer = None
                with harmless:
                    observer = self._active_observer() if args and applies(args[0]) else None
                if observer is None:
                    return original(*args, **kwargs)
                return getattr(observer, handler)(original, args, kwargs)

            return wrapper

        return make

    def _wrap_engines(self, module: Any) -> None:
        # Every SQLAlchemy connection passes through here, also those that pandas uses as raw cursors.
        self._patches.wrap(module.Engine, "raw_connection", self._wrapper("engine_connection", _is_users))

    def _wrap_hooks(self, module: Any) -> None:
        base = module.DbApiHook
        done: set[type] = set()

        def wrap(hook_class: Any) -> None:
            for owner in set(hook_class.__mro__) - done:
                done.add(owner)
                for name, handler in _HOOK_METHODS.items():
                    if isinstance(vars(owner).get(name), FunctionType):
                        self._patches.wrap(
                            owner, name, self._wrapper(handler, lambda it: isinstance(it, base))
                        )
            for subclass in hook_class.__subclasses__():
                wrap(subclass)

        own = vars(base).get("__init_subclass__")

        def on_subclass(subclass: Any, /, **kwargs: Any) -> None:
            (own.__get__(None, subclass) if own else super(base, subclass).__init_subclass__)(**kwargs)
            with harmless:
                wrap(subclass)

        wrap(base)
        self._patches.put(base, "__init_subclass__", classmethod(on_subclass))


def _is_users(engine: Any) -> bool:
    """False for the engines of Airflow's own metadata database."""
    settings = getattr(sys.modules.get("airflow.settings"), "__dict__", {})
    return all(engine.url != getattr(settings.get(name), "url", None) for name in ("engine", "async_engine"))
