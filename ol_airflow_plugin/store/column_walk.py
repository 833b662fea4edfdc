"""Follows a column's links upstream and downstream, a query or two for each hop."""

from __future__ import annotations

from typing import Any

from sqlalchemy import exists, select

from .encoding import key
from .results import ColumnLink, ColumnRef, ColumnTrace, Direction, Untraced
from .session import Session, distinct_jobs
from .tables import edges, links

Column = tuple[int, str]


def trace(session: Session, start: Column, upstream: int, downstream: int, limit: int) -> ColumnTrace:
    hops: dict[Direction, int] = {"upstream": upstream, "downstream": downstream}
    found: dict[Direction, list[Any]] = {"upstream": [], "downstream": []}
    blind: list[tuple[Column, int, Direction]] = []
    truncated = False
    for direction, depth in hops.items():
        if depth:
            found[direction], reached, cut = _follow(session, start, depth, limit, direction == "upstream")
            unknown = _untraced(session, reached, direction == "upstream")
            blind += [(column, job_id, direction) for column, job_id in unknown[:limit]]
            truncated |= cut or len(unknown) > limit

    rows = [*found["upstream"], *found["downstream"]]
    jobs = session.jobs({row.job_id for row in rows} | {job_id for _, job_id, _ in blind})
    names = session.dataset_refs(
        {start[0], *(row.source_id for row in rows), *(row.target_id for row in rows)}
    )

    def ref(dataset_id: int, column: str | None) -> ColumnRef:
        return ColumnRef(names[dataset_id].namespace, names[dataset_id].name, column)

    def named(direction: Direction) -> tuple[ColumnLink, ...]:
        distinct = {
            ColumnLink(
                ref(row.source_id, row.source_column),
                ref(row.target_id, row.target_column),
                jobs[row.job_id].ref,
                row.type,
                row.subtype,
                row.masking,
            )
            for row in found[direction]
        }
        return tuple(sorted(distinct, key=repr))

    untraced = {Untraced(ref(*column), jobs[job_id].ref, direction) for column, job_id, direction in blind}
    return ColumnTrace(
        ref(*start),
        named("upstream"),
        named("downstream"),
        tuple(sorted(untraced, key=repr)),
        distinct_jobs(jobs.values()),
        truncated,
    )


def _follow(
    session: Session, start: Column, hops: int, limit: int, upstream: bool
) -> tuple[list[Any], set[Column], bool]:
    """The links, the columns that were looked beyond, and whether anything was left out.

    A link to a whole table, such as a filter's, is listed and not followed: it would draw in every column.
    """
    near_key = links.c.target_key if upstream else links.c.source_key
    rows: list[Any] = []
    reached: set[Column] = set()
    asked: set[int] = set()
    frontier = {start}
    for hop in range(hops + 1):
        keys = {key(*column) for column in frontier}
        if upstream:
            keys |= {key(dataset_id, None) for dataset_id, _ in frontier}
        keys -= asked
        asked |= keys
        query = select(links)
        step = sorted(session.rows_in(query, near_key, keys), key=repr)
        if hop == hops:
            return rows, reached, bool(step)
        reached |= frontier
        if len(rows) + len(step) > limit:
            return [*rows, *step][:limit], reached, True
        rows += step
        frontier = {
            (row.source_id, row.source_column) if upstream else (row.target_id, row.target_column)
            for row in step
            if row.target_column is not None
        } - reached
        if not frontier:
            break
    return rows, reached, False


def _untraced(session: Session, columns: set[Column], upstream: bool) -> list[tuple[Column, int]]:
    near_id = links.c.target_id if upstream else links.c.source_id
    traced = exists().where(links.c.job_id == edges.c.job_id, near_id + 0 == edges.c.dataset_id)
    query = select(edges.c.dataset_id, edges.c.job_id).where(edges.c.is_output == upstream, ~traced)
    jobs: dict[int, list[int]] = {}
    for dataset_id, job_id in session.rows_in(query, edges.c.dataset_id, {column[0] for column in columns}):
        jobs.setdefault(dataset_id, []).append(job_id)
    return sorted((column, job_id) for column in columns for job_id in jobs.get(column[0], ()))
