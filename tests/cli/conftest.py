import json
import os
import subprocess
import sys
import threading
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, HTTPServer
from unittest import mock

import pytest

from ol_airflow_plugin.cli import main
from tests.support.waiting import HOST


@dataclass
class Result:
    status: int
    out: str
    err: str

    @property
    def json(self):
        return json.loads(self.out)


@pytest.fixture
def cli(capfd, tmp_path, monkeypatch):
    """Runs `ol-airflow` in this process, in an empty Airflow home that is also the working folder."""

    def run(*arguments, **variables):
        with mock.patch.dict(os.environ, {"AIRFLOW_HOME": str(tmp_path), **variables}):
            try:
                status = main([str(argument) for argument in arguments])
            except SystemExit as stop:
                status = stop.code
        return Result(status, *capfd.readouterr())

    monkeypatch.chdir(tmp_path)
    for name in ("FORCE_COLOR", "TTY_COMPATIBLE"):
        monkeypatch.delenv(name, raising=False)
    return run


@pytest.fixture
def program(tmp_path):
    """Runs the installed `ol-airflow`, for commands that load Airflow."""

    def run(*arguments, **variables):
        environment = os.environ | {"AIRFLOW_HOME": str(tmp_path)} | variables
        command = [sys.executable, "-m", "ol_airflow_plugin.cli", *arguments]
        done = subprocess.run(
            command, env=environment, cwd=tmp_path, capture_output=True, text=True, check=False
        )
        return Result(done.returncode, done.stdout, done.stderr)

    return run


@pytest.fixture
def backend():
    """Takes events at the usual route. `key` is required if set, and `answer(event)` gives the status."""

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
            server.keys.append(self.headers.get("Authorization"))
            if self.path != "/api/v1/lineage":
                status = 404
            elif server.key and server.keys[-1] != f"Bearer {server.key}":
                status = 401
            elif (status := server.answer(json.loads(body)) if body else 400) == 200:
                server.events.append(json.loads(body))
            self.send_response(status)
            self.send_header("Content-Length", "0")
            self.end_headers()

        def log_message(self, *_):
            pass

    with HTTPServer((HOST, 0), Handler) as server:
        server.key, server.keys, server.events, server.answer = None, [], [], lambda event: 200
        server.url = f"http://{HOST}:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()
