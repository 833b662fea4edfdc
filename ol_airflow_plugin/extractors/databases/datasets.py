"""An analysis of SQL as datasets, column links and gaps."""

from __future__ import annotations

from collections import defaultdict
from dataclasses import replace

from ol_airflow_plugin.extractors.merging import unite
from ol_airflow_plugin.model import ColumnLink, Dataset, Gap, Lineage
from ol_airflow_plugin.sql import Analysis, Column, Table, Write

from .names import Key, Names


def to_lineage(analysis: Analysis, names: Names) -> Lineage:
    links = _links(analysis, names)
    inputs = (_dataset(table, key, names) for table in analysis.inputs if (key := names.key(table)))
    outputs = (
        _output(write, key, names, tuple(links[write.table]))
        for write in analysis.writes
        if (key := names.key(write.table))
    )
    # Nothing is missing where the columns of a data frame or of the catalog are not known.
    no_data = tuple(f" {table}" for table in analysis.inputs if names.is_no_data(table))
    gaps = (
        Gap(gap.statement or "SQL", gap.cause, number=gap.statement_index)
        for gap in analysis.gaps
        if not gap.cause.endswith(no_data)
    )
    return Lineage(inputs=unite(inputs), outputs=unite(outputs), gaps=tuple(gaps))


def _dataset(table: Table, key: Key, names: Names) -> Dataset:
    if table.is_file:
        return Dataset(*key, kind="FILE")
    if (relation := names.relation(table)) is None:
        return Dataset(*key)
    subkind, _, kind = (relation.kind or "").rpartition(" ")
    return Dataset(*key, schema=tuple(relation.columns), kind=kind or None, subkind=subkind or None)


def _output(write: Write, key: Key, names: Names, links: tuple[ColumnLink, ...]) -> Dataset:
    dataset = _dataset(write.table, key, names)
    previous = write.previous_name and names.key(write.previous_name)
    sources = [names.key(table) for table in write.inputs]
    return replace(
        dataset,
        column_lineage=links,
        kind=write.kind or dataset.kind,
        subkind="MATERIALIZED" if write.materialized else dataset.subkind,
        change=write.lifecycle,
        previous_name=previous[1] if previous else None,
        # What fed a data frame or a table in memory is not known.
        fed_by=None if None in sources else tuple(dict.fromkeys(filter(None, sources))),
    )


def _links(analysis: Analysis, names: Names) -> dict[Table, dict[ColumnLink, None]]:
    links: dict[Table, dict[ColumnLink, None]] = defaultdict(dict)

    def add(table: Table, target: str | None, source: Column, kind: str, subtype: str, masking: bool) -> None:
        if key := names.key(source.table):
            field = names.column(source.table, source.name)
            links[table][ColumnLink(target, *key, field, kind, subtype, masking)] = None

    for edge in analysis.column_edges:
        target = names.column(edge.target.table, edge.target.name)
        add(edge.target.table, target, edge.source, edge.type, edge.subtype, edge.masking)
    for influence in analysis.table_influences:
        add(influence.target, None, influence.source, "INDIRECT", influence.subtype, False)
    return links
