CREATE TABLE IF NOT EXISTS stg_orders (order_id INTEGER, customer_id INTEGER, order_date TEXT, amount REAL);

DELETE FROM stg_orders;

INSERT INTO stg_orders
SELECT o.id, o.customer_id, date(o.ordered_at), o.quantity * p.price_cents / 100.0
FROM raw_orders o
JOIN raw_products p ON p.id = o.product_id
WHERE o.status <> 'cancelled';
