"""An adapter for each kind of transport, so that "delivered" always means "acknowledged"."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from ol_airflow_plugin.config import Settings
from ol_airflow_plugin.delivery.destinations.base import Destination, excerpt
from ol_airflow_plugin.delivery.rendering import IMPORTING
from ol_airflow_plugin.delivery.routes import STORE, UNUSABLE
from ol_airflow_plugin.errors import ConfigError, OpenLineageError


def connect(config: Mapping[str, Any], settings: Settings) -> Destination:
    """The destination that `config` describes. Raises ConfigError."""
    kind = config.get("type")
    if kind == UNUSABLE:
        raise ConfigError(config["problem"])
    try:
        if kind == STORE:
            with IMPORTING:
                from ol_airflow_plugin.delivery.destinations.store import StoreDestination
            return StoreDestination(settings)
        with IMPORTING:
            from ol_airflow_plugin.delivery.destinations.factory import create
        return create(config, settings)
    except OpenLineageError:
        raise
    except Exception as error:
        cause = (
            f"{error} ({error.__cause__})" if isinstance(error, ImportError) and error.__cause__ else error
        )
        raise ConfigError(f"The transport {kind!r} cannot be set up: {excerpt(cause)}") from None
