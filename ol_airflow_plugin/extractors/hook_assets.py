"""The assets that hooks and `ObjectStoragePath` report to Airflow's hook lineage collector."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from ol_airflow_plugin.extractors import collector
from ol_airflow_plugin.extractors.base import Source, Step, Task
from ol_airflow_plugin.extractors.declared import AssetSource
from ol_airflow_plugin.extractors.hookspecs import hookimpl
from ol_airflow_plugin.model import Gap, Lineage


@hookimpl
def openlineage_sources(task: Task) -> list[Source]:
    return [HookAssets(task)] if task.controls.hook_lineage and task.instance is not None else []


class HookAssets(AssetSource):
    name = "hook lineage"

    def attach(self) -> None:
        collector.reported.clear()  # `dag.test()` runs every task in one process.

    def assets(self) -> tuple[list[tuple[Any, Any]], list[tuple[Any, Any]]]:
        found = collector.reported.copy()
        inputs, outputs = (
            [entry for (its_side, _), entry in found.items() if its_side == side and entry[0] is not None]
            for side in ("inputs", "outputs")
        )
        return inputs, outputs

    def extract(self, step: Step) -> Iterator[Lineage]:
        is_full = len(collector.reported) >= collector.MOST_ASSETS
        gaps = (Gap(self.name, f"only the first {collector.MOST_ASSETS} assets are kept"),) if is_full else ()
        for lineage in super().extract(step):
            yield replace(lineage, gaps=lineage.gaps + gaps)
