"""The bounded wait of a worker that ends with its task, and takes the sender with it."""

from __future__ import annotations

import os
import time

from ol_airflow_plugin.config import Settings
from ol_airflow_plugin.delivery import spool as names
from ol_airflow_plugin.delivery import status
from ol_airflow_plugin.delivery.launch import Launcher
from ol_airflow_plugin.delivery.spool import Spool

_MARKERS = ("AIRFLOW_IS_K8S_EXECUTOR_POD", "AIRFLOW_IS_EXECUTOR_CONTAINER", "AWS_LAMBDA_FUNCTION_NAME")
_STEP = 0.02


def is_one_shot(settings: Settings) -> bool:
    if settings.one_shot is not None:
        return settings.one_shot
    return any(os.environ.get(name, "").strip().lower() not in ("", "false", "0") for name in _MARKERS)


def waiting_between(spool: Spool, since: float, until: float) -> list[str]:
    """The records of a period that are still in the spool."""
    for _ in range(2):  # One listing can miss a file that is being renamed.
        files = filter(names.is_name, spool.names("new") + spool.names("queue"))
        if found := [file for file in files if since <= names.time_of(file) <= until]:
            return found
    return []


def await_delivery(spool: Spool, since: float, timeout: float, launcher: Launcher) -> tuple[int, str]:
    """Wait for the records written from `since` until now. Returns how many are left, and why."""
    began, deadline = time.time(), time.monotonic() + timeout
    launcher.ensure(hurry=True)
    launched_at = time.monotonic()
    while left := waiting_between(spool, since, began):
        destinations = status.read(spool)["destinations"]
        owed = [
            destination
            for route_id, destination in destinations.items()
            if any(route_id not in file.split(".") for file in left)
        ]
        latest = time.time() + deadline - time.monotonic()
        failed = [
            one for one in owed if one.get("failed_at", 0) >= began or one.get("paused_until", 0) > latest
        ]
        if failed and len(failed) == len(owed):
            return len(left), failed[0]["error"]
        if time.monotonic() > deadline:
            return len(left), next(
                (one["error"] for one in owed if "error" in one), f"{timeout:.1f} s passed."
            )
        time.sleep(_STEP)
        if time.monotonic() - launched_at > 1:  # On a shared volume, the sender may have been another pod's.
            launcher.ensure(wake=False)
            launched_at = time.monotonic()
    return 0, ""
