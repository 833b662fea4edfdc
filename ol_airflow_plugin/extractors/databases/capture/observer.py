"""Follows hooks and engines to the connections that they open."""

from __future__ import annotations

import threading
import weakref
from typing import Any

from ..hooks import detached_copy, hook_key
from . import subclasses
from .connection import sketch_of
from .dbapi import Arguments, Connections, Keywords
from .drivers import Driver, driver_of, query_id
from .engine_events import EngineEvents
from .journal import Journal, Origin, Session
from .patches import Function, Patches, harmless
from .statements import sketch

_MAX_ORIGINS = 200


class _HookCall:
    """A call such as `hook.run()`. Where its connection cannot be watched, its arguments are the evidence."""

    def __init__(self) -> None:
        self.is_watched = False
        self.session: Session | None = None


class _Thread(threading.local):
    opening = 0
    call: _HookCall | None = None


def _job_sql(configuration: Any) -> str | None:
    query = configuration.get("query")
    if not query or configuration.get("dryRun"):
        return None
    if not (target := query.get("destinationTable")):
        return str(query["query"])
    name = ".".join(filter(None, map(target.get, ("projectId", "datasetId", "tableId")))).partition("$")[0]
    if query.get("writeDisposition") == "WRITE_TRUNCATE" and "$" not in target["tableId"]:
        return f"CREATE OR REPLACE TABLE `{name}` AS\n{query['query']}"
    return f"INSERT INTO `{name}` BY NAME\n{query['query']}"


class Observer:
    def __init__(self, patches: Patches, *, catalog_lookup: bool) -> None:
        self._journal = Journal()
        self._catalog_lookup = catalog_lookup
        self._thread = _Thread()
        self._connections = Connections(patches, self._journal, self._unseen)
        self._events = EngineEvents(self._journal)
        # By dialect, which an engine shares with its execution_options() copies.
        self._engine_hooks: weakref.WeakKeyDictionary[Any, Any] = weakref.WeakKeyDictionary()
        subclasses.install(patches, lambda: self._thread.opening > 0)

    def finish(self) -> Journal:
        self._connections.finish()
        self._events.finish()
        for origin in self._journal.origins.values():
            origin.is_tasks_own = self._connections.holds
        return self._journal

    def hook_connection(self, original: Function, args: Arguments, kwargs: Keywords) -> Any:
        connection = self._open(original, args, kwargs)
        with harmless:
            # A hook may hand out a connection of its engine's pool, which is being watched already.
            if not self._connections.holds(getattr(connection, "dbapi_connection", None)):
                origin = self._origin(args[0], None, connection)
                if not self._connections.watch(connection, origin):
                    self._unseen(origin, connection)
                    return connection
            self._mark_watched(True)
        return connection

    def hook_engine(self, original: Function, args: Arguments, kwargs: Keywords) -> Any:
        engine = original(*args, **kwargs)
        with harmless:
            self._engine_hooks[engine.dialect] = detached_copy(args[0], engine)
        return engine

    def engine_connection(self, original: Function, args: Arguments, kwargs: Keywords) -> Any:
        pooled = self._open(original, args, kwargs)
        with harmless:
            engine, connection = args[0], pooled.dbapi_connection
            origin = self._origin(self._engine_hooks.get(engine.dialect), engine, connection)
            if not self._connections.watch(connection, origin):
                self._events.checked_out(engine, connection, origin)
            self._mark_watched(True)
        return pooled

    def hook_call(self, original: Function, args: Arguments, kwargs: Keywords) -> Any:
        if self._thread.call is not None:
            return original(*args, **kwargs)
        call, succeeded = _HookCall(), False
        try:
            self._thread.call = call
            result = original(*args, **kwargs)
            succeeded = True
            return result
        finally:
            self._thread.call = None
            with harmless:
                if not call.is_watched:
                    self._record_call(call, original.__name__, args, kwargs, succeeded)

    def hook_command(self, original: Function, args: Arguments, kwargs: Keywords) -> Any:
        call = self._thread.call
        if call is None or call.is_watched or len(args) < 3:
            return original(*args, **kwargs)
        hook, cursor, text = args[:3]
        try:
            call.is_watched = True  # Only the outermost of a subclass's and its parent's methods records.
            result = original(*args, **kwargs)
        except BaseException:
            with harmless:
                self._session(call, hook).failed(sketch_of(text))
            raise
        finally:
            call.is_watched = False
        with harmless:
            self._session(call, hook).ran(sketch_of(text), Driver().counts(cursor), query_id(cursor))
        return result

    def hook_job(self, original: Function, args: Arguments, kwargs: Keywords) -> Any:
        """BigQueryHook's usual way to run SQL, which opens no connection."""
        if self._thread.call is not None or self._connections.is_inside_call():
            return original(*args, **kwargs)  # The hook's cursor, which has put the parameters into the text.
        job = None
        try:
            job = original(*args, **kwargs)
            return job
        finally:
            with harmless:
                text = _job_sql(args[1] if len(args) > 1 else kwargs["configuration"])
                # The end of a job that is not waited for is unknown.
                if text and not kwargs.get("nowait"):
                    session = self._session(_HookCall(), args[0])
                    if job is None:
                        session.failed(sketch(text), maybe_partial=True)
                    else:
                        session.ran(sketch(text), (job.num_dml_affected_rows,), job.job_id)
                        session.control("commit")

    def _record_call(
        self, call: _HookCall, name: str, args: Arguments, kwargs: Keywords, succeeded: bool
    ) -> None:
        is_run = name == "run"
        autocommit = kwargs.get("autocommit", is_run and len(args) > 2 and args[2])
        if call.session is None:
            session = self._session(call, args[0])
            given: Any = args[1] if len(args) > 1 else kwargs.get("sql", kwargs.get("table"))
            if name == "insert_rows":
                given = f"INSERT INTO {given} DEFAULT VALUES"
            # Never an iterator, whose rest is the task's.
            for text in given if isinstance(given, (list, tuple)) else [given]:
                if succeeded:
                    session.ran(sketch(text))
                else:
                    session.failed(sketch(text))
        if call.session is not None:
            kept = succeeded or (autocommit and not call.session.explicit)
            call.session.control("commit" if kept else "rollback")

    def _session(self, call: _HookCall, hook: Any) -> Session:
        call.session = call.session or Session(self._journal, self._origin(hook, None, None))
        return call.session

    def _open(self, original: Function, args: Arguments, kwargs: Keywords) -> Any:
        try:
            self._thread.opening += 1
            return original(*args, **kwargs)
        finally:
            self._thread.opening -= 1

    def _mark_watched(self, is_watched: bool) -> None:
        if self._thread.call is not None:
            self._thread.call.is_watched = is_watched

    def _unseen(self, origin: Origin, thing: Any) -> None:
        self._mark_watched(False)
        if self._thread.call is None and not self._thread.opening:
            origin.unseen_driver = type(thing).__module__.partition(".")[0]

    def _origin(self, hook: Any, engine: Any, connection: Any) -> Origin:
        driver = driver_of(connection)
        named = None if hook is None else hook_key(hook)
        address = {} if named or engine.url.host else driver.address(connection)
        key = named or engine.url, driver.settings(connection), *address.values()
        with self._journal.lock:
            origins = self._journal.origins
            if key in origins:
                return origins[key]
            origin = Origin(
                hook=None if hook is None else detached_copy(hook, connection),
                engine=engine,
                hook_key=named,
                address=address,
                counts_last=driver.counts_last,
                looks_up_catalog=self._catalog_lookup,
            )
            if len(origins) < _MAX_ORIGINS:
                origins[key] = origin
            else:
                self._journal.dropped += 1
            return origin
