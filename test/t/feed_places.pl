# Cursors on a standby, behind an unfinished commit, and after dump and restore; and the faults of "relata tail".
use strict;
use warnings FATAL => 'all';

use PostgreSQL::Test::Utils;
use Relata::Test qw(start_node start_standby fails_like same_rows);
use Test::More;

my $primary = start_node('primary');
my $directory = PostgreSQL::Test::Utils::tempdir;

sub sql
{
	my ($script) = @_;

	return $primary->safe_psql('postgres', $script);
}

sub ops
{
	my ($cursor) = @_;

	return
	  "SELECT string_agg(concat(event ->> 'op', event #>> '{after, id}', nullif(event ->> 'held_back', 'false')), ' ') FROM relata.changes('$cursor')";
}

sql(<<'SQL');
CREATE TABLE item (id int PRIMARY KEY) USING relata;
CREATE TABLE other (id int) USING relata;
CREATE TABLE copy (id int PRIMARY KEY);
INSERT INTO item VALUES (1), (2);
SQL
my $paused = sql("SELECT cursor FROM relata.changes(relata.open_snapshot('item'), 1)");
my $everything = "SELECT * FROM relata.changes('$paused')";

# A later commit must not overtake a prepared one, whose stamp is earlier.
my $start = sql("SELECT relata.open_tail('item')");
sql("BEGIN; INSERT INTO item VALUES (3); PREPARE TRANSACTION 'slow'; INSERT INTO other VALUES (1)");
is(sql(ops($start)), 'caught_up', 'a prepared transaction alone holds nothing back');
sql('INSERT INTO item VALUES (4)');
my (undef, $output, $notice) = $primary->psql('postgres', ops($start));
my $holder = sql('SELECT transaction FROM pg_prepared_xacts');
is($output, 'caught_uptrue', 'a commit behind it is held back');
like($notice, qr/Transaction $holder holds/, 'and the notice names it');
sql("COMMIT PREPARED 'slow'");
is( sql(ops($start)),
	'begin insert3 commit begin insert4 commit caught_up',
	'then both come, in order');

my $standby = start_standby($primary, 'standby');
sql('ALTER TABLE item ADD note text; DELETE FROM item WHERE id = 1');
$primary->wait_for_catchup($standby);
is($standby->safe_psql('postgres', $everything),
	sql($everything), 'a standby gives the same events and cursors');
is( $standby->safe_psql('postgres', "SELECT relata.open_snapshot('item')"),
	sql("SELECT relata.open_snapshot('item')"),
	'and opens the same snapshot');

$standby->safe_psql('postgres', "ALTER SYSTEM SET primary_conninfo = ''");
$standby->restart;
sql('INSERT INTO item VALUES (5)');
my $ahead = sql("SELECT relata.open_tail('item')");
fails_like(
	$standby, 'postgres', ops($ahead),
	qr/has not yet reached/,
	'a standby that lags says so');
$standby->promote;
$standby->safe_psql('postgres', 'INSERT INTO item VALUES (6)');
fails_like(
	$standby, 'postgres', ops($ahead),
	qr/history that the cursor needs is missing/,
	'once promoted, it refuses a commit that it never had');

sql(<<'SQL');
SELECT relata.materialize('copy', 'items', source => 'item');
CREATE TABLE dropped (id int PRIMARY KEY);
SELECT relata.materialize('dropped', 'items', source => 'item');
DROP TABLE dropped;
CREATE DATABASE restored;
SQL
$primary->command_ok([ 'pg_dump', '-f', "$directory/dump.sql", 'postgres' ], 'dump');
$primary->safe_psql('restored', "\\i $directory/dump.sql");
is($primary->safe_psql('restored', $everything),
	sql($everything), 'a paused snapshot goes on in a restored database');
is($primary->safe_psql('restored', 'SELECT table_name FROM relata.stream_log'),
	'copy', 'which has the streams of tables that exist');
$primary->safe_psql('restored', 'UPDATE item SET id = 7 WHERE id = 5');
is( $primary->safe_psql('restored', ops($ahead)),
	'begin update7 commit caught_up',
	'its first write is the only change');
is( $primary->safe_psql(
		'restored', "SELECT applied FROM relata.materialize('copy', 'items', source => 'item')"),
	1,
	'and a stream resumes');
same_rows($primary, 'restored', 'TABLE copy', 'SELECT id FROM ONLY item', 'with the right rows');

my @tail = (qw(relata tail --once -d), $primary->connstr('postgres'));
command_like(
	[ @tail, qw(item --since -infinity) ],
	qr/\A\{"op": "begin".*\n\{"op": "schema".*"caught_up".*\n\z/s,
	'tail --since');
command_like([ @tail, qw(item --history) ], qr/"live": false/, 'tail --history');
command_fails_like([ @tail, 'copy' ], qr/not a relata table/, "it reports the server's errors");
command_fails_like([ @tail, qw(item --snapshot --since now) ], qr/only one of/, 'and its own');
append_to_file("$directory/position", substr($ahead, 0, 20));
command_fails_like(
	[ @tail, 'item', '--position-file', "$directory/position" ],
	qr/cursor is damaged/,
	'a damaged position file is no fresh start');

done_testing();
