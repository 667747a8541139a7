# A cluster that the last release wrote, and the dumps that it made, open whole in
# this build and verify against the checkpoints that it signed.
use strict;
use warnings FATAL => 'all';

use PostgreSQL::Test::Utils;
use Relata::Release qw(start_released_node install_new_build update_extension);
use Relata::Survivor;
use Relata::Test qw(new_node);
use Test::More;

my $node = start_released_node('released');

$node->safe_psql('postgres', 'SELECT relata.rotate_signing_key()');
my $survivor = Relata::Survivor->new($node, 'postgres');

# Enough commits to be packed.  A publication that would send no packs holds that off.
$node->safe_psql('postgres', <<'SQL');
CREATE TABLE tick (id int PRIMARY KEY) USING relata;
DO $$ BEGIN FOR i IN 1..300 LOOP INSERT INTO tick VALUES (i); COMMIT; END LOOP; END $$;
DROP TABLE tick;
SELECT relata.purge('tick');
SQL
my $directory = PostgreSQL::Test::Utils::tempdir();

# What an outsider holds.
my %files = (
	keys => 'SELECT key FROM relata.signing_keys()',
	checkpoint => 'SELECT relata.checkpoint()',
	proof =>
	  "SELECT relata.prove(relata.provenance() -> 0 ->> 'ref') FROM ONLY reading WHERE id = 3",
	receipt => 'SELECT relata.erasure_receipt(id) FROM relata.erasures',
	exhibit => "SELECT relata.exhibit_export('totals')");
append_to_file("$directory/$_", $survivor->query($files{$_}) . "\n") for sort keys %files;

sub dump_and_restore
{
	my ($name, $format, @restore) = @_;
	my $target = new_node($name);

	$node->command_ok([ 'pg_dump', "--format=$format", "--file=$directory/$name", 'postgres' ],
		"$name: dump");
	system_or_bail('cp', '-p', $node->data_dir . '/relata_signing.key', $target->data_dir);
	$target->start;
	$target->safe_psql('postgres', 'CREATE ROLE keeper; CREATE ROLE tenant');
	$target->command_ok([ @restore, "$directory/$name" ], "$name: restore");

	# A dump leaves jobs out.
	$survivor->check($target, $name, 'a job');
	$target->stop;
	return;
}

dump_and_restore(qw(script plain psql -Xq -v ON_ERROR_STOP=1 -d postgres -f));
dump_and_restore(qw(parallel directory pg_restore -j 2 --exit-on-error -d postgres));

# Between the restart and the update, applications go on.
$node->safe_psql('postgres', 'CREATE TABLE meanwhile (id int PRIMARY KEY, n int) USING relata');
install_new_build($node);
is( $node->safe_psql('postgres',
		<<'SQL'), "2\n1,2", 'before the update, tables are read and written');
INSERT INTO meanwhile VALUES (1, 1);
SET relata.actor = 'ann';
UPDATE meanwhile SET n = 2;
/* PURPOSE 'check' */ SELECT n FROM ONLY meanwhile;
SELECT string_agg(n::text, ',' ORDER BY n) FROM meanwhile;
SQL
$node->safe_psql('postgres',
	'SET client_min_messages = error; CREATE PUBLICATION old FOR TABLE relata.commit_log');
update_extension($node, 'postgres');
is( $node->safe_psql('postgres',
		<<'SQL'), "insert|\nupdate|ann\nt|0", 'the log has old records and new');
SELECT op, actor FROM relata.log('meanwhile');
SELECT count(role) > 0, count(actor) FROM relata.log('reading');
SQL
is( $node->safe_psql(
		'postgres', 'SELECT relata.pack_commits(); SELECT count(*) FROM relata.commit_packs'),
	"0\n0",
	'nothing is packed that a mirror would lose');
$node->safe_psql('postgres', 'DROP PUBLICATION old');
$node->safe_psql('postgres', "DROP TABLE meanwhile; SELECT relata.purge('meanwhile')");
ok($node->poll_query_until('postgres', 'SELECT count(*) > 0 FROM relata.commit_packs'),
	'the worker packs the old commits');

dump_and_restore(qw(updated_and_dumped custom pg_restore -1 -d postgres));
$survivor->check($node, 'updated');

command_ok([ qw(relata verify --key), "$directory/keys", "$directory/$_" ],
	"the $_ still verifies offline")
  for qw(checkpoint proof receipt exhibit);

done_testing();
