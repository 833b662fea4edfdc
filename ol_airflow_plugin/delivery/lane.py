"""Delivers the backlog to one destination, in order within each run."""

from __future__ import annotations

import heapq
import logging
import random
import threading
import time
from collections import deque
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field

from ol_airflow_plugin.delivery import spool as names
from ol_airflow_plugin.delivery.backlog import Backlog
from ol_airflow_plugin.delivery.destinations.base import Destination, Failure, UnexplainedError, is_final
from ol_airflow_plugin.delivery.routes import Route
from ol_airflow_plugin.errors import (
    AuthError,
    ConfigError,
    HttpError,
    OpenLineageError,
    TransportError,
    ValidationError,
)
from ol_airflow_plugin.model import Json

log = logging.getLogger(__name__)

FIRST_PAUSE = 0.5
LONGEST_PAUSE = 10.0
LONGEST_RETRY_AFTER = 3600.0
# A record is set aside once it has failed this often, each time after another was accepted.
STRIKES = 10
BATCH_BYTES = 4 << 20


@dataclass
class _Parked:
    """A run whose first record may be at fault. It waits while other runs go on."""

    names: deque[str] = field(default_factory=deque)
    failures: int = 0
    strikes: int = 0
    accepted_before: int = 0


def pause(failures: int) -> float:
    return min(LONGEST_PAUSE, FIRST_PAUSE * 2.0 ** min(failures - 1, 20)) * random.uniform(0.5, 1.0)


class Lane:
    """`connect` makes the destination. `render` makes a record's event, or None if it is filtered out."""

    def __init__(
        self,
        route: Route,
        backlog: Backlog,
        connect: Callable[[], Destination],
        render: Callable[[bytes], Json | None],
        scrub: Callable[[str], str] = str,
        notify: Callable[[], None] = lambda: None,
    ) -> None:
        self.route = route
        self._backlog = backlog
        self._connect, self._render, self._scrub, self._notify = connect, render, scrub, notify
        self._destination: Destination | None = None
        self._changed = threading.Condition()
        self._pending: deque[str] = deque()
        self._parked: dict[str, _Parked] = {}
        self._due: list[tuple[float, str]] = []  # A heap of the parked runs that are not being tried.
        self._in_flight: dict[str, None] = {}
        self._stopping = False
        self._failures = 0  # In a row, not counting the retries of parked runs.
        self._accepted = 0
        self._resume_at = 0.0
        self._told_to_wait_until = 0.0
        self._trouble: Json = {}
        self._logged = "", 0.0
        self.busy_since: float | None = None
        self.thread = threading.Thread(target=self._run, name=route.label, daemon=True)

    def add(self, records: Iterable[str]) -> None:
        with self._changed:
            self._pending.extend(name for name in records if self._backlog.awaits(name, self.route.id))
            while self._pending and self._pending[0] not in self._backlog:  # Dropped during an outage.
                self._pending.popleft()
            if self._pending:
                self._changed.notify()

    def hurry(self) -> None:
        """End every pause but the one that the backend asked for."""
        with self._changed:
            self._resume_at = self._told_to_wait_until
            self._due = sorted((0.0, run) for _, run in self._due)
            self._changed.notify()

    def stop(self) -> None:
        with self._changed:
            self._stopping = True
            self._changed.notify()

    def report(self) -> Json:
        waiting = self._backlog.waiting[self.route.id]
        return {"label": self.route.label, "waiting": waiting, **(self._trouble if waiting else {})}

    def _run(self) -> None:
        while self._await_work():
            self.busy_since = time.monotonic()
            batch: list[str] = []
            try:
                # A destination that cannot be made fails before any record is touched.
                self._destination = self._destination or self._connect()
                batch = self._take(self._destination.batch_size)
                self._in_flight = dict.fromkeys(batch)
                self._deliver(self._destination, batch)
            except BaseException as error:  # A user's transport may even call sys.exit.
                known = isinstance(error, OpenLineageError)
                failure = error if known else TransportError(f"{type(error).__name__}: {error}")
                self._settle(dict.fromkeys(self._in_flight, failure))
                if not batch:
                    self._back_off(failure, counts=True)
            self.busy_since = None
        if self._destination:
            self._destination.close()

    def _await_work(self) -> bool:
        with self._changed:
            while not self._stopping:
                soonest = 0.0 if self._pending else self._due[0][0] if self._due else None
                wait = None if soonest is None else max(soonest, self._resume_at) - time.monotonic()
                if wait is not None and wait <= 0:
                    return True
                self._changed.wait(wait)
            return False

    def _take(self, limit: int) -> list[str]:
        """The next records, at most one of each run: a batch may fail in part, or be sent again."""
        with self._changed:
            # After a failure, another run is the better test of whether the destination works.
            if not (self._trouble and self._pending) and (name := self._due_parked()):
                return [name]
            batch: dict[str, str] = {}
            later: list[str] = []
            size = 0
            while self._pending and len(batch) < limit and len(later) < 4 * limit and size < BATCH_BYTES:
                name = self._pending.popleft()
                run = names.run_of(name)
                if run in self._parked:
                    self._parked[run].names.append(name)
                elif run in batch:
                    later.append(name)
                elif name in self._backlog:
                    batch[run] = name
                    size += names.size_of(name)
            self._pending.extendleft(reversed(later))
            return list(batch.values())

    def _due_parked(self) -> str | None:
        if self._due and self._due[0][0] <= time.monotonic():
            return self._parked[heapq.heappop(self._due)[1]].names[0]
        return None

    def _deliver(self, destination: Destination, batch: list[str]) -> None:
        events: dict[str, Json] = {}
        outcomes: dict[str, BaseException | None] = {}
        for name in batch:
            content = self._backlog.read(name)
            try:
                event = None if content is None else self._render(content)
            except ValidationError as error:
                outcomes[name] = error
                continue
            if event is None:
                del self._in_flight[name]
                self._backlog.acknowledge(name, self.route, counter=None)
                self._unpark(name)
            else:
                events[name] = event
        results: list[Failure | None] = destination.send(list(events.values())) if events else []
        self._settle(outcomes | dict(zip(events, results, strict=True)))

    def _settle(self, outcomes: dict[str, BaseException | None]) -> None:
        again: list[str] = []
        failure: BaseException | None = None
        fresh = False
        for name, error in outcomes.items():
            if error is None or is_final(error):
                self._close(name, error)
                del self._in_flight[name]
                continue
            del self._in_flight[name]
            self._backlog.count("retried")
            failure = error
            was_parked = names.run_of(name) in self._parked
            suspect = may_be_the_record(error)
            fresh = fresh or not (was_parked and suspect)
            if suspect:
                self._park(name, error)
            elif was_parked:
                self._retry_parked(name, 0.0)
            else:
                again.append(name)
        with self._changed:
            self._pending.extendleft(reversed(again))
        if failure:
            self._back_off(failure, counts=fresh)

    def _close(self, name: str, error: BaseException | None) -> None:
        if error:
            self._reject(name, str(error))
        else:
            self._backlog.acknowledge(name, self.route)
            self._unpark(name)
            self._recover()

    def _reject(self, name: str, reason: str) -> None:
        self._backlog.reject(name, self.route, self._scrub(reason))
        self._unpark(name)

    def _park(self, name: str, error: BaseException) -> None:
        with self._changed:
            parked = self._parked.setdefault(names.run_of(name), _Parked(deque([name])))
        parked.strikes += parked.failures > 0 and self._accepted > parked.accepted_before
        parked.failures += 1
        parked.accepted_before = self._accepted
        if parked.strikes >= STRIKES:
            self._reject(name, f"It failed {parked.failures} times while other events were accepted: {error}")
        else:  # The longer pause with each strike spreads them over minutes, so a bad moment cannot do it.
            self._retry_parked(name, pause(parked.failures) * (1 + parked.strikes))

    def _retry_parked(self, name: str, after: float) -> None:
        with self._changed:
            heapq.heappush(self._due, (time.monotonic() + after, names.run_of(name)))

    def _unpark(self, name: str) -> None:
        if self._parked:
            with self._changed:
                if parked := self._parked.pop(names.run_of(name), None):
                    parked.names.popleft()
                    self._pending.extendleft(reversed(parked.names))

    def _recover(self) -> None:
        self._accepted += 1
        if self._failures > 1:
            log.info("%s accepts events again.", self.route.label)
            self.hurry()
        self._failures = 0
        self._trouble = {}

    def _back_off(self, error: BaseException, counts: bool) -> None:
        self._failures += counts
        asked = min(getattr(error, "retry_after", None) or 0.0, LONGEST_RETRY_AFTER)
        with self._changed:
            self._told_to_wait_until = time.monotonic() + asked
            self._resume_at = self._told_to_wait_until + pause(1 if asked else max(self._failures, 1))
        message = self._scrub(str(error))
        self._trouble = {
            "error": message,
            "kind": {AuthError: "auth", ConfigError: "config"}.get(type(error), "transport"),
            "failing_since": self._trouble.get("failing_since", time.time()),
            "failed_at": time.time(),
            "paused_until": time.time() + asked,
        }
        if message != self._logged[0] or time.monotonic() - self._logged[1] > 300:
            self._logged = message, time.monotonic()
            log.warning("Cannot deliver to %s. Events are kept and retried. %s", self.route.label, message)
        self._notify()


def may_be_the_record(error: BaseException) -> bool:
    """Backends answer 500 both when they are down and when they cannot digest one event."""
    if isinstance(error, HttpError):
        return error.status == 500 and error.retry_after is None
    return isinstance(error, UnexplainedError)
