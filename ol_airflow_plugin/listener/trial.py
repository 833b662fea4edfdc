"""The DAG run around `airflow dags test` or `airflow tasks test`, which has no start hook and may have no end."""

from __future__ import annotations

from collections.abc import Sequence
from types import SimpleNamespace
from typing import Any

from ol_airflow_plugin import policy
from ol_airflow_plugin.config import Settings
from ol_airflow_plugin.listener import describe, outlet, server
from ol_airflow_plugin.listener.airflow_facets import plain
from ol_airflow_plugin.listener.describe import COMPLETED, FAILED
from ol_airflow_plugin.listener.identity import forget_test, identify_dag_run


class Trial:
    def __init__(self, dag_run: Any, dag: Any, settings: Settings) -> None:
        identity = identify_dag_run(dag_run, settings)
        # `tasks test` deletes its DAG run before we are done with it.
        self._key = SimpleNamespace(dag_id=dag_run.dag_id, run_id=dag_run.run_id)
        self._outlet = outlet.for_run(identity, settings)
        self._start = describe.dag_run_start(identity, dag_run, dag, settings)
        self._is_reported = policy.dag_is_reported(settings, dag_run.dag_id, dag)
        self._tried: dict[tuple[str, int], Any] = {}
        if self._is_reported:
            self._outlet.record(server.with_structure(self._start, dag, settings))

    def is_of(self, dag_run: Any) -> bool:
        return bool((dag_run.dag_id, dag_run.run_id) == (self._key.dag_id, self._key.run_id))

    def add(self, ti: Any) -> None:
        self._tried[ti.task_id, ti.map_index] = ti

    def close(self, state: str | None = None, rows: Sequence[Any] = ()) -> None:
        """Without a DAG-run hook to give `state` and `rows`, the tasks that were tried decide."""
        rows = rows or [
            SimpleNamespace(task_id=ti.task_id, state=plain(ti.state), duration=None)
            for ti in self._tried.values()
        ]
        state = state or ("success" if all(row.state in ("success", "skipped") for row in rows) else "failed")
        outcome = COMPLETED if state == "success" else FAILED
        if self._is_reported:
            self._outlet.record(
                server.dag_run_end(self._start, SimpleNamespace(state=state), rows, outcome, None)
            )
        forget_test(self._key)
        self._outlet.finish()
