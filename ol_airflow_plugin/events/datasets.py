"""Datasets and their facets."""

from __future__ import annotations

import re
from collections.abc import Iterable, Sequence
from typing import Any
from urllib.parse import quote

from openlineage.client.generated import column_lineage_dataset as columns
from openlineage.client.generated import lifecycle_state_change_dataset as lifecycle
from openlineage.client.generated import lineage as explicit
from openlineage.client.generated.base import InputDataset, OutputDataset
from openlineage.client.generated.dataset_type_dataset import DatasetTypeDatasetFacet
from openlineage.client.generated.dataset_version_dataset import DatasetVersionDatasetFacet
from openlineage.client.generated.datasource_dataset import DatasourceDatasetFacet
from openlineage.client.generated.input_statistics_input_dataset import InputStatisticsInputDatasetFacet
from openlineage.client.generated.output_statistics_output_dataset import OutputStatisticsOutputDatasetFacet
from openlineage.client.generated.schema_dataset import SchemaDatasetFacet, SchemaDatasetFacetFields

from ol_airflow_plugin.events.facets import stamped
from ol_airflow_plugin.model import ColumnLink, Dataset, Field
from ol_airflow_plugin.version import PRODUCER

UNKNOWN_TYPE = "unknown"  # DataHub refuses a schema field without a type.
_SCHEME = re.compile("[a-zA-Z][a-zA-Z0-9+.-]*")
_URI = re.compile(_SCHEME.pattern + r":(//[^:/]*(:[0-9]+)?(/.*)?|(?!//).+)")


def input_dataset(dataset: Dataset) -> InputDataset:
    io_facets = stamped(dataset.io_facets, "InputDatasetFacet")
    _add_statistics(io_facets, "inputStatistics", InputStatisticsInputDatasetFacet, dataset)
    return InputDataset(dataset.namespace, dataset.name, facets=_facets(dataset), inputFacets=io_facets)


def output_dataset(dataset: Dataset) -> OutputDataset:
    io_facets = stamped(dataset.io_facets, "OutputDatasetFacet")
    _add_statistics(io_facets, "outputStatistics", OutputStatisticsOutputDatasetFacet, dataset)
    return OutputDataset(dataset.namespace, dataset.name, facets=_facets(dataset), outputFacets=io_facets)


def explicit_lineage(outputs: Sequence[Dataset]) -> explicit.LineageJobFacet | None:
    """Which inputs feed which output. Without it, consumers link every input to every output."""
    entries: list[Any] = [
        explicit.LineageDatasetEntry(
            namespace=output.namespace,
            name=output.name,
            type="DATASET",
            inputs=[explicit.LineageDatasetInput(*source, type="DATASET") for source in output.fed_by],
        )
        for output in outputs
        if output.fed_by is not None
    ]
    return explicit.LineageJobFacet(entries, producer=PRODUCER) if entries and len(outputs) > 1 else None


def _add_statistics(facets: dict[str, Any], key: str, model: Any, dataset: Dataset) -> None:
    counts = {"rowCount": dataset.row_count, "size": dataset.size}
    if known := {name: count for name, count in counts.items() if count is not None}:
        facets[key] = {**facets[key], **known} if key in facets else model(**known, producer=PRODUCER)


def _facets(dataset: Dataset) -> dict[str, Any]:
    facets: dict[str, Any] = {
        "dataSource": DatasourceDatasetFacet(dataset.namespace, _uri(dataset.namespace), producer=PRODUCER),
        **stamped(dataset.facets, "DatasetFacet"),
    }
    if dataset.schema:
        facets["schema"] = SchemaDatasetFacet(_fields(dataset.schema), producer=PRODUCER)
    if dataset.column_lineage:
        facets["columnLineage"] = _column_lineage(dataset.column_lineage)
    if dataset.version is not None:
        facets["version"] = DatasetVersionDatasetFacet(dataset.version, producer=PRODUCER)
    if dataset.kind:
        facets["datasetType"] = DatasetTypeDatasetFacet(dataset.kind, dataset.subkind, producer=PRODUCER)
    if dataset.change in lifecycle.LifecycleStateChange.__members__:
        previous = dataset.previous_name
        facets["lifecycleStateChange"] = lifecycle.LifecycleStateChangeDatasetFacet(
            lifecycle.LifecycleStateChange(dataset.change),
            lifecycle.PreviousIdentifier(previous, dataset.namespace) if previous else None,
            producer=PRODUCER,
        )
    return facets


def _uri(namespace: str) -> str:
    """Marquez fails on a data source without a URI, and a namespace such as `bigquery` is none."""
    if _SCHEME.fullmatch(namespace):
        return f"{namespace}:/"
    quoted = quote(namespace, safe=":/@")
    return quoted if _URI.fullmatch(quoted) else f"urn:namespace:{quoted}"


def _fields(fields: Sequence[Field]) -> list[SchemaDatasetFacetFields]:
    return [
        SchemaDatasetFacetFields(
            name=field.name,
            type=field.type or UNKNOWN_TYPE,
            description=field.description,
            ordinal_position=position,
            fields=_fields(field.fields) or None,
        )
        for position, field in enumerate(fields, start=1)
    ]


def _column_lineage(links: Iterable[ColumnLink]) -> columns.ColumnLineageDatasetFacet:
    sources: dict[str | None, dict[tuple[str, str, str], list[columns.Transformation]]] = {}
    for link in dict.fromkeys(links):
        steps = sources.setdefault(link.target, {}).setdefault((link.namespace, link.name, link.field), [])
        if link.type:
            steps.append(columns.Transformation(link.type, link.subtype, link.description, link.masking))
    inputs = {
        target: [columns.InputField(*source, steps) for source, steps in found.items()]
        for target, found in sources.items()
    }
    fields = {target: columns.Fields(found) for target, found in inputs.items() if target is not None}
    return columns.ColumnLineageDatasetFacet(fields, inputs.get(None), producer=PRODUCER)
