"""A lineage backend on loopback that can fail in five ways."""

from __future__ import annotations

import contextlib
import gzip
import json
import socket
import threading
import time
from collections import Counter
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler
from typing import Any

from processes import wait_until

HOST = "127.0.0.1"
FAULTS = ("latency", "refused", "blackhole", "http503", "http429")
LATENCY_SECONDS = 0.2
RETRY_AFTER_SECONDS = 3


def bound_socket(port: int) -> socket.socket:
    sock = socket.socket()
    sock.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
    sock.bind((HOST, port))
    return sock


@dataclass(frozen=True)
class Event:
    """An event that the sink acknowledged."""

    job: str
    run_id: str
    kind: str
    body: bytes
    received: float


class SinkHandler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True
    server: Any

    def do_POST(self) -> None:
        sink: Sink = self.server
        body = self.read_body()
        mode = sink.mode
        sink.requests[mode] += 1
        if mode in ("blackhole", "refused"):
            wait_until(lambda: sink.mode != "blackhole", 600)
            self.close_connection = True
            return
        if mode == "latency":
            time.sleep(LATENCY_SECONDS)
        status = {"http503": 503, "http429": 429}.get(mode) or sink.accept(body)
        self.send_response(status)
        if status == 429:
            self.send_header("Retry-After", str(RETRY_AFTER_SECONDS))
        self.send_header("Content-Length", "0")
        self.end_headers()

    def read_body(self) -> bytes:
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        if self.headers.get("Transfer-Encoding") == "chunked":
            while size := int(self.rfile.readline(), 16):
                body += self.rfile.read(size + 2)[:-2]
            self.rfile.readline()
        return gzip.decompress(body) if self.headers.get("Content-Encoding") == "gzip" else body

    def log_message(self, format: str, *args: Any) -> None:
        pass


class Sink:
    """A lineage backend whose `mode` is "healthy", one of FAULTS, or "closed"."""

    def __init__(self, port: int) -> None:
        self.port = port
        self.mode = "healthy"
        self.events: list[Event] = []
        self.requests: Counter[str] = Counter()
        threading.Thread(target=self.serve, args=(bound_socket(port),), daemon=True).start()

    def serve(self, sock: socket.socket) -> None:
        while True:
            wait_until(lambda: self.mode != "refused", 3600, 0.05)  # Bound, not listening.
            with sock:
                sock.listen(128)
                sock.settimeout(0.05)
                while self.mode not in ("refused", "closed"):
                    with contextlib.suppress(TimeoutError):
                        threading.Thread(target=self.talk, args=sock.accept(), daemon=True).start()
            if self.mode == "closed":
                return
            sock = bound_socket(self.port)

    def talk(self, connection: socket.socket, address: Any) -> None:
        with connection, contextlib.suppress(OSError):
            SinkHandler(connection, address, self)  # type: ignore[arg-type]

    def accept(self, body: bytes) -> int:
        try:
            parsed = json.loads(body)
            batch = isinstance(parsed, list)
            for item in parsed if batch else [parsed]:
                raw = json.dumps(item).encode() if batch else body
                identity = item["job"]["name"], item["run"]["runId"], item["eventType"]
                self.events.append(Event(*identity, raw, time.monotonic()))
        except (ValueError, KeyError, TypeError):
            return 400
        return 200

    def events_of(self, dag_id: str) -> list[Event]:
        """START and terminal events of the DAG and of its measured tasks."""
        return [
            event
            for event in list(self.events)
            if (event.job == dag_id or event.job.startswith(f"{dag_id}.t"))
            and event.kind in ("START", "COMPLETE", "FAIL")
        ]

    def delivered(self, dag_id: str) -> int:
        return len({(event.job, event.run_id, event.kind) for event in self.events_of(dag_id)})

    def wait_for(self, dag_id: str, count: int, seconds: float) -> None:
        wait_until(lambda: self.delivered(dag_id) >= count, seconds)
