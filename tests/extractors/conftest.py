import os
import threading

import psutil
import pytest

from ol_airflow_plugin.config import Settings
from ol_airflow_plugin.extractors import registration
from ol_airflow_plugin.extractors.base import Task
from ol_airflow_plugin.extractors.session import TaskLineage
from ol_airflow_plugin.policy import Controls
from tests.support.deployment import AIRFLOW_2

# These never touch Airflow, so one version is enough.
collect_ignore = (
    ["test_isolation.py", "test_names.py", "test_registry.py", "test_runtime.py"] if AIRFLOW_2 else []
)


@pytest.fixture
def begin(tmp_path, monkeypatch):
    """`begin(operator, **settings)` is a try in this process. `running` collects its RUNNING events."""
    sessions = []
    threads, children = set(threading.enumerate()), set(psutil.Process().children())

    def make(operator, controls=None, **settings):
        running = []
        chosen = Settings(**{"spool_dir": str(tmp_path / "state"), "extraction_timeout": 60, **settings})
        session = TaskLineage(Task(operator, object(), chosen, controls or Controls()), running.append)
        session.running = running
        sessions.append(session)
        return session

    monkeypatch.setattr(registration, "_decorated", {})
    yield make
    for session in reversed(sessions):
        session.close()
    assert set(threading.enumerate()) <= threads
    assert set(psutil.Process().children()) <= children


@pytest.fixture
def forks(monkeypatch):
    """One entry for each fork of this process."""
    made, fork = [], os.fork
    monkeypatch.setattr(os, "fork", lambda: made.append(1) or fork())
    return made


@pytest.fixture
def module(tmp_path, monkeypatch):
    """`module(name, text)` makes a module importable."""
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr("sys.dont_write_bytecode", True)
    header = "from ol_airflow_plugin import Extractor, Lineage\n"
    return lambda name, text: (tmp_path / f"{name}.py").write_text(header + text)
