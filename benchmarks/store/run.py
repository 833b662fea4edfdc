"""How the store's reads grow with its history.

Fills one store with --events events and another with a tenth of them, both through `Store.add`, then times
the same reads on each in turn. Exits with 1 if a run's page or a five-hop column trace misses its target.
"""

from __future__ import annotations

import argparse
import itertools
import json
import random
import statistics
import sys
import tempfile
import time
from collections.abc import Callable
from dataclasses import asdict
from pathlib import Path

import history

from ol_airflow_plugin.store import Store, View
from ol_airflow_plugin.store.results import Ref

BATCH = 5000
LIMIT_MS, LIMIT_RATIO = 200, 2
TARGETS = ("run page", "column trace, 5 hops")


def fill(store: Store, count: int) -> None:
    present = store.status().events
    if present >= count:
        return
    began = time.process_time()
    pending = itertools.islice(history.events(), present, count)
    done = present
    while batch := list(itertools.islice(pending, BATCH)):
        assert {receipt.status for receipt in store.add(batch)} == {"stored"}
        done += len(batch)
        print(f"\r{done:,} of {count:,} events", end="", file=sys.stderr)
    seconds = time.process_time() - began
    rate = (count - present) / seconds
    print(f"\rLoaded {count - present:,} events in {seconds:.0f} s of CPU ({rate:,.0f} a second)", flush=True)


def reads(view: View, count: int, samples: int) -> dict[str, list[Callable[[], object]]]:
    """Each sample asks for something else, drawn from the whole history."""
    chance = random.Random(1)
    places = (chance.randrange(count // 2 - 10) for _ in range(samples))
    runs = [next(r for r in view.runs(offset=place, limit=2) if r.task_id) for place in places]
    # From the fifth layer a column has five hops upstream; from the fourth, five downstream.
    tables = [history.table_name(5 - n % 2, chance.randrange(history.WIDTH)) for n in range(samples)]

    def run_page(run_id: str) -> object:
        detail = view.run(run_id)
        assert detail
        return asdict(detail), view.events(run_id)

    def trace(table: str) -> object:
        found = view.column_trace(history.NAMESPACE, table, "amount", upstream=5, downstream=5)
        assert found
        assert len(found.upstream) >= 20
        return asdict(found)

    def whole(result: object) -> object:
        assert result
        return asdict(result)

    def graph(table: str) -> object:
        return whole(view.graph(Ref("dataset", history.NAMESPACE, table), upstream=3, downstream=3))

    return {
        TARGETS[0]: [lambda r=r: run_page(r.run_id) for r in runs],
        TARGETS[1]: [lambda t=t: trace(t) for t in tables],
        "dataset page": [lambda t=t: whole(view.dataset(history.NAMESPACE, t, writes=5)) for t in tables],
        "graph, 3 hops": [lambda t=t: graph(t) for t in tables],
        "graph of a DAG run": [
            lambda r=r: whole(view.dag_graph(r.dag_id, dag_run_id=r.dag_run_id)) for r in runs
        ],
        "latest 50 runs": [lambda: [asdict(run) for run in view.runs()]] * samples,
        "search": [lambda t=t: whole(view.search(t.rpartition(".")[2])) for t in tables],
    }


def milliseconds(read: Callable[[], object], clock: Callable[[], float]) -> float:
    began = clock()
    json.dumps(read())
    return (clock() - began) * 1000


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--events", type=int, default=1_000_000, help="at least 200,000 fills every layer twice"
    )
    parser.add_argument("--samples", type=int, default=100)
    parser.add_argument(
        "--folder", type=Path, help="keep the SQLite stores here, and use them again next time"
    )
    parser.add_argument("--urls", nargs=2, metavar=("SMALL", "LARGE"), help="two PostgreSQL databases")
    parser.add_argument(
        "--restricted", action="store_true", help="read as a user with a list of allowed DAGs"
    )
    parser.add_argument("--cpu-time", action="store_true", help="for SQLite on a busy machine")
    args = parser.parse_args()
    clock = time.process_time if args.cpu_time else time.perf_counter
    sizes = args.events // 10, args.events
    dags = {f"dag{number}" for number in range(900)} if args.restricted else None

    with tempfile.TemporaryDirectory() as scratch:
        locations = args.urls or [Path(args.folder or scratch) / f"{size}.db" for size in sizes]
        for location, size in zip(locations, sizes, strict=True):
            with Store.open(location, 0, 0) as store:
                fill(store, size)
        with Store.open(locations[0], create=False) as small, Store.open(locations[1], create=False) as large:
            few, many = (
                reads(small.view(dags), sizes[0], args.samples),
                reads(large.view(dags), sizes[1], args.samples),
            )
            print(f"\n| Read | {sizes[0]:,} events | {sizes[1]:,} events | Ratio | Slowest at {sizes[1]:,} |")
            print("|---|--:|--:|--:|--:|")
            missed = []
            for name in few:
                pairs = zip(few[name], many[name], strict=True)
                before, after = zip(
                    *((milliseconds(a, clock), milliseconds(b, clock)) for a, b in pairs), strict=True
                )
                low, high = statistics.median(before), statistics.median(after)
                print(f"| {name} | {low:.1f} ms | {high:.1f} ms | {high / low:.2f} | {max(after):.0f} ms |")
                if name in TARGETS and (max(after) > LIMIT_MS or high / low > LIMIT_RATIO):
                    missed.append(name)
    print(f"\nMissed: {', '.join(missed)}" if missed else "\nBoth targets are met.")
    return 1 if missed else 0


if __name__ == "__main__":
    raise SystemExit(main())
