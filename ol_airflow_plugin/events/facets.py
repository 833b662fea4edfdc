"""The `_producer` and `_schemaURL` of facets that arrive as plain data."""

from __future__ import annotations

from typing import Any

from ol_airflow_plugin.model import Facets
from ol_airflow_plugin.version import PRODUCER

SUMMARY_KEY = "olAirflow_run"
# A package URL: the schema ships in the package, under the path after `#`.
SUMMARY_SCHEMA = f"{PRODUCER}#ol_airflow_plugin/events/RunSummaryFacet.json"

_SPEC = "https://openlineage.io/spec/2-0-2/OpenLineage.json#/$defs/"


def stamped(facets: Facets, base: str) -> dict[str, Any]:
    """`base` names the spec's definition that stands in for a missing schema, such as `RunFacet`."""
    return {key: {"_producer": PRODUCER, "_schemaURL": _SPEC + base, **body} for key, body in facets.items()}
