"""Measure what DAG-run events cost the scheduler. From the checkout: python -m benchmarks.scheduler.run"""

import json
import tempfile
from pathlib import Path

from tests.support.databases import Postgres
from tests.support.deployment import Deployment

HERE = Path(__file__).parent
PROBE = HERE.parents[1] / "tests/listener/in_scheduler.py"
HISTORY = """
INSERT INTO log (dttm, event, dag_id, task_id, run_id, map_index, try_number)
SELECT now(), 'success', 'tasks_20', 'first_' || n % 10, 'earlier_' || n / 10, -1, 1
FROM generate_series(1, 1000000) n
"""


def probe(airflow: Deployment, dag_id: str, passes: int) -> dict:
    return json.loads(airflow.cli(PROBE, dag_id, str(passes), program="python").stdout.splitlines()[-1])


def main() -> None:
    with tempfile.TemporaryDirectory() as home, Postgres() as postgres:
        postgres.execute("CREATE DATABASE airflow")
        with Deployment(Path(home), postgres.url("airflow"), [HERE / "sized_dags.py"]) as airflow:

            def row(size: int, history: str) -> None:
                airflow.run(f"tasks_{size}")
                seen = probe(airflow, f"tasks_{size}", 20)
                print(f"| {size:,} | {history} | {seen['median_ms']} ms | {seen['median_wall_ms']} ms |")

            print("| Tasks | Earlier rows in `log` | CPU | Wall time |\n|--:|--:|--:|--:|")
            for size in (20, 200, 2000):
                row(size, "none")
            airflow.rows(HISTORY)
            airflow.rows("ANALYZE log")
            row(20, "1,000,000")
            seen = probe(airflow, "tasks_20", 2500)
            print(f"\nBefore 5,000 events: {seen['before']}\nAfter: {seen['after']}")


if __name__ == "__main__":
    main()
