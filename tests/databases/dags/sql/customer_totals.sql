-- Rebuilt on every run.
DROP TABLE IF EXISTS {{ params.target }};
CREATE TEMP TABLE big_orders AS SELECT * FROM orders WHERE amount > 5;
CREATE TABLE {{ params.target }} AS
SELECT c.name, md5(c.email) AS email_hash, sum(o.amount) AS total
FROM big_orders o JOIN customers c ON c.id = o.customer_id
GROUP BY c.name, c.email;
