--# oracle SQL*Plus commands end with their line
SET SERVEROUTPUT ON
set define off
WHENEVER SQLERROR EXIT FAILURE
-- a comment
PROMPT Loading; don't wait
REM it's a remark
SET LINESIZE 200 -- it's wide
COLUMN a FORMAT a10 -
  HEADING 'x;'
SPOOL /tmp/out.log
INSERT INTO mart.facts (k) SELECT id FROM orders;
EXIT
--> mart.facts k=orders.id
--# oracle a setting before a block, and one with a semicolon
SET SERVEROUTPUT ON
BEGIN DELETE FROM mart.dim; END;
/
SET DEFINE OFF; INSERT INTO mart.facts (k) SELECT id FROM orders
--> mart.dim
--> mart.facts k=orders.id
--# oracle SQL that begins a line as a client command does
UPDATE mart.dim
SET label = (SELECT max(dept) FROM staff
START WITH boss IS NULL
CONNECT BY PRIOR emp = boss);
BEGIN LOOP
EXIT WHEN n >
  1;
prompt := 1; INSERT INTO mart.facts (k) SELECT id FROM orders;
END LOOP; END;
--> mart.dim label=staff.dept
--> mart.facts k=orders.id
--# oracle other scripts and calls are gaps
@other.sql
EXEC dbms_stats.gather_table_stats('raw', 'orders')
INSERT INTO mart.facts (k) SELECT id FROM orders
--> mart.facts k=orders.id
--! client command runs
--! calls a procedure
--# oracle a write on a command's line
SET DEFINE OFF INSERT INTO mart.facts (k) SELECT id FROM orders
--! client command holds
--# postgres,redshift psql commands end with their line
\set ON_ERROR_STOP on
  \echo it's time
SELECT 1 AS wanted \gset
INSERT INTO mart.facts (k) SELECT id FROM orders WHERE status = :wanted
--> mart.facts k=orders.id
--# postgres psql's copy, connect and include
\copy mart.dim FROM STDIN
1	it's
\.
\i more.sql
\c other
INSERT INTO mart.facts (k) SELECT id FROM orders
--> mart.dim
--> other.mart.facts k=other.raw.orders.id
--! client command runs
--# postgres rows after COPY, and a COPY without them
COPY mart.dim FROM stdin;
1	it's; DROP TABLE pays;
\.
COPY mart.part FROM STDIN;
INSERT INTO mart.facts (k) SELECT id FROM orders
--> mart.dim
--> mart.part
--> mart.facts k=orders.id
--# mysql the client's commands
use stg
source more.sql
SELECT 1\G
INSERT INTO mart.facts (k) SELECT id FROM orders
--> mart.facts k=stg.orders.id
--! client command runs
--# mysql versioned comments run
/*!40101 SET NAMES utf8 */;
/*!50001 CREATE VIEW mart.v AS SELECT */* all */ FROM wide */;
--> mart.v sku=wide.sku q1=wide.q1 q2=wide.q2
--# sqlite,duckdb dot commands
.mode csv
.import a.csv t
INSERT INTO mart.facts (k) SELECT id FROM orders
--> mart.facts k=orders.id
--! client command runs
--# snowflake SnowSQL commands
!set variable_substitution=true
!print it's time
INSERT INTO mart.facts (k) SELECT id FROM orders
--> mart.facts k=orders.id
--# tsql sqlcmd commands
:setvar Day 1
:on error exit
INSERT INTO mart.facts (k) SELECT id FROM orders
:r ./more.sql
DELETE mart.dim
--> mart.facts k=orders.id
--> mart.dim
--! client command runs
--# all,-tsql a write that runs on from another statement is a gap
COMMIT
INSERT INTO mart.facts (k) SELECT id FROM orders
--! not understood
--# all,-tsql so is one after a definition
CREATE TABLE t (a int)
UPDATE mart.facts SET k = 1
--! not understood
--# all,-tsql and one after rows of constants
INSERT INTO mart.dim (k) VALUES (1)
INSERT INTO mart.facts (k) VALUES (1)
--! not understood
--# postgres and one after a function
CREATE FUNCTION f() RETURNS int AS $$ SELECT 1 $$ LANGUAGE sql
INSERT INTO mart.facts (k) SELECT id FROM orders
--! not understood
--# postgres statements that only mention writes
CREATE RULE r AS ON INSERT TO t DO INSTEAD INSERT INTO u VALUES (1); ALTER PUBLICATION p DROP TABLE t;
GRANT CREATE TABLE TO x; SHOW CREATE TABLE t; SELECT pg_sleep(1), setval('s', 1), version()
--# oracle a routine that never closes
CREATE FUNCTION f RETURN NUMBER AS LANGUAGE JAVA NAME 'x'; INSERT INTO mart.facts (k) SELECT id FROM orders;
--! not understood
--# tsql statements after ALL, ON and a label
ALTER TABLE mart.part NOCHECK CONSTRAINT ALL
INSERT INTO mart.facts (k) SELECT id FROM orders
done:
ALTER DATABASE d SET AUTO_SHRINK ON
DELETE mart.dim
ENABLE TRIGGER ALL ON mart.dim
--> mart.part
--> mart.dim
--> mart.facts k=orders.id
--# postgres a function that is called for what it does
SELECT mart.refresh_totals(1)
--! calls a procedure
--# postgres,snowflake a schema goes with its tables
DROP SCHEMA mart CASCADE
--! does not name
--# snowflake schemas are cloned and swapped, and a table comes back
CREATE SCHEMA b CLONE raw; ALTER SCHEMA b SWAP WITH mart; UNDROP TABLE mart.dim
--> mart.dim
--! does not name
--# postgres,redshift,duckdb a prepared statement counts when it is run
PREPARE idle AS DELETE FROM pays; PREPARE p AS INSERT INTO mart.facts (k) SELECT id FROM orders WHERE cust = $1; EXECUTE p(1); EXECUTE other
--> mart.facts k=orders.id
--! dynamic sql
--# postgres EXPLAIN ANALYSE runs its statement
EXPLAIN (ANALYSE) INSERT INTO mart.facts (k) SELECT id FROM orders
--> mart.facts k=orders.id
--# mysql a setting for one statement
SET STATEMENT max_statement_time = 1 FOR INSERT INTO mart.facts (k) SELECT id FROM orders
--> mart.facts k=orders.id
