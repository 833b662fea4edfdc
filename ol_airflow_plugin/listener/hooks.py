"""Airflow's listener hooks. Each only decides whose business the call is: the task's or the server's.

No hook names `session`, which only Airflow 2 passes, and no argument has a default, which pluggy would honour.
"""

from __future__ import annotations

import atexit
import os
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

import pluggy

from ol_airflow_plugin import extractors, metrics, policy
from ol_airflow_plugin.config import Settings
from ol_airflow_plugin.guard import guarded, log
from ol_airflow_plugin.listener import host, outlet, outside_changes, supervisor
from ol_airflow_plugin.listener.airflow_facets import plain
from ol_airflow_plugin.listener.identity import dag_run_of, identify
from ol_airflow_plugin.listener.task_process import TaskTry

if TYPE_CHECKING:
    from ol_airflow_plugin.listener.trial import Trial

hookimpl = pluggy.HookimplMarker("airflow")


@contextmanager
def _hook(doing: str) -> Iterator[None]:
    began = time.perf_counter()
    with guarded(doing):
        yield
        metrics.timing("hook", time.perf_counter() - began)


class Listener:
    def __init__(self) -> None:
        self._try: TaskTry | None = None
        self._trial: Trial | None = None

    def __dir__(self) -> list[str]:
        """Only the hooks: every task registers its listeners anew, and pluggy inspects each name."""
        return [name for name in vars(Listener) if not name.startswith("_")]

    @hookimpl
    def on_starting(self, component: Any) -> None:
        outside_changes.active = False
        # A job has no type yet when it announces itself.
        if type(component).__name__ == "Job" and "scheduler" in sys.argv:
            with guarded("starting"):
                settings = _checked_settings()
                outlet.recorder(settings).prepare()
                if "Local" in host.conf().get("core", "executor"):  # Tasks will be forks of this process.
                    host.base_url()
                    metrics.enabled()
                    extractors.warm_up(settings)

    @hookimpl
    def before_stopping(self, component: Any) -> None:
        with _hook("ending a task's process"):
            self._settle()
            if self._trial and not host.in_test_command():
                self._end_trial()
            outlet.finish()

    @hookimpl
    def on_task_instance_running(self, task_instance: Any) -> None:
        with _hook("recording a task's start"):
            earlier = self._try and self._try.identity
            self._settle()
            self._try = self._enter(task_instance)
            if self._try:
                if not host.AIRFLOW_2 and not self._try.identity.is_test:
                    with guarded("watching the line to the supervisor"):
                        supervisor.watch_for_refusal()
                self._try.begin(resumed=earlier == self._try.identity)

    @hookimpl
    def on_task_instance_success(self, task_instance: Any) -> None:
        self._task_ended(task_instance, "success", None)

    @hookimpl
    def on_task_instance_skipped(self, task_instance: Any) -> None:
        self._task_ended(task_instance, "skipped", None)

    @hookimpl
    def on_task_instance_failed(self, task_instance: Any, error: Any) -> None:
        self._task_ended(task_instance, "failed", error)

    @hookimpl
    def on_dag_run_running(self, dag_run: Any) -> None:
        with _hook("recording a DAG run's start"):
            from ol_airflow_plugin.listener import server

            server.dag_run_started(dag_run, host.settings())

    @hookimpl
    def on_dag_run_success(self, dag_run: Any, msg: str) -> None:
        self._dag_run_ended(dag_run, msg)

    @hookimpl
    def on_dag_run_failed(self, dag_run: Any, msg: str) -> None:
        self._dag_run_ended(dag_run, msg)

    def _task_ended(self, ti: Any, state: str, error: Any) -> None:
        with _hook("recording a task's end"):
            current = self._try if self._try and self._try.pid == os.getpid() else None
            if current is None and not _runs_the_task(ti, state, error):
                _ended_on_server(ti, state, error)
                return
            if current is None or (current.ti.task_id, current.ti.map_index) != (ti.task_id, ti.map_index):
                self._settle()
                current = self._enter(ti) if state != "success" else None
            self._try = None
            if current:
                current.end("up_for_retry" if plain(ti.state) == "up_for_retry" else state, error)

    def _dag_run_ended(self, dag_run: Any, message: str | None) -> None:
        with _hook("recording a DAG run's end"):
            from ol_airflow_plugin.listener import ledger, server

            if not host.in_test_command():
                server.dag_run_ended(dag_run, message or "", host.settings())
                return
            self._settle()
            trial = self._trial_of(dag_run, dag_run.dag)
            self._trial = None
            with ledger.opened(dag_run) as book:
                trial.close(plain(dag_run.state), book.task_instances())

    def _enter(self, ti: Any) -> TaskTry | None:
        """The try that this process runs, if it is reported."""
        settings = _checked_settings()
        identity, dag = identify(ti, settings), getattr(ti.task, "dag", None)
        if identity.is_test:
            self._trial_of(dag_run_of(ti), dag).add(ti)
        controls = policy.task_controls(settings, ti.dag_id, ti.task_id, ti.task, dag)
        task_try = TaskTry(ti, identity, settings, controls) if controls.emit else None
        outlet.set_current(identity, task_try.outlet if task_try else None)
        return task_try

    def _settle(self) -> None:
        current, self._try = self._try, None
        if current and current.pid == os.getpid():
            with guarded("settling a task's try"):
                current.settle()

    def _trial_of(self, dag_run: Any, dag: Any) -> Trial:
        from ol_airflow_plugin.listener.trial import Trial

        if self._trial is None or not self._trial.is_of(dag_run):
            self._end_trial()
            self._trial = Trial(dag_run, dag, host.settings())
            atexit.unregister(self._end_trial)
            atexit.register(self._end_trial)
        return self._trial

    def _end_trial(self) -> None:
        with guarded("ending a test run"):
            self._settle()
            trial, self._trial = self._trial, None
            if trial:
                trial.close()


def _checked_settings() -> Settings:
    settings = host.settings()
    for problem in (*settings.problems, *policy.problems(settings)):
        log.warning("%s", problem)
    return settings


def _runs_the_task(ti: Any, state: str, error: Any) -> bool:
    if not host.AIRFLOW_2:
        return not host.is_orm(ti)
    # Airflow 2's DAG processor reports only failures, and as text.
    return state != "failed" or isinstance(error, BaseException) or host.in_test_command()


def _ended_on_server(ti: Any, state: str, error: Any) -> None:
    from ol_airflow_plugin.listener import server, verdicts

    if state == "failed" and "manually set" not in str(error):
        server.try_ended(ti, verdicts.failed_by_scheduler(str(error)), host.settings())
    else:
        server.try_ended(ti, verdicts.marked(state), host.settings(), outside_changes.state_before(ti))
