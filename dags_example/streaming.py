"""A consumer of the shop's order topics that discovers a new topic while it runs.

The messages are made up, so it needs no broker, and it ends after a few seconds.
"""

import time
from datetime import datetime

from ol_airflow_plugin import current_run, streaming

try:
    from airflow.sdk import DAG, task
except ImportError:  # Airflow 2
    from airflow import DAG
    from airflow.decorators import task

BROKER = "kafka://broker.shop.example:9092"
ORDER = {"order_id": "long", "amount": "double"}


def messages():
    """Like a consumer subscribed to `orders.*`: the app's topic appears halfway through."""
    for offset in range(40):
        time.sleep(0.1)
        yield "orders.web", offset
        if offset >= 20:
            yield "orders.app", offset - 20


@task
@streaming(interval=1)
def consume_orders():
    run = current_run()
    for topic, offset in messages():
        run.read(BROKER, topic, schema=ORDER, row_count=1, version=offset)
        run.wrote(
            "s3://shop-lake/orders",
            schema=ORDER,
            row_count=1,
            column_lineage={column: [(BROKER, topic, column)] for column in ORDER},
        )


with DAG(
    "streaming_orders",
    description="Copies orders from their topics to the lake",
    schedule=None,
    start_date=datetime(2026, 1, 1),
    default_args={"owner": "platform"},
    tags=["shop"],
):
    consume_orders()
