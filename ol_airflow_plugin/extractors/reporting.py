"""What stands behind `current_run()`: checks each call, and takes it to the task's tally."""

from __future__ import annotations

import contextlib
import copy
import os
from dataclasses import replace
from typing import TYPE_CHECKING, Any

from ol_airflow_plugin.extractors.assets import local_name
from ol_airflow_plugin.extractors.coercion import to_facet, to_key
from ol_airflow_plugin.extractors.foreign import Reader
from ol_airflow_plugin.extractors.gaps import warn
from ol_airflow_plugin.extractors.merging import combine
from ol_airflow_plugin.extractors.shaping import final_key
from ol_airflow_plugin.extractors.signals import is_from_handler
from ol_airflow_plugin.extractors.spill import Spill
from ol_airflow_plugin.extractors.tally import MOST_DATASETS, Key, Side, Tally
from ol_airflow_plugin.model import Dataset, Gap, Lineage

if TYPE_CHECKING:
    from ol_airflow_plugin.config import Settings
    from ol_airflow_plugin.extractors.session import TaskLineage

_SOURCE = "current_run"
_COMPARABLE = (dict, list, tuple, type(None))


class Reporter:
    """Serves one process. In any but the task's own, reports travel through files in `folder`."""

    def __init__(self, owner: TaskLineage | None, folder: str) -> None:
        self.owner, self.folder, self.pid = owner, folder, os.getpid()
        self._session = owner if owner and owner.pid == self.pid else None
        self._tally = self._session.tally if self._session else Tally(_SOURCE)
        self._spill = Spill(folder) if folder and not self._session else None
        self._keys: dict[tuple[str, str | None], Key] = {}
        self._details: dict[tuple[Side, Key], tuple[Any, ...]] = {}

    def dataset(
        self, side: Side, dataset: Any, name: Any, row_count: Any, size: Any, version: Any, *details: Any
    ) -> None:
        try:
            # The call that is made for every message: nothing new but numbers.
            if self._session and type(dataset) is str and _is_count(row_count) and _is_count(size):
                key = self._keys.get((dataset, name)) or self._learn(dataset, name)
                if self._is_repeat(side, key, details):
                    if self._tally.count(
                        side, key, row_count, size, None if version is None else str(version)
                    ):
                        self._session.discovered(side, key)
                    return
            self._describe(side, dataset, name, (row_count, size, version), details)
        except Exception as error:
            if is_from_handler(error):
                raise
            self._refuse(Gap(_SOURCE, f"dropped an invalid dataset: {error}"))

    def facet(self, kind: str, name: str, facet: Any, schema_url: str | None) -> None:
        try:
            body = to_facet(facet) | ({"_schemaURL": str(schema_url)} if schema_url else {})
            parts: dict[str, Any] = {kind: {str(name): body}}
            (self._spill or self._tally).add(Lineage(**parts))
        except Exception as error:
            self._refuse(Gap(_SOURCE, f"dropped the facet {name}: {error}"))

    def contribute(self, lineage: Lineage, settings: Settings) -> None:
        from ol_airflow_plugin.redact import redact_lineage

        try:
            (self._spill or self._tally).add(redact_lineage(lineage, settings))
        except Exception as error:
            self._refuse(Gap(_SOURCE, f"dropped a contribution: {error}"))

    def _is_repeat(self, side: Side, key: Key, details: tuple[Any, ...]) -> bool:
        schema, links, facets = details
        if schema is None and links is None and facets is None:
            return True
        try:
            return _is_comparable(details) and self._details.get((side, key)) == details
        except Exception:  # An array inside has no truth value.
            return False

    def _learn(self, dataset: str, name: str | None) -> Key:
        if len(self._keys) >= MOST_DATASETS:
            self._keys.clear()
        key = self._keys[dataset, name] = self._folded(to_key(dataset if name is None else (dataset, name)))
        return key

    def _folded(self, key: Key) -> Key:
        """Folded at once, so that a stream of part files stays one entry. Aliases apply once, at the end."""
        return (key[0], final_key(key, self.owner.task.settings)[1]) if self.owner else key

    def _describe(
        self, side: Side, dataset: Any, name: Any, numbers: tuple[Any, ...], details: tuple[Any, ...]
    ) -> None:
        reader = Reader(_SOURCE)
        dataset = (self.owner and local_name(dataset, self.owner.task.settings)) or dataset
        if named := reader.dataset(dataset if name is None else (dataset, name)):
            namespace, folded = key = self._folded(named.key)
            fields = ("row_count", "size", "version", "schema", "column_lineage", "facets")
            given = dict(zip(fields, (*numbers, *details), strict=True), namespace=namespace, name=folded)
            found = combine(reader.dataset(given) or Dataset(*key), replace(named, name=folded))
            if self._spill:
                self._spill.add(Lineage(inputs=(found,)) if side == "inputs" else Lineage(outputs=(found,)))
            elif self._tally.describe(side, found) and self._session:
                self._session.discovered(side, key)
            self._details.pop((side, key), None)
            if _is_comparable(details) and len(self._details) < MOST_DATASETS:
                with contextlib.suppress(Exception):
                    self._details[side, key] = copy.deepcopy(details)
        elif dataset is None:
            raise ValueError("it is None")
        for gap in reader.gaps:
            self._refuse(gap)

    def _refuse(self, gap: Gap) -> None:
        if self._tally.note(gap) and self._spill:
            try:
                self._spill.add(Lineage(gaps=(gap,)))
            except OSError:
                warn(gap)


def _is_count(value: Any) -> bool:
    return value is None or (type(value) is int and value >= 0)


def _is_comparable(details: tuple[Any, ...]) -> bool:
    return all(type(detail) in _COMPARABLE for detail in details)
