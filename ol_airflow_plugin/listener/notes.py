"""Small notes that a task's process leaves in Airflow, for the scheduler or for the try's next process."""

from __future__ import annotations

from typing import Any

from ol_airflow_plugin.listener import host, supervisor
from ol_airflow_plugin.listener.identity import map_index_of

_CLOSED_PREFIX = "openlineage.v1.closed."


def closed_key(try_number: int) -> str:
    return f"{_CLOSED_PREFIX}{try_number}"


def known_key(run_id: str) -> str:
    return f"openlineage.v1.known.{run_id}"


def started_key(run_id: str) -> str:
    return f"openlineage.v1.started.{run_id}"


def write(ti: Any, key: str, value: str) -> None:
    if host.AIRFLOW_2:
        ti.xcom_push(key=key, value=value)
    elif _has_state_store():
        supervisor.send("SetTaskStateStore", ti_id=ti.id, key=key, value=value, expires_at=None)
    else:
        supervisor.send("SetXCom", **_xcom(ti, key), value=value)


def read(ti: Any, key: str) -> str | None:
    if host.AIRFLOW_2:
        value = ti.xcom_pull(task_ids=ti.task_id, key=key, map_indexes=ti.map_index)
    elif _has_state_store():
        value = getattr(supervisor.send("GetTaskStateStore", ti_id=ti.id, key=key), "value", None)
    else:
        value = getattr(supervisor.send("GetXCom", **_xcom(ti, key)), "value", None)
    return value if isinstance(value, str) else None


def restore_cleared(ti: Any) -> None:
    """A new try clears the XComs of earlier ones, and with them the notes that say those are closed."""
    context = getattr(ti, "_ti_context_from_server", None)
    for key in getattr(context, "xcom_keys_to_clear", None) or ():
        if key.startswith(_CLOSED_PREFIX):
            write(ti, key, "closed")


def _has_state_store() -> bool:
    """Only Airflow's own backend keeps the task state store where the scheduler can read it."""
    return host.VERSION >= (3, 3) and ".metastore." in host.conf().get("state_store", "backend")


def _xcom(ti: Any, key: str) -> dict[str, Any]:
    where = {"dag_id": ti.dag_id, "run_id": ti.run_id, "task_id": ti.task_id}
    return {**where, "map_index": map_index_of(ti), "key": key}
