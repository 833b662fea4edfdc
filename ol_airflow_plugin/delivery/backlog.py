"""The sender's index of waiting records, which holds the spool to its bounds."""

from __future__ import annotations

import contextlib
import logging
import os
import sys
import threading
import time
from collections import OrderedDict
from collections.abc import Sequence

from ol_airflow_plugin.config import Settings
from ol_airflow_plugin.delivery import spool as names
from ol_airflow_plugin.delivery import status
from ol_airflow_plugin.delivery.locks import FileLock
from ol_airflow_plugin.delivery.rejects import Rejects
from ol_airflow_plugin.delivery.routes import Route
from ol_airflow_plugin.delivery.spool import Spool
from ol_airflow_plugin.model import Json

log = logging.getLogger(__name__)


class Backlog:
    """Shared by the sender's threads. A record is known by its name without marks."""

    def __init__(self, spool: Spool, settings: Settings, route_ids: Sequence[str]) -> None:
        self._spool = spool
        self._has_backend = settings.has_transport
        self._max_age = settings.spool_max_age_days * 86_400
        self._max_bytes = settings.spool_max_bytes - settings.spool_max_bytes // 10
        self._rejects = Rejects(spool, settings.spool_max_bytes // 10, self._max_age)
        self._lock = threading.RLock()
        # The marks of each record, oldest first: "." and the id of each destination that is done with it.
        self._marks: OrderedDict[str, str] = OrderedDict()
        self._bytes = 0
        self._listed_before: set[str] = set()
        self.waiting = dict.fromkeys(route_ids, 0)
        self.unadmitted = 0
        last = status.read(spool)
        carried = (*status.COUNTERS, "dropped_at", "drop_reason", "rejected_at")
        self._report: Json = {key: last.get(key) for key in carried}

    def __contains__(self, name: str) -> bool:
        return name in self._marks

    def load(self) -> list[str]:
        """Take on what an earlier sender left."""
        files = sorted(self._spool.names("queue"), reverse=True)
        loaded = []
        while files:
            file = files.pop()
            if names.is_name(file):
                loaded.append(self._add(file))
            else:
                self._set_stray_aside(f"queue/{file}")
        return loaded

    def admit(self) -> list[str]:
        """Move new records into the queue, in order."""
        began = time.time()
        files = sorted(self._spool.names("new"))
        admitted: list[str] = []
        blocked: set[str] = set()
        too_new: set[str] = set()
        for file in files:
            if not names.is_name(file):
                self._set_stray_aside(f"new/{file}")
            elif names.run_of(file) in blocked:
                continue
            elif names.time_of(file) >= began and file not in self._listed_before:
                # A listing may miss a file that arrives meanwhile, and yet show a later one of its run.
                too_new.add(file)
            elif self._move_unless_held(file):
                admitted.append(self._add(file))
            else:
                blocked.add(names.run_of(file))
        self._listed_before = too_new | {
            file for file in self._listed_before if names.run_of(file) in blocked
        }
        self.unadmitted = sum(map(names.is_name, files)) - len(admitted)
        return admitted

    def _move_unless_held(self, file: str) -> bool:
        path = self._spool.file(f"new/{file}")
        try:
            with contextlib.suppress(PermissionError, IsADirectoryError), FileLock(path, os.O_RDWR) as lock:
                if not lock.acquire():
                    return False
            os.rename(path, self._spool.file(f"queue/{file}"))
        except OSError:  # Its writer has renamed it.
            return False
        return True

    def _add(self, file: str) -> str:
        name, dot, marks = file.partition(".")
        with self._lock:
            self._marks[name] = sys.intern(dot + marks)
            self._bytes += names.size_of(name)
            for route_id in self._open_routes(name):
                self.waiting[route_id] += 1
            self._remove_if_done(name)
        return name

    def awaits(self, name: str, route_id: str) -> bool:
        marks = self._marks.get(name)
        return marks is not None and route_id not in marks.split(".")

    def read(self, name: str) -> bytes | None:
        """A record's content, or None if it is gone."""
        with self._lock:
            if name not in self._marks:
                return None
            try:
                with open(self._path(name), "rb", buffering=0) as file:
                    return file.read()
            except FileNotFoundError:
                self._drop(name, "it was removed from the spool by something else")
                return None
            except (PermissionError, IsADirectoryError):
                return b""

    def acknowledge(self, name: str, route: Route, counter: str | None = "delivered") -> None:
        with self._lock:
            if not self.awaits(name, route.id):
                return
            if counter:
                self.count(counter)
            if self._open_routes(name) == [route.id] and not self._is_kept(name):
                self._remove(name)
                return
            path, marks = self._path(name), sys.intern(f"{self._marks[name]}.{route.id}")
            with contextlib.suppress(FileNotFoundError):
                os.rename(path, self._spool.file(f"queue/{name}{marks}"))
            self._marks[name] = marks
            self.waiting[route.id] -= 1

    def reject(self, name: str, route: Route, reason: str) -> None:
        """Set a record aside for one destination. The others still get it."""
        with self._lock:
            content = self.read(name)
            if content is None:
                return
            log.warning("Set record %s aside for %s: %s", name, route.label, reason)
            others = [route_id for route_id in self.waiting if route_id != route.id]
            try:
                self._rejects.add(name, content, route, reason, others)
            except OSError as error:
                self._count_drops(1, f"a rejected record could not be kept ({error.strerror})")
            self._report["rejected_at"] = time.time()
            self.acknowledge(name, route, "rejected")

    def count(self, counter: str, amount: int = 1) -> None:
        with self._lock:
            self._report[counter] += amount

    def trim(self) -> None:
        """Drop the oldest records until the rest are within the bounds."""
        with self._lock:
            while self._marks:
                oldest = next(iter(self._marks))
                if self._bytes > self._max_bytes:
                    self._drop(oldest, "the spool is full (OPENLINEAGE_SPOOL_MAX_BYTES)")
                elif time.time() - names.time_of(oldest) > self._max_age:
                    self._drop(oldest, "they waited too long (OPENLINEAGE_SPOOL_MAX_AGE_DAYS)")
                else:
                    break
            self._count_drops(self._rejects.trim(), "rejected records passed the spool's bounds")

    def report(self) -> Json:
        with self._lock:
            return self._report | {"backlog": len(self._marks) + self.unadmitted}

    def _path(self, name: str) -> str:
        return self._spool.file(f"queue/{name}{self._marks[name]}")

    def _open_routes(self, name: str) -> list[str]:
        done = self._marks[name].split(".")
        return [route_id for route_id in self.waiting if route_id not in done]

    def _is_kept(self, name: str) -> bool:
        """A sender without a backend leaves a record that was meant for one to a later sender."""
        return not self._has_backend and names.is_for_backend(name)

    def _remove_if_done(self, name: str) -> None:
        if not self._open_routes(name) and not self._is_kept(name):
            self._remove(name)

    def _remove(self, name: str) -> None:
        with contextlib.suppress(OSError):
            os.unlink(self._path(name))
        for route_id in self._open_routes(name):
            self.waiting[route_id] -= 1
        self._bytes -= names.size_of(name)
        del self._marks[name]

    def _drop(self, name: str, reason: str) -> None:
        self._remove(name)
        self._count_drops(1, reason)

    def _count_drops(self, amount: int, reason: str) -> None:
        if not amount:
            return
        if reason != self._report["drop_reason"] or time.time() - self._report["dropped_at"] > 60:
            log.warning("Dropping records: %s.", reason)
        self._report |= {"dropped_at": time.time(), "drop_reason": reason}
        self.count("dropped", amount)

    def _set_stray_aside(self, file: str) -> None:
        with contextlib.suppress(OSError):
            self._rejects.add_stray(file)
            self.count("rejected")
