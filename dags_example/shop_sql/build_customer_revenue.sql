CREATE TABLE IF NOT EXISTS customer_revenue (
    customer_id INTEGER, name TEXT, country TEXT, orders INTEGER, revenue REAL, last_order TEXT
);

DELETE FROM customer_revenue;

INSERT INTO customer_revenue
SELECT c.customer_id, name, country, count(order_id), sum(amount), max(order_date)
FROM stg_customers c
JOIN stg_orders o ON o.customer_id = c.customer_id
GROUP BY c.customer_id, name, country;
