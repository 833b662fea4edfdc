"""The explorer inside a real Airflow that has a path prefix, logins and permissions per DAG."""

import json
from pathlib import Path
from urllib.parse import quote

import pytest

from ol_airflow_plugin.store import Store
from tests.explorer import sample
from tests.explorer.browsing import Screen, query
from tests.support.deployment import AIRFLOW_VERSION

if AIRFLOW_VERSION < (3, 3):
    pytest.skip("these tests drive Airflow 3.3's own pages", allow_module_level=True)

from playwright.sync_api import expect

PASSWORDS = {"admin": "made-up-1", "analyst": "made-up-2", "guest": "made-up-3"}
RUN_ID = "manual__2026-01-01T00:00:00+00:00"
TABLE = "<img src=x onerror=f()>"
ROUTES = ["", "static/main.js", "nothing", "docs", "openapi.json"] + [
    f"api/{name}" for name in ("graph", "neighbours", "trace", "details", "events", "search")
]


@pytest.fixture(scope="module")
def airflow(deployment, postgres, browser, tmp_path_factory):
    folder = tmp_path_factory.mktemp("explorer")
    (folder / "passwords.json").write_text(json.dumps(PASSWORDS))
    postgres.execute("CREATE TABLE payments (amount integer)")
    airflow = deployment(
        [Path(__file__).with_name("dags")],
        env={
            "OPENLINEAGE_STORE_URL": str(folder / "store.db"),
            "AIRFLOW_CONN_WAREHOUSE": postgres.url("postgres", "postgres"),
            "AIRFLOW__CORE__AUTH_MANAGER": "per_dag_auth.PerDagAuthManager",
            "AIRFLOW__CORE__SIMPLE_AUTH_MANAGER_ALL_ADMINS": "False",
            "AIRFLOW__CORE__SIMPLE_AUTH_MANAGER_USERS": "admin:admin,analyst:viewer,guest:viewer",
            "AIRFLOW__CORE__SIMPLE_AUTH_MANAGER_PASSWORDS_FILE": str(folder / "passwords.json"),
        },
    )
    airflow.url += "/team/airflow"
    airflow.env["AIRFLOW__API__BASE_URL"] = airflow.url
    airflow.env["AIRFLOW__CORE__EXECUTION_API_SERVER_URL"] = f"{airflow.url}/execution/"
    with Store.open(folder / "store.db") as store, airflow, browser.new_context() as context:
        store.add(sample.events())
        airflow.wait("the DAGs", lambda: len(airflow.rows("SELECT DISTINCT dag_id FROM serialized_dag")) == 4)
        log_in(context, airflow, "admin")
        body = {"dag_run_id": RUN_ID, "logical_date": None}
        assert context.request.post(f"{airflow.url}/api/v2/dags/live/dagRuns", data=body, timeout=0).ok
        airflow.wait("the run", lambda: len(store.view().runs(dag_id="live", outcome="completed")) == 2)
        yield airflow


def log_in(context, airflow, user):
    credentials = {"username": user, "password": PASSWORDS[user]}
    token = context.request.post(f"{airflow.url}/auth/token", data=credentials, timeout=0).json()[
        "access_token"
    ]
    context.add_cookies([{"name": "_token", "value": token, "url": f"{airflow.url}/", "httpOnly": True}])


def framed(page):
    return Screen(page.frame_locator("iframe[title=Lineage]"))


def statuses(page, airflow):
    return {page.request.get(f"{airflow.url}/openlineage/{route}").status for route in ROUTES}


def test_every_route_needs_a_login_and_the_permission_to_read_tasks(page, airflow):
    assert statuses(page, airflow) == {401}
    page.goto(f"{airflow.url}/openlineage/")
    expect(page.locator("body")).to_contain_text("Log in to Airflow")
    log_in(page.context, airflow, "guest")
    assert statuses(page, airflow) == {403}


def test_a_lapsed_login_is_explained(page, airflow):
    log_in(page.context, airflow, "admin")
    page.goto(f"{airflow.url}/openlineage/")
    screen = Screen(page).settle()
    page.context.clear_cookies()
    page.get_by_role("button", name="Refresh").click()
    expect(screen.notice).to_contain_text("Log in to Airflow")


def test_a_dag_is_hidden_from_a_user_without_access(page, airflow):
    address = f"{airflow.url}/openlineage/?{query(sample.dataset('shop.mart.revenue', column='total'))}"
    screen = Screen(page)
    log_in(page.context, airflow, "admin")
    page.goto(address)
    assert "hr.salaries.bonus" in screen.lit_columns()

    log_in(page.context, airflow, "analyst")
    page.goto(address)
    assert "shop.mart.forecast.expected" in screen.lit_columns()
    assert [secret for secret in sample.SECRETS if secret in page.content()] == []
    screen.search.fill("salaries")
    expect(page.get_by_role("listbox")).to_contain_text("No dataset, column or job")
    run = sample.run_of("payroll.pay", 2)
    assert (
        page.request.get(f"{airflow.url}/openlineage/api/events?run={run}&dag=shop&dag_id=shop").status == 404
    )
    page.goto(f"{airflow.url}/openlineage/?run={run}")
    expect(screen.notice).to_contain_text("or you may not read it")


def test_the_lineage_page_follows_airflows_theme_and_address(page, airflow):
    page.emulate_media(color_scheme="dark")
    page.goto(airflow.url + "/")
    page.locator("input[name=username]").fill("analyst")
    page.locator("input[name=password]").fill(PASSWORDS["analyst"])
    page.keyboard.press("Enter")
    page.get_by_role("link", name="Lineage").click()
    screen = framed(page)
    expect(screen.root.locator("html")).to_have_attribute("data-theme", "dark")
    page.evaluate("document.documentElement.classList.replace('dark', 'light')")
    expect(screen.root.locator("html")).to_have_attribute("data-theme", "light")

    screen.section("DAGs").get_by_role("link", name="planning").click()
    page.wait_for_url("**/plugin/openlineage/**?dag=planning")
    screen.node("revenue").click()
    page.wait_for_url("**/*dataset=shop.mart.revenue")
    page.evaluate("history.back()")
    page.wait_for_url("**/*?dag=planning")
    expect(screen.panel.get_by_role("heading", level=1)).to_have_text("planning")
    page.reload()
    assert screen.names(".job") == ["forecast", "score"]


def test_a_real_run_has_tabs_and_a_link(page, airflow):
    log_in(page.context, airflow, "analyst")
    screen = framed(page)
    dag_run = f"{airflow.url}/dags/live/runs/{quote(RUN_ID)}"
    for address, kind in [
        (f"{airflow.url}/dags/live", "DAG · latest run"),
        (f"{airflow.url}/dags/live/tasks/build", "Task · latest run"),
        (dag_run, "DAG run"),
        (f"{dag_run}/tasks/build", "Task run"),
    ]:
        page.goto(address)
        page.locator("a[href*='/plugin/openlineage_']").click()
        expect(screen.panel.locator(".eyebrow")).to_have_text(kind)
        expect(screen.fact("DAG run")).to_have_text(RUN_ID)

    screen.section("Wrote").get_by_role("link").click()
    expect(screen.panel.get_by_role("heading", level=1)).to_contain_text(TABLE)
    screen.section("Columns").get_by_role("link", name="total").click()
    expect(screen.banner).to_contain_text("2 columns in 2 datasets")
    assert screen.lit_columns() == [f"postgres.public.{TABLE}.total", "postgres.public.payments.amount"]
    assert screen.root.locator("img").count() == 0

    page.locator("a[href$='/build/details']").click()
    page.goto(page.get_by_role("link", name="Open in explorer").evaluate("link => link.href"))
    started = next(event for event in airflow.receiver.events if event["job"]["name"] == "live.build")
    expect(Screen(page).fact("Run id")).to_have_text(started["run"]["runId"])
