"""The two classes that extractors and operator methods import from the official provider, where it is absent.

They exist only inside an isolated child, so nothing else in Airflow can take the provider for installed.
"""

from __future__ import annotations

import contextlib
import importlib.machinery
import importlib.util
import logging
import sys
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

_PACKAGE = "airflow.providers.openlineage"


@dataclass
class OperatorLineage:
    inputs: list[Any] = field(default_factory=list)
    outputs: list[Any] = field(default_factory=list)
    run_facets: dict[str, Any] = field(default_factory=dict)
    job_facets: dict[str, Any] = field(default_factory=dict)

    def __class_getitem__(cls, _: Any) -> type:
        return cls


class BaseExtractor:
    log = logging.getLogger(__package__)

    def __init__(self, operator: Any, source_code_enabled: bool = False) -> None:
        self.operator, self.source_code_enabled = operator, source_code_enabled

    def _execute_extraction(self) -> Any:
        return None

    def extract(self) -> Any:
        return self._execute_extraction()

    def extract_on_complete(self, task_instance: Any) -> Any:
        return self.extract()

    def extract_on_failure(self, task_instance: Any) -> Any:
        return self.extract_on_complete(task_instance)


@contextlib.contextmanager
def provider_modules() -> Iterator[None]:
    if _PACKAGE in sys.modules or importlib.util.find_spec(_PACKAGE):
        yield
        return
    names = (_PACKAGE, f"{_PACKAGE}.extractors", f"{_PACKAGE}.extractors.base")
    for name in names:
        module = importlib.util.module_from_spec(importlib.machinery.ModuleSpec(name, None, is_package=True))
        vars(module).update(OperatorLineage=OperatorLineage, BaseExtractor=BaseExtractor)
        sys.modules[name] = module
    try:
        yield
    finally:
        for name in names:
            sys.modules.pop(name, None)
