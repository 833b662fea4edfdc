"""Finds jobs, datasets and columns by a part of their names."""

from __future__ import annotations

from typing import Any

from sqlalchemy import case, exists, func, or_, select, true

from .encoding import storable
from .results import ColumnRef, Matches, Ref
from .session import JOBS, Session, distinct_jobs, job_of
from .tables import datasets, edges, jobs, links

_MAX_TEXT = 4000


def search(session: Session, text: str, limit: int) -> Matches:
    words = storable(text[:_MAX_TEXT]).casefold().split()[:20]

    def matching(query: Any, table: Any) -> Any:
        # Names come before those that match only in their namespace, and shorter ones first.
        in_name = _holds(func.lower(table.c.name), words)
        order = case((in_name, 0), else_=1), func.length(table.c.name), table.c.name, table.c.namespace
        return query.where(_holds(table.c.folded, words)).order_by(*order).limit(limit + 1)

    job_rows = session.rows(matching(JOBS, jobs), jobs)
    found_jobs = {job.ref: job for job in distinct_jobs(map(job_of, job_rows[:limit]))}
    names = matching(select(datasets.c.namespace, datasets.c.name), datasets)
    if session.dags is not None:
        names = names.where(session.visible(exists().where(edges.c.dataset_id == datasets.c.id), edges))
    dataset_rows = session.connection.execute(names).all()
    columns = _columns(session, words, limit + 1) if words else []
    return Matches(
        tuple(found_jobs[ref] for ref in dict.fromkeys(job_of(row).ref for row in job_rows[:limit])),
        tuple(Ref("dataset", *row) for row in dataset_rows[:limit]),
        tuple(columns[:limit]),
        max(len(job_rows), len(dataset_rows), len(columns)) > limit,
    )


def _columns(session: Session, words: list[str], limit: int) -> list[ColumnRef]:
    """The last word is in the column's name, and the others in its dataset's."""
    found = set()
    for id_, name in ((links.c.source_id, links.c.source_column), (links.c.target_id, links.c.target_column)):
        length = func.length(name)
        query = (
            select(length, name, datasets.c.name, datasets.c.namespace)
            .select_from(links.join(datasets, datasets.c.id == id_ + 0))
            .where(_holds(func.lower(name), words[-1:]), _holds(datasets.c.folded, words[:-1]))
            .distinct()
            .order_by(length, name, datasets.c.name, datasets.c.namespace)
        )
        found |= set(map(tuple, session.rows(query.limit(limit), links)))
    return [ColumnRef(namespace, table, column) for _, column, table, namespace in sorted(found)]


def _holds(column: Any, words: list[str]) -> Any:
    condition: Any = true()
    for word in words:
        condition &= column.contains(word, autoescape=True)
    return condition


def datasets_named(session: Session, text: str) -> list[Ref]:
    # A file's name may begin with a slash of its own, after the one that joins it to its namespace.
    wanted = storable(text[:_MAX_TEXT]).casefold().replace("//", "/")
    full = func.replace(datasets.c.folded, "//", "/", type_=datasets.c.folded.type)
    endings = (full.endswith(ending, autoescape=True) for ending in (f".{wanted}", f"/{wanted.lstrip('/')}"))
    query = select(datasets.c.id, datasets.c.namespace, datasets.c.name).where(or_(full == wanted, *endings))
    rows = session.connection.execute(query.order_by(func.length(datasets.c.name)).limit(500)).all()
    return sorted(
        Ref("dataset", namespace, name)
        for id_, namespace, name in rows
        if session.dags is None or session.knows_dataset(id_)
    )
