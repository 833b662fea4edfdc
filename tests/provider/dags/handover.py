"""A task that takes ids from the provider in every way there is, and emits through it."""

import json
import os
import uuid
from datetime import datetime, timezone
from pathlib import Path

from airflow.providers.common.compat.sdk import DAG
from airflow.providers.common.compat.standard.operators import PythonOperator
from airflow.providers.openlineage.plugins import macros
from airflow.providers.openlineage.plugins.adapter import OpenLineageAdapter
from airflow.providers.openlineage.plugins.listener import get_openlineage_listener
from airflow.providers.openlineage.plugins.macros import lineage_run_id
from airflow.providers.openlineage.utils import spark
from openlineage.client.event_v2 import InputDataset, Job, OutputDataset, Run, RunEvent, RunState
from openlineage.client.facet_v2 import column_lineage_dataset as columns
from openlineage.client.facet_v2 import error_message_run, external_query_run, parent_run, sql_job

MACROS = (
    "job_name",
    "run_id",
    "parent_id",
    "root_job_namespace",
    "root_job_name",
    "root_run_id",
    "root_parent_id",
)
TEMPLATES = {
    "job_namespace": "{{ macros.OpenLineageProviderPlugin.lineage_job_namespace() }}",
    **{name: "{{ macros.OpenLineageProviderPlugin.lineage_%s(task_instance) }}" % name for name in MACROS},  # noqa: UP031
}


def emit(state, run, job, inputs=(), outputs=()):
    now = datetime.now(timezone.utc).isoformat()
    event = RunEvent(eventType=state, eventTime=now, run=run, job=job, inputs=[*inputs], outputs=[*outputs])
    get_openlineage_listener().adapter.emit(event)


def emit_child(ti):
    namespace, task_job = macros.lineage_job_namespace(), macros.lineage_job_name(ti)
    parent = parent_run.ParentRunFacet(
        parent_run.Run(lineage_run_id(ti)), parent_run.Job(namespace, task_job)
    )
    message = "no route\0 to postgresql://app:hunter2hunter2@db.invalid/shop"
    error = error_message_run.ErrorMessageRunFacet(message, "SQL")
    run = Run(str(uuid.uuid4()), {"parent": parent, "errorMessage": error})
    query = "SELECT " + "amount, " * 50_000
    job = Job(namespace, f"{task_job}.child", {"sql": sql_job.SQLJobFacet(query)})
    sources = [InputDataset("db://replica", "orders"), InputDataset("db://replica", "private_salaries")]
    fields = [columns.InputField(source.namespace, source.name, "amount") for source in sources]
    facet = columns.ColumnLineageDatasetFacet({"total": columns.Fields(fields)})
    for state in (RunState.START, RunState.COMPLETE):
        emit(
            state,
            run,
            job,
            sources,
            [OutputDataset("db://replica", "sales", facets={"columnLineage": facet})],
        )


def emit_on_own_run(ti):
    query = external_query_run.ExternalQueryRunFacet("query-7", "db://main")
    run = Run(lineage_run_id(ti), {"externalQuery": query})
    job = Job(macros.lineage_job_namespace(), macros.lineage_job_name(ti))
    emit(RunState.RUNNING, run, job, inputs=[InputDataset("db://main", "first")])
    emit(RunState.FAIL, run, job, outputs=[OutputDataset("db://main", "second")])


def hand_over(rendered, **context):
    ti, dag_run = context["ti"], context["dag_run"]
    date = dag_run.logical_date or dag_run.run_after
    handed = {
        "rendered": rendered,
        "imported": lineage_run_id(task_instance=ti),
        "spark_parent": spark.inject_parent_job_information_into_spark_properties({}, context),
        "spark_transport": spark.inject_transport_information_into_spark_properties({}, context),
        "built_task_id": OpenLineageAdapter.build_task_instance_run_id(
            dag_id=ti.dag_id, task_id=ti.task_id, try_number=ti.try_number, logical_date=date, map_index=-1
        ),
        "built_dag_id": OpenLineageAdapter.build_dag_run_id(ti.dag_id, date, dag_run.clear_number),
    }
    if hasattr(macros, "lineage_root_job_namespace"):  # An older provider adds nothing to a trigger's conf.
        from airflow.providers.standard.utils import openlineage as trigger

        handed["trigger"] = trigger.safe_inject_openlineage_properties_into_dagrun_conf({}, ti)["openlineage"]
    emit_child(ti)
    emit_on_own_run(ti)
    Path(os.environ["AIRFLOW_HOME"], f"handed-{ti.task_id}.json").write_text(json.dumps(handed))


with DAG("handover", schedule=None) as dag:
    for task_id in ("reported", "excluded"):
        PythonOperator(task_id=task_id, python_callable=hand_over, op_args=[TEMPLATES])
