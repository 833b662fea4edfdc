"""A task's inlets and outlets, and the assets that it adds to an alias while it runs."""

from __future__ import annotations

import sys
from collections.abc import Iterator, Mapping
from types import FrameType, SimpleNamespace
from typing import Any

from ol_airflow_plugin.extractors.base import Placement, Source, Step, Task
from ol_airflow_plugin.extractors.hookspecs import hookimpl
from ol_airflow_plugin.model import Lineage


@hookimpl
def openlineage_sources(task: Task) -> list[Source]:
    return [Declared(task)]


class AssetSource(Source):
    """A source of assets, each with the hook that reported it or None."""

    observes = True

    def assets(self) -> tuple[list[tuple[Any, Any]], list[tuple[Any, Any]]]:
        raise NotImplementedError

    def prepare(self, step: Step) -> Placement:
        inputs, outputs = self.assets()
        if not inputs and not outputs:
            return "skip"
        from ol_airflow_plugin.extractors.assets import needs_provider

        return "isolated" if needs_provider(inputs + outputs) else "inline"

    def extract(self, step: Step) -> Iterator[Lineage]:
        from ol_airflow_plugin.extractors.assets import lineage_of, needs_provider

        sides = self.assets()
        if needs_provider(sides[0] + sides[1]):  # A converter that hangs must not cost the other assets.
            inputs, outputs = ([item for item in side if not needs_provider([item])] for side in sides)
            yield lineage_of(inputs, outputs, self.name, self.task.settings)
        yield lineage_of(*sides, self.name, self.task.settings)

    def poll(self) -> Lineage | None:
        return next(self.extract("complete")) if self.prepare("complete") == "inline" else None


class Declared(AssetSource):
    name = "inlets and outlets"
    _context: Mapping[str, Any] | None = None

    def attach(self) -> None:
        if getattr(self.task.operator, "outlets", None) or getattr(self.task.operator, "inlets", None):
            self._context = (
                getattr(self.task.instance, "_cached_template_context", None) or _callers_context()
            )

    def assets(self) -> tuple[list[tuple[Any, Any]], list[tuple[Any, Any]]]:
        # Read at each step, as an operator may add to them while it runs.
        inlets, outlets = (_listed(getattr(self.task.operator, side, None)) for side in ("inlets", "outlets"))
        if self._context is not None:
            inlets, outlets = map(self._resolved, (inlets, outlets))
            outlets += self._added_to_aliases(self._context)
        return [(asset, None) for asset in inlets], [(asset, None) for asset in outlets]

    def _resolved(self, assets: list[Any]) -> list[Any]:
        """Airflow has looked up the references by name before the task began."""
        if not any(type(asset).__name__ == "AssetNameRef" for asset in assets):
            return assets
        known = getattr((self._context or {}).get("inlet_events"), "_assets", {})
        by_name = {asset.name: asset for asset in known.values()}
        return [
            by_name.get(asset.name) if type(asset).__name__ == "AssetNameRef" else asset for asset in assets
        ]

    def _added_to_aliases(self, context: Mapping[str, Any]) -> list[Any]:
        added = []
        # Iterating over the mapping itself would build every asset anew.
        for accessor in list(getattr(context["outlet_events"], "_dict", {}).values()):
            added += [event.dest_asset_key for event in getattr(accessor, "asset_alias_events", ())]
            added += [
                SimpleNamespace(uri=event["dest_dataset_uri"], extra=event["extra"])
                for event in getattr(accessor, "dataset_alias_events", ())
            ]
        return added


def _listed(value: Any) -> list[Any]:
    return list(value) if isinstance(value, (list, tuple)) else [] if value is None else [value]


def _callers_context() -> Mapping[str, Any] | None:
    """Before Airflow 3.1 the task's context is only a variable of the listener's caller."""
    frame: FrameType | None = sys._getframe()
    while frame := frame and frame.f_back:
        if "context" in frame.f_code.co_varnames and frame.f_globals.get("__name__", "").startswith(
            "airflow."
        ):
            context = frame.f_locals.get("context")
            if isinstance(context, Mapping) and "outlet_events" in context:
                return context
    return None
