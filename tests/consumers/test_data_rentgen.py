import json
from collections import defaultdict

import pytest
from data_rentgen.consumer.extractors import BatchExtractor
from data_rentgen.openlineage.run_event import OpenLineageRunEvent

from tests.consumers import shop


@pytest.fixture(scope="module")
def graph(events):
    return BatchExtractor().add_events(
        [OpenLineageRunEvent.model_validate_json(json.dumps(e)) for e in events]
    )


def test_every_run_is_known_as_airflows_and_has_succeeded(graph, events):
    runs = graph.runs()
    assert {str(run.id) for run in runs} == {event["run"]["runId"] for event in events}
    assert {run.status.name for run in runs} == {"SUCCEEDED"}
    assert {run.job.type.type for run in runs} == {"AIRFLOW_DAG", "AIRFLOW_TASK"}
    assert all(run.external_id and run.started_at <= run.ended_at for run in runs)


def test_tasks_nest_under_their_dag_run_in_their_order(graph):
    runs = {run.job.name: run for run in graph.runs()}
    for task in shop.TASKS:
        assert runs[task].parent_run.id == runs["shop"].id
        assert (runs[task].attempt, runs[task].user.name) == ("1", "analytics")
    edges = {(edge.from_job.name, edge.to_job.name) for edge in graph.job_dependencies()}
    upstream = {first for first, second in edges if second == "shop.build_customer_revenue"}
    assert upstream == {"shop.stage_customers", "shop.stage_orders"}


def test_each_task_reads_and_writes_its_tables(graph):
    def tables(edges, task):
        return {shop.table(edge.dataset.name) for edge in edges if edge.operation.run.job.name == task}

    assert {
        task: (tables(graph.inputs(), task), tables(graph.outputs(), task)) for task in shop.TASKS
    } == shop.TASKS


def test_the_mart_has_its_schema_and_row_count(graph):
    (mart,) = (edge for edge in graph.outputs() if shop.table(edge.dataset.name) == "customer_revenue")
    assert [field["name"] for field in mart.schema.fields] == shop.MART_SCHEMA
    assert mart.num_rows == 3


def test_columns_have_their_sources_and_kinds(graph):
    sources, kinds = defaultdict(set), {}
    for lineage in graph.column_lineage():
        source, target = (shop.table(side.name) for side in (lineage.source_dataset, lineage.target_dataset))
        for relation in lineage.column_relations:
            kinds[f"{source}.{relation.source_column}", relation.target_column] = relation.type.name
            if relation.target_column and target in shop.DERIVED:
                sources[f"{target}.{relation.target_column}"].add(f"{source}.{relation.source_column}")
    assert sources == shop.COLUMNS
    assert kinds["stg_orders.amount", "revenue"] == "AGGREGATION"
    assert kinds["raw_orders.status", None] == "FILTER"
    assert kinds["raw_products.id", None] == "JOIN"
