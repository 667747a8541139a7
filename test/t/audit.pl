# Provenance and the log of reads: under load, after a crash, on a standby and after a restore.
use strict;
use warnings FATAL => 'all';

use PostgreSQL::Test::Utils;
use Relata::Test qw(start_node start_standby crash fails_like);
use Test::More;

# The WAL writer is too slow to be what saves a read.
my $node = start_node('main', 'wal_writer_delay = 10s', 'wal_consistency_checking = generic');
my $reads =
  "SELECT purpose, count(*) FROM relata.audit() WHERE action = 'read' GROUP BY 1 ORDER BY 1";
my $provenance =
  "/* PURPOSE 'check' */ SELECT id, relata.provenance() FROM note ORDER BY id, system_from";

$node->safe_psql('postgres', <<'SQL');
CREATE TABLE note (id int PRIMARY KEY, body text) USING relata;
CREATE TABLE mention (note int REFERENCES note) USING relata;
SET relata.source = 'café';
INSERT INTO note VALUES (1, 'secret one'), (2, 'secret two');
SET relata.reason = 'withdrawn';
DELETE FROM note WHERE id = 2;
INSERT INTO mention SELECT id FROM ONLY note;
SELECT relata.configure('note', require_purpose => true);
SQL
my $standby = start_standby($node, 'standby');

for my $protocol (qw(simple extended prepared))
{
	$node->pgbench(
		"-n -c 4 -t 100 -M $protocol",
		0,
		[qr{processed: 400/400}],
		[qr/^$/],
		"readers, $protocol",
		{
			"read_$protocol" =>
			  "BEGIN READ ONLY;\n/* PURPOSE '$protocol' */ SELECT * FROM note WHERE body = 'secret one';\nROLLBACK;"
		});
	$node->safe_psql('postgres', 'VACUUM (FREEZE) relata.read_log');
}
$node->safe_psql('postgres', "BEGIN READ ONLY; /* PURPOSE 'last' */ SELECT * FROM note; ROLLBACK");
my $expected = "extended|400\nlast|1\nprepared|400\nsimple|400";
crash($node);
is($node->safe_psql('postgres', $reads), $expected, 'every read is in the log after a crash, once');
is( $node->safe_psql('postgres', "SELECT count(*) FROM relata.read_log l WHERE l::text ~ 'secret'"),
	0,
	'no literal is');

ok($standby->poll_query_until('postgres', $reads, $expected), 'a standby has the log');
my $entries = $node->safe_psql('postgres', $provenance);
like($entries, qr/"reason": "withdrawn", .*"source": "café"/, 'provenance survives the crash');
is($standby->safe_psql('postgres', $provenance), $entries, 'a standby gives the same provenance');
fails_like(
	$standby, 'postgres',
	'SELECT * FROM note',
	qr/a purpose is required/,
	'a standby requires a purpose');
$standby->safe_psql('postgres',
	"/* PURPOSE 'afar' */ SELECT * FROM note WHERE body = 'secret one'");
like(
	slurp_file($standby->logfile),
	qr/read public\.note for the purpose 'afar'\n.*DETAIL:  SELECT \* FROM note WHERE body = \?\n/,
	'and puts the read in its server log');
$standby->stop;

# The restored database has another encoding, so its records must not be in the first one's.
my $dump = PostgreSQL::Test::Utils::tempdir() . '/dump';
$node->command_ok([ qw(pg_dump -Fc -f), $dump, 'postgres' ],
	'a table that requires a purpose is dumped');
like($node->safe_psql('postgres', $reads), qr/^pg_dump\|\d/m, 'which is logged');
$node->safe_psql('postgres', "CREATE DATABASE copy TEMPLATE template0 ENCODING 'LATIN1'");
$node->command_ok([ qw(pg_restore --exit-on-error -d copy), $dump ],
	'and restored, with its foreign key');
is($node->safe_psql('copy', "SET client_encoding = UTF8; $provenance"),
	$entries, 'provenance is the same after a restore');
fails_like(
	$node, 'copy',
	'SELECT * FROM note',
	qr/a purpose is required/,
	'a purpose is still required');

my $log = "SELECT * FROM relata.audit() WHERE action <> 'read' OR purpose IN ('simple', 'last')";
is( $node->safe_psql('copy', "SET client_encoding = UTF8; $log"),
	$node->safe_psql('postgres', $log),
	'so is the audit log');
is( $node->safe_psql(
		'copy',
		"/* PURPOSE 'check' */ SELECT table_name FROM relata.lineage((SELECT relata.provenance() -> 0 ->> 'ref' FROM mention))"
	),
	"public.mention\npublic.note",
	'refs lead where they did');

# A deferred trigger runs at Sync in two of the protocols, when no statement's text is at hand.
$node->safe_psql('postgres', <<'SQL');
CREATE TABLE sent (protocol text) USING relata;
CREATE TABLE echoed (protocol text) USING relata;
CREATE FUNCTION echo() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN INSERT INTO echoed VALUES (NEW.protocol); RETURN NULL; END';
CREATE CONSTRAINT TRIGGER echo AFTER INSERT ON sent INITIALLY DEFERRED FOR EACH ROW EXECUTE FUNCTION echo();
SQL
for my $protocol (qw(simple extended prepared))
{
	local $ENV{PGOPTIONS} = '-c relata.sqlcommenter=on';
	my @inserts = map { "INSERT INTO sent VALUES ('$protocol') $_;" } "/*actor='ann'*/", '',
	  "/*actor='bo'*/";

	$node->pgbench(
		"-n -t 2 -M $protocol",
		0, [], [qr/^$/],
		"tagged writers, $protocol",
		{ "tag_$protocol" => join "\n", @inserts });
	is($node->safe_psql('postgres', <<"SQL"), 'ann - bo ann - bo', "each row of $_ has its tag")
SELECT string_agg(coalesce(actor, '-'), ' ') FROM relata.log('$_', '{"protocol": "$protocol"}')
SQL
	  for qw(sent echoed);
}

{
	local $ENV{PGOPTIONS} = "-c relata.actor=\xff";
	fails_like(
		$node, 'postgres',
		"INSERT INTO sent VALUES ('')",
		qr/invalid byte sequence/,
		'text that came with the connection is checked before it is stored');
}

done_testing();
