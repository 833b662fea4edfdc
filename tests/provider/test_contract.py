"""The takeover rests on the provider's private names. This file runs on its oldest and its newest version."""

import json
import shutil
from types import SimpleNamespace

import pytest

from ol_airflow_plugin.macros import MACROS
from tests.provider import handed
from tests.provider.probing import HERE, probe
from tests.support.receiver import Receiver

pytestmark = pytest.mark.slow

ALL_MACROS = sorted(macro.__name__ for macro in MACROS)
OUTER = "https://control.example/nightly/01942500-0000-7000-8000-000000000001"

IMPORT = "from airflow.providers.openlineage.plugins import listener, macros, openlineage\n"
PLUGIN = "openlineage.OpenLineageProviderPlugin"
UNKNOWN_SHAPES = {
    "no_adapter": ("del listener.get_openlineage_listener().adapter", "no adapter.emit"),
    "other_emit": ("listener.get_openlineage_listener().adapter.emit = lambda a, b: 0", "no adapter.emit"),
    "no_singleton": ("listener.get_openlineage_listener = listener.OpenLineageListener", "one shared"),
    "second_listener": (f"{PLUGIN}.listeners.append(listener.OpenLineageListener())", "unknown listener"),
    "computed_listeners": (
        f"{PLUGIN}.listeners = property(lambda _: [listener.get_openlineage_listener()])",
        "no list of listeners",
    ),
    "no_macro": ("del macros.lineage_run_id", "lineage_run_id is not a plain function"),
}
UNTOUCHED = "result = macros.lineage_job_name.__code__.co_name"

MIGRATE = "from airflow.utils import db; db.upgradedb()"
TEST_RUN = """
import os, subprocess
from handover import dag
result = dag.test().state
os.rename("handed-reported.json", os.environ["CASE"] + "-handed.json")
subprocess.run(["ol-airflow", "flush"], check=True)
"""


@pytest.fixture(scope="module")
def probed(tmp_path_factory):
    home = tmp_path_factory.mktemp("probe")
    (home / "dags").mkdir()
    shutil.copy(HERE / "dags/handover.py", home / "dags")
    with Receiver() as first, Receiver() as second, Receiver() as silent:
        on = {"OPENLINEAGE_URL": silent.url}
        # In the home folder, this file configures the client but does not switch the provider on.
        lone_file = (
            "import pathlib; folder = pathlib.Path('.openlineage'); folder.mkdir()\n"
            f"(folder / 'openlineage.yml').write_text('transport: {{type: http, url: \"{second.url}\"}}')"
        )

        def test_run(case, before, **env):
            env = {**handed.ENV, "CASE": case, "OPENLINEAGE_SPOOL_DIR": str(home / case), **env}
            return {"env": env, "before": before, "after": TEST_RUN}

        sent = {"OPENLINEAGE_SEND_TEST_RUNS": "true", "OPENLINEAGE_HEADERS": "X-Team=sales"}
        cases = {
            "on": {"env": on},
            "no_transport": {},
            "disabled": {"env": {**on, "OPENLINEAGE_DISABLED": "true"}},
            "disabled_option": {"env": {**on, "AIRFLOW__OPENLINEAGE__DISABLED": "true"}},
            "disabled_our_way": {"env": {**on, "OPENLINEAGE_DISABLED": "yes"}},
            "broken": {"env": {**on, "AIRFLOW__OPENLINEAGE__EXTRACTORS": "json.JSONDecoder"}},
            "our_extractor": {"env": {**on, "OPENLINEAGE_EXTRACTORS": "ol_airflow_plugin.Extractor"}},
            **{
                name: {"env": on, "before": IMPORT + change, "after": UNTOUCHED}
                for name, (change, _) in UNKNOWN_SHAPES.items()
            },
            "migrate": {"after": MIGRATE},
            "unsent": test_run("unsent", "", **on),
            # Here the DAG file imports the provider before the plugins load; in the next case, after.
            "url": test_run(
                "url", "import handover", OPENLINEAGE_URL=first.url, OPENLINEAGE_PARENT_ID=OUTER, **sent
            ),
            "lone_file": test_run("lone_file", lone_file, **sent),
        }
        report = probe(home, cases, ["openlineage.client", "airflow.models.dagrun", "airflow.models.dagbag"])
        yield SimpleNamespace(
            report=report,
            receivers={"url": first, "lone_file": second, "unsent": silent},
            handed=lambda case: json.loads((home / f"{case}-handed.json").read_text()),
        )


@pytest.mark.parametrize("case", ["on", "no_transport", "our_extractor"])
def test_only_our_listener_is_registered_and_one_line_says_so(probed, case):
    report = probed.report(case)
    assert report["listeners"] == ["ours"]
    assert report["macros"] == ALL_MACROS
    ok, text = report["status"]
    assert ok
    assert "takes over from apache-airflow-providers-openlineage 2." in text
    assert report["messages"] == [f"INFO {text}"]


def test_a_provider_without_a_transport_imports_no_more_than_it_would_alone(probed):
    def theirs(case):
        return [
            name
            for name in probed.report(case)["modules"]
            if name.startswith("airflow.providers.openlineage")
        ]

    assert theirs("no_transport") == theirs("disabled")


@pytest.mark.parametrize("case", ["disabled", "disabled_option", "disabled_our_way"])
def test_one_switch_stops_both_and_templates_still_render(probed, case):
    report = probed.report(case)
    assert report["listeners"] == []
    assert report["macros"] == ALL_MACROS
    assert report["messages"] == []


def test_we_go_on_when_the_providers_plugin_cannot_load(probed):
    report = probed.report("broken")
    assert report["listeners"] == ["ours"]
    ok, text = report["status"]
    assert not ok
    assert "get_operator_classnames" in text
    assert f"WARNING {text}" in report["messages"]


@pytest.mark.parametrize("case", UNKNOWN_SHAPES)
def test_we_stand_down_before_an_unknown_shape_and_say_why(probed, case):
    report = probed.report(case)
    assert report["listeners"] == ["theirs"]
    assert report["result"] == "lineage_job_name"
    ok, text = report["status"]
    assert not ok
    assert "stands down" in text
    assert UNKNOWN_SHAPES[case][1] in text
    assert report["messages"] == [f"WARNING {text}"]


@pytest.mark.parametrize("case", ["url", "lone_file"])
class TestRun:
    @pytest.fixture
    def events(self, probed, case):
        assert probed.report(case)["result"] == "success"
        return probed.receivers[case].events

    def test_every_id_that_is_handed_on_is_the_id_in_our_events(self, probed, case, events):
        handed.check_ids(probed.handed(case), events)
        assert (probed.handed(case)["rendered"]["root_parent_id"] == OUTER) == (case == "url")

    def test_spark_gets_the_transport(self, probed, case):
        properties = probed.handed(case)["spark_transport"]
        assert properties["spark.openlineage.transport.url"] == probed.receivers[case].url
        assert properties["spark.openlineage.transport.headers.X-Team"] == "sales"

    def test_child_events_take_our_way(self, events):
        handed.check_child(events)

    def test_an_event_on_the_tasks_own_run_joins_our_events(self, events):
        handed.check_own_run(events)


def test_a_test_run_sends_no_child_events_either(probed):
    assert probed.report("unsent")["result"] == "success"
    assert probed.receivers["unsent"].events == []
