"""Tasks that write down what they were told of their own run."""

import os
from datetime import datetime, timedelta

from airflow import __version__

if __version__.startswith("2."):
    from airflow import DAG
    from airflow.models import BaseOperator
    from airflow.operators.bash import BashOperator
    from airflow.operators.python import PythonOperator
    from airflow.triggers.temporal import TimeDeltaTrigger
else:
    from airflow.providers.standard.operators.bash import BashOperator
    from airflow.providers.standard.operators.python import PythonOperator
    from airflow.providers.standard.triggers.temporal import TimeDeltaTrigger
    from airflow.sdk import DAG, BaseOperator

from ol_airflow_plugin import current_run

OUT = os.environ.get("AIRFLOW_HOME", ".")
MACROS = (
    "job_name",
    "run_id",
    "parent_id",
    "root_job_namespace",
    "root_job_name",
    "root_run_id",
    "root_parent_id",
)


def macros(plugin):
    calls = ["lineage_job_namespace()", *(f"lineage_{name}(ti)" for name in MACROS), "lineage_run_id(none)"]
    return "|".join(f"{{{{ macros.{plugin}.{call} }}}}" for call in calls)


class WritesThenWaits(BaseOperator):
    def execute(self, context):
        current_run().wrote("s3://lake/before")
        self.defer(trigger=TimeDeltaTrigger(timedelta(seconds=8)), method_name="resume")

    def resume(self, context, event=None):
        current_run().wrote("s3://lake/after")


with DAG(
    "linking",
    schedule=None,
    start_date=datetime(2026, 1, 1),
    description="Links runs.",
    tags=["b", "a"],
    default_args={"owner": "data, platform"},
):
    for plugin in ("ol_airflow", "OpenLineageProviderPlugin"):
        BashOperator(
            task_id=plugin, bash_command=f"echo '{macros(plugin)}' > {OUT}/{plugin}.out", doc_md="# Macros"
        )
    BashOperator(task_id="inherits", bash_command=f"env > {OUT}/inherits.out")
    BashOperator(
        task_id="own_env", bash_command=f"env > {OUT}/own_env.out", env={"OPENLINEAGE_PARENT_ID": "mine"}
    )
    BashOperator(task_id="excluded", bash_command=f"env > {OUT}/excluded.out")
    WritesThenWaits(task_id="deferring")

with DAG("trial", is_paused_upon_creation=True, schedule=None, start_date=datetime(2026, 1, 1)):
    writes = PythonOperator(
        task_id="writes", python_callable=lambda: current_run().wrote("s3://lake/trial") and None
    )
    writes >> BashOperator(task_id="skips", bash_command="exit 99")

with DAG("unpaused", schedule=None, start_date=datetime(2026, 1, 1)):
    BashOperator(task_id="t", bash_command="sleep 2")

with DAG("busy", schedule=None, start_date=datetime(2026, 1, 1)):
    BashOperator(task_id="t", bash_command="true")
