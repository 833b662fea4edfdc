"""OpenLineage events for Apache Airflow.

The names here, and those in `errors`, `testing` and `sql`, are public. Everything else is internal.
"""

from __future__ import annotations

from importlib import import_module
from typing import TYPE_CHECKING, Any

from ol_airflow_plugin.version import __version__

if TYPE_CHECKING:
    from ol_airflow_plugin.extractors.base import Extractor
    from ol_airflow_plugin.extractors.registration import register_extractor
    from ol_airflow_plugin.extractors.streaming import streaming
    from ol_airflow_plugin.model import ColumnLink, Dataset, Field, Lineage
    from ol_airflow_plugin.runtime import current_run

__all__ = [
    "ColumnLink",
    "Dataset",
    "Extractor",
    "Field",
    "Lineage",
    "__version__",
    "current_run",
    "register_extractor",
    "streaming",
]

# Every Airflow process imports this package, and most need none of these.
_MODULES = {
    "ColumnLink": "model",
    "Dataset": "model",
    "Extractor": "extractors.base",
    "Field": "model",
    "Lineage": "model",
    "current_run": "runtime",
    "register_extractor": "extractors.registration",
    "streaming": "extractors.streaming",
}


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_MODULES[name]}"), name)
