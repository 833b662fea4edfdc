"""Jobs that a task starts: another DAG, and dbt."""

import os

from airflow.providers.standard.operators.bash import BashOperator
from airflow.providers.standard.operators.trigger_dagrun import TriggerDagRunOperator
from airflow.sdk import DAG

with DAG("nesting"):
    TriggerDagRunOperator(task_id="trigger", trigger_dag_id="handover", trigger_run_id="triggered")
    BashOperator(task_id="dbt", bash_command="dbt-ol run --profiles-dir .", cwd=os.environ["DBT_SHOP"])
