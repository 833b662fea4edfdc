"""A user who may read some DAGs sees a store that never held the others."""

import pytest

from tests.store.building import WAREHOUSE, dataset_ref, event, id_of, job_ref, run_id, table, task
from tests.store.looking import everything, upstream_of

OPEN = task("open.t", 1, ["shared"], [table("public", {"x": ["shared.x"]})])
SECRET = task(
    "secret.t",
    2,
    ["secret_in", "public"],
    [table("shared", {"x": ["secret_in.secret"], "secret": ["public.secret"]}, schema=["x", "secret"])],
    job_facets={"sql": {"query": "SELECT secret"}},
)
VISIBLE = [
    *task("open", 1),
    *OPEN,
    event("COMPLETE", "spark", run_id("open child"), 1500, ["public"], ["lake"], parent=id_of(OPEN)),
]
HIDDEN = [
    *task("secret", 2, parent=id_of(OPEN)),  # The open DAG triggers it.
    *SECRET,
    # The same job as the open DAG's child, and a grandchild, both later.
    event("FAIL", "spark", run_id("child"), 3000, ["secret_in"], ["secret_lake"], parent=id_of(SECRET)),
    event(
        "COMPLETE", "secret action", run_id("grandchild"), 3001, ["lake"], ["public"], parent=run_id("child")
    ),
    event("COMPLETE", "secret orphan", run_id("orphan"), 3002, ["public"], ["secret_copy"]),
]


def test_hidden_dags_leave_no_trace(store, sqlite_store):
    for one in reversed(VISIBLE + HIDDEN):
        store.add([one])
    sqlite_store.add(VISIBLE)
    view = store.view({"open"})
    assert everything(view) == everything(sqlite_store.view())
    assert "secret" not in repr(everything(view))
    assert view.search("secret") == sqlite_store.view().search("secret")
    assert (view.count_events(), view.runs(dag_id="secret"), view.events(id_of(SECRET))) == (5, [], [])
    assert view.datasets_named("secret_in") == view.runs(id_part=id_of(SECRET)) == []
    assert [
        view.run(id_of(SECRET)),
        view.run(run_id("grandchild")),
        view.dataset(WAREHOUSE, "secret_in"),
        view.column_trace(WAREHOUSE, "secret_in", "secret"),
        view.graph(dataset_ref("secret_lake")),
        view.graph(job_ref("secret.t")),
        view.dag_graph("secret"),
        view.dag_graph("secret", dag_run_id="day2"),
    ] == [None] * 8

    theirs = store.view({"secret"})
    assert {run.job.name for run in theirs.runs()} == {"secret", "secret.t", "spark", "secret action"}
    assert theirs.run(run_id("secret", 2, -1, 1)).parent is None
    assert "secret_in" in upstream_of(store.view(), "public")


def test_no_dags_is_nothing(store):
    store.add(VISIBLE + HIDDEN)
    assert "open" not in repr(everything(store.view(set())))
    assert store.view(set()).runs() == []
    with pytest.raises(TypeError):
        store.view("open")


def test_the_root_of_a_run_does_not_open_it(sqlite_store):
    child = event("COMPLETE", "spark", run_id(1), 1, ["secret"], parent=run_id("a task that has not arrived"))
    child["run"]["facets"]["parent"]["root"] = {"run": {"runId": run_id("open", 1, -1, 1)}}
    sqlite_store.add([*task("open", 1), child])
    assert [run.job.name for run in sqlite_store.view({"open"}).runs()] == ["open"]


def test_a_user_may_have_many_dags(store):
    store.add(VISIBLE)
    assert upstream_of(store.view({"open", *map(str, range(33_000))}), "public") == {"shared"}
