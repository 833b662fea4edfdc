"""Lets an isolated child use connections, variables and XCom without touching its parent's sockets."""

from __future__ import annotations

import importlib
import sys
import threading
from typing import Any

from ol_airflow_plugin.extractors.channel import Channel

_TASK_RUNNER = "airflow.sdk.execution_time.task_runner"
_MASKERS = ("airflow.sdk._shared.secrets_masker", "airflow.sdk.execution_time.secrets_masker")

# Finalising these would roll back or close connections that the parent still uses.
_inherited: list[Any] = []


def enter_child(channel: Channel) -> None:
    runner: Any = sys.modules.get(_TASK_RUNNER)
    if (comms := getattr(runner, "SUPERVISOR_COMMS", None)) is not None:
        relay = _Relay(channel)
        # Changed in place, as modules may hold the object under a name of their own.
        object.__setattr__(comms, "__class__", _relaying(type(comms), relay))
    _renew_orm()


def _relaying(original: type, relay: _Relay) -> type:
    async def asend(_: Any, msg: Any) -> Any:
        return relay.send(msg)

    members = {"__slots__": (), "send": lambda _, msg: relay.send(msg), "asend": asend}
    return type(original.__name__, (original,), members)


class _Relay:
    """A child killed halfway through a request to the supervisor would derail the task's next one."""

    def __init__(self, channel: Channel) -> None:
        self._channel = channel
        self._lock = threading.Lock()

    def send(self, request: Any) -> Any:
        with self._lock:
            self._channel.send("request", request)
            kind, answer = self._channel.receive()
        if kind == "refusal":
            raise importlib.import_module("airflow.sdk.exceptions").AirflowRuntimeError(answer)
        if kind == "failure":
            raise RuntimeError(answer)
        return answer


def answer(request: Any) -> tuple[str, Any]:
    """In the parent: put a child's request to the supervisor."""
    try:
        if type(request).__name__ == "MaskSecret":
            masker = next(sys.modules[name] for name in _MASKERS if name in sys.modules)
            masker._secrets_masker().add_mask(request.value, request.name)
        return "answer", sys.modules[_TASK_RUNNER].SUPERVISOR_COMMS.send(request)
    except Exception as error:
        if type(error).__name__ == "AirflowRuntimeError":
            return "refusal", error.error  # type: ignore[attr-defined]
        return "failure", f"{type(error).__name__}: {error}"


def _renew_orm() -> None:
    # Airflow's own `reconfigure_orm` begins with a rollback, which would reach the parent's transaction.
    settings = vars(sys.modules["airflow.settings"]) if "airflow.settings" in sys.modules else {}
    engine, sessions = settings.get("engine"), settings.get("Session")
    if engine is None or not hasattr(sessions, "registry"):
        return
    registry = sessions.registry  # type: ignore[union-attr]
    if registry.has():
        _inherited.append(session := registry())
        session.expunge_all()  # A lazy load must not use the parent's connection.
        registry.clear()
    _inherited.append(engine.pool)
    engine.dispose(close=False)
