# Versions that share a large value survive replay, a crash and a dump, and decoding gets them whole.
use strict;
use warnings FATAL => 'all';

use PostgreSQL::Test::Utils;
use Relata::Decoding qw(start_decoding_node);
use Relata::Test qw(start_standby crash);
use Test::More;

my $node = start_decoding_node('main', "wal_consistency_checking = 'all'");
my $versions = q{SELECT string_agg(hits || md5(body), ' ' ORDER BY hits) FROM doc};
my $hit = 'UPDATE doc SET hits = hits + 1;';

sub sql
{
	my ($sql) = @_;

	return $node->safe_psql('postgres', $sql);
}

sql(<<"SQL");
SELECT pg_drop_replication_slot('slot');
CREATE TABLE doc (id int PRIMARY KEY, hits int, body text) USING relata;
INSERT INTO doc SELECT 1, 0, string_agg(md5(g::text), '') FROM generate_series(1, 250) g;
SQL
my $toast = sql(q{SELECT reltoastrelid::regclass FROM pg_class WHERE relname = 'doc_history'});
my $stored = "SELECT count(DISTINCT chunk_id) FROM $toast";

# Some of the versions that share the value are compacted, and the others rewritten.
sql(<<"SQL");
$hit $hit $hit
SELECT relata.wait_stable();
BEGIN; $hit SELECT count(*) FROM doc; SELECT relata.compact('doc'); COMMIT;
$hit
VACUUM FULL relata_history.doc_history;
CHECKPOINT;
$hit $hit
VACUUM;
SQL
my $hash = sql('SELECT md5(body) FROM ONLY doc');
my $expected = join ' ', map { "$_$hash" } 0 .. 7;

is(sql("$stored; $versions"), "1\n$expected", 'history has the value once');
crash($node);
is(sql("$stored; $versions"), "1\n$expected", 'also after a crash');

SKIP:
{
	skip 'amcheck is not installed for this server', 1
	  if $node->psql('postgres', 'CREATE EXTENSION amcheck');
	is( sql(q{SELECT msg FROM relata.verify_heapam('relata_history.doc_history', check_toast => true)}
		),
		'',
		'amcheck finds the tuples sound');
}

my $dump = PostgreSQL::Test::Utils::tempdir() . '/dump';
$node->command_ok([ 'pg_dump', '-Fc', '-f', $dump, 'postgres' ], 'dump');
sql('CREATE DATABASE restored');
$node->command_ok([ qw(pg_restore --exit-on-error -d restored), $dump ], 'restore');
is( $node->safe_psql('restored', "$hit $versions; SELECT fault FROM relata.verify()"),
	"$expected 8$hash",
	'the restored table goes on, and verifies');

sql("SELECT pg_create_logical_replication_slot('slot', 'relata'); $hit $hit");
is(sql($stored), 3, 'beside a logical slot, each version has a copy');
is( sql(q{SELECT count(*) FROM pg_logical_slot_get_changes('slot', NULL, NULL)
		  WHERE md5(data::jsonb #>> '{after, body}') = (SELECT md5(body) FROM ONLY doc)}),
	2,
	'and its events have the value');
sql(q{SELECT pg_drop_replication_slot('slot')});

my $standby = start_standby($node, 'standby');
sql("$hit $hit");
$node->wait_for_catchup($standby);
is($standby->safe_psql('postgres', $versions), sql($versions), 'a standby reads every version');

done_testing();
