"""What Airflow's database says of a DAG run: which tries began, and which of them a hook has closed.

Plain SELECTs and INSERTs on the caller's connection: nothing here commits, flushes or loads lazily.
"""

from __future__ import annotations

import json
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass, field
from datetime import datetime, timedelta, timezone
from functools import cached_property
from types import SimpleNamespace
from typing import Any

from airflow import settings as airflow_settings
from airflow.models.taskinstancehistory import TaskInstanceHistory
from sqlalchemy import select
from sqlalchemy.orm import object_session

from ol_airflow_plugin.listener.host import AIRFLOW_2, VERSION
from ol_airflow_plugin.listener.notes import closed_key

# Our rows in Airflow's `log` table.
STARTED = "openlineage.start"
CLOSED = "openlineage.end"
STOPS_OTHERS = "openlineage.fail_stop"
_FORMAT = 1

# Airflow 3.0 and 3.1 write no `log` row when a try changes state.
LOGS_STATES = AIRFLOW_2 or VERSION >= (3, 2)

_TABLES: Any = TaskInstanceHistory.metadata.tables
_TRY_COLUMNS = (
    *("task_id", "map_index", "try_number", "state", "hostname", "next_method", "pool", "duration"),
    *("start_date", "end_date", "queued_dttm", "dag_version_id"),
)
_IDS_PER_QUERY = 500
_TRIGGER_EVENTS = ("trigger", "cli_dag_trigger", "api.post_dag_run", "ui.post_dag_run")
_TRIGGER_TAKES = timedelta(seconds=30)


@dataclass(frozen=True)
class Pass:
    """One pass of the DAG run. Rows of `log` after `first_row` belong to it, whatever the hosts' clocks say."""

    started: datetime
    first_row: int | None = None  # None: no START was recorded.
    closed: bool = False


@dataclass
class Try:
    row: Any
    archived: bool  # Airflow has moved on to the next try.
    events: list[str] = field(default_factory=list)


@contextmanager
def opened(instance: Any) -> Iterator[Ledger]:
    """The ledger of a DAG run or task instance, inside Airflow's transaction if there is one."""
    session = object_session(instance) or airflow_settings.Session()  # type: ignore[misc]
    if not session.in_transaction():
        # One that we began in Airflow's session would stay open for as long as the task runs.
        with session.get_bind().begin() as connection:
            yield Ledger(connection, instance.dag_id, instance.run_id)
        return
    connection = session.connection()
    # On PostgreSQL a failed statement would spoil the whole of the scheduler's transaction.
    with connection.begin_nested() if connection.dialect.name == "postgresql" else nullcontext():
        yield Ledger(connection, instance.dag_id, instance.run_id)


class Ledger:
    def __init__(self, connection: Any, dag_id: str, run_id: str) -> None:
        self._connection, self.dag_id, self.run_id = connection, dag_id, run_id

    def dag_run(self) -> Any:
        return next(iter(self._rows("dag_run", [column.name for column in _TABLES["dag_run"].c])), None)

    def latest_pass(self) -> Pass | None:
        """The last pass for which a START was recorded."""
        latest = None
        for row in self._run_log:
            if row.event == STARTED:
                latest = Pass(datetime.fromisoformat(json.loads(row.extra)["started"]), row.id)
            elif row.event == CLOSED and latest:
                latest = Pass(latest.started, latest.first_row, closed=True)
        return latest

    def pass_from(self, started: datetime) -> Pass:
        latest = self.latest_pass()
        return latest if latest and latest.started == started else Pass(started)

    def actor(self, dag_run: Any) -> str | None:
        """Who triggered the run, by the audit log: Airflow 2 keeps it nowhere else."""
        if named := [row.owner for row in self._run_log if row.event in _TRIGGER_EVENTS]:
            return str(named[-1])
        if dag_run.run_type != "manual" or dag_run.clear_number or dag_run.queued_at is None:
            return None
        # Most requests are logged without the run's id. The time tells, if only one user asked just then.
        log, queued = _TABLES["log"].c, dag_run.queued_at
        asked = log.event.in_(_TRIGGER_EVENTS), log.dttm.between(queued - _TRIGGER_TAKES, queued)
        query = select(log.owner).where(log.dag_id == self.dag_id, log.task_id.is_(None), *asked)
        users = {row.owner for row in self._connection.execute(query)}
        return users.pop() if len(users) == 1 else None

    def version(self, dag_run: Any) -> dict[str, Any]:
        """On Airflow 3, the summary's fields for the DAG version that the run was made from."""
        table = _TABLES["dag_version"].c
        query = select(table.version_number.label("dagVersionNumber"), table.bundle_name.label("bundleName"))
        row = self._connection.execute(query.where(table.id == dag_run.created_dag_version_id)).first()
        return dict(row._mapping) if row else {}

    def task_instances(self) -> list[Any]:
        return self._rows("task_instance", _TRY_COLUMNS)

    def tries(self, dag_pass: Pass, current: Sequence[Any], map_index: int | None = None) -> list[Try]:
        """Every try of these task instances, each with its `log` rows in this pass."""
        task_ids = sorted({row.task_id for row in current})
        found = {_key(row): Try(row, archived=False) for row in current}
        for row in self._rows_of_tasks("task_instance_history", _TRY_COLUMNS, task_ids, map_index):
            found[_key(row)] = Try(row, archived=True)
        log = _TABLES["log"].c
        since = log.dttm >= dag_pass.started if dag_pass.first_row is None else log.id > dag_pass.first_row
        columns = ("id", "task_id", "map_index", "try_number", "event")
        entries = self._rows_of_tasks("log", columns, task_ids, map_index, since, log.try_number.is_not(None))
        for entry in sorted(entries, key=lambda entry: entry.id):
            if _key(entry) not in found:  # Its run was deleted, and triggered again under the same name.
                gone = SimpleNamespace(**{**dict.fromkeys(_TRY_COLUMNS), **entry._mapping})
                found[_key(entry)] = Try(gone, archived=True)
            found[_key(entry)].events.append(entry.event)
        return [found[key] for key in sorted(found)]

    def one_try(self, dag_pass: Pass, ti: Any) -> Try:
        row = SimpleNamespace(**{name: getattr(ti, name, None) for name in _TRY_COLUMNS})
        tries = self.tries(dag_pass, [row], ti.map_index)
        return next(found for found in tries if _key(found.row) == _key(ti))

    def closed_by_task(self, row: Any) -> bool:
        """Whether the try's own process left its note."""
        tables = [name for name in ("task_state_store", "xcom") if name in _TABLES and not AIRFLOW_2]
        return any(self._has(name, row, _TABLES[name].c.key == closed_key(row.try_number)) for name in tables)

    def has_rendered(self, row: Any) -> bool:
        return self._has("rendered_task_instance_fields", row)

    def has_poked(self, row: Any) -> bool:
        """On Airflow 2, whether this try of a sensor has been rescheduled."""
        return self._has("task_reschedule", row, _TABLES["task_reschedule"].c.try_number == row.try_number)

    def producers(self, dag_run: Any) -> list[Any]:
        """The tasks whose asset events triggered this run, with what their ids are made from."""
        kind = "dataset" if AIRFLOW_2 else "asset"
        link, event = _TABLES[f"dagrun_{kind}_event"], _TABLES[f"{kind}_event"]
        run, ti = _TABLES["dag_run"], _TABLES["task_instance"]
        source = event.c

        def of_source(table: Any) -> Any:
            # A run or try that began after the event is a later one, and not the producer.
            same = (table.c.dag_id == source.source_dag_id) & (table.c.run_id == source.source_run_id)
            return same & (table.c.start_date <= source.timestamp)

        same_task = (ti.c.task_id == source.source_task_id) & (ti.c.map_index == source.source_map_index)
        query = (
            select(
                source.source_dag_id, source.source_task_id, ti.c.map_index, ti.c.try_number, run.c.start_date
            )
            .select_from(
                link.join(event, source.id == link.c.event_id)
                .outerjoin(run, of_source(run))
                .outerjoin(ti, of_source(ti) & same_task)
            )
            .where(link.c.dag_run_id == dag_run.id, source.source_task_id.is_not(None))
            .order_by(source.id)
        )
        return list(self._connection.execute(query))

    def note(self, event: str, dag_pass: Pass, row: Any = None) -> None:
        """Write that the DAG run's START or end, or the end of the try in `row`, has been recorded."""
        which = (
            {} if row is None else dict(zip(("task_id", "map_index", "try_number"), _key(row), strict=True))
        )
        values = {
            "dttm": datetime.now(timezone.utc),
            "event": event,
            "dag_id": self.dag_id,
            "run_id": self.run_id,
            "owner": "openlineage",
            "extra": json.dumps({"format": _FORMAT, "started": dag_pass.started.isoformat()}),
        }
        self._connection.execute(_TABLES["log"].insert(), values | which)

    @cached_property
    def _run_log(self) -> list[Any]:
        rows = self._rows("log", ("id", "event", "owner", "extra"), _TABLES["log"].c.task_id.is_(None))
        return sorted(rows, key=lambda row: row.id)

    def _has(self, name: str, row: Any, *conditions: Any) -> bool:
        table = _TABLES[name].c
        same = (table.task_id == row.task_id, table.map_index == row.map_index)
        return bool(self._rows(name, ("task_id",), *same, *conditions))

    def _rows_of_tasks(
        self, name: str, columns: Sequence[str], task_ids: list[str], map_index: int | None, *conditions: Any
    ) -> list[Any]:
        if map_index is not None:
            conditions = (*conditions, _TABLES[name].c.map_index == map_index)
        # These tables' indexes have the task before the run: without it, the DAG's whole history is read.
        chunks = (task_ids[at : at + _IDS_PER_QUERY] for at in range(0, len(task_ids), _IDS_PER_QUERY))
        task_id = _TABLES[name].c.task_id
        return [row for chunk in chunks for row in self._rows(name, columns, task_id.in_(chunk), *conditions)]

    def _rows(self, name: str, columns: Sequence[str], *conditions: Any) -> list[Any]:
        table = _TABLES[name].c
        query = select(*(table[column] for column in columns if column in table))
        query = query.where(table.dag_id == self.dag_id, table.run_id == self.run_id, *conditions)
        return list(self._connection.execute(query))


def _key(row: Any) -> tuple[str, int, int]:
    return row.task_id, -1 if row.map_index is None else row.map_index, row.try_number
