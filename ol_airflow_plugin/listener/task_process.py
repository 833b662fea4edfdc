"""One try of a task, seen from the process that runs it."""

from __future__ import annotations

import json
import os
import threading
from dataclasses import replace
from typing import TYPE_CHECKING, Any

from ol_airflow_plugin import codec
from ol_airflow_plugin.config import Settings
from ol_airflow_plugin.extractors.base import Task
from ol_airflow_plugin.extractors.session import TaskLineage
from ol_airflow_plugin.guard import guarded
from ol_airflow_plugin.listener import describe, handover, host, notes, outlet, supervisor
from ol_airflow_plugin.listener.airflow_facets import plain
from ol_airflow_plugin.listener.describe import CANCELLED, FAILED, OUTCOME_OF_STATE, Outcome
from ol_airflow_plugin.listener.identity import Identity, dag_run_of
from ol_airflow_plugin.model import Gap, Lineage
from ol_airflow_plugin.policy import Controls
from ol_airflow_plugin.redact import redact_lineage

if TYPE_CHECKING:
    from ol_airflow_plugin.listener.ledger import Try

_PAUSED = frozenset({"deferred", "up_for_reschedule", "awaiting_input"})
_MAX_NOTE_BYTES = 60_000  # The least that XCom holds, on MySQL.
_NEVER_RAN = Lineage(gaps=(Gap("task", "It ended before its code ran, so nothing was read or written."),))
_NEVER_RESUMED = Gap("task", "It ended before its code resumed. Only what it did before its pause is known.")


class TaskTry:
    def __init__(self, ti: Any, identity: Identity, settings: Settings, controls: Controls) -> None:
        self.ti, self.identity, self.pid = ti, identity, os.getpid()
        self.outlet = outlet.for_run(identity, settings)
        self._task = Task(ti.task, ti, settings, controls)
        self._start = describe.task_start(identity, ti, ti.task, dag_run_of(ti), settings, controls)
        self._session: TaskLineage | None = None
        self._at_start = outlet.NO_LINEAGE
        # RUNNING events come from a thread, and none may follow the end.
        self._progress_lock = threading.Lock()
        self._has_ended = False

    def begin(self, resumed: bool) -> None:
        """The task's code is about to run. `resumed`: an earlier call in this process began the same try."""
        with guarded("restoring notes"):
            notes.restore_cleared(self.ti)
        if self._task.settings.export_parent:
            with guarded("handing the parent run on"):
                conf, is_sent = dag_run_of(self.ti).conf, not isinstance(self.outlet, outlet.Preview)
                handover.hand_over(self.identity, self._task.operator, conf, is_sent=is_sent)
        has_started = resumed or self._started_earlier()
        self._session = session = TaskLineage(self._task, self._report_progress)
        self._start = replace(self._start, streaming_interval=session.streaming_interval)
        if has_started:
            if known := self._known_before_pause():
                session.carry_over(known)
            self._at_start = session.start()
            return
        with self.outlet.hold(self._start, outlet.NO_LINEAGE) as held:
            self._at_start = session.start()
            if self._at_start != outlet.NO_LINEAGE:
                held.replace(self._start, self._at_start)

    def end(self, state: str, error: Any = None) -> None:
        """The task's own view is that it ended in `state`."""
        with self._progress_lock:
            self._has_ended = True
        handover.take_back()
        lineage = self._session.known() if self._session else self._without_its_code()
        outcome: Outcome | None = OUTCOME_OF_STATE[state]
        with guarded("asking Airflow for the recorded state"):  # When in doubt, close.
            outcome = self._true_outcome(state, error)
        if outcome is None:
            if self._session:
                self._session.close()
            return
        end = describe.ended(self._start, outcome, error if outcome is FAILED else None, reportedBy="task")
        with self.outlet.hold(end, lineage) as held:
            if self._needs_note(state):
                with guarded("noting that the try is closed"):
                    notes.write(self.ti, notes.closed_key(self.ti.try_number), "closed")
            if host.AIRFLOW_2 and state == "failed" and not self.identity.is_test:
                with guarded("noting that the DAG stops here"):
                    self._note_fail_stop()
            if self._session:
                lineage = self._session.finish("complete" if state == "success" else "failure")
            held.replace(end, lineage)

    def settle(self) -> None:
        """The process is ending and no closing hook came: a pause, a stop from outside, or an older skip."""
        state = plain(self.ti.state)
        if state in OUTCOME_OF_STATE and (state == "skipped" or self.identity.is_test):
            self.end(state)
            return
        handover.take_back()
        if self._session is None:
            return
        if state not in _PAUSED or supervisor.outcome_refused:
            self._session.close()
        elif (known := self._session.pause()) != self._at_start:
            self._report_progress(known)
            note = json.dumps(codec.to_data(redact_lineage(replace(known, sql=()), self._task.settings)))
            if len(note) <= _MAX_NOTE_BYTES:
                notes.write(self.ti, self._known_key, note)

    @property
    def _known_key(self) -> str:
        return notes.known_key(self.identity.run.run_id)

    def _known_before_pause(self) -> Lineage | None:
        with guarded("recalling what was known before the pause"):
            if known := notes.read(self.ti, self._known_key):
                return codec.lineage_from(json.loads(known))
        return None

    def _without_its_code(self) -> Lineage:
        """The lineage of a try that a template or `pre_execute` ended. Its START is sent if that is still due."""
        has_started = False
        with guarded("looking for an earlier start"):
            if host.AIRFLOW_2 and not self.identity.is_test:  # It has forgotten `next_method` by now.
                has_started = self._in_ledger().events.count("running") > 1
            else:
                has_started = self._started_earlier()
        if not has_started:
            self.outlet.record(self._start)
            return _NEVER_RAN
        known = self._known_before_pause() or outlet.NO_LINEAGE
        return replace(known, gaps=(*known.gaps, _NEVER_RESUMED))

    def _report_progress(self, lineage: Lineage) -> None:
        with self._progress_lock, guarded("recording progress"):
            if not self._has_ended:
                self.outlet.record(replace(self._start, type="RUNNING", at=describe.now()), lineage)

    def _started_earlier(self) -> bool:
        """Whether another process sent this try's START, before a deferral or at a sensor's first poke."""
        operator = self._task.operator
        context = getattr(self.ti, "_ti_context_from_server", self.ti)
        # A task that starts from its trigger may come to a worker for the first time when it resumes.
        is_first_visit = getattr(operator, "start_from_trigger", False) and self._note_visit()
        if context.next_method:
            return not is_first_visit
        if self.identity.is_test or not getattr(operator, "reschedule", False):
            return False
        if not host.AIRFLOW_2:
            return bool(context.task_reschedule_count)
        from ol_airflow_plugin.listener import ledger

        with guarded("looking for earlier pokes"), ledger.opened(self.ti) as book:
            return book.has_poked(self.ti)
        return False

    def _note_visit(self) -> bool:
        """Whether no process has left this note before."""
        key = notes.started_key(self.identity.run.run_id)
        with guarded("noting that the try has started"):
            if notes.read(self.ti, key):
                return False
            notes.write(self.ti, key, "started")
        return True

    def _note_fail_stop(self) -> None:
        """Airflow 2 records nowhere why it stops the other tasks, and its scheduler does not know the setting."""
        if self._task.operator.dag.fail_stop:
            from ol_airflow_plugin.listener import ledger

            with ledger.opened(self.ti) as book:
                book.note(ledger.STOPS_OTHERS, ledger.Pass(self.identity.dag_pass.started), self.ti)

    def _in_ledger(self) -> Try:
        from ol_airflow_plugin.listener import ledger

        with ledger.opened(self.ti) as book:
            return book.one_try(book.pass_from(self.identity.dag_pass.started), self.ti)

    def _true_outcome(self, state: str, error: Any) -> Outcome | None:
        """None when someone else decided the outcome. Then the server side closes the try."""
        own = OUTCOME_OF_STATE[state]
        if self.identity.is_test:
            return own
        if not host.AIRFLOW_2:
            if state in supervisor.SENT_AT_ONCE:
                return None if supervisor.outcome_refused else own
            return own if supervisor.recorded_state(self.ti) == "running" else None
        from ol_airflow_plugin.listener.ledger import CLOSED

        found = self._in_ledger()
        if CLOSED in found.events or (state == "skipped" and state not in found.events):
            return None
        # A clear archives the try and then signals it. A retry archives it too, but sends no signal.
        was_cleared = found.archived and type(error).__name__ == "AirflowTaskTerminated"
        return CANCELLED if was_cleared else own

    def _needs_note(self, state: str) -> bool:
        """Whether Airflow's own records would leave the server unable to tell this end from a crash or a stop."""
        if host.AIRFLOW_2 or self.identity.is_test:
            return False
        return state == "failed" or (state == "skipped" and host.VERSION < (3, 2))
