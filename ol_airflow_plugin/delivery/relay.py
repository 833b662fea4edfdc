"""Passes the sender's news on to Airflow's log and metrics, from a process that has both."""

from __future__ import annotations

import contextlib
import json
import logging
import os
import time

from ol_airflow_plugin import metrics
from ol_airflow_plugin.delivery import status
from ol_airflow_plugin.delivery.locks import FileLock
from ol_airflow_plugin.delivery.spool import VERSION, Spool
from ol_airflow_plugin.model import Json

log = logging.getLogger(__name__)

# A process repeats a warning no sooner than this, and a drop is news for as long.
QUIET_SECONDS = 300.0
# A backend that has been away for less than this is not worth a line in every task's log.
SHORT_OUTAGE = 30.0

_said: dict[tuple[int, str], float] = {}


def warn(topic: str, message: str) -> None:
    key, now = (os.getpid(), topic), time.monotonic()
    if key not in _said or now - _said[key] > QUIET_SECONDS:
        _said[key] = now
        log.warning("OpenLineage: %s", message)


def relay(spool: Spool, report: Json) -> None:
    now = time.time()
    for destination in status.failing(report):
        if destination["kind"] != "transport" or now - destination["failing_since"] > SHORT_OUTAGE:
            warn(
                destination["label"],
                f"{destination['waiting']} events for {destination['label']} are kept in {spool.path}. "
                f"{destination['error']}",
            )
    if now - (report.get("dropped_at") or 0) < QUIET_SECONDS:
        warn("dropped", f"events were dropped, {report['dropped']} so far: {report['drop_reason']}.")
    if now - (report.get("rejected_at") or 0) < QUIET_SECONDS:
        warn("rejected", "events were rejected and set aside. `ol-airflow spool` shows why.")
    report_metrics(spool)


def report_metrics(spool: Spool) -> None:
    if metrics.enabled():
        with contextlib.suppress(OSError):
            _report_new_counts(spool)


def _report_new_counts(spool: Spool) -> None:
    """Each count is reported once, by whichever process comes by first."""
    with FileLock(spool.file("reported.json")) as ledger:
        if not ledger.acquire():
            return
        report = status.read(spool)
        try:
            before = json.loads(ledger.read())
        except ValueError:
            before = {}
        counts = {name: report[name] for name in status.COUNTERS}
        ledger.write(json.dumps({"version": VERSION, **counts}).encode())
    for name, total in counts.items():
        if total > before.get(name, 0):
            metrics.count(name, total - before.get(name, 0))
    metrics.gauge("backlog", report.get("backlog", 0))
