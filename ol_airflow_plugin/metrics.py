"""Reports to Airflow's own metrics (StatsD or OpenTelemetry), under `openlineage.`."""

from __future__ import annotations

import contextlib
import datetime
import functools
import importlib
import os
import sys
from typing import Any

_PREFIX = "openlineage."
_SWITCHES = ("statsd_on", "statsd_datadog_enabled", "otel_on")


def timing(name: str, seconds: float) -> None:
    _report("timing", name, datetime.timedelta(seconds=seconds))


def count(name: str, amount: int = 1) -> None:
    _report("incr", name, amount)


def gauge(name: str, value: float) -> None:
    _report("gauge", name, value)


def enabled() -> bool:
    return _stats() is not None


def _report(kind: str, name: str, value: object) -> None:
    if (stats := _stats()) is not None:
        with contextlib.suppress(Exception):
            getattr(stats, kind)(_PREFIX + name, value)


@functools.cache
def _stats() -> Any:
    """None while metrics are off: on Airflow 3.3 even a metric that goes nowhere loads a YAML file."""
    with contextlib.suppress(Exception):
        if _switched_on():
            for module in ("airflow.sdk.observability.stats", "airflow.stats"):
                with contextlib.suppress(ImportError):
                    return importlib.import_module(module).Stats
    return None


def _switched_on() -> bool:
    module = sys.modules.get("airflow.configuration") or sys.modules.get("airflow.sdk.configuration")
    if module is None:
        return False
    section = module.conf._sections.get("metrics", {})  # Three calls of `conf.get` would cost 0.3 ms.
    settings = (os.environ.get(f"AIRFLOW__METRICS__{name.upper()}", section.get(name)) for name in _SWITCHES)
    return any(str(value).split("#")[0].strip().lower() in ("true", "t", "1") for value in settings)
