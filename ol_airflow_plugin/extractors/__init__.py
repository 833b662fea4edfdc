"""Finds out what a task reads and writes. `session.TaskLineage` is the way in."""

from __future__ import annotations

import importlib
from typing import TYPE_CHECKING

from ol_airflow_plugin.extractors import collector

if TYPE_CHECKING:
    from ol_airflow_plugin.config import Settings

# Modules that a task imports only once it needs them.
_ON_DEMAND = ("session", "assets", "isolation", "reporting", "stand_in")


def hook_reader() -> type:
    """The class for the plugin's `hook_lineage_readers`. Without one, Airflow's hooks collect nothing."""
    release = tuple(int(part) for part in importlib.import_module("airflow").__version__.split(".")[:2])
    name = "airflow.sdk.lineage" if release >= (3, 2) else "airflow.lineage.hook"
    module = importlib.import_module(name)
    collector.watch(module.HookLineageCollector)
    reader: type = module.HookLineageReader
    return reader


def warm_up(settings: Settings) -> None:
    """Do once, in a long-lived process, what each of its forks would do again. Runs no extractor's code."""
    for name in _ON_DEMAND:
        importlib.import_module(f"{__name__}.{name}")
    importlib.import_module(f"{__name__}.registry").warm_up()
