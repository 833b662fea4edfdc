"""Removes the events that arrived first, and whatever only they spoke of."""

from __future__ import annotations

from itertools import takewhile

from sqlalchemy import exists, func, select
from sqlalchemy.engine import Connection

from . import current_graph
from .database import chunks, delete_in, execute_each, rows_in
from .run_state import RunState
from .tables import datasets, events, runs, touches
from .writer import DELETE_TOUCH, touch_rows, touches_of


def prune(connection: Connection, *, received_before: int, max_events: int, at_most: int) -> int:
    """Remove up to `at_most` events, and say how many. A `max_events` of 0 is no limit."""
    last_id = connection.execute(select(func.max(events.c.id))).scalar() or 0
    last_surplus_id = last_id - max_events if max_events else 0
    oldest = select(events.c.id, events.c.received, events.c.run_id).order_by(events.c.id)
    expired = []
    for limit in (1, at_most):  # Most calls find nothing, and learn that from one row.
        rows = connection.execute(oldest.limit(limit)).all()
        expired = list(takewhile(lambda row: row[0] <= last_surplus_id or row[1] < received_before, rows))
        if not expired:
            return 0
    connection.execute(events.delete().where(events.c.id <= expired[-1][0]))

    emptied = select(runs.c.run_id, runs.c.job_id, runs.c.state).where(
        ~exists().where(events.c.run_id == runs.c.run_id)
    )
    gone = rows_in(connection, emptied, runs.c.run_id, {row[2] for row in expired})
    touched = [row for run_id, _, blob in gone for row in touch_rows(run_id, touches_of(RunState.load(blob)))]
    execute_each(connection, DELETE_TOUCH, touched)
    delete_in(connection, runs.c.run_id, [row[0] for row in gone])
    current_graph.refresh(connection, {row[1] for row in gone})
    untouched = ~exists().where(touches.c.dataset_id == datasets.c.id)
    for some in chunks({row["dataset_id"] for row in touched}):
        connection.execute(datasets.delete().where(datasets.c.id.in_(some), untouched))
    return len(expired)
