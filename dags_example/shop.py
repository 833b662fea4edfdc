"""A shop's pipeline: raw tables, staging, and a mart. It needs a SQLite connection called `shop`.

Nothing here mentions lineage: the plugin reads it from the SQL, and from what pandas runs.
"""

from datetime import datetime
from importlib.util import find_spec

from airflow.providers.common.sql.operators.sql import SQLColumnCheckOperator, SQLExecuteQueryOperator
from airflow.providers.sqlite.hooks.sqlite import SqliteHook

try:
    from airflow.sdk import DAG, task
except ImportError:  # Airflow 2
    from airflow import DAG
    from airflow.decorators import task


def sql(task_id, doc):
    return SQLExecuteQueryOperator(
        task_id=task_id, conn_id="shop", sql=f"shop_sql/{task_id}.sql", split_statements=True, doc=doc
    )


@task
def rank_countries():
    import pandas as pd

    with SqliteHook("shop").get_conn() as connection:
        countries = pd.read_sql(
            "SELECT country, sum(revenue) AS revenue FROM customer_revenue GROUP BY country", connection
        )
        countries["rank"] = countries["revenue"].rank(ascending=False).astype(int)
        countries.to_sql("country_ranking", connection, if_exists="replace", index=False)


with DAG(
    "shop",
    description="From the shop's raw tables to revenue per customer",
    schedule=None,
    start_date=datetime(2026, 1, 1),
    default_args={"owner": "analytics"},
    params={"country": "unknown"},
    tags=["shop"],
):
    raw = sql("load_raw", "Loads customers, products and orders as the shop exports them.")
    customers = sql("stage_customers", "Cleans names and e-mail addresses.")
    orders = sql("stage_orders", "Prices the orders that were not cancelled.")
    mart = sql("build_customer_revenue", "Orders and revenue per customer.")
    check = SQLColumnCheckOperator(
        task_id="check_customer_revenue",
        conn_id="shop",
        table="customer_revenue",
        column_mapping={
            "customer_id": {"null_check": {"equal_to": 0}, "unique_check": {"equal_to": 0}},
            "revenue": {"min": {"geq_to": 0}},
        },
    )
    raw >> [customers, orders] >> mart >> check
    if find_spec("pandas"):
        check >> rank_countries()
