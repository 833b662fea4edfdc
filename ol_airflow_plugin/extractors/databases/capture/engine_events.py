"""For an engine whose driver cannot be watched, such as pyodbc: SQLAlchemy's own events."""

from __future__ import annotations

import os
from typing import Any

from .connection import Watched, sketch_of
from .drivers import driver_of
from .journal import Journal, Origin, Session
from .patches import Function, harmless


class _Checkout:
    def __init__(self, journal: Journal, origin: Origin, connection: Any) -> None:
        self.current: Any = None
        self.watched = Watched(lambda: self.current, driver_of(connection), Session(journal, origin))
        # The commit event comes before the commit, which may still fail.
        self.is_committing = False

    def settle(self) -> None:
        if self.is_committing:
            self.is_committing = False
            self.watched.session.control("commit")

    def end(self) -> None:
        self.settle()
        self.watched.closing()


class EngineEvents:
    def __init__(self, journal: Journal) -> None:
        self._journal = journal
        self._pid: int | None = os.getpid()
        self._checkouts: dict[int, _Checkout] = {}

    def checked_out(self, engine: Any, connection: Any, origin: Origin) -> None:
        from sqlalchemy import event

        with self._journal.lock:
            if earlier := self._checkouts.get(id(connection)):
                earlier.end()
            self._checkouts[id(connection)] = _Checkout(self._journal, origin, connection)
            if getattr(engine, "_ol_airflow_listener", None) is not self:
                engine._ol_airflow_listener = self
                event.listen(engine, "after_cursor_execute", self._listener(self._executed))
                event.listen(engine, "commit", self._listener(self._committing))
                event.listen(engine, "rollback", self._listener(self._rolled_back))
                failed = self._listener(self._failed)
                event.listen(engine, "handle_error", lambda context: failed(context.connection, context))

    def finish(self) -> None:
        self._pid = None
        for checkout in list(self._checkouts.values()):
            checkout.end()

    def _listener(self, handle: Function) -> Function:
        def listener(connection: Any, *args: Any) -> None:
            with harmless:
                if self._pid == os.getpid() and not connection.invalidated:
                    raw = connection.connection.dbapi_connection
                    if checkout := self._checkouts.get(id(raw)):
                        checkout.current = raw
                        try:
                            handle(checkout, *args)
                        finally:
                            checkout.current = None

        return listener

    def _executed(self, checkout: _Checkout, cursor: Any, statement: Any, *_: Any) -> None:
        checkout.settle()
        checkout.watched.ran(sketch_of(statement), cursor)

    def _committing(self, checkout: _Checkout) -> None:
        checkout.is_committing = True

    def _rolled_back(self, checkout: _Checkout) -> None:
        checkout.settle()
        checkout.watched.session.control("rollback")

    def _failed(self, checkout: _Checkout, context: Any) -> None:
        if context.statement is not None:
            checkout.settle()
            checkout.watched.failed(sketch_of(context.statement), context.original_exception)
        elif checkout.is_committing:
            checkout.is_committing = False
            checkout.watched.session.control("rollback")
