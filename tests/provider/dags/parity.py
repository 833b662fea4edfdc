"""The DAGs that run under each plugin."""

import os
from datetime import datetime

from airflow.providers.amazon.aws.operators.s3 import S3CopyObjectOperator
from airflow.providers.common.io.operators.file_transfer import FileTransferOperator
from airflow.providers.common.sql.operators.sql import SQLColumnCheckOperator, SQLExecuteQueryOperator
from airflow.providers.standard.operators.bash import BashOperator
from airflow.providers.standard.operators.python import PythonOperator
from airflow.sdk import DAG, Asset, TaskGroup
from airflow.timetables.interval import CronDataIntervalTimetable
from parity_parts import AuditedSQLOperator, ExportOperator, VendorOperator

FILES = os.environ["PARITY_FILES"]
REPORT = Asset("s3://lake/reports/daily.csv", extra={"team": "sales"})


def use_the_api():
    from airflow.providers.openlineage.api import emit_dataset_lineage, emit_query_lineage
    from airflow.providers.postgres.hooks.postgres import PostgresHook
    from openlineage.client.event_v2 import Dataset

    emit_dataset_lineage(inputs=[Dataset("s3://lake", "raw/a.csv")], raise_on_error=True)
    emit_dataset_lineage(outputs=[Dataset("s3://lake", "clean/a.csv")], raise_on_error=True)
    emit_query_lineage(
        query_text="SELECT * FROM a.b.c", query_source_namespace="trino://t:8080", raise_on_error=True
    )
    PostgresHook("shop").run("INSERT INTO archive SELECT id FROM orders")


with DAG(
    "parity",
    schedule=CronDataIntervalTimetable("0 0 1 1 *", "UTC"),
    catchup=True,
    start_date=datetime(2024, 1, 1),
    end_date=datetime(2024, 1, 2),
    description="The same under each plugin.",
    tags=["sales"],
    default_args={"owner": "analytics"},
):
    with TaskGroup("mart"):
        build = SQLExecuteQueryOperator(
            task_id="build",
            conn_id="shop",
            sql="INSERT INTO totals SELECT customer, sum(amount) AS total FROM orders GROUP BY customer",
        )
        build >> SQLColumnCheckOperator(
            task_id="check", conn_id="shop", table="totals", column_mapping={"total": {"min": {"geq_to": 0}}}
        )
    BashOperator(
        task_id="report",
        bash_command="true",
        doc_md="# Report",
        inlets=[Asset("file:///in.csv")],
        outlets=[REPORT],
    )
    BashOperator.partial(task_id="mapped").expand(bash_command=["exit 1"])
    PythonOperator(task_id="api", python_callable=use_the_api)
    AuditedSQLOperator(task_id="audited", conn_id="shop", sql="INSERT INTO archive SELECT id + 1 FROM orders")
    ExportOperator(task_id="export")
    VendorOperator(task_id="vendor")
    FileTransferOperator(
        task_id="transfer", src=f"file://{FILES}/a.csv", dst=f"file://{FILES}/b.csv", overwrite=True
    )
    S3CopyObjectOperator(
        task_id="s3_copy",
        source_bucket_key="s3://lake/raw/a.csv",
        dest_bucket_key="s3://lake/copy/a.csv",
        aws_conn_id="moto",
    )

with DAG("parity_consumer", schedule=[REPORT]):
    BashOperator(task_id="skip", bash_command="exit 99")
