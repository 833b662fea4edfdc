"""What joins the two ends of a GenericTransfer."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

from ol_airflow_plugin.model import Dataset, Lineage

from .datasets import to_lineage
from .operators import Plan, is_stock
from .script import Script

_TARGET = "ol_transfer_target"


def with_transfer(
    lineage: Lineage, operator: Any, plan: Plan, source: Script, destination: Script
) -> Lineage:
    """`plan` is the source's. The rows of its queries fill the destination's columns in order."""
    filling = destination.analyze([f"INSERT INTO {operator.destination_table} DEFAULT VALUES"])
    keys = {destination.names.key(table): table for table in filling.outputs}
    read = to_lineage(source.analyze(plan.sql), source.names).inputs

    def linked(dataset: Dataset) -> Dataset:
        fed_by = tuple(dict.fromkeys((*(dataset.fed_by or ()), *(it.key for it in read))))
        dataset = replace(dataset, fed_by=fed_by)
        given = operator.insert_args.get("target_fields")
        fields = [destination.names.column(keys[dataset.key], name.strip('"`[]')) for name in given or ()]
        columns = {
            f"c{index}": name for index, name in enumerate(fields or [it.name for it in dataset.schema])
        }
        if (
            not columns
            or getattr(operator, "_rows_processor", None)
            or not is_stock(operator, "execute", "_insert_rows")
        ):
            return dataset
        analysis = source.analyze(
            [f"INSERT INTO {_TARGET} ({', '.join(columns)})\n{text}" for text in plan.sql]
        )
        links = (
            replace(link, target=link.target and columns[link.target.lower()])
            for output in to_lineage(analysis, source.names).outputs
            for link in output.column_lineage
            if link.target is None or link.target.lower() in columns
        )
        return replace(dataset, column_lineage=(*dataset.column_lineage, *links))

    return replace(lineage, outputs=tuple(linked(it) if it.key in keys else it for it in lineage.outputs))
