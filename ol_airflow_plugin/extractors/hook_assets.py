"""The assets that hooks and `ObjectStoragePath` report to Airflow's hook lineage collector."""

from __future__ import annotations

import functools
from collections.abc import Callable, Iterator
from dataclasses import replace
from types import ModuleType
from typing import Any

from ol_airflow_plugin.extractors import collector
from ol_airflow_plugin.extractors.base import Source, Step, Task
from ol_airflow_plugin.extractors.databases.capture.patches import Patches, harmless
from ol_airflow_plugin.extractors.declared import AssetSource
from ol_airflow_plugin.extractors.hookspecs import hookimpl
from ol_airflow_plugin.model import Gap, Lineage

_PATH_METHODS = {"open": None, "read_text": "r", "read_bytes": "r", "write_text": "w", "write_bytes": "w"}


@hookimpl
def openlineage_sources(task: Task) -> list[Source]:
    return [HookAssets(task)] if task.controls.hook_lineage and task.instance is not None else []


def _noting(fixed_mode: str | None, method: Callable[..., Any]) -> Callable[..., Any]:
    def noting(path: Any, /, *args: Any, **kwargs: Any) -> Any:
        result = method(path, *args, **kwargs)
        with harmless:
            mode = fixed_mode or (args[0] if args else kwargs.get("mode", "r"))
            collector.note_path("inputs" if "r" in mode else "outputs", path)
        return result

    return noting


class HookAssets(AssetSource):
    name = "hook lineage"

    def attach(self) -> None:
        collector.forget()  # `dag.test()` runs every task in one process.
        self._patches = Patches()
        for module in ("airflow.sdk.io.path", "airflow.io.path"):
            self._patches.when_imported(module, self._watch_paths)

    def detach(self) -> None:
        self._patches.undo()

    def _watch_paths(self, module: ModuleType) -> None:
        """Airflow reports only a file's `read` and `write`: not a loop over its lines, nor pandas' reads."""
        # On Airflow 3 the older module only forwards, with a warning.
        if path := vars(module).get("ObjectStoragePath"):
            for name, mode in _PATH_METHODS.items():
                self._patches.wrap(path, name, functools.partial(_noting, mode))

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
