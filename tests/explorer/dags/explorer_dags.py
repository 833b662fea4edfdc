from airflow.providers.common.sql.operators.sql import SQLExecuteQueryOperator
from airflow.providers.standard.operators.empty import EmptyOperator
from airflow.sdk import DAG

with DAG("live", schedule=None):
    SQLExecuteQueryOperator(
        task_id="build",
        conn_id="warehouse",
        sql="""
            CREATE TABLE "<img src=x onerror=f()>" AS
            SELECT sum(amount) AS total FROM payments
        """,
    )

# The sample's lineage belongs to these, and Airflow grants access only to DAGs that it has.
for dag_id in ("shop", "planning", "payroll"):
    with DAG(dag_id, schedule=None):
        EmptyOperator(task_id="nothing")
