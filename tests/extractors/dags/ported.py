"""An extractor as it is written for the official provider."""

from airflow.providers.openlineage.extractors.base import BaseExtractor, OperatorLineage
from openlineage.client.event_v2 import Dataset
from openlineage.client.facet_v2 import column_lineage_dataset as columns
from openlineage.client.facet_v2 import external_query_run, schema_dataset


class PortedExtractor(BaseExtractor):
    @classmethod
    def get_operator_classnames(cls):
        return ["Ported"]

    def _execute_extraction(self):
        self.log.info("extracting")
        fields = [schema_dataset.SchemaDatasetFacetFields("id", "int")]
        sources = {
            "id": columns.Fields([columns.InputField("postgres://pooler:6432", "shop.public.a", "id")])
        }
        facets = {
            "schema": schema_dataset.SchemaDatasetFacet(fields),
            "columnLineage": columns.ColumnLineageDatasetFacet(sources),
        }
        return OperatorLineage(
            inputs=[Dataset("postgres://pooler:6432", "shop.public.a")],
            outputs=[Dataset("test://ported", "b", facets=facets)],
            run_facets={"externalQuery": external_query_run.ExternalQueryRunFacet("query-1", "shop")},
        )

    def extract_on_complete(self, task_instance):
        self.operator.get_openlineage_facets_on_complete(task_instance)
        return self.extract()
