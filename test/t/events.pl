# Whatever changes an answer is an event, the same in the feed, the plugin and the audit log.
use strict;
use warnings FATAL => 'all';

use PostgreSQL::Test::Utils;
use Relata::Decoding qw(start_decoding_node);
use Relata::Test qw(same_rows);
use Test::More;

my $node = start_decoding_node('main', 'client_min_messages = warning', 'jit = off');

sub sql { my ($sql) = @_; return $node->safe_psql('postgres', $sql) }

sql(<<'SQL');
CREATE FUNCTION feed(t regclass) RETURNS TABLE (n bigint, e jsonb) LANGUAGE sql AS $$
    SELECT n, e FROM relata.changes(relata.open_tail(t, '-infinity')) WITH ORDINALITY AS c (cursor, e, n)
    WHERE e ->> 'op' NOT IN ('begin', 'commit', 'caught_up')
$$;
CREATE FUNCTION slot(t text) RETURNS SETOF jsonb LANGUAGE sql AS $$
    SELECT e FROM pg_logical_slot_peek_changes('slot', NULL, NULL, 'tables', t), LATERAL (SELECT data::jsonb) AS j (e)
    WHERE e ->> 'op' NOT IN ('begin', 'commit')
$$;
CREATE FUNCTION brief(j jsonb) RETURNS text LANGUAGE sql
RETURN (j ->> 'cents') || ' ' || substr(j ->> 'valid_from', 6, 2) || '-' || substr(j ->> 'valid_to', 6, 2);
CREATE FUNCTION month(m int) RETURNS timestamptz LANGUAGE sql STABLE RETURN make_timestamptz(2024, m, 1, 0, 0, 0, 'UTC');
CREATE TABLE rate (sku int, cents int, note text, PRIMARY KEY (sku, valid_from)) USING relata;
ALTER TABLE rate ALTER note SET STORAGE EXTERNAL;
INSERT INTO rate (sku, cents, note, valid_from, valid_to) SELECT g, 100 * g, repeat('x', 3000), month(1), month(12) FROM generate_series(1, 5) g;
SQL

# Runs one transaction, and compares its events and the audit log's counts.
sub commit_gives
{
	my ($sql, $expected, $name) = @_;
	local $Test::Builder::Level = $Test::Builder::Level + 1;

	return is(sql(<<"SQL") . "\n", $expected, $name);
BEGIN; $sql; COMMIT;
SELECT e ->> 'op', brief(e -> 'before'), brief(e -> 'corrected'), brief(e -> 'ended')
FROM feed('rate') WHERE (e ->> 'system_time')::timestamptz = relata.last_commit_time() ORDER BY n;
SELECT inserted, updated, deleted FROM relata.audit() WHERE at = relata.last_commit_time() AND action = 'write';
SQL
}

commit_gives(
	'UPDATE rate SET cents = 101 WHERE sku = 1; DELETE FROM rate WHERE sku = 1',
	"delete|100 01-12||101 01-12\n0|0|1\n",
	'a row that ends keeps its last values');
commit_gives(
	'DELETE FROM rate WHERE sku = 2 AND relata.portion(month(1), month(12))',
	"delete|200 01-12||\n0|0|1\n",
	'a period that is retracted leaves nothing');
commit_gives('UPDATE rate SET cents = 7 WHERE sku = 1 AND relata.portion(month(3), month(6))',
	<<'OUT', 'a correction of a deleted row');
correct||101 01-12|7 03-06
correct|||101 01-03
correct|||101 06-12
2|1|0
OUT
commit_gives(
	'DELETE FROM rate WHERE sku = 1 AND relata.portion(month(3), month(6))',
	"correct||7 03-06|\n0|0|1\n",
	'a retraction of a deleted row');
commit_gives(<<'SQL', "delete|300 01-12||\n0|0|1\n", 'a row that ends and is then retracted');
DELETE FROM rate WHERE sku = 3; DELETE FROM rate WHERE sku = 3 AND relata.portion(month(1), month(12))
SQL
commit_gives(<<'SQL', <<'OUT', 'a piece that is cut and deleted at once');
DELETE FROM rate WHERE sku = 4 AND relata.portion(month(1), month(6)); DELETE FROM rate WHERE sku = 4
SQL
delete|400 01-12||
correct|||400 06-12
1|0|1
OUT

srand($ENV{RELATA_SEED} // 16);

sub random_write
{
	my ($sku, $from, $cents) = (1 + int rand 3, 1 + int rand 9, int rand 1000);
	my $portion = "relata.portion(month($from), month(" . ($from + 1 + int rand 3) . '))';
	my @writes = (
		("UPDATE rate SET cents = $cents WHERE sku % 3 + 1 = $sku AND $portion") x 3,
		"DELETE FROM rate WHERE sku % 3 + 1 = $sku AND $portion",
		"DELETE FROM rate WHERE sku % 3 + 1 = $sku AND valid_from < month($from)",
		"UPDATE rate SET cents = $cents WHERE sku % 3 + 1 = $sku",
		"INSERT INTO rate (sku, cents, note, valid_from, valid_to) VALUES (nextval('skus'), $cents, repeat('y', 3000), month(1), month(12))",
		"SAVEPOINT s; DELETE FROM rate WHERE $portion; ROLLBACK TO s");

	return $writes[ rand @writes ] . ';';
}

sql(join "\n",
	'CREATE SEQUENCE skus START 10;',
	map {
		join ' ', 'BEGIN;', (map { random_write() } 0 .. rand 4), 'COMMIT;'
	} 1 .. 40);
sql(<<'SQL');
CREATE TABLE seen AS SELECT (e ->> 'system_time')::timestamptz AS at, (e ->> 'row_id')::bigint AS row_id, e FROM feed('rate') WHERE e ? 'row_id';
SQL
same_rows($node, 'postgres',
	<<'FEED', <<'TABLE', 'the events give what was believed at each commit');
SELECT c.at, row_id, md5(image::text) FROM (SELECT DISTINCT at FROM seen) c, LATERAL (
    SELECT DISTINCT ON (row_id) row_id, coalesce(nullif(e -> 'after', 'null'), e -> 'ended') AS image
    FROM seen s WHERE s.at <= c.at ORDER BY row_id, s.at DESC) r
WHERE image <> 'null'
FEED
SELECT c.at, _row_id, md5(jsonb_build_object('sku', sku, 'cents', cents, 'note', note,
    'valid_from', to_char(valid_from AT TIME ZONE 'UTC', 'YYYY-MM-DD"T00:00:00+00:00"'),
    'valid_to', to_char(valid_to AT TIME ZONE 'UTC', 'YYYY-MM-DD"T00:00:00+00:00"'))::text)
FROM (SELECT DISTINCT at FROM seen) c JOIN rate ON system_from <= c.at AND system_to > c.at WHERE relata.all_versions(rate)
TABLE
same_rows($node, 'postgres', <<'FEED', <<'AUDIT', 'the audit log counts the events');
SELECT at, count(*) FILTER (WHERE NOT closes), count(*) FILTER (WHERE closes AND opens), count(*) FILTER (WHERE NOT opens)
FROM seen, LATERAL (SELECT coalesce(e ->> 'before', e ->> 'corrected') IS NOT NULL,
    coalesce(e ->> 'after', CASE e ->> 'op' WHEN 'correct' THEN e ->> 'ended' END) IS NOT NULL) AS s (closes, opens)
GROUP BY at
FEED
SELECT at, inserted, updated, deleted FROM relata.audit(object_type => 'rate') WHERE action = 'write'
AUDIT
same_rows($node, 'postgres', <<'FEED', <<'TABLE', 'provenance is that of relata.provenance()');
SELECT at, row_id, e -> 'provenance' FROM seen WHERE coalesce(e ->> 'after', e ->> 'ended') IS NOT NULL
FEED
SELECT system_from, _row_id, relata.provenance() -> 0 || '{"ended": null}' FROM rate WHERE relata.all_versions(rate)
TABLE

sql(<<'SQL');
BEGIN; DELETE FROM rate; ALTER TABLE rate ADD unit text DEFAULT 'kg'; COMMIT;
BEGIN; UPDATE rate SET cents = 1 WHERE relata.portion(month(2), month(11)); ALTER TABLE rate RENAME unit TO per; COMMIT;
BEGIN; UPDATE rate SET cents = 2 WHERE relata.portion(month(3), month(9)); ALTER TABLE rate ALTER cents TYPE text; COMMIT;
CREATE TABLE sale (id int PRIMARY KEY, cents int) PARTITION BY RANGE (id) USING relata;
CREATE TABLE sale_low (id int PRIMARY KEY, cents int);
INSERT INTO sale_low VALUES (1, 0), (2, 0), (3, 0);
BEGIN; ALTER TABLE sale ATTACH PARTITION sale_low FOR VALUES FROM (0) TO (10);
UPDATE sale SET cents = 5 WHERE id = 1; DELETE FROM sale WHERE id = 3; COMMIT;
BEGIN; UPDATE sale SET cents = 6 WHERE id = 2; ALTER TABLE sale DETACH PARTITION sale_low; COMMIT;
CREATE TABLE keyed (sku text PRIMARY KEY, n int) USING relata;
ALTER TABLE keyed DROP CONSTRAINT keyed_pkey, ADD PRIMARY KEY (valid_from, sku);
ALTER TABLE keyed RENAME sku TO code;
ALTER TABLE keyed DROP CONSTRAINT keyed_pkey;
CREATE DOMAIN document AS json;
CREATE TABLE adopted (id int PRIMARY KEY, body document);
SELECT relata.adopt('adopted', columns => false);
INSERT INTO adopted VALUES (1, '{"b":1,  "a":2}'), (2, NULL);
BEGIN; UPDATE adopted SET body = '[ ]' WHERE id = 2; DELETE FROM adopted; COMMIT;
SQL
is( sql(
		<<'SQL'), "insert||5|\ninsert||0|\ndelete|5||5\ndelete|0||6\n2|0|0\n0|0|2", 'a partition that is written as it comes and goes');
SELECT e ->> 'op', e #> '{before, cents}', e #> '{after, cents}', e #> '{ended, cents}' FROM feed('sale') WHERE e ? 'row_id' ORDER BY e ->> 'system_time', e #> '{after, id}', n;
SELECT inserted, updated, deleted FROM relata.audit(object_type => 'sale') WHERE action = 'write';
SQL
is( sql(q{SELECT string_agg(e #>> '{after, key}', ' ' ORDER BY n) FROM feed('keyed')}),
	'["sku"] ["valid_from", "sku"] ["valid_from", "code"] []',
	'a schema has the whole key');
same_rows(
	$node, 'postgres',
	"SELECT e FROM feed('$_')",
	"SELECT slot('$_')",
	"the plugin sends the feed's events of $_") for qw(rate sale keyed adopted);

is(sql(<<'SQL'), qq{["hash", "hint"]|t|\n["hint"]||true\nt\nt}, 'an erasure of columns');
CREATE TABLE login (id int PRIMARY KEY, hash text, hint text) USING relata;
INSERT INTO login VALUES (1, 'a', 'b'), (2, 'c', 'd');
UPDATE login SET hash = 'e';
SELECT relata.open_tail('login') AS start \gset
SELECT relata.forget_columns('login', '{hash, hint}', '{"id": 2}', 'asked') AS receipt \gset
SELECT relata.forget_columns('login', '{hint}', reason => 'asked') AS receipt \gset
SELECT e -> 'columns', (e ->> 'row_id')::bigint = (SELECT _row_id FROM ONLY login WHERE id = 2), e -> 'all'
FROM feed('login') WHERE e ->> 'op' = 'forget_columns' ORDER BY n;
SELECT ARRAY(SELECT e FROM feed('login') WHERE e ? 'columns' ORDER BY n) = ARRAY(SELECT e FROM slot('login') e WHERE e ? 'columns');
SELECT bool_and((SELECT event ->> 'op' FROM relata.changes(c.cursor, 1)) = 'commit') FROM relata.changes(:'start') c WHERE event ? 'columns';
SQL

is(sql(<<'SQL'), 'hint id valid_from', 'the feed leaves columns out, under any name');
ALTER TABLE login RENAME hash TO digest;
UPDATE login SET digest = 'f';
SELECT string_agg(DISTINCT key, ' ' ORDER BY key)
FROM relata.changes(relata.open_snapshot('login', history => true), exclude_columns => '{login.hash, valid_to}'), jsonb_each(event -> 'after');
SQL

my ($printed) = run_command(
	[
		qw(relata tail login --once --snapshot --exclude-column digest -d),
		$node->connstr('postgres')
	]);
ok($printed =~ /"after": \{"id": 1, "hint": "b", "valid_to"/ && $printed !~ /"f"/,
	'and so does relata tail');

# The first commit keeps its keys.  In the others, row 1 takes the key that row 2 gives up.
is( sql(
		<<'SQL'), "1 2 2 1 2 1\n1 2 2 1 2 1\n2 1\n0", 'only a commit that keeps its keys skips their order');
CREATE TABLE seat (id int PRIMARY KEY, place int UNIQUE, n int) USING relata;
CREATE TABLE guest (id int, name text) USING relata;
CREATE UNIQUE INDEX ON guest (lower(name));
INSERT INTO seat VALUES (1, 1), (2, 2); INSERT INTO guest VALUES (1, 'a'), (2, 'b');
UPDATE seat SET n = 1;
BEGIN; UPDATE guest SET name = 'c' WHERE id = 2; UPDATE guest SET name = 'b' WHERE id = 1; COMMIT;
BEGIN; UPDATE seat SET place = 3 WHERE id = 2; UPDATE seat SET place = 2 WHERE id = 1; COMMIT;
BEGIN; UPDATE seat SET n = 2; UPDATE seat SET place = 4 WHERE id = 2; UPDATE seat SET place = 3 WHERE id = 1; COMMIT;
SELECT string_agg(e #>> '{before, id}', ' ' ORDER BY n) FROM feed('seat');
SELECT string_agg(e #>> '{before, id}', ' ') FROM slot('seat') e;
SELECT string_agg(e #>> '{before, id}', ' ' ORDER BY n) FROM feed('guest');
SELECT relata.checkpoint() AS checkpoint \gset
SELECT count(*) FROM relata.verify();
SQL

is(sql(<<'SQL'), 't|t', 'numbers and large containers are what the server makes of them');
CREATE TABLE wide (numbers bigint[], nested jsonb) USING relata;
INSERT INTO wide SELECT array_agg(n) || '{0, 9223372036854775807, -9223372036854775808}', jsonb_object_agg(n, jsonb_build_array(n, 'x', n > 0, null, '{}'::jsonb))
FROM (SELECT (sign * 10::numeric ^ power)::bigint + step FROM generate_series(0, 18) power, unnest('{1, -1}'::int[]) sign, generate_series(0, 1) step) s (n);
SELECT e #> '{after, numbers}' = to_jsonb(numbers) AND e #> '{after, nested}' = nested, record_image_eq(ROW(e), ROW(e::text::jsonb))
FROM feed('wide'), wide WHERE e ->> 'op' = 'insert';
SQL

done_testing();
