"""Every setting and its default. A setting's variable is `OPENLINEAGE_` and its name in capitals."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any


@dataclass(frozen=True)
class Settings:
    disabled: bool = False
    namespace: str = "default"

    # What is reported. Patterns are shell globs; an empty include list includes everything.
    include_dags: tuple[str, ...] = ()
    exclude_dags: tuple[str, ...] = ()
    include_tasks: tuple[str, ...] = ()
    exclude_tasks: tuple[str, ...] = ()
    include_operators: tuple[str, ...] = ()
    exclude_operators: tuple[str, ...] = ()
    include_datasets: tuple[str, ...] = ()
    exclude_datasets: tuple[str, ...] = ()
    emission_policy: tuple[Mapping[str, Any], ...] = ()
    disabled_for_operators: tuple[str, ...] = ()
    selective_enable: bool = False
    send_test_runs: bool = False
    export_parent: bool = True

    # What an event may hold.
    include_source_code: bool = False
    include_arguments: bool = False
    include_parameters: bool = False
    include_run_conf: bool = False
    redact_sql_literals: bool = False
    debug_mode: bool = False
    max_event_bytes: int = 300_000

    # Extraction.
    extractors: tuple[str, ...] = ()
    operator_extractors: Mapping[str, str] = field(default_factory=dict)  # OPENLINEAGE_EXTRACTOR_<Operator>
    custom_run_facets: tuple[str, ...] = ()
    extraction_timeout: float = 10.0
    capture_sql: bool = True
    catalog_lookup: bool = True
    namespace_aliases: Mapping[str, str] = field(default_factory=dict)
    connection_namespaces: Mapping[str, str] = field(default_factory=dict)
    fold_partitions: bool = False
    running_min_interval: float = 5.0
    running_interval: float = 0.0  # Periodic RUNNING events of batch tasks; 0 is none.
    streaming_interval: float = 60.0

    # The store and the explorer.
    store: bool | None = None  # None: on when no transport is configured, or when `store_url` is set.
    store_url: str | None = field(default=None, repr=False)
    store_retention_days: float = 90.0
    store_max_events: int = 1_000_000
    explorer_url: str | None = None
    marquez_url: str | None = None
