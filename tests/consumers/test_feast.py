"""Feast answers 201 to anything, so these tests ask what it holds afterwards."""

from collections import defaultdict

import pytest
from fastapi import FastAPI
from fastapi.testclient import TestClient
from feast.openlineage.config import OpenLineageConfig
from feast.openlineage.consumer import get_consumer_router
from feast.openlineage.processor import OpenLineageProcessor
from feast.openlineage.store import OpenLineageStore

from tests.consumers import shop

API = "/api/v1/lineage"


@pytest.fixture(scope="module")
def store(tmp_path_factory):
    store = OpenLineageStore(connection_string=f"sqlite:///{tmp_path_factory.mktemp('feast')}/lineage.db")
    store.initialize()
    return store


@pytest.fixture(scope="module")
def ask(store, events):
    app = FastAPI()
    router = get_consumer_router(OpenLineageConfig(), store, OpenLineageProcessor(store))
    app.include_router(router, prefix="/api/v1")
    with TestClient(app) as client:
        assert {client.post(API, json=event).status_code for event in events} == {201}
        yield lambda path: client.get(f"{API}/openlineage/{path}").raise_for_status().json()


def datasets(ask):
    return {shop.table(node["name"]): node for node in ask("graph")["nodes"] if node["type"] == "dataset"}


def test_every_run_is_complete_and_tasks_nest_under_their_dag_run(ask, events):
    runs = ask("runs?limit=500")["runs"]
    assert {run["run_id"]: run["state"] for run in runs} == {e["run"]["runId"]: "COMPLETE" for e in events}
    by_job = {run["job_name"]: run for run in runs}
    assert {by_job[task]["parent_run_id"] for task in shop.TASKS} == {by_job["shop"]["run_id"]}
    tree = ask(f"runs/{by_job['shop.load_raw']['run_id']}/tree")["runs"]
    assert {run["job_name"] for run in tree} == {job for job in by_job if job.partition(".")[0] == "shop"}


def test_each_task_reads_and_writes_its_tables(ask):
    found = defaultdict(lambda: (set(), set()))
    for edge in ask("graph")["edges"]:
        if edge["edge_type"] == "input":
            found[edge["target_name"]][0].add(shop.table(edge["source_name"]))
        elif edge["edge_type"] == "output":
            found[edge["source_name"]][1].add(shop.table(edge["target_name"]))
    assert {task: found[task] for task in shop.TASKS} == shop.TASKS


def test_its_only_symlinks_are_those_that_it_draws_within_one_data_source(ask):
    for link in ask("graph")["symlinks"]:
        assert (link["link_type"], link["linked_namespace"]) == ("dataSource_uri", link["dataset_namespace"])


def test_the_mart_has_its_schema(ask):
    assert [
        field["name"] for field in datasets(ask)["customer_revenue"]["schema"]["fields"]
    ] == shop.MART_SCHEMA


def test_columns_have_their_sources(ask, store):
    sources, nodes = defaultdict(set), datasets(ask)
    for table in shop.DERIVED:
        # The route cannot take a name with a slash in it.
        for row in store.get_column_lineage(nodes[table]["namespace"], nodes[table]["name"], "upstream"):
            sources[f"{table}.{row['output_field']}"].add(
                f"{shop.table(row['input_name'])}.{row['input_field']}"
            )
    assert sources == shop.COLUMNS
