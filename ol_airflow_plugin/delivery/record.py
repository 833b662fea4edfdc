"""The content of a spool record."""

from __future__ import annotations

import json
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from ol_airflow_plugin.delivery.spool import VERSION
from ol_airflow_plugin.errors import ValidationError
from ol_airflow_plugin.model import ColumnLink, Dataset, Field, Gap, Json, Lineage, RunRef, Transition

MAX_BYTES = 8 << 20

_MODELS = (ColumnLink, Dataset, Field, Gap, Lineage, RunRef, Transition)


def _as_data(value: Any) -> Any:
    if isinstance(value, _MODELS):
        return vars(value)
    raise TypeError(f"{type(value).__name__} is not JSON data")


_ENCODER = json.JSONEncoder(separators=(",", ":"), allow_nan=False, check_circular=False, default=_as_data)


def encode(**parts: Any) -> bytes:
    """One line: `transition` and `lineage`, or a finished `event`, with the `variables` to report."""
    return f"{_ENCODER.encode({'version': VERSION, **parts})}\n".encode()


def encode_transition(
    transition: Transition, lineage: Lineage, variables: Mapping[str, str] | None, limit: int
) -> bytes:
    """A line of at most `limit` bytes. The run's state is never given up for its detail."""
    line = encode(transition=transition, lineage=lineage, variables=variables)
    if len(line) <= limit:
        return line
    gaps = (
        Gap("spool", f"Detail was left out: the record took {len(line)} bytes, over the limit of {limit}."),
    )
    named = Lineage(_names_only(lineage.inputs), _names_only(lineage.outputs), gaps=gaps)
    bare = replace(
        transition,
        error=transition.error and transition.error[:2000],
        stack_trace=transition.stack_trace and transition.stack_trace[-4000:],
        documentation=None,
        airflow_run_facets={},
        airflow_job_facets={},
    )
    for smaller, less in ((transition, named), (bare, named), (bare, Lineage(gaps=gaps))):
        line = encode(transition=smaller, lineage=less, variables=variables)
        if len(line) <= limit:
            break
    return line


def _names_only(datasets: tuple[Dataset, ...]) -> tuple[Dataset, ...]:
    return tuple(Dataset(dataset.namespace, dataset.name) for dataset in datasets)


def decode(content: bytes) -> Json:
    *lines, _cut_short = content.split(b"\n")
    try:
        record = json.loads(lines[-1])
        version = record["version"]
    except (IndexError, KeyError, TypeError, ValueError, RecursionError):
        raise ValidationError("The record is damaged: it holds no whole line of JSON.") from None
    if version != VERSION:
        raise ValidationError(
            f"The record has version {version!r}, and this release reads version {VERSION}."
        )
    return dict(record)
