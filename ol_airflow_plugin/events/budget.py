"""Makes an event fit its size budget by shedding detail in a fixed order, and says in it what was cut."""

from __future__ import annotations

import json
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

from openlineage.client.generated.extraction_error_run import ExtractionErrorRunFacet

from ol_airflow_plugin.events.facets import SUMMARY_KEY
from ol_airflow_plugin.model import Json
from ol_airflow_plugin.version import PRODUCER

# A step cuts the parts of one kind that are larger than `keep` bytes, and yields for each part that it cut.
Step = Callable[[Json, int], Iterator[None]]

_NOTICE_BYTES = 800  # Room for saying what was cut.
_IDENTIFYING = frozenset({"parent", "processing_engine", "jobType", "nominalTime", SUMMARY_KEY})
_SHED_BY_OWN_STEP = frozenset(
    {"errorMessage", "extractionError", "sql", "schema", "columnLineage", "lineage"}
)


def fit(event: Json, max_bytes: int) -> Json:
    """The event, or a smaller copy. What identifies the run always stays, whatever the budget."""
    text = json.dumps(event)
    if len(text) <= max_bytes:
        return event
    event = dict(json.loads(text))
    cut = dict.fromkeys(_shed(event, max_bytes - _NOTICE_BYTES))
    _say(event, f"The event was {len(text)} bytes, over the limit of {max_bytes}. Cut: {', '.join(cut)}.")
    return event


def _size(value: Any) -> int:
    return len(json.dumps(value))  # ASCII with spaces: no transport writes it longer.


def _shed(event: Json, target: int) -> Iterator[str]:
    # Large parts go first, so that one huge text does not cost the event all its small ones.
    for keep in (target // 4, target // 100, 0):
        for name, step in _STEPS:
            if _size(event) <= target:
                return
            if list(step(event, keep)):
                yield name
    for side in ("inputs", "outputs"):
        datasets, excess = event.get(side) or [], _size(event) - target
        count = len(datasets)
        while datasets and excess > 0:
            excess -= _size(datasets.pop()) + 2
        if len(datasets) < count:
            yield f"{count - len(datasets)} of {count} {side}"


def _facet_maps(event: Json) -> Iterator[Json]:
    for owner in (event["run"], event["job"], *(event.get("inputs") or ()), *(event.get("outputs") or ())):
        yield from (owner[key] for key in ("facets", "inputFacets", "outputFacets") if owner.get(key))


def _named(event: Json, key: str) -> list[Json]:
    return [facets[key] for facets in _facet_maps(event) if isinstance(facets.get(key), dict)]


def _drop_facets(wanted: Callable[[str], bool], event: Json, keep: int) -> Iterator[None]:
    for facets in _facet_maps(event):
        for key in [key for key, body in facets.items() if wanted(key) and _size(body) > keep]:
            del facets[key]
            yield


def _drop(*keys: str) -> Step:
    return partial(_drop_facets, keys.__contains__)


def _drop_task_structure(event: Json, keep: int) -> Iterator[None]:
    facets = event["job"].get("facets") or {}
    if "airflow" in facets and _size(facets["airflow"]) > keep:
        del facets["airflow"]
        yield


def _shorten(facet_key: str, field: str) -> Step:
    def step(event: Json, keep: int) -> Iterator[None]:
        for facet in _named(event, facet_key):
            value = facet.get(field)
            if isinstance(value, (str, list)) and _size(value) > max(keep, 200):
                facet[field] = _head(value, max(keep, 200))
                yield

    return step


def _head(value: str | list[Any], limit: int) -> str | list[Any]:
    while value and (size := _size(value)) > limit - 10:
        value = value[: min(len(value) - 1, len(value) * (limit - 10) // size)]
    return f"{value} [cut]" if isinstance(value, str) else value


def _drop_indirect_links(event: Json, keep: int) -> Iterator[None]:
    def direct(source: Json) -> bool:
        steps = source.get("transformations")
        return not steps or any(step.get("type") != "INDIRECT" for step in steps)

    for facet in _named(event, "columnLineage"):
        if (before := _size(facet)) > keep:
            facet.pop("dataset", None)
            for column in facet.get("fields", {}).values():
                column["inputFields"] = list(filter(direct, column.get("inputFields", ())))
            if _size(facet) < before:
                yield


def _drop_transformations(event: Json, keep: int) -> Iterator[None]:
    for facet in _named(event, "columnLineage"):
        if _size(facet) > keep:
            for column in facet.get("fields", {}).values():
                yield from (None for source in column["inputFields"] if source.pop("transformations", None))


_STEPS: tuple[tuple[str, Step], ...] = (
    ("debug and source code", _drop("debug", "sourceCode")),
    ("the DAG's task structure", _drop_task_structure),
    ("documentation", _shorten("documentation", "description")),
    ("SQL text", _shorten("sql", "query")),
    ("stack trace", _shorten("errorMessage", "stackTrace")),
    ("error message", _shorten("errorMessage", "message")),
    ("extraction errors", _shorten("extractionError", "errors")),
    ("names of failed tasks", _shorten(SUMMARY_KEY, "failedTasks")),
    ("other facets", partial(_drop_facets, lambda key: key not in _IDENTIFYING | _SHED_BY_OWN_STEP)),
    ("indirect column lineage", _drop_indirect_links),
    ("transformations", _drop_transformations),
    ("schemas", _drop("schema")),
    ("column lineage", _drop("columnLineage", "lineage")),
)


def _say(event: Json, notice: str) -> None:
    facets = event["run"]["facets"] = event["run"].get("facets") or {}
    blank = {"_producer": PRODUCER, "_schemaURL": ExtractionErrorRunFacet._get_schema()}
    facet = facets.setdefault("extractionError", blank)
    facet["errors"] = [*facet.get("errors", ()), {"task": "size budget", "errorMessage": notice}]
    for count in ("totalTasks", "failedTasks"):
        facet[count] = facet.get(count, 0) + 1
