"""The plugins behind the `openlineage_sources` hook, in order of precedence."""

from __future__ import annotations

import functools
import importlib
from types import ModuleType

import pluggy

from ol_airflow_plugin.config import Settings
from ol_airflow_plugin.extractors import hookspecs
from ol_airflow_plugin.extractors.base import Source, Task
from ol_airflow_plugin.extractors.gaps import gap_from
from ol_airflow_plugin.guard import guarded
from ol_airflow_plugin.model import Gap

# Where two sources disagree about one value, the earlier one is believed.
_PLUGINS = ("handback", "custom", "databases", "methods", "declared", "hook_assets", "facet_sources")
# What the author hands over explicitly is kept when the policy turns extraction off.
_EXPLICIT = ("handback", "facet_sources")


@functools.cache
def _manager() -> tuple[pluggy.PluginManager, tuple[Gap, ...]]:
    manager = pluggy.PluginManager(hookspecs.PROJECT)
    manager.add_hookspecs(hookspecs)
    gaps = []
    for name in _PLUGINS:
        try:
            manager.register(importlib.import_module(f"{__package__}.{name}"), name)
        except Exception as error:
            gaps.append(gap_from(name, error))
    return manager, tuple(gaps)


def plugin(name: str) -> ModuleType | None:
    found: ModuleType | None = _manager()[0].get_plugin(name)
    return found


def sources_for(task: Task) -> tuple[list[Source], list[Gap]]:
    manager, broken = _manager()
    sources: list[Source] = []
    gaps = list(broken)
    # One call of the hook would lose every plugin's answer to the first exception.
    for implementation in manager.hook.openlineage_sources.get_hookimpls():
        if task.controls.extract_operator_metadata or implementation.plugin_name in _EXPLICIT:
            try:
                sources += implementation.function(task) or ()  # type: ignore[arg-type]
            except Exception as error:
                gaps.append(gap_from(implementation.plugin_name, error))
    return sources, gaps


def warm_up() -> None:
    for module in _manager()[0].get_plugins():
        if hasattr(module, "warm_up"):
            with guarded(f"warming up {module.__name__}"):
                module.warm_up()


def check(settings: Settings) -> list[tuple[str, str | None]]:
    """Load each extractor and facet function in isolation: its path, and its problem if any."""
    import time

    from ol_airflow_plugin.extractors import custom, facet_sources, isolation
    from ol_airflow_plugin.policy import Controls

    task = Task(None, None, settings, Controls())
    checks: list[Source] = [custom.Loading(task, entry) for entry in custom.configured(settings)]
    checks += [facet_sources.FunctionCheck(task, path) for path in settings.custom_run_facets]
    problems: dict[Source, str] = {}
    isolation.run(
        checks,
        "start",
        time.monotonic() + settings.extraction_timeout,
        on_lineage=lambda source, lineage: None,
        on_gap=lambda source, gap: problems.update({source: gap.cause}),
    )
    return [(source.name, problems.get(source)) for source in checks]
