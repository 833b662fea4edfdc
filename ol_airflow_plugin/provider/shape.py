"""What the takeover expects of the provider. Most of it is private there, so it is checked before use."""

from __future__ import annotations

import inspect
from importlib import import_module, metadata
from types import FunctionType, ModuleType
from typing import Any

DISTRIBUTION = "apache-airflow-providers-openlineage"
SUPPORTED = ">=2.3,<3"

_PACKAGE = "airflow.providers.openlineage"
CONF = f"{_PACKAGE}.conf"
PLUGIN = f"{_PACKAGE}.plugins.openlineage"
LISTENER = f"{_PACKAGE}.plugins.listener"
ADAPTER = f"{_PACKAGE}.plugins.adapter"
MACROS = f"{_PACKAGE}.plugins.macros"
SPARK = f"{_PACKAGE}.utils.spark"

_PLUGIN_CLASS = "OpenLineageProviderPlugin"
_ESSENTIAL_MACROS = ("lineage_job_namespace", "lineage_job_name", "lineage_run_id", "lineage_parent_id")


class UnknownShapeError(Exception):
    """The provider is not built the way that the takeover needs."""


def version() -> str:
    # Reading the file's head is a tenth of the cost of parsing its long description.
    try:
        lines = (metadata.distribution(DISTRIBUTION).read_text("METADATA") or "").splitlines()
    except metadata.PackageNotFoundError:
        lines = []
    return next((line.split()[-1] for line in lines if line.startswith("Version: ")), "of unknown version")


def check_entry_points() -> None:
    """A plugin that we do not know could have a listener that we cannot silence."""
    try:
        points = metadata.distribution(DISTRIBUTION).entry_points.select(group="airflow.plugins")
    except metadata.PackageNotFoundError:
        return
    for point in points:
        if (point.module, point.attr) != (PLUGIN, _PLUGIN_CLASS):
            raise UnknownShapeError(f"it has the unknown plugin {point.value}")


def plugin_class(module: ModuleType) -> Any:
    plugin = getattr(module, _PLUGIN_CLASS, None)
    if not isinstance(inspect.getattr_static(plugin, "listeners", None), (list, tuple)):
        raise UnknownShapeError(f"{_PLUGIN_CLASS} has no list of listeners")
    return plugin


def adapter(listener_module: ModuleType) -> Any:
    """The one object through which the provider's API and other providers' operators emit."""
    get_listener = getattr(listener_module, "get_openlineage_listener", None)
    if get_listener is None or get_listener() is not get_listener():
        raise UnknownShapeError("get_openlineage_listener() does not give one shared listener")
    found = getattr(get_listener(), "adapter", None)
    emit = getattr(found, "emit", None)
    if not callable(emit) or len(inspect.signature(emit).parameters) != 1 or not hasattr(found, "__dict__"):
        raise UnknownShapeError("its listener has no adapter.emit(event)")
    return found


def macros(macros_module: ModuleType) -> dict[str, FunctionType]:
    found = {name: value for name, value in vars(macros_module).items() if name.startswith("lineage_")}
    for name in (*_ESSENTIAL_MACROS, *found):
        if not isinstance(found.get(name), FunctionType) or found[name].__closure__:
            raise UnknownShapeError(f"its macro {name} is not a plain function")
    return found


def check_running(plugin: Any) -> None:
    """Check all of a provider that is switched on. It has imported these modules already."""
    listener_module = import_module(LISTENER)
    adapter(listener_module)
    macros(import_module(MACROS))
    for listener in plugin.listeners:
        if listener is not listener_module.get_openlineage_listener():
            raise UnknownShapeError(f"its plugin has the unknown listener {listener!r}")
