"""Sees the changes from the UI and the REST API for which Airflow calls no listener.

These are clears on every version, and marks on Airflow 2. SQLAlchemy's public events show them. Each is
reported just before its own transaction commits; one that is missed is closed when the DAG run ends.
"""

from __future__ import annotations

import sys
from collections.abc import Callable
from typing import Any

from ol_airflow_plugin.guard import guarded
from ol_airflow_plugin.listener import host
from ol_airflow_plugin.listener.airflow_facets import plain

_PENDING = "ol_airflow_plugin.pending"
_STATE_BEFORE = "_openlineage_state_before"

# The scheduler and tasks change these states too, and have hooks for it.
active = True


def watch() -> None:
    """Where Airflow's models are not loaded, the process has no database, and nothing is imported."""
    if "airflow.models.taskinstance" not in sys.modules:
        return
    from airflow.models.dagrun import DagRun
    from airflow.models.taskinstance import TaskInstance
    from sqlalchemy import event

    watched: list[tuple[Any, Callable[..., None]]] = [(TaskInstance.state, _task_state_set)]
    if host.AIRFLOW_2:
        watched.append((DagRun._state, _dag_run_state_set))
    for attribute, listener in watched:
        if not event.contains(attribute, "set", listener):
            event.listen(attribute, "set", listener)


def state_before(ti: Any) -> str:
    """The state that a mark has just replaced."""
    return str(vars(ti).get(_STATE_BEFORE))


def _task_state_set(ti: Any, new: Any, old: Any, _initiator: Any) -> None:
    if not active or not isinstance(old, str) or old == new:
        return
    with guarded("noticing a task's change of state"):
        from ol_airflow_plugin.listener import server, verdicts

        new, old = plain(new), plain(old)
        vars(ti)[_STATE_BEFORE] = old
        if old not in verdicts.ACTIVE_STATES:
            return
        if new in (None, "restarting"):
            verdict = verdicts.CLEARED
        elif new in ("success", "failed", "skipped") and _in_airflow_2_request():
            verdict = verdicts.marked(new)
        else:
            return
        _before_commit(ti, lambda: server.try_ended(ti, verdict, host.settings(), old))


def _dag_run_state_set(dag_run: Any, new: Any, old: Any, _initiator: Any) -> None:
    if active and old == "running" and new in ("success", "failed") and _in_airflow_2_request():
        with guarded("noticing a DAG run's change of state"):
            from ol_airflow_plugin.listener import server

            message = f"The DAG run was manually marked {plain(new)}."
            _before_commit(dag_run, lambda: server.dag_run_ended(dag_run, message, host.settings()))


def _in_airflow_2_request() -> bool:
    return host.AIRFLOW_2 and "flask" in sys.modules and bool(sys.modules["flask"].has_request_context())


def _before_commit(instance: Any, report: Callable[[], None]) -> None:
    from sqlalchemy import event
    from sqlalchemy.orm import object_session

    session = object_session(instance)
    if session is None:
        return
    if _PENDING not in session.info:
        event.listen(session, "before_commit", _report_pending)
        event.listen(session, "after_transaction_end", _forget_pending)
    session.info.setdefault(_PENDING, []).append(report)


def _report_pending(session: Any) -> None:
    pending = session.info[_PENDING]
    if pending and not session.in_nested_transaction():
        session.flush()  # The commit would do it next, and an error here is Airflow's own.
        while pending:
            with guarded("reporting a change from outside"):
                pending.pop(0)()


def _forget_pending(session: Any, transaction: Any) -> None:
    if transaction.parent is None:
        session.info[_PENDING].clear()
