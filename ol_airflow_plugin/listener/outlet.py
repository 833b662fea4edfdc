"""Where this process's transitions go: to the spool, or for a test run that is not to be sent, to the log."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager

from ol_airflow_plugin.config import Settings
from ol_airflow_plugin.guard import guarded, log
from ol_airflow_plugin.listener import host
from ol_airflow_plugin.listener.identity import Identity
from ol_airflow_plugin.model import END_TYPES, Json, Lineage, Transition
from ol_airflow_plugin.recording import Recorder
from ol_airflow_plugin.redact import redact_lineage

NO_LINEAGE = Lineage()


class Preview:
    """Stands in for a `Recorder`."""

    def __init__(self, settings: Settings) -> None:
        self._settings = settings

    def record(self, transition: Transition, lineage: Lineage = NO_LINEAGE) -> None:
        if transition.type not in END_TYPES or transition.job_type == "DAG":
            return
        lineage = redact_lineage(lineage, self._settings)
        lines = [f"Lineage of {transition.run.name} ({transition.type}):"]
        for verb, datasets in (("reads", lineage.inputs), ("writes", lineage.outputs)):
            for dataset in datasets:
                lines.append(f"  {verb} {dataset.name} ({dataset.namespace})")
                direct = (link for link in dataset.column_lineage if link.target and link.type == "DIRECT")
                lines += (f"    {link.target} <- {link.name}.{link.field}" for link in direct)
        lines += (f"  not established: {gap.source}: {gap.cause}" for gap in lineage.gaps)
        if len(lines) == 1:
            lines.append("  no datasets found")
        lines.append(
            "This is a test run, so nothing was sent. To send it, set OPENLINEAGE_SEND_TEST_RUNS=true."
        )
        log.info("%s", "\n".join(lines))

    @contextmanager
    def hold(self, transition: Transition, lineage: Lineage) -> Iterator[Preview]:
        yield self

    replace = record

    def record_event(self, event: Json) -> None:
        log.info("Not sent, as this is a test run: an event of job %s", event.get("job", {}).get("name"))

    def finish(self) -> None:
        """There is nothing to wait for."""


Outlet = Recorder | Preview

_recorder: tuple[Settings, Recorder] | None = None
# The try that this process runs or last ran, and its outlet: None if the task is not reported.
_current: tuple[Identity, Outlet | None] | None = None


def recorder(settings: Settings) -> Recorder:
    """One for as long as the settings stay the same: it keeps what `prepare` has looked up, also in forks."""
    global _recorder  # noqa: PLW0603
    if _recorder is None or _recorder[0] != settings:
        _recorder = settings, Recorder(settings)
    return _recorder[1]


def for_run(identity: Identity, settings: Settings) -> Outlet:
    return Preview(settings) if identity.is_test and not settings.send_test_runs else recorder(settings)


def set_current(identity: Identity, outlet: Outlet | None) -> None:
    global _current  # noqa: PLW0603 - operators reach us through the provider, with no handle on the try
    _current = identity, outlet


def current() -> Identity | None:
    return _current[0] if _current else None


def record_event(event: Json) -> None:
    """An event that an operator made. It goes where the events of its task go."""
    with guarded("recording an operator's event"):
        outlet = _current[1] if _current else recorder(host.settings())
        if outlet is not None:
            outlet.record_event(event)


def finish() -> None:
    if _current and _current[1]:
        _current[1].finish()
