--# all insert by position
INSERT INTO mart.facts SELECT amount AS v, cust, id AS k FROM orders
--> mart.facts k=orders.amount c=orders.cust v=orders.id
--# all insert by position without a catalog
INSERT INTO mart.facts SELECT id, cust, amount FROM orders
--> mart.facts
--< orders
--! by position
--? no catalog
--# all a list in another order, and a query in parentheses
INSERT INTO mart.facts (v, k) (SELECT amount, id FROM orders)
--> mart.facts v=orders.amount k=orders.id
--# all constant rows
INSERT INTO mart.facts (k, v) VALUES (1, -2.5), (2, NULL)
--> mart.facts
--# all,-tsql a WITH after the target
INSERT INTO mart.facts (k) WITH a AS (SELECT id FROM orders) SELECT id FROM a
--> mart.facts k=orders.id
--# all a table that feeds itself
INSERT INTO mart.facts (k, v) SELECT k + 1, c FROM mart.facts
--> mart.facts k=mart.facts.k v=mart.facts.c
--# postgres overriding, defaults and returning
INSERT INTO mart.facts (k, v) OVERRIDING SYSTEM VALUE VALUES (DEFAULT, (SELECT max(paid) FROM pays)) RETURNING k; INSERT INTO mart.dim DEFAULT VALUES
--> mart.facts v=pays.paid
--> mart.dim
--# mysql insert set
INSERT LOW_PRIORITY IGNORE mart.facts SET k = 1, v = (SELECT MAX(paid) FROM pays) ON DUPLICATE KEY UPDATE c = VALUES(v)
--> mart.facts v=pays.paid c=pays.paid
--# oracle hints, an alias and error logging
INSERT /*+ APPEND */ INTO mart.facts f (f.k, f.v) SELECT id, amount FROM orders LOG ERRORS INTO err$_facts ('x') REJECT LIMIT UNLIMITED
--> mart.facts k=orders.id v=orders.amount
--# tsql hints and no INTO
INSERT TOP (5) mart.facts WITH (TABLOCK) (k) SELECT id FROM orders
--> mart.facts k=orders.id
--# databricks,spark,duckdb insert by name
INSERT INTO mart.facts BY NAME SELECT amount AS v, id AS k FROM orders
--> mart.facts v=orders.amount k=orders.id
--# spark,databricks,hive a constant partition
INSERT OVERWRITE TABLE mart.part PARTITION (ds = '2025-01-01') SELECT id, amount FROM orders
--> mart.part k=orders.id v=orders.amount
--# spark,databricks a partition and a list
INSERT INTO TABLE mart.part PARTITION (ds = 'x') (v, k) SELECT amount, id FROM orders
--> mart.part k=orders.id v=orders.amount
--# spark,databricks overwrite after a WITH
WITH a AS (SELECT * FROM wide) INSERT OVERWRITE mart.part SELECT * FROM a
--> mart.part k=wide.sku v=wide.q1 ds=wide.q2
--# databricks replace using
INSERT INTO mart.part REPLACE USING (ds) SELECT * FROM wide
--> mart.part k=wide.sku v=wide.q1 ds=wide.q2
--# spark,databricks overwrite a directory
INSERT OVERWRITE DIRECTORY 's3://b/out' USING parquet OPTIONS (compression 'snappy') SELECT id FROM orders
--> s3://b/out
--< orders
--# spark,hive several inserts from one source
FROM orders o JOIN users u ON u.cust = o.cust INSERT OVERWRITE TABLE mart.part PARTITION (ds = 'x') SELECT o.id, amount WHERE amount > 0 INSERT INTO mart.dim SELECT u.cust, name, max(email) GROUP BY 1, 2
--> mart.part k=orders.id v=orders.amount
--> mart.dim k=users.cust label=users.name mail=users.email
--# oracle,snowflake insert first
INSERT FIRST WHEN a > 1 THEN INTO mart.facts (k, v) VALUES (id, a) INTO mart.dim (k) VALUES (cust) WHEN a < 0 THEN INTO mart.part ELSE INTO mart.facts (c) VALUES (cust) SELECT id, cust, amount AS a FROM orders
--> mart.facts k=orders.id v=orders.amount c=orders.cust
--> mart.dim k=orders.cust
--> mart.part k=orders.id v=orders.cust ds=orders.amount
--# oracle insert all of constants
INSERT ALL INTO mart.facts (k) VALUES (1) INTO mart.dim VALUES (1, 'a', 'b') SELECT * FROM dual
--> mart.facts
--> mart.dim
--# oracle insert all with the source's alias
INSERT ALL INTO mart.facts (k) VALUES (id) INTO mart.dim (label) VALUES (UPPER(name)) SELECT o.id, u.name FROM orders o JOIN users u ON u.cust = o.cust
--> mart.facts k=orders.id
--> mart.dim label=users.name
--? no catalog
--# postgres,sqlite,duckdb an upsert that crosses columns
INSERT INTO mart.facts (k, v) SELECT id, amount FROM orders WHERE true ON CONFLICT (k) DO UPDATE SET c = excluded.v WHERE excluded.v > 0
--> mart.facts k=orders.id v=orders.amount c=orders.amount
--# postgres do nothing
INSERT INTO mart.facts (k) SELECT o.id FROM orders o JOIN users u ON u.cust = o.cust ON CONFLICT ON CONSTRAINT pk DO NOTHING
--> mart.facts k=orders.id
--< users
--# postgres an upsert of a row
INSERT INTO mart.dim SELECT cust, name, email FROM users ON CONFLICT (k) WHERE k > 0 DO UPDATE SET (label, mail) = ROW (EXCLUDED.mail, EXCLUDED.label)
--> mart.dim k=users.cust label=users.name+users.email mail=users.name+users.email
--# mysql an upsert that names the source
INSERT INTO mart.facts (k, v) SELECT * FROM (SELECT id, amount, cust FROM orders) AS s ON DUPLICATE KEY UPDATE v = v + s.amount, c = cust
--> mart.facts k=orders.id v=orders.amount+mart.facts.v c=orders.cust
--# mysql a row alias
INSERT INTO mart.facts (k, v) VALUES (%s, %s) AS new ON DUPLICATE KEY UPDATE v = new.v
--> mart.facts
--# sqlite,duckdb insert or replace
INSERT OR REPLACE INTO mart.facts (k) SELECT id FROM orders
--> mart.facts k=orders.id
--# clickhouse settings and formats
INSERT INTO mart.facts (k) SETTINGS async_insert = 1 SELECT id FROM orders; INSERT INTO mart.dim FORMAT CSV
--> mart.facts k=orders.id
--> mart.dim
--# all,-mysql,-sqlite,-clickhouse merge
MERGE INTO mart.dim d USING (SELECT cust, name, email FROM users) s ON (d.k = s.cust) WHEN MATCHED THEN UPDATE SET label = CASE WHEN s.name = '' THEN s.email ELSE s.name END WHEN NOT MATCHED THEN INSERT VALUES (s.cust, s.name, LOWER(s.email));
--> mart.dim k=users.cust label=users.name+users.email mail=users.email
--# postgres,snowflake,bigquery,tsql,databricks an unqualified value is the source's
MERGE INTO mart.dim d USING changes c ON d.k = c.k WHEN MATCHED AND op = 'D' THEN DELETE WHEN NOT MATCHED THEN INSERT (k, label) VALUES (k, mail);
--> mart.dim k=changes.k label=changes.mail
--# databricks,spark merge by star
MERGE INTO mart.dim d USING changes c ON d.k = c.k WHEN MATCHED THEN UPDATE SET * WHEN NOT MATCHED THEN INSERT * WHEN NOT MATCHED BY SOURCE THEN DELETE
--> mart.dim k=changes.k label=changes.label mail=changes.mail
--# snowflake merge all by name
MERGE INTO mart.dim d USING (SELECT mail, k FROM changes) c ON d.k = c.k WHEN NOT MATCHED THEN INSERT ALL BY NAME
--> mart.dim k=changes.k mail=changes.mail
--# bigquery insert row
MERGE mart.facts USING wide ON FALSE WHEN NOT MATCHED THEN INSERT ROW WHEN NOT MATCHED BY SOURCE AND k > 0 THEN DELETE
--> mart.facts k=wide.sku c=wide.q1 v=wide.q2
--# redshift remove duplicates
MERGE INTO mart.facts USING wide w ON facts.k = w.sku REMOVE DUPLICATES
--> mart.facts k=wide.sku c=wide.q1 v=wide.q2
--# duckdb merge using a key
MERGE INTO mart.dim USING (SELECT k, label, mail FROM changes) USING (k) WHEN MATCHED THEN UPDATE WHEN NOT MATCHED THEN INSERT
--> mart.dim k=changes.k label=changes.label mail=changes.mail
--# oracle merge with a delete
MERGE INTO mart.dim d USING changes c ON (d.k = c.k) WHEN MATCHED THEN UPDATE SET d.label = c.label DELETE WHERE c.op = 'D' WHEN NOT MATCHED THEN INSERT (k) VALUES (seq.NEXTVAL) WHERE c.op <> 'D'
--> mart.dim label=changes.label
--# tsql merge with output
MERGE INTO mart.dim AS d USING (SELECT cust, name FROM users) AS s (a, b) ON d.k = s.a WHEN MATCHED THEN UPDATE SET label = b OUTPUT $action, s.a, inserted.label INTO audit (what, k, label);
--> mart.dim label=users.name
--> audit k=users.cust label=mart.dim.label
--# tsql an insert from a merge
INSERT INTO mart.facts (k) SELECT a FROM (MERGE mart.dim d USING users u ON d.k = u.cust WHEN MATCHED THEN UPDATE SET label = name OUTPUT $action, u.cust) AS c (what, a) WHERE what = 'UPDATE';
--> mart.facts k=users.cust
--> mart.dim label=users.name
--< mart.dim
--# postgres,snowflake,redshift,sqlite,duckdb,bigquery update from
UPDATE mart.facts AS f SET v = s.total, c = 0 FROM (SELECT id, SUM(paid) AS total FROM pays GROUP BY id) AS s WHERE s.id = f.k AND f.v IS DISTINCT FROM s.total
--> mart.facts v=pays.paid
--# all an update of constants
UPDATE mart.facts SET v = 0 WHERE k IN (SELECT id FROM orders)
--> mart.facts
--< orders
--# all an update from another column
UPDATE mart.facts SET v = c * 2 WHERE k = 1
--> mart.facts v=mart.facts.c
--# tsql update through an alias
UPDATE f SET f.v += p.paid, c = o.cust FROM orders o JOIN mart.facts AS f WITH (ROWLOCK) ON f.k = o.id JOIN pays p ON p.id = o.id
--> mart.facts v=pays.paid+mart.facts.v c=orders.cust
--# tsql,redshift the target again after FROM
UPDATE mart.facts SET v = amount FROM mart.facts JOIN orders ON id = k
--> mart.facts v=orders.amount
--# tsql the target aliased after FROM
UPDATE mart.facts SET v = o.amount FROM mart.facts f JOIN orders o ON o.id = f.k
--> mart.facts v=orders.amount
--# tsql update and delete through a CTE
WITH a AS (SELECT f.v AS old, o.amount FROM mart.facts f JOIN orders o ON o.id = f.k) UPDATE a SET old = amount; WITH d AS (SELECT ROW_NUMBER() OVER (PARTITION BY k ORDER BY k) AS n FROM mart.dim) DELETE FROM d WHERE n > 1
--> mart.facts v=orders.amount
--> mart.dim
--< mart.facts mart.dim
--# mysql update two tables
UPDATE mart.facts f, mart.dim d, users u SET f.c = u.cust, mail = u.email WHERE f.k = d.k
--> mart.facts c=users.cust
--> mart.dim mail=users.email
--< mart.facts mart.dim
--# mysql update the second table of a join
UPDATE orders o JOIN mart.facts f ON f.k = o.id SET f.v = o.amount
--> mart.facts v=orders.amount
--# oracle update a join view
UPDATE (SELECT f.v, o.amount FROM orders o JOIN mart.facts f ON f.k = o.id) SET v = amount
--> mart.facts v=orders.amount
--< mart.facts
--# oracle update a row from a subquery
UPDATE mart.dim d SET (label, mail) = (SELECT name, email FROM users u WHERE u.cust = d.k) WHERE EXISTS (SELECT 1 FROM orders)
--> mart.dim label=users.name mail=users.email
--< orders
--# clickhouse mutations
ALTER TABLE mart.facts ON CLUSTER c UPDATE v = c + 1 WHERE k IN (SELECT id FROM orders); ALTER TABLE mart.dim DELETE WHERE k IN (SELECT cust FROM users)
--> mart.facts v=mart.facts.c
--> mart.dim
--< orders users
--# all delete with a subquery
DELETE FROM mart.facts WHERE NOT EXISTS (SELECT 1 FROM orders o WHERE o.id = facts.k)
--> mart.facts
--< orders
--# bigquery,oracle,tsql,redshift delete without FROM
DELETE mart.facts WHERE k < 0
--> mart.facts
--# mysql delete from two tables
DELETE f, d.* FROM mart.facts f JOIN mart.dim d ON d.k = f.k LEFT JOIN orders o ON o.id = f.k WHERE o.id IS NULL
--> mart.facts
--> mart.dim
--< orders mart.facts mart.dim
--# mysql delete using
DELETE FROM f USING mart.facts AS f JOIN orders o ON o.id = f.k; DELETE FROM mart.dim ORDER BY k LIMIT 10
--> mart.facts
--> mart.dim
--< orders
--# snowflake,postgres,duckdb delete using two tables
DELETE FROM mart.facts USING orders o, (SELECT cust FROM users) u WHERE o.id = k
--> mart.facts
--< orders users
--# postgres a chain of writing CTEs
WITH i AS (INSERT INTO mart.dim (k, label) SELECT cust, name FROM users RETURNING k), u AS (UPDATE orders o SET status = p.method FROM pays p WHERE p.id = o.id RETURNING o.id, p.paid) INSERT INTO mart.facts SELECT u.id, i.k, paid FROM i, u
--> mart.dim k=users.cust label=users.name
--> orders status=pays.method
--> mart.facts k=orders.id c=mart.dim.k v=pays.paid
--# postgres a writing CTE under a select
WITH d AS (DELETE FROM orders WHERE id < 0 RETURNING id) SELECT count(*) FROM d
--> orders
--< orders
--# postgres a writing CTE under a create
CREATE TABLE t AS WITH d AS (DELETE FROM orders RETURNING id) SELECT * FROM d
--> t id=orders.id
--> orders
--# tsql output into a table variable
DECLARE @moved TABLE (id INT, amount MONEY) DELETE o OUTPUT deleted.id, deleted.amount INTO @moved FROM orders o WHERE status = 'x' INSERT mart.facts (k, v) SELECT m.id, amount FROM @moved m
--> orders
--> mart.facts k=orders.id v=orders.amount
--# tsql a write by position passes over identity and computed columns
CREATE TABLE #t (n INT IDENTITY(1, 1), a INT, twice AS a * 2, b INT); INSERT #t SELECT id, amount FROM orders; INSERT mart.facts (k, v) SELECT a, b FROM #t
--> mart.facts k=orders.id v=orders.amount
--# sqlite,duckdb a write by position passes over generated columns
CREATE TABLE t (a INT, twice INT GENERATED ALWAYS AS (a * 2), b INT); INSERT INTO t SELECT id, amount FROM orders
--> t a=orders.id b=orders.amount
--# clickhouse a write by position passes over materialized columns
CREATE TABLE t (a Int8, twice Int8 MATERIALIZED a * 2, b Int8) ENGINE = Memory; INSERT INTO t SELECT id, amount FROM orders
--> t a=orders.id b=orders.amount
--# tsql a catalog does not say which column is the identity
INSERT mart.facts SELECT cust, amount FROM orders
--> mart.facts
--< orders
--! are generated
--# oracle a conditional insert without ALL
INSERT WHEN amount > 1 THEN INTO mart.facts (k) VALUES (id) SELECT id, amount FROM orders
--> mart.facts k=orders.id
--# oracle an insert through an inline view, and into a subpartition
INSERT INTO (SELECT k, v FROM mart.facts WHERE k > 0 WITH CHECK OPTION) SELECT id, amount FROM orders; INSERT INTO mart.dim SUBPARTITION (p1) d (k) SELECT cust FROM users
--> mart.facts k=orders.id v=orders.amount
--> mart.dim k=users.cust
--# spark a union in a FROM-first insert
FROM orders INSERT INTO mart.facts SELECT id, cust, amount UNION ALL SELECT 1, 2, 3
--> mart.facts k=orders.id c=orders.cust v=orders.amount
--# postgres,snowflake,databricks a MERGE's source has one column for a USING
MERGE INTO stg.orders t USING orders o JOIN users u USING (cust) ON t.id = o.id
WHEN NOT MATCHED THEN INSERT (cust) VALUES (cust)
--> stg.orders cust=orders.cust
--< users
--# postgres a join after FROM does not take in the target
UPDATE stg.orders t SET amount = j.cust FROM orders o JOIN users USING (cust) AS j
--> stg.orders amount=orders.cust
--< users
