"""The one source of SQL lineage: what an operator says that it will run, then what was seen running."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

from ol_airflow_plugin.extractors.base import Placement, Source, Step, Task
from ol_airflow_plugin.model import Gap, Lineage

from . import operators
from .capture import Capture

if TYPE_CHECKING:
    from .capture.journal import Entry, Journal
    from .extraction import Extraction


class SqlSource(Source):
    name = "SQL"
    observes = True

    def __init__(self, task: Task) -> None:
        super().__init__(task)
        self._is_operator = operators.is_sql_operator(task.operator)
        self._captures = task.settings.capture_sql and (self._is_operator or task.controls.hook_lineage)
        self._capture = Capture(catalog_lookup=task.settings.catalog_lookup, on_forked=self._note_fork)
        self._journal: Journal | None = None
        self._had_start = False
        self._hooks: dict[int, Any] = {}
        self._extraction: Extraction | None = None
        self._reusable: list[Entry] | None = None

    def attach(self) -> None:
        if self._captures:
            self._capture.start()

    def detach(self) -> None:
        self._journal = self._capture.stop()

    def close(self) -> None:
        # The journal holds the task's engines, and so their idle connections.
        self._journal = self._extraction = self._reusable = None

    def prepare(self, step: Step) -> Placement:
        self._had_start = self._had_start or step == "start"
        plans = operators.plans(self.task.operator) if self._is_operator else []
        if not plans and not (self._journal and self._journal.has_news()):
            return "skip"
        from .extraction import Extraction

        self._extraction = Extraction(self.task, step, plans, self._journal, self.memo)
        self._reusable = self._extraction.reusable_entries()
        if self._reusable is not None:
            return "inline"
        self._hooks = {}
        if (
            step == "start"
            and self.task.instance is not None
            and operators.has_stock_hooks(self.task.operator)
        ):
            # The task's first act is the same. Finding and importing a hook is most of what it costs.
            for index, plan in enumerate(plans):
                with contextlib.suppress(Exception):  # The child tries again, and tells why it failed.
                    self._hooks[index] = plan.make_hook()
        return "isolated"

    def extract(self, step: Step) -> Iterator[Lineage]:
        if self._extraction is None:
            return
        if self._reusable is not None:
            yield self._extraction.reuse(self._reusable)
        else:
            yield from self._extraction.run(self._hooks, trusts_plans=self._trusts_plans(step))

    def _note_fork(self) -> None:
        from ol_airflow_plugin import runtime
        from ol_airflow_plugin.extractors import child

        if not child.is_isolated:
            gap = Gap("executed SQL", "SQL that runs in a process that the task forked cannot be seen")
            runtime.pass_to_task(Lineage(gaps=(gap,)), self.task.settings)

    def _trusts_plans(self, step: Step) -> bool:
        """Whether planned SQL counts as written, though it was not seen running."""
        if step != "complete":
            return step == "start"
        if self.task.is_unit_test and self._journal is None:
            return True
        if getattr(self.task.instance, "state", None) == "skipped":
            return False
        # It may have run in another process, or through an API.
        return not (self._captures and self._had_start and operators.is_stock(self.task.operator, "execute"))
