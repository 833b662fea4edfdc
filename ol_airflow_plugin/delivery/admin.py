"""Looking after a spool: its state, its rejects, draining it, and stopping its sender."""

from __future__ import annotations

import glob
import os
import time
from collections.abc import Callable
from dataclasses import dataclass

from ol_airflow_plugin.config import Settings, paths
from ol_airflow_plugin.delivery import launch, routes, status
from ol_airflow_plugin.delivery import spool as names
from ol_airflow_plugin.delivery.locks import FileLock
from ol_airflow_plugin.delivery.rejects import Reject, Rejects
from ol_airflow_plugin.delivery.spool import Spool
from ol_airflow_plugin.errors import ConfigError


@dataclass(frozen=True)
class DestinationStatus:
    name: str
    waiting: int
    error: str | None
    error_kind: str | None  # "auth", "config" or "transport"
    failing_since: float | None


@dataclass(frozen=True)
class SpoolStatus:
    path: str
    # Why this user cannot use the spool that the settings name.
    problem: str | None
    sender_running: bool
    backlog: int
    backlog_bytes: int
    oldest_age: float | None
    # Records that are set aside now. The counts after it are those of the spool's whole life.
    rejects: int
    delivered: int
    retried: int
    rejected: int
    dropped: int
    drop_reason: str | None
    destinations: tuple[DestinationStatus, ...]
    # Those of other users, which only they can look into.
    other_spools: tuple[str, ...]


def spool_status(settings: Settings) -> SpoolStatus:
    """It creates nothing, and starts no sender."""
    spool = Spool(settings.spool_path)
    base = settings.spool_dir or os.path.join(settings.airflow_home, "openlineage")
    problem = None
    if os.path.dirname(spool.path) != base:
        problem = f"{base} cannot be written by this user, so the spool lies in a temporary folder."
    try:
        if os.path.lexists(spool.path):
            spool.check_owner()
        files = _waiting(spool)
        rejects = len(Rejects(spool).files())
    except OSError as error:
        problem, files, rejects = f"{spool.path} cannot be used: {error.strerror}.", [], 0
    if os.path.isdir(spool.path) and os.statvfs(spool.path).f_bavail == 0:
        problem = f"The disk of {spool.path} is full."
    report = status.read(spool)
    unwritten = spool.writer_drops()
    elsewhere = f"/tmp/ol-airflow-*-{paths.temporary_base(base).rpartition('-')[2]}"
    others = glob.glob(f"{glob.escape(base)}/spool-*") + glob.glob(elsewhere)
    return SpoolStatus(
        path=spool.path,
        problem=problem,
        sender_running=spool.has_sender(),
        backlog=len(files),
        backlog_bytes=sum(map(names.size_of, files)),
        oldest_age=max(0.0, time.time() - names.time_of(min(files))) if files else None,
        rejects=rejects,
        delivered=report["delivered"],
        retried=report["retried"],
        rejected=report["rejected"],
        dropped=report["dropped"] + unwritten,
        drop_reason=report.get("drop_reason")
        or ("the spool was full or not writable" if unwritten else None),
        destinations=tuple(
            DestinationStatus(
                one["label"],
                sum(route_id not in file.split(".") for file in files),
                one.get("error"),
                one.get("kind"),
                one.get("failing_since"),
            )
            for route_id, one in report["destinations"].items()
        ),
        other_spools=tuple(sorted(set(others) - {spool.path, os.path.dirname(spool.path)})),
    )


def list_rejects(settings: Settings, limit: int) -> list[Reject]:
    """The latest ones, oldest first."""
    rejects = Rejects(Spool(settings.spool_path))
    return [rejects.describe(file) for file in rejects.files()[-limit:]] if limit else []


def retry_rejects(settings: Settings) -> int:
    spool = Spool(settings.spool_path)
    retried = Rejects(spool).retry()
    if retried and routes.routes_of(settings) and not settings.disabled:
        launch.Launcher(spool.open(), settings).ensure(insist=True, hurry=True)
    return retried


def purge_rejects(settings: Settings) -> int:
    return Rejects(Spool(settings.spool_path)).purge()


def flush(settings: Settings, timeout: float, progress: Callable[[int], None] | None = None) -> bool:
    """Deliver the backlog with these settings. Returns whether the spool became empty in time."""
    spool = Spool(settings.spool_path)
    deadline = time.monotonic() + timeout
    if _is_empty(spool):
        return True
    usable = bool(routes.routes_of(settings)) and not (settings.disabled or settings.transport_problem)
    if not spool.has_sender():
        if not usable:
            cause = settings.transport_problem or "Lineage is disabled, or has no destination."
            raise ConfigError(f"The backlog cannot be delivered. {cause}")
        if not settings.has_transport and all(map(names.is_for_backend, _waiting(spool))):
            raise ConfigError(
                "The backlog is meant for a backend, and none is configured in this environment."
            )
    # From a shell that lacks the backend's variables, the running sender is left as it is.
    usable = usable and (settings.has_transport or not spool.has_sender())
    launcher = launch.Launcher(spool.open(), settings)
    nudged_at = -1.0
    while not _is_empty(spool):
        now = time.monotonic()
        backlog = status.read(spool).get("backlog", 0)
        if now - nudged_at > 1:
            if usable:
                launcher.ensure(insist=nudged_at < 0, hurry=True)
            else:
                spool.wake(hurry=True)
            nudged_at = now
            if progress:
                progress(backlog)
        if now > deadline:
            return False
        # A look into a large folder is slow, and holds up the sender's removals.
        time.sleep(min(1.0, deadline - now) if backlog > 1000 else 0.05)
    status.await_empty_report(spool, timeout=1)
    return True


def stop_sender(settings: Settings, timeout: float = 10.0) -> bool:
    """Ask the sender to leave, and return whether it has. The backlog stays."""
    spool = Spool(settings.spool_path)
    deadline = time.monotonic() + timeout
    while os.path.exists(spool.file("sender.lock")):
        with FileLock(spool.file("successor.lock")) as successor, FileLock(spool.file("sender.lock")) as lock:
            if successor.acquire() and lock.acquire():
                break
        if time.monotonic() > deadline:
            return False
        launch.ask_to_resign(spool)
        time.sleep(0.02)
    return True


def _waiting(spool: Spool) -> list[str]:
    return list(filter(names.is_name, {*spool.names("new"), *spool.names("queue")}))


def _is_empty(spool: Spool) -> bool:
    # Twice, as one look can miss a file that is being renamed.
    return not spool.has_records() and not spool.has_records()
