"""Checks a RunEvent from any producer, and takes from it what the store indexes.

The envelope must be right. A facet of the wrong shape is passed over, and stays in the stored event.
"""

from __future__ import annotations

import re
from dataclasses import dataclass
from typing import Any

from .encoding import canonical, compress, digest, key, parse_time, storable

Json = dict[str, Any]

MAX_EVENT_BYTES = 16 << 20
MAX_ID_LENGTH = 250
END_PHASE = 2
_PHASES = {"START": 0, "RUNNING": 1, "OTHER": 1, "COMPLETE": 2, "FAIL": 2, "ABORT": 2}
_OUTCOMES = {"COMPLETE": "completed", "FAIL": "failed", "ABORT": "cancelled"}
_OUR_OUTCOMES = ("completed", "skipped", "failed", "cancelled", "partial_failure")
_WHOLE_NUMBER = re.compile(r"(-?[0-9]{1,19})(?:\.0)?")
_NOTHING: Json = {}


class InvalidEventError(ValueError):
    pass


@dataclass(slots=True)
class Arrival:
    run_id: str
    type: str
    phase: int
    time: int
    digest: int
    body: bytes
    outcome: str | None
    facts: Json
    # By "i" or "o" and the dataset's id: what this event says about it.
    datasets: dict[str, Json]


def read_event(event: object) -> Arrival:
    if not isinstance(event, dict):
        raise InvalidEventError("it is not a JSON object")
    if "run" not in event and ("job" in event or "dataset" in event):
        raise InvalidEventError("it has no run: only run events are kept, not job or dataset events")
    run, job = _object(event, "run"), _object(event, "job")
    run_id = _required(run, "runId", "run.").lower()
    if len(run_id) > MAX_ID_LENGTH:
        raise InvalidEventError(f"run.runId is longer than {MAX_ID_LENGTH} characters")
    name = [_required(job, "namespace", "job."), _required(job, "name", "job.")]
    type_ = event.get("eventType") or "OTHER"
    if not isinstance(type_, str) or type_ not in _PHASES:
        raise InvalidEventError(f"eventType is {str(type_)[:40]!r}, not one of {', '.join(_PHASES)}")
    written = _required(event, "eventTime", "")
    try:
        time = parse_time(written)
    except (ValueError, OverflowError):
        raise InvalidEventError(f"eventTime {written[:40]!r} is not an ISO 8601 time") from None
    try:
        body = canonical(event).encode()
    except (TypeError, ValueError, RecursionError) as error:
        raise InvalidEventError(f"it cannot be written as JSON: {error}") from None
    if len(body) > MAX_EVENT_BYTES:
        raise InvalidEventError(f"it is larger than {MAX_EVENT_BYTES >> 20} MiB")

    run_facets, job_facets = _object(run, "facets"), _object(job, "facets")
    ours = _object(run_facets, "olAirflow_run")
    outcome = _OUTCOMES.get(type_)
    if outcome and ours.get("outcome") in _OUR_OUTCOMES:
        outcome = ours["outcome"]
    facts = _facts(run_facets, job_facets, ours, is_end=outcome is not None)
    facts["job"] = name
    datasets = _datasets(event, job_facets)
    return Arrival(
        run_id, type_, _PHASES[type_], time, digest(body), compress(body), outcome, facts, datasets
    )


def _facts(run_facets: Json, job_facets: Json, ours: Json, *, is_end: bool) -> Json:
    parent = _object(run_facets, "parent") or _object(run_facets, "parentRun")
    job_type = _object(job_facets, "jobType")
    facts: Json = {
        "type": _text(job_type, "jobType"),
        "parent": _run_id(parent),
        "root": _run_id(_object(parent, "root")),
        "place": _place(run_facets, ours),
        "error": (_text(_object(run_facets, "errorMessage"), "message") or "")[:1000] or None,
    }
    if ours:
        facts["trigger"] = _text(ours, "trigger")
        facts["actor"] = _text(ours, "actor")
        facts["version"] = _label(ours, "dagVersion") or _label(ours, "bundleVersion")
        facts["reporter"] = _text(ours, "reportedBy")
    gaps = _object(run_facets, "extractionError")
    if gaps.get("errors") or gaps.get("failedTasks"):
        facts["partial"] = True
    elif is_end and facts.get("reporter") == "task":
        facts["partial"] = False  # A task's own end event repeats every gap that still stands.
    return {name: value for name, value in facts.items() if value is not None}


def _place(run_facets: Json, ours: Json) -> list[Any] | None:
    """DAG, DAG run, task, map index and try, from our facet or from the official provider's."""
    if dag_id := _text(ours, "dagId"):
        ids = [dag_id, _text(ours, "dagRunId"), _text(ours, "taskId")]
        numbers = [_number(ours, "mapIndex"), _number(ours, "tryNumber")]
    else:
        theirs = _object(run_facets, "airflow") or _object(run_facets, "airflowDagRun")
        dag_run, instance = _object(theirs, "dagRun"), _object(theirs, "taskInstance")
        dag_id = _text(_object(theirs, "dag"), "dag_id") or _text(dag_run, "dag_id")
        if not dag_id:
            return None
        ids = [dag_id, _text(dag_run, "run_id"), _text(_object(theirs, "task"), "task_id")]
        numbers = [_number(instance, "map_index"), _number(instance, "try_number")]
    if any(len(id_ or "") > MAX_ID_LENGTH for id_ in ids[:2]):
        raise InvalidEventError(f"its DAG id or DAG run id is longer than {MAX_ID_LENGTH} characters")
    if ids[2] and not (numbers[0] is not None and 0 <= numbers[0] < 1 << 31):
        numbers[0] = -1
    return [*ids, numbers[0] if ids[2] else None, numbers[1]]


def _datasets(event: Json, job_facets: Json) -> dict[str, Json]:
    found: dict[str, Json] = {}
    for side, role in (("inputs", "i"), ("outputs", "o")):
        listed = event.get(side) or []
        if not isinstance(listed, list):
            raise InvalidEventError(f"{side} is not a list")
        for position, dataset in enumerate(listed):
            id_ = _mention(found, role, dataset)
            if id_ is None:
                raise InvalidEventError(f"{side}[{position}] needs a namespace and a name")
            known, facets = found[f"{role}{id_}"], _object(dataset, "facets")
            _describe(
                known, facets, _object(_object(dataset, f"{side[:-1]}Facets"), f"{side[:-1]}Statistics")
            )
            if role == "o":
                _column_lineage(found, known, _object(facets, "columnLineage"))
                _explicit_lineage(found, known, _object(facets, "lineage"))
    for entry in _objects(_object(job_facets, "lineage"), "entries"):
        if entry.get("type") != "JOB" and (id_ := _mention(found, "o", entry)) is not None:
            _explicit_lineage(found, found[f"o{id_}"], entry)
    return found


def _mention(found: dict[str, Json], role: str, dataset: object) -> int | None:
    if not isinstance(dataset, dict):
        return None
    namespace, name = _text(dataset, "namespace"), _text(dataset, "name")
    if not namespace or not name:
        return None
    id_ = key(namespace, name)
    if (slot := f"{role}{id_}") not in found:
        found[slot] = {"name": [namespace, name]}
    return id_


def _describe(known: Json, facets: Json, statistics: Json) -> None:
    if not facets and not statistics:
        return
    said = {
        "fields": _fields(_object(facets, "schema")) or None,
        "type": _text(_object(facets, "datasetType"), "datasetType"),
        "change": _text(_object(facets, "lifecycleStateChange"), "lifecycleStateChange"),
        "version": _text(_object(facets, "version"), "datasetVersion"),
        "rows": _number(statistics, "rowCount"),
        "size": _number(statistics, "size"),
    }
    known.update((aspect, value) for aspect, value in said.items() if value is not None)


def _fields(schema: Json, prefix: str = "", depth: int = 0) -> list[list[str | None]]:
    """Name, type and description of each field. Nested fields follow their parent, with dotted names."""
    flat: list[list[str | None]] = []
    for field in _objects(schema, "fields"):
        if name := _text(field, "name"):
            flat.append([prefix + name, _text(field, "type"), _text(field, "description")])
            if "fields" in field and depth < 8:
                flat += _fields(field, f"{prefix}{name}.", depth + 1)
    return flat


def _column_lineage(found: dict[str, Json], known: Json, facet: Json) -> None:
    for target, entry in _object(facet, "fields").items():
        if isinstance(entry, dict):
            _link(found, known, storable(str(target)), _objects(entry, "inputFields"))
    _link(found, known, None, _objects(facet, "dataset"))


def _explicit_lineage(found: dict[str, Json], known: Json, entry: Json) -> None:
    for target, field in _object(entry, "fields").items():
        if isinstance(field, dict):
            _link(found, known, storable(str(target)), _objects(field, "inputs"))
    sources = _objects(entry, "inputs")
    _link(found, known, None, sources)
    # A job among the sources stands for inputs that the entry does not name.
    if isinstance(entry.get("inputs"), list) and all(source.get("type") != "JOB" for source in sources):
        ids = {_mention(found, "i", source) for source in sources}
        known["sources"] = sorted({id_ for id_ in ids if id_ is not None}.union(known.get("sources", ())))


def _link(found: dict[str, Json], known: Json, target: str | None, sources: list[Json]) -> None:
    for source in sources:
        if (column := _text(source, "field")) and (id_ := _mention(found, "i", source)) is not None:
            for how in _objects(source, "transformations") or [_NOTHING]:
                link = [
                    target,
                    id_,
                    column,
                    _text(how, "type"),
                    _text(how, "subtype"),
                    bool(how.get("masking")),
                ]
                known.setdefault("links", []).append(link)


def _run_id(holder: Json) -> str | None:
    return (_text(_object(holder, "run"), "runId") or "").lower()[:MAX_ID_LENGTH] or None


def _required(holder: Json, name: str, path: str) -> str:
    value = _text(holder, name)
    if not value:
        raise InvalidEventError(f"{path}{name} is {'empty or not text' if name in holder else 'missing'}")
    return value


def _object(holder: Json, name: str) -> Json:
    value = holder.get(name)
    return value if isinstance(value, dict) else _NOTHING


def _objects(holder: Json, name: str) -> list[Json]:
    value = holder.get(name)
    return [item for item in value if isinstance(item, dict)] if isinstance(value, (list, tuple)) else []


def _text(holder: Json, name: str) -> str | None:
    value = holder.get(name)
    return storable(value) if value and isinstance(value, str) else None


def _number(holder: Json, name: str) -> int | None:
    """Producers built on protobuf write whole numbers as text, and some others as `5.0`."""
    value = holder.get(name)
    if value is None or type(value) is int:
        return value
    whole = _WHOLE_NUMBER.fullmatch(str(value)) if isinstance(value, (str, float)) else None
    return int(whole[1]) if whole else None


def _label(holder: Json, name: str) -> str | None:
    number = _number(holder, name)
    return _text(holder, name) or (None if number is None else str(number))
