"""All that is known of one try's lineage, from its start to its end."""

from __future__ import annotations

import os
import threading
import time
from collections.abc import Callable, Iterable
from dataclasses import replace
from typing import TYPE_CHECKING, Any, Literal, TypeVar

from ol_airflow_plugin import runtime
from ol_airflow_plugin.config import Settings
from ol_airflow_plugin.extractors import registry
from ol_airflow_plugin.extractors.base import Source, Step, Task
from ol_airflow_plugin.extractors.gaps import gap_from, warn
from ol_airflow_plugin.extractors.running import Pulse
from ol_airflow_plugin.extractors.streaming import interval_of
from ol_airflow_plugin.model import Gap, Lineage

if TYPE_CHECKING:
    from ol_airflow_plugin.extractors.tally import Tally

T = TypeVar("T")

# The part of the time limit that is left for ending the children and merging.
_RESERVE, _LONGEST_RESERVE = 0.1, 0.3
_MOST_WARNINGS = 20


def current() -> TaskLineage | None:
    return runtime.active_session


def preview(operator: Any, settings: Settings) -> Lineage:
    """What a START event would say, without a task instance."""
    from ol_airflow_plugin.policy import task_controls

    dag = operator.get_dag()
    controls = task_controls(settings, operator.dag_id, operator.task_id, operator, dag)
    session = TaskLineage(Task(operator, None, settings, controls), lambda lineage: None)
    try:
        return session.start()
    finally:
        session.close()


class TaskLineage:
    """No method raises an Exception. In a process that the task forked, only `add` has any effect."""

    def __init__(self, task: Task, on_running: Callable[[Lineage], None]) -> None:
        self.task, self._on_running = task, on_running
        self.pid = os.getpid()
        self._lock = threading.RLock()
        self._said: dict[Source, Lineage] = {}
        self._added: Lineage | None = None
        self._spilled: Lineage | None = None
        self._earlier: Lineage | None = None
        self._tally: Tally | None = None
        self._gaps: dict[Gap, None] = {}
        self._warned: set[tuple[str, str]] = set()
        self._announced: set[tuple[str, tuple[str, str]]] = set()
        self._is_started = self._is_detached = self._is_closed = False

        self.sources, gaps = self._guarded("registry", registry.sources_for, task) or ([], [])
        self._gaps.update(dict.fromkeys(gaps))
        self.streaming_interval = self._guarded("streaming", interval_of, task.operator, task.settings)
        interval = self.streaming_interval or task.settings.running_interval
        self._pulse = Pulse(self._beat, task.settings.running_min_interval, interval)
        self._outer = runtime.active_session
        self._spill_folder = None
        if task.instance is not None:
            self._each(self.sources, "attach")
            self._spill_folder = runtime.spill_folder(os.environ.get(runtime.HANDBACK_VARIABLE, ""))
            runtime.active_session = self

    def start(self) -> Lineage:
        if self._is_live() and not self._is_started:
            self._extract(self.sources, "start", self._deadline())
            self._is_started = True
            if self.task.instance is not None:
                self._guarded("RUNNING event", self._pulse.begin)
        known = self._report()
        self._announced |= _keys(known)
        return known

    def finish(self, step: Literal["complete", "failure"]) -> Lineage:
        return self._end(self.sources, step)

    def pause(self) -> Lineage:
        return self._end([source for source in self.sources if source.observes], "complete")

    def close(self) -> None:
        """Let go of the task without a last step."""
        if os.getpid() == self.pid and not self._is_closed:
            self._detach(self._deadline())
            self._is_closed = True
            if runtime.active_session is self:
                runtime.active_session = self._outer if self._outer and self._outer._is_live() else None
            if self.task.instance is not None:
                self._each(self.sources, "close")

    def known(self) -> Lineage:
        if os.getpid() != self.pid:  # A thread that is gone may have held a lock at the fork.
            return Lineage()
        known = self._guarded("merging", self._merged) or Lineage()
        with self._lock:
            return replace(known, gaps=(*self._gaps, *known.gaps)) if self._gaps else known

    def add(self, lineage: Lineage) -> None:
        """Merge a contribution. A dataset that is new goes out in a RUNNING event."""
        if os.getpid() != self.pid:
            runtime.pass_to_task(lineage, self.task.settings)
        elif not self._is_closed:
            self._guarded("merging", self._add, lineage)

    def carry_over(self, earlier: Lineage) -> None:
        """What `pause()` returned in an earlier process of this try. Rows counted there and here add up."""
        self._earlier = earlier
        self._announced |= _keys(earlier)

    @property
    def tally(self) -> Tally:
        """What the task's code has reported."""
        if self._tally is None:
            from ol_airflow_plugin.extractors.tally import Tally

            with self._lock:
                self._tally = self._tally or Tally("current_run")
        return self._tally

    def discovered(self, side: str, key: tuple[str, str]) -> None:
        if self._is_started and (side, key) not in self._announced:
            self._guarded("RUNNING event", self._pulse.news)

    def _add(self, lineage: Lineage) -> None:
        from ol_airflow_plugin.extractors.merging import merge

        with self._lock:
            self._added = merge([lineage, self._added or Lineage()])
        for side, key in _keys(lineage):
            self.discovered(side, key)

    def _is_live(self) -> bool:
        return os.getpid() == self.pid and not self._is_detached

    def _deadline(self) -> float:
        limit = self.task.settings.extraction_timeout
        return time.monotonic() + limit - min(limit * _RESERVE, _LONGEST_RESERVE)

    def _end(self, sources: list[Source], step: Step) -> Lineage:
        if self._is_live():
            deadline = self._deadline()
            try:
                self._detach(deadline)
                self._extract(sources, step, deadline)
            finally:
                self.close()
        return self._report()

    def _detach(self, deadline: float) -> None:
        if not self._is_detached:
            self._is_detached = True
            try:
                self._pulse.stop((deadline - time.monotonic()) / 2)
            finally:
                if self.task.instance is not None:
                    self._each(reversed(self.sources), "detach")

    def _extract(self, sources: list[Source], step: Step, deadline: float) -> None:
        isolated = []
        for source in sources:
            placement = self._guarded(source.name, source.prepare, step)
            if placement == "inline":
                self._guarded(source.name, self._run_inline, source, step)
            elif placement == "isolated":
                isolated.append(source)
        if isolated:
            self._guarded("isolation", self._run_isolated, isolated, step, deadline)
        self._guarded("current_run", self._collect_spill)

    def _run_inline(self, source: Source, step: Step) -> None:
        for lineage in source.extract(step):
            self._said[source] = lineage

    def _run_isolated(self, sources: list[Source], step: Step, deadline: float) -> None:
        from ol_airflow_plugin.extractors import isolation

        isolation.run(sources, step, deadline, self._said.__setitem__, lambda _, gap: self._note(gap))

    def _collect_spill(self) -> None:
        if self._spill_folder and os.path.lexists(self._spill_folder):
            from ol_airflow_plugin.extractors import spill
            from ol_airflow_plugin.extractors.tally import Tally

            spill.collect(self._spill_folder, tally := Tally("current_run"))
            self._spilled = tally.lineage()

    def _beat(self, is_periodic: bool) -> bool:
        for source in self.sources:
            if lineage := self._guarded(source.name, source.poll):
                self._said[source] = lineage
        self._guarded("current_run", self._collect_spill)
        known = self.known()
        keys = _keys(known)
        if self._is_detached or not (is_periodic or keys - self._announced):
            return False
        self._announced |= keys
        self._on_running(known)
        return True

    def _merged(self) -> Lineage | None:
        if not (self._said or self._tally or self._added or self._spilled):
            return self._earlier
        from ol_airflow_plugin.extractors.merging import add_up, defer_to_analysis, merge
        from ol_airflow_plugin.extractors.shaping import one_spelling, shape

        settings = self.task.settings
        # The task's own process and its workers each count their own rows.
        own = shape(
            add_up([part for part in (self._tally and self._tally.lineage(), self._spilled) if part]),
            settings,
        )
        said = {
            source: shape(self._said[source], settings) for source in self.sources if source in self._said
        }
        analysed = merge([part for source, part in said.items() if part.sql and not source.defers_to_sql])
        parts = [
            defer_to_analysis(part, analysed) if source.defers_to_sql else part
            for source, part in said.items()
        ]
        known = merge([own, *parts, shape(self._added or Lineage(), settings)])
        if self._earlier is None:
            return one_spelling(known)
        # Only what watches the task's code counts anew in each process. An extractor repeats itself.
        counted = merge([own, *(part for source, part in said.items() if source.observes)])
        summed = add_up([counted, self._earlier])
        keys = _keys(counted)
        inputs, outputs = (
            tuple(dataset for dataset in getattr(summed, side) if (side, dataset.key) in keys)
            for side in ("inputs", "outputs")
        )
        return one_spelling(merge([Lineage(inputs, outputs), known, self._earlier]))

    def _report(self) -> Lineage:
        """What is known, with a warning in the task's log for each new gap."""
        known = self.known()
        for gap in known.gaps:
            if (gap.source, gap.cause) not in self._warned and len(self._warned) < _MOST_WARNINGS:
                self._warned.add((gap.source, gap.cause))
                warn(gap)
        return known

    def _each(self, sources: Iterable[Source], method: str) -> None:
        for source in sources:
            self._guarded(source.name, getattr(source, method))

    def _guarded(self, source: str, function: Callable[..., T], *arguments: Any) -> T | None:
        # Airflow's timeout and termination exceptions are no Exceptions, and pass.
        try:
            return function(*arguments)
        except Exception as error:
            self._note(gap_from(source, error))
            return None

    def _note(self, gap: Gap) -> None:
        with self._lock:
            if not any((gap.source, gap.cause) == (other.source, other.cause) for other in self._gaps):
                self._gaps[gap] = None


def _keys(lineage: Lineage) -> set[tuple[str, tuple[str, str]]]:
    return {(side, dataset.key) for side in ("inputs", "outputs") for dataset in getattr(lineage, side)}
