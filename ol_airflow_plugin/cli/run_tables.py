"""How runs are written, in a list and on their own."""

from __future__ import annotations

import re
from collections.abc import Sequence
from typing import TYPE_CHECKING

from . import output

if TYPE_CHECKING:
    from ol_airflow_plugin.store.results import Run

# Run ids begin with a time, which all the runs of a DAG run share, so it is their ends that differ.
SHORT_ID = 10
_ERROR_WIDTH = 60


def print_runs(runs: Sequence[Run], *, indent: int = 0) -> None:
    headers = "run", "started (utc)", "job", "outcome", "took", "trigger", "actor", "version", "rows", "note"
    rows = (
        (
            output.styled(run.run_id[-SHORT_ID:], "dim"),
            clock(run.started),
            job_label(run),
            output.outcome(run.outcome),
            duration(run.seconds),
            run.trigger,
            run.actor,
            run.version and _short_version(run.version),
            run.rows_written,
            _note(run),
        )
        for run in runs
    )
    output.table(headers, rows, right={"took", "rows"}, indent=indent)


def job_label(run: Run) -> str:
    index = f"[{run.map_index}]" if run.is_airflow and run.map_index not in (None, -1) else ""
    attempt = f" (try {run.try_number})" if (run.try_number or 0) > 1 else ""
    return f"{run.job.name}{index}{attempt}"


def clock(time: str) -> str:
    return time[:19].replace("T", " ")


def duration(seconds: float | None) -> str | None:
    if seconds is None:
        return None
    if seconds < 59.95:
        return f"{seconds:.1f}s"
    minutes, rest = divmod(round(seconds), 60)
    return f"{minutes}m {rest:02}s" if minutes < 60 else f"{minutes // 60}h {minutes % 60:02}m"


def _short_version(version: str) -> str:
    """A commit is known by its start. Airflow's version ids are UUIDs that begin with a time."""
    if re.fullmatch(r"[0-9a-f-]{36}", version):
        return version[-8:]
    return version[:8] if re.fullmatch(r"[0-9a-f]{40,}", version) else version[:24]


def _note(run: Run) -> output.Cell:
    error = (run.error or "").strip().partition("\n")[0]
    if error:
        return output.styled(
            error if len(error) <= _ERROR_WIDTH else f"{error[: _ERROR_WIDTH - 3]}...", "red"
        )
    return output.styled("partial lineage", "yellow") if run.partial else None
