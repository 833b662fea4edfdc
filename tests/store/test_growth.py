"""Reads and writes must not slow down with history. SQLite's own count of steps stands in for a clock."""

import pytest
from sqlalchemy import event as listen

from ol_airflow_plugin.store import Store
from tests.store.building import WAREHOUSE, dataset_ref, id_of, job_ref, table, task


def day(number):
    steps = [task(f"d.t{n}", number, [f"t{n}"], [table(f"t{n + 1}", {"x": [f"t{n}.x"]})]) for n in range(3)]
    return [
        one for run in (task("d", number), *steps, task("d.broken", number, outcome="failed")) for one in run
    ]


WORK = {
    "run": lambda view: (view.run(id_of(task("d.t1", 2))), view.events(id_of(task("d", 2)))),
    "column": lambda view: view.column_trace(WAREHOUSE, "t1", "x"),
    "dataset": lambda view: view.dataset(WAREHOUSE, "t1", writes=3),
    "graph": lambda view: view.graph(dataset_ref("t1")),
    "dag": lambda view: (view.dag_graph("d"), view.dags(), view.overview()),
    "dag run": lambda view: view.dag_graph("d", dag_run_id="day2"),
    "task instance": lambda view: view.runs(dag_id="d", dag_run_id="day2", task_id="t1", map_index=-1),
    "latest runs": lambda view: view.runs(limit=3),
    "latest runs of a dag": lambda view: view.runs(dag_id="d", limit=3),
    "latest runs of a job": lambda view: view.runs(job=job_ref("d.t1"), limit=3),
    "search": lambda view: (view.search("t"), view.datasets_named("t1")),
}


@pytest.fixture(scope="module")
def counters(tmp_path_factory):
    def counting(store):
        steps = []
        listen.listen(
            store._database._engine,
            "checkout",
            lambda connection, *_: connection.set_progress_handler(lambda: steps.append(1), 1),
        )

        def count(work):
            steps.clear()
            assert work(store)
            return len(steps)

        return count

    folder = tmp_path_factory.mktemp("growth")
    with Store.open(folder / "short.db") as short, Store.open(folder / "long.db") as long:
        for store, days in (short, 6), (long, 120):
            store.add([one for number in range(days) for one in day(number)])
        yield counting(short), counting(long)


@pytest.mark.parametrize("dags", [None, {"d"}], ids=["everyone", "restricted"])
@pytest.mark.parametrize("name", WORK)
def test_a_read_does_not_grow(counters, name, dags):
    short, long = (count(lambda store: WORK[name](store.view(dags))) for count in counters)
    assert 0 < long <= short * 1.2


def test_a_write_does_not_grow(counters):
    short, long = (count(lambda store: [store.add([one]) for one in day(500)]) for count in counters)
    assert 0 < long <= short * 1.2
