"""Joins what several sources know. Nothing is lost; where two give one value, the earlier is believed."""

from __future__ import annotations

import re
from collections.abc import Iterable, Sequence
from dataclasses import replace
from itertools import chain
from typing import TypeVar

from ol_airflow_plugin.model import Dataset, Facets, Field, Lineage

T = TypeVar("T")


def merge(parts: Sequence[Lineage]) -> Lineage:
    return Lineage(
        inputs=unite(chain.from_iterable(part.inputs for part in parts)),
        outputs=unite(chain.from_iterable(part.outputs for part in parts)),
        sql=_distinct(*(part.sql for part in parts)),
        dialect=_first(*(part.dialect for part in parts)),
        run_facets=_facets(*(part.run_facets for part in parts)),
        job_facets=_facets(*(part.job_facets for part in parts)),
        gaps=_distinct(*(part.gaps for part in parts)),
    )


def add_up(parts: Sequence[Lineage]) -> Lineage:
    """Like `merge`, for parts that each counted rows of their own."""
    return replace(
        merge(parts),
        inputs=unite((dataset for part in parts for dataset in part.inputs), add_counts=True),
        outputs=unite((dataset for part in parts for dataset in part.outputs), add_counts=True),
    )


def unite(datasets: Iterable[Dataset], add_counts: bool = False) -> tuple[Dataset, ...]:
    """One dataset per name. Two sources count the same rows, whereas the counts of two parts add up."""
    united: dict[tuple[str, str], Dataset] = {}
    for dataset in datasets:
        earlier = united.get(dataset.key)
        united[dataset.key] = combine(earlier, dataset, add_counts) if earlier else dataset
    return tuple(united.values())


def combine(first: Dataset, second: Dataset, add_counts: bool = False) -> Dataset:
    count = total if add_counts else _first
    links = _distinct(first.column_lineage, second.column_lineage)
    fed_by = None
    if first.fed_by is not None or second.fed_by is not None:
        linked = (
            (link.namespace, link.name)
            for side in (first, second)
            for link in side.column_lineage
            if side.fed_by is None
        )
        fed_by = _distinct(first.fed_by or (), second.fed_by or (), linked)
    return Dataset(
        first.namespace,
        first.name,
        schema=_schema(first.schema, second.schema),
        column_lineage=links,
        row_count=count(first.row_count, second.row_count),
        size=count(first.size, second.size),
        version=_first(first.version, second.version),
        kind=_first(first.kind, second.kind),
        subkind=_first(first.subkind, second.subkind),
        change=_first(first.change, second.change),
        previous_name=_first(first.previous_name, second.previous_name),
        fed_by=fed_by,
        facets=_facets(first.facets, second.facets),
        io_facets=_facets(first.io_facets, second.io_facets),
    )


def total(first: int | None, second: int | None) -> int | None:
    return second if first is None else first + (second or 0)


def defer_to_analysis(theirs: Lineage, ours: Lineage) -> Lineage:
    """What is left of an operator method's word where our analysis has read the same statements."""
    our_text = _letters(ours.sql)
    statements = [_letters([part]) for text in theirs.sql for part in text.split(";")]
    if not theirs.sql or not our_text or not all(statement in our_text for statement in statements):
        return theirs
    inputs, outputs = (
        _overruled(*pair) for pair in ((theirs.inputs, ours.inputs), (theirs.outputs, ours.outputs))
    )
    return replace(theirs, inputs=inputs, outputs=outputs, sql=())


def _overruled(theirs: tuple[Dataset, ...], ours: tuple[Dataset, ...]) -> tuple[Dataset, ...]:
    by_name = {(dataset.namespace, dataset.name.casefold()): dataset for dataset in ours}
    namespaces = {dataset.namespace for dataset in ours}
    kept = []
    for dataset in theirs:
        if same := by_name.get((dataset.namespace, dataset.name.casefold())):
            schema = () if same.schema else dataset.schema
            links = () if same.column_lineage else dataset.column_lineage
            kept.append(replace(dataset, name=same.name, schema=schema, column_lineage=links))
        elif dataset.namespace not in namespaces:
            # The other end of a transfer, or a destination that the statement does not name.
            kept.append(dataset)
    return tuple(kept)


def _letters(statements: Iterable[str]) -> str:
    """SQL without its comments and layout, which the provider's parser tidies."""
    return "".join(re.sub(r"--[^\n]*|[\s;]+", "", text) for text in statements).casefold()


def _schema(first: tuple[Field, ...], second: tuple[Field, ...]) -> tuple[Field, ...]:
    if not first or not second:
        return first or second
    fields: dict[str, Field] = {}
    for field in (*first, *second):
        known = fields.setdefault(field.name, field)
        fields[field.name] = Field(
            field.name,
            known.type or field.type,
            known.description or field.description,
            known.fields or field.fields,
        )
    # The fuller schema knows the columns' order.
    order = (*second, *first) if len(second) > len(first) else (*first, *second)
    return tuple(fields[name] for name in _distinct(field.name for field in order))


def _facets(*groups: Facets) -> Facets:
    return {key: body for group in reversed(groups) for key, body in group.items()}


def _distinct(*groups: Iterable[T]) -> tuple[T, ...]:
    return tuple(dict.fromkeys(chain(*groups)))


def _first(*values: T | None) -> T | None:
    return next((value for value in values if value is not None), None)
