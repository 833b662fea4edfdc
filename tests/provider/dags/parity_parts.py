"""What a team wrote for the provider: an extractor, an operator with lineage methods and a facet function."""

import attrs
from airflow.providers.common.compat.sdk import BaseOperator
from airflow.providers.common.sql.operators.sql import SQLExecuteQueryOperator
from airflow.providers.openlineage.extractors import BaseExtractor, OperatorLineage
from openlineage.client.event_v2 import Dataset, OutputDataset
from openlineage.client.facet_v2 import RunFacet, external_query_run, output_statistics_output_dataset


class ExportOperator(BaseOperator):
    def execute(self, context):
        pass


class ExportExtractor(BaseExtractor):
    @classmethod
    def get_operator_classnames(cls):
        return ["ExportOperator"]

    def _execute_extraction(self):
        return OperatorLineage(outputs=[Dataset("sftp://partner:22", f"/in/{self.operator.task_id}.csv")])


class VendorOperator(BaseOperator):
    def execute(self, context):
        self.rows = 12

    def get_openlineage_facets_on_start(self):
        return OperatorLineage(inputs=[Dataset("vendor://eu", "leads")])

    def get_openlineage_facets_on_complete(self, task_instance):
        from airflow.providers.openlineage.api import emit_query_lineage

        emit_query_lineage(
            query_id="q-1",
            query_source_namespace="snowflake://acme",
            query_text="INSERT INTO crm.public.won SELECT * FROM crm.public.leads",
            task_instance=task_instance,
            job_name="parity.vendor.statement",
            raise_on_error=True,
        )
        written = output_statistics_output_dataset.OutputStatisticsOutputDatasetFacet(rowCount=self.rows)
        return OperatorLineage(
            inputs=[Dataset("vendor://eu", "leads")],
            outputs=[OutputDataset("vendor://eu", "won", outputFacets={"outputStatistics": written})],
            run_facets={"externalQuery": external_query_run.ExternalQueryRunFacet("q-1", "vendor://eu")},
        )


class AuditedSQLOperator(SQLExecuteQueryOperator):
    def get_openlineage_facets_on_complete(self, task_instance):
        lineage = super().get_openlineage_facets_on_complete(task_instance)
        lineage.run_facets["externalQuery"] = external_query_run.ExternalQueryRunFacet("audit-1", "audit")
        return lineage


@attrs.define
class TeamFacet(RunFacet):
    state: str


def team_facet(task_instance, ti_state):
    return {"team": TeamFacet(ti_state.value)}
