#!/usr/bin/env python3
"""Measure what this plugin and apache-airflow-providers-openlineage add to an Airflow 3 task. Linux only.

One deployment runs the same DAGs with no plugin, with the provider and with this checkout. Only
the scheduler, and with it the workers, restarts between arms. docs/performance.md has the method.
"""

from __future__ import annotations

import argparse
import json
import os
import shutil
import signal
import statistics
import sys
import tempfile
import time
from collections import defaultdict
from pathlib import Path

import environment
from cluster import Cluster, Json
from sink import FAULTS

ARMS = ("none", "provider", "ours")
PARTS = ("warm", "cold", "host", "faults")
FAULT_TASKS = 4
FAULT_SECONDS = {"latency": 0.0, "http503": 30.0}
DEFAULT_FAULT_SECONDS = 10.0
GRACE_SECONDS = 15.0


class Benchmark:
    def __init__(self, cluster: Cluster, args: argparse.Namespace) -> None:
        self.cluster, self.args = cluster, args
        # By arm and by measurement.
        self.samples: dict[str, dict[str, list[Json]]] = {arm: defaultdict(list) for arm in ARMS}
        self.host: dict[str, float] = {}
        self.delivered: dict[str, dict[str, int]] = {arm: {} for arm in ARMS}
        cluster.add_dag("warmup", "sql", 2, 2)
        cluster.add_dag("followup", "noop", 1, 1)
        cluster.add_dag("host", "noop", args.host_tasks, 2)
        for workload in ("noop", "sql", "wide"):
            cluster.add_dag(workload, workload, args.tasks, 1)
        for fault in ("healthy", *FAULTS):
            cluster.add_dag(fault, "noop", FAULT_TASKS, 2)

    def measure(self) -> None:
        parts, arms = self.args.parts, self.args.arms
        for round_ in range(self.args.rounds):
            # Every other round goes backwards, so that a drift of the machine favours no arm.
            for arm in arms[:: -1 if round_ % 2 else 1]:
                if "warm" in parts:
                    self.workloads(arm, "", ("noop", "sql", "wide"))
                if "cold" in parts:
                    self.workloads(arm, " cold", ("noop", "sql"))
        for arm in arms:
            if "host" in parts:
                self.whole_host(arm)
            if "faults" in parts and arm != "none":
                self.faults(arm)

    def scheduler(self, arm: str, what: str, cold: bool = False):
        print(f"{arm}: {what} (load {os.getloadavg()[0]:.1f})", file=sys.stderr, flush=True)
        env = {"PYTHONPATH": str(self.args.work_dir / arm)}
        return self.cluster.scheduler(
            env | ({"AIRFLOW__SCHEDULER__MP_START_METHOD": "spawn"} if cold else {})
        )

    def run_dag(self, arm: str, dag_id: str, tasks: int) -> list[Json]:
        """A run against a healthy backend. It counts only if every task succeeds and every event arrives."""
        self.cluster.sink.events.clear()
        samples = self.cluster.run_dag(dag_id, tasks)
        expected = 0 if arm == "none" else 2 * tasks + 2
        self.cluster.sink.wait_for(dag_id, expected, 60)
        arrived = self.cluster.sink.delivered(dag_id)
        if arrived != expected or any(sample["state"] != "success" for sample in samples):
            sys.exit(
                f"{arm}, {dag_id}: a task failed, or {arrived} of {expected} events came: {self.cluster.home}"
            )
        return samples

    def workloads(self, arm: str, suffix: str, dag_ids: tuple[str, ...]) -> None:
        with self.scheduler(arm, f"tasks{suffix}", cold=bool(suffix)):
            self.run_dag(arm, "warmup", 2)
            for dag_id in dag_ids:
                self.samples[arm][dag_id + suffix] += self.run_dag(arm, dag_id, self.args.tasks)

    def whole_host(self, arm: str) -> None:
        with self.scheduler(arm, "the whole host"):
            self.run_dag(arm, "warmup", 2)
            before = self.cluster.host_cpu()
            self.run_dag(arm, "host", self.args.host_tasks)
            self.host[arm] = 1000 * (self.cluster.host_cpu() - before) / self.args.host_tasks

    def faults(self, arm: str) -> None:
        sink = self.cluster.sink
        with self.scheduler(arm, "faults"):
            self.run_dag(arm, "warmup", 2)
            self.samples[arm]["healthy"] = self.run_dag(arm, "healthy", FAULT_TASKS)
            for fault in FAULTS:
                began, sink.mode = time.monotonic(), fault
                self.samples[arm][fault] = self.cluster.run_dag(fault, FAULT_TASKS)
                time.sleep(max(0, began + FAULT_SECONDS.get(fault, DEFAULT_FAULT_SECONDS) - time.monotonic()))
                sink.mode = "healthy"
                self.cluster.run_dag("followup", 1)
                sink.wait_for(fault, 2 * FAULT_TASKS + 2, GRACE_SECONDS)
                self.delivered[arm][fault] = sink.delivered(fault)

    def median(self, arm: str, name: str, key: str) -> float | None:
        samples = self.samples[arm].get(name)
        return statistics.median(sample[key] for sample in samples) if samples else None

    def table(self) -> str:
        rows = [("Added per task", "Provider", "Ours", "Ratio", "Target"), ("---",) * 5]

        def added(label: str, figures: dict[str, float | None], target: str) -> None:
            base = figures.get("none")
            if base is not None:
                theirs, ours = (None if figures.get(arm) is None else figures[arm] - base for arm in ARMS[1:])
                ratio = f"{ours / theirs:.2f}x" if theirs and ours is not None else ""
                rows.append((label, _ms(theirs), _ms(ours), ratio, target))

        for name, label, target in (
            ("noop", "CPU, no-op task", "0.1x"),
            ("noop cold", "CPU, no-op task, cold", "0.05x"),
            ("sql", "CPU, SQL task", "0.25x"),
            ("sql cold", "CPU, SQL task, cold", "0.4x"),
        ):
            added(label, {arm: self.median(arm, name, "cpu") for arm in ARMS}, target)
        added(
            f"CPU of the whole host, sender included, over {self.args.host_tasks} tasks",
            dict(self.host),
            "0.5x",
        )
        for name, label, target in (
            ("noop", "Time inside the hooks, no-op task", "3 ms"),
            ("wide", "The same in a DAG of 1,000 tasks", "the same"),
        ):
            if (hooks := self.median("ours", name, "hooks")) is not None:
                rows.append((label, "", _ms(hooks), "", target))
        if "faults" in self.args.parts:
            for fault in ("healthy", *FAULTS):
                slots = (_ms(self.median(arm, fault, "slot")) for arm in ARMS[1:])
                rows.append(
                    (f"Slot time, backend {fault}", *slots, "", "" if fault == "healthy" else "as healthy")
                )
            total = len(FAULTS) * (2 * FAULT_TASKS + 2)
            counts = (self.delivered[arm] for arm in ARMS[1:])
            arrived = (f"{sum(count.values())} of {total}" if count else "" for count in counts)
            rows.append(("Events delivered after those faults", *arrived, "", "all"))
        return "\n".join(f"| {' | '.join(row)} |" for row in rows)


def _ms(value: float | None) -> str:
    return "" if value is None else f"{value:,.{1 if abs(value) < 20 else 0}f} ms"


def find_postgres() -> Path | None:
    debian = sorted(Path("/usr/lib/postgresql").glob("*/bin/initdb"))
    initdb = shutil.which("initdb") or (debian[-1] if debian else None)
    return Path(initdb).resolve().parent if initdb else None


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("--parts", nargs="+", choices=PARTS, default=PARTS)
    add("--arms", nargs="+", choices=ARMS, default=ARMS)
    add("--rounds", type=int, default=2, help="how often each arm runs the warm and the cold tasks")
    add("--tasks", type=int, default=8, help="tasks per workload and round, one at a time")
    add("--host-tasks", type=int, default=100, help="no-op tasks for the whole host's figure")
    kept = Path(tempfile.gettempdir(), f"ol-overhead-env-{os.getuid()}")
    add("--work-dir", type=lambda path: Path(path).absolute(), default=kept, help="keeps the environment")
    add("--pg-bin", type=Path, default=find_postgres(), required=not find_postgres())
    add("--json", type=Path, help="write every sample here")
    args = parser.parse_args()
    signal.signal(signal.SIGTERM, lambda *_: sys.exit("stopped"))

    began = time.monotonic()
    cluster = Cluster(environment.build(args.work_dir), args.pg_bin)
    benchmark = Benchmark(cluster, args)
    try:
        with cluster.running():
            benchmark.measure()
        shutil.rmtree(cluster.home, ignore_errors=True)
    finally:
        if args.json:
            raw = {"samples": benchmark.samples, "host": benchmark.host, "delivered": benchmark.delivered}
            args.json.write_text(json.dumps(raw, indent=1) + "\n")
        print(f"{benchmark.table()}\n\nIt took {time.monotonic() - began:.0f} s.")


if __name__ == "__main__":
    main()
