"""The events of a small pipeline."""

from tests.store.building import event, id_of, run_id, table, task

BY_MARIA = {"actor": "maria", "trigger": "manual", "dagVersion": 3}
AMOUNT = {"amount": ["db.raw.orders.quantity", "db.raw.products.price"]}
STAGE = task(
    "shop.stage",
    1,
    ["db.raw.orders", "db.raw.products"],
    [table("db.stg.orders", AMOUNT, schema=["id", "amount"], filters=["db.raw.orders.status"], rows=12345)],
    summary=BY_MARIA,
    job_facets={"sql": {"query": "INSERT INTO stg.orders\nSELECT 1"}},
)
MART = task(
    "shop.mart",
    1,
    [],
    [table("db.mart.revenue", {"total": ["db.stg.orders.amount"]})],
    gap="No catalog",
    attempt=2,
)
REPORT = task(
    "bi.report",
    2,
    ["db.mart.revenue", "db.stg.orders"],
    [{"namespace": "s3://bi", "name": "report.csv"}],
    outcome="failed",
    error="ValueError: boom\nmore",
    index=2,
)
SPARK = event("COMPLETE", "spark", run_id("spark"), 1470, ["db.mart.revenue"], parent=id_of(MART))
EVENTS = [*task("shop", 1, summary=BY_MARIA), *STAGE, *MART, SPARK, *REPORT]
