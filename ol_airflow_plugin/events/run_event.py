"""A transition and its lineage as a RunEvent. The same record always gives the same event."""

from __future__ import annotations

import enum
import functools
from typing import Any

import attr
from openlineage.client.generated import extraction_error_run, job_dependencies_run, parent_run
from openlineage.client.generated.base import EventType, Job, Run, RunEvent
from openlineage.client.generated.documentation_job import DocumentationJobFacet
from openlineage.client.generated.error_message_run import ErrorMessageRunFacet
from openlineage.client.generated.job_type_job import EmissionPattern, JobTypeJobFacet
from openlineage.client.generated.nominal_time_run import NominalTimeRunFacet
from openlineage.client.generated.ownership_job import Owner, OwnershipJobFacet
from openlineage.client.generated.processing_engine_run import ProcessingEngineRunFacet
from openlineage.client.generated.sql_job import SQLJobFacet
from openlineage.client.generated.tags_job import TagsJobFacet, TagsJobFacetFields
from openlineage.client.generated.tags_run import TagsRunFacet, TagsRunFacetFields

from ol_airflow_plugin.events.datasets import explicit_lineage, input_dataset, output_dataset
from ol_airflow_plugin.events.facets import SUMMARY_KEY, SUMMARY_SCHEMA, stamped
from ol_airflow_plugin.model import Json, Lineage, RunRef, Transition
from ol_airflow_plugin.version import PRODUCER, __version__


def build_event(transition: Transition, lineage: Lineage) -> Json:
    event = RunEvent(
        eventType=EventType(transition.type),
        eventTime=transition.at,
        producer=PRODUCER,
        run=Run(transition.run.run_id, _run_facets(transition, lineage)),
        job=Job(transition.run.namespace, transition.run.name, _job_facets(transition, lineage)),
        inputs=[input_dataset(dataset) for dataset in lineage.inputs],
        outputs=[output_dataset(dataset) for dataset in lineage.outputs],
    )
    built: Json = _data(event)
    return built


def complete_foreign(event: Json, airflow_version: str) -> Json:
    """An event that an operator made, with the facet without which DataHub refuses it."""
    facets = {
        "processing_engine": _data(_engine(airflow_version)),
        **(event["run"].get("facets") or {}),
    }
    return {**event, "run": {**event["run"], "facets": facets}}


def _data(value: Any) -> Any:
    """What the client's `Serde.to_dict` gives, in one pass: its two cost more than all else in the sender."""
    if type(value) is str:
        return value
    if isinstance(value, dict):
        return {key: _data(item) for key, item in value.items() if item is not None}
    if isinstance(value, (list, tuple)):
        return [data for item in value if item is not None and (data := _data(item)) != {}]
    if isinstance(value, enum.Enum):
        return value.value
    if isinstance(value, (str, int, float)):
        return value
    model: type = type(value)
    fields = ((name, getattr(value, name)) for name in _field_names(model))
    return {name: _data(item) for name, item in fields if item is not None}


@functools.lru_cache
def _field_names(model: type) -> tuple[str, ...]:
    return tuple(field.name for field in attr.fields(model))


def _engine(airflow_version: str) -> ProcessingEngineRunFacet:
    return ProcessingEngineRunFacet(airflow_version, "Airflow", __version__, producer=PRODUCER)


def _run_facets(transition: Transition, lineage: Lineage) -> dict[str, Any]:
    # An extractor may replace these defaults, but not the facets after them that identify the run.
    facets: dict[str, Any] = {"tags": _run_tags(transition)}
    if transition.nominal_start:
        facets["nominalTime"] = NominalTimeRunFacet(
            transition.nominal_start, transition.nominal_end, producer=PRODUCER
        )
    facets |= stamped({**lineage.run_facets, **transition.airflow_run_facets}, "RunFacet")
    facets["processing_engine"] = _engine(transition.airflow_version)
    facets[SUMMARY_KEY] = {"_producer": PRODUCER, "_schemaURL": SUMMARY_SCHEMA, **transition.summary}
    if transition.parent:
        facets["parent"] = _parent(transition.parent, transition.root or transition.parent)
    if transition.depends_on:
        upstream = [_dependency(run) for run in transition.depends_on]
        facets["jobDependencies"] = job_dependencies_run.JobDependenciesRunFacet(upstream, producer=PRODUCER)
    if transition.error is not None:
        facets["errorMessage"] = ErrorMessageRunFacet(
            transition.error, "python", transition.stack_trace, producer=PRODUCER
        )
    if lineage.gaps:
        facets["extractionError"] = _extraction_errors(lineage, facets.get("extractionError", {}))
    return facets


def _run_tags(transition: Transition) -> TagsRunFacet:
    tags = {key: transition.summary.get(key) for key in ("trigger", "mode")}
    fields = [TagsRunFacetFields(key, value, "AIRFLOW") for key, value in tags.items() if value]
    return TagsRunFacet(fields, producer=PRODUCER)


def _parent(parent: RunRef, root: RunRef) -> parent_run.ParentRunFacet:
    return parent_run.ParentRunFacet(
        parent_run.Run(parent.run_id, None),
        parent_run.Job(parent.namespace, parent.name, None),
        parent_run.Root(
            parent_run.RootRun(root.run_id, None), parent_run.RootJob(root.namespace, root.name, None)
        ),
        producer=PRODUCER,
    )


def _dependency(run: RunRef) -> job_dependencies_run.JobDependency:
    return job_dependencies_run.JobDependency(
        job_dependencies_run.JobIdentifier(run.namespace, run.name),
        job_dependencies_run.RunIdentifier(run.run_id) if run.run_id else None,
        dependency_type="IMPLICIT_ASSET_DEPENDENCY",
    )


def _extraction_errors(
    lineage: Lineage, from_extractor: Json
) -> extraction_error_run.ExtractionErrorRunFacet:
    errors: list[Any] = [
        *from_extractor.get("errors", ()),
        *(
            extraction_error_run.Error(gap.cause, gap.stack_trace, gap.source, gap.number)
            for gap in lineage.gaps
        ),
    ]
    total = max(len(errors), len(lineage.sql), *((gap.number or 0) + 1 for gap in lineage.gaps))
    return extraction_error_run.ExtractionErrorRunFacet(total, len(errors), errors, producer=PRODUCER)


def _job_facets(transition: Transition, lineage: Lineage) -> dict[str, Any]:
    facets: dict[str, Any] = {}
    if transition.documentation:
        facets["documentation"] = DocumentationJobFacet(
            transition.documentation, transition.documentation_type, producer=PRODUCER
        )
    if transition.owners:
        facets["ownership"] = OwnershipJobFacet(
            [Owner(name) for name in transition.owners], producer=PRODUCER
        )
    if transition.tags:
        tags = [TagsJobFacetFields(tag, tag, "AIRFLOW") for tag in transition.tags]
        facets["tags"] = TagsJobFacet(tags, producer=PRODUCER)
    facets |= stamped({**lineage.job_facets, **transition.airflow_job_facets}, "JobFacet")
    facets["jobType"] = _job_type(transition)
    if lineage.sql:
        facets["sql"] = SQLJobFacet(_script(lineage.sql), lineage.dialect, producer=PRODUCER)
    if feeds := explicit_lineage(lineage.outputs):
        facets["lineage"] = feeds
    return facets


def _script(texts: tuple[str, ...]) -> str:
    def terminated(text: str) -> str:
        text = text.rstrip()
        if "--" in text.rpartition("\n")[2]:  # The semicolon must not land in a comment.
            return f"{text}\n;"
        return text if text.endswith(";") else f"{text};"

    return "\n".join([*map(terminated, texts[:-1]), texts[-1]])


def _job_type(transition: Transition) -> JobTypeJobFacet:
    if transition.streaming_interval is None:
        return JobTypeJobFacet("BATCH", "AIRFLOW", transition.job_type, producer=PRODUCER)
    pattern = EmissionPattern("PERIODIC", "COMPLETE_SNAPSHOT", max(1, transition.streaming_interval))
    return JobTypeJobFacet("STREAMING", "AIRFLOW", transition.job_type, pattern, producer=PRODUCER)
