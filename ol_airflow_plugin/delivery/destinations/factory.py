"""Builds openlineage-python's transports, and picks the adapter for each."""

from __future__ import annotations

import copy
import re
from collections.abc import Mapping
from typing import Any

from openlineage.client.transport import (
    DatadogTransport,
    FileTransport,
    HttpConfig,
    HttpTransport,
    KafkaTransport,
    MSKIAMTransport,
    get_default_factory,
    kafka,
)
from openlineage.client.transport.transform.transform import EventTransformer, TransformConfig
from openlineage.client.utils import import_from_string

from ol_airflow_plugin.config import Settings, client, values
from ol_airflow_plugin.delivery.destinations.base import Destination
from ol_airflow_plugin.delivery.destinations.file import FileDestination
from ol_airflow_plugin.delivery.destinations.generic import TransportDestination
from ol_airflow_plugin.delivery.destinations.http import HttpDestination
from ol_airflow_plugin.delivery.destinations.kafka import KafkaDestination
from ol_airflow_plugin.delivery.destinations.wrappers import Failover, Transformed
from ol_airflow_plugin.errors import ConfigError

_AUTH_TYPES = ("api_key", "jwt", "oauth2", client.CONNECTION_AUTH)
_FACTORY = get_default_factory()
_BY_CLASS_PATH = {
    f"{module}.{member.__name__}": kind
    for kind, member in _FACTORY.transports.items()
    if isinstance(member, type)
    for module in (member.__module__, "openlineage.client.transport")
}


def create(given: Any, settings: Settings) -> Destination:
    if not isinstance(given, Mapping) or not given.get("type"):
        raise ConfigError("A transport must be a mapping with a `type`, such as http or kafka.")
    config = copy.deepcopy(dict(given))  # The client's factory takes keys out of it.
    config["type"] = kind = _BY_CLASS_PATH.get(str(config["type"]), str(config["type"]))
    if kind not in _FACTORY.transports and "." not in kind:
        known = ", ".join(sorted(_FACTORY.transports))
        raise ConfigError(f"There is no transport of type {kind!r}. Use a class path, or one of: {known}.")
    if kind in client.HTTP_TYPES:
        return _http(config, settings)
    if kind == "composite":
        return _composite(config, settings)
    if kind == "transform":
        return _transform(config, settings)
    # The client imports all of Airflow just to see whether it is older than 2.6.
    kafka._check_if_airflow_sqlalchemy_context = lambda: False
    options = config.get("config") if kind in ("kafka", "msk-iam") else None
    if isinstance(options, dict) and "delivery.timeout.ms" not in options:
        # Otherwise the producer keeps a message for five minutes, and sends it after our resend.
        options.setdefault("message.timeout.ms", settings.timeout_ms)
    if kind == "file":
        config["append"] = _option(config, "append", values.boolean, False)
    transport = _FACTORY.create(config)
    if type(transport) is DatadogTransport:
        return HttpDestination(transport.http)
    if type(transport) in (KafkaTransport, MSKIAMTransport):
        return KafkaDestination(transport, settings)
    if (
        type(transport) is FileTransport
        and not config.get("filesystem")
        and "://" not in config["log_file_path"]
    ):
        return FileDestination(transport, settings)
    return TransportDestination(transport, settings)


def _option(config: Mapping[str, Any], key: str, read: Any, default: Any) -> Any:
    if values.is_blank(config.get(key)):
        return default
    try:
        return read(config[key])
    except ValueError as accepted:
        value = str(config[key]).rpartition("@")[2]
        raise ConfigError(f"The transport's `{key}` is set to {value!r}, but it takes {accepted}.") from None


def _verify(value: Any) -> bool | str:
    return values.path(value) if "/" in str(value) else values.boolean(value)


def _http(config: dict[str, Any], settings: Settings) -> Destination:
    config["url"] = _option(config, "url", values.http_url, None)
    if not config["url"]:
        raise ConfigError("The http transport needs a `url`, or OPENLINEAGE_URL.")
    config["timeout"] = _option(config, "timeout", values.seconds(0.001), settings.timeout_ms / 1000)
    config["verify"] = _option(
        config, "verify", _verify, settings.verify_tls and (settings.ca_bundle or True)
    )
    if config.get("auth"):
        config["auth"] = _auth(config["auth"])
    config = {key: value for key, value in config.items() if value is not None}
    batch = _option(config, "batch", values.boolean, settings.batch)
    return HttpDestination(HttpTransport(HttpConfig.from_dict(config)), settings.batch_size if batch else 1)


def _auth(given: Any) -> dict[str, Any]:
    """The client would send no credentials for an `auth` without a type, and say nothing."""
    auth = dict(given) if isinstance(given, Mapping) else {}
    key_name = next((name for name in ("apiKey", "apikey", "api_key") if auth.get(name)), None)
    kind = str(auth.setdefault("type", "api_key" if key_name else ""))
    if kind not in _AUTH_TYPES and "." not in kind:
        raise ConfigError(
            "The transport's `auth` takes a mapping, such as `type: api_key` with an `apiKey`. The type is a "
            f"class path, or one of: {', '.join(_AUTH_TYPES)}."
        )
    if kind == "api_key" and key_name:  # People paste the header's whole value.
        auth[key_name] = re.sub(r"(?i)^bearer\s+", "", str(auth[key_name]).strip())
    return auth


def _composite(config: dict[str, Any], settings: Settings) -> Destination:
    """Only one that stops at its first success comes here. The members of any other are routes."""
    members = client.members_of(config)
    if not members:
        raise ConfigError("The composite transport needs `transports`: a list or a mapping of transports.")
    if _option(config, "sort_transports", values.boolean, False):
        members.sort(key=lambda member: -int(member.get("priority", 0)))
    destinations = [create(member, settings) for member in members]
    if _option(config, "continue_on_success", values.boolean, True):
        return Failover(destinations, every=True)
    go_on = _option(config, "continue_on_failure", values.boolean, True)
    return Failover(destinations if go_on else destinations[:1])


def _transform(config: dict[str, Any], settings: Settings) -> Destination:
    parsed = TransformConfig.from_dict(config)
    transformer = import_from_string(parsed.transformer_class)
    if not (isinstance(transformer, type) and issubclass(transformer, EventTransformer)):
        raise ConfigError(f"{parsed.transformer_class} is not a subclass of EventTransformer.")
    return Transformed(
        transformer(properties=parsed.transformer_properties or {}), create(parsed.transport, settings)
    )
