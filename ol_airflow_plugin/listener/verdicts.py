"""Decides from the ledger which tries are still open, and what their outcome was."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from ol_airflow_plugin.listener.airflow_facets import plain
from ol_airflow_plugin.listener.describe import CANCELLED, FAILED, OUTCOME_OF_STATE, Outcome
from ol_airflow_plugin.listener.host import AIRFLOW_2, VERSION
from ol_airflow_plugin.listener.ledger import CLOSED, LOGS_STATES, STOPS_OTHERS, Ledger, Pass, Try

ACTIVE_STATES = frozenset({"running", "deferred", "up_for_reschedule", "awaiting_input"})

# Airflow writes these `log` rows only on the task's own word, which a closing hook follows.
_OWN_ENDS = frozenset({"success", "skipped", "up_for_retry"})
_FAIL_FAST = frozenset({"fail task", "skip task"})


@dataclass(frozen=True)
class Verdict:
    outcome: Outcome
    reason: str
    error: str | None = None


CLEARED = Verdict(CANCELLED, "The try was cleared before it had ended.")
CRASHED = Verdict(FAILED, "The task's process ended without reporting an outcome.")


def marked(state: str) -> Verdict:
    return Verdict(OUTCOME_OF_STATE[state], f"The try was marked {state} from outside.")


def failed_by_scheduler(message: str) -> Verdict:
    if "state attribute is restarting" in message:
        return CLEARED
    return Verdict(FAILED, "The scheduler failed the try: its process or its worker was lost.", message)


def is_open(book: Ledger, found: Try, state_before: str | None) -> bool:
    """For a try that has just been ended. `state_before` is None when the scheduler ended it."""
    if _reported(found):
        return False
    if state_before is not None:
        # Only a try at work is ended by a mark or a clear. One that had failed already keeps that outcome.
        if "failed" in found.events:
            return False
        if not ("running" in found.events if LOGS_STATES else state_before in ACTIVE_STATES):
            return False
    return not book.closed_by_task(found.row)


def left_open(
    book: Ledger, dag_pass: Pass, tries: Sequence[Try], cut_short: bool
) -> Iterator[tuple[Try, Verdict]]:
    """The tries of an ending DAG run that began and that no hook has closed."""
    earlier_starts = {
        (found.row.task_id, found.row.map_index, found.row.start_date) for found in tries if found.archived
    }
    fail_stop = any(STOPS_OTHERS in found.events for found in tries)
    for found in tries:
        row = found.row
        if _reported(found) or not _began(dag_pass, found):
            continue
        if AIRFLOW_2 and "failed" in found.events:  # There the row always comes with a hook.
            continue
        if not LOGS_STATES:
            inherited_start = (row.task_id, row.map_index, row.start_date) in earlier_starts
            if inherited_start or (row.state == "success" and not _was_deferred(row)):
                continue
        if row.state == "running" and not found.archived:  # Its process is still there to close it.
            continue
        if not book.closed_by_task(row):
            yield found, _verdict(found, cut_short, fail_stop)


def never_started(book: Ledger, dag_pass: Pass, found: Try, operator: Any) -> bool:
    """Whether the try failed before its process could send START."""
    if not _began(dag_pass, found):
        return True
    # Airflow 3 calls a try running before it reads the DAG file, and saves rendered fields just before our hook.
    has_templates = not AIRFLOW_2 and bool(getattr(operator, "template_fields", None))
    return has_templates and not book.has_rendered(found.row)


def _reported(found: Try) -> bool:
    return CLOSED in found.events or not _OWN_ENDS.isdisjoint(found.events)


def _began(dag_pass: Pass, found: Try) -> bool:
    if LOGS_STATES:
        return "running" in found.events
    return bool(found.row.hostname and found.row.start_date and found.row.start_date >= dag_pass.started)


def _was_deferred(row: Any) -> bool:
    """Whether the try ended while it waited for its trigger. Airflow 3.0 keeps `next_method` after a resume."""
    has_resumed = row.queued_dttm and row.start_date and row.queued_dttm > row.start_date
    return bool(row.next_method) and not (VERSION == (3, 0) and has_resumed)


def _verdict(found: Try, cut_short: bool, fail_stop: bool) -> Verdict:
    state = plain(found.row.state)
    if "failed" in found.events:
        return CRASHED
    # Airflow 2 fails the tries that are running, and skips those that wait.
    stopped = state == "skipped" or (state == "failed" and found.events[-1:] == ["running"])
    if _FAIL_FAST.intersection(found.events) or (fail_stop and stopped and not found.archived):
        return Verdict(CANCELLED, "Another task failed, and the DAG stops at its first failure.")
    if state not in OUTCOME_OF_STATE or (state == "skipped" and cut_short):
        return Verdict(CANCELLED, "The DAG run ended before the try did.")
    # Airflow archives a try that was cut off as failed.
    if found.archived and state == "failed" and found.events[-1:] != ["deferred"]:
        return CLEARED
    if state == "failed" and not LOGS_STATES and not _was_deferred(found.row):
        return CRASHED
    return Verdict(
        OUTCOME_OF_STATE[state], f"The try was set to {state} outside its process: by its trigger, or a mark."
    )
