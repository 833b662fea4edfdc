import pytest

from tests.delivery.backend import Backend
from tests.delivery.rig import Rig
from tests.support.deployment import AIRFLOW_2

# These do not depend on Airflow's version, so one environment runs them.
collect_ignore = (
    ["test_crash.py", "test_lane.py", "test_sender.py", "test_transports.py"] if AIRFLOW_2 else []
)


@pytest.fixture
def backend():
    with Backend() as server:
        yield server


@pytest.fixture
def rig(tmp_path, monkeypatch):
    monkeypatch.setenv("AIRFLOW_HOME", str(tmp_path))
    with Rig(tmp_path) as made:
        yield made


@pytest.fixture
def kafka():
    confluent = pytest.importorskip("confluent_kafka")
    owner = confluent.Producer({"test.mock.num.brokers": 1, "log_level": 0})
    (broker,) = owner.list_topics(timeout=30).brokers.values()
    yield {"bootstrap.servers": f"{broker.host}:{broker.port}"}
    del owner
