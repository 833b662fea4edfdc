"""Runs the example DAGs on a real Airflow, and reports each task as it ends."""

from __future__ import annotations

import fcntl
import json
import socket
import sqlite3
from collections.abc import Callable
from contextlib import closing, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ol_airflow_plugin.demo import DemoError
from ol_airflow_plugin.demo import home as demo_home
from ol_airflow_plugin.demo.home import AIRFLOW_2, HOST
from ol_airflow_plugin.demo.processes import Processes
from ol_airflow_plugin.model import END_TYPES

_FLUSH_SECONDS = "20"


@dataclass(frozen=True)
class Result:
    task_states: dict[str, str]
    delivered: bool


def run(home: Path, say: Callable[[str], None]) -> Result:
    demo_home.prepare(home)
    with demo_home.lock_file(home).open() as lock:
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise DemoError(f"another demo is running in {home}") from None
        demo_home.fill(home)
        port = _free_port()
        processes = Processes(home, demo_home.environment(home, port))
        try:
            return _run_dags(home, port, processes, say)
        finally:
            processes.stop()
            say("Airflow has stopped")


def _run_dags(home: Path, port: int, processes: Processes, say: Callable[[str], None]) -> Result:
    say("Creating Airflow's database")
    processes.run("db", "migrate")
    if not AIRFLOW_2:  # Only the API that tasks need: the demo opens no page that lacks a login.
        processes.serve("api-server", "--apps", "execution", "-H", HOST, "-p", str(port), "-w", "1")
    say("Reading the example DAGs")
    processes.run("trigger", module="ol_airflow_plugin.demo.trigger")
    for name, trace in _rows(home, "SELECT filename, stacktrace FROM import_error"):
        raise DemoError(f"{name} does not load", *trace.splitlines()[-5:])
    dag_ids = [dag_id for (dag_id,) in _rows(home, "SELECT dag_id FROM dag ORDER BY dag_id")]
    if not AIRFLOW_2:
        processes.wait("the API server", lambda: _listens(port))
    say(f"Starting the scheduler, which runs {', '.join(dag_ids)}")
    processes.serve("scheduler", "--skip-serve-logs")
    states: dict[str, str] = {}

    def all_ended() -> bool:
        ended = _rows(home, "SELECT 1 FROM dag_run WHERE state IN ('success', 'failed')")
        query = (
            "SELECT dag_id || '.' || task_id, state FROM task_instance WHERE state IN ({}) ORDER BY end_date"
        )
        for task, state in _rows(home, query.format("'success', 'failed', 'skipped', 'upstream_failed'")):
            if task not in states:
                states[task] = state
                say(f"  {state:<8} {task}")
        return len(ended) == len(dag_ids)

    processes.wait("the DAG runs to end", all_ended)
    say("Waiting for the last events")
    # A task's closing hook can come after the end of its DAG run.
    processes.wait("the end events", lambda: _all_closed(home / demo_home.EVENTS_FILE, len(dag_ids)))
    flush = ("flush", "--timeout", _FLUSH_SECONDS)
    return Result(states, delivered=processes.run(*flush, module="ol_airflow_plugin.cli", check=False))


def _all_closed(events_file: Path, dag_runs: int) -> bool:
    lines = events_file.read_bytes().split(b"\n")[:-1] if events_file.exists() else []
    last = {event["run"]["runId"]: event for event in map(json.loads, filter(None, lines))}
    dags = sum(event["job"]["facets"]["jobType"]["jobType"] == "DAG" for event in last.values())
    return dags == dag_runs and all(event["eventType"] in END_TYPES for event in last.values())


def _rows(home: Path, query: str) -> list[Any]:
    with closing(sqlite3.connect(home / "airflow.db", timeout=60)) as database:
        return database.execute(query).fetchall()


def _free_port() -> int:
    with socket.socket() as candidate:
        candidate.bind((HOST, 0))
        return int(candidate.getsockname()[1])


def _listens(port: int) -> bool:
    with suppress(OSError), socket.create_connection((HOST, port), timeout=1):
        return True
    return False
