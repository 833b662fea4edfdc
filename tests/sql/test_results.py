"""What a result says besides tables and DIRECT edges."""

from __future__ import annotations

import pickle
import subprocess
import sys

import pytest

from ol_airflow_plugin.sql import Table, analyze


def steps(expression: str, dialect: str = "postgres") -> set[tuple[str, str, bool]]:
    result = analyze(f"CREATE TABLE t AS SELECT {expression} AS x FROM s", dialect=dialect)
    assert not result.gaps
    direct = {"IDENTITY", "TRANSFORMATION", "AGGREGATION"}
    assert all((edge.type == "DIRECT") == (edge.subtype in direct) for edge in result.column_edges)
    return {(edge.source.name, edge.subtype, edge.masking) for edge in result.column_edges}


@pytest.mark.parametrize(
    ("expression", "expected"),
    [
        ("(a)", {("a", "IDENTITY", False)}),
        ("a::text", {("a", "TRANSFORMATION", False)}),
        ("round(sum(a) / 2)", {("a", "AGGREGATION", False)}),
        ("md5(lower(a))", {("a", "TRANSFORMATION", True)}),
        ("encode(sha256(a), 'hex') || b", {("a", "TRANSFORMATION", True), ("b", "TRANSFORMATION", False)}),
        ("count(DISTINCT a)", {("a", "AGGREGATION", True)}),
        ("count(*)", set()),
        ("CASE WHEN md5(a) > '' THEN b END", {("a", "CONDITIONAL", False), ("b", "TRANSFORMATION", False)}),
        ("sum(a) FILTER (WHERE b)", {("a", "AGGREGATION", False), ("b", "CONDITIONAL", False)}),
        ("lag(a) OVER (PARTITION BY b)", {("a", "TRANSFORMATION", False), ("b", "WINDOW", False)}),
        ("array_agg(a ORDER BY b)", {("a", "AGGREGATION", False), ("b", "SORT", False)}),
        ("(SELECT u.a FROM u WHERE s.b)", {("a", "IDENTITY", False), ("b", "FILTER", False)}),
    ],
)
def test_subtypes_and_masking(expression, expected):
    assert steps(expression) == expected


@pytest.mark.parametrize(
    ("dialect", "function"),
    [("bigquery", "FARM_FINGERPRINT"), ("clickhouse", "sipHash64"), ("duckdb", "hash"), ("mysql", "SHA1")],
)
def test_each_dialects_hashes_mask(dialect, function):
    assert steps(f"{function}(a)", dialect) == {("a", "TRANSFORMATION", True)}


def test_a_step_survives_ctes_and_temporary_tables():
    sql = """CREATE TEMP TABLE x AS WITH c AS (SELECT count(a) AS n FROM s) SELECT n + 1 AS m FROM c;
             CREATE TABLE t AS SELECT m FROM x"""
    (edge,) = analyze(sql, dialect="postgres").column_edges
    assert (str(edge.source), str(edge.target), edge.subtype, edge.masking) == (
        "s.a",
        "t.m",
        "AGGREGATION",
        True,
    )


def test_influences_on_the_whole_table():
    sql = """CREATE TABLE t AS SELECT a.g, sum(b.v) AS total FROM (SELECT * FROM a WHERE live) a
             JOIN b ON a.k = b.k GROUP BY 1 HAVING max(b.h) > 0 ORDER BY total"""
    result = analyze(sql, dialect="postgres")
    assert {(str(i.source), str(i.target), i.subtype) for i in result.table_influences} == {
        ("a.live", "t", "FILTER"),
        ("a.k", "t", "JOIN"),
        ("b.k", "t", "JOIN"),
        ("a.g", "t", "GROUP_BY"),
        ("b.h", "t", "FILTER"),
        ("b.v", "t", "SORT"),
    }


@pytest.mark.parametrize(
    ("sql", "expected"),
    [
        ("INSERT INTO t VALUES (1)", {"t": (None, None, None)}),
        ("INSERT OVERWRITE INTO t VALUES (1)", {"t": ("OVERWRITE", None, None)}),
        ("CREATE TABLE t (a INT); ALTER TABLE t ADD b INT", {"t": ("CREATE", "TABLE", None)}),
        ("CREATE OR REPLACE VIEW t AS SELECT 1 a", {"t": ("OVERWRITE", "VIEW", None)}),
        ("DROP TABLE t; CREATE TABLE t (a INT)", {"t": ("OVERWRITE", "TABLE", None)}),
        ("TRUNCATE t", {"t": ("TRUNCATE", "TABLE", None)}),
        ("TRUNCATE t; INSERT INTO t VALUES (1)", {"t": ("OVERWRITE", "TABLE", None)}),
        ("ALTER TABLE t DROP COLUMN a", {"t": ("ALTER", "TABLE", None)}),
        ("DROP VIEW t", {"t": ("DROP", "VIEW", None)}),
        ("ALTER TABLE a RENAME TO b; ALTER TABLE b RENAME TO c", {"c": ("RENAME", None, "a")}),
        ("ALTER TABLE a RENAME TO b; DROP TABLE b", {"a": ("DROP", "TABLE", None)}),
        ("ALTER TABLE a SWAP WITH b", {"a": ("RENAME", None, "b"), "b": ("RENAME", None, "a")}),
        (
            "DROP TABLE IF EXISTS n; CREATE TABLE n (a INT); DROP TABLE t; ALTER TABLE n RENAME TO t",
            {"t": ("OVERWRITE", "TABLE", None)},
        ),
        ("COPY t TO '/out.csv'", {"/out.csv": (None, "FILE", None)}),
    ],
)
def test_lifecycle_kind_and_previous_name(sql, expected):
    writes = analyze(sql, dialect=None).writes
    found = {str(w.table): (w.lifecycle, w.kind, w.previous_name and str(w.previous_name)) for w in writes}
    assert found == expected


def test_a_materialized_view():
    (write,) = analyze("CREATE MATERIALIZED VIEW m AS SELECT a FROM s", dialect="postgres").writes
    assert (write.kind, write.materialized) == ("VIEW", True)


def test_each_output_knows_its_own_inputs():
    sql = """CREATE TEMP TABLE x AS SELECT k FROM a;
             WITH gone AS (DELETE FROM p USING b) INSERT INTO q (k) SELECT k FROM x"""
    writes = analyze(sql, dialect="postgres").writes
    assert {str(w.table): [str(table) for table in w.inputs] for w in writes} == {"p": ["b"], "q": ["a"]}


def test_statements_with_their_tables_and_rollbacks():
    sql = """BEGIN; INSERT INTO a SELECT 1 FROM s; SAVEPOINT p; DELETE FROM b; ROLLBACK TO p; COMMIT;
             BEGIN; UPDATE c SET x = 1; ROLLBACK; SELECT * FROM d"""
    result = analyze(sql, dialect="postgres")
    assert [s.index for s in result.statements] == list(range(result.statement_count))
    assert [
        (s.kind, "".join(map(str, s.reads)), "".join(map(str, s.writes)), s.rolled_back)
        for s in result.statements
    ] == [
        ("begin", "", "", False),
        ("insert", "s", "a", False),
        ("savepoint", "", "", False),
        ("delete", "", "b", True),
        ("rollback_to_savepoint", "", "", False),
        ("commit", "", "", False),
        ("begin", "", "", False),
        ("update", "", "c", True),
        ("rollback", "", "", False),
        ("select", "d", "", False),
    ]


@pytest.mark.parametrize(
    ("dialect", "sql"),
    [
        ("tsql", "BEGIN TRAN DELETE a IF @@ERROR <> 0 ROLLBACK"),
        ("tsql", "BEGIN TRY DELETE a END TRY BEGIN CATCH ROLLBACK END CATCH"),
        ("oracle", "BEGIN DELETE a; EXCEPTION WHEN OTHERS THEN ROLLBACK; END;"),
        ("bigquery", "BEGIN TRANSACTION; DELETE a WHERE TRUE; IF x THEN ROLLBACK; END IF"),
    ],
)
def test_a_rollback_that_may_not_run_undoes_nothing(dialect, sql):
    statements = analyze(sql, dialect=dialect).statements
    assert [s.kind for s in statements if s.writes] == ["delete"]
    assert not any(s.rolled_back or s.kind == "rollback" for s in statements)


@pytest.mark.parametrize(
    ("dialect", "quoted", "source", "target"),
    [
        ("postgresql+psycopg2", '"Sales"."Big Orders"', "Sales.Big Orders.amount", "mart.out.total"),
        ("snowflake", '"Sales"."Big Orders"', "Sales.Big Orders.AMOUNT", "MART.OUT.TOTAL"),
        ("oracle", 'sales."Orders"', "SALES.Orders.AMOUNT", "MART.OUT.TOTAL"),
        ("redshift", '"Sales"."Orders"', "sales.orders.amount", "mart.out.total"),
        ("Presto", '"Sales"."Orders"', "sales.orders.amount", "mart.out.total"),
        ("databricks", "`Sales`.`Orders`", "sales.orders.Amount", "mart.out.Total"),
        ("bigquery", "`Sales.Orders`", "Sales.Orders.Amount", "Mart.Out.Total"),
        ("mariadb", "`Sales`.`Orders`", "Sales.Orders.Amount", "Mart.Out.Total"),
        ("mssql", "[Sales].[Orders]", "Sales.Orders.Amount", "Mart.Out.Total"),
        ("no such database", '"Sales".Orders', "Sales.Orders.Amount", "Mart.Out.Total"),
    ],
)
def test_names_fold_as_the_database_folds_them(dialect, quoted, source, target):
    (edge,) = analyze(
        f"INSERT INTO Mart.Out (Total) SELECT Amount FROM {quoted}", dialect=dialect
    ).column_edges
    assert (str(edge.source), str(edge.target)) == (source, target)


def test_where_case_does_not_matter_the_catalog_spells_the_name():
    schema = {"dbo.Orders": {"OrderId": "int"}, "dbo.Facts": {"Key1": "int"}}
    sql = "INSERT INTO FACTS (key1) SELECT orderid FROM ORDERS"
    (edge,) = analyze(sql, dialect="tsql", default_schema="dbo", schema=schema).column_edges
    assert (str(edge.source), str(edge.target)) == ("dbo.Orders.OrderId", "dbo.Facts.Key1")


def test_names_that_differ_only_in_case_are_different_in_postgres():
    schema = {"s.T": {"A": "int", "a": "int"}, "s.t": {"b": "int"}}
    sql = 'CREATE TABLE o AS SELECT "A" AS x, a AS y, b FROM s."T", s.T AS other'
    edges = analyze(sql, dialect="postgres", schema=schema).column_edges
    assert {edge.target.name: str(edge.source) for edge in edges} == {
        "x": "s.T.A",
        "y": "s.T.a",
        "b": "s.t.b",
    }


def test_a_search_path_is_settled_by_the_catalog():
    def run(schema):
        sql = "SELECT * FROM orders, app.users"
        return analyze(
            sql, dialect="postgres", default_database="dw", default_schema=["app", "old"], schema=schema
        )

    orders, users = run(None).inputs
    assert (orders.database, orders.schema, orders.name) == ("dw", "app", "orders")
    assert (orders.is_unqualified, orders.search_path) == (True, ("app", "old"))
    assert (users.is_unqualified, users.search_path) == (False, ())
    assert [gap.cause for gap in run(None).gaps] == ["orders may be in a later schema of the search path"]
    settled = run({"dw.old.orders": {"id": "int"}})
    assert ([str(table) for table in settled.inputs], settled.gaps) == (["dw.app.users", "dw.old.orders"], ())


def test_a_file_is_one_part():
    (file,) = analyze("COPY t FROM 's3://b/a.b.csv'", dialect="redshift", default_schema="s").inputs
    assert file == Table(("s3://b/a.b.csv",), is_file=True)


def test_results_are_plain_data_and_calls_do_not_affect_each_other():
    sql = "CREATE TEMP TABLE x AS SELECT * FROM s; ALTER TABLE x ADD c INT; CREATE TABLE t AS TABLE x"
    first = analyze(sql, dialect="postgres")
    known = analyze(sql, dialect="postgres", schema={"s": {"a": "int"}})
    assert [str(edge.source) for edge in known.column_edges] == ["s.a"]
    assert [(gap.statement_index, gap.cause) for gap in first.gaps] == [(2, "* needs the columns of s")]
    assert pickle.loads(pickle.dumps(first)) == first == analyze(sql, dialect="postgres")


def test_only_the_dialect_in_use_is_imported():
    code = """if True:
        import sys
        from ol_airflow_plugin.sql import analyze
        assert "sqlglot" not in sys.modules
        analyze("SELECT a FROM s", dialect="postgres")
        print(*sys.modules)"""
    modules = subprocess.run(
        [sys.executable, "-c", code], capture_output=True, text=True, check=True
    ).stdout.split()
    assert {name for name in modules if name.startswith("sqlglot.dialects.")} == {
        "sqlglot.dialects.dialect",
        "sqlglot.dialects.postgres",
    }
    assert not {"airflow", "openlineage", "sqlglot.optimizer.optimizer"} & set(modules)
