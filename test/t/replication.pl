# A physical standby and a logical mirror have their publisher's history, and other subscribers its live rows.
use strict;
use warnings FATAL => 'all';

use Relata::Test qw(start_node start_standby crash create_database fails_like);
use Test::More;

my @quick = (
	'wal_retrieve_retry_interval = 50ms',
	'max_worker_processes = 24',
	'max_logical_replication_workers = 12');
my $publisher = start_node(
	'publisher',
	'wal_level = logical',
	'max_replication_slots = 20',
	'max_wal_senders = 20');
my $subscriber = start_node('subscriber', @quick, 'max_replication_slots = 20');
my $standby = start_standby($publisher, 'standby');

sub publisher_sql { my ($sql) = @_; return $publisher->safe_psql('postgres', $sql) }

sub subscribe
{
	my ($database, $name) = @_;
	my $connection = $publisher->connstr . ' dbname=postgres';

	$subscriber->safe_psql($database,
		"CREATE SUBSCRIPTION $name CONNECTION '$connection' PUBLICATION $name");
	return;
}

# Logical decoding lags behind a commit, so wait for the answer rather than for a position.
sub comes_to_equal
{
	my ($node, $database, $query, $name, $oracle) = @_;
	local $Test::Builder::Level = $Test::Builder::Level + 1;
	my $digest = sub {
		"SELECT count(*) || md5(coalesce(string_agg(q::text, ',' ORDER BY q::text), '')) FROM ($_[0]) q";
	};

	return ok(
		$node->poll_query_until(
			$database, $digest->($query), publisher_sql($digest->($oracle // $query))),
		$name);
}

sub same_history
{
	my ($when, @tables) = @_;

	for my $node ($standby, $subscriber)
	{
		comes_to_equal($node, 'postgres', "SELECT * FROM $_", $node->name . " has $_ $when")
		  for @tables, 'relata.commit_log', 'relata.event_log';
	}
	return;
}

publisher_sql(<<'SQL');
CREATE TABLE item (id int PRIMARY KEY, n int, note text, doc json) USING relata;
CREATE TABLE keyless (n int) USING relata;
CREATE TABLE spread (id int PRIMARY KEY, n int) PARTITION BY RANGE (id);
CREATE TABLE spread_low PARTITION OF spread FOR VALUES FROM (0) TO (10);
CREATE TABLE spread_high PARTITION OF spread FOR VALUES FROM (10) TO (100);
SELECT relata.adopt('spread', reads => 'all', columns => true);
CREATE TABLE plain (id int PRIMARY KEY);
CREATE ROLE keeper;
ALTER TABLE item OWNER TO keeper;
ALTER TABLE item ALTER note SET STORAGE EXTERNAL;
INSERT INTO item SELECT i, 0, repeat('x', 5000), '{}' FROM generate_series(1, 20) i;
INSERT INTO keyless VALUES (1), (1), (2);
INSERT INTO spread SELECT i, 0 FROM generate_series(1, 15) i;
INSERT INTO plain VALUES (1), (2);
UPDATE item SET n = 1 WHERE id < 5;
UPDATE spread SET n = 1;
DELETE FROM item WHERE id = 20;
SELECT relata.publish('mirror');
SELECT relata.publish('live', '{item,spread}', history => false);
CREATE PUBLICATION from_plain FOR TABLE plain;
SQL

$subscriber->safe_psql('postgres', 'DROP EXTENSION relata; DROP SCHEMA relata; CREATE ROLE keeper');
my $dump = $subscriber->basedir . '/schema.sql';
$publisher->command_ok([ qw(pg_dump --schema-only --no-publications -f), $dump, 'postgres' ],
	'dump the schema');
$subscriber->command_ok([ qw(psql -Xq -v ON_ERROR_STOP=1 -f), $dump, 'postgres' ], 'restore it');
subscribe('postgres', 'mirror');

$subscriber->safe_psql('postgres', 'CREATE DATABASE live');
$subscriber->safe_psql('live',
	'CREATE TABLE item (id int PRIMARY KEY, n int, note text, doc json); CREATE TABLE spread (id int PRIMARY KEY, n int)'
);
subscribe('live', 'live');

create_database($subscriber, 'keeper');
$subscriber->safe_psql('keeper', 'CREATE TABLE plain (id int PRIMARY KEY) USING relata');
subscribe('keeper', 'from_plain');

$subscriber->poll_query_until($_, q{SELECT bool_and(srsubstate = 'r') FROM pg_subscription_rel})
  or die "no copy in $_\n"
  for qw(postgres live keeper);
same_history('after the first copy', qw(item keyless spread));

publisher_sql(<<'SQL');
UPDATE item SET n = n + 1;
BEGIN;
UPDATE item SET id = 100 WHERE id = 1;
DELETE FROM item WHERE id = 2;
SELECT count(*) FROM item;
INSERT INTO item VALUES (50, 0, repeat('y', 5000)), (51, 0, NULL);
UPDATE item SET n = 9 WHERE id = 50;
DELETE FROM item WHERE id = 51;
SAVEPOINT s; DELETE FROM item; ROLLBACK TO s;
UPDATE spread SET id = id + 50 WHERE id < 3;
COMMIT;
BEGIN; UPDATE keyless SET n = n + 1; INSERT INTO keyless VALUES (7); PREPARE TRANSACTION 'p';
COMMIT PREPARED 'p';
TRUNCATE keyless, plain;
INSERT INTO keyless VALUES (3);
INSERT INTO plain VALUES (3);
SQL
crash($subscriber);
publisher_sql('UPDATE item SET n = -n WHERE id > 10');
same_history('after more writes and a crash', qw(item keyless spread));
comes_to_equal(
	$subscriber, 'postgres',
	'SELECT relata.stable_time()',
	'a mirror has the stable time of its publisher');
comes_to_equal(
	$subscriber, 'live',
	'SELECT * FROM item',
	'a plain table has the live rows',
	'SELECT id, n, note, doc FROM ONLY item');
comes_to_equal(
	$subscriber, 'live',
	'SELECT * FROM spread',
	'... also of a partitioned one',
	q{SELECT id, n FROM spread s WHERE relata.is_live(s) AND system_to = 'infinity'});
comes_to_equal(
	$subscriber,
	'keeper',
	q{SELECT id, relata.is_live(p) FROM plain p WHERE system_to = 'infinity'},
	'a replicated TRUNCATE keeps the history of a subscriber',
	'VALUES (1, false), (2, false), (3, true)');

fails_like($subscriber, 'postgres', $_, qr/cannot .* in a mirror/, "a mirror refuses $_")
  for 'INSERT INTO item VALUES (500)', 'UPDATE item SET n = 0', 'DELETE FROM spread',
  'TRUNCATE keyless',
  'DROP TABLE item',
  'INSERT INTO item SELECT 500, n, note, doc, valid_from, valid_to, system_from, system_to, _row_id, _relata FROM ONLY item LIMIT 1',
  'CREATE TABLE local (n int) USING relata';

# The mirror stops at a column that it lacks, and goes on once it has it.
my $logged = -s $subscriber->logfile;
publisher_sql('ALTER TABLE item ADD size int DEFAULT 4; UPDATE item SET size = 5 WHERE id = 3');
$subscriber->wait_for_log(qr/the publisher has changed the columns of table public.item/, $logged);
$subscriber->safe_psql('postgres',
	q{SELECT relata.alter_mirror('item', 'ALTER TABLE item ADD size int DEFAULT 4')});
same_history('after ADD COLUMN', 'item');

# An ALTER that changes values has both shapes in one transaction.
my $alter = 'ALTER TABLE item DROP doc, ALTER size TYPE text USING size || $$ kg$$';
$logged = -s $subscriber->logfile;
publisher_sql(
	"SELECT relata.publish('live', '{spread}', history => false); $alter; UPDATE item SET size = 'none' WHERE id = 4"
);
$subscriber->wait_for_log(qr/the publisher has changed the columns of table public.item/, $logged);
fails_like($subscriber, 'postgres', $alter, qr/relata.alter_mirror/,
	'a mirror cannot run that by itself');
$subscriber->safe_psql('postgres', "SELECT relata.alter_mirror('item', '$alter')");
same_history('after a change of values', 'item', q{relata.versions('item')});

publisher_sql(q{SELECT relata.forget('item', '{"id": 5}', 'asked')});
same_history('after an erasure', 'item', 'relata.removed_rows');
publisher_sql(q{SELECT relata.purge('keyless'); INSERT INTO keyless VALUES (4)});
same_history('after a purge', 'keyless');
my $tail = publisher_sql(q{SELECT relata.open_tail('item', since => '-infinity')});
comes_to_equal(
	$subscriber, 'postgres',
	"SELECT event FROM relata.changes('$tail', 10000) WHERE event ->> 'op' <> 'caught_up'",
	'a mirror has the same feed');
publisher_sql('SELECT relata.checkpoint()');
same_history('once sealed', 'relata.ledger');
is($subscriber->safe_psql('postgres', 'SELECT * FROM relata.verify()'),
	'', 'a mirror agrees with the ledger');

publisher_sql('ALTER TABLE spread DETACH PARTITION spread_low');
same_history('after DETACH', 'spread');

publisher_sql('UPDATE item SET n = 77 WHERE id = 3');
same_history('at the end', 'item');
$subscriber->safe_psql('postgres', 'DROP SUBSCRIPTION mirror');
is( $subscriber->safe_psql('postgres',
		<<'SQL'), 't|t', 'without its subscription, a mirror carries the history on');
INSERT INTO item (id) VALUES (500);
SELECT bool_and(new.system_from > old.system_from), bool_and(new._row_id > old._row_id) FROM item new, item old WHERE new.id = 500 AND old.id <> 500;
SQL

publisher_sql(
	'CREATE TABLE unnamed (n int) USING relata; CREATE PUBLICATION by_hand FOR TABLE unnamed');
fails_like(
	$publisher, 'postgres',
	'INSERT INTO unnamed VALUES (1)',
	qr/has no replica identity/,
	'a stamp that no subscriber could apply is refused');
fails_like(
	$publisher, 'postgres',
	q{SELECT relata.publish('p', '{plain}')},
	qr/not a relata table/,
	'publish takes only relata tables');
fails_like(
	$publisher, 'postgres',
	q{CREATE ROLE clerk; SET ROLE clerk; SELECT relata.publish('p')},
	qr/must be superuser/,
	'history is published by a superuser');

$_->stop for $subscriber, $standby;
done_testing();
