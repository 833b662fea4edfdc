"""The sender: the one process of a spool that delivers its records."""

from __future__ import annotations

import contextlib
import json
import logging
import os
import select
import signal
import sys
import threading
import time
from functools import partial

from ol_airflow_plugin.config import Settings, client
from ol_airflow_plugin.delivery import credentials, launch, process, status
from ol_airflow_plugin.delivery.backlog import Backlog
from ol_airflow_plugin.delivery.destinations import connect
from ol_airflow_plugin.delivery.lane import Lane
from ol_airflow_plugin.delivery.locks import FileLock
from ol_airflow_plugin.delivery.rendering import Renderer
from ol_airflow_plugin.delivery.routes import routes_of
from ol_airflow_plugin.delivery.spool import Spool
from ol_airflow_plugin.model import Json
from ol_airflow_plugin.redact.text import Scrubber

log = logging.getLogger(__name__)

TICK = 1.0
HOUSEKEEPING_INTERVAL = 60.0
# A transport that does not return for this long, beyond its own timeout, is stuck.
STUCK_AFTER = 300.0
# How long a sender that is told to leave waits for the events in flight.
LEAVING_GRACE = 2.0
SUCCESSION_TIMEOUT = 120.0


def main() -> None:
    handover = json.loads(sys.stdin.buffer.readline())
    process.settle_in(handover["import_paths"])
    spool = Spool(handover["spool"])
    lock: FileLock | None = FileLock.inherited(handover["lock"])
    if lock and handover["successor"]:
        with lock:  # Writers start no sender while this one is held.
            lock = _succeed(spool, handover["fingerprint"])
    if lock:
        settings = Settings(**handover["settings"], import_paths=tuple(handover["import_paths"]))
        given = handover["connected"]
        connected = Settings(**given) if given else credentials.connected(settings)
        scrub = Scrubber(connected.credentials).text
        process.log_to_stderr(scrub)
        try:
            Sender(spool, lock, settings, connected).run()
        except Exception:
            log.exception("The sender failed. The next event starts another.")
    os._exit(0)  # A transport may have left threads that never end.


def _succeed(spool: Spool, fingerprint: str) -> FileLock | None:
    lock = FileLock(spool.file("sender.lock"))
    deadline = time.monotonic() + SUCCESSION_TIMEOUT
    while not lock.acquire():
        if time.monotonic() > deadline:
            return None
        launch.ask_to_resign(spool)
        time.sleep(0.05)
    launch.claim(spool, lock, fingerprint)
    return lock


class Sender:
    """`connected` is `settings` with their Airflow connections read."""

    def __init__(self, spool: Spool, lock: FileLock, settings: Settings, connected: Settings) -> None:
        self._spool, self._lock = spool, lock
        self._settings, self._connected = settings, connected
        self._fingerprint = launch.fingerprint(settings)
        self._started_at = time.time()
        self._leaving = False
        self._published: Json = {}
        self._idle_timeout = settings.sender_idle_timeout
        if process.is_unreaped(status.read(spool).get("pid")):
            # Nobody reaps orphans here, so each sender that left would stay as a zombie.
            self._idle_timeout = float("inf")
        routes = routes_of(connected)
        self._backlog = Backlog(spool, connected, [route.id for route in routes])
        render, scrub = Renderer(connected).render, Scrubber(connected.credentials).text
        self._lanes = [
            Lane(route, self._backlog, partial(connect, route.config, connected), render, scrub, spool.wake)
            for route in routes
        ]
        try:
            self._wake = [os.open(spool.file("wake"), os.O_RDWR | os.O_NONBLOCK)]
        except OSError:
            self._wake = []

    def run(self) -> None:
        signal.signal(signal.SIGTERM, self._on_signal)
        log.info("Started, for: %s.", ", ".join(lane.route.label for lane in self._lanes))
        self._feed(self._backlog.load())
        for lane in self._lanes:
            lane.thread.start()
        active_at = time.monotonic()
        housekeeping_at = 0.0
        while self._is_in_office():
            admitted = self._backlog.admit()
            self._feed(admitted)
            self._publish()
            now = time.monotonic()
            if admitted or self._backlog.unadmitted or any(self._backlog.waiting.values()):
                active_at = now
            elif now - active_at >= self._idle_timeout and self._step_down():
                break
            if now - housekeeping_at > HOUSEKEEPING_INTERVAL:
                self._keep_house(first=not housekeeping_at)
                housekeeping_at = now
            # A held record frees itself without a word if its task is killed.
            self._sleep(0.1 if admitted or self._backlog.unadmitted or not self._wake else TICK)
        self._stop_lanes()

    def _on_signal(self, *_: object) -> None:
        self._leaving = True
        self._spool.wake()

    def _is_in_office(self) -> bool:
        if self._leaving or os.path.exists(self._spool.file("resign")):
            return False
        try:  # The spool may have been removed, and made again with another sender.
            return os.path.samestat(os.stat(self._spool.file("sender.lock")), os.fstat(self._lock.fd))
        except OSError:
            return False

    def _feed(self, records: list[str]) -> None:
        self._backlog.trim()
        for lane in self._lanes:
            lane.add(records)

    def _sleep(self, seconds: float) -> None:
        if select.select(self._wake, [], [], seconds)[0]:
            with contextlib.suppress(BlockingIOError):
                if b"!" in os.read(self._wake[0], 65_536):
                    for lane in self._lanes:
                        lane.hurry()

    def _publish(self) -> None:
        report = self._backlog.report() | {
            "pid": os.getpid(),
            "started_at": self._started_at,
            "fingerprint": self._fingerprint,
            "destinations": {lane.route.id: lane.report() for lane in self._lanes},
        }
        if report != self._published:
            status.write(self._spool, report)
            self._published = report

    def _step_down(self) -> bool:
        """Let go of the lock, unless a writer came while it still saw this sender alive."""
        self._lock.release()
        if not self._spool.names("new"):
            return True
        self._lock = FileLock(self._spool.file("sender.lock"))
        if not self._lock.acquire():
            self._lock.close()
            return True
        launch.claim(self._spool, self._lock, self._fingerprint)
        self._started_at = time.time()
        return False

    def _stop_lanes(self) -> None:
        for lane in self._lanes:
            lane.stop()
        deadline = time.monotonic() + LEAVING_GRACE
        for lane in self._lanes:
            lane.thread.join(max(0.0, deadline - time.monotonic()))
        if self._lock.fd >= 0:
            self._publish()
        # A lane that is still sending keeps the lock until this process has ended.
        if not any(lane.thread.is_alive() for lane in self._lanes):
            self._lock.release()

    def _keep_house(self, first: bool) -> None:
        process.rotate_log(self._spool.file("sender.log"))
        for folder, age in (("tmp", 600), ("seen", 30 * 86_400)):
            for file in self._spool.names(folder):
                with contextlib.suppress(OSError):
                    if time.time() - os.stat(path := self._spool.file(f"{folder}/{file}")).st_mtime > age:
                        os.unlink(path)
        if not all(lane.thread.is_alive() for lane in self._lanes):
            log.error("A destination's thread has ended. Starting a new sender.")
            self._restart(self._connected)
        limit = time.monotonic() - STUCK_AFTER - self._settings.timeout_ms / 1000
        for lane in self._lanes:
            if (since := lane.busy_since) and since < limit:
                log.error("%s has not returned for minutes. Starting a new sender.", lane.route.label)
                self._restart(self._connected)
        refused = any(lane.report().get("kind") in ("auth", "config") for lane in self._lanes)
        if refused and not first and client.needs_connection(self._settings):
            threading.Thread(target=self._reread_connections, daemon=True).start()

    def _reread_connections(self) -> None:
        connected = credentials.connected(self._settings)
        if not connected.transport_problem and connected.client_config != self._connected.client_config:
            log.info("The Airflow connection has changed. Starting a new sender.")
            self._restart(connected)

    def _restart(self, connected: Settings) -> None:
        launch.Launcher(self._spool, self._settings, connected=lambda: connected).replace()
