"""Reversible wrappers, also on modules that are imported later."""

from __future__ import annotations

import functools
import inspect
import logging
import sys
import threading
from collections.abc import Callable
from importlib.machinery import ModuleSpec
from types import ModuleType, TracebackType
from typing import Any

from ol_airflow_plugin.extractors.signals import is_from_handler

log = logging.getLogger(__name__)

Function = Callable[..., Any]
_INHERITED = object()


class _Harmless:
    """Surrounds our own work inside the task's calls, so that a fault of ours never reaches the task."""

    def __enter__(self) -> None:
        return None

    def __exit__(self, kind: object, error: BaseException | None, trace: TracebackType | None) -> bool:
        if isinstance(error, Exception) and not is_from_handler(error):
            log.debug("SQL capture failed", exc_info=error)
            return True
        return False


harmless = _Harmless()


class Patches:
    def __init__(self) -> None:
        self._lock = threading.RLock()
        self._applied: dict[tuple[Any, str], tuple[Any, Any]] = {}
        self._awaited: dict[str, Callable[[ModuleType], None]] = {}
        self._undone = False

    def put(self, owner: Any, name: str, value: Any) -> None:
        with self._lock:
            if not self._undone:
                before = vars(owner).get(name, _INHERITED)
                setattr(owner, name, value)
                self._applied[owner, name] = before, value

    def wrap(self, owner: Any, name: str, make: Callable[[Function], Function]) -> None:
        """Replace a function or method by `make(original)`, once. Raises TypeError on an immutable class."""
        with self._lock:
            original = getattr(owner, name, None)
            if not callable(original) or (owner, name) in self._applied:
                return
            # A plain function in their place would be bound otherwise, or no longer be known as async.
            is_bound = isinstance(inspect.getattr_static(owner, name, None), (staticmethod, classmethod))
            if is_bound or inspect.iscoroutinefunction(original):
                return
            wrapper = functools.wraps(original)(make(original))
            if isinstance(owner, ModuleType):
                wrapper.__module__ = owner.__name__  # Where pickle looks for it.
            self.put(owner, name, wrapper)

    def when_imported(self, name: str, patch: Callable[[ModuleType], None]) -> None:
        if module := sys.modules.get(name):
            with harmless:
                patch(module)
            return
        self._awaited[name] = patch
        if self not in sys.meta_path:
            # A new list, here and below, because another thread may be walking the old one.
            sys.meta_path = [self, *sys.meta_path]

    def undo(self) -> None:
        with self._lock:
            self._undone = True
            if self in sys.meta_path:
                sys.meta_path = [finder for finder in sys.meta_path if finder is not self]
            for (owner, name), (before, ours) in self._applied.items():
                if vars(owner).get(name) is not ours:
                    continue  # Someone has wrapped our wrapper. It stays, and only passes calls on.
                if before is _INHERITED:
                    delattr(owner, name)
                else:
                    setattr(owner, name, before)
            self._applied.clear()

    def find_spec(self, name: str, path: Any, target: Any = None) -> ModuleSpec | None:
        """As an import finder: find what the others would, and patch it once it has been executed."""
        if name not in self._awaited:
            return None
        finders = list(sys.meta_path)
        for finder in finders[finders.index(self) + 1 :] if self in finders else ():
            spec = finder.find_spec(name, path, target) if hasattr(finder, "find_spec") else None
            if spec is not None:
                if hasattr(spec.loader, "exec_module"):
                    spec.loader = _PatchingLoader(spec.loader, self._awaited[name])  # type: ignore[assignment]
                return spec
        return None


class _PatchingLoader:
    def __init__(self, loader: Any, patch: Callable[[ModuleType], None]) -> None:
        self._loader, self._patch = loader, patch

    def __getattr__(self, name: str) -> Any:
        return getattr(self._loader, name)

    def exec_module(self, module: Any) -> None:
        module.__loader__ = module.__spec__.loader = self._loader
        self._loader.exec_module(module)
        with harmless:
            self._patch(module)
