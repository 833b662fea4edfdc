"""DAGs of several sizes, whose tasks the scheduler settles by itself."""

from airflow.providers.standard.operators.empty import EmptyOperator
from airflow.sdk import DAG

for size in (20, 200, 2000):
    with DAG(f"tasks_{size}", schedule=None, max_active_tasks=size) as dag:
        for pair in range(size // 2):
            EmptyOperator(task_id=f"first_{pair}") >> EmptyOperator(task_id=f"second_{pair}")
    globals()[dag.dag_id] = dag
