-- Compaction moves closed versions into segments, and no query can tell.
SET client_min_messages = warning;
CREATE TYPE mood AS ENUM ('sad', 'glad');
CREATE TYPE pair AS (a int, b text);
CREATE DOMAIN positive AS int CHECK (VALUE > 0);
CREATE TABLE every (
    id int PRIMARY KEY, b bool, i2 smallint, i8 bigint, f4 real, f8 float8, n numeric, wide numeric, t text, v varchar(9), c char(4),
    bytes bytea, u uuid, d date, ts timestamp, tm time, span interval, j json, jb jsonb, list text[], r tstzrange,
    m mood, moods mood[], p pair, pos positive, addr inet, bits varbit, ch "char", o oid, cash money, nm name, never int
) USING relata;
INSERT INTO every (id, b, i2, i8, f4, f8, n, wide, t, v, c, bytes, u, d, ts, tm, span, j, jb, list, r, m, moods, p, pos, addr, bits, ch, o, cash, nm)
VALUES (1, true, -32768, -9223372036854775808, '-0', 'NaN', -0.050, 'NaN', '', 'a ', 'b', '\x00ff', '00000000-0000-0000-0000-000000000020',
        '-infinity', '0044-03-15 BC', '24:00', '-1 day +2:03', '{"b":  1, "a": 2}', '{"a": 1.10}', '[0:2]={a,NULL,"NULL"}', 'empty',
        'sad', '{glad}', '(,"")', 1, '10.0.0.1/8', '101', '\377', 4294967295, -1.5, 'x'),
       (2, false, 32767, 9223372036854775807, 'Infinity', 4.9e-324, 123456789012345678, 1e40, 'grüß', 'abc', 'abcd', '', gen_random_uuid(),
        '2020-02-29', 'infinity', '00:00:00.000001', '1 year', 'null', '[]', '{}', '[2020-01-01,)',
        'glad', '{}', '(1,a)', 2, '::1', '', 'a', 0, 0, '');
INSERT INTO every (id) VALUES (3);
UPDATE every SET id = id + 10;
SET relata.source = 'clerk';
UPDATE every SET t = t || '!', n = n * 0;
RESET relata.source;
DELETE FROM every WHERE id = 12;
UPDATE every SET pos = 7;
CREATE VIEW shown AS SELECT e::text, relata.is_live(e), relata.provenance() FROM every e;
CREATE VIEW shaped AS SELECT v::text FROM relata.versions('every') v;
CREATE TABLE shown_before AS TABLE shown;
CREATE TABLE shaped_before AS TABLE shaped;
CREATE VIEW differences AS SELECT
    (SELECT count(*) FROM ((TABLE shown EXCEPT ALL TABLE shown_before) UNION ALL (TABLE shown_before EXCEPT ALL TABLE shown)) d) AS queried,
    (SELECT count(*) FROM ((TABLE shaped EXCEPT ALL TABLE shaped_before) UNION ALL (TABLE shaped_before EXCEPT ALL TABLE shaped)) d) AS listed,
    (SELECT count(*) FROM ONLY relata_history.every_history) AS in_heap,
    (SELECT count(*) FROM relata_history.every_history) AS in_history;
SELECT relata.wait_stable() IS NOT NULL AS stable;

-- Nothing is old enough; then all but what DELETE left, which is still believed.
SELECT relata.compact('every', older_than => '1 hour');
SELECT segments, compacted_versions, segment_bytes FROM relata.storage WHERE table_name = 'every'::regclass;
SET DateStyle = 'SQL, DMY';
SET IntervalStyle = sql_standard;
SET extra_float_digits = -10;
SELECT relata.compact('every');
RESET ALL;
SET array_nulls = off;
TABLE differences;
RESET array_nulls;
SELECT relata.compact('every');
SELECT segments, compacted_versions, segment_bytes > 0 AS has_bytes, segments_relation FROM relata.storage WHERE table_name = 'every'::regclass;

-- Filters keep the meaning of each type's equality.
SELECT count(*) FROM every WHERE f4 = 0::real;
SELECT count(*) FROM every WHERE f8 = 'NaN' AND wide = 'NaN';
SELECT count(*) FROM every WHERE n = -0.05;
SELECT count(*) FROM every WHERE c = 'b  ' AND v = 'a ';
SELECT count(*) FROM every WHERE v = 'a';
SELECT count(*) FROM every WHERE m = 'glad' AND pos = 2 AND i2 = 32767::bigint AND d = '2020-02-29'::timestamp;
SELECT count(*) FROM every WHERE i8 < -9223372036854775808 OR i8 > 9223372036854775807;
SELECT count(*) FROM every WHERE i8 > 9223372036854775807;
SELECT count(*) FROM every WHERE u = '00000000-0000-0000-0000-000000000020' AND jb = '{"a": 1.1}' AND o > 5;
SELECT count(*) FROM every WHERE id = ANY ('{1,NULL,13}') AND t IN ('', '!');
SELECT count(*) FROM every WHERE never = 1;
SELECT count(*) FROM every WHERE b IS NULL;

-- System columns and samples.
SELECT DISTINCT tableoid::regclass, ctid, xmin FROM every WHERE system_to < 'infinity';
SELECT count(*) FROM every TABLESAMPLE BERNOULLI (100);
SELECT count(*) FROM every TABLESAMPLE SYSTEM (0) REPEATABLE (1);

-- It is undone by a rollback, and by relata.decompact().
BEGIN;
SELECT relata.decompact('every');
TABLE differences;
ROLLBACK;
TABLE differences;
SELECT relata.decompact('every');
TABLE differences;

-- A cursor, and a plan, from before the first compaction.
CREATE TABLE small (id int PRIMARY KEY, n int) USING relata;
INSERT INTO small VALUES (1, 1), (2, 2);
UPDATE small SET n = n + 10;
SELECT relata.wait_stable() IS NOT NULL AS stable;
PREPARE total AS SELECT sum(n) FROM small;
EXECUTE total;
BEGIN;
DECLARE early CURSOR FOR SELECT n FROM small ORDER BY n;
SELECT relata.compact('small');
FETCH ALL early;
EXECUTE total;
COMMIT;

-- A small era is sorted again with the next, so segments do not pile up.
UPDATE small SET n = n + 100;
SELECT relata.wait_stable() IS NOT NULL AS stable;
SELECT relata.compact('small');
SELECT segments, compacted_versions FROM relata.storage WHERE table_name = 'small'::regclass;
EXECUTE total;

-- A join in a write can read segments.
UPDATE small s SET n = p.n FROM small p WHERE relata.system_between(p, '-infinity', now()) AND p.id = s.id AND p.n < 10;
SELECT id, n FROM ONLY small ORDER BY id;

-- A partition sees its own share.
CREATE TABLE parted (id int, n int) PARTITION BY RANGE (id);
CREATE TABLE low PARTITION OF parted FOR VALUES FROM (0) TO (10);
CREATE TABLE high PARTITION OF parted FOR VALUES FROM (10) TO (20);
SELECT relata.adopt('parted', reads => 'all');
INSERT INTO parted VALUES (1, 1), (11, 2);
UPDATE parted SET n = n + 10;
SELECT relata.wait_stable() IS NOT NULL AS stable;
SELECT relata.compact('low');
SELECT relata.compact('parted');
SELECT id, n FROM low ORDER BY n;
SELECT count(*), (SELECT live_bytes > 0 FROM relata.storage WHERE table_name = 'parted'::regclass) AS has_bytes FROM parted;

-- A value that names an object stays in the heap.
CREATE TABLE named (id int, what regclass) USING relata;
INSERT INTO named VALUES (1, 'pg_class'), (2, NULL);
UPDATE named SET id = -id;
SELECT relata.wait_stable() IS NOT NULL AS stable;
SELECT relata.compact('named');
SELECT id, what FROM named ORDER BY id;

-- Refusals.
SELECT relata.compact('shown_before');
SELECT relata.compact(0);
SELECT relata.compact('relata_history.small_segments');
BEGIN READ ONLY;
SELECT relata.compact('small');
ROLLBACK;
