import json
import subprocess
import sys
from types import SimpleNamespace

import pytest

from ol_airflow_plugin.config import Settings
from ol_airflow_plugin.explorer.mount import plugin_attributes
from tests.support.deployment import AIRFLOW_2

KEY = SimpleNamespace(dag_id="shop", task_id="etl.load", run_id="a b+00:00&x", map_index=3, try_number=2)
VIEW = "?dag=shop&dag_run=a%20b%2B00%3A00%26x&task=etl.load&map_index=3&try=2"


@pytest.fixture
def attributes(monkeypatch):
    def on(version, base_url="", **settings):
        conf = SimpleNamespace(get=lambda *key, fallback: {("api", "base_url"): base_url}[key])
        monkeypatch.setitem(sys.modules, "airflow", SimpleNamespace(__version__=version))
        monkeypatch.setitem(sys.modules, "airflow.configuration", SimpleNamespace(conf=conf))
        return plugin_attributes(Settings(**settings))

    return on


def link(attributes):
    [button] = attributes["global_operator_extra_links"]
    return button.get_link(None, ti_key=KEY)


@pytest.mark.parametrize("version", ["2.11.2", "3.0.6", "3.1.0"])
def test_without_a_login_cookie_only_the_link_is_added(attributes, version):
    assert list(attributes(version)) == ["global_operator_extra_links"]
    assert link(attributes(version)) == f"http://127.0.0.1:8642/{VIEW}"


@pytest.mark.parametrize(
    ("base_url", "path"), [("", ""), ("https://host.example/", ""), ("https://host.example/a/b/", "/a/b")]
)
def test_addresses_follow_the_base_url(attributes, base_url, path):
    added = attributes("3.3.2+vendor.1", base_url)
    assert link(added) == f"{path}/openlineage/{VIEW}"
    assert {view["href"].partition("?")[0] for view in added["external_views"]} == {f"{path}/openlineage/"}


@pytest.mark.parametrize("version", ["2.11.2", "3.3.2"])
def test_the_link_can_point_elsewhere(attributes, version):
    assert link(attributes(version, explorer_url="https://x.example/l/")) == f"https://x.example/l/{VIEW}"
    marquez = attributes(version, marquez_url="https://m.example/", namespace="eu/prod")
    assert link(marquez) == "https://m.example/lineage/job/eu%2Fprod/shop.etl.load"


def in_fresh_python(code):
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout.splitlines()[-1])


def test_mounting_imports_nothing_heavy():
    loaded = in_fresh_python("""
import json, sys, types
sys.modules["airflow"] = types.SimpleNamespace(__version__="3.3.2")
conf = types.SimpleNamespace(get=lambda *_, **__: "")
sys.modules["airflow.configuration"] = types.SimpleNamespace(conf=conf)
from ol_airflow_plugin.config import Settings
from ol_airflow_plugin.explorer.mount import plugin_attributes
assert plugin_attributes(Settings())["fastapi_apps"]
print(json.dumps(list(sys.modules)))
""")
    assert not {"fastapi", "starlette", "sqlalchemy", "ol_airflow_plugin.store"} & set(loaded)


@pytest.mark.slow
@pytest.mark.skipif(not AIRFLOW_2, reason="on Airflow 3, a browser follows the link in test_in_airflow.py")
def test_airflow_2_offers_the_link_on_a_serialized_task():
    url = in_fresh_python("""
import json, types
from airflow import DAG
from airflow.models.taskinstancekey import TaskInstanceKey
from airflow.operators.empty import EmptyOperator
from airflow.serialization.serialized_objects import SerializedDAG
with DAG("shop", schedule=None) as dag:
    EmptyOperator(task_id="load")
task = SerializedDAG.from_dict(SerializedDAG.to_dict(dag)).get_task("load")
instance = types.SimpleNamespace(key=TaskInstanceKey("shop", "load", "day1", 1))
print(json.dumps(task.get_extra_links(instance, "Open in explorer")))
""")
    assert url == "http://127.0.0.1:8642/?dag=shop&dag_run=day1&task=load&try=1"
