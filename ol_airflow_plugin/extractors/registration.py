"""The four ways to register an extractor."""

from __future__ import annotations

import contextlib
import functools
import importlib
import sys
from collections.abc import Callable, Iterable, Iterator
from typing import TYPE_CHECKING, Any, NamedTuple, TypeVar, overload

if TYPE_CHECKING:
    from ol_airflow_plugin.config import Settings

ENTRY_POINT_GROUP = "ol_airflow_plugin.extractors"

C = TypeVar("C", bound=type)

_AIRFLOW_ENTRY_POINT_MODULES = (
    "airflow.sdk._shared.module_loading",
    "airflow._shared.module_loading",
    "airflow.utils.entry_points",
)


class Registration(NamedTuple):
    path: str
    # The operators that it was registered for. None: those that the class itself names.
    operators: tuple[str | type, ...] | None = None
    loaded: type | None = None


_decorated: dict[tuple[str, tuple[str, ...]], Registration] = {}


def is_extractor(value: Any) -> bool:
    steps = ("on_start", "on_complete", "on_failure", "extract", "extract_on_complete")
    return isinstance(value, type) and any(hasattr(value, step) for step in steps)


@overload
def register_extractor(target: str, /, *more: str | type) -> Callable[[C], C]: ...
@overload
def register_extractor(target: type, /, *more: str | type) -> Any: ...
@overload
def register_extractor() -> Callable[[C], C]: ...
def register_extractor(*targets: Any) -> Any:
    """Class decorator: `@register_extractor`, or `@register_extractor(MyOperator, "OtherOperator")`."""

    def register(extractor: C, operators: tuple[str | type, ...] = targets) -> C:
        if not is_extractor(extractor):
            raise TypeError(f"register_extractor needs a subclass of Extractor, not {extractor!r}")
        path = f"{extractor.__module__}.{extractor.__qualname__}"
        # A DAG file that is parsed again replaces its earlier classes.
        _decorated[path, tuple(map(str, operators))] = Registration(path, operators or None, extractor)
        return extractor

    # An operator may have a method called `extract` too.
    if len(targets) == 1 and is_extractor(targets[0]) and not hasattr(targets[0], "template_fields"):
        return register(targets[0], ())
    return register


@contextlib.contextmanager
def for_now(extractors: Iterable[type]) -> Iterator[None]:
    """Register these classes for the length of a block."""
    before = dict(_decorated)
    try:
        for extractor in extractors:
            register_extractor()(extractor)
        yield
    finally:
        _decorated.clear()
        _decorated.update(before)


@functools.cache
def entry_point_paths() -> tuple[str, ...]:
    # A scan takes tens of milliseconds, and Airflow has kept the one that found our plugin.
    for name in _AIRFLOW_ENTRY_POINT_MODULES:
        scan: Any = getattr(sys.modules.get(name), "_get_grouped_entry_points", None)
        if hasattr(scan, "cache_info") and scan.cache_info().currsize:
            return tuple(entry.value for entry, _ in scan().get(ENTRY_POINT_GROUP, ()))
    from importlib.metadata import entry_points

    return tuple(entry.value for entry in entry_points(group=ENTRY_POINT_GROUP))


def configured(settings: Settings) -> list[Registration]:
    """Every registration, once. Nothing is imported."""
    found = list(_decorated.values())
    found += [Registration(path, (operator,)) for operator, path in settings.operator_extractors.items()]
    seen = {entry.path for entry in found if entry.operators is None}
    for path in (*settings.extractors, *entry_point_paths()):
        if (dotted := path.replace(":", ".")) not in seen:
            seen.add(dotted)
            found.append(Registration(path))
    return found


def import_path(path: str) -> Any:
    """The object at `package.module.Name` or `package.module:Name`."""
    module, _, attribute = path.partition(":") if ":" in path else path.rpartition(".")
    if not module or not attribute:
        raise ImportError(f"{path!r} is not of the form package.module.Name")
    return functools.reduce(getattr, attribute.strip().split("."), importlib.import_module(module.strip()))
