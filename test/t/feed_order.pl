# A sink with immediate keys can apply the feed and the plugin event by event.  A consumer can move
# between the two, and "relata tail" follows several tables.
use strict;
use warnings FATAL => 'all';

use PostgreSQL::Test::Utils;
use Relata::Decoding qw(start_decoding_node);
use Test::More;

my $node = start_decoding_node('main');
my $seed = $ENV{RELATA_SEED} // 1;

sub sql { my ($sql) = @_; return $node->safe_psql('postgres', $sql) }

for my $schema (qw(shop by_feed by_slot by_sql by_sql_kept))
{
	my $using = $schema =~ /shop|kept/ ? 'USING relata' : '';

	sql(<<"SQL");
CREATE SCHEMA $schema;
CREATE TABLE $schema.parent (id int PRIMARY KEY, code numeric UNIQUE, link int REFERENCES $schema.parent) $using;
CREATE TABLE $schema.child (id int PRIMARY KEY, code numeric REFERENCES $schema.parent (code), link int UNIQUE) $using;
ALTER TABLE $schema.parent ADD favourite int REFERENCES $schema.child;
SQL
}

# No row is written twice in a transaction, so the order of its statements is one that works.
sql(<<'SQL');
CREATE FUNCTION pick() RETURNS int LANGUAGE sql RETURN nullif(floor(random() * 9)::int, 0);
CREATE PROCEDURE churn(transactions int) LANGUAGE plpgsql AS $$
DECLARE
    name text;
    untouched CONSTANT text := 'id = $4 AND system_from < ''9999-01-01''';
BEGIN
    FOR i IN 1..transactions LOOP
        FOR j IN 1..40 LOOP
            name := CASE WHEN random() < 0.5 THEN 'parent' ELSE 'child' END;
            BEGIN
                EXECUTE format((ARRAY[
                    'INSERT INTO shop.%I (id, code, link) VALUES ($1, $2, $3)',
                    'UPDATE shop.%I SET id = $1 WHERE %s',
                    'UPDATE shop.%I SET code = $2, link = $3 WHERE %s',
                    'UPDATE shop.parent SET favourite = $1 WHERE %2$s',
                    'DELETE FROM shop.%I WHERE %s'])[1 + floor(random() * 5)], name, untouched)
                USING pick(), round(pick(), floor(random() * 3)::int), pick(), pick();
            EXCEPTION WHEN integrity_constraint_violation THEN
            END;
        END LOOP;
        COMMIT;
    END LOOP;
END $$;

CREATE FUNCTION apply(sink name, e jsonb) RETURNS void LANGUAGE plpgsql AS $$
DECLARE
    target CONSTANT text := sink || '.' || split_part(e ->> 'table', '.', 2);
    columns CONSTANT text := 'id, code, link' || CASE WHEN target LIKE '%parent' THEN ', favourite' ELSE '' END;
    new_row CONSTANT text := format('SELECT %s FROM jsonb_populate_record(NULL::%s, $1)', columns, target);
BEGIN
    EXECUTE CASE e ->> 'op'
        WHEN 'insert' THEN format('INSERT INTO %s %s', target, new_row)
        WHEN 'update' THEN format('UPDATE %s SET (%s) = (%s) WHERE id = $2', target, columns, new_row)
        WHEN 'delete' THEN format('DELETE FROM %s WHERE id = $2', target)
        ELSE 'SELECT' END
    USING e -> 'after', (e #>> '{before, id}')::int;
END $$;
SQL

my $tables = "'{shop.child, shop.parent}'";

sub from_feed
{
	my ($sink, $cursor) = @_;

	return sql(<<"SQL");
WITH applied AS MATERIALIZED (SELECT apply('$sink', event), event FROM relata.changes('$cursor'))
SELECT event ->> 'position' FROM applied WHERE event ->> 'op' = 'caught_up'
SQL
}

sub from_slot
{
	my ($sink, @options) = @_;
	my $options = join '', map { ", '$_'" } tables => 'shop.*', @options;

	return sql(
		"SET work_mem = '64kB'; SELECT apply('$sink', data::jsonb) FROM pg_logical_slot_get_changes('slot', NULL, NULL $options)"
	);
}

sub is_copy
{
	my ($sink, $name) = @_;
	my $rows = q{SELECT id, code, link, favourite FROM ONLY %1$s.parent ORDER BY 1;
		SELECT id, code, link FROM ONLY %1$s.child ORDER BY 1};
	local $Test::Builder::Level = $Test::Builder::Level + 1;

	return is(sql(sprintf $rows, $sink), sql(sprintf $rows, 'shop'), $name);
}

sub churn
{
	my ($transactions) = @_;

	return sql('SELECT setseed(' . ($seed++ % 1000) / 1000 . "); CALL churn($transactions)");
}

sub materialize
{
	my ($sink) = @_;

	return sql(
		"SELECT relata.materialize_tables('{$sink.child, $sink.parent}', 'shop', sources => $tables)"
	);
}

# With no cycle between its tables, this copy gets their rows in batches.
sql('ALTER TABLE by_sql_kept.parent DROP CONSTRAINT parent_favourite_fkey');
my $position = sql("SELECT relata.open_tails($tables)");
materialize('by_sql');
churn(30);
materialize('by_sql_kept');
churn(10);
for my $sink (qw(by_sql by_sql_kept))
{
	materialize($sink);
	is_copy($sink, "materialize breaks no key: $sink");
}
sql('INSERT INTO shop.parent (id, link) SELECT id, nullif(id + 1, 1101) FROM generate_series(100, 1100) id'
);
$position = from_feed('by_feed', $position);
is_copy('by_feed', 'the feed breaks no key');
from_slot('by_slot');
is_copy('by_slot', 'nor does the plugin');

# The slot still has what the feed has delivered, and what it will.
churn(3);
$position = from_feed('by_feed', $position);
churn(3);
from_slot('by_feed', after => $position);
is_copy('by_feed', 'from the feed to a slot');
churn(3);
$position = sql("SELECT relata.open_tails($tables)");
churn(3);
from_slot('by_feed', until => $position);
from_feed('by_feed', $position);
is_copy('by_feed', 'and back');

my (undef, undef, $error) = $node->psql('postgres',
	"SELECT pg_logical_slot_get_changes('slot', NULL, NULL, 'after', relata.open_snapshot('shop.child'))"
);
like($error, qr/invalid value for option "after"/, 'only a position will do');

# A slot that is newer than a commit which the feed has not delivered.
sql('CREATE TABLE missed (id int) USING relata; CREATE TABLE quiet (id int) USING relata');
my %opened = map { $_ => sql("SELECT relata.open_tail('$_')") } qw(missed quiet);
sql('INSERT INTO missed VALUES (1)');
sql(q{SELECT pg_create_logical_replication_slot('late', 'relata')});
$node->safe_psql(
	'postgres',
	'CREATE_REPLICATION_SLOT exported LOGICAL relata EXPORT_SNAPSHOT',
	replication => 'database');
$node->safe_psql(
	'postgres',
	'CREATE_REPLICATION_SLOT bare LOGICAL relata NOEXPORT_SNAPSHOT',
	replication => 'database');
$opened{caught_up} = sql("SELECT relata.open_tail('missed')");
sql('INSERT INTO missed VALUES (2)');

for my $slot (qw(late exported bare))
{
	my $read =
	  "SELECT count(*) FROM pg_logical_slot_get_changes('$slot', NULL, NULL, 'after', '%s')";

	(undef, undef, $error) = $node->psql('postgres', sprintf($read, $opened{missed}));
	like($error, qr/slot "$slot" was created too late/, "$slot: no commit can be missed");
	is(sql(sprintf($read, $opened{caught_up})), 3, 'a later position will do');
	is(sql(sprintf($read, $opened{$_})), 0, "and so will $_, once the slot has moved on")
	  for qw(caught_up quiet);
	unlink $node->data_dir . "/pg_replslot/$slot/relata_start";
	(undef, undef, $error) = $node->psql('postgres', sprintf($read, $opened{caught_up}));
	like($error, qr/cannot tell where slot "$slot" began/, 'a slot of unknown age is refused');
	sql("SELECT pg_drop_replication_slot('$slot')");
}

sql('CREATE TABLE "a ""b"", c" (id int) USING relata; INSERT INTO "a ""b"", c" VALUES (1)');
my @tail = (qw(relata tail --once -d), $node->connstr('postgres'));
my $file = PostgreSQL::Test::Utils::tempdir() . '/position';
command_like(
	[ @tail, qw(--snapshot --schema shop --position-file), $file, '"a ""b"", c"' ],
	qr/\A(?=.*"shop.parent")(?=.*"shop.child")(?=.*"public.\\"a ).*"snapshot_end"/s,
	'tail of a schema and a table');
sql('WITH p AS (INSERT INTO shop.parent VALUES (50, 50)) INSERT INTO shop.child VALUES (50, 50)');
command_like(
	[ @tail, '--position-file', $file ],
	qr/\A.*"begin".*\n.*"shop.parent".*\n.*"shop.child".*\n.*"commit".*\n.*"caught_up".*\n\z/,
	'it goes on from its file');
command_fails_like([ @tail, qw(--schema by_feed) ], qr/at least one table/, 'a schema with none');

# Periods move about under a timeline key and a temporal foreign key, which the sinks have too.
for my $schema (qw(timed timed_by_feed timed_by_slot))
{
	sql(<<"SQL");
CREATE SCHEMA $schema;
CREATE TABLE $schema.rate (id int, sku int, PRIMARY KEY (sku, valid_from)) USING relata;
CREATE TABLE $schema.deal (id int, sku int) USING relata;
SELECT relata.add_foreign_key('$schema.deal', '{sku}', '$schema.rate');
SQL
}
$position = sql(q{SELECT relata.open_tails('{timed.deal, timed.rate}')});
sql(q{SELECT pg_create_logical_replication_slot('timed', 'relata')});
sql("SELECT setseed($seed % 1000 / 1000.0);" . <<'SQL');
CREATE SEQUENCE ids;
DO $$
DECLARE
    start timestamptz;
    name text;
BEGIN
    FOR i IN 1..25 LOOP
        FOR j IN 1..40 LOOP
            start := timestamptz '2999-12-28Z' + pick() * interval '1 day';
            name := CASE WHEN random() < 0.5 THEN 'rate' ELSE 'deal' END;
            CONTINUE WHEN start IS NULL;
            BEGIN
                EXECUTE format((ARRAY[
                    'INSERT INTO timed.%I (id, sku, valid_from, valid_to) VALUES (nextval(''ids''), $1, $2, $3)',
                    'UPDATE timed.%I SET valid_from = $2, valid_to = $3 WHERE _row_id = (%s)',
                    'DELETE FROM timed.%I WHERE _row_id = (%s)'])[1 + floor(random() * 3)], name,
                    format('SELECT _row_id FROM ONLY timed.%I WHERE system_from < ''9999-01-01'' ORDER BY random() LIMIT 1', name))
                USING floor(random() * 2)::int, start, start + (1 + floor(random() * 2)) * interval '1 day';
            EXCEPTION WHEN integrity_constraint_violation THEN
            END;
        END LOOP;
        COMMIT;
    END LOOP;
END $$;
CREATE FUNCTION apply_timed(sink name, e jsonb) RETURNS void LANGUAGE plpgsql AS $$
DECLARE
    target CONSTANT text := sink || '.' || split_part(e ->> 'table', '.', 2);
    columns CONSTANT text := 'id, sku, valid_from, valid_to';
    new_row CONSTANT text := format('SELECT %s FROM jsonb_populate_record(NULL::%s, $1)', columns, target);
BEGIN
    EXECUTE CASE e ->> 'op'
        WHEN 'insert' THEN format('INSERT INTO %s (%s) %s', target, columns, new_row)
        WHEN 'update' THEN format('UPDATE %s SET (%s) = (%s) WHERE id = $2', target, columns, new_row)
        WHEN 'delete' THEN format('DELETE FROM %s WHERE id = $2', target)
        ELSE 'SELECT' END
    USING e -> 'after', (e #>> '{before, id}')::int;
END $$;
SQL
my $periods = join ' UNION ALL ',
  map { "SELECT id, sku, valid_from, valid_to FROM ONLY %1\$s.$_" } qw(rate deal);
for my $case (
	[ timed_by_feed => "event) FROM relata.changes('$position')" ],
	[
		timed_by_slot =>
		  "data::jsonb) FROM pg_logical_slot_get_changes('timed', NULL, NULL, 'tables', 'timed.*')"
	])
{
	my ($sink, $events) = @$case;

	sql("SET work_mem = '64kB'; SELECT apply_timed('$sink', $events");
	is( sql(sprintf "$periods ORDER BY 1", $sink),
		sql(sprintf "$periods ORDER BY 1", 'timed'),
		"no key over periods is broken: $sink");
}

# Two partitions have a key of their own, which the plugin learns of as it decodes.
sql(<<'SQL');
CREATE TABLE seat (id int, day date, label text) PARTITION BY RANGE (day) USING relata;
CREATE TABLE early PARTITION OF seat FOR VALUES FROM (MINVALUE) TO ('2020-01-01') PARTITION BY HASH (id);
CREATE TABLE early_0 PARTITION OF early FOR VALUES WITH (MODULUS 1, REMAINDER 0);
CREATE TABLE later PARTITION OF seat DEFAULT;
CREATE TABLE recent PARTITION OF seat FOR VALUES FROM ('2020-01-01') TO ('2021-01-01');
INSERT INTO seat SELECT i, date '2019-01-01' + 400 * ((i - 1) / 2), i FROM generate_series(1, 6) AS i;
SELECT pg_create_logical_replication_slot('seats', 'relata');
UPDATE seat SET label = label::int + 1;
CREATE UNIQUE INDEX ON early_0 (label);
CREATE UNIQUE INDEX ON later (label);
BEGIN;
UPDATE seat SET label = id + 2 WHERE id % 2 = 0;
UPDATE seat SET label = id + 2 WHERE id % 2 = 1;
COMMIT;
SQL
is( sql(q{SELECT string_agg(data::jsonb #>> '{after, id}', '') FROM pg_logical_slot_get_changes('seats', NULL, NULL)}
	),
	'123456' . '213465',
	"the plugin respects a partition's own key, in that partition alone");

done_testing();
