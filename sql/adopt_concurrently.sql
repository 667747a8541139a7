-- Concurrent adoption, with no one else about.  test/specs/adopt_concurrently.spec has the races.
CREATE TABLE invoice (id int PRIMARY KEY, cents int) PARTITION BY RANGE (id);
CREATE TABLE invoice_old PARTITION OF invoice FOR VALUES FROM (0) TO (5000);
CREATE TABLE invoice_new PARTITION OF invoice FOR VALUES FROM (5000) TO (9000);
CREATE TABLE invoice_next PARTITION OF invoice DEFAULT;
SET debug_discard_caches = 0; -- too slow for so many rows
INSERT INTO invoice SELECT n, n FROM generate_series(1, 6000) n;

-- It commits, so it needs a transaction of its own.
BEGIN;
CALL relata.adopt_concurrently('invoice');
ROLLBACK;
CALL relata.adopt_concurrently(NULL);
CALL relata.adopt_concurrently('invoice_old');
CALL relata.adopt_concurrently('invoice', max_pause => '0');
CALL relata.adopt_concurrently('invoice', valid_from => 'infinity');
CREATE ROLE regress_onlooker;
SET ROLE regress_onlooker;
CALL relata.adopt_concurrently('invoice');
CALL relata.adopt_schema_concurrently('public');
RESET ROLE;
DROP ROLE regress_onlooker;

CALL relata.adopt_concurrently('invoice', valid_from => '2001-01-01 00:00+00');
SELECT count(*), count(DISTINCT relata.row_id(i)) AS ids,
	bool_and(relata.valid_from(i) = '2001-01-01 00:00+00') AS valid,
	count(DISTINCT relata.system_from(i)) > 1 AS in_batches
FROM invoice i;
SELECT count(*) FROM invoice i WHERE relata.as_of_system(i, relata.stable_time());
SELECT count(*) FROM invoice i WHERE relata.as_of(i, '2002-01-01');
CALL relata.adopt_concurrently('invoice');
SELECT count(*) FROM pg_locks WHERE pid = pg_backend_pid() AND mode = 'ShareUpdateExclusiveLock';
SELECT count(*) FROM relata.progress;
RESET debug_discard_caches;

-- A schema, less some tables.  One that cannot keep history is passed over.
CREATE SCHEMA shop;
CREATE TABLE shop.item (id int PRIMARY KEY);
CREATE TABLE shop.empty (id int);
CREATE TABLE shop.sessions (id int);
CREATE TABLE shop."Odd name" (id int);
CREATE UNLOGGED TABLE shop.cache (id int);
INSERT INTO shop.item VALUES (1);
CALL relata.adopt_schema_concurrently('shop', skip => '{session}');
SELECT relata.adopt_schema('shop', skip => '{NULL}');
CALL relata.adopt_schema_concurrently('shop', skip => '{sessions, Odd name}');
SELECT table_name, state FROM relata.tables ORDER BY table_name::text;
SELECT relata.adopt_schema('shop', skip => '{sessions, cache, item}', columns => false);
CREATE TABLE shop.later (id int);
SELECT table_name, state FROM relata.tables ORDER BY table_name::text;
SELECT * FROM relata.verify();
