"""The DAGs that are measured."""

DAG_HEAD = """
from airflow.sdk import DAG, chain
from airflow.providers.standard.operators.python import PythonOperator
from overhead_probe import mark_start, watch_hooks

watch_hooks()

def nothing():
    pass

with DAG({dag_id!r}, schedule=None, max_active_tasks={width},
         default_args={{"pre_execute": mark_start}}):
"""

DAG_BODIES = {
    "noop": """
    for i in range({tasks}):
        PythonOperator(task_id=f"t{{i}}", python_callable=nothing)
""",
    "sql": '''
    from airflow.providers.common.sql.operators.sql import SQLExecuteQueryOperator
    for i in range({tasks}):
        SQLExecuteQueryOperator(task_id=f"t{{i}}", conn_id="shop", sql="""
            INSERT INTO revenue (customer, product, total)
            SELECT c.name, p.name, sum(o.quantity * p.price)
            FROM orders o JOIN customers c ON c.id = o.customer_id
            JOIN products p ON p.id = o.product_id GROUP BY c.name, p.name""")
''',
    "wide": """
    from airflow.providers.standard.operators.empty import EmptyOperator
    *fill, join = [EmptyOperator(task_id=f"fill{{i}}", pre_execute=None)
                   for i in range(1000 - {tasks})]
    for i in range(0, len(fill), 2):
        chain(*fill[i:i + 2], join)
    for i in range({tasks}):
        join >> PythonOperator(task_id=f"t{{i}}", python_callable=nothing)
""",
}

SHOP_SCHEMA = """
CREATE TABLE customers AS SELECT i AS id, 'c' || i AS name FROM generate_series(1, 10) i;
CREATE TABLE products AS SELECT i AS id, 'p' || i AS name, i * 1.5 AS price
    FROM generate_series(1, 10) i;
CREATE TABLE orders AS SELECT i AS id, i % 10 + 1 AS customer_id, i % 7 + 1 AS product_id,
    i % 3 AS quantity FROM generate_series(1, 100) i;
CREATE TABLE revenue (customer text, product text, total numeric);
"""
