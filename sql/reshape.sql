-- Every ALTER TABLE works, and old versions stay readable in their own shape.
CREATE FUNCTION shapes(name text) RETURNS SETOF jsonb LANGUAGE sql AS $$
    SELECT v - '{valid_from,valid_to,system_from,system_to,_row_id}'::text[] FROM relata.versions(name) v
    ORDER BY v -> '_row_id', (v ->> 'system_from')::timestamptz
$$;
CREATE TABLE part (id int PRIMARY KEY, size text, note text) USING relata;
INSERT INTO part VALUES (1, 'n/a', 'first'), (2, '20', 'second');
UPDATE part SET size = '10' WHERE id = 1;
DELETE FROM part WHERE id = 2;
SELECT relata.last_commit_time() AS before \gset

SELECT relata.checkpoint() AS checkpoint \gset

-- Add a column, retype one, drop one, and add its name again with another type.
ALTER TABLE part ADD stock int DEFAULT 5;
UPDATE part SET stock = 6;
ALTER TABLE part ALTER size TYPE int USING nullif(size, 'n/a')::int * 10;
UPDATE part SET size = 110;
ALTER TABLE part DROP note;
UPDATE part SET size = 120;
ALTER TABLE part ADD note boolean;
UPDATE part SET note = true;
SELECT shapes('part');

-- Time queries use today's columns.
SELECT id, size, stock, note, relata.is_live(part) FROM part ORDER BY id, system_from;
SELECT id, size, note FROM part WHERE relata.as_of_system(part, :'before') ORDER BY id;

-- A column keeps its id through a rename and a retype; a name used again does not.
ALTER TABLE part RENAME size TO length;
ALTER TABLE part RENAME TO piece;
CREATE INDEX ON piece (stock);
ALTER TABLE piece ALTER stock SET STATISTICS 10;
SELECT revision, name, fingerprint = lag(fingerprint) OVER (ORDER BY revision) AS same_layout,
    (SELECT string_agg(format('%s:%s/%s', c ->> 'name', c -> 'id', c -> 'slot'), ' ') FROM jsonb_array_elements(columns) c) AS columns
FROM relata.schema_revisions WHERE table_name = 'piece'::regclass ORDER BY revision;
SELECT jsonb_array_elements(columns) FROM relata.schema_revisions WHERE table_name = 'piece'::regclass AND system_to = 'infinity';

-- Tightened constraints hold for live rows only, and what keeps values makes no versions.
CREATE TABLE tag (id int, label varchar(5), price numeric(6, 2)) USING relata;
INSERT INTO tag VALUES (1, NULL, -1);
UPDATE tag SET label = 'a', price = 1.25;
ALTER TABLE tag ALTER label SET NOT NULL, ADD CHECK (price > 0), ALTER label TYPE varchar(9) USING label::varchar(9),
    ALTER price TYPE numeric(9, 2), ADD PRIMARY KEY (id);
ALTER TABLE tag ALTER label TYPE text COLLATE "C";
SELECT count(*) FROM tag;

-- What rounds, or fills a column row by row, does.
ALTER TABLE tag ALTER price TYPE numeric(9, 1);
ALTER TABLE tag ADD serial_number serial, ADD twice numeric GENERATED ALWAYS AS (price * 2) STORED;
ALTER TABLE tag DROP price CASCADE;
SELECT shapes('tag');

-- All in one transaction, with a name dropped and added in one statement; then all undone.
BEGIN;
UPDATE tag SET label = 'b';
INSERT INTO tag VALUES (2, 'new');
ALTER TABLE tag DROP label, ADD label int DEFAULT 7, ALTER id TYPE bigint;
UPDATE tag SET label = 8 WHERE id = 2;
SAVEPOINT s;
ALTER TABLE tag DROP label;
ROLLBACK TO s;
COMMIT;
SELECT shapes('tag') OFFSET 4;
SELECT count(*) FROM tag WHERE system_from > now();
BEGIN;
ALTER TABLE tag ALTER id TYPE text;
ROLLBACK;
SELECT max(revision) FROM relata.schema_revisions WHERE table_name = 'tag'::regclass;

-- A type that the table has left can be dropped.  While in use, it cannot change the past.
CREATE TYPE colour AS ENUM ('red', 'blue');
CREATE TYPE place AS (x int, at timestamptz);
CREATE TABLE pin (id int, colours colour[], at place) USING relata;
INSERT INTO pin VALUES (1, '{red,blue}', (1, '2024-01-01 00:00Z'));
ALTER TYPE colour RENAME VALUE 'red' TO 'crimson';
ALTER TYPE place DROP ATTRIBUTE x;
ALTER TYPE colour ADD VALUE 'green';
ALTER TABLE pin ALTER colours TYPE text[], DROP at;
DROP TYPE colour, place;
SELECT shapes('pin');
ALTER TABLE pin ADD _relata_7 int;

-- Partitions, and a timeline key whose values the new type would merge.
CREATE TABLE rate (zone int, code numeric, cents int, PRIMARY KEY (zone, code, valid_from)) PARTITION BY LIST (zone) USING relata;
CREATE TABLE rate_1 PARTITION OF rate FOR VALUES IN (1);
CREATE TABLE rate_2 PARTITION OF rate FOR VALUES IN (2);
INSERT INTO rate (zone, code, cents, valid_from) VALUES (1, 1.1, 100, '2020-01-01Z'), (1, 1.2, 150, '2021-01-01Z'), (2, 1, 200, '2020-01-01Z');
\set VERBOSITY terse
ALTER TABLE rate ALTER code TYPE int;
\set VERBOSITY default
ALTER TABLE rate ALTER cents TYPE numeric(5, 2) USING cents / 100.0;
SELECT shapes('rate');

-- Many columns.
SELECT format('CREATE TABLE wide (%s) USING relata', string_agg('c' || n || ' int DEFAULT ' || n, ', ')) AS ddl FROM generate_series(1, 300) n \gset
:ddl;
INSERT INTO wide DEFAULT VALUES;
ALTER TABLE wide DROP c150;
SELECT (SELECT count(*) FROM jsonb_object_keys(v)), v -> 'c150' FROM shapes('wide') v;

-- Rights are today's.  A dropped column has no grants left.
CREATE ROLE regress_shape_reader;
CREATE TABLE staff (name text, pay int, secret text) USING relata;
INSERT INTO staff VALUES ('a', 1, 'x'), ('b', 2, 'y');
GRANT SELECT (name, secret) ON staff TO regress_shape_reader;
ALTER TABLE staff DROP secret, ENABLE ROW LEVEL SECURITY;
CREATE POLICY low ON staff USING (pay < 2);
SET ROLE regress_shape_reader;
SELECT * FROM relata.versions('staff') ORDER BY 1;
SELECT relata.versions('staff', row_id => 1);
SELECT relata.versions('tag');
SELECT DISTINCT table_name FROM relata.schema_revisions;
RESET ROLE;
DROP OWNED BY regress_shape_reader;
DROP ROLE regress_shape_reader;

-- Seals made before all this still hold, and so do those made now.
SELECT * FROM relata.verify(:'checkpoint');
SELECT * FROM relata.verify(relata.checkpoint());
