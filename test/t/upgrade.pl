# pg_upgrade keeps everything, by the steps of doc/upgrade.md.  The old server is
# the one in $RELATA_OLD_INSTALL, or else of the same major as the new.
use strict;
use warnings FATAL => 'all';

use PostgreSQL::Test::Cluster;
use PostgreSQL::Test::Utils;
use Relata::Survivor;
use Test::More;

# Checksums, because 18 has them by default and both clusters must agree.
sub new_cluster
{
	my ($name, @options) = @_;
	my $node = PostgreSQL::Test::Cluster->new($name, @options);

	$node->init(extra => [qw(--encoding=UTF8 --locale=C --data-checksums)]);
	$node->append_conf('postgresql.conf',
		"shared_preload_libraries = 'relata'\ntimezone = 'UTC'\nlog_statement = none");
	return $node;
}

my $old =
  new_cluster('old', $ENV{RELATA_OLD_INSTALL} ? (install_path => $ENV{RELATA_OLD_INSTALL}) : ());
my $new = new_cluster('new');

$old->start;
plan skip_all => 'the old server has lz4, and the new one has not'
  if $old->safe_psql('postgres', "SELECT 1 FROM pg_settings WHERE 'lz4' = ANY (enumvals) LIMIT 1")
  && (run_command([qw(pg_config --libs)]))[0] !~ /-llz4/;
$old->safe_psql('postgres', 'CREATE EXTENSION relata; SELECT relata.rotate_signing_key()');
my $survivor = Relata::Survivor->new($old, 'postgres');
my $old_programs =
  $old->safe_psql('postgres', "SELECT setting FROM pg_config WHERE name = 'BINDIR'");

# Only the commit log can tell the new server that the old one's clock was ahead.
$old->safe_psql('postgres', 'CREATE DATABASE ahead');
$old->safe_psql('ahead', <<'SQL');
CREATE EXTENSION relata;
CREATE TABLE tick (n int) USING relata;
INSERT INTO relata.commit_log VALUES ('2999-01-01', '2999-01-01', '-infinity', 5000, 0, '\x01');
SQL

my $adopted = join '', map { <<"SQL" } qw(person visit parcel store.item);
SELECT t, relata.row_id(t), relata.system_from(t) FROM $_ t WHERE relata.all_versions(t) ORDER BY 2, 3;
SQL
$old->safe_psql('postgres', 'CREATE DATABASE adopted');
$old->safe_psql('adopted', 'CREATE EXTENSION relata;' . slurp_file('test/fixtures/companions.sql'));
my $adopted_versions = $old->safe_psql('adopted', $adopted);

# 15.20 gives the columns of every table an option that 18.6, an earlier release, refuses to restore.
$old->safe_psql($_,
	"UPDATE pg_attribute SET attoptions = NULL WHERE attoptions::text ~ 'pg_attver'")
  for $ENV{RELATA_OLD_INSTALL} ? qw(postgres ahead adopted) : ();
$old->stop;

note 'from ', $old->pg_version, ' to ', $new->pg_version;
my @upgrade = (
	'env', '-C', $new->basedir, 'pg_upgrade', '--no-sync',
	'--socketdir' => $new->host,
	'--old-bindir' => $old_programs,
	'--old-datadir' => $old->data_dir,
	'--old-port' => $old->port,
	'--new-datadir' => $new->data_dir,
	'--new-port' => $new->port);
ok(run_log(\@upgrade), 'pg_upgrade')
  or BAIL_OUT(join '',
	map { slurp_file($_) } glob $new->data_dir . '/pg_upgrade_output.d/*/log/*dump_*.log');
system_or_bail('cp', '-p', $old->data_dir . '/relata_signing.key', $new->data_dir);
$new->start;

$survivor->check($new, 'upgraded');
is($new->safe_psql('adopted', $adopted), $adopted_versions, 'tables keep their companions');
is($new->safe_psql('adopted', <<'SQL'), '', 'and take writes');
UPDATE visit SET fee = 2;
UPDATE store.item SET code = -code;
DELETE FROM parcel;
SELECT * FROM relata.verify(relata.checkpoint());
SQL
is( $new->safe_psql(
		'ahead',
		"INSERT INTO tick VALUES (1); SELECT system_from > '2999-01-01', _row_id >= 5000 FROM tick"
	),
	't|t',
	'the clock does not go back');

# A signature line starts with the id of its key.
my @signers = map { /^\S+ relata (.{5})\S+$/m } $survivor->{checkpoint},
  $survivor->query('SELECT relata.checkpoint()');
is_deeply(\@signers, [ ($signers[0]) x 2 ], 'the same key signs');

$new->safe_psql('postgres', "INSERT INTO road VALUES ('town', 'fort')");
ok($new->poll_query_until('postgres', 'SELECT pending_commits = 0 FROM relata.ledger_status()'),
	'the sealer works');
is($new->safe_psql('postgres', 'SELECT task, last_error FROM relata.tasks WHERE failures > 0'),
	'', 'no task fails');

done_testing();
