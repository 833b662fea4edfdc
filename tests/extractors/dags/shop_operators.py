"""Operators that do nothing, each the target of one extractor or with lineage methods of its own."""

import os
from pathlib import Path

import airflow
from airflow.exceptions import AirflowSkipException

from ol_airflow_plugin import current_run

try:
    from airflow.sdk import BaseOperator
except ImportError:
    from airflow.models import BaseOperator


class Plain(BaseOperator):
    template_fields = ("table",)

    def __init__(self, *, table="orders", fail=False, **kwargs):
        super().__init__(**kwargs)
        self.table, self.fail = table, fail

    def execute(self, context):
        context["ti"].xcom_push("rows", 7)
        if self.fail:
            raise RuntimeError("the task's own failure")


class Listed(Plain): ...


class ListedChild(Listed): ...


class Skipping(Listed):
    def execute(self, context):
        raise AirflowSkipException


class ListedSpecial(Listed): ...


class Packaged(Plain): ...


class Troubled(Plain): ...


class Connected(Plain):
    def execute(self, context):
        super().execute(context)  # The supervisor still answers after the child's requests.
        if airflow.__version__ >= "3":
            current_run().add_run_facet("shop_echo", {"text": "only-the-extractor-reads-this"})


class Ported(Plain):
    def get_openlineage_facets_on_start(self):
        from airflow.providers.openlineage.extractors import OperatorLineage
        from openlineage.client.event_v2 import Dataset

        return OperatorLineage(inputs=[Dataset("test://methods", "on_start")])

    def get_openlineage_facets_on_complete(self, task_instance):
        from airflow.providers.openlineage.extractors import OperatorLineage
        from openlineage.client.event_v2 import Dataset

        with (Path(os.environ["AIRFLOW_HOME"]) / "on_complete.calls").open("a") as calls:
            calls.write("called\n")
        return OperatorLineage(outputs=[Dataset("test://methods", "on_complete")])
