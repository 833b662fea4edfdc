"""The explorer on its own. The standard library serves it, because Airflow 2.11 brings no FastAPI."""

from __future__ import annotations

import logging
import socketserver
import sys
from http.server import BaseHTTPRequestHandler
from typing import Any

from ol_airflow_plugin.explorer.responses import Problem, Response
from ol_airflow_plugin.explorer.routes import Explorer

log = logging.getLogger(__name__)

HOST = "127.0.0.1"
# Any port is accepted, so that an SSH tunnel works. What matters is that no website can own the name.
_LOOPBACK_NAMES = frozenset({HOST, "localhost", "[::1]"})


class LoopbackServer(socketserver.ThreadingTCPServer):
    """Shows the whole store, with no login, to whoever can reach this machine's loopback interface."""

    allow_reuse_address = True
    daemon_threads = True
    request_queue_size = 64

    def __init__(self, explorer: Explorer, port: int) -> None:
        self.explorer = explorer
        super().__init__((HOST, port), _Handler)

    @property
    def url(self) -> str:
        return f"http://{HOST}:{self.server_address[1]}/"

    def handle_error(self, request: Any, client_address: Any) -> None:
        # Browsers drop connections whenever the user moves on.
        if not isinstance(sys.exc_info()[1], ConnectionError):
            log.exception("The explorer could not answer a request")


class _Handler(BaseHTTPRequestHandler):
    server: LoopbackServer
    timeout = 30

    def do_GET(self) -> None:
        self.wfile.write(self._start().body)

    def do_HEAD(self) -> None:
        self._start()

    def log_message(self, format: str, *args: Any) -> None:
        """Requests are not worth a line each."""

    def _start(self) -> Response:
        response = self._respond()
        self.send_response(response.status)
        for name, value in response.headers.items():
            self.send_header(name, value)
        self.send_header("Content-Length", str(len(response.body)))
        self.end_headers()
        return response

    def _respond(self) -> Response:
        host = self.headers.get("Host", "").lower()
        name, _, port = host.rpartition(":")
        if (name if port.isdigit() else host) not in _LOOPBACK_NAMES:
            return Problem(403, "Wrong host name", f"Open the explorer as {self.server.url}").as_text()
        path, _, query = self.path.partition("?")
        try:
            return self.server.explorer.respond(path.removeprefix("/"), query, readable_dags=lambda: None)
        except Exception:
            log.exception("The explorer could not answer a request")
            return Problem(500, "The explorer failed", "Its terminal has the cause.").as_json()
