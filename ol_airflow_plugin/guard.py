"""The one barrier between this package's faults and Airflow."""

from __future__ import annotations

import logging
import traceback
from collections.abc import Iterator
from contextlib import contextmanager, suppress

log = logging.getLogger("ol_airflow_plugin")


@contextmanager
def guarded(doing: str) -> Iterator[None]:
    """Log an exception and go on. Airflow's timeouts and terminations are no `Exception`, and pass."""
    try:
        yield
    except Exception:
        with suppress(Exception):
            from ol_airflow_plugin.redact import redact_text

            log.warning("Lineage failed while %s:\n%s", doing, redact_text(traceback.format_exc()))
