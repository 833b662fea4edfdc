"""What `OpenLineageClient.emit` adds to an event or leaves out, by the user's client configuration."""

from __future__ import annotations

import copy
import logging
from collections.abc import Mapping
from typing import Any

from openlineage.client import OpenLineageClient, event_v2
from openlineage.client.client import OpenLineageConfig
from openlineage.client.facet_v2 import environment_variables_run
from openlineage.client.filter import create_filter
from openlineage.client.serde import Serde
from openlineage.client.transport.noop import NoopConfig, NoopTransport

from ol_airflow_plugin.delivery import models
from ol_airflow_plugin.errors import ConfigError
from ol_airflow_plugin.model import Json
from ol_airflow_plugin.redact import redact_value
from ol_airflow_plugin.version import PRODUCER

log = logging.getLogger(__name__)


def _is_not_about_noop(entry: logging.LogRecord) -> bool:
    """The client would announce that it sends nothing, which in a task's log reads like a fault."""
    return entry.args != (NoopTransport.kind,)


class _Client(OpenLineageClient):
    """A client that reads nothing but the configuration it is given, and leaves the environment alone."""

    def __init__(self, config: OpenLineageConfig) -> None:
        self._given = config
        its_log = logging.getLogger(OpenLineageClient.__module__)
        its_log.addFilter(_is_not_about_noop)
        try:
            super().__init__(transport=NoopTransport(NoopConfig()))
        finally:
            its_log.removeFilter(_is_not_about_noop)

    @property
    def config(self) -> OpenLineageConfig:
        return self._given

    def _alias_env_vars(self) -> None:
        pass


class ClientAdditions:
    def __init__(self, config: Mapping[str, Any]) -> None:
        sections = {key: value for key, value in config.items() if key != "transport"}
        self.problems: list[str] = []
        for key in list(sections):
            try:
                for rule in OpenLineageConfig.from_dict({key: copy.deepcopy(sections[key])}).filters:
                    if create_filter(rule) is None:
                        raise ValueError(
                            "a filter has `type: exact` and `match`, or `type: regex` and `regex`"
                        )
            except Exception as error:
                problem = f"The `{key}` section of the client's configuration is wrong: {error}"
                if key == "filters":  # Better to keep events back than to send what was meant to stay out.
                    raise ConfigError(problem) from None
                log.warning("%s. It is left out.", problem)
                self.problems.append(problem)
                del sections[key]
        self._client = _Client(OpenLineageConfig.from_dict(sections))
        # Tags do not depend on the event, so the client is asked once, on an empty one.
        blank = event_v2.RunEvent(
            eventTime="2000-01-01T00:00:00Z",
            run=event_v2.Run("00000000-0000-0000-0000-000000000000"),
            job=event_v2.Job("", ""),
            producer=PRODUCER,
        )
        added = Serde.to_dict(
            self._client.add_source_code_location_facet(self._client.update_event_tags_facets(blank))
        )
        self._facets: dict[str, Json] = {
            part: {
                key: facet | {"_producer": PRODUCER} for key, facet in added[part].get("facets", {}).items()
            }
            for part in ("run", "job")
        }
        if location := self._facets["job"].get("sourceCodeLocation"):  # A git remote may hold a token.
            self._facets["job"]["sourceCodeLocation"] = redact_value(location)

    def apply(self, event: Json, variables: Mapping[str, str]) -> Json | None:
        """The event as the client would hand it to its transport, or None if a filter stops it."""
        config = self._client.config
        if config.filters and "run" in event:
            outline: Json = {key: event[key] for key in ("eventTime", "producer") if key in event}
            outline |= {"run": {"runId": event["run"]["runId"]}, "job": event["job"] | {"facets": {}}}
            if self._client.filter_event(models.to_model(outline)) is None:
                return None
        if config.dataset.reducing_enabled:
            event = Serde.to_dict(self._client.reduce_datasets(models.to_model(event)))
        event = dict(event)
        for part in event.keys() & {"run", "job"}:
            facets = dict(event[part].get("facets") or {})
            for key, facet in self._facets[part].items():
                if key not in facets:
                    facets[key] = facet
                elif key == "tags":
                    facets[key] = _with_tags(facets[key], facet["tags"])
            if part == "run" and variables:
                facets["environmentVariables"] = _with_variables(
                    facets.get("environmentVariables"), variables
                )
            event[part] = event[part] | {"facets": facets}
        return event


def _with_tags(facet: Json, configured: list[Json]) -> Json:
    """A configured tag replaces the event's own of the same key, and takes over its spelling."""
    own = facet.get("tags") or []
    spelling = {tag["key"].lower(): tag["key"] for tag in own}
    replaced = {tag["key"].lower() for tag in configured}
    kept = [tag for tag in own if tag["key"].lower() not in replaced]
    added = [tag | {"key": spelling.get(tag["key"].lower(), tag["key"])} for tag in configured]
    return facet | {"tags": kept + added}


def _with_variables(facet: Json | None, variables: Mapping[str, str]) -> Json:
    facet = facet or Serde.to_dict(
        environment_variables_run.EnvironmentVariablesRunFacet([], producer=PRODUCER)
    )
    own = facet.get("environmentVariables") or []
    known = {variable.get("name") for variable in own}
    added = [{"name": name, "value": value} for name, value in variables.items() if name not in known]
    return facet | {"environmentVariables": own + added}
