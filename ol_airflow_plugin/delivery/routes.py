"""The destinations that the settings name, each of which is tracked on its own."""

from __future__ import annotations

import zlib
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

from ol_airflow_plugin.config import Settings, client, values
from ol_airflow_plugin.redact.text import mask_uri_passwords

STORE = "store"
UNUSABLE = "unusable"


class Route(NamedTuple):
    # Stays the same while the place does, whatever happens to keys or timeouts.
    id: str
    label: str
    config: Mapping[str, Any]


def routes_of(settings: Settings) -> list[Route]:
    """The sender's destinations. The console is not one: the process that records an event prints it."""
    problem = settings.transport_problem
    if not problem and client.needs_connection(settings):
        problem = "The Airflow connection that holds the backend's settings has not been read."
    if problem:
        routes = [Route(UNUSABLE, "backend", {"type": UNUSABLE, "problem": problem})]
    else:
        members = [member for member in members_of(settings) if member.get("type") not in ("console", "noop")]
        routes = _distinct([route_to(member) for member in members])
    return [*routes, Route(STORE, "store", {"type": STORE})] if settings.store_enabled else routes


def members_of(settings: Settings) -> list[Mapping[str, Any]]:
    transport = settings.transport_config
    return list(_flatten(transport)) if transport and not settings.transport_problem else []


def prints_to_console(settings: Settings) -> bool:
    return any(member.get("type") == "console" for member in members_of(settings))


def route_to(config: Mapping[str, Any]) -> Route:
    label = _label(config)
    return Route(f"{zlib.crc32(label.encode('utf-8', 'replace')):08x}", label, config)


def _flatten(config: Any) -> Iterator[Mapping[str, Any]]:
    if not isinstance(config, Mapping):
        yield {"type": UNUSABLE, "problem": "A composite's member must be a mapping with a `type`."}
    elif config.get("type") == "composite" and client.members_of(config) and not _is_failover(config):
        for member in client.members_of(config):
            yield from _flatten(member)
    elif config.get("type") == "transform" and "transport" in config:
        yield from ({**config, "transport": member} for member in _flatten(config["transport"]))
    else:
        yield config


def _is_failover(composite: Mapping[str, Any]) -> bool:
    try:
        return not values.boolean(composite.get("continue_on_success", True))
    except ValueError:
        return False


def _label(config: Any) -> str:
    if not isinstance(config, Mapping):
        return UNUSABLE
    kind = config.get("type")
    if kind == "composite":
        return " or ".join(map(_label, client.members_of(config))) or "composite"
    if kind == "transform":
        return f"{_label(config.get('transport'))} (transformed)"
    keys = ("url", "topic", "log_file_path", "site", "project_id", "domainId", "name")
    place = next((str(config[key]) for key in keys if config.get(key)), "")
    return f"{kind} {mask_uri_passwords(place).partition('?')[0]}".strip()


def _distinct(routes: list[Route]) -> list[Route]:
    ids = [route.id for route in routes]
    return [
        route._replace(id=f"{route.id}{twins}", label=f"{route.label} ({twins + 1})")
        if (twins := ids[:index].count(route.id))
        else route
        for index, route in enumerate(routes)
    ]
