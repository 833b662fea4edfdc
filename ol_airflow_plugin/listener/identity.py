"""The ids of a DAG run and of its tries, the same in every process that sees them."""

from __future__ import annotations

from datetime import datetime, timezone
from typing import Any, NamedTuple

from ol_airflow_plugin.config import Settings
from ol_airflow_plugin.listener import host, parents
from ol_airflow_plugin.model import RunRef
from ol_airflow_plugin.naming import DagPass

# A test run's start date is its logical date, which two tests can share. Each gets an instant of its own.
_test_instants: dict[tuple[str, str], datetime] = {}


class Identity(NamedTuple):
    run: RunRef
    parent: RunRef | None
    root: RunRef
    dag_pass: DagPass
    is_test: bool

    def of_try(self, task_id: str, try_number: int, map_index: int) -> Identity:
        """From a DAG run's identity, that of a try in it."""
        run = self.dag_pass.task_run(task_id, try_number, map_index)
        return Identity(run, self.run, self.root, self.dag_pass, self.is_test)


def identify(ti: Any, settings: Settings | None = None) -> Identity:
    dag_identity = identify_dag_run(dag_run_of(ti), settings or host.settings())
    return dag_identity.of_try(ti.task_id, ti.try_number, map_index_of(ti))


def identify_dag_run(dag_run: Any, settings: Settings, started: datetime | None = None) -> Identity:
    key = (dag_run.dag_id, dag_run.run_id)
    is_test = key in _test_instants or is_made_by_test(dag_run) or host.in_test_command()
    if is_test:
        started = _test_instants.setdefault(key, datetime.now(timezone.utc))
    # Without a start date the run has not begun, and only a preview of a template asks.
    started = started or dag_run.start_date or getattr(dag_run, "run_after", None) or dag_run.logical_date
    dag_pass = DagPass(settings.namespace, dag_run.dag_id, started)
    run = dag_pass.run
    parent, root = parents.inherited(dag_run.conf)
    return Identity(run, parent, root or run, dag_pass, is_test)


def is_made_by_test(dag_run: Any) -> bool:
    """A live scheduler takes part in the test run of a DAG that is not paused."""
    if dag_run.run_id.startswith("__airflow_temporary_run_"):
        return True
    if hasattr(dag_run, "triggering_user_name"):
        # The name stays when the run is cleared, and then the scheduler runs it for real.
        return dag_run.triggering_user_name == "dag_test" and not dag_run.clear_number
    # Before Airflow 3.1 the only sign is a manual run that starts on its logical date to the microsecond.
    logical_date = dag_run.execution_date if host.AIRFLOW_2 else dag_run.logical_date
    return dag_run.run_type == "manual" and logical_date is not None and dag_run.start_date == logical_date


def forget_test(dag_run: Any) -> None:
    _test_instants.pop((dag_run.dag_id, dag_run.run_id), None)


def dag_run_of(ti: Any) -> Any:
    if (context := getattr(ti, "_ti_context_from_server", None)) is not None:
        return context.dag_run
    # `get_dagrun` commits the session that Airflow is using, even when it has nothing to look up.
    return vars(ti).get("dag_run") or ti.get_dagrun()


def map_index_of(ti: Any) -> int:
    return -1 if ti.map_index is None else int(ti.map_index)
