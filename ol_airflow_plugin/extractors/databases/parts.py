"""Analyses the many texts of one database as the scripts that they amount to."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import NamedTuple

from ol_airflow_plugin.sql import Analysis, Statement, Table, Write

Analyze = Callable[[str], Analysis]

# A query of this table stands between two texts, so that each statement can be traced to its text.
_BOUNDARY = "ol_text_boundary"
# Well under the analysis's own limits, so that one huge text costs only itself.
_MAX_JOINED = 400_000


class Part(NamedTuple):
    text: str
    # It failed, was rolled back or never ran: it has inputs only.
    undone: bool = False
    # Parts of one scope see the same temporary tables and default schema.
    scope: str | None = None


class Traced(NamedTuple):
    analysis: Analysis
    # For each part, its statements.
    statements: list[list[Statement]]


def analyze_parts(parts: Sequence[Part], analyze: Analyze) -> Traced:
    scopes: dict[str | None, list[int]] = {}
    for number, part in enumerate(parts):
        scopes.setdefault(part.scope, []).append(number)
    traced = _together(
        [_scope([parts[number] for number in numbers], analyze) for numbers in scopes.values()]
    )
    by_number = dict(
        zip((number for numbers in scopes.values() for number in numbers), traced.statements, strict=True)
    )
    return Traced(traced.analysis, [by_number[number] for number in range(len(parts))])


def _scope(parts: Sequence[Part], analyze: Analyze) -> Traced:
    if len(parts) > 1 and sum(len(part.text) for part in parts) > _MAX_JOINED:
        half = len(parts) // 2
        return _together([_scope(parts[:half], analyze), _scope(parts[half:], analyze)])
    whole = _joined(parts, analyze)
    if whole is None:  # An open quote or a block has swallowed a boundary.
        return _together([_scope([part], analyze) for part in parts])
    pairs = list(zip(parts, whole.statements, strict=True))
    kept = [part for part, statements in pairs if not part.undone or not any(it.writes for it in statements)]
    effect = whole.analysis if len(kept) == len(parts) else analyze(_text(kept))
    lasting = {
        table
        for part, its in pairs
        if not part.undone
        for it in its
        if not it.rolled_back
        for table in it.writes
    }
    void = {table for it in whole.analysis.statements for table in it.writes} - lasting
    analysis = replace(
        whole.analysis,
        writes=tuple(write for write in effect.writes if write.table not in void),
        column_edges=effect.column_edges,
        table_influences=effect.table_influences,
    )
    return Traced(analysis, whole.statements)


def _text(parts: Sequence[Part]) -> str:
    pieces = [part.text for part in parts[:1]]
    for part in parts[1:]:
        # What a script rolls back is its own work. The journal has judged what came before.
        commit = "COMMIT;" if "rollback" in part.text.lower() else ""
        pieces += [f"\n;{commit}SELECT 1 FROM {_BOUNDARY};\n", part.text]
    return "".join(pieces)


def _is_boundary(table: Table) -> bool:
    return table.name.lower() == _BOUNDARY


def _joined(parts: Sequence[Part], analyze: Analyze) -> Traced | None:
    analysis = analyze(_text(parts))
    if len(parts) == 1:
        return Traced(analysis, [list(analysis.statements)])
    groups: list[list[Statement]] = [[]]
    ours = set()
    for statement in analysis.statements:
        if len(groups) < len(parts) and any(map(_is_boundary, statement.reads)):
            if "rollback" in parts[len(groups)].text.lower():
                del groups[-1][-1:]
            groups.append([])
            ours.add(statement.index)
        else:
            groups[-1].append(statement)
    if len(groups) != len(parts):
        return None
    analysis = replace(
        analysis,
        inputs=tuple(table for table in analysis.inputs if not _is_boundary(table)),
        statements=tuple(statement for group in groups for statement in group),
        gaps=tuple(gap for gap in analysis.gaps if gap.statement_index not in ours),
    )
    return Traced(analysis, groups)


def _together(pieces: Sequence[Traced]) -> Traced:
    """One analysis, with its statements numbered afresh."""
    groups: list[list[Statement]] = []
    gaps = []
    writes: dict[Table, Write] = {}
    count = 0
    for analysis, statements in pieces:
        numbers = {statement.index: count + place for place, statement in enumerate(analysis.statements)}
        count += len(numbers)
        groups += [[replace(it, index=numbers[it.index]) for it in group] for group in statements]
        gaps += [
            replace(gap, statement_index=numbers.get(gap.statement_index, count)) for gap in analysis.gaps
        ]
        for write in analysis.writes:
            earlier = writes.get(write.table, write)
            inputs = tuple(dict.fromkeys((*earlier.inputs, *write.inputs)))
            writes[write.table] = replace(write if write.lifecycle else earlier, inputs=inputs)
    analysis = Analysis(
        inputs=tuple(dict.fromkeys(table for piece in pieces for table in piece.analysis.inputs)),
        writes=tuple(writes.values()),
        column_edges=tuple(edge for piece in pieces for edge in piece.analysis.column_edges),
        table_influences=tuple(it for piece in pieces for it in piece.analysis.table_influences),
        statements=tuple(statement for group in groups for statement in group),
        gaps=tuple(gaps),
    )
    return Traced(analysis, groups)
