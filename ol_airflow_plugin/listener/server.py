"""DAG runs, and the tries that no task process closes, seen from the scheduler or the API server."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from datetime import datetime, timedelta, timezone
from typing import Any

from ol_airflow_plugin import policy
from ol_airflow_plugin.config import Settings
from ol_airflow_plugin.extractors.streaming import interval_of
from ol_airflow_plugin.guard import guarded
from ol_airflow_plugin.listener import airflow_facets, describe, host, ledger, outlet, verdicts
from ol_airflow_plugin.listener.airflow_facets import plain
from ol_airflow_plugin.listener.describe import CANCELLED, COMPLETED, FAILED, Outcome
from ol_airflow_plugin.listener.identity import identify_dag_run, is_made_by_test
from ol_airflow_plugin.listener.ledger import CLOSED, STARTED, Ledger, Pass, Try
from ol_airflow_plugin.listener.verdicts import Verdict
from ol_airflow_plugin.model import Gap, Lineage, RunRef, Transition
from ol_airflow_plugin.naming import DagPass, task_job_name

_JUST_ENDED = timedelta(minutes=1)


class DagRunReport:
    """One pass of a DAG run, for the length of one hook."""

    def __init__(self, book: Ledger, dag_pass: Pass, dag_run: Any, dag: Any, settings: Settings) -> None:
        self._book, self._pass, self._dag_run, self._dag, self._settings = (
            book,
            dag_pass,
            dag_run,
            dag,
            settings,
        )
        self._identity = identify_dag_run(dag_run, settings, dag_pass.started)
        self._outlet = outlet.for_run(self._identity, settings)
        self._is_reported = policy.dag_is_reported(settings, dag_run.dag_id, dag)

    def open(self) -> None:
        start = with_structure(self._start(), self._dag, self._settings) if self._is_reported else None
        self._book.note(STARTED, self._pass)  # First, as without the note the run's end sends its START.
        if start:
            self._outlet.record(start)

    def close(self, outcome: Outcome, reason: str | None, cut_short: bool) -> None:
        rows = self._book.task_instances()
        tries = self._book.tries(self._pass, rows)
        for found, verdict in verdicts.left_open(self._book, self._pass, tries, cut_short):
            self.close_try(found, verdict)
        if self._is_reported:
            self._outlet.record(dag_run_end(self._start(), self._dag_run, rows, outcome, reason))
        self._book.note(CLOSED, self._pass)

    def close_try(self, found: Try, verdict: Verdict, operator: Any = None) -> None:
        row, settings = found.row, self._settings
        if operator is None and self._dag is not None:
            operator = self._dag.task_dict.get(row.task_id)
        controls = policy.task_controls(settings, self._dag_run.dag_id, row.task_id, operator, self._dag)
        if not controls.emit:
            return
        identity = self._identity.of_try(row.task_id, row.try_number, row.map_index)
        start = describe.task_start(identity, row, operator, self._dag_run, settings, controls)
        start = replace(start, streaming_interval=operator and interval_of(operator, settings))
        at = plain(row.end_date) if verdict.outcome is not CANCELLED else None
        if verdict.outcome is FAILED and verdicts.never_started(self._book, self._pass, found, operator):
            self._outlet.record(replace(start, at=at or start.at))
        error = verdict.error or verdict.reason if verdict.outcome is FAILED else None
        end = describe.ended(start, verdict.outcome, error, at, reportedBy="server", note=verdict.reason)
        gap = Gap("task", f"{verdict.reason} Only the task's own process knows what it read and wrote.")
        self._outlet.record(end, Lineage(gaps=(gap,)))
        self._book.note(CLOSED, self._pass, row)

    def _start(self) -> Transition:
        book = self._book
        known = {"actor": book.actor(self._dag_run)} if host.AIRFLOW_2 else book.version(self._dag_run)
        start = describe.dag_run_start(self._identity, self._dag_run, self._dag, self._settings, **known)
        if start.summary["trigger"] != "asset":
            return start
        producers = dict.fromkeys(map(self._producer, self._book.producers(self._dag_run)))
        return replace(start, depends_on=tuple(producers))

    def _producer(self, row: Any) -> RunRef:
        namespace = self._settings.namespace
        if (
            row.start_date is None or row.try_number is None
        ):  # Deleted or cleared since: only its job is known.
            return RunRef(namespace, task_job_name(row.source_dag_id, row.source_task_id), "")
        source = DagPass(namespace, row.source_dag_id, row.start_date)
        return source.task_run(row.source_task_id, row.try_number, row.map_index)


def with_structure(start: Transition, dag: Any, settings: Settings) -> Transition:
    def is_reported(task: Any) -> bool:
        return policy.task_controls(settings, dag.dag_id, task.task_id, task, dag).emit

    with guarded("describing a DAG's tasks"):
        if dag is not None:
            return replace(start, airflow_job_facets={"airflow": airflow_facets.structure(dag, is_reported)})
    return start


def dag_run_end(
    start: Transition, dag_run: Any, rows: Sequence[Any], outcome: Outcome, reason: str | None
) -> Transition:
    """`rows` are the run's task instances."""
    states = Counter(plain(row.state) or "none" for row in rows)
    failed = sorted({row.task_id for row in rows if row.state == "failed"})
    error = None
    if outcome is not COMPLETED:
        error = reason or (f"Failed tasks: {', '.join(failed)}" if failed else "The DAG run failed.")
    if failed and states["success"] and outcome is not CANCELLED:
        outcome = outcome._replace(word="partial_failure")
    # Of a mapped task's instances, a failed one has the last word.
    ordered = sorted(rows, key=lambda row: row.state == "failed")
    state = {
        "dagRunState": plain(dag_run.state),
        "tasksState": {row.task_id: plain(row.state) for row in ordered},
        "tasksDuration": {row.task_id: row.duration or 0.0 for row in ordered},
    }
    end = describe.ended(
        start, outcome, error, reportedBy="server", taskStates=dict(states), failedTasks=failed
    )
    return replace(end, airflow_run_facets={**start.airflow_run_facets, "airflowState": state})


def dag_run_started(dag_run: Any, settings: Settings) -> None:
    if not _is_ours(dag_run):
        return
    with ledger.opened(dag_run) as book:
        dag, latest = _dag_of(dag_run), book.latest_pass()
        if latest and latest.started == dag_run.start_date:
            return
        if latest and not latest.closed:
            reason = "The DAG run was started again before it had ended."
            DagRunReport(book, latest, dag_run, dag, settings).close(CANCELLED, reason, cut_short=True)
        DagRunReport(book, Pass(dag_run.start_date), dag_run, dag, settings).open()


def dag_run_ended(dag_run: Any, message: str, settings: Settings) -> None:
    state = plain(dag_run.state)
    # Marking a run calls the hook also when the run never started, or goes on for its teardown tasks.
    if not _is_ours(dag_run) or state not in ("success", "failed"):
        return
    with ledger.opened(dag_run) as book:
        dag_pass = book.pass_from(dag_run.start_date)
        if dag_pass.closed:
            return
        dag = _dag_of(dag_run)
        report = DagRunReport(book, dag_pass, dag_run, dag, settings)
        if dag_pass.first_row is None:  # It was created running, or began before the plugin was installed.
            if dag_run.end_date and datetime.now(timezone.utc) - dag_run.end_date > _JUST_ENDED:
                return
            report.open()
        if state == "failed" and _timed_out(dag_run, dag, message):
            report.close(CANCELLED, "The DAG run exceeded its dagrun_timeout.", cut_short=True)
        else:
            marked = "manually" in message
            reason = message if marked or "deadlock" in message else None
            report.close(COMPLETED if state == "success" else FAILED, reason, cut_short=marked)


def try_ended(ti: Any, verdict: Verdict, settings: Settings, state_before: str | None = None) -> None:
    """Close a try that the scheduler failed, or that was marked or cleared, unless it is closed already."""
    with ledger.opened(ti) as book:
        dag_run = book.dag_run()
        if dag_run is None or not _is_ours(dag_run):
            return
        dag_pass = book.pass_from(dag_run.start_date)
        found = book.one_try(dag_pass, ti)
        if verdicts.is_open(book, found, state_before):
            operator = getattr(ti, "task", None)
            dag = getattr(operator, "dag", None) or _dag_of(ti)
            DagRunReport(book, dag_pass, dag_run, dag, settings).close_try(found, verdict, operator)


def _is_ours(dag_run: Any) -> bool:
    """A test run is reported, if at all, by the process that runs it."""
    return dag_run.start_date is not None and not is_made_by_test(dag_run)


def _timed_out(dag_run: Any, dag: Any, message: str) -> bool:
    if message:
        return message == "timed_out"
    # Before Airflow 3.2 the hook gives no reason for a timeout.
    limit = getattr(dag, "dagrun_timeout", None)
    return bool(limit and datetime.now(timezone.utc) - dag_run.start_date > limit)


def _dag_of(instance: Any) -> Any:
    """The scheduler hands over the DAG with its runs; a web or API server may have to read it."""
    if (dag := vars(instance).get("dag")) is not None:
        return dag
    from airflow.models.serialized_dag import SerializedDagModel
    from sqlalchemy.orm import object_session

    with guarded("reading a DAG"):
        if session := object_session(instance):
            return SerializedDagModel.get_dag(instance.dag_id, session=session)
    return None
