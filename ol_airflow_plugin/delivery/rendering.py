"""Turns a record into the event that is sent. The same record always gives the same event."""

from __future__ import annotations

import logging
import os
import threading
from typing import TYPE_CHECKING

from ol_airflow_plugin import codec
from ol_airflow_plugin.config import Settings, client
from ol_airflow_plugin.delivery import record
from ol_airflow_plugin.errors import ConfigError, ValidationError
from ol_airflow_plugin.model import Json
from ol_airflow_plugin.redact.records import Redactor

if TYPE_CHECKING:
    from ol_airflow_plugin.delivery.additions import ClientAdditions

log = logging.getLogger(__name__)

# Importing the client from two threads at once can deadlock on its circular imports.
IMPORTING = threading.RLock()


class Renderer:
    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._additions: ClientAdditions | None = None

    def render(self, content: bytes) -> Json | None:
        """None if the client's filters leave the event out. Raises ValidationError for a bad record."""
        additions = self._additions or self._load()
        from ol_airflow_plugin import events

        found = record.decode(content)
        try:
            if "event" in found:
                event = events.complete_foreign(found["event"], found["airflow_version"])
            else:
                transition = codec.transition_from(found["transition"])
                event = events.build_event(transition, codec.lineage_from(found["lineage"]))
            variables = found.get("variables")
            added = additions.apply(event, self._own_variables() if variables is None else variables)
            return added and events.fit(added, self._settings.max_event_bytes)
        except (ConfigError, ImportError, MemoryError, OSError):
            raise
        except Exception as error:
            raise ValidationError(f"No event can be built from it: {type(error).__name__}: {error}") from None

    def _load(self) -> ClientAdditions:
        with IMPORTING:
            import ol_airflow_plugin.events  # noqa: F401
            from ol_airflow_plugin.delivery.additions import ClientAdditions

            self._additions = self._additions or ClientAdditions(self._settings.client_config)
            return self._additions

    def _own_variables(self) -> dict[str, str]:
        """For a record whose writer could not read the connection that lists the variables."""
        wanted = client.reported_variables(self._settings)
        return Redactor(self._settings).variables(
            {name: os.environ[name] for name in wanted if name in os.environ}
        )
