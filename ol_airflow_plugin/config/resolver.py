"""Weighs the sources: an argument, then `[openlineage]`, then the YAML file, then `OPENLINEAGE_*`."""

from __future__ import annotations

import json
from collections.abc import Callable
from dataclasses import replace
from typing import Any

from ol_airflow_plugin.config import client, paths, sources, values
from ol_airflow_plugin.config.settings import DERIVED, Settings
from ol_airflow_plugin.config.sources import PREFIX, Layer
from ol_airflow_plugin.redact.text import Scrubber

Reader = Callable[[Any], Any]

_BY_TYPE: dict[str, Reader] = {
    "bool": values.boolean,
    "bool | None": values.boolean_or_auto,
    "str": values.text,
    "str | None": values.text,
    "int": values.count(0, 10**12),
    "float": values.seconds(0),
    "tuple[str, ...]": values.names,
    "Mapping[str, str]": values.pairs,
}
_BY_NAME: dict[str, Reader] = {
    "emission_policy": values.json_list,
    "transport": values.json_object,
    "headers": values.headers,
    "max_event_bytes": values.size(10_000),
    "spool_max_bytes": values.size(65_536),
    "extraction_timeout": values.seconds(0.01),
    "store_retention_days": values.days(0),
    "spool_max_age_days": values.days(1e-6),
    "batch_size": values.count(1, 1000),
    "timeout_ms": values.milliseconds,
    **dict.fromkeys(("url", "explorer_url", "marquez_url"), values.http_url),
    **dict.fromkeys(("config", "ca_bundle", "spool_dir"), values.path),
}
READERS: dict[str, Reader] = {
    name: _BY_NAME.get(name) or _BY_TYPE[str(field.type)]
    for name, field in Settings.__dataclass_fields__.items()
    if name not in DERIVED
}


def _negated(value: Any) -> bool:
    return not values.boolean(value)


# The names that the official provider and its forerunner use.
_OTHER_NAMES: dict[str, tuple[str, Reader]] = {
    "config_path": ("config", READERS["config"]),
    "execution_timeout": ("extraction_timeout", READERS["extraction_timeout"]),
    "disable_source_code": ("include_source_code", _negated),
    "airflow_disable_source_code": ("include_source_code", _negated),
}
# The provider's options that have no counterpart: the value that asks for nothing, and the reason.
_NOT_HONOURED = {
    "execute_in_thread": (("false", "0", "f"), "extractors run in a forked child, which can be stopped"),
    "dag_state_change_process_pool_size": (("1",), "DAG-run events go to the spool and need no pool"),
}
_PROVIDER_ONLY = ("spark_inject_parent_job_info", "spark_inject_transport_info")
_SECRET = ("api_key", "headers", "transport")


# What was last loaded for Airflow, and from what. Forks inherit it, so a task seldom resolves anything.
_latest: tuple[object, Settings] | None = None


def load_settings(airflow_conf: Any = None, **explicit: Any) -> Settings:
    """The settings in force. It never raises: what is wrong is listed in `problems`."""
    global _latest  # noqa: PLW0603
    try:
        variables, latest = sources.variables(), _latest
        state = None if explicit else sources.state(airflow_conf, variables)
        if state and latest and latest[0] == state:
            settings = refreshed(latest[1])
        else:
            home = paths.airflow_home()
            airflow, folders = sources.from_airflow(airflow_conf, variables, home)
            layers = sources.from_arguments(explicit), airflow, sources.from_environment(variables)
            settings = _resolve(layers, folders, home)
        if state:
            _latest = state, settings
        return settings
    except Exception as error:
        problem = f"The settings cannot be read: {type(error).__name__}: {Scrubber().text(str(error))}"
        return Settings(problems=(problem,), transport_problem=problem)


def refreshed(settings: Settings) -> Settings:
    """`settings`, resolved again if their YAML file has changed since."""
    if settings.loaded_from is None:
        return settings
    path, state, layers = settings.loaded_from
    if sources.file_state(path) == state:
        return settings
    return _resolve(layers, settings.import_paths, settings.airflow_home)


def _resolve(layers: tuple[Layer, Layer, Layer], folders: tuple[str, ...], home: str) -> Settings:
    arguments, airflow, environment = map(_Reading, layers)
    naming = next(
        (reading for reading in (arguments, airflow, environment) if "config" in reading.values), None
    )
    path = naming.values["config"] if naming else sources.default_file()
    state = sources.file_state(path) if path else None
    file = _Reading(sources.from_file(path) if path else Layer())
    file.values.pop("config", None)
    readings = [environment, file, airflow, arguments]  # The weakest first.

    chosen: dict[str, Any] = {}
    origins: dict[str, str] = {}
    for reading in readings:
        # As in the official provider, either off switch is enough.
        off = chosen.get("disabled") and reading is not arguments
        for name, value in reading.values.items():
            if not (off and name == "disabled"):
                chosen[name], origins[name] = value, reading.origins[name]
    if path and not naming:
        chosen["config"], origins["config"] = path, "found by its name"

    if naming in (arguments, airflow):  # The provider puts `config_path` before `transport`.
        readings.remove(file)
        readings.insert(readings.index(naming) + 1, file)
    if arguments.values.keys() & {"url", "transport"}:
        for reading in (environment, file, airflow):
            reading.client.pop("transport", None)
        if "config_conn_id" not in arguments.values:
            chosen.pop("config_conn_id", None)
    config: dict[str, Any] = {}
    for reading in readings:
        config = client.merge(config, reading.client)
        origins |= {f"client.{key}": reading.client_origins[key] for key in reading.client}

    settings = Settings(
        **chosen,
        origins=origins,
        client_config=config,
        import_paths=folders,
        airflow_home=home,
        loaded_from=(path, state, layers) if path else None,
    )
    problems = [problem for reading in readings for problem in reading.problems]
    broken = None
    if not settings.transport_config and not settings.config_conn_id:
        broken = next((reading.broken for reading in reversed(readings) if reading.broken), None)
        if config.get("transport") and not broken:
            broken = f"The transport in {origins['client.transport']} needs a `type`, such as http or kafka."
            problems.append(broken)
    if not problems:
        return settings
    scrub = Scrubber(settings.credentials).text
    return replace(settings, problems=tuple(map(scrub, problems)), transport_problem=broken and scrub(broken))


class _Reading:
    """The values of one layer, parsed."""

    def __init__(self, layer: Layer) -> None:
        self.values: dict[str, Any] = {}
        self.origins: dict[str, str] = {}
        self.problems = list(layer.problems)
        self.broken = layer.problems[-1] if layer.unreadable else None
        self.client: dict[str, Any] = {}
        self.client_origins = dict.fromkeys(client.SECTIONS, layer.client_origin)
        for key, section in layer.client.items():
            self._read_section(key, section, layer.client_origin)
        # Our own name wins over an older one, so it is read last.
        for name in sorted(layer.values, key=READERS.__contains__):
            value, origin = layer.values[name]
            if not values.is_blank(value):
                self._read(name, value, origin)
        if transport := self.values.pop("transport", None):
            self.client = client.merge(self.client, {"transport": transport})
            self.client_origins["transport"] = self.origins["transport"]

    def _read_section(self, key: str, section: Any, origin: str) -> None:
        if key not in client.SECTIONS:
            return  # The Java client has more sections, and may share this environment.
        if isinstance(section, list if key == "filters" else dict):
            self.client[key] = section
            return
        self.problems.append(f"`{key}` in {origin} must be a {'list' if key == 'filters' else 'mapping'}.")
        if key == "transport":
            self.broken = self.problems[-1]

    def _read(self, name: str, value: Any, origin: str) -> None:
        if name not in READERS and name not in _OTHER_NAMES:
            self.problems += _about_unknown(name, value, origin)
            return
        name, read = _OTHER_NAMES.get(name) or (name, READERS[name])
        try:
            self.values[name], self.origins[name] = read(value), origin
        except ValueError as accepted:
            shown = "a value that is not shown" if name in _SECRET else _shown(value)
            self.problems.append(f"{origin} is set to {shown}, but it takes {accepted}.")
            if name in ("url", "transport", "config", "config_conn_id"):
                self.broken = self.problems[-1]
            elif name == "redact_sql_literals":  # Whoever set it meant to hide them.
                self.values[name], self.origins[name] = True, origin


def _shown(value: Any) -> str:
    text = value if isinstance(value, str) else json.dumps(client.masked(value), default=str)
    if "@" in text and "://" not in text and ":" in text.rpartition("@")[0]:  # A URL without its scheme.
        text = f"***@{text.rpartition('@')[2]}"
    text = Scrubber().text(text)
    return repr(text if len(text) <= 120 else f"{text[:117]}...")


def _about_unknown(name: str, value: Any, origin: str) -> list[str]:
    word = values.unwrap(str(value)).lower()
    if name in _NOT_HONOURED:
        harmless, reason = _NOT_HONOURED[name]
        return [] if word in harmless else [f"{origin} has no effect here: {reason}."]
    if name in _PROVIDER_ONLY:
        from importlib.metadata import distributions

        if word in ("false", "0", "f") or any(distributions(name="apache-airflow-providers-openlineage")):
            return []
        return [f"{origin} has no effect without apache-airflow-providers-openlineage, which injects it."]
    if name == "client_logging":
        return []
    import difflib

    close = difflib.get_close_matches(name.lower(), [*READERS, *_OTHER_NAMES, *client.SECTIONS], 1, 0.85)
    if close:
        meant = PREFIX + close[0].upper() if origin.startswith(PREFIX) else close[0]
        return [f"{origin} is not a setting. Did you mean {meant}?"]
    # Other OpenLineage integrations share the environment and the YAML file.
    ours = origin.startswith(("[openlineage]", "AIRFLOW__", "the argument"))
    return [f"{origin} is not a setting, and has no effect."] if ours else []
