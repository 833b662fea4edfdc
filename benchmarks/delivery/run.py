#!/usr/bin/env python3
"""Measure how a backlog drains, and what a hook costs beside it. Run it where the package is installed."""

from __future__ import annotations

import argparse
import dataclasses
import multiprocessing
import socket
import statistics
import tempfile
import time
import uuid
from pathlib import Path

from ol_airflow_plugin import delivery
from ol_airflow_plugin.config import Settings, load_settings
from ol_airflow_plugin.delivery import record, status
from ol_airflow_plugin.delivery.spool import Spool
from ol_airflow_plugin.model import ColumnLink, Dataset, Field, Lineage, RunRef, Transition
from ol_airflow_plugin.recording import Recorder

HOOKS = 200
SPACE = "postgres://warehouse:5432"
SCHEMA = tuple(Field(name, "text") for name in ("customer", "product", "total"))
LINKS = tuple(ColumnLink(field.name, SPACE, "shop.public.orders", field.name) for field in SCHEMA)
LINEAGE = Lineage(
    inputs=(Dataset(SPACE, "shop.public.orders", SCHEMA),),
    outputs=(Dataset(SPACE, "shop.public.revenue", SCHEMA, LINKS),),
    sql=("INSERT INTO revenue SELECT customer, product, total FROM orders",),
    dialect="postgres",
)
DAG_RUN = RunRef("default", "shop", str(uuid.uuid4()))


def transitions(count: int):
    for _ in range(count // 2):
        run = RunRef("default", "shop.load", str(uuid.uuid4()))
        start = Transition("START", "2026-01-01T00:00:00+00:00", run, "TASK", "3.3.2", DAG_RUN, DAG_RUN)
        yield from (start, dataclasses.replace(start, type="COMPLETE"))


def receive(listener: socket.socket, received) -> None:
    """A backend that does as little as it can, so that the sender is what is measured."""
    listener.listen()
    while True:
        connection, _ = listener.accept()
        with connection, connection.makefile("rb") as stream:
            length = 0
            for line in stream:
                if line.lower().startswith(b"content-length:"):
                    length = int(line[15:])
                elif line == b"\r\n":
                    received.value += stream.read(length).count(b'"eventType"')
                    connection.sendall(b"HTTP/1.1 204 No Content\r\n\r\n")


def hook_cost(settings: Settings) -> float:
    """The median CPU time of one `record`, in ms, while the backend refuses connections."""
    recorder, times = Recorder(settings), []
    for transition in transitions(HOOKS):
        began = time.thread_time()
        recorder.record(transition, LINEAGE)
        times.append(time.thread_time() - began)
    return 1000 * statistics.median(times)


def measure(size: int, batch: bool) -> tuple[str, ...]:
    with tempfile.TemporaryDirectory() as folder, socket.socket() as listener:
        listener.bind(("127.0.0.1", 0))
        url = f"http://127.0.0.1:{listener.getsockname()[1]}"
        settings = load_settings(url=url, spool_dir=folder, store=False, batch=batch)
        spool = Spool(settings.spool_path).open()
        received = multiprocessing.Value("q", 0, lock=False)
        backend = multiprocessing.get_context("fork").Process(target=receive, args=(listener, received))
        try:
            for transition in transitions(size):
                line = record.encode(transition=transition, lineage=LINEAGE, variables={})
                spool.write(transition.run.run_id, line)
            hook = hook_cost(settings)
            while not status.failing(status.read(spool)):
                time.sleep(0.1)
            proc = Path(f"/proc/{status.read(spool)['pid']}")
            backend.start()
            spool.wake(hurry=True)
            while not received.value:
                time.sleep(0.001)
            began, cpu_before = time.monotonic(), _cpu(proc)
            if not delivery.flush(settings, 3600) or received.value != size + HOOKS:
                raise SystemExit(f"{received.value} of {size + HOOKS} events arrived")
            seconds, cpu = time.monotonic() - began, _cpu(proc) - cpu_before
            peak = int(proc.joinpath("status").read_text().split("VmHWM:")[1].split()[0]) / 1024
        finally:
            delivery.stop_sender(settings)
            if backend.pid:
                backend.kill()
    drain = f"{seconds:.1f} s", f"{received.value / seconds:,.0f}", f"{1000 * cpu / received.value:.2f} ms"
    route = "batch" if batch else "single"
    return f"{size:,}", route, *(drain if size else ("", "", "")), f"{peak:.0f} MiB", f"{hook:.2f} ms"


def _cpu(proc: Path) -> float:
    return sum(map(int, proc.joinpath("stat").read_text().rpartition(")")[2].split()[11:13])) / 100


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sizes", type=int, nargs="+", default=(0, 10_000, 100_000), help="even numbers")
    sizes = parser.parse_args().sizes
    print(
        "| Backlog | Route | Drained in | Events a second "
        "| Sender's CPU per event | Sender's peak memory | One record |"
    )
    print("|---" * 7 + "|")
    for size, batch in [*((size, False) for size in sizes), (max(sizes), True)]:
        print(f"| {' | '.join(measure(size, batch))} |", flush=True)


if __name__ == "__main__":
    main()
