--# postgres unnest of two arrays with ordinality
CREATE TABLE t AS SELECT u.a, u.b FROM events e, unnest(e.tags, e.items) WITH ORDINALITY AS u (a, b, n)
--> t a=events.tags b=events.items
--# postgres,duckdb unnest in the select list
CREATE TABLE t AS SELECT eid, unnest(tags) AS tag FROM events
--> t eid=events.eid tag=events.tags
--# postgres an alias names a function's one column
CREATE TABLE t AS SELECT eid, tag, el ->> 'a' AS a, n FROM events, unnest(tags) tag, jsonb_array_elements(payload -> 'x') el, generate_series(1, cust) n
--> t eid=events.eid tag=events.tags a=events.payload n=events.cust
--? no catalog
--# postgres jsonb_each and recordsets
CREATE TABLE t AS SELECT kv.key, value, r.a FROM events e LEFT JOIN LATERAL jsonb_each_text(e.attrs) kv ON true CROSS JOIN LATERAL jsonb_to_recordset(e.payload) AS r (a int, b text)
--> t key=events.attrs value=events.attrs a=events.payload
--# postgres lateral values
CREATE TABLE t AS SELECT sku, v.quarter, v.sales FROM wide w CROSS JOIN LATERAL (VALUES ('q1', w.q1), ('q2', w.q2)) v (quarter, sales)
--> t sku=wide.sku sales=wide.q1+wide.q2
--# postgres json operators and composites
CREATE TABLE t AS SELECT payload #>> '{a,b}' AS a, (device).os, tags[1:2] AS c, jsonb_build_object('e', eid) AS d, ARRAY(SELECT x FROM unnest(tags) x) AS e FROM events WHERE payload ? 'k' AND payload ?| array['a'] AND payload @> '{}'
--> t a=events.payload os=events.device c=events.tags d=events.eid e=events.tags
--# postgres,duckdb,bigquery a whole row as a value
CREATE TABLE t AS SELECT to_json(w) AS doc FROM wide w
--> t doc=wide.sku+wide.q1+wide.q2
--# snowflake a star as an argument
CREATE TABLE t AS SELECT OBJECT_CONSTRUCT(*) AS doc, HASH(* EXCLUDE sku) AS h, COUNT(*) AS n FROM wide
--> t doc=wide.sku+wide.q1+wide.q2 h=wide.q1+wide.q2
--# snowflake flatten twice
CREATE TABLE t AS SELECT eid, g.value:a.b[0]::int AS v, s.value AS part FROM events e, TABLE(FLATTEN(e.payload, 'x')) f, LATERAL FLATTEN(INPUT => f.value:y, OUTER => TRUE) g, LATERAL SPLIT_TO_TABLE(e.tags, ',') s
--> t eid=events.eid v=events.payload part=events.tags
--? no catalog
--# snowflake flatten without an alias
CREATE TABLE t AS SELECT key, value::string AS v, payload['a']:"B c" AS w FROM events, LATERAL FLATTEN(attrs)
--> t key=events.attrs v=events.attrs w=events.payload
--# snowflake positional columns
CREATE TABLE t AS SELECT $1 AS a, w.$3 AS b FROM wide w
--> t a=wide.sku b=wide.q2
--# bigquery unnest forms
CREATE TABLE t AS SELECT eid, tag, qty, i.sku FROM events e CROSS JOIN UNNEST(e.tags) tag WITH OFFSET AS pos LEFT JOIN e.items AS i
--> t eid=events.eid tag=events.tags qty=events.items sku=events.items
--# bigquery unnest without a catalog
CREATE TABLE t AS SELECT eid, tag, i.sku FROM events, UNNEST(tags) AS tag, UNNEST(items) i
--> t eid=events.eid tag=events.tags sku=events.items
--? no catalog
--# bigquery stars of structs
CREATE TABLE t AS SELECT device.*, i.* EXCEPT (qty) FROM events, UNNEST(items) i
--> t os=events.device model=events.device sku=events.items
--# bigquery subqueries over arrays
CREATE TABLE t AS SELECT (SELECT SUM(qty) FROM UNNEST(items) WHERE sku = 'a') AS n, ARRAY(SELECT AS STRUCT x, eid FROM UNNEST(tags) x) AS a, (SELECT MAX(i.qty) FROM e.items i) AS m FROM events e
--> t n=events.items a=events.tags+events.eid m=events.items
--# bigquery,databricks,duckdb struct paths without a catalog
CREATE TABLE t AS SELECT device.os, e.device.screen.width AS w FROM events e
--> t os=events.device w=events.device
--? no catalog
--# bigquery a field of a struct built earlier
CREATE TABLE t AS SELECT s.a FROM (SELECT STRUCT(id AS a, amount AS b) AS s FROM orders)
--> t a=orders.id
--# bigquery an array of structs built in place
CREATE TABLE t AS SELECT u.quarter, u.sales FROM wide, UNNEST([STRUCT('q1' AS quarter, q1 AS sales), STRUCT('q2', q2)]) u
--> t sales=wide.q1+wide.q2
--# trino,athena unnest of a map and of rows
CREATE TABLE t AS SELECT m.k, m.v, i.qty, tag FROM events CROSS JOIN UNNEST(attrs) AS m (k, v) CROSS JOIN UNNEST(items, tags) WITH ORDINALITY AS i (sku, qty, tag, n)
--> t k=events.attrs v=events.attrs qty=events.items tag=events.tags
--# trino lambdas and rows
CREATE TABLE t WITH (format = 'PARQUET', partitioned_by = ARRAY['os']) AS SELECT reduce(items, 0, (s, x) -> s + x.qty, s -> s) AS n, json_extract_scalar(payload, '$.a') AS a, element_at(attrs, 'k') AS b, CAST(ROW(eid, cust) AS ROW(a INT, b INT)) AS r, device.os FROM events
--> t n=events.items a=events.payload b=events.attrs r=events.eid+events.cust os=events.device
--# spark,databricks lateral views
CREATE TABLE t AS SELECT k, x.v, i.sku, a FROM events e LATERAL VIEW explode(attrs) x AS k, v LATERAL VIEW inline(items) i LATERAL VIEW json_tuple(payload, 'a', 'b') j AS a, b
--> t k=events.attrs v=events.attrs sku=events.items a=events.payload
--# spark,databricks generators in the select list
CREATE TABLE t AS SELECT explode(attrs) AS (k, v), named_struct('a', eid) AS s, from_json(payload, 'a INT').a AS a, device.* FROM events
--> t k=events.attrs v=events.attrs s=events.eid a=events.payload os=events.device model=events.device
--# spark,databricks stack
CREATE TABLE t AS SELECT sku, stack(2, 'q1', q1, 'q2', q2) AS (quarter, sales) FROM wide
--> t sku=wide.sku sales=wide.q1+wide.q2
--# databricks a lateral generator
CREATE TABLE t AS SELECT x.col AS tag, y.item.sku FROM events, LATERAL explode(tags) x, LATERAL explode(items) AS y (item)
--> t tag=events.tags sku=events.items
--# duckdb unnest and structs
CREATE TABLE t AS SELECT u.tag, {'a': eid} AS s, struct_pack(b := cust) AS p, payload->>'$.a' AS j, MAP {eid: cust} AS m, unnest(device) FROM events, unnest(tags) AS u (tag)
--> t tag=events.tags s=events.eid p=events.cust j=events.payload m=events.eid+events.cust os=events.device model=events.device
--# clickhouse array joins
CREATE VIEW t AS SELECT tags, i.sku AS sku, arrayJoin(attrs) AS a, arrayMap(x -> x + eid, payload) AS m, device.1 AS os, JSONExtractString(payload, 'a') AS j FROM events LEFT ARRAY JOIN tags, items AS i
--> t tags=events.tags sku=events.items a=events.attrs m=events.eid+events.payload os=events.device j=events.payload
--# redshift super navigation
CREATE TABLE t AS SELECT e.device.os, i.sku::varchar AS sku, val FROM events e, e.items i AT n, UNPIVOT e.attrs AS val AT attr
--> t os=events.device sku=events.items val=events.attrs
--# redshift one array
CREATE TABLE t AS SELECT e.eid, tag FROM raw.events AS e LEFT JOIN e.tags AS tag ON TRUE
--> t eid=events.eid tag=events.tags
--# tsql apply
SELECT j.a, s.value AS tag, l.amount, v.n INTO t FROM events e CROSS APPLY OPENJSON(e.payload) WITH (a INT '$.a') j CROSS APPLY STRING_SPLIT(e.tags, ',') s OUTER APPLY (SELECT TOP 1 amount FROM orders o WHERE o.cust = e.cust ORDER BY ts) l CROSS APPLY (VALUES (eid), (e.cust)) v (n)
--> t a=events.payload tag=events.tags amount=orders.amount n=events.eid+events.cust
--# tsql xml nodes
SELECT n.x.value('@a', 'int') AS a INTO t FROM events e CROSS APPLY e.payload.nodes('/r') n (x)
--> t a=events.payload
--# mysql,oracle json_table
CREATE TABLE t AS SELECT eid, j.a, b FROM events e, JSON_TABLE(e.payload, '$[*]' COLUMNS (a INT PATH '$.a', NESTED PATH '$.n[*]' COLUMNS (b INT PATH '$'))) j
--> t eid=events.eid a=events.payload b=events.payload
--# oracle collections, xml and apply
CREATE TABLE t AS SELECT c.COLUMN_VALUE tag, x.a, l.amount, e.device.os os FROM events e, TABLE(e.tags) c, XMLTABLE('/r' PASSING e.payload COLUMNS a NUMBER PATH 'a') x CROSS APPLY (SELECT amount FROM orders o WHERE o.cust = e.cust) l
--> t tag=events.tags a=events.payload amount=orders.amount os=events.device
--# sqlite json_each
CREATE TABLE t AS SELECT eid, json_each.value AS tag, j.key, payload ->> '$.a' AS a FROM events, json_each(events.tags), json_tree(attrs) j
--> t eid=events.eid tag=events.tags key=events.attrs a=events.payload
--# snowflake pivot with column aliases
CREATE TABLE t AS SELECT * FROM (SELECT cust, status, amount FROM orders) PIVOT (SUM(amount) FOR status IN ('a', 'b')) AS p (who, a, b)
--> t who=orders.cust a=orders.amount b=orders.amount
--# snowflake,oracle pivot columns keep their quotes
CREATE TABLE t AS SELECT cust, "'a'" AS a FROM orders PIVOT (SUM(amount) FOR status IN ('a', 'b'))
--> t cust=orders.cust a=orders.amount
--# snowflake a pivot over any value
CREATE TABLE t AS SELECT cust, "'a'" AS a FROM orders PIVOT (SUM(amount) FOR status IN (ANY ORDER BY status))
--> t cust=orders.cust a=orders.amount
--# tsql pivot
SELECT p.cust, [paid], ISNULL(p.[open], 0) AS due INTO t FROM (SELECT cust, status, amount FROM orders) s PIVOT (SUM(amount) FOR status IN ([paid], [open])) AS p
--> t cust=orders.cust paid=orders.amount due=orders.amount
--# oracle,databricks,duckdb two aggregates
CREATE TABLE t AS SELECT * FROM (SELECT cust, status, amount, id FROM orders) PIVOT (SUM(amount) AS s, MAX(id) AS m FOR status IN ('a' AS x))
--> t cust=orders.cust x_s=orders.amount x_m=orders.id
--# bigquery two aggregates name their columns the other way
CREATE TABLE t AS SELECT * FROM (SELECT cust, status, amount, id FROM orders) PIVOT (SUM(amount) s, MAX(id) m FOR status IN ('a'))
--> t cust=orders.cust s_a=orders.amount m_a=orders.id
--# duckdb the pivot statement
CREATE TABLE t AS PIVOT orders ON status IN ('a', 'b') USING sum(amount) GROUP BY cust
--> t cust=orders.cust a=orders.amount b=orders.amount
--# duckdb a pivot whose columns depend on the data
CREATE TABLE t AS SELECT * FROM (PIVOT orders ON status USING sum(amount) GROUP BY cust)
--> t cust=orders.cust
--! no name
--# snowflake,bigquery,oracle,databricks,spark,duckdb,redshift unpivot
CREATE TABLE t AS SELECT * FROM wide UNPIVOT (sales FOR quarter IN (q1, q2))
--> t sku=wide.sku sales=wide.q1+wide.q2
--# tsql unpivot with an alias
INSERT INTO mart.facts SELECT u.sku, quarter, sales FROM wide UNPIVOT (sales FOR quarter IN ([q1], [q2])) u
--> mart.facts k=wide.sku v=wide.q1+wide.q2
--# bigquery,oracle,databricks unpivot of pairs
CREATE TABLE t AS SELECT a, b FROM orders UNPIVOT INCLUDE NULLS ((a, b) FOR kind IN ((id, ts), (cust, amount)))
--> t a=orders.id+orders.cust b=orders.ts+orders.amount
--# duckdb the unpivot statement
CREATE TABLE t AS UNPIVOT wide ON COLUMNS(* EXCLUDE (sku)) INTO NAME quarter VALUE sales
--> t sku=wide.sku sales=wide.q1+wide.q2
--# snowflake,oracle,trino match_recognize
CREATE TABLE t AS SELECT * FROM orders MATCH_RECOGNIZE (PARTITION BY cust ORDER BY ts MEASURES LAST(up.amount) AS peak ONE ROW PER MATCH PATTERN (up+) DEFINE up AS amount > 0)
--> t cust=orders.cust peak=orders.amount
--# postgres the columns of a function's record, and a path operator
CREATE TABLE t AS SELECT (jsonb_each_text(payload)).* FROM events WHERE payload @? '$.a'
--> t key=events.payload value=events.payload
--# bigquery only the first struct of an array has names
CREATE TABLE t AS SELECT m.label, m.v FROM wide, UNNEST([STRUCT('a' AS label, q1 AS v), ('b', q2)]) m
--> t v=wide.q1+wide.q2
--# bigquery members stay apart in a nested struct and through a union
CREATE TABLE t AS WITH u AS (SELECT STRUCT(STRUCT(id AS a, amount AS b) AS m) s FROM orders UNION ALL SELECT STRUCT(STRUCT(pid AS a, paid AS b) AS m) FROM pays) SELECT s.m.a FROM u
--> t a=orders.id+pays.pid
--# spark,databricks members stay apart when collected and exploded
CREATE TABLE t AS SELECT l.id FROM (SELECT explode(ls) l FROM (SELECT collect_list(struct(id, amount)) ls FROM orders))
--> t id=orders.id
--# bigquery members of typed, selected and chosen structs
CREATE TABLE t AS SELECT s.a, q.b, w.c, e.d FROM (SELECT STRUCT<a INT64, z INT64>(id, amount) s, (SELECT AS STRUCT id z, ts b) q,
IF(cust > 0, STRUCT(status AS c, ts AS z), NULL) w, ARRAY(SELECT AS STRUCT amount d, id z) l FROM orders), UNNEST(l) e
--> t a=orders.id b=orders.ts c=orders.status d=orders.amount
--# spark,databricks members of aggregated, exploded and zipped structs
CREATE TABLE t AS SELECT m.a, e.b, z.tags FROM (SELECT max(struct(eid a, cust b)) m, collect_list(struct(eid a, cust b)) l, tags, items FROM events)
LATERAL VIEW explode(l) x AS e LATERAL VIEW explode(arrays_zip(tags, items)) y AS z
--> t a=events.eid b=events.cust tags=events.tags
--# spark,databricks keys and values of a map built in place
CREATE TABLE t AS SELECT explode(map(status, id, 'b', ts)) AS (k, v) FROM orders
--> t k=orders.status v=orders.id+orders.ts
--# trino keys and values of an unnested map
CREATE TABLE t AS SELECT k, v FROM orders CROSS JOIN UNNEST(MAP(ARRAY[status], ARRAY[id])) u (k, v)
--> t k=orders.status v=orders.id
--# duckdb members by key
CREATE TABLE t AS SELECT s['a'] a, struct_extract(s, 'b') b FROM (SELECT struct_pack(a := id, b := ts) s FROM orders)
--> t a=orders.id b=orders.ts
--# snowflake members of a built object
CREATE TABLE t AS SELECT o['a'] a, o:b::int b FROM (SELECT OBJECT_CONSTRUCT('a', id, 'b', ts) o FROM orders)
--> t a=orders.id b=orders.ts
--# clickhouse members by position
CREATE TABLE t ENGINE = Log AS SELECT p.1 a, tupleElement(p, 2) b FROM (SELECT (id, ts) p FROM orders)
--> t a=orders.id b=orders.ts
--# trino,duckdb a subscript picks a member of a row, and an element of an array of rows
CREATE TABLE mart.x AS
SELECT r[1] a, r[2] b, ROW(id, cust)[2] c, rs[1] d, rs[1][2] e
FROM (SELECT id, cust, ROW(id, amount), ARRAY[ROW(status, ts)] FROM orders) t (id, cust, r, rs)
--> mart.x a=orders.id b=orders.amount c=orders.cust d=orders.status+orders.ts e=orders.ts
--# trino an aggregate gives a row, or with a count an array of them
CREATE TABLE mart.x AS
SELECT max_by(r, ts)[1] a, max_by(r, ts, 2)[1] b, array_agg(r)[1][2] c, max(CAST(r AS ROW(p int, q int)))[2] d
FROM (SELECT ts, ROW(id, amount) r FROM orders)
--> mart.x a=orders.id b=orders.id+orders.amount c=orders.amount d=orders.amount
--# bigquery a struct's members by position
CREATE TABLE mart.x AS SELECT s[OFFSET(0)] a, s[ORDINAL(2)] b, s[1] c FROM (SELECT STRUCT(id, ts) s FROM orders)
--> mart.x a=orders.id b=orders.ts c=orders.ts
--# spark,databricks sorting and offsets keep a struct's members apart
CREATE TABLE mart.x AS
SELECT sort_array(array(s))[0].id a, before.id b
FROM (SELECT struct(ts, id) s, lag(struct(ts, id), 1, struct(ts, cust AS id)) OVER (ORDER BY ts) before FROM orders)
--> mart.x a=orders.id b=orders.id+orders.cust
--# bigquery subqueries and ARRAY_CONCAT keep a struct's members apart
CREATE TABLE mart.x AS
SELECT one.p a, e.p b, f.q c, g.p d
FROM (
  SELECT (SELECT STRUCT(pid AS p, paid AS q) FROM pays LIMIT 1) one,
    ARRAY(SELECT STRUCT(pid AS p, paid AS q) FROM pays) many,
    ARRAY_CONCAT([STRUCT(id AS p, ts AS q)], [STRUCT(cust, amount)]) joined
  FROM orders
), UNNEST(many) e, UNNEST((SELECT ARRAY_AGG(STRUCT(pid AS p, paid AS q)) FROM pays)) f, UNNEST(joined) g
--> mart.x a=pays.pid b=pays.pid c=pays.paid d=orders.id+orders.cust
