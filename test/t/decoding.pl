# The output plugin sends what the user did, one event for each changed row.
use strict;
use warnings FATAL => 'all';

use Relata::Decoding qw(start_decoding_node);
use Relata::Test qw(fails_like);
use Relata::Workload qw(start_script finish_clients);
use Test::More;

my $node = start_decoding_node('main');

sub sql { my ($sql) = @_; return $node->safe_psql('postgres', $sql) }

sub read_slot
{
	my ($select, @options) = @_;
	my $options = join '', map { ", '$_'" } @options;

	return sql(<<"SQL");
SELECT $select FROM pg_logical_slot_get_changes('slot', NULL, NULL $options) WITH ORDINALITY AS c, LATERAL (SELECT data::jsonb) AS j (e)
ORDER BY ordinality
SQL
}

# Runs the SQL, and compares an outline of its events, less "begin" and "commit".
sub events_are
{
	my ($sql, $expected, $name, @options) = @_;
	local $Test::Builder::Level = $Test::Builder::Level + 1;

	sql($sql);
	my $outline =
	  read_slot(q{e ->> 'op', e ->> 'table', image(e -> 'before'), image(e -> 'after')}, @options);
	return is(join('', map { "$_\n" } grep { !/^(begin|commit)/ } split /\n/, $outline),
		$expected, $name);
}

sql(<<'SQL');
CREATE FUNCTION image(j jsonb) RETURNS text LANGUAGE sql RETURN CASE
    WHEN j ? 'revision' THEN 'revision ' || (j ->> 'revision')
    WHEN j <> 'null' THEN (
        SELECT string_agg(key || '=' || CASE WHEN length(value) > 100 THEN left(value, 1) || '*' || length(value) ELSE coalesce(value, '') END, ' ' ORDER BY key)
        FROM jsonb_each_text(j - 'valid_from' - 'valid_to')) END;
SQL

events_are(<<'SQL', <<'OUT', 'plain writes');
CREATE TABLE t (id int PRIMARY KEY, n numeric, note text) USING relata;
ALTER TABLE t ALTER note SET STORAGE EXTERNAL;
CREATE TABLE plain (n int); INSERT INTO plain VALUES (1);
INSERT INTO t VALUES (1, 12345678901234567890.123456789012345678900, repeat('a', 9000)), (2, 2, 'two');
UPDATE t SET n = 1 WHERE id = 1;
DELETE FROM t WHERE id = 2;
SQL
schema|public.t||revision 1
insert|public.t||id=1 n=12345678901234567890.123456789012345678900 note=a*9000
insert|public.t||id=2 n=2 note=two
update|public.t|id=1 n=12345678901234567890.123456789012345678900 note=a*9000|id=1 n=1 note=a*9000
delete|public.t|id=2 n=2 note=two|
OUT

events_are(<<'SQL', <<'OUT', 'a transaction gives the net change of each row');
INSERT INTO t (id, valid_from) VALUES (3, '2999-01-01');
BEGIN;
UPDATE t SET n = 10 WHERE id = 1;
SELECT count(*) FROM t;
UPDATE t SET n = 11 WHERE id = 1;
SAVEPOINT s; DELETE FROM t; ROLLBACK TO s;
UPDATE t SET n = 3 WHERE id = 3; DELETE FROM t WHERE id = 3;
INSERT INTO t VALUES (4, 0, repeat('b', 9000)), (5, 0, NULL);
INSERT INTO t VALUES (4) ON CONFLICT (id) DO UPDATE SET n = 4;
UPDATE t SET id = 6 WHERE id = 4;
DELETE FROM t WHERE id = 5;
PREPARE TRANSACTION 'p';
COMMIT PREPARED 'p';
SQL
insert|public.t||id=3 n= note=
update|public.t|id=1 n=1 note=a*9000|id=1 n=11 note=a*9000
delete|public.t|id=3 n= note=|
insert|public.t||id=6 n=4 note=b*9000
OUT

events_are(<<'SQL', <<'OUT', 'DDL between the writes of a transaction');
BEGIN;
UPDATE t SET n = 12 WHERE id = 1;
ALTER TABLE t ADD size int DEFAULT 7;
ALTER TABLE t RENAME note TO body;
ALTER TABLE t RENAME TO u;
COMMIT;
VACUUM FULL;
TRUNCATE u;
DROP TABLE u;
SQL
schema|public.u|revision 1|revision 2
update|public.u|id=1 n=11 note=a*9000|body=a*9000 id=1 n=12 size=7
delete|public.u|body=a*9000 id=1 n=12 size=7|
delete|public.u|body=b*9000 id=6 n=4 size=7|
drop|public.u||
OUT

events_are(<<'SQL', <<'OUT', 'adoption, partitions, and a type that goes with its table');
CREATE SCHEMA s;
CREATE TYPE s.mood AS ENUM ('glad');
CREATE TABLE s.p (id int, mood s.mood) PARTITION BY LIST (id);
CREATE TABLE s.p1 PARTITION OF s.p FOR VALUES IN (1);
INSERT INTO s.p VALUES (1, 'glad');
SELECT relata.adopt('s.p');
CREATE TABLE s.p2 (mood s.mood, id int);
INSERT INTO s.p2 VALUES (NULL, 2);
ALTER TABLE s.p ATTACH PARTITION s.p2 FOR VALUES IN (2, 3);
UPDATE s.p SET id = 3 WHERE id = 1;
BEGIN; INSERT INTO s.p VALUES (1); ALTER TABLE s.p DETACH PARTITION s.p1; COMMIT;
DROP SCHEMA s CASCADE;
SQL
schema|s.p||revision 1
insert|s.p||id=1 mood=glad
insert|s.p||id=2 mood=
update|s.p|id=1 mood=glad|id=3 mood=glad
delete|s.p|id=3 mood=glad|
delete|s.p|id=2 mood=|
drop|s.p||
OUT

events_are(
	<<'SQL', <<'OUT', 'an ALTER that changes values updates each row, and a purge forgets all');
CREATE TABLE v (id int, gone int, note text) USING relata;
ALTER TABLE v ALTER note SET STORAGE EXTERNAL;
INSERT INTO v VALUES (1, 5, repeat('c', 9000));
ALTER TABLE v DROP gone;
ALTER TABLE v ALTER id TYPE text USING 'no. ' || id;
ALTER TABLE v ADD serial serial;
BEGIN; INSERT INTO v VALUES ('purged'); SELECT relata.purge('v'); INSERT INTO v VALUES ('kept'); COMMIT;
SQL
schema|public.v||revision 1
insert|public.v||gone=5 id=1 note=c*9000
schema|public.v|revision 1|revision 2
update|public.v|gone=5 id=1 note=c*9000|id=1 note=c*9000
schema|public.v|revision 2|revision 3
update|public.v|id=1 note=c*9000|id=no. 1 note=c*9000
schema|public.v|revision 3|revision 4
update|public.v|id=no. 1 note=c*9000|id=no. 1 note=c*9000 serial=1
forget|public.v||
insert|public.v||id=kept note= serial=3
OUT

events_are(
	<<'SQL', <<'OUT', 'an erasure is not a delete, and a row that is erased at once is never sent');
UPDATE v SET note = 'secret';
SELECT relata.forget('v', '{"id": "kept"}', 'asked');
BEGIN; INSERT INTO v VALUES ('brief'); SELECT relata.forget('v', '{"id": "brief"}', 'asked'); COMMIT;
SQL
update|public.v|id=kept note= serial=3|id=kept note=secret serial=3
forget|public.v||
forget|public.v||
OUT

sql('CREATE TABLE a (n int) USING relata; CREATE TABLE "b,B" (n int) USING relata');
read_slot('1');
my $both = 'BEGIN; INSERT INTO a VALUES (1); INSERT INTO "b,B" VALUES (2); COMMIT';
events_are($both, qq{insert|public."b,B"||n=2\n}, 'tables', 'tables', 'other.*, public."b,B"');
events_are($both, qq{insert|public."b,B"||n=2\n}, 'exclude-tables', 'exclude-tables', 'a');

my $stamp = sql("SET relata.source = 'scale'; $both; SELECT relata.last_commit_time()");
is( read_slot(
		"e ->> 'op', (e ->> 'system_time')::timestamptz = '$stamp', e #>> '{provenance,source}', e -> 'last'"
	  )
	  . "\n",
	<<'OUT', 'each table has a begin and a commit, under the final stamp');
begin|t||
insert|t|scale|
commit|t||false
begin|t||
insert|t|scale|
commit|t||true
OUT

sql(<<'SQL');
SET relata.actor = 'ann';
SET relata.context = '{"request": [7, "a\"b"]}';
INSERT INTO a VALUES (3);
SQL
is( $node->safe_psql('postgres',
		<<"SQL"), 'ann|{"request": [7, "a\"b"]}', "actor and context, in format $_")
SELECT p ->> 'actor', p -> 'context'
FROM pg_logical_slot_peek_changes('slot', NULL, NULL, 'format', '$_'),
    jsonb_path_query(data::jsonb, 'strict \$.**.provenance') p
SQL
  for qw(relata debezium);
sql(<<'SQL');
CREATE TABLE planned (n int, valid_from timestamptz) USING relata;
INSERT INTO planned VALUES (1, '2999-01-01'), (2, '2999-01-01');
SQL
read_slot('1');

sql(<<'SQL');
BEGIN;
SET LOCAL relata.actor = 'updater';
UPDATE planned SET n = 3 WHERE n = 1;
SELECT FROM planned p WHERE relata.all_versions(p);
UPDATE planned SET n = 4 WHERE n = 2;
SET LOCAL relata.actor = 'deleter';
DELETE FROM planned;
COMMIT;
SQL
is( read_slot(q{e ->> 'op', e #> '{before,n}', e #>> '{provenance,actor}'}),
	"begin||\ndelete|1|deleter\ndelete|2|deleter\ncommit||",
	'a delete that leaves no successor has its own actor');

sql('INSERT INTO a VALUES (5); UPDATE a SET n = 6 WHERE n = 5; DELETE FROM a WHERE n = 6');
is( read_slot(
		q{e ->> 'op', e #> '{before,n}', e #> '{after,n}', e #>> '{source,table}', e #> '{after,_row_id}' IS NOT NULL},
		'format',
		'debezium'),
	"c||5|a|t\nu|5|6|a|t\nd|6||a|f",
	'format debezium');

sql(<<'SQL');
DO $$ BEGIN
    FOR i IN 1 .. 3000 LOOP
        PERFORM set_config('relata.source', i || repeat('.', 500), true);
        INSERT INTO a VALUES (i);
    END LOOP;
END $$
SQL
is(sql(<<'SQL'), 3000, 'a transaction that spills, with a source for each row');
SET work_mem = '64kB';
SELECT count(*) FROM pg_logical_slot_get_changes('slot', NULL, NULL), LATERAL (SELECT data::jsonb) AS j (e)
WHERE rtrim(e #>> '{provenance,source}', '.') = e #>> '{after,n}'
SQL

sql(<<'SQL');
CREATE TABLE filled (id int PRIMARY KEY, body text) USING relata;
INSERT INTO filled SELECT 1, string_agg(md5(i::text), '') FROM generate_series(1, 300) i;
CREATE TABLE clustered (id int PRIMARY KEY) USING relata;
CREATE TABLE ranged (id int PRIMARY KEY) PARTITION BY RANGE (id) USING relata;
CREATE TABLE ranged_low PARTITION OF ranged FOR VALUES FROM (0) TO (10);
INSERT INTO ranged VALUES (1);
CREATE SCHEMA before;
CREATE TABLE before.moved (id int) USING relata;
SQL
read_slot('1');
events_are(<<'SQL', <<'OUT', 'a large value that ADD COLUMN computes');
ALTER TABLE filled ADD loud text GENERATED ALWAYS AS (upper(body)) STORED;
SQL
schema|public.filled|revision 1|revision 2
update|public.filled|body=c*9600 id=1|body=c*9600 id=1 loud=C*9600
OUT

events_are(<<'SQL', <<'OUT', 'a default that a rewrite has since stored');
BEGIN; INSERT INTO clustered VALUES (1); ALTER TABLE clustered ADD n int DEFAULT 5; CLUSTER clustered USING clustered_pkey; COMMIT;
SQL
schema|public.clustered|revision 1|revision 2
insert|public.clustered||id=1 n=5
OUT

events_are(<<'SQL', <<'OUT', 'a partition that leaves and comes back');
BEGIN;
UPDATE ranged SET id = 2;
INSERT INTO ranged VALUES (3);
ALTER TABLE ranged DETACH PARTITION ranged_low;
ALTER TABLE ranged ATTACH PARTITION ranged_low FOR VALUES FROM (0) TO (10);
COMMIT;
SQL
delete|public.ranged|id=1|
insert|public.ranged||id=2
insert|public.ranged||id=3
OUT

events_are(<<'SQL', <<'OUT', 'a schema that is renamed', 'tables', 'after.moved');
INSERT INTO before.moved VALUES (1);
ALTER SCHEMA before RENAME TO after;
INSERT INTO after.moved VALUES (2);
SQL
schema|after.moved|revision 1|revision 2
insert|after.moved||id=2
OUT

# A row of an adopted table starts where its key was deleted, even if its statement began earlier.
sql(<<'SQL');
CREATE TABLE seat (id int PRIMARY KEY, who text);
SELECT relata.adopt('seat');
INSERT INTO seat VALUES (1, 'first');
SQL
my $waiter = start_script($node, 'waiter', <<'SQL');
DO $$ BEGIN
    WHILE EXISTS (TABLE seat) LOOP PERFORM pg_sleep(0.01); END LOOP;
    INSERT INTO seat VALUES (1, 'second');
END $$;
SQL
$node->poll_query_until('postgres',
	q{SELECT count(*) = 1 FROM pg_stat_activity WHERE wait_event = 'PgSleep'})
  or die 'the insert did not begin';
sql('DELETE FROM seat');
finish_clients($waiter);
my $start = sql('SELECT relata.valid_from(s) FROM seat s');
like(read_slot(q{e #>> '{after, who}', (e #>> '{after, valid_from}')::timestamptz}),
	qr/^second\|\Q$start\E$/m, 'a start that was moved');

fails_like($node, 'postgres', "SELECT pg_logical_slot_peek_changes('slot', NULL, NULL, $_->[0])",
	$_->[1], "refuses $_->[0]")
  for [ q{'colour', 'red'}, qr/has no option/ ], [ q{'format', 'xml'}, qr/invalid value/ ],
  [ q{'tables', 'a.b.c'}, qr/invalid value/ ];

is($node->safe_psql('postgres', <<'SQL'), '8|8', 'times are written as to_jsonb() writes them');
SET TimeZone = 'UTC';
CREATE TABLE moment (at timestamptz) USING relata;
INSERT INTO moment VALUES ('2024-05-01 10:00:01'), ('2024-05-01 10:00:01.5'), ('2024-05-01 10:00:01.000001'),
    ('2024-05-01 10:00:02.01020'), ('1999-12-31 23:59:59.75'), ('0044-03-15 12:00:00.1 BC'), ('12024-01-01 00:00:00.25'), ('-infinity');
SELECT count(*), count(m.at) FROM relata.changes(relata.open_snapshot('moment'))
LEFT JOIN ONLY moment m ON to_jsonb(m.at) = event #> '{after, at}' WHERE event ? 'after'
SQL

done_testing();
