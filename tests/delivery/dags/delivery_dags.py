import os

from airflow import DAG, __version__

if __version__.startswith("2."):
    from airflow.hooks.base import BaseHook
    from airflow.operators.python import PythonOperator

    get_connection = BaseHook.get_connection
else:
    from airflow.providers.standard.operators.python import PythonOperator
    from airflow.sdk import Connection

    get_connection = Connection.get


def leak():
    from urllib.parse import quote

    password = get_connection("warehouse").password
    raise RuntimeError(f"cannot log in with {password}, nor with {quote(password)}, at \0")


with DAG("delivered", schedule=None):
    PythonOperator(task_id="plain", python_callable=lambda: None)
    PythonOperator(task_id="leak", python_callable=leak)

with DAG("other_user", schedule=None):
    PythonOperator(
        task_id="whoami", python_callable=lambda: print(f"uid={os.getuid()}."), run_as_user="nobody"
    )
