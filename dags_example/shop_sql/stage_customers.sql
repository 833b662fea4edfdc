CREATE TABLE IF NOT EXISTS stg_customers (customer_id INTEGER, name TEXT, email TEXT, country TEXT);

DELETE FROM stg_customers;

INSERT INTO stg_customers
SELECT id, first_name || ' ' || last_name, lower(trim(email)), coalesce(country, '{{ params.country }}')
FROM raw_customers;
