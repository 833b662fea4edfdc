"""The assets that hooks and `ObjectStoragePath` report to Airflow's hook lineage collector."""

from __future__ import annotations

import sys
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from ol_airflow_plugin.extractors.base import Source, Step, Task
from ol_airflow_plugin.extractors.declared import AssetSource
from ol_airflow_plugin.extractors.hookspecs import hookimpl
from ol_airflow_plugin.model import Gap, Lineage

_MODULES = ("airflow.sdk.lineage", "airflow.lineage.hook")


@hookimpl
def openlineage_sources(task: Task) -> list[Source]:
    return [HookAssets(task)] if task.controls.hook_lineage and task.instance is not None else []


def _collected() -> tuple[list[Any], list[Any]]:
    """Making the collector imports every provider's asset code, so it is only read if a hook has made it."""
    for name in _MODULES:
        module = vars(sys.modules[name]) if name in sys.modules else {}
        getter: Any = module.get("get_hook_lineage_collector")
        is_made = (
            getter.cache_info().currsize
            if hasattr(getter, "cache_info")
            else module.get("_hook_lineage_collector")
        )
        if is_made and (collector := getter()).has_collected:
            found = getattr(collector, "collected_datasets", None) or collector.collected_assets
            return found.inputs, found.outputs
    return [], []


def _asset(entry: Any) -> Any:
    return entry.dataset if hasattr(entry, "dataset") else entry.asset


class HookAssets(AssetSource):
    name = "hook lineage"

    def attach(self) -> None:
        # The collector is never emptied, and `dag.test()` runs every task in one process.
        self._before = [{id(_asset(entry)): entry.count for entry in side} for side in _collected()]

    def assets(self) -> tuple[list[tuple[Any, Any]], list[tuple[Any, Any]]]:
        inputs, outputs = (
            [
                (_asset(entry), entry.context)
                for entry in side
                if entry.count > before.get(id(_asset(entry)), 0)
            ]
            for side, before in zip(_collected(), self._before, strict=True)
        )
        return inputs, outputs

    def extract(self, step: Step) -> Iterator[Lineage]:
        limits = (
            vars(sys.modules[name]).get("MAX_COLLECTED_ASSETS") for name in _MODULES if name in sys.modules
        )
        limit = next(filter(None, limits), None)
        is_full = limit and any(len(side) >= limit for side in _collected())
        gaps = (
            (Gap(self.name, f"Airflow's collector keeps only the first {limit} assets"),) if is_full else ()
        )
        for lineage in super().extract(step):
            yield replace(lineage, gaps=lineage.gaps + gaps)
