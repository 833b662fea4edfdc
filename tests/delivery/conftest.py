import pytest

from tests.delivery.backend import Backend
from tests.delivery.rig import Rig


@pytest.fixture
def backend():
    with Backend() as server:
        yield server


@pytest.fixture
def rig(tmp_path, monkeypatch):
    monkeypatch.setenv("AIRFLOW_HOME", str(tmp_path))
    with Rig(tmp_path) as made:
        yield made
