"""The pluggy hook through which every kind of lineage joins a try."""

from __future__ import annotations

import pluggy

from ol_airflow_plugin.extractors.base import Source, Task

PROJECT = "ol_airflow_plugin"

hookspec = pluggy.HookspecMarker(PROJECT)
hookimpl = pluggy.HookimplMarker(PROJECT)


@hookspec
def openlineage_sources(task: Task) -> list[Source]:
    """The sources that apply to this try. Called in the task's process, so it must be quick and safe."""
    raise NotImplementedError
