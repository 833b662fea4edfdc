"""Checks events against JSON schemas: our own facet's, and the OpenLineage spec where it is at hand."""

import json
from functools import cache
from importlib.resources import files
from pathlib import Path

import pytest
from jsonschema import Draft202012Validator
from referencing import Registry, Resource

SPEC = Path(__file__).resolve().parents[3] / "shared/spec"


def _faults(schema, value, **options):
    validator = Draft202012Validator(schema, format_checker=Draft202012Validator.FORMAT_CHECKER, **options)
    return [f"{error.json_path}: {error.message[:200]}" for error in validator.iter_errors(value)]


def summary_faults(event):
    schema = json.loads((files("ol_airflow_plugin") / "events/RunSummaryFacet.json").read_text())
    # Users may not rely on there being no other properties, but each that we send must be described.
    return _faults({**schema, "additionalProperties": False}, event["run"]["facets"]["olAirflow_run"])


@cache
def _spec():
    schemas = {path.name: json.loads(path.read_text()) for path in SPEC.rglob("*.json")}
    registry = Registry().with_resources((s["$id"], Resource.from_contents(s)) for s in schemas.values())
    return {name: schema["$id"] for name, schema in schemas.items()}, registry


def spec_faults(event):
    if not SPEC.is_dir():
        pytest.skip("the OpenLineage JSON schemas are not in ../shared/spec")
    ids, registry = _spec()
    parts = [(event["schemaURL"], event)]
    for owner in (event["run"], event["job"], *event["inputs"], *event["outputs"]):
        for key in ("facets", "inputFacets", "outputFacets"):
            parts += [(facet["_schemaURL"], facet) for facet in owner.get(key, {}).values()]
    faults = []
    for url, value in parts:
        address, _, fragment = url.partition("#")
        if known := ids.get(address.rpartition("/")[2]):
            faults += _faults({"$ref": f"{known}#{fragment}"}, value, registry=registry)
    return faults
