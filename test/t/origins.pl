# However a ledger is copied, one key never signs two histories under one origin,
# and the checkpoints from before the copy hold in both.
use strict;
use warnings FATAL => 'all';

use IPC::Run qw(run);
use PostgreSQL::Test::Cluster;
use PostgreSQL::Test::Utils;
use Relata::Test qw(start_node start_standby crash input_file);
use Test::More;

my $node = start_node('main', 'wal_log_hints = on');

# Both are made before anything has been signed.
my @standbys = map { start_standby($node, $_) } qw(first second);

$node->safe_psql('postgres', 'CREATE DATABASE source');
$node->safe_psql('source', 'CREATE EXTENSION relata; CREATE TABLE entry (note text) USING relata');

my $key = $node->safe_psql('source', 'SELECT key FROM relata.signing_keys()');
my $kept = $node->safe_psql('source', 'SELECT relata.checkpoint()');
my ($origin) = split /\n/, $kept;
my %signed_by = ($origin => 'the original');

sub forks_apart
{
	my ($server, $database, $name) = @_;
	local $Test::Builder::Level = $Test::Builder::Level + 1;

	$server->safe_psql($database, "INSERT INTO entry VALUES ('$name')");

	my ($own) = split /\n/, $server->safe_psql($database, 'SELECT relata.checkpoint()');
	my $proof = $server->safe_psql($database, "SELECT relata.prove_consistency('$kept')");

	is($signed_by{$own} //= $name, $name, "$name has an origin of its own");
	is($server->safe_psql($database, "SELECT count(*) FROM relata.verify('$kept')"),
		0, '... verifies the old checkpoint');
	return ok(
		run([ qw(relata verify --key), $key, '-' ], '<', input_file($proof), '>&', \my $output),
		'... and extends it, under the same key');
}

$node->wait_for_catchup($_) for @standbys;
is($standbys[0]->safe_psql('source', 'SELECT relata.checkpoint()'),
	$kept, 'a standby signs as its primary does');
$_->promote for @standbys;
forks_apart($standbys[0], 'source', 'a promoted standby');
forks_apart($standbys[1], 'source', 'another, promoted at the same place');
$_->stop for @standbys;

$node->safe_psql('postgres', 'CREATE DATABASE twin TEMPLATE source');
forks_apart($node, 'twin', 'a database made from a template');

my $dump = PostgreSQL::Test::Utils::tempdir() . '/dump';

system_or_bail(qw(pg_dump -Fc -f), $dump, $node->connstr('source'));
$node->safe_psql('postgres', 'CREATE DATABASE restored');
system_or_bail(qw(pg_restore --exit-on-error -d), $node->connstr('restored'), $dump);
forks_apart($node, 'restored', 'a dump beside its source');
$node->safe_psql('restored',
	'DROP EXTENSION relata CASCADE; DROP SCHEMA IF EXISTS relata, relata_history CASCADE');
system_or_bail(qw(pg_restore --exit-on-error -d), $node->connstr('restored'), $dump);
forks_apart($node, 'restored', 'the same dump in the same database');

my $clone = PostgreSQL::Test::Cluster->new('clone');

$node->backup('plain');
$clone->init_from_backup($node, 'plain');
$clone->start;
forks_apart($clone, 'source', 'a backup that stays on its timeline');
$clone->stop;

crash($node);
$node->safe_psql('postgres', 'ALTER DATABASE source RENAME TO renamed');
is($node->safe_psql('renamed', 'SELECT relata.checkpoint()'),
	$kept, 'the original keeps its origin');

done_testing();
