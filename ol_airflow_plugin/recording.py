"""Where events leave Airflow's processes: redacted, written to the spool, and left to the sender."""

from __future__ import annotations

import contextlib
import logging
import os
import sys
import time
from collections.abc import Iterator, Mapping
from typing import Any

from ol_airflow_plugin import metrics
from ol_airflow_plugin.config import Settings, connections
from ol_airflow_plugin.delivery import record, relay, status, waiting
from ol_airflow_plugin.delivery.launch import IN_USE
from ol_airflow_plugin.delivery.plan import Plan, plan_for
from ol_airflow_plugin.delivery.spool import HeldRecord
from ol_airflow_plugin.model import Gap, Lineage, Transition
from ol_airflow_plugin.redact.records import Redactor
from ol_airflow_plugin.redact.text import Scrubber

log = logging.getLogger(__name__)

# Airflow 3 kills a finished task after 20 s, so extraction and the one-shot wait end before that.
_OVERTIME = 18.0
_NO_LINEAGE = Lineage()


class Recorder:
    """Safe to use from any thread and after a fork. No method raises, and only `finish` may wait."""

    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._first_record = self._last_hold = 0, 0.0  # A process id and a time.
        with _guard("set up delivery", settings):
            plan_for(settings)

    def prepare(self) -> None:
        """At the start of a long-lived process: read Airflow connections, and take on any backlog."""
        with _guard("prepare delivery", self._settings):
            if self._settings.disabled:
                return
            plan = plan_for(self._settings)
            in_task = connections.can_ask_supervisor()
            if plan.needs_connection and not in_task:
                plan.look_up()
            if plan.spools and not in_task and (plan.open_spool().has_records() or plan.spool.has_sender()):
                plan.launcher.ensure(insist=True)

    def record(self, transition: Transition, lineage: Lineage = _NO_LINEAGE) -> None:
        with _guard("record an event", self._settings):
            if plan := self._begin():
                _commit(plan, transition.run.run_id, _line(plan, transition, lineage))

    def record_event(self, event: Mapping[str, Any]) -> None:
        """Record a finished OpenLineage event that other code made."""
        with _guard("record an event", self._settings):
            if not (plan := self._begin()):
                return
            redactor = Redactor(plan.known, plan.secrets)
            clean = redactor.event(event)
            parts = {"airflow_version": _airflow_version(), "variables": _variables(plan, redactor)}
            line = record.encode(event=clean, **parts)
            if len(line) > plan.limit:
                from ol_airflow_plugin.events import fit

                line = record.encode(
                    event=fit(clean, min(plan.limit // 2, plan.known.max_event_bytes)), **parts
                )
            run = clean.get("run")
            _commit(plan, str(run.get("runId")) if isinstance(run, dict) else "", line)

    def hold(self, transition: Transition, lineage: Lineage = _NO_LINEAGE) -> Held:
        """Record now, and send later: when the `with` block ends, or this process does."""
        self._last_hold = os.getpid(), time.monotonic()
        plan = None
        with _guard("record an event", self._settings):
            plan = self._begin()
        return Held(plan, transition, lineage)

    def finish(self) -> None:
        """A task's last hook. On a one-shot worker, wait a bounded time for the task's events."""
        pid, since = self._first_record
        if pid != os.getpid() or not waiting.is_one_shot(self._settings):
            return
        with _guard("wait for delivery", self._settings):
            plan = plan_for(self._settings)
            if not plan.spools:
                return
            spent = time.monotonic() - self._last_hold[1] if self._last_hold[0] == pid else 0.0
            timeout = min(self._settings.one_shot_timeout, max(0.5, _OVERTIME - spent))
            left, reason = waiting.await_delivery(plan.spool, since, timeout, plan.launcher)
            if left:
                log.warning(
                    "OpenLineage: %d events were not delivered, and are lost with this worker unless "
                    "%s is on a persistent volume. %s",
                    *(left, plan.spool.path, reason),
                )
            elif metrics.enabled():
                status.await_empty_report(plan.spool, timeout=0.2)
            relay.report_metrics(plan.spool)

    def _begin(self) -> Plan | None:
        if self._settings.disabled:
            return None
        if self._first_record[0] != os.getpid():
            self._first_record = os.getpid(), time.time() - 0.001
        plan = plan_for(self._settings)
        if plan.known.config_conn_id:  # It may ask for the console or for variables, which only we have.
            plan.look_up_if_in_task()
        return plan


class Held:
    """A record that is on disk, and that `replace` can still improve."""

    def __init__(self, plan: Plan | None, transition: Transition, lineage: Lineage) -> None:
        self._plan = plan
        self._content = transition, lineage
        self._record: HeldRecord | None = None
        self._line = b""

    def __enter__(self) -> Held:
        if plan := self._plan:
            with _guard("record an event", plan.known):
                self._line = _line(plan, *self._content)
                if plan.spools:
                    with contextlib.suppress(OSError):  # It is tried again, and counted, at the end.
                        run_id = self._content[0].run.run_id
                        self._record = plan.open_spool().hold(run_id, self._line, plan.for_backend)
                        # A sender has to be there in case this process is killed, but need not wake yet.
                        plan.launcher.ensure(wake=False)
        return self

    def replace(self, transition: Transition, lineage: Lineage = _NO_LINEAGE) -> None:
        if plan := self._plan:
            with _guard("complete an event", plan.known):
                changed = not self._line or (transition, lineage) != self._content
                if changed:
                    self._line, self._content = _line(plan, transition, lineage), (transition, lineage)
                if self._record:
                    self._record.replace(self._line if changed else b"")

    def __exit__(self, *_: object) -> None:
        plan, self._plan = self._plan, None
        if plan and self._line:
            with _guard("record an event", plan.known):
                if self._record:
                    self._record.close()
                    _announce(plan, self._line)
                else:
                    _commit(plan, self._content[0].run.run_id, self._line)


@contextlib.contextmanager
def _guard(action: str, settings: Settings) -> Iterator[None]:
    try:
        yield
    except Exception as error:
        reason = Scrubber(settings.credentials).text(f"{type(error).__name__}: {error}")
        relay.warn(action, f"could not {action}: {reason}")


def _line(plan: Plan, transition: Transition, lineage: Lineage) -> bytes:
    redactor = Redactor(plan.known, plan.secrets)
    transition, variables = redactor.transition(transition), _variables(plan, redactor)
    try:
        return record.encode_transition(transition, redactor.lineage(lineage), variables, plan.limit)
    except Exception as error:  # The run's state still has to arrive.
        gap = Gap("recording", f"The lineage is malformed and was left out: {type(error).__name__}: {error}")
        return record.encode_transition(
            transition, redactor.lineage(Lineage(gaps=(gap,))), variables, plan.limit
        )


def _variables(plan: Plan, redactor: Redactor) -> dict[str, str] | None:
    if not plan.variables:
        return None if plan.variables is None else {}
    return redactor.variables({name: os.environ[name] for name in plan.variables if name in os.environ})


def _commit(plan: Plan, run_id: str, line: bytes) -> None:
    try:
        if plan.spools:
            plan.open_spool().write(run_id, line, plan.for_backend)
    except OSError as error:
        relay.warn(
            "unwritten", f"dropped an event, as {plan.spool.path} cannot be written: {error.strerror}."
        )
        metrics.count("dropped")
        if plan.is_open:
            plan.spool.count_writer_drops()
    _announce(plan, line)  # Also after a failure: delivering the backlog may be what makes room.


def _announce(plan: Plan, line: bytes) -> None:
    if plan.spools and plan.is_open:
        with _guard("start the sender, so events wait in the spool", plan.known):
            plan.launcher.ensure()
            report = status.read(plan.spool)
            relay.relay(plan.spool, report)
            # A worker's sender may be unable to read connections, so it gets a new key from a task.
            refused = any(destination["kind"] != "transport" for destination in status.failing(report))
            due = refused and plan.needs_connection and time.time() - report["started_at"] > IN_USE
            if due and connections.can_ask_supervisor():
                plan.launcher.replace()
    if plan.prints:
        from ol_airflow_plugin.delivery.console import print_event

        print_event(plan.known, line)


def _airflow_version() -> str:
    if version := getattr(sys.modules.get("airflow"), "__version__", None):
        return str(version)
    from importlib import metadata

    return metadata.version("apache-airflow")
