"""One name per dataset: namespace aliases, partition folding, and the include and exclude patterns."""

from __future__ import annotations

import functools
import re
from collections.abc import Callable
from dataclasses import replace
from fnmatch import fnmatchcase

from ol_airflow_plugin.config import Settings
from ol_airflow_plugin.extractors.merging import unite
from ol_airflow_plugin.extractors.uris import is_storage, plain_spelling
from ol_airflow_plugin.model import Dataset, Lineage

Key = tuple[str, str]

# The first path segment that matches, and all below it, belong to the dataset above.
_PARTITION = re.compile(
    r"""(?<=[^/])/(?:
        [A-Za-z_][\w.-]*(?:=|%3D)[^/]*                  # dt=2026-01-31
      | (?:19|20)\d\d-?(?:0[1-9]|1[0-2])-?(?:0[1-9]|[12]\d|3[01])(?:[T_ ][\d:.+Z-]+)?
      | (?:19|20)\d\d[/-](?:0[1-9]|1[0-2])              # 2026/01/31, 2026-01
      | part[-_.](?:[mr]-)?\d[^/]* | \d{4,6}_(?:\d+|part_\d+)(?:\.[^/]*)?   # Spark, Dask, Hive, Redshift
      | _SUCCESS | _(?:common_)?metadata | _delta_log | _temporary
    )(?:/|$)""",
    re.VERBOSE,
)


def final_key(key: Key, settings: Settings) -> Key:
    namespace, name = key
    if settings.fold_partitions and is_storage(namespace) and (found := _PARTITION.search(name)):
        name = name[: found.start()]
    return _alias(namespace, settings), name


def _alias(namespace: str, settings: Settings) -> str:
    aliases = settings.namespace_aliases
    if namespace in aliases:
        return aliases[namespace]
    return next((alias for pattern, alias in aliases.items() if fnmatchcase(namespace, pattern)), namespace)


def is_reported(key: Key, settings: Settings) -> bool:
    namespace, name = key
    spellings = (name, f"{namespace}/{name.lstrip('/')}", f"{namespace}:{name}")

    def matches(patterns: tuple[str, ...]) -> bool:
        return any(fnmatchcase(spelling, pattern) for pattern in patterns for spelling in spellings)

    return (not settings.include_datasets or matches(settings.include_datasets)) and not matches(
        settings.exclude_datasets
    )


def reported_key(namespace: str, name: str, settings: Settings) -> Key | None:
    """The name under which a dataset is sent. None if it is left out."""
    key = final_key((namespace, name), settings)
    return key if is_reported(key, settings) else None


def shape(lineage: Lineage, settings: Settings) -> Lineage:
    """One source's lineage under the names that are sent."""
    patterns = settings.include_datasets or settings.exclude_datasets
    if not (patterns or settings.namespace_aliases or settings.fold_partitions):
        return lineage
    return _renamed(
        lineage, functools.cache(lambda key: reported_key(key[0], key[1], settings)), add_counts=True
    )


def one_spelling(lineage: Lineage) -> Lineage:
    """Join what sources spell differently, as with and without a default port. A lone name stays as it is."""
    chosen: dict[Key, Key] = {}
    keys = dict.fromkeys(dataset.key for dataset in (*lineage.inputs, *lineage.outputs))
    for key in keys:
        plain = plain_spelling(*key)
        # A table keeps the name that SQL gives it, a file the name that its operator has always sent.
        chosen.setdefault(plain, plain if plain in keys and not is_storage(plain[0]) else key)
    if len(chosen) == len(keys):
        return lineage
    return _renamed(
        lineage, functools.cache(lambda key: chosen.get(plain_spelling(*key), key)), add_counts=False
    )


def _renamed(lineage: Lineage, rename: Callable[[Key], Key | None], add_counts: bool) -> Lineage:
    """Column lineage follows. What is renamed to None is left out, also as a source of columns."""

    def moved(dataset: Dataset, key: Key) -> Dataset:
        links = (
            replace(link, namespace=source[0], name=source[1])
            for link in dataset.column_lineage
            if (source := rename((link.namespace, link.name)))
        )
        facets = dict(dataset.facets)
        if key[0] != dataset.namespace:
            facets.pop("dataSource", None)
        return replace(
            dataset,
            namespace=key[0],
            name=key[1],
            column_lineage=tuple(dict.fromkeys(links)),
            fed_by=dataset.fed_by and tuple(dict.fromkeys(filter(None, map(rename, dataset.fed_by)))),
            facets=facets,
        )

    def side(datasets: tuple[Dataset, ...]) -> tuple[Dataset, ...]:
        kept = (moved(dataset, key) for dataset in unite(datasets) if (key := rename(dataset.key)))
        return unite(kept, add_counts)

    return replace(lineage, inputs=side(lineage.inputs), outputs=side(lineage.outputs))
