"""Waiting for, measuring and ending the benchmark's own processes. Linux only."""

from __future__ import annotations

import contextlib
import os
import signal
import time
from collections.abc import Callable
from pathlib import Path


def wait_until(condition: Callable[[], object], seconds: float, step: float = 0.25) -> bool:
    """Poll until the condition holds; return False if it never does."""
    deadline = time.monotonic() + seconds
    while not condition():
        if time.monotonic() > deadline:
            return False
        time.sleep(step)
    return True


def require(condition: Callable[[], object], seconds: float, what: str) -> None:
    if not wait_until(condition, seconds):
        raise RuntimeError(f"gave up after {seconds:.0f} s waiting for {what}")


def process_tree(roots: set[int]) -> dict[int, tuple[int, float]]:
    """Parent and CPU seconds (with reaped children) of the roots and their descendants."""
    table: dict[int, tuple[int, float]] = {}
    for stat in Path("/proc").glob("[0-9]*/stat"):
        with contextlib.suppress(OSError, IndexError):
            fields = stat.read_text().rpartition(")")[2].split()
            ticks = sum(map(int, fields[11:15]))
            table[int(stat.parent.name)] = int(fields[1]), ticks / os.sysconf("SC_CLK_TCK")
    found = roots & table.keys()
    while more := {pid for pid, (parent, _) in table.items() if parent in found} - found:
        found |= more
    return {pid: table[pid] for pid in found}


def terminate(roots: set[int]) -> None:
    """End our own child processes and their descendants."""
    pids = set(process_tree(roots))
    for signum, seconds in ((signal.SIGTERM, 5), (signal.SIGKILL, 2)):
        for pid in pids:
            with contextlib.suppress(ProcessLookupError):
                os.kill(pid, signum)
        deadline = time.monotonic() + seconds
        while pids and time.monotonic() < deadline:
            time.sleep(0.1)
            for pid in pids:
                with contextlib.suppress(ChildProcessError):
                    os.waitpid(pid, os.WNOHANG)
            pids = set(process_tree(pids))
