"""What the sender tells everybody else: its counts, and how each destination fares."""

from __future__ import annotations

import contextlib
import json
import os
import time

from ol_airflow_plugin.delivery.spool import VERSION, Spool
from ol_airflow_plugin.model import Json

COUNTERS = ("delivered", "retried", "rejected", "dropped")


def read(spool: Spool) -> Json:
    """The last report. Its counts are those of the spool's whole life."""
    status: Json = {"destinations": {}, **dict.fromkeys(COUNTERS, 0)}
    with contextlib.suppress(OSError, ValueError, AttributeError):
        fd = os.open(spool.file("status.json"), os.O_RDONLY)
        try:
            found = json.loads(os.read(fd, os.fstat(fd).st_size).decode("ascii"))
        finally:
            os.close(fd)
        if found.get("version") == VERSION:
            status |= found
    return status


def write(spool: Spool, status: Json) -> None:
    with contextlib.suppress(OSError):  # On a full disk, delivery is what makes room again.
        draft = spool.file(f"tmp/status-{os.getpid()}")
        with open(draft, "w", encoding="ascii") as file:
            file.write(json.dumps({"version": VERSION, **status}))
        os.replace(draft, spool.file("status.json"))


def await_empty_report(spool: Spool, timeout: float) -> None:
    """Give the sender a moment to report its last deliveries."""
    deadline = time.monotonic() + timeout
    spool.wake()
    while read(spool).get("backlog", 1) and spool.has_sender() and time.monotonic() < deadline:
        time.sleep(0.01)


def failing(status: Json) -> list[Json]:
    return [destination for destination in status["destinations"].values() if destination.get("error")]
