"""Wraps the methods through which hooks report assets to Airflow's collector.

Registering a reader switches the collector on, and as it stands that can harm a task: it raises for
a URI that is no valid asset (on Airflow 2, any file name with an accent), and it builds an asset for
every `write()` to a file. On Airflow 3 it also stops at 100 assets. So the wrapper passes on only the
first of equal reports, keeps exceptions from the task, and notes the assets itself.
"""

from __future__ import annotations

import functools
import logging
import os
from collections.abc import Callable
from types import SimpleNamespace
from typing import Any

from ol_airflow_plugin.extractors.signals import is_from_handler

MOST_ASSETS = 10_000

log = logging.getLogger(__package__)

# By side and by the report's arguments: the asset or None, and the hook that reported it.
reported: dict[tuple[str, str], tuple[Any, Any]] = {}
_passed_on: set[tuple[str, str]] = set()

_PARAMETERS = ("context", "scheme", "uri")


def forget() -> None:
    reported.clear()
    _passed_on.clear()


def note_path(side: str, path: Any) -> None:
    if len(reported) < MOST_ASSETS:
        reported[side, str(path)] = _asset(None, "asset", {"uri": str(path)}, path), path


def watch(collector: type) -> None:
    for side in ("input", "output"):
        for noun in ("asset", "dataset"):  # Airflow 2 says dataset.
            add = vars(collector).get(name := f"add_{side}_{noun}")
            if add and not hasattr(add, "is_watched"):
                setattr(collector, name, _watched(add, f"{side}s", noun))


def _watched(add: Callable[..., Any], side: str, noun: str) -> Callable[..., None]:
    @functools.wraps(add)
    def watched(collector: Any, /, *args: Any, **kwargs: Any) -> None:
        try:
            given = dict(zip(_PARAMETERS, args, strict=False), **kwargs)
            context, uri = given.pop("context", None), given.get("uri")
            key = side, uri if isinstance(uri, str) else repr(given)
            if key in _passed_on or len(reported) >= MOST_ASSETS:
                return
            _passed_on.add(key)
            reported[key] = None, None
            asset = _asset(collector, noun, given, context)
            reported[key] = asset, context
            add(collector, *args, **kwargs)
        except Exception as error:
            if is_from_handler(error):
                raise
            log.debug("Airflow's lineage collector refused an asset: %s", type(error).__name__)

    watched.is_watched = True  # type: ignore[attr-defined]
    return watched


def _asset(collector: Any, noun: str, given: dict[str, Any], context: Any) -> Any:
    if isinstance(uri := given.get("uri"), str):
        if "://" not in uri and hasattr(context, "protocol"):  # A local ObjectStoragePath may be relative.
            uri = os.path.abspath(uri)
        return SimpleNamespace(uri=uri, name=uri, extra=given.get(f"{noun}_extra") or {})
    unset = dict.fromkeys(("scheme", "uri", f"{noun}_kwargs", f"{noun}_extra"))
    return getattr(collector, f"create_{noun}")(**unset | given)
