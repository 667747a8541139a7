# The worker compacts a table when enough versions are due, or when they take enough room.
use strict;
use warnings FATAL => 'all';

use Relata::Test qw(start_node);
use Test::More;

my $node = start_node(
	'main',
	'relata.compact_threshold = 100',
	q{relata.compact_size = '500kB'},
	'relata.compact_after = 0');

# Changes the rows, gives the worker a turn, and counts the versions that are then in segments.
sub compacted_after
{
	my ($table, $updates) = @_;

	$node->safe_psql('postgres',
		"$updates; SELECT relata.wait_stable(); SELECT relata.run_task('compaction')");
	return $node->safe_psql('postgres',
		"SELECT compacted_versions FROM relata.storage WHERE table_name = '$table'::regclass");
}

$node->safe_psql('postgres', <<~'SQL');
	CREATE FUNCTION noise(seed int, size int) RETURNS bytea LANGUAGE sql
	RETURN (SELECT string_agg(sha256((seed || '.' || n)::bytea), '') FROM generate_series(1, size / 32) n);
	CREATE TABLE small (n int) USING relata;
	CREATE TABLE large (n int, image bytea) USING relata;
	CREATE TABLE wide (n int, line bytea) USING relata;
	ALTER TABLE wide ALTER line SET STORAGE PLAIN;
	INSERT INTO small SELECT generate_series(1, 50);
	INSERT INTO large VALUES (0, noise(0, 200000));
	INSERT INTO wide SELECT n, noise(n, 7000) FROM generate_series(1, 45) n;
	SQL

my $update = 'UPDATE large SET n = n + 1, image = noise(n + 1, 200000);';

is(compacted_after('small', 'UPDATE small SET n = n + 1'), 0, 'a few small versions stay');
is(compacted_after('small', 'UPDATE small SET n = n + 1'), 100, 'many are compacted');
is(compacted_after('large', $update x 2), 0, 'large values stay until they take enough room');
is(compacted_after('large', $update), 3, 'and are then compacted');
is(compacted_after('large', $update), 3, 'the room that they have left does not count');
is(compacted_after('large', 'UPDATE large SET n = -n;' x 5), 3, 'a shared value counts once');
is(compacted_after('wide', 'UPDATE wide SET n = -n'), 0, 'long rows stay at first');
is(compacted_after('wide', 'UPDATE wide SET n = -n'), 90, 'and count as well');

done_testing();
