"""Turns what happens on one DB-API connection into its session's history."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from .drivers import Driver, query_id
from .journal import Counts, Session
from .patches import harmless
from .statements import Sketch, sketch


def sketch_of(statement: Any, cursor: Any = None) -> Sketch:
    if isinstance(statement, str):
        return sketch(statement)
    if isinstance(statement, (bytes, bytearray)):
        # Bytes come from mogrify() and execute_values(), which have put the parameters into the text.
        return sketch(statement.decode(errors="replace"), has_parameters_inlined=True)
    if hasattr(statement, "as_string"):
        return sketch(statement.as_string(cursor), has_parameters_inlined=_holds_literal(statement))
    return sketch(statement.query)  # DuckDB's parsed statements.


def _holds_literal(composed: Any) -> bool:
    kind = type(composed).__name__
    return kind == "Literal" or (kind == "Composed" and any(map(_holds_literal, composed)))


class Watched:
    """Holds the connection weakly: keeping it alive would keep its transaction and its locks."""

    def __init__(self, connection: Callable[[], Any], driver: Driver, session: Session) -> None:
        self.connection, self.driver, self.session = connection, driver, session
        self._autocommit: bool | None = None
        self._unsettled: Sketch | None = None

    def ran(self, statement: Sketch, cursor: Any, *, many: bool = False) -> None:
        self.settle()
        if statement.is_script and self.driver.lazy_scripts:
            self._unsettled = statement
            self._is_open()  # Notes the mode while the connection can still be asked.
        else:
            self._record(statement, cursor, many)

    def settle(self, error: BaseException | None = None) -> None:
        """Judge a script whose later statements could still have failed."""
        statement, self._unsettled = self._unsettled, None
        if statement and error:
            self.failed(statement, error)
        elif statement:
            self._record(statement, None, many=False)

    def _record(self, statement: Sketch, cursor: Any, many: bool) -> None:
        counts: Counts = ()
        identifier = None
        with harmless:
            if cursor is not None and not statement.control:
                identifier = query_id(cursor)
                counts = self.driver.counts(cursor)
                if many and len(counts) > 1:
                    counts = (sum(count or 0 for count in counts),)
        self.session.ran(statement, counts, identifier)
        if self._commits_itself(statement) or not self._is_open():
            self.session.control("commit")

    def failed(self, statement: Sketch, error: BaseException) -> None:
        self.settle()
        connection = self.connection()
        by_itself = self._commits_itself(statement) or (
            not self._is_open() and not self.driver.atomic_scripts
        )
        self.session.failed(statement, maybe_partial=by_itself or statement.ending is not None)
        if self.driver.loses_transaction(connection, error):
            self.session.control("rollback")
        elif self._commits_itself(statement):
            self.session.control("commit")
        elif self._is_open() and self.driver.aborts(connection, error):
            self.session.aborted = True

    def closing(self) -> None:
        """A driver that does not say whether it commits by itself is taken to have no transactions."""
        self.settle()
        self.session.control("rollback" if self.session.explicit or self._autocommit is False else "commit")

    def _commits_itself(self, statement: Sketch) -> bool:
        return self.driver.ddl_commits and statement.defines and not statement.makes_temporary

    def _is_open(self) -> bool:
        with harmless:
            connection = self.connection()
            self._autocommit = self.driver.autocommit(connection)
            if (state := self.driver.in_transaction(connection)) is not None:
                return state
        return self.session.explicit or not self._autocommit
