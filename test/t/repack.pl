# pg_repack is refused before it has copied anything of relata's, and leaves all
# whole.  It still repacks plain tables, and anyone's indexes.
use strict;
use warnings FATAL => 'all';

use PostgreSQL::Test::Utils;
use Relata::Test qw(start_node fails_like);
use Test::More;

my $node = start_node('main');

$node->safe_psql('postgres', <<'SQL');
CREATE TABLE plain (id int PRIMARY KEY);
INSERT INTO plain VALUES (1);
CREATE TABLE account (id int PRIMARY KEY, cents int) USING relata;
INSERT INTO account SELECT i, 0 FROM generate_series(1, 20) i;
UPDATE account SET cents = 1;
SELECT relata.wait_stable();
SELECT relata.compact('account');
UPDATE account SET cents = 2;
-- pg_repack needs a key, such as the one that a publication gives history.
ALTER TABLE relata_history.account_history ALTER _row_id SET NOT NULL, ALTER system_from SET NOT NULL;
CREATE UNIQUE INDEX ON relata_history.account_history (_row_id, system_from);
ALTER TABLE relata_history.account_segments ALTER segment SET NOT NULL;
SQL
my @own = qw(relata_history.account_history relata_history.account_segments relata.schema_log);

fails_like(
	$node,
	'postgres',
	"CREATE TRIGGER copy BEFORE UPDATE ON $_ FOR EACH ROW EXECUTE FUNCTION suppress_redundant_updates_trigger()",
	qr/cannot create a trigger/,
	"$_ takes no trigger") for @own, 'relata.commit_log';

# This creates its table as pg_squeeze does, with no CREATE TABLE that relata sees.
fails_like(
	$node, 'postgres',
	'EXPLAIN ANALYZE CREATE TABLE twin USING relata AS TABLE account WITH NO DATA',
	qr/other than by CREATE TABLE/,
	'a twin of a table is refused');

SKIP:
{
	skip 'pg_repack is not installed for this server', 1
	  if $node->psql('postgres', 'CREATE EXTENSION pg_repack');

	my @repack = ('pg_repack', '--no-order', '--dbname=postgres');
	my $versions = q{SELECT v FROM relata.versions('account') v ORDER BY 1};
	my $files =
	  q{SELECT relname, relfilenode FROM pg_class WHERE relkind = 'r' AND relname <> 'plain' ORDER BY oid};
	my @before = map { $node->safe_psql('postgres', $_) } $versions, $files;

	$node->command_fails_like(
		[ @repack, '--table=account' ],
		qr/cannot repack relata table/,
		'a table is refused');
	$node->command_fails_like(
		[ @repack, "--table=$_" ],
		qr/cannot create a trigger/,
		"$_ is refused") for @own;
	$node->command_fails_like(
		[@repack],
		qr/cannot (repack|create a trigger)/,
		'so is the whole database');
	$node->command_ok([ @repack, '--table=plain' ], 'a plain table is repacked');
	{
		local $ENV{PGOPTIONS} = '-c default_table_access_method=relata';
		$node->command_ok([ @repack, '--table=plain' ], 'also where new tables keep history');
	}
	is($node->safe_psql('postgres', 'ALTER TABLE plain ADD later timestamptz; TABLE plain'),
		'1|', 'and its rows gain nothing');
	$node->command_ok([ 'pg_repack', '--dbname=postgres', '--only-indexes', "--table=$_" ],
		"so are the indexes of $_")
	  for 'account', $own[0];
	is_deeply([ map { $node->safe_psql('postgres', $_) } $versions, $files ],
		\@before, 'nothing is changed or left over');
	is($node->safe_psql('postgres', <<'SQL'), 80, 'versioning goes on');
UPDATE account SET cents = 3;
SELECT count(*) FROM account;
SELECT * FROM relata.verify(relata.checkpoint());
SQL
}

done_testing();
