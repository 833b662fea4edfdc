CREATE TABLE IF NOT EXISTS raw_customers (id INTEGER PRIMARY KEY, first_name TEXT, last_name TEXT, email TEXT, country TEXT);
CREATE TABLE IF NOT EXISTS raw_products (id INTEGER PRIMARY KEY, name TEXT, price_cents INTEGER);
CREATE TABLE IF NOT EXISTS raw_orders (
    id INTEGER PRIMARY KEY, customer_id INTEGER, product_id INTEGER, quantity INTEGER, status TEXT, ordered_at TEXT
);

INSERT OR REPLACE INTO raw_customers VALUES
    (1, 'Customer', 'One', ' ONE@example.com', 'DE'),
    (2, 'Customer', 'Two', 'two@example.com', 'FR'),
    (3, 'Customer', 'Three', 'Three@example.com ', NULL);
INSERT OR REPLACE INTO raw_products VALUES (1, 'Kettle', 3900), (2, 'Teapot', 2450), (3, 'Cup', 600);
INSERT OR REPLACE INTO raw_orders VALUES
    (1, 1, 1, 1, 'shipped', '2026-03-02 09:15'),
    (2, 1, 3, 4, 'shipped', '2026-03-04 17:40'),
    (3, 2, 2, 1, 'cancelled', '2026-03-04 18:05'),
    (4, 2, 1, 2, 'paid', '2026-03-05 08:30'),
    (5, 3, 3, 6, 'shipped', '2026-03-06 12:00');
