# A mirror and the plugin follow their publisher through compaction, portion writes, ALTERs and removals.
use strict;
use warnings FATAL => 'all';

use Relata::Decoding qw(start_decoding_node);
use Relata::Test qw(start_node fails_like);
use Test::More;

my $publisher = start_decoding_node('publisher');
my $mirror = start_node(
	'mirror',
	'wal_retrieve_retry_interval = 20ms',
	'max_worker_processes = 24',
	'max_logical_replication_workers = 12');

sub publisher_sql { my ($sql) = @_; return $publisher->safe_psql('postgres', $sql) }
sub mirror_sql { my ($sql) = @_; return $mirror->safe_psql('postgres', $sql) }

sub on_both
{
	my ($sql) = @_;

	publisher_sql($sql);
	mirror_sql($sql);
	return;
}

sub catch_up
{
	my $last = publisher_sql('SELECT max(stamp) FROM relata.commit_log');

	# Compaction takes no stamp, so wait for the position too.
	$mirror->poll_query_until('postgres', "SELECT max(stamp) >= '$last' FROM relata.commit_log")
	  or die "the mirror has stopped\n";
	$publisher->wait_for_catchup('everything', 'replay', $publisher->lsn('insert'));
	return;
}

sub same_answers
{
	my ($name, @queries) = @_;
	local $Test::Builder::Level = $Test::Builder::Level + 1;
	my $sql = join ';',
	  map { "SELECT count(*), md5(string_agg(q::text, ',' ORDER BY q::text)) FROM $_ q" } @queries;

	catch_up();
	return is(mirror_sql($sql), publisher_sql($sql), $name);
}

sub same_history
{
	my ($when, @tables) = @_;
	local $Test::Builder::Level = $Test::Builder::Level + 1;

	return same_answers(
		"the mirror is equal $when",
		(map { ($_, "relata.versions('$_')") } @tables),
		'(SELECT segments, compacted_versions FROM relata.storage WHERE NOT retired)',
		'relata.commit_log');
}

sub plugin_events
{
	return publisher_sql(q{SELECT count(*) FROM pg_logical_slot_get_changes('slot', NULL, NULL)});
}

# The feed reads history and the plugin reads WAL, so each is the other's oracle.
sub same_events
{
	my ($sql, $table, $name) = @_;
	local $Test::Builder::Level = $Test::Builder::Level + 1;
	my $cursor = publisher_sql("SELECT relata.open_tail('$table')");
	my $rows =
	  q{WHERE e ->> 'op' IN ('insert', 'update', 'delete', 'forget', 'schema') ORDER BY e::text};
	my $feed = "SELECT e FROM relata.changes('$cursor') c (cursor, e) $rows";

	plugin_events();
	publisher_sql($sql);
	my $expected = publisher_sql($feed) or die "no events for $name\n";
	is( publisher_sql(
			"SELECT e FROM (SELECT data::jsonb - 'key' e FROM pg_logical_slot_get_changes('slot', NULL, NULL)) c $rows"
		),
		$expected,
		"plugin and feed agree on $name");
	return [ $feed, $expected ];
}

sub all_agree
{
	my ($sql, $table, $name) = @_;
	local $Test::Builder::Level = $Test::Builder::Level + 1;
	my ($feed, $expected) = @{ same_events($sql, $table, $name) };

	same_history("after $name", $table);
	return is(mirror_sql($feed), $expected, "the mirror's feed has $name");
}

publisher_sql(<<'SQL');
CREATE ROLE keeper;
CREATE TABLE item (id int PRIMARY KEY, n int, note text, gone int) USING relata;
ALTER TABLE item OWNER TO keeper;
CREATE TABLE rate (sku int, cents int, valid_from timestamptz, valid_to timestamptz, PRIMARY KEY (sku, valid_from)) USING relata;
CREATE TABLE spread (id int, n int, valid_from timestamptz, valid_to timestamptz, PRIMARY KEY (id, valid_from)) PARTITION BY RANGE (id);
CREATE TABLE spread_low PARTITION OF spread FOR VALUES FROM (0) TO (10);
CREATE TABLE spread_high PARTITION OF spread FOR VALUES FROM (10) TO (100);
SELECT relata.adopt('spread', reads => 'all', use_columns => true);
INSERT INTO item SELECT i, 0, 'secret ' || i, i FROM generate_series(1, 200) i;
UPDATE item SET n = 1;
UPDATE item SET n = 2;
INSERT INTO rate SELECT i, 100, '2020-01-01', '2021-01-01' FROM generate_series(1, 3) i;
INSERT INTO spread SELECT i, 0, '2020-01-01', '2021-01-01' FROM generate_series(1, 15) i;
SELECT relata.compact('item');
SELECT relata.publish('everything');
SQL

my $dump = $mirror->basedir . '/schema.sql';
my $connection = $publisher->connstr . ' dbname=postgres';
mirror_sql('DROP EXTENSION relata; DROP SCHEMA relata; CREATE ROLE keeper');
$publisher->command_ok([ qw(pg_dump --schema-only --no-publications -f), $dump, 'postgres' ],
	'dump the schema');
$mirror->command_ok([ qw(psql -Xq -v ON_ERROR_STOP=1 -f), $dump, 'postgres' ], 'restore it');
mirror_sql("CREATE SUBSCRIPTION everything CONNECTION '$connection' PUBLICATION everything");
$mirror->poll_query_until('postgres', q{SELECT bool_and(srsubstate = 'r') FROM pg_subscription_rel})
  or die "no copy\n";
same_history('after copying a compacted table', qw(item rate spread));
all_agree('DELETE FROM rate WHERE sku = 3; SELECT relata.revert(ARRAY[relata.last_commit_time()])',
	'rate', 'a row that comes back');

all_agree(
	<<"SQL", $_->[0], "portion writes to $_->[0]") for [qw(rate sku cents)], [qw(spread id n)];
UPDATE $_->[0] SET $_->[2] = 7 WHERE $_->[1] = 1 AND relata.portion('2020-03-01', '2020-06-01');
DELETE FROM $_->[0] WHERE $_->[1] = 2 AND relata.portion('2020-03-01', '2020-06-01');
BEGIN;
UPDATE $_->[0] SET $_->[2] = 8 WHERE relata.portion('2020-02-01', '2020-04-01');
UPDATE $_->[0] SET $_->[2] = 9 WHERE relata.portion('2020-03-15', '2020-09-01');
DELETE FROM $_->[0] WHERE relata.portion('2020-01-01', '2020-02-15');
COMMIT;
SQL
all_agree(
	'UPDATE spread SET id = id + 50 WHERE id < 3; BEGIN; UPDATE spread SET n = 1; TRUNCATE spread_low; COMMIT',
	'spread',
	'writes across partitions');

publisher_sql('UPDATE item SET n = 3; DELETE FROM item WHERE id > 190');
plugin_events();
isnt(publisher_sql("SELECT relata.compact('$_')"), 0, "$_ is compacted while it has a mirror")
  for qw(item rate spread);
same_history('after compaction', qw(item rate spread));
isnt(publisher_sql(q{SELECT relata.decompact('rate')}), 0, 'and decompacted');
same_history('after decompaction', 'rate');
is(plugin_events(), 0, 'the plugin sends nothing for either');

fails_like(
	$mirror, 'postgres',
	"SELECT relata.$_",
	qr/cannot .* in a mirror/,
	"a mirror refuses $_")
  for q{compact('item')}, q{decompact('item')}, q{purge('item')},
  q{forget('item', '{"id": 1}', 'asked')};

for my $change (
	[ item => 'ADD size int DEFAULT 4, ADD empty int' ],
	[ item => 'DROP empty' ],
	[ item => 'DROP gone' ],
	[ item => 'ALTER n TYPE text USING n || $$ kg$$' ],
	[ item => 'ADD serial serial' ],
	[ item => 'ADD drawn float8 DEFAULT random(), DROP size' ],
	[ spread => 'ALTER n TYPE numeric USING n / 2.0' ])
{
	my ($table, $action) = @$change;

	mirror_sql("SELECT relata.alter_mirror('$table', 'ALTER TABLE $table $action')");
	all_agree("ALTER TABLE $table $action", $table, $action);
	publisher_sql("SELECT relata.compact('$table')");
}

is(mirror_sql('TABLE relata.staged_alters'), '', 'each staged ALTER has run');

# The mirror's own copies of a row go with it.
catch_up();
mirror_sql(q{ANALYZE item; SELECT relata.submit_job('SELECT note FROM item')});
is(mirror_sql('SELECT relata.wait_job(1)'), 'done', 'a mirror runs jobs');
my $sampled =
  q{SELECT count(*) > 0 FROM pg_stats WHERE concat(most_common_vals, histogram_bounds) ~ '"secret 1"'};
is(mirror_sql($sampled), 't', 'and samples values');
all_agree(q{SELECT relata.forget('item', '{"id": 1}', 'asked')}, 'item',
	'an erasure from segments');
is(mirror_sql("SELECT state FROM relata.jobs; $sampled"),
	"erased\nf", 'neither keeps the erased row');

on_both(q{SELECT relata.configure('spread', retention => '1 ms')});
publisher_sql(q{SELECT relata.expire('spread')});
same_history('after retention', 'spread');
fails_like(
	$mirror, 'postgres',
	q{SELECT FROM spread s WHERE relata.as_of_system(s, '2020-01-01')},
	qr/no longer has all versions/,
	'the mirror knows what has expired');

publisher_sql(q{SELECT relata.purge('spread')});
same_history('after a purge', 'spread');

publisher_sql('DROP TABLE rate');
catch_up();
mirror_sql('DROP TABLE rate');
my $retired = publisher_sql('SELECT history FROM relata.retired_tables');
same_answers('the mirror is equal after DROP', "relata.versions('$retired')");
publisher_sql("SELECT relata.purge('$retired')");
catch_up();
is(mirror_sql("SELECT count(*) FROM relata.versions('$retired')"),
	0, 'a purge of a dropped table reaches the mirror');

publisher_sql('SELECT relata.pack_commits()');
same_answers('the mirror has the ledger', 'relata.ledger', 'relata.ledger_removed');
is($_->safe_psql('postgres', 'SELECT * FROM relata.verify()'), '', $_->name . ' verifies')
  for $publisher, $mirror;

mirror_sql('DROP SUBSCRIPTION everything; UPDATE item SET note = NULL');
is(mirror_sql(q{SELECT relata.compact('item'); SELECT * FROM relata.verify()}),
	189, 'once promoted, it compacts by itself');

done_testing();
