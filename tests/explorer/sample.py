"""A small shop's lineage, with one DAG to hide and one whose every text is markup."""

from tests.store.building import WAREHOUSE, event, id_of, run_id, source, table, task

MARKUP = "<img src=x onerror=\"document.title='ran'\"> & </script> +%41#?"
MARKUP_TABLE = f"public.{MARKUP}"
SECRETS = ("payroll", "salaries", "bonus")


def sql(text):
    return {"sql": {"query": text}}


def shop_day(day, *, publish="completed"):
    export = {"namespace": "s3://landing", "name": "shop/orders.csv"}
    raw_orders = table("shop.raw.orders", schema=["id", "customer_id", "amount", "status"], rows=1200 + day)
    raw_customers = table("shop.raw.customers", schema=["id", "email", "country"])
    orders = table(
        "shop.staging.orders",
        {"order_id": ["shop.raw.orders.id"], "amount": ["shop.raw.orders.amount"]},
        schema=["order_id", "customer_id", "amount"],
        filters=["shop.raw.orders.status"],
        rows=1100 + day,
    )
    revenue = table(
        "shop.mart.revenue", {"country": ["shop.raw.customers.country"]}, schema=["country", "total"], rows=14
    )
    summed = source("shop.staging.orders.amount", subtype="AGGREGATION")
    revenue["facets"]["columnLineage"]["fields"]["total"] = {"inputFields": [summed]}
    report = {"namespace": "s3://reports", "name": "daily/revenue.parquet"}
    failed = publish == "failed"
    return [
        *task("shop", day, outcome=publish, summary={"actor": "scheduler"}),
        *task("shop.load_orders", day, [export], [raw_orders]),
        *task(
            "shop.clean_orders",
            day,
            ["shop.raw.orders"],
            [orders],
            job_facets=sql("INSERT INTO staging.orders\nSELECT id, customer_id, amount\nFROM raw.orders"),
            summary={"logUrl": "https://airflow.example/log"},
        ),
        *task("shop.sum_revenue", day, ["shop.staging.orders", raw_customers], [revenue]),
        *task(
            "shop.publish",
            day,
            ["shop.mart.revenue"],
            [report],
            outcome=publish,
            error="PermissionError: the bucket refused the upload" if failed else None,
        ),
        *task("shop.notify", day, outcome="skipped"),
    ]


def events():
    forecast = table("shop.mart.forecast", {"expected": ["shop.mart.revenue.total"]}, schema=["expected"])
    salaries = table("hr.salaries", {"bonus": ["shop.mart.revenue.total"]}, schema=["bonus"], rows=3)
    odd = table(MARKUP_TABLE, {MARKUP: ["public.plain.id"]}, schema=[MARKUP])
    return [
        *shop_day(1),
        *shop_day(2, publish="failed"),
        *task("planning", 2),
        *task("planning.forecast", 2, ["shop.mart.revenue"], [forecast], gap="One statement was not parsed"),
        *task("planning.score", 2, ["shop.mart.forecast"], index=0),
        *task("planning.score", 2, ["shop.mart.forecast"], index=1, outcome="failed", error="first try"),
        *task("planning.score", 2, ["shop.mart.forecast"], index=1, attempt=2),
        *task("payroll", 2),
        *task("payroll.pay", 2, ["shop.mart.revenue"], [salaries], job_facets=sql("UPDATE hr.salaries")),
        *task("odd", 2),
        *task(
            "odd.write",
            2,
            ["public.plain"],
            [odd],
            outcome="failed",
            error=MARKUP,
            gap=MARKUP,
            job_facets=sql(MARKUP),
            summary={"actor": MARKUP, "logUrl": "javascript:document.title='ran'"},
        ),
        event("COMPLETE", "spark_job", run_id("spark"), 5, ["lake.clicks"], ["lake.sessions"]),
    ]


def run_of(job, day, **which):
    return id_of(task(job, day, **which))


def dataset(name, **more):
    """The parameters of a dataset's view."""
    return {"namespace": WAREHOUSE, "dataset": name, **more}
