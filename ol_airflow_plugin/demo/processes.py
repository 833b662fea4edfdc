"""The demo's Airflow processes: starting them, noticing that one died, and ending them all."""

from __future__ import annotations

import contextlib
import secrets
import signal
import subprocess
import sys
import time
from collections.abc import Callable
from pathlib import Path

import psutil

from ol_airflow_plugin.demo import DemoError

# Marks what the demo started, so that it finds the sender, which detaches from its parent.
_TOKEN = "OL_AIRFLOW_DEMO"
_PATIENCE_SECONDS = 600
_GRACE_SECONDS = 5


class Processes:
    def __init__(self, home: Path, environment: dict[str, str]) -> None:
        self._home = home
        self._environment = {**environment, _TOKEN: secrets.token_hex(8)}
        self._services: dict[str, subprocess.Popen[bytes]] = {}

    def serve(self, name: str, *arguments: str) -> None:
        self._services[name] = self._start("airflow", name, *arguments)

    def run(self, *command: str, module: str = "airflow", check: bool = True) -> bool:
        process = self._start(module, *command)
        self.wait(f"`{' '.join(command)}`", lambda: process.poll() is not None)
        if check and process.returncode:
            raise self._failure(command[0], f"`{' '.join(command)}` failed")
        return process.returncode == 0

    def wait(self, what: str, condition: Callable[[], object]) -> None:
        deadline = time.monotonic() + _PATIENCE_SECONDS
        while not condition():
            for name, process in self._services.items():
                if process.poll() is not None:
                    raise self._failure(name, f"Airflow's {name} stopped")
            if time.monotonic() > deadline:
                raise DemoError(f"gave up waiting for {what}", f"The logs are in {self._home / 'logs'}.")
            time.sleep(0.2)

    def stop(self) -> None:
        # A second Ctrl-C must leave nothing behind.
        for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
            signal.signal(number, signal.SIG_IGN)
        ours: set[psutil.Process] = set()
        for end in (psutil.Process.terminate, psutil.Process.kill):
            ours |= self._ours()
            for process in ours:
                with contextlib.suppress(psutil.Error):
                    end(process)
            psutil.wait_procs(ours, _GRACE_SECONDS)

    def _ours(self) -> set[psutil.Process]:
        ours = set(psutil.Process().children(recursive=True))
        for process in psutil.process_iter():
            with contextlib.suppress(psutil.Error):
                if process.environ().get(_TOKEN) == self._environment[_TOKEN]:
                    ours.add(process)
        return ours

    def _start(self, module: str, *arguments: str) -> subprocess.Popen[bytes]:
        with self._log(arguments[0]).open("ab") as log:
            return subprocess.Popen(
                [sys.executable, "-m", module, *arguments],
                env=self._environment,
                cwd=self._home,
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                start_new_session=True,
            )

    def _log(self, name: str) -> Path:
        return self._home / f"logs/{name}.log"

    def _failure(self, name: str, message: str) -> DemoError:
        last_lines = self._log(name).read_text(errors="replace").splitlines()[-10:]
        return DemoError(f"{message}; the end of {self._log(name)}:", *last_lines)
