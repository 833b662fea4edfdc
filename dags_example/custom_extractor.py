"""An operator of the shop's own, and the extractor that tells what it reads and writes."""

import csv
from datetime import datetime
from pathlib import Path

from airflow.configuration import AIRFLOW_HOME

from ol_airflow_plugin import Dataset, Extractor, Lineage, register_extractor

try:
    from airflow.sdk import DAG, BaseOperator
except ImportError:  # Airflow 2
    from airflow import DAG
    from airflow.models import BaseOperator

PRICES = {"teapot": 2400, "mug": 900, "kettle": 3900}


class ExportPriceListOperator(BaseOperator):
    """Writes a supplier's price list as a CSV file. A real one would call the supplier's API."""

    template_fields = ("path",)

    def __init__(self, *, supplier, path, **kwargs):
        super().__init__(**kwargs)
        self.supplier = supplier
        self.path = path
        self.rows_written = None

    def execute(self, context):
        with open(self.path, "w", newline="") as file:
            rows = [(product, cents / 100) for product, cents in PRICES.items()]
            csv.writer(file).writerows([("product", "price"), *rows])
        self.rows_written = len(rows)


@register_extractor(ExportPriceListOperator)
class PriceListExtractor(Extractor):
    def on_start(self, operator, task_instance):
        prices = Dataset(f"suppliers://{operator.supplier}", "prices")
        price_list = Dataset(
            "file",
            operator.path,
            schema={"product": "text", "price": "decimal"},
            column_lineage={"product": [(prices, "name")], "price": [(prices, "cents")]},
        )
        return Lineage(inputs=[prices], outputs=[price_list])

    def on_complete(self, operator, task_instance):
        return Lineage(outputs=[Dataset("file", operator.path, row_count=operator.rows_written)])


with DAG(
    "custom_extractor",
    description="Exports a supplier's price list",
    schedule=None,
    start_date=datetime(2026, 1, 1),
    default_args={"owner": "purchasing"},
    tags=["shop"],
):
    ExportPriceListOperator(
        task_id="export_price_list",
        supplier="teaware",
        path=str(Path(AIRFLOW_HOME) / "shop_price_list.csv"),
    )
