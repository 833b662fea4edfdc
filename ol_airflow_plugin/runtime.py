"""What task code calls to say what it reads and writes: `current_run().read(...)` and `.wrote(...)`."""

from __future__ import annotations

import os
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from collections.abc import Mapping

    from ol_airflow_plugin.config import Settings
    from ol_airflow_plugin.extractors.reporting import Reporter
    from ol_airflow_plugin.extractors.session import TaskLineage
    from ol_airflow_plugin.model import Lineage

__all__ = ["Run", "current_run"]

HANDBACK_VARIABLE = "OPENLINEAGE_HANDBACK_FILE"

active_session: TaskLineage | None = None
_reporter: Reporter | None = None


class Run:
    """The task that is running, from any of its threads and Python processes.

    Outside a task, or with lineage off, every method does nothing. A bad value never raises: it is
    dropped with a warning.
    """

    def read(
        self,
        dataset: Any,
        name: str | None = None,
        *,
        schema: Any = None,
        row_count: int | None = None,
        size: int | None = None,
        version: object = None,
        facets: Mapping[str, Any] | None = None,
    ) -> None:
        """Report an input: a URI, path, asset or `Dataset`, or a namespace and a name.

        `row_count` and `size` (in bytes) add up over calls. Of the others, the latest stands.
        """
        if reporter := _find_reporter():
            reporter.dataset("inputs", dataset, name, row_count, size, version, schema, None, facets)

    def wrote(
        self,
        dataset: Any,
        name: str | None = None,
        *,
        schema: Any = None,
        row_count: int | None = None,
        size: int | None = None,
        version: object = None,
        column_lineage: Any = None,
        facets: Mapping[str, Any] | None = None,
    ) -> None:
        """Report an output, like `read`. `column_lineage` is `{column: [(dataset, column), ...]}`."""
        if reporter := _find_reporter():
            reporter.dataset(
                "outputs", dataset, name, row_count, size, version, schema, column_lineage, facets
            )

    def add_run_facet(self, name: str, facet: Any, schema_url: str | None = None) -> None:
        """Attach a mapping or a facet object to this run."""
        if reporter := _find_reporter():
            reporter.facet("run_facets", name, facet, schema_url)

    def add_job_facet(self, name: str, facet: Any, schema_url: str | None = None) -> None:
        """Attach a mapping or a facet object to this run's job."""
        if reporter := _find_reporter():
            reporter.facet("job_facets", name, facet, schema_url)


_RUN = Run()


def current_run() -> Run:
    """The running task's lineage. The result may be kept, even at the top of a module."""
    return _RUN


def spill_folder(handback_file: str) -> str:
    return handback_file and f"{handback_file}.d"


def pass_to_task(lineage: Lineage, settings: Settings) -> None:
    """From a process that the task forked, which may know secrets that the task does not."""
    if reporter := _find_reporter():
        reporter.contribute(lineage, settings)


def _find_reporter() -> Reporter | None:
    global _reporter  # noqa: PLW0603
    session, reporter = active_session, _reporter
    if reporter and reporter.owner is session and reporter.pid == os.getpid() and session:
        return reporter
    folder = spill_folder(os.environ.get(HANDBACK_VARIABLE, ""))
    if not (session or folder):
        return None
    if not (reporter and (reporter.owner, reporter.pid, reporter.folder) == (session, os.getpid(), folder)):
        from ol_airflow_plugin.extractors.reporting import Reporter

        reporter = _reporter = Reporter(session, folder)
    return reporter
