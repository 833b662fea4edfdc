"""Airflow's real hook classes for eight warehouses. Only the driver is a stand-in: nothing is connected to."""

import importlib
import sys
import types
from dataclasses import dataclass, field
from importlib.machinery import ModuleSpec
from importlib.util import find_spec

import pytest
import sqlglot
from airflow.providers.common.sql.operators.sql import SQLExecuteQueryOperator

from ol_airflow_plugin.extractors.databases.capture.journal import Origin
from ol_airflow_plugin.extractors.databases.locate import locate
from ol_airflow_plugin.testing import operator_events
from tests.databases import reading as read
from tests.databases.running import completed

if not find_spec("airflow.providers.snowflake"):
    pytest.skip("the warehouses' providers have an environment of their own", allow_module_level=True)

pytestmark = pytest.mark.slow
DRIVERS = {"redshift": "redshift_connector", "athena": "pyathena", "mssql": "pymssql", "oracle": "oracledb"}
KEYS = {"login": "etl", "password": "made-up-key"}


@dataclass
class Warehouse:
    hook: str
    connection: dict
    namespace: str
    # The database and schema of unqualified tables, as the catalog spells them, and as our names do.
    place: tuple
    prefix: str
    dialect: str
    catalog_view: str
    schema_in_sql: str = ""
    hook_params: dict = field(default_factory=dict)

    def spell(self, name):
        return name.upper() if self.dialect in ("snowflake", "oracle") else name

    @property
    def hook_class(self):
        module, _, name = self.hook.rpartition(".")
        return getattr(importlib.import_module(f"airflow.providers.{module}"), name)


WAREHOUSES = {
    "snowflake": Warehouse(
        "snowflake.hooks.snowflake.SnowflakeHook",
        {
            "conn_type": "snowflake",
            "schema": "core",
            "extra": {"account": "xy123", "region": "eu-west-1", "database": "shop"},
        },
        *(
            "snowflake://xy123.eu-west-1.aws",
            ("SHOP", "CORE"),
            "SHOP.CORE.",
            "snowflake",
            "information_schema.columns",
        ),
    ),
    "bigquery": Warehouse(
        "google.cloud.hooks.bigquery.BigQueryHook",
        {"conn_type": "gcpbigquery", "extra": {"project": "my-project", "is_anonymous": True}},
        *("bigquery", ("my-project", "core"), "my-project.core.", "bigquery", "INFORMATION_SCHEMA.COLUMNS"),
        schema_in_sql="core.",
    ),
    "redshift": Warehouse(
        "amazon.aws.hooks.redshift_sql.RedshiftSQLHook",
        {"conn_type": "redshift", "host": "dwh.abc123.eu-west-1.redshift.amazonaws.com", "schema": "shop"},
        *("redshift://dwh.eu-west-1:5439", ("shop", "public"), "shop.public.", "redshift", "svv_columns"),
    ),
    "trino": Warehouse(
        "trino.hooks.trino.TrinoHook",
        {"conn_type": "trino", "host": "Trino.invalid", "schema": "core", "extra": {"catalog": "iceberg"}},
        *(
            "trino://trino.invalid:8080",
            ("iceberg", "core"),
            "iceberg.core.",
            "trino",
            "information_schema.columns",
        ),
    ),
    "athena": Warehouse(
        "amazon.aws.hooks.athena_sql.AthenaSQLHook",
        {"conn_type": "athena", "schema": "core", "extra": {"region_name": "eu-west-1"}},
        "awsathena://athena.eu-west-1.amazonaws.com",
        *(("awsdatacatalog", "core"), "AwsDataCatalog.core.", "trino", "information_schema.columns"),
    ),
    "databricks": Warehouse(
        "databricks.hooks.databricks_sql.DatabricksSqlHook",
        {"conn_type": "databricks", "host": "https://dbc-1.invalid/"},
        *(
            "databricks://dbc-1.invalid",
            ("main", "core"),
            "main.core.",
            "databricks",
            "information_schema.columns",
        ),
        hook_params={"catalog": "main", "schema": "core"},
    ),
    "mssql": Warehouse(
        "microsoft.mssql.hooks.mssql.MsSqlHook",
        {"conn_type": "mssql", "host": "sql.invalid", "schema": "Shop"},
        *("mssql://sql.invalid:1433", ("Shop", "dbo"), "Shop.dbo.", "tsql", "INFORMATION_SCHEMA.COLUMNS"),
    ),
    "oracle": Warehouse(
        "oracle.hooks.oracle.OracleHook",
        {"conn_type": "oracle", "host": "ora.invalid", "extra": {"service_name": "orclpdb"}},
        *("oracle://ora.invalid:1521", (None, "ETL"), "orclpdb.ETL.", "oracle", "all_tab_columns"),
    ),
}


class Cursor:
    rowcount, description, query_id, sfqid = 7, None, "q-1", "q-1"

    def __init__(self, warehouse):
        self.warehouse = warehouse

    def execute(self, sql, *_, **__):
        self.rows = []
        if self.warehouse.dialect == "snowflake":
            self.description = [("number of rows inserted",)]
        if "field_number" in sql:
            # A failure here shows as a gap in the event.
            (query,) = sqlglot.parse(sql, dialect=self.warehouse.dialect)
            assert len(query.selects) in (2, 3)
            assert self.warehouse.catalog_view in sql
            spell, place = self.warehouse.spell, self.warehouse.place
            for table in ("orders", "totals"):
                assert f"'{spell(table)}'" in sql
                for position, column in ((2, "amount"), (1, "id")):
                    self.rows.append(
                        (None, None, *place, spell(table), spell(column), "int", None, None, position)
                    )

    def fetchall(self):
        return self.rows

    def close(self):
        pass

    def __enter__(self):
        return self

    def __exit__(self, *_):
        pass


class Switch:
    """Drivers' `autocommit` is an attribute in some and a method in others."""

    def __call__(self, value):
        pass


class Connection:
    autocommit_state, open, transaction = False, True, None

    def __init__(self, warehouse):
        self.warehouse, self.autocommit = warehouse, Switch()

    def cursor(self, *_, **__):
        return Cursor(self.warehouse)

    def commit(self):
        pass

    def close(self):
        pass


@pytest.fixture(params=WAREHOUSES)
def warehouse(request, connect, monkeypatch):
    chosen = WAREHOUSES[request.param]
    connect("dwh", **KEYS, **chosen.connection)
    connect("aws_default", conn_type="aws", **KEYS)
    # A driver is known by the package of its connection class.
    driver = type("Connection", (Connection,), {"__module__": DRIVERS.get(request.param, request.param)})
    monkeypatch.setattr(chosen.hook_class, "get_conn", lambda hook: driver(chosen))
    if request.param == "bigquery":
        monkeypatch.setattr(
            chosen.hook_class, "get_credentials_and_project_id", lambda hook: (None, "my-project")
        )
    return chosen


def operator_for(warehouse):
    sql = f"INSERT INTO {warehouse.schema_in_sql}totals SELECT * FROM {warehouse.schema_in_sql}orders"
    if warehouse.dialect != "databricks":
        return SQLExecuteQueryOperator(task_id="load", conn_id="dwh", sql=sql)
    from airflow.providers.databricks.operators.databricks_sql import DatabricksSqlOperator

    return DatabricksSqlOperator(task_id="load", databricks_conn_id="dwh", sql=sql, **warehouse.hook_params)


@pytest.fixture
def provider(monkeypatch):
    """As much of the official provider as the hooks' own lineage methods import."""
    package = "airflow.providers.openlineage"
    members = {
        "DatabaseInfo": types.SimpleNamespace,
        "OperatorLineage": lambda **parts: types.SimpleNamespace(
            inputs=[], outputs=[], job_facets={}, **parts
        ),
        "SQLParser": types.SimpleNamespace(create_namespace=lambda info: f"{info.scheme}://{info.authority}"),
    }
    for name in (package, f"{package}.sqlparser", f"{package}.extractors"):
        module = types.ModuleType(name)
        vars(module).update(members, __spec__=ModuleSpec(name, None))
        monkeypatch.setitem(sys.modules, name, module)


def test_names_schemas_edges_count_and_query_id(warehouse):
    end = completed(operator_for(warehouse))
    orders, totals = (warehouse.prefix + warehouse.spell(name) for name in ("orders", "totals"))
    columns = [warehouse.spell(name) for name in ("id", "amount")]
    assert read.gaps(end) == []
    assert read.flow(end) == ([orders], [totals])
    assert read.namespaces(end) == {warehouse.namespace}
    assert read.schema(end, "outputs", totals) == [(name, "int") for name in columns]
    assert read.edges(end, totals) == {f"{orders}.{name} > {name} DIRECT IDENTITY" for name in columns}
    assert read.counts(end, "outputs") == {totals: 7}
    external = end["run"]["facets"]["externalQuery"]
    assert (external["externalQueryId"], external["source"]) == ("q-1", warehouse.namespace)


def test_names_are_the_same_without_a_catalog(warehouse):
    start = operator_events(operator_for(warehouse), catalog_lookup=False)[0]
    assert read.flow(start) == tuple(
        [warehouse.prefix + warehouse.spell(name)] for name in ("orders", "totals")
    )


def test_names_equal_what_the_hook_tells_the_official_provider(warehouse, provider):
    hook = operator_for(warehouse).get_db_hook()
    theirs, ours = hook.get_openlineage_database_info(hook.get_connection("dwh")), locate(Origin(hook), {})
    assert ours.namespace == (f"{theirs.scheme}://{theirs.authority}" if theirs.authority else theirs.scheme)
    assert (ours.database or ours.prefix) == (
        theirs.database.upper() if theirs.scheme == "snowflake" else theirs.database
    )


@pytest.mark.parametrize("warehouse", ["snowflake", "databricks"], indirect=True)
def test_with_the_provider_child_query_events_are_sent_once(warehouse, provider, monkeypatch, tmp_path):
    def emit(query_ids, **_):
        with (tmp_path / "emitted").open("a") as file:
            print(*query_ids, file=file)

    module = f"airflow.providers.{warehouse.dialect}.utils.openlineage"
    monkeypatch.setattr(f"{module}.emit_openlineage_events_for_{warehouse.dialect}_queries", emit)
    end = completed(operator_for(warehouse))
    assert (tmp_path / "emitted").read_text() == "q-1\n"
    assert read.gaps(end) == []
    assert len(end["inputs"]) == len(end["outputs"]) == 1


@pytest.mark.parametrize(
    ("warehouse", "sql", "side", "namespace", "name"),
    [
        ("redshift", "COPY orders FROM 's3://lake/in/' IAM_ROLE default", "inputs", "s3://lake", "in"),
        (
            "redshift",
            "UNLOAD ('SELECT id FROM orders') TO 's3://lake/out/o_'",
            "outputs",
            "s3://lake",
            "out/o_",
        ),
        (
            "snowflake",
            "COPY INTO orders FROM @landing/day/",
            "inputs",
            WAREHOUSES["snowflake"].namespace,
            "@SHOP.CORE.LANDING/day",
        ),
        ("snowflake", "COPY INTO 'gcs://lake/out/' FROM orders", "outputs", "gs://lake", "out"),
        (
            "snowflake",
            "COPY INTO orders FROM 'azure://acme.blob.core.windows.net/lake/in?sig=x'",
            *("inputs", "wasbs://lake@acme.blob.core.windows.net", "in"),
        ),
        (
            "bigquery",
            "LOAD DATA INTO core.orders FROM FILES (format='CSV', uris=['gs://lake/a.csv'])",
            "inputs",
            "gs://lake",
            "a.csv",
        ),
    ],
    indirect=["warehouse"],
)
def test_files(warehouse, sql, side, namespace, name):
    start = operator_events(
        SQLExecuteQueryOperator(task_id="t", conn_id="dwh", sql=sql), catalog_lookup=False
    )[0]
    assert [(it["namespace"], it["name"]) for it in start[side]] == [(namespace, name)]
    assert read.facet(start, side, name, "datasetType")["datasetType"] == "FILE"


@pytest.mark.parametrize("warehouse", ["bigquery"], indirect=True)
def test_bigquery_data_frames_use_no_connection_and_are_still_seen(warehouse, monkeypatch):
    monkeypatch.setattr("airflow.providers.google.cloud.hooks.bigquery.read_gbq", lambda *_, **__: None)
    end = completed(
        lambda: warehouse.hook_class(gcp_conn_id="dwh").get_df("SELECT * FROM core.orders"),
        catalog_lookup=False,
    )
    assert read.flow(end) == (["my-project.core.orders"], [])


@pytest.mark.parametrize("warehouse", ["bigquery"], indirect=True)
@pytest.mark.parametrize(
    "query",
    [
        {"query": "INSERT INTO core.totals SELECT * FROM core.orders"},
        {
            "query": "SELECT amount, id FROM core.orders",
            "destinationTable": {"datasetId": "core", "tableId": "totals$2026"},
        },
    ],
)
def test_bigquery_jobs(warehouse, monkeypatch, query):
    def insert_job(hook, configuration):
        return types.SimpleNamespace(job_id="job-1", num_dml_affected_rows=4)

    monkeypatch.setattr(warehouse.hook_class, "insert_job", insert_job)
    end = completed(
        lambda: warehouse.hook_class(gcp_conn_id="dwh").insert_job(configuration={"query": query})
    )
    orders, totals = "my-project.core.orders", "my-project.core.totals"
    assert read.edges(end, totals) == {
        f"{orders}.{name} > {name} DIRECT IDENTITY" for name in ("id", "amount")
    }
    assert read.counts(end, "outputs") == {totals: 4}
    assert end["run"]["facets"]["externalQuery"]["externalQueryId"] == "job-1"


def test_bigquerys_own_cursor_keeps_its_parameters_out(connect, monkeypatch):
    from airflow.providers.google.cloud.hooks import bigquery

    job = types.SimpleNamespace(job_id="job-1", location="EU", num_dml_affected_rows=1)
    connect("dwh", **WAREHOUSES["bigquery"].connection)
    monkeypatch.setattr(bigquery, "build", lambda *_, **__: None)
    monkeypatch.setattr(bigquery.BigQueryCursor, "_get_query_result", lambda cursor: {})
    monkeypatch.setattr(bigquery.BigQueryHook, "_authorize", lambda hook: None)
    monkeypatch.setattr(
        bigquery.BigQueryHook, "get_credentials_and_project_id", lambda hook: (None, "my-project")
    )
    monkeypatch.setattr(bigquery.BigQueryHook, "insert_job", lambda hook, **_: job)
    sql = "DELETE FROM core.orders WHERE note = %(note)s"

    def work():
        bigquery.BigQueryHook(gcp_conn_id="dwh").get_conn().cursor().execute(sql, {"note": "private"})

    end = completed(work, catalog_lookup=False)
    assert read.names(end, "outputs") == ["my-project.core.orders"]
    assert read.sql(end) == sql
