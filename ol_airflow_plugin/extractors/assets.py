"""Airflow's assets, and its older lineage entities, as datasets."""

from __future__ import annotations

import importlib
import sys
from collections.abc import Callable, Iterable
from typing import Any

from ol_airflow_plugin.config import Settings
from ol_airflow_plugin.extractors import uris
from ol_airflow_plugin.extractors.coercion import get
from ol_airflow_plugin.extractors.foreign import Reader
from ol_airflow_plugin.model import Lineage

# An asset, with the hook or path that reported it, if any.
Reported = tuple[Any, Any]


def needs_provider(reported: Iterable[Reported]) -> bool:
    """Whether one has a URI that only its provider's converter can name, which is code to isolate."""
    return any(_converter(asset) for asset, _ in reported)


def lineage_of(
    inputs: Iterable[Reported], outputs: Iterable[Reported], source: str, settings: Settings
) -> Lineage:
    reader = Reader(source)

    def convert(reported: Reported) -> Any:
        return _describe(*reported, settings)

    read, written = (
        reader.datasets([reader.attempt("an invalid dataset", convert, item) for item in side])
        for side in (inputs, outputs)
    )
    return Lineage(read, written, gaps=tuple(reader.gaps))


def _describe(asset: Any, context: Any, settings: Settings) -> Any:
    """Anything that the reader takes for a dataset, or None for what is no data, such as an alias."""
    if hasattr(asset, "task_id"):  # Airflow 2 allows upstream tasks among inlets.
        return None
    if converter := _converter(asset):
        return converter(asset, context)
    if get(asset, "namespace") is not None and not hasattr(asset, "protocol"):
        return asset
    if hasattr(asset, "cluster") and hasattr(asset, "database"):
        return _table(asset)
    if isinstance(uri := get(asset, "uri") or get(asset, "url"), str):
        return local_name(asset, settings) or uri
    is_path = hasattr(asset, "protocol") or hasattr(asset, "__fspath__")
    return asset if is_path or (isinstance(asset, str) and "://" in asset) else None


def local_name(asset: Any, settings: Settings) -> tuple[str, str] | None:
    """An asset that has only a name means something within this deployment alone."""
    uri = getattr(asset, "uri", None)
    if isinstance(uri, str) and "://" not in uri and not uri.startswith(("/", "file:/")):
        return f"airflow://{settings.namespace}", uri
    return None


def _table(table: Any) -> dict[str, Any]:
    facets: dict[str, Any] = {}
    if description := get(table, "description"):
        facets["documentation"] = {"description": description}
    if owners := get(table, "owners"):
        names = ((user.first_name, user.last_name, f"<{user.email}>") for user in owners)
        facets["ownership"] = {"owners": [{"name": "user:" + " ".join(filter(None, name))} for name in names]}
    name = f"{table.database}.{table.name}"
    return {"namespace": table.cluster, "name": name, "schema": get(table, "columns"), "facets": facets}


def _converter(asset: Any) -> Callable[[Any, Any], Any] | None:
    if not isinstance(uri := getattr(asset, "uri", None), str) or uris.is_known(uri):
        return None
    if runtime := sys.modules.get("airflow.sdk.providers_manager_runtime"):
        manager = runtime.ProvidersManagerTaskRuntime()
    else:
        manager = importlib.import_module("airflow.providers_manager").ProvidersManager()
    converters = get(manager, "asset_to_openlineage_converters") or get(
        manager, "dataset_to_openlineage_converters", {}
    )
    found: Callable[[Any, Any], Any] | None = converters.get(uri.partition("://")[0].lower())
    return found
