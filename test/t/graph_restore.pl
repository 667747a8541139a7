# Registered edges survive dump and restore, also where column numbers change.
use strict;
use warnings FATAL => 'all';

use PostgreSQL::Test::Utils;
use Relata::Test qw(start_node);
use Test::More;

my $node = start_node('main');
my $dump = PostgreSQL::Test::Utils::tempdir . '/dump';

$node->safe_psql('postgres', <<'SQL');
CREATE TABLE link (spare int, a text, b text);
ALTER TABLE link DROP spare;
SELECT relata.adopt('link');
INSERT INTO link (a, b) VALUES ('x', 'y'), ('z', 'y');
SELECT relata.register_edges('link', 'a', 'b', directed => false);
CREATE SCHEMA moved;
ALTER TABLE link RENAME a TO "First End";
ALTER TABLE link SET SCHEMA moved;
SQL
$node->command_ok([ 'pg_dump', '-Fc', '-f', $dump, 'postgres' ], 'dump');
$node->safe_psql('postgres', 'CREATE DATABASE restored');

for my $options ([], [qw(--clean -j2)])
{
	$node->command_ok([ qw(pg_restore --exit-on-error -d restored), @$options, $dump ],
		"restore @$options");
	is( $node->safe_psql(
			'restored', "SELECT node_ids, edge_tables FROM relata.paths_between('x', 'z')"),
		'{x,y,z}|{moved.link,moved.link}',
		'the edges are back');
}

$node->safe_psql('restored', 'ALTER TABLE moved.link RENAME b TO second');
is( $node->safe_psql(
		'restored', 'SELECT table_name, from_column, to_column, directed FROM relata.edge_tables'),
	'moved.link|First End|second|f',
	'renames are still followed');
$node->safe_psql('restored', 'DROP SCHEMA moved CASCADE; DROP EXTENSION relata CASCADE');
is($node->safe_psql('restored', 'SELECT count(*) FROM pg_event_trigger'),
	'0', 'the extension can be dropped');

done_testing();
