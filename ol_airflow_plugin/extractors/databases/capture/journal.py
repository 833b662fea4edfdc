"""The distinct statements that a task ran, and which of them took effect."""

from __future__ import annotations

import threading
from collections.abc import Callable, Hashable
from dataclasses import dataclass, field
from typing import Any

from .statements import Sketch

MAX_STATEMENTS = 1_000
MAX_CHARACTERS = 16_000_000
# Up to this many entries, a statement that is run again after DDL keeps its place in the order.
_EXACT_ORDER = 200
_MAX_SAVEPOINTS = 100

Counts = tuple[int | None, ...]


@dataclass(eq=False)
class Origin:
    """Where connections came from: a copy of a hook, an engine, or an engine that a hook made."""

    hook: Any = None
    engine: Any = None
    hook_key: str | None = None
    address: dict[str, Any] = field(default_factory=dict)
    # Whether a script's one row count is that of its last statement.
    counts_last: bool = False
    # For an embedded database that a second process must not open: catalog rows, read while it was open.
    catalog_rows: list[Any] | None = None
    looks_up_catalog: bool = True
    # Names that the SQL uses as tables but that are Python objects.
    frames: set[str] = field(default_factory=set)
    # The task used a connection whose statements cannot be seen.
    unseen_driver: str | None = None
    # Tells the task's connections, which a hook or a pool may hand out again, from new ones.
    is_tasks_own: Callable[[Any], bool] = field(default=lambda connection: False)


@dataclass(eq=False)
class Entry:
    """A statement and all its repeats. Counts are summed, one for each result; None is "never"."""

    origin: Origin
    text: str
    # Statements in one scope see the same temporary tables and default schema.
    scope: str | None = None
    ran: Counts | None = None
    kept: Counts | None = None
    failed: bool = False
    # It failed where each statement of a script takes effect by itself.
    maybe_partial: bool = False
    query_id: str | None = None


def _add(total: Counts | None, more: Counts) -> Counts:
    if total is None:
        return more
    if len(total) != len(more):
        return ()
    return tuple(None if a is None or b is None else a + b for a, b in zip(total, more, strict=True))


class Journal:
    def __init__(self) -> None:
        self.lock = threading.RLock()
        self.origins: dict[Hashable, Origin] = {}
        self.dropped = 0
        self._entries: dict[Hashable, Entry] = {}
        self._characters = 0
        # Statements fold only within an epoch. One starts when names may have changed their meaning.
        self._epoch = 0
        self._known: set[Hashable] = set()
        self._switches: dict[Hashable, str] = {}

    def has_news(self) -> bool:
        return bool(self._entries) or any(origin.unseen_driver for origin in self.origins.values())

    def entries(self, origin: Origin) -> list[Entry]:
        """In order of first execution."""
        with self.lock:
            return [entry for entry in self._entries.values() if entry.origin is origin]

    def entry(self, origin: Origin, scope: str | None, sketch: Sketch) -> Entry | None:
        if len(self._entries) < MAX_STATEMENTS and self._starts_epoch((origin, scope), sketch):
            self._epoch += 1
        key = origin, scope, self._epoch, sketch.shape
        if key not in self._entries:
            if len(self._entries) >= MAX_STATEMENTS or self._characters + len(sketch.text) > MAX_CHARACTERS:
                self.dropped += 1
                return None
            self._characters += len(sketch.text)
            self._entries[key] = Entry(origin, sketch.text, scope)
        return self._entries[key]

    def _starts_epoch(self, where: Hashable, sketch: Sketch) -> bool:
        if sketch.switches_schema and self._switches.get(where) != sketch.shape:
            self._switches[where] = sketch.shape
            return True
        if not (sketch.defines or sketch.makes_temporary):
            return False
        is_new = (where, sketch.shape) not in self._known
        self._known.add((where, sketch.shape))
        return is_new or len(self._entries) < _EXACT_ORDER


class Session:
    """One connection's transaction: the statements whose fate is still open."""

    def __init__(self, journal: Journal, origin: Origin) -> None:
        self.origin = origin
        # A transaction was begun by name, so autocommit does not apply.
        self.explicit = False
        # The database will turn a commit into a rollback.
        self.aborted = False
        self._journal = journal
        self._scope: str | None = None
        self._levels: list[tuple[str, dict[Entry, Counts]]] = [("", {})]

    def ran(self, sketch: Sketch, counts: Counts = (), query_id: str | None = None) -> None:
        with self._journal.lock:
            if sketch.control:
                self.control(*sketch.control)
                return
            if sketch.ending == "rollback":
                self.control("rollback")
            if entry := self._entry(sketch):
                entry.ran = _add(entry.ran, counts)
                entry.query_id = query_id or entry.query_id
                pending = self._levels[-1][1]
                pending[entry] = _add(pending.get(entry), counts)
            if sketch.ending:
                # The analysis leaves out what the script itself rolled back.
                self.control("begin" if sketch.ending == "begin" else "commit")

    def failed(self, sketch: Sketch, *, maybe_partial: bool = False) -> None:
        with self._journal.lock:
            if sketch.control:
                if sketch.control[0] == "commit":
                    self.control("rollback")
            elif entry := self._entry(sketch):
                entry.failed = True
                entry.maybe_partial |= maybe_partial

    def control(self, action: str, name: str = "") -> None:
        with self._journal.lock:
            found = max((i for i, level in enumerate(self._levels) if i and level[0] == name), default=0)
            if action == "begin":
                self.explicit = True
            elif action == "savepoint":
                self._levels.append((name, {}))
                if len(self._levels) > _MAX_SAVEPOINTS:
                    self._merge_down(1)
            elif action == "release":
                while found and len(self._levels) > found:
                    self._merge_down(found)
            elif action == "rollback_to":
                if found:
                    self._levels[found:] = [(name, {})]
                    self.aborted = False
            else:
                if action == "commit" and not self.aborted:
                    for _, pending in self._levels:
                        for entry, counts in pending.items():
                            entry.kept = _add(entry.kept, counts)
                self._levels = [("", {})]
                self.explicit = self.aborted = False

    def _merge_down(self, index: int) -> None:
        below = self._levels[index - 1][1]
        for entry, counts in self._levels.pop(index)[1].items():
            below[entry] = _add(below.get(entry), counts)

    def _entry(self, sketch: Sketch) -> Entry | None:
        if sketch.is_noise:
            return None
        if self._scope is None and (sketch.switches_schema or sketch.makes_temporary):
            self._scope = sketch.shape
        return self._journal.entry(self.origin, self._scope, sketch)
