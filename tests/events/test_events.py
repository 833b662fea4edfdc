import json
from dataclasses import replace

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from openlineage.client.generated import base

from ol_airflow_plugin import codec
from ol_airflow_plugin.events import build_event, complete_foreign, fit
from ol_airflow_plugin.model import ColumnLink, Dataset, Field, Gap, Lineage, RunRef, Transition
from ol_airflow_plugin.version import PRODUCER
from tests.support.spec import spec_faults

DB = "postgres://db:5432"
DAG_RUN = RunRef("ns", "d", "019424f8-6088-7cf2-8db8-58a706679d70")
END = Transition(
    type="FAIL",
    at="2026-01-02T03:04:05+00:00",
    run=RunRef("ns", "d.t", "019424f8-6088-79b0-8833-d7ee1e611c10"),
    job_type="TASK",
    airflow_version="3.3.2",
    parent=DAG_RUN,
    root=DAG_RUN,
    depends_on=(DAG_RUN, RunRef("ns", "gone.t", "")),
    nominal_start="2026-01-01T00:00:00+00:00",
    error="ValueError: no",
    stack_trace="Traceback",
    documentation="Loads orders.",
    owners=("analytics",),
    tags=("shop",),
    summary={"dagId": "d", "trigger": "manual", "mode": "real"},
)
SOURCE = Dataset(
    DB, "shop.public.orders", schema=(Field("id", "int4"), Field("at", fields=(Field("day"),))), row_count=0
)
TARGET = Dataset(
    DB,
    "shop.public.totals",
    column_lineage=(
        ColumnLink("n", *SOURCE.key, "id", "DIRECT", "AGGREGATION", masking=True),
        ColumnLink("n", *SOURCE.key, "id", "INDIRECT", "CONDITIONAL"),
        ColumnLink(None, *SOURCE.key, "at", "INDIRECT", "FILTER"),
    ),
    row_count=3,
    version="7",
    kind="TABLE",
    change="RENAME",
    previous_name="shop.public.totals_new",
    fed_by=(SOURCE.key,),
)
LINEAGE = Lineage(
    inputs=(SOURCE,),
    outputs=(TARGET, Dataset("file", "/out/a b.csv", fed_by=())),
    sql=("SELECT 1 -- first", "SELECT 2", "CALL p()"),
    dialect="postgres",
    run_facets={"mine": {"answer": 42}},
    gaps=(Gap("CALL p()", "a procedure call", number=2),),
)


def facet_bodies(event):
    owners = (event["run"], event["job"], *event["inputs"], *event["outputs"])
    keys = ("facets", "inputFacets", "outputFacets")
    return [body for owner in owners for key in keys for body in owner.get(key, {}).values()]


@pytest.mark.parametrize("transition", [END, replace(END, type="RUNNING", streaming_interval=30)])
def test_an_event_with_every_facet_follows_the_spec(transition):
    assert spec_faults(build_event(transition, LINEAGE)) == []


def test_the_producer_is_ours_whatever_the_process_wide_one_is(monkeypatch):
    monkeypatch.setattr(base, "PRODUCER", "https://example.com/other")
    event = build_event(END, LINEAGE)
    assert {event["producer"], *(body["_producer"] for body in facet_bodies(event))} == {PRODUCER}


def test_a_record_read_back_from_json_gives_the_same_event():
    transition, lineage = json.loads(json.dumps(codec.to_data([END, LINEAGE])))
    assert (codec.transition_from(transition), codec.lineage_from(lineage)) == (END, LINEAGE)
    later = {**transition, "added_in_a_later_release": 1}
    assert build_event(codec.transition_from(later), LINEAGE) == build_event(END, LINEAGE)


def test_column_lineage_groups_transformations_by_source():
    facet = build_event(END, LINEAGE)["outputs"][0]["facets"]["columnLineage"]
    source = {"namespace": DB, "name": SOURCE.name}
    steps = [
        {"type": "DIRECT", "subtype": "AGGREGATION", "masking": True},
        {"type": "INDIRECT", "subtype": "CONDITIONAL", "masking": False},
    ]
    assert facet["fields"] == {"n": {"inputFields": [{**source, "field": "id", "transformations": steps}]}}
    assert [(item["field"], item["transformations"][0]["subtype"]) for item in facet["dataset"]] == [
        ("at", "FILTER")
    ]


def test_schema_fields_have_a_position_and_always_a_type():
    dataset = build_event(END, LINEAGE)["inputs"][0]
    fields = dataset["facets"]["schema"]["fields"]
    assert [(f["name"], f["type"], f["ordinal_position"]) for f in fields] == [
        ("id", "int4", 1),
        ("at", "unknown", 2),
    ]
    assert dataset["inputFacets"]["inputStatistics"]["rowCount"] == 0


@pytest.mark.parametrize(
    ("namespace", "uri"),
    [
        (DB, DB),
        ("bigquery", "bigquery:/"),
        ("sqlite:///my shop.db", "sqlite:///my%20shop.db"),
        ("kafka://a:1,b:2", "urn:namespace:kafka://a:1%2Cb:2"),
        ("data_lake", "urn:namespace:data_lake"),
    ],
)
def test_a_data_source_always_has_a_well_formed_uri(namespace, uri):
    event = build_event(END, Lineage(inputs=(Dataset(namespace, "t"),)))
    assert event["inputs"][0]["facets"]["dataSource"]["uri"] == uri
    assert spec_faults(event) == []


def test_several_outputs_say_which_inputs_feed_which():
    entries = build_event(END, LINEAGE)["job"]["facets"]["lineage"]["entries"]
    feeds = {entry["name"]: [source["name"] for source in entry["inputs"]] for entry in entries}
    assert feeds == {TARGET.name: [SOURCE.name], "/out/a b.csv": []}
    assert "lineage" not in build_event(END, replace(LINEAGE, outputs=(TARGET,)))["job"]["facets"]


def test_statements_stay_apart_in_the_sql_facet():
    assert (
        build_event(END, LINEAGE)["job"]["facets"]["sql"]["query"]
        == "SELECT 1 -- first\n;\nSELECT 2;\nCALL p()"
    )


def test_an_extractor_cannot_change_what_identifies_the_run():
    event = build_event(END, Lineage(run_facets={"parent": {"run": "other"}}, job_facets={"jobType": {}}))
    assert event["run"]["facets"]["parent"]["run"] == {"runId": DAG_RUN.run_id}
    assert event["job"]["facets"]["jobType"]["integration"] == "AIRFLOW"


def test_an_operators_event_gains_the_processing_engine():
    event = complete_foreign({"run": {"runId": "x"}, "job": {}}, "2.11.2")
    assert event["run"]["facets"]["processing_engine"]["name"] == "Airflow"


def notice(event):
    return event["run"]["facets"]["extractionError"]["errors"][-1]["errorMessage"]


def test_an_event_within_the_budget_is_untouched():
    event = build_event(END, LINEAGE)
    assert fit(event, len(json.dumps(event))) is event


@pytest.mark.parametrize(
    ("change", "cut"),
    [
        ({"sql": ("SELECT 'é" + "é" * 2_000_000 + "'",)}, "SQL text"),
        ({"run_facets": {"mine": {"rows": list(range(200_000))}}}, "other facets"),
    ],
)
def test_one_huge_part_costs_the_event_nothing_else(change, cut):
    whole = build_event(END, LINEAGE)
    event = fit(build_event(END, replace(LINEAGE, **change)), 300_000)
    assert len(json.dumps(event)) <= 300_000
    assert notice(event).endswith(f"Cut: {cut}.")
    assert (event["inputs"], event["outputs"]) == (whole["inputs"], whole["outputs"])
    assert event["run"]["facets"]["errorMessage"] == whole["run"]["facets"]["errorMessage"]


@settings(max_examples=25, deadline=None, derandomize=True, database=None)
@given(st.integers(1, 60), st.integers(1, 40), st.integers(5_000, 100_000))
def test_any_event_fits_and_names_no_dataset_that_it_dropped(tables, columns, budget):
    schema = tuple(Field(f"c{number}", "text") for number in range(columns))
    inputs = tuple(Dataset(DB, f"in{number}", schema) for number in range(tables))
    links = [tuple(ColumnLink(field.name, *source.key, field.name) for field in schema) for source in inputs]
    outputs = tuple(Dataset(DB, f"out{number}", schema, found) for number, found in enumerate(links))
    whole = build_event(END, Lineage(inputs, outputs))
    before = json.dumps(whole)
    event = fit(whole, budget)
    assert len(json.dumps(event)) <= budget
    assert json.dumps(whole) == before
    assert event["run"]["facets"]["parent"] == whole["run"]["facets"]["parent"]
    assert event is whole or "Cut: " in notice(event)
    if len(event["inputs"]) < tables:
        assert not any("columnLineage" in output["facets"] for output in event["outputs"])
