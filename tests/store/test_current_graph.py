import random

import pytest

from ol_airflow_plugin.store import Store, current_graph
from tests.store.building import WAREHOUSE, dataset_ref, event, id_of, job_ref, run_id, table, task
from tests.store.looking import downstream_of, everything, flows, one_version_only, sources_of, upstream_of

OLD = table("b", {"x": ["a.x"], "y": ["a.y"]}, schema=["x", "y"])
NEW = table("b", {"x": ["c.x"]}, schema=["x"])


def job(store, name="d.t"):
    return next(job for job in store.view().search(name).jobs if job.ref.name == name)


def test_a_later_successful_run_replaces_edges_links_and_schema(store):
    store.add(task("d.t", 1, ["a"], [OLD]))
    assert sources_of(store.view(), "b.y") == {"a.y>b.y"}
    store.add(task("d.t", 2, ["c"], [NEW]))
    view = store.view()
    assert (sources_of(view, "b.x"), sources_of(view, "b.y")) == ({"c.x>b.x"}, set())
    assert (upstream_of(view, "b"), downstream_of(view, "a")) == ({"c"}, set())
    assert [field.name for field in view.dataset(WAREHOUSE, "b").dataset.fields] == ["x"]
    assert flows(view.dag_graph("d", dag_run_id="day1")) == {"a>b"}


@pytest.mark.parametrize(
    ("how", "outcome", "partial"),
    [
        ({"outcome": "failed"}, "failed", False),
        ({"outcome": "skipped"}, "skipped", False),
        ({"outcome": "running"}, "running", False),
        ({"by": "server"}, "completed", False),
        ({"gap": "timed out"}, "completed", True),
    ],
)
def test_a_run_without_evidence_erases_nothing(sqlite_store, how, outcome, partial):
    sqlite_store.add(task("d.t", 1, ["a"], [OLD]) + task("d.t", 2, **how))
    assert sources_of(sqlite_store.view(), "b.y") == {"a.y>b.y"}
    assert (job(sqlite_store).outcome, job(sqlite_store).partial) == (outcome, partial)


def test_a_task_that_now_touches_nothing_loses_its_edges(sqlite_store):
    sqlite_store.add(task("d.t", 1, ["a"], [OLD]) + task("d.t", 2))
    detail = sqlite_store.view().dataset(WAREHOUSE, "b")
    assert (detail.producers, len(detail.writes)) == ((), 1)
    assert [field.name for field in detail.dataset.fields] == ["x", "y"]


def test_a_foreign_run_without_datasets_erases_nothing(sqlite_store):
    sqlite_store.add(
        [event("COMPLETE", "j", run_id(1), 1, ["a"], ["b"]), event("COMPLETE", "j", run_id(2), 2)]
    )
    assert upstream_of(sqlite_store.view(), "b") == {"a"}


def test_a_failed_run_adds_its_datasets_until_the_next_success(sqlite_store):
    sqlite_store.add(task("d.t", 1, ["a"], [OLD]) + task("d.t", 2, ["c"], [NEW], outcome="failed"))
    assert upstream_of(sqlite_store.view(), "b") == {"a", "c"}
    assert [field.type for field in sqlite_store.view().dataset(WAREHOUSE, "b").dataset.fields] == [
        "text"
    ] * 2
    sqlite_store.add(task("d.t", 3, ["a"], [OLD]))
    assert upstream_of(sqlite_store.view(), "b") == {"a"}


def test_a_cleared_task_replaces_its_earlier_try(sqlite_store):
    sqlite_store.add(task("d.t", 1, ["a"], [OLD]) + task("d.t", 1, ["c"], [NEW], attempt=2))
    assert upstream_of(sqlite_store.view(), "b") == {"c"}


def test_mapped_instances_add_up_and_keep_their_own_flows(sqlite_store):
    for index in range(3):
        sqlite_store.add(task("d.t", 1, [f"in{index}"], [f"out{index}"], index=index))
    assert flows(sqlite_store.view().graph(job_ref("d.t"))) == {"in0>out0", "in1>out1", "in2>out2"}
    assert upstream_of(sqlite_store.view(), "out1") == {"in1"}

    sqlite_store.add(task("d.t", 2, index=0, outcome="failed") + task("d.t", 2, ["in1"], ["out1"], index=1))
    assert flows(sqlite_store.view().graph(job_ref("d.t"))) == {"in0>out0", "in1>out1"}
    assert job(sqlite_store).outcome == "failed"
    sqlite_store.add(task("d.t", 2, ["new"], ["out0"], index=0, attempt=2))
    assert flows(sqlite_store.view().graph(job_ref("d.t"))) == {"new>out0", "in1>out1"}
    assert job(sqlite_store).outcome == "completed"


def test_runs_of_a_child_job_add_up_within_one_parent(sqlite_store):
    def action(number, parent):
        return event(
            "COMPLETE", "spark", run_id(number), number, [f"in{number}"], [f"out{number}"], parent=parent
        )

    sqlite_store.add([action(1, run_id("app1")), action(2, run_id("app2")), action(3, run_id("app2"))])
    assert flows(sqlite_store.view().graph(job_ref("spark"))) == {"in2>out2", "in3>out3"}


def test_only_the_latest_runs_of_a_huge_cohort_count(sqlite_store, monkeypatch):
    monkeypatch.setattr(current_graph, "MAX_COHORT", 2)
    batches = [
        event("COMPLETE", "j", run_id(n), n, [f"in{n}"], ["b"], parent=run_id("app")) for n in range(5)
    ]
    sqlite_store.add(batches)
    assert upstream_of(sqlite_store.view(), "b") == {"in3", "in4"}


def test_the_lineage_facet_says_which_input_feeds_which_output(sqlite_store):
    def entry(name, *inputs):
        sources = [{"namespace": WAREHOUSE, "name": source, "type": "DATASET"} for source in inputs]
        return {"namespace": WAREHOUSE, "name": name, "type": "DATASET", "inputs": sources}

    facets = {"lineage": {"entries": [entry("x", "a"), entry("y", "b", "x"), entry("constant")]}}
    sqlite_store.add(task("d.t", 1, ["a", "b", "check"], ["x", "y", "constant", "unsaid"], job_facets=facets))
    view = sqlite_store.view()
    assert [upstream_of(view, name) for name in ("x", "y", "constant")] == [{"a"}, {"a", "b", "x"}, set()]
    assert (downstream_of(view, "b"), downstream_of(view, "check")) == ({"y", "unsaid"}, {"unsaid"})


def test_column_lineage_says_so_too_and_an_unclaimed_input_may_feed_any_output(sqlite_store):
    outputs = [table("x", {"v": ["a.v"]}), table("y", {"v": ["b.v"]})]
    sqlite_store.add(task("d.t", 1, ["a", "b", "filter"], outputs))
    view = sqlite_store.view()
    assert (upstream_of(view, "x"), downstream_of(view, "b")) == ({"a", "filter"}, {"y"})
    assert view.graph(dataset_ref("x"), downstream=0).more_upstream == (job_ref("d.t"),)


def history(chance):
    """Runs of every kind, with retries, mapped instances, and children and grandchildren."""
    events = []

    def datasets():
        source, target = chance.sample("abcd", 2)
        column = chance.choice("xy")
        output = table(target, {column: [f"{source}.x"]}, schema=[column], rows=chance.randrange(9))
        return chance.choice([([], []), ([source], [target]), ([source], [output]), ([source], [output])])

    for day in range(3):
        events += task("d", day)
        for name, index, attempt in [("d.t", 0, 1), ("d.t", 1, 1), ("d.t", 1, 2), ("e.u", -1, 1)]:
            how = {
                "outcome": chance.choice(["completed", "completed", "failed", "skipped", "running"]),
                "by": chance.choice(["task", "task", "server"]),
                "gap": chance.choice([None, None, "why"]),
            }
            run = task(name, day, *datasets(), index=index, attempt=attempt, **how)
            events += run
            parent = id_of(run)
            for child in ("app", "action")[: chance.randrange(3)]:
                id_ = run_id(parent, child)
                for type_ in ("START", "RUNNING", chance.choice(["COMPLETE", "FAIL"])):
                    # Clocks tie, and only some events name the parent.
                    minute = day * 1440 + chance.randrange(2)
                    named = parent if type_ == "START" else None
                    events.append(event(type_, child, id_, minute, *datasets(), parent=named))
                parent = id_
    return events


def add_shuffled(store, events, chance):
    pending = chance.sample(events, len(events)) + chance.sample(events, 5)
    while pending:
        size = chance.choice([1, 1, 3, 10])
        store.add(pending[:size])
        del pending[:size]


@pytest.mark.slow
@one_version_only
@pytest.mark.parametrize("seed", range(3))
def test_the_order_of_arrival_changes_nothing(tmp_path, seed):
    chance = random.Random(seed)
    events = history(chance)
    with Store.open(tmp_path / "a.db") as ordered, Store.open(tmp_path / "b.db") as shuffled:
        ordered.add(events)
        add_shuffled(shuffled, events, chance)
        assert everything(shuffled.view()) == everything(ordered.view())
        assert everything(shuffled.view({"e"})) == everything(ordered.view({"e"}))


@pytest.mark.slow
@pytest.mark.parametrize("location", ["postgres"], indirect=True)
def test_both_databases_give_the_same_answers(store, sqlite_store):
    chance = random.Random(99)
    events = history(chance)
    sqlite_store.add(events)
    add_shuffled(store, events, chance)
    assert everything(store.view()) == everything(sqlite_store.view())
