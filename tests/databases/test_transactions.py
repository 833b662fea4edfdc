"""What is reported as written is what the database kept, with each driver that Airflow's hooks use."""

import contextlib
import gc
import importlib

import pytest
import sqlalchemy
from airflow.providers.common.sql.operators.sql import BaseSQLOperator

from tests.databases.reading import counts, flow, gaps, names
from tests.databases.running import completed, failed

pytestmark = pytest.mark.slow

FILL = "INSERT INTO totals SELECT name, id FROM customers"
NOTE = "INSERT INTO audit VALUES (1, 'x')"


@pytest.fixture(params=["psycopg", "psycopg2", "mysqlclient", "mysql-connector-python", "sqlite", "duckdb"])
def shop(request, open_shop, monkeypatch):
    driver = request.param
    if driver.startswith("psycopg"):
        module = importlib.import_module("airflow.providers.postgres.hooks.postgres")
        if driver == "psycopg" and not module.USE_PSYCOPG3:
            pytest.skip("PostgresHook uses psycopg 3 only beside SQLAlchemy 2")
        monkeypatch.setattr(module, "USE_PSYCOPG3", driver == "psycopg")
        return open_shop("postgres")
    return open_shop("mysql", client=driver) if driver.startswith("mysql") else open_shop(driver)


def hook():
    return BaseSQLOperator.get_hook("shop")


def assert_true_to_database(shop, event):
    rows = {table: shop.execute(f"SELECT count(*) FROM {table}")[0][0] for table in ("totals", "audit")}
    assert counts(event, "outputs") == {shop.prefix + table: count for table, count in rows.items() if count}
    assert gaps(event) == []


def play(steps):
    connection = hook().get_conn()
    cursor = connection if "duckdb" in type(connection).__module__ else connection.cursor()
    for step in steps:
        # Some steps are meant to fail, and some are not every database's.
        with contextlib.suppress(Exception):
            getattr(connection, step[1:])() if step.startswith(".") else cursor.execute(step)
    del connection, cursor
    gc.collect(0)


STORIES = {
    "commit": [FILL, NOTE, ".commit", ".close"],
    "rollback": [FILL, ".commit", NOTE, ".rollback", ".close"],
    "closed without commit": [FILL, ".close"],
    "explicit transaction": ["BEGIN", FILL, "ROLLBACK", "BEGIN", NOTE, "COMMIT", ".close"],
    "savepoint": ["BEGIN", FILL, "SAVEPOINT a", NOTE, "ROLLBACK TO SAVEPOINT a", ".commit", ".close"],
    "commit after an error": ["BEGIN", FILL, NOTE, NOTE, ".commit", ".close"],
    "commit after an unknown table": ["BEGIN", FILL, "DELETE FROM nowhere", ".commit", ".close"],
    "repeat, once undone": ["BEGIN", FILL, ".rollback", FILL, FILL, ".commit", ".close"],
}


@pytest.mark.parametrize("steps", STORIES.values(), ids=STORIES)
def test_writes_and_counts_equal_what_the_database_kept(shop, steps):
    end = completed(lambda: play(steps))
    assert_true_to_database(shop, end)
    assert names(end, "inputs") == [f"{shop.prefix}customers"]


def test_a_connection_left_open_keeps_only_what_was_committed(shop):
    left = []

    def work():
        left.append(connection := hook().get_conn())
        left.append(cursor := connection.cursor())
        for statement in ("BEGIN", FILL, "COMMIT", "BEGIN", NOTE):
            cursor.execute(statement)

    end = completed(work)
    for thing in reversed(left):
        thing.close()
    assert_true_to_database(shop, end)
    assert names(end, "outputs") == [f"{shop.prefix}totals"]


@pytest.mark.parametrize("autocommit", [False, True])
def test_a_failed_run_of_several_statements(shop, autocommit):
    end = failed(lambda: hook().run([FILL, NOTE, NOTE], autocommit=autocommit))
    assert_true_to_database(shop, end)
    assert names(end, "inputs") == [f"{shop.prefix}customers"]


def test_mysql_commits_at_ddl(open_shop):
    shop = open_shop("mysql")
    end = completed(lambda: play([FILL, "CREATE TABLE made (a int)", NOTE, ".rollback", ".close"]))
    assert shop.execute("SELECT (SELECT count(*) FROM totals), (SELECT count(*) FROM audit)") == [(2, 0)]
    assert counts(end, "outputs") == {f"{shop.prefix}totals": 2, f"{shop.prefix}made": None}


@pytest.mark.parametrize("first", ["DELETE FROM audit", "DROP TABLE audit"])
@pytest.mark.parametrize("autocommit", [False, True])
def test_a_mysql_script_fails_after_execute_has_returned(open_shop, first, autocommit):
    shop = open_shop("mysql")
    script = f"{first}; INSERT INTO totals SELECT name, 1 FROM customers; DELETE FROM nowhere"
    end = failed(lambda: hook().run(["UPDATE orders SET amount = 0; COMMIT", script], autocommit), "nowhere")
    assert flow(end) == ([f"{shop.prefix}customers"], [f"{shop.prefix}orders"])
    may_have_lasted = autocommit or first.startswith("DROP")
    assert gaps(end) == ["it failed part-way, so some of its writes may have lasted"] * may_have_lasted


def test_a_mysql_script_that_succeeds_is_written(open_shop):
    shop = open_shop("mysql")
    end = completed(lambda: hook().run([f"{FILL}; {NOTE}", "SELECT 1"]))
    assert flow(end) == ([f"{shop.prefix}customers"], [f"{shop.prefix}audit", f"{shop.prefix}totals"])


def test_a_column_called_created_at_is_no_ddl(open_shop):
    shop = open_shop("mysql")
    end = completed(lambda: play([f"{NOTE}; SELECT id AS created_at FROM orders", ".rollback", ".close"]))
    assert shop.execute("SELECT count(*) FROM audit") == [(0,)]
    assert flow(end) == ([f"{shop.prefix}orders"], [])


@pytest.mark.parametrize("product", ["postgres", "sqlite"])
def test_a_connection_as_context_manager(open_shop, product):
    shop = open_shop(product)

    def work():
        with hook().get_conn() as connection:
            connection.cursor().execute(FILL)
        with contextlib.suppress(KeyError), hook().get_conn() as connection:
            connection.cursor().execute(NOTE)
            raise KeyError

    end = completed(work)
    assert_true_to_database(shop, end)
    assert names(end, "outputs") == [f"{shop.prefix}totals"]


def test_psycopg_transaction_blocks(open_shop):
    import psycopg

    shop = open_shop("postgres")

    class Psycopg3Hook(type(hook())):
        def get_conn(self):
            return psycopg.connect(shop.server.url(shop.database, "postgresql"))

    def work():
        with contextlib.closing(Psycopg3Hook("shop").get_conn()) as connection, connection.transaction():
            fill = connection.transaction()(lambda: connection.execute(FILL))
            fill(), fill()
            with connection.transaction():
                connection.execute(NOTE)
                raise psycopg.Rollback

    end = completed(work)
    assert_true_to_database(shop, end)
    assert names(end, "outputs") == [f"{shop.prefix}totals"]


def test_a_script_that_rolls_itself_back(open_shop):
    shop = open_shop("postgres")
    end = completed(lambda: hook().run(f"BEGIN; {FILL}; COMMIT; BEGIN; {NOTE}; ROLLBACK;", autocommit=True))
    assert flow(end) == ([f"{shop.prefix}customers"], [f"{shop.prefix}totals"])


def test_a_script_that_fails_part_way_says_so(open_shop):
    open_shop("sqlite")
    end = failed(lambda: hook().get_conn().executescript(f"{FILL}; {NOTE}; {NOTE};"), "IntegrityError")
    assert flow(end) == (["customers"], [])
    assert gaps(end) == ["it failed part-way, so some of its writes may have lasted"]


@pytest.fixture(params=["postgres", "mysql", "sqlite", "postgres by events"])
def engine_shop(request, open_shop):
    shop = open_shop(request.param.split()[0])
    shop.engine = sqlalchemy.create_engine(shop.url)
    if "events" in request.param:
        # Pooled before the task, so of psycopg2's own class, which takes no wrappers.
        shop.engine.connect().close()
    yield shop
    shop.engine.dispose()


def test_sqlalchemy_transactions(engine_shop):
    def work():
        with engine_shop.engine.begin() as connection:
            connection.execute(sqlalchemy.text(FILL))
            with contextlib.suppress(KeyError), connection.begin_nested():
                connection.execute(sqlalchemy.text(NOTE))
                raise KeyError
        with contextlib.suppress(KeyError), engine_shop.engine.begin() as connection:
            connection.execute(sqlalchemy.text(NOTE))
            raise KeyError

    end = completed(work)
    assert_true_to_database(engine_shop, end)
    assert flow(end) == ([f"{engine_shop.prefix}customers"], [f"{engine_shop.prefix}totals"])


def test_sqlalchemy_autocommit_ends_in_a_rollback_that_undoes_nothing(engine_shop):
    def work():
        with engine_shop.engine.execution_options(isolation_level="AUTOCOMMIT").connect() as connection:
            connection.execute(sqlalchemy.text(FILL))

    end = completed(work)
    assert_true_to_database(engine_shop, end)
    assert names(end, "outputs") == [f"{engine_shop.prefix}totals"]


@pytest.mark.parametrize("engine_shop", ["postgres", "postgres by events"], indirect=True)
def test_a_commit_that_fails_writes_nothing(engine_shop):
    engine_shop.execute("ALTER TABLE totals ADD UNIQUE (name) DEFERRABLE INITIALLY DEFERRED")

    def work():
        with engine_shop.engine.begin() as connection:
            connection.execute(sqlalchemy.text(FILL))
            connection.execute(sqlalchemy.text(FILL))

    assert flow(failed(work, "IntegrityError")) == ([f"{engine_shop.prefix}customers"], [])
