import pytest

from ol_airflow_plugin.store import view as view_module
from ol_airflow_plugin.store.results import Gap, Ref
from tests.store.building import WAREHOUSE, dataset_ref, event, id_of, job_ref, run_id, table, task
from tests.store.looking import flows, links, names

STAGE = task(
    "shop.stage", 1, ["raw"], [table("stg", {"v": ["raw.v"]}, schema=["v", "w"], filters=["raw.ok"], rows=5)]
)
MART = task("shop.mart", 1, ["stg"], [table("mart", {"total": ["stg.v"]})], gap="no catalog")
REPORT = task("bi.report", 1, ["mart"], ["report"], outcome="failed", error="boom")
SPARK = event("COMPLETE", "spark", run_id("spark"), 1460, ["mart"], ["lake"], parent=id_of(MART))


@pytest.fixture
def view(sqlite_store):
    sqlite_store.add([*task("shop", 1), *STAGE, *MART, *REPORT, SPARK])
    return sqlite_store.view()


def test_a_graph_reaches_as_far_as_asked_and_marks_where_it_goes_on(view):
    graph = view.graph(dataset_ref("stg"), upstream=0, downstream=1)
    assert (names(graph.jobs), names(graph.datasets)) == (["shop.mart"], ["mart", "stg"])
    assert (graph.more_upstream, graph.more_downstream) == ((dataset_ref("stg"),), (dataset_ref("mart"),))
    assert not graph.truncated
    whole = view.graph(dataset_ref("stg"))
    assert flows(whole) == {"raw>stg", "stg>mart", "mart>report", "mart>lake"}
    assert {job.ref.name: (job.outcome, job.partial) for job in whole.jobs} == {
        "shop.stage": ("completed", False),
        "shop.mart": ("completed", True),
        "bi.report": ("failed", False),
        "spark": ("completed", False),
    }
    assert (
        view.graph(dataset_ref("absent")) is view.graph(job_ref("absent")) is view.dag_graph("absent") is None
    )


def test_a_graph_stays_within_its_limit(sqlite_store):
    sqlite_store.add([one for n in range(30) for one in task(f"d.t{n}", 1, ["hub"], [f"out{n}"])])
    view = sqlite_store.view()
    for graph in (
        view.graph(dataset_ref("hub"), limit=11),
        view.dag_graph("d", limit=11),
        view.overview(limit=11),
    ):
        nodes = {node.ref for node in (*graph.jobs, *graph.datasets)}
        assert graph.truncated
        assert len(nodes) <= 11
        assert graph.edges
        assert {end for edge in graph.edges for end in (edge.source, edge.target)} <= nodes


def test_a_dag_and_a_task_include_their_child_jobs(view):
    assert [ref.name for ref in view.dag_graph("shop").focus] == ["shop.mart", "shop.stage", "spark"]
    assert view.graph(job_ref("shop")) == view.dag_graph("shop", upstream=2, downstream=2)
    instance = view.dag_graph(
        "shop", dag_run_id="day1", task_id="mart", map_index=-1, upstream=0, downstream=0
    )
    assert flows(instance) == {"stg>mart", "mart>lake"}
    assert [job.ref.name for job in view.dags()] == ["shop"]


def test_the_graph_of_a_dag_run_shows_how_it_went_then(sqlite_store):
    sqlite_store.add(task("d.t", 1, ["a"], ["b"], outcome="failed") + task("d.t", 2, ["c"], ["b"]))
    graph = sqlite_store.view().dag_graph("d", dag_run_id="day1")
    assert (flows(graph), graph.jobs[0].outcome) == ({"a>b"}, "failed")


def test_a_column_is_followed_both_ways(view):
    trace = view.column_trace(WAREHOUSE, "stg", "v")
    assert links(trace.upstream) == {"raw.v>stg.v", "raw.ok>stg.None"}
    assert links(trace.downstream) == {"stg.v>mart.total"}
    assert {(blind.column.column, blind.job.name) for blind in trace.untraced} == {
        ("total", "bi.report"),
        ("total", "spark"),
    }
    assert not trace.truncated
    assert links(view.column_trace(WAREHOUSE, "raw", "ok").downstream) == {"raw.ok>stg.None"}
    short = view.column_trace(WAREHOUSE, "raw", "v", downstream=1)
    assert (links(short.downstream), short.truncated) == ({"raw.v>stg.v"}, True)
    assert view.column_trace(WAREHOUSE, "raw", "v", limit=1).truncated


def test_cycles_end(sqlite_store):
    there, back = table("b", {"x": ["a.x", "b.x"]}), table("a", {"x": ["b.x"]})
    own_parents = [event("START", "j", run_id(n), 1, parent=run_id(1 - n)) for n in (0, 1)]
    sqlite_store.add(task("d.t", 1, [], [there]) + task("d.u", 1, [], [back]) + own_parents)
    trace = sqlite_store.view().column_trace(WAREHOUSE, "a", "x")
    assert links(trace.upstream) == links(trace.downstream) == {"a.x>b.x", "b.x>b.x", "b.x>a.x"}
    assert flows(sqlite_store.view().graph(dataset_ref("a"), upstream=100)) == {"a>b", "b>b", "b>a"}


def test_a_dataset_has_its_schema_users_and_recent_writes(sqlite_store, view):
    sqlite_store.add(task("shop.stage", 2, ["raw"], [table("stg", schema=["v", "z"], rows=7)]))
    detail = view.dataset(WAREHOUSE, "stg")
    assert [field.name for field in detail.dataset.fields] == ["v", "z"]
    assert (names(detail.producers), names(detail.consumers)) == (["shop.stage"], ["shop.mart"])
    assert [(write.run.dag_run_id, write.use.row_count) for write in detail.writes] == [
        ("day2", 7),
        ("day1", 5),
    ]


def test_a_run_has_its_facts_family_and_gaps(view):
    detail = view.run(id_of(MART))
    assert (detail.parent.job.name, [child.job.name for child in detail.children]) == ("shop", ["spark"])
    assert detail.gaps == (Gap("extractor", "no catalog"),)
    assert (detail.run.trigger, detail.run.try_number) == ("schedule", 1)
    failed = view.run(id_of(REPORT))
    assert (failed.run.error, failed.stack_trace, failed.parent) == ("boom", "Traceback:\n  here", None)


def test_a_long_run_shows_its_first_and_latest_events(sqlite_store):
    ticks = [event("RUNNING" if minute else "START", "j", run_id(1), minute) for minute in range(9)]
    sqlite_store.add(ticks)
    assert sqlite_store.view().events(run_id(1), limit=3) == [ticks[0], *ticks[-2:]]


def test_runs_are_found_by_their_place(view):
    def found(**filters):
        return {run.job.name for run in view.runs(**filters)}

    assert found(dag_id="shop", dag_run_id="day1") == {"shop", "shop.stage", "shop.mart", "spark"}
    assert found(dag_id="shop", task_id="mart", map_index=-1) == {"shop.mart", "spark"}
    assert found(outcome="failed") == found(job=job_ref("bi.report")) == {"bi.report"}
    assert found(id_part=id_of(STAGE)[-8:]) == found(id_part=id_of(STAGE)[:8]) == {"shop.stage"}
    assert found(limit=1) == {"spark"}


def test_search_puts_names_before_namespaces(view):
    assert view.search("ST").datasets[0] == dataset_ref("stg")  # Each namespace holds "postgres".
    assert names(view.search("shop mart").jobs) == ["shop.mart"]
    assert [(ref.name, ref.column) for ref in view.search("tot").columns] == [("mart", "total")]
    assert view.search(limit=1).truncated


def test_a_dataset_is_found_by_the_end_of_its_name(store):
    file = {"namespace": "s3://bucket", "name": "/in/orders"}
    store.add(task("d.t", 1, ["db.public.Orders", "db.public.back_orders", file]))
    named, table_ref, file_ref = (
        store.view().datasets_named,
        dataset_ref("db.public.Orders"),
        Ref("dataset", **file),
    )
    assert named("orders") == [table_ref, file_ref]
    assert named(f"{WAREHOUSE}/db.public.orders") == [table_ref]
    assert named("s3://bucket/in/orders") == named("/in/orders") == [file_ref]


def test_all_events_come_in_order_across_pages(store, monkeypatch):
    monkeypatch.setattr(view_module, "_EXPORT_PAGE", 2)
    runs = sorted((task(f"d.t{n}", 1) for n in range(5)), key=id_of)  # They start at the same instant.
    events = [one for run in runs for one in run]
    store.add(events[::-1] + task("other.t", 0))
    assert list(store.view().all_events(dag_id="d")) == events
    assert store.view().count_events(dag_id="d") == 10
