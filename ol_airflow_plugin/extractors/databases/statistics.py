"""Row counts and query ids. A count is given only where it is the whole of what the database reported."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

from ol_airflow_plugin.model import Lineage

from .capture.journal import Counts, Entry

Key = tuple[str, str]

_ROW_WRITES = ("insert", "update", "merge", "copy")
# Anything that can make the rows of a result something else than rows of its table.
_RESHAPES = re.compile(
    r"\b(?:group\s+by|distinct|union|intersect|except|join|having|unnest|lateral|explain)\b|\bselect\b.*\bselect\b",
    re.IGNORECASE | re.DOTALL,
)
_SELECT_LIST = re.compile(
    r"\bselect\b(.*?)\bfrom\b\s*[^\s,]+(?:\s+(?:as\s+)?\w+)?\s*(,)?", re.IGNORECASE | re.DOTALL
)


class Touch(NamedTuple):
    """One analysed statement, and the datasets that it names."""

    kind: str
    reads: Sequence[Key]
    writes: Sequence[Key]
    rolled_back: bool = False


def with_statistics(
    lineage: Lineage, entries: Sequence[Entry], touches: Sequence[Sequence[Touch]]
) -> Lineage:
    read: dict[Key, list[int | None]] = defaultdict(list)
    written: dict[Key, list[int | None]] = defaultdict(list)
    deleted: dict[Key, list[int | None]] = defaultdict(list)
    for entry, statements in zip(entries, touches, strict=True):
        for touch, count in _aligned(entry, entry.ran, statements):
            is_plain = len(statements) == len(touch.reads) == 1 and _reads_plainly(touch, entry.text)
            for key in touch.reads:
                read[key].append(count if is_plain else None)
        for touch, count in _aligned(entry, entry.kept, statements):
            fills = touch.kind in _ROW_WRITES or (
                touch.kind in ("create", "select") and (touch.reads or count)
            )
            if not touch.rolled_back and (fills or touch.kind == "delete"):
                # A WITH clause that writes has no count of its own.
                is_own = len(touch.writes) == 1 and touch.kind != "select"
                for key in touch.writes:
                    (written if fills else deleted)[key].append(count if is_own else None)
        if entry.kept is None and entry.maybe_partial:
            for key in (key for touch in statements for key in touch.writes if len(statements) > 1):
                written[key].append(None)
    outputs = (
        replace(it, row_count=None if it.kind == "VIEW" else _total(written[it.key] or deleted[it.key]))
        for it in lineage.outputs
    )
    inputs = (replace(it, row_count=_total(read[it.key])) for it in lineage.inputs)
    return replace(lineage, inputs=tuple(inputs), outputs=tuple(outputs))


def without_counts(lineage: Lineage) -> Lineage:
    inputs, outputs = (
        tuple(replace(it, row_count=None) for it in side) for side in (lineage.inputs, lineage.outputs)
    )
    return replace(lineage, inputs=inputs, outputs=outputs)


def query_id(entries: Sequence[Entry], touches: Sequence[Sequence[Touch]]) -> str | None:
    """The facet holds one: that of the last statement that wrote, or else of the last that read."""
    ranked = [
        (
            entry.kept is not None and any(it.writes for it in statements),
            any(it.reads for it in statements),
            index,
        )
        for index, (entry, statements) in enumerate(zip(entries, touches, strict=True))
        if entry.query_id
    ]
    return entries[max(ranked)[-1]].query_id if ranked else None


def _aligned(
    entry: Entry, counts: Counts | None, statements: Sequence[Touch]
) -> Iterator[tuple[Touch, int | None]]:
    if counts is None:
        return iter(())
    if len(counts) != len(statements):
        last = counts[0] if len(counts) == 1 and entry.origin.counts_last else None
        counts = (*[None] * (len(statements) - 1), last)
    return zip(statements, counts, strict=False)


def _reads_plainly(touch: Touch, text: str) -> bool:
    if (
        touch.kind not in ("select", "copy")
        or (touch.kind == "select" and touch.writes)
        or _RESHAPES.search(text)
    ):
        return False
    found = _SELECT_LIST.search(text)
    return "(" not in found[1] and not found[2] if found else touch.kind == "copy" and not touch.writes


def _total(counts: Sequence[int | None]) -> int | None:
    return sum(filter(None, counts)) if counts and None not in counts else None
