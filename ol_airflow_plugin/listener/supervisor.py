"""A task's line to its supervisor on Airflow 3, and whether Airflow took the task's own word for its outcome."""

from __future__ import annotations

import functools
import sys
from typing import Any

from ol_airflow_plugin.listener.identity import map_index_of

# These reach the API server at once. A final failure or a skip is written only when the process has ended.
SENT_AT_ONCE = frozenset({"success", "up_for_retry"})
_OUTCOME_MESSAGES = frozenset({"SucceedTask", "RetryTask", "DeferTask", "RescheduleTask", "AwaitInputTask"})
_OVERRULED = frozenset({404, 409, 410})

outcome_refused = False


def _comms() -> Any:
    return sys.modules["airflow.sdk.execution_time.task_runner"].SUPERVISOR_COMMS


def send(message: str, **fields: Any) -> Any:
    from airflow.sdk.execution_time import comms

    return _comms().send(getattr(comms, message)(**fields))


def recorded_state(ti: Any) -> str | None:
    which = {"task_ids": [ti.task_id], "run_ids": [ti.run_id], "map_index": map_index_of(ti)}
    states = send("GetTaskStates", dag_id=ti.dag_id, **which).task_states
    state: str | None = next(iter(states.get(ti.run_id, {}).values()), None)
    return state


def watch_for_refusal() -> None:
    """Wrap `send`, changing nothing.

    A task that was marked or cleared can still finish before its next heartbeat. Airflow then refuses its
    outcome, logs that, and calls the listeners as if it stood. Asking would cost every task a request.
    """
    comms_class = type(_comms())
    original = comms_class.send
    if getattr(original, "_watches_for_refusal", False):
        return

    @functools.wraps(original)
    def send(self: Any, msg: Any, *args: Any, **kwargs: Any) -> Any:
        try:
            return original(self, msg, *args, **kwargs)
        except Exception as error:
            detail = getattr(getattr(error, "error", None), "detail", None)
            status = detail.get("status_code") if isinstance(detail, dict) else None
            if type(msg).__name__ in _OUTCOME_MESSAGES and status in _OVERRULED:
                global outcome_refused  # noqa: PLW0603 - one task per process
                outcome_refused = True
            raise

    send._watches_for_refusal = True  # type: ignore[attr-defined]
    comms_class.send = send
