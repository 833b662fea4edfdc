"""Redacts the model and finished events. Doing it twice changes nothing."""

from __future__ import annotations

import re
from collections.abc import Mapping
from dataclasses import replace
from typing import TYPE_CHECKING, Any

from ol_airflow_plugin.model import ColumnLink, Dataset, Field, Gap, Json, Lineage, Transition
from ol_airflow_plugin.redact.literals import replace_literals, replace_quoted
from ol_airflow_plugin.redact.text import MASK, Scrubber
from ol_airflow_plugin.redact.values import Cleaner

if TYPE_CHECKING:
    from ol_airflow_plugin.config import Settings

# Facets whose schema is known, so that the names in them can be told from free text.
_STANDARD_FACETS = frozenset(
    (
        *("airflow", "airflowDagRun", "airflowState", "catalog", "columnLineage", "dataQualityAssertions"),
        *("dataQualityMetrics", "dataSource", "hierarchy", "jobDependencies", "lifecycleStateChange"),
        *("lineage", "olAirflow_run", "parent", "processing_engine", "schema", "sql", "symlinks"),
    )
)


def redact_lineage(lineage: Lineage, settings: Settings) -> Lineage:
    """`lineage` without secrets, and with facets that are valid JSON."""
    return Redactor(settings).lineage(lineage)


def redact_transition(transition: Transition, settings: Settings) -> Transition:
    return Redactor(settings).transition(transition)


def redact_event(event: Mapping[str, Any], settings: Settings) -> Json:
    """A finished OpenLineage event, made by other code."""
    return Redactor(settings).event(event)


def redact_value(value: Any) -> Any:
    """Any value as JSON data without secrets."""
    return Cleaner(Scrubber()).clean(value)


class Redactor:
    """Holds the secrets of one moment, so make a new one for each record."""

    def __init__(self, settings: Settings, credentials: frozenset[str] | None = None) -> None:
        self._settings = settings
        self._scrubber = Scrubber(settings.credentials if credentials is None else credentials)
        self._cleaner = Cleaner(self._scrubber)
        self._name = self._scrubber.name

    def lineage(self, lineage: Lineage) -> Lineage:
        return replace(
            lineage,
            inputs=tuple(map(self._dataset, lineage.inputs)),
            outputs=tuple(map(self._dataset, lineage.outputs)),
            sql=tuple(self._sql(statement, lineage.dialect) for statement in lineage.sql),
            run_facets=self._facets(lineage.run_facets),
            job_facets=self._facets(lineage.job_facets),
            gaps=tuple(map(self._gap, lineage.gaps)),
        )

    def transition(self, transition: Transition) -> Transition:
        texts = transition.documentation, transition.owners, transition.tags, transition.summary
        parts = *texts, transition.airflow_run_facets, transition.airflow_job_facets
        if not (transition.error or transition.stack_trace) and self._cleaner.is_plain(parts):
            return transition
        return replace(
            transition,
            error=transition.error and self._error(transition.error),
            stack_trace=transition.stack_trace and self._error(transition.stack_trace),
            documentation=self._text(transition.documentation),
            owners=tuple(map(self._name, transition.owners)),
            tags=tuple(map(self._name, transition.tags)),
            summary=self._cleaner.clean(transition.summary, standard=True),
            airflow_run_facets=self._facets(transition.airflow_run_facets),
            airflow_job_facets=self._facets(transition.airflow_job_facets),
        )

    def event(self, event: Mapping[str, Any]) -> Json:
        result: Json = {}
        for key, value in event.items():
            if key in ("run", "job", "dataset") and isinstance(value, Mapping):
                result[key] = self.event(value)
            elif key in ("inputs", "outputs") and isinstance(value, (list, tuple)):
                result[key] = [self.event(dataset) for dataset in value]
            elif key in ("facets", "inputFacets", "outputFacets") and isinstance(value, Mapping):
                result[key] = self._facets(value)
            elif isinstance(value, str):
                result[key] = self._name(value)
            else:
                result[key] = self._cleaner.clean(value)
        return result

    def variables(self, variables: Mapping[str, str]) -> dict[str, str]:
        cleaned: dict[str, str] = self._cleaner.clean(variables)
        return cleaned

    def _facets(self, facets: Mapping[str, Any]) -> Json:
        result = {}
        for key, body in facets.items():
            facet = self._cleaner.clean(body, standard=key in _STANDARD_FACETS)
            if isinstance(facet, dict):
                self._values_in_text(key, facet)
            result[self._name(str(key))] = facet
        return result

    def _values_in_text(self, key: str, facet: Json) -> None:
        """Apply the settings on literals and bind parameters to facets that other code made."""
        if key == "sql" and isinstance(facet.get("query"), str):
            facet["query"] = self._sql(facet["query"], str(facet.get("dialect")))
        elif key in ("errorMessage", "extractionError"):
            errors = facet.get("errors")
            for part in errors if isinstance(errors, list) else [facet]:
                for name in ("message", "errorMessage", "stackTrace", "task"):
                    if isinstance(part, dict) and isinstance(part.get(name), str):
                        part[name] = self._error(part[name])

    def _dataset(self, dataset: Dataset) -> Dataset:
        fed_by = dataset.fed_by
        return replace(
            dataset,
            namespace=self._name(dataset.namespace),
            name=self._name(dataset.name),
            schema=tuple(map(self._field, dataset.schema)),
            column_lineage=tuple(map(self._link, dataset.column_lineage)),
            version=dataset.version and self._name(str(dataset.version)),
            previous_name=dataset.previous_name and self._name(dataset.previous_name),
            fed_by=fed_by and tuple((self._name(space), self._name(name)) for space, name in fed_by),
            facets=self._facets(dataset.facets),
            io_facets=self._facets(dataset.io_facets),
        )

    def _field(self, field: Field) -> Field:
        return Field(
            self._name(field.name),
            field.type and self._name(field.type),
            self._text(field.description),
            tuple(map(self._field, field.fields)),
        )

    def _link(self, link: ColumnLink) -> ColumnLink:
        return replace(
            link,
            target=link.target and self._name(link.target),
            namespace=self._name(link.namespace),
            name=self._name(link.name),
            field=self._name(link.field),
            description=link.description and self._sql(link.description, None),
        )

    def _gap(self, gap: Gap) -> Gap:
        return replace(
            gap,
            source=self._error(gap.source),
            cause=self._error(gap.cause),
            stack_trace=gap.stack_trace and self._error(gap.stack_trace),
        )

    def _text(self, text: str | None) -> str | None:
        return text and self._scrubber.text(str(text))

    def _sql(self, sql: str, dialect: str | None) -> str:
        if self._settings.redact_sql_literals:
            sql = replace_literals(sql, dialect)
        return self._scrubber.text(sql, sql=True)

    def _error(self, text: str) -> str:
        if "[parameters: " in text and not self._settings.include_parameters:  # SQLAlchemy's errors.
            text = re.sub(r"\[parameters: .*", f"[parameters: {MASK}]", text)
        if self._settings.redact_sql_literals:
            text = replace_quoted(text)
        return self._scrubber.text(text)
