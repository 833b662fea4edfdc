"""Starts the sender, and decides when other settings replace the one that runs."""

from __future__ import annotations

import contextlib
import fcntl
import hashlib
import json
import os
import subprocess
import sys
import time
from collections.abc import Callable, Mapping

from ol_airflow_plugin.config import Settings
from ol_airflow_plugin.delivery import relay, status
from ol_airflow_plugin.delivery.locks import FileLock
from ol_airflow_plugin.delivery.spool import Spool
from ol_airflow_plugin.errors import ConfigError
from ol_airflow_plugin.version import __version__

# Settings that a process has used within this many seconds count as still in use.
IN_USE = 30.0
TRIM_INTERVAL = 60.0

_DELIVERY_SETTINGS = (
    *("url", "endpoint", "api_key", "headers", "gzip", "ca_bundle", "verify_tls", "timeout_ms"),
    *("batch", "batch_size", "transport", "config_conn_id", "client_config", "transport_problem"),
    *("max_event_bytes", "store", "store_url", "store_retention_days", "store_max_events"),
    *("spool_dir", "spool_max_bytes", "spool_max_age_days", "sender_idle_timeout", "airflow_home"),
)
# What belongs to one task, and the off switch, which the client would read behind the resolver's back.
_NOT_INHERITED = (
    *("AIRFLOW_CTX_", "_AIRFLOW", "__AIRFLOW", "TRACEPARENT", "TRACESTATE"),
    *("OPENLINEAGE_PARENT", "OPENLINEAGE_ROOT_PARENT", "OPENLINEAGE_CONTEXT", "OPENLINEAGE_DISABLED"),
    *("OPENLINEAGE_HANDBACK_FILE", "PYTHONINSPECT"),
)

# A bare interpreter forks and leaves, so the sender is nobody's child and nobody waits for it.
_DETACH = "import os,sys\nif os.fork(): os._exit(0)\nos.execv(sys.argv[1],sys.argv[1:])"
# `-c` puts the working directory on the import path. That is undone before any import.
_RUN = "import sys;sys.path[:]=[*filter(None,sys.path),sys.argv[1]];from {} import main;main()"
_PACKAGE_ROOT = os.path.dirname(os.path.dirname(os.path.dirname(os.path.abspath(__file__))))


def python_command(module: str) -> list[str]:
    """The command that calls `main` of one of our modules in a fresh interpreter."""
    return [sys.executable, "-c", _RUN.format(module), _PACKAGE_ROOT]


def to_data(settings: Settings) -> dict[str, object]:
    return {name: getattr(settings, name) for name in _DELIVERY_SETTINGS}


def fingerprint(settings: Settings) -> str:
    """Equal for settings that deliver alike. It starts with `b` if they name a backend."""
    data = json.dumps([__version__, to_data(settings)], default=str)
    return ("b" if settings.has_transport else "s") + hashlib.sha256(data.encode()).hexdigest()[:15]


def sender_environment(environment: Mapping[str, str]) -> dict[str, str]:
    kept = {name: value for name, value in environment.items() if not name.startswith(_NOT_INHERITED)}
    if "PYTHONPATH" in kept:  # An empty or relative entry would stand for the working directory.
        kept["PYTHONPATH"] = os.pathsep.join(filter(os.path.isabs, kept["PYTHONPATH"].split(os.pathsep)))
    return kept


class Launcher:
    """Sees to it that a spool has a sender with these settings.

    `environment` and `directory` are the deployment's, from before a task could change them.
    `connected` gives the settings with their Airflow connections read, or None where it cannot.
    """

    def __init__(
        self,
        spool: Spool,
        settings: Settings,
        environment: Mapping[str, str] | None = None,
        directory: str | None = None,
        connected: Callable[[], Settings | None] = lambda: None,
    ) -> None:
        self._spool = spool
        self._settings = settings
        self._environment = os.environ if environment is None else environment
        self._directory = directory
        self._connected = connected
        self.fingerprint = fingerprint(settings)

    def ensure(self, *, insist: bool = False, wake: bool = True, hurry: bool = False) -> None:
        """Start or wake the sender. With `insist`, one with other settings gives way at once."""
        first_use = self._note_use()
        with FileLock(self._spool.file("sender.lock")) as lock:
            if lock.acquire():
                if not self._successor_waits():
                    if self._never_reported(lock):
                        self._stand_in()
                    claim(self._spool, lock, self.fingerprint)
                    self._spawn(lock, successor=False)
                return
            incumbent = lock.read().decode("ascii", "replace")
        if wake:
            self._spool.wake(hurry)
        if incumbent and incumbent != self.fingerprint and self._outranks(incumbent, insist or first_use):
            self.replace()

    def replace(self) -> None:
        """Start a sender that asks the present one to leave, unless another is doing so already."""
        with FileLock(self._spool.file("successor.lock")) as lock:
            if lock.acquire():
                self._spawn(lock, successor=True)

    def _never_reported(self, lock: FileLock) -> bool:
        """Whether the last sender that was started ended before its first report."""
        claimed = os.fstat(lock.fd)
        # A file's time is coarser than the clock, and only ever behind it.
        return claimed.st_size > 0 and status.read(self._spool).get("started_at", 0) < claimed.st_mtime

    def _stand_in(self) -> None:
        """While no sender comes up, say so and keep the spool's bounds. That is slow, so it is done seldom."""
        relay.warn("sender", f"the last sender did not come up. See {self._spool.file('sender.log')}.")
        with FileLock(self._spool.file("trimmed")) as marker:
            if marker.read() and time.time() - os.fstat(marker.fd).st_mtime < TRIM_INTERVAL:
                return
            marker.write(b"1")
        self._spool.trim_new(self._settings.spool_max_bytes, self._settings.spool_max_age_days * 86_400)

    def _successor_waits(self) -> bool:
        with FileLock(self._spool.file("successor.lock")) as lock:
            return not lock.acquire()

    def _note_use(self) -> bool:
        path = self._spool.file(f"seen/{self.fingerprint}")
        try:
            os.utime(path)
        except FileNotFoundError:
            with contextlib.suppress(OSError):
                os.close(os.open(path, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600))
                return True
        return False

    def _outranks(self, incumbent: str, newer: bool) -> bool:
        if incumbent[0] == "s" and self._settings.has_transport:
            return True
        try:
            abandoned = time.time() - os.stat(self._spool.file(f"seen/{incumbent}")).st_mtime > IN_USE
        except OSError:
            abandoned = True
        if abandoned or incumbent[0] != self.fingerprint[0]:
            return abandoned  # A shell that lacks the backend's variables must not stop delivery.
        report = status.read(self._spool)
        return newer or bool(status.failing(report) and time.time() - report.get("started_at", 0) > IN_USE)

    def _spawn(self, lock: FileLock, successor: bool) -> None:
        """The sender inherits `lock`, so there is no moment at which a second one could start."""
        connected = self._connected()
        handover = {
            "settings": to_data(self._settings),
            "connected": connected and to_data(connected),
            "import_paths": self._settings.import_paths,
            "spool": self._spool.path,
            "fingerprint": self.fingerprint,
            "lock": lock.fd,
            "successor": successor,
        }
        directory = self._directory or "."
        with contextlib.ExitStack() as cleanup:
            stdin = _filled_pipe(json.dumps(handover, default=str).encode())
            cleanup.callback(os.close, stdin)
            log = subprocess.DEVNULL
            with contextlib.suppress(OSError):
                log = os.open(self._spool.file("sender.log"), os.O_WRONLY | os.O_CREAT | os.O_APPEND, 0o600)
                cleanup.callback(os.close, log)
            subprocess.run(
                [sys.executable, "-ISc", _DETACH, *python_command("ol_airflow_plugin.delivery.sender")],
                stdin=stdin,
                stdout=log,
                stderr=log,
                pass_fds=[lock.fd],
                env=sender_environment(self._environment),
                cwd=directory if os.access(directory, os.X_OK) else "/",
                start_new_session=True,
                timeout=10,
                check=True,
            )


def claim(spool: Spool, lock: FileLock, fingerprint: str) -> None:
    """Begin a term as the spool's sender, with its lock in hand."""
    with contextlib.suppress(OSError):
        os.unlink(spool.file("resign"))
    with contextlib.suppress(OSError):
        lock.write(fingerprint.encode())


def ask_to_resign(spool: Spool) -> None:
    with contextlib.suppress(OSError):
        os.close(os.open(spool.file("resign"), os.O_WRONLY | os.O_CREAT, 0o600))
    spool.wake()


def _filled_pipe(content: bytes) -> int:
    """The reading end of a pipe that holds `content`: credentials reach neither the disk nor `ps`."""
    reading, writing = os.pipe()
    try:
        os.set_blocking(writing, False)
        if len(content) > 16_000 and hasattr(fcntl, "F_SETPIPE_SZ"):
            with contextlib.suppress(OSError):
                fcntl.fcntl(writing, fcntl.F_SETPIPE_SZ, len(content) + 1)
        if os.write(writing, content + b"\n") <= len(content):
            raise ConfigError(f"The transport's configuration is too large ({len(content)} bytes).")
    except BaseException:
        os.close(reading)
        raise
    finally:
        os.close(writing)
    return reading
