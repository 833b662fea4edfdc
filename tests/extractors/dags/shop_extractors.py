"""Extractors that are registered by settings or by an entry point."""

from ol_airflow_plugin import Dataset, Extractor, Lineage


class ListedExtractor(Extractor):
    operators = ("shop_operators.Listed",)

    def on_start(self, operator, task_instance):
        return Lineage(inputs=[Dataset("test://listed", operator.table)])

    def on_complete(self, operator, task_instance):
        rows = task_instance.xcom_pull(
            task_ids=operator.task_id, key="rows", map_indexes=task_instance.map_index
        )
        return Lineage(outputs=[Dataset("test://listed", "done", row_count=rows)])

    def on_failure(self, operator, task_instance):
        return Lineage(outputs=[Dataset("test://listed", "rejects")])


class SpecialExtractor(Extractor):
    def on_start(self, operator, task_instance):
        return Lineage(inputs=["test://special/orders"])


class PackagedExtractor(Extractor):
    operators = ("Packaged",)

    def on_start(self, operator, task_instance):
        return Lineage(inputs=["test://packaged/orders"])


def team_facet(task_instance, state):
    return {"shop_team": {"task": task_instance.task_id, "state": state.value}}
