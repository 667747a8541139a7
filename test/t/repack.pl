# pg_repack repacks a table that has a companion, under writes.  For relata's other relations it is
# refused before it has copied anything.  It still repacks plain tables, and anyone's indexes.
use strict;
use warnings FATAL => 'all';

use PostgreSQL::Test::Utils;
use Relata::Test qw(start_node fails_like);
use Relata::Workload qw(start_script finish_clients);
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

	$node->safe_psql('postgres', <<'SQL');
CREATE TABLE busy (id int PRIMARY KEY, n int);
INSERT INTO busy SELECT i, 0 FROM generate_series(1, 2000) i;
SELECT relata.adopt('busy', columns => false);
CREATE TABLE done (n int);
CREATE PROCEDURE keep_busy() LANGUAGE plpgsql AS $$
DECLARE
    step int := 0;
BEGIN
    WHILE NOT EXISTS (TABLE done) LOOP
        step := step + 1;
        UPDATE busy SET n = n + 1 WHERE id = step % 50 + 1;
        INSERT INTO busy VALUES (-step, 0);
        DELETE FROM busy WHERE id = 1 - step;
        COMMIT;
        PERFORM pg_sleep(0.002);
        COMMIT;
    END LOOP;
END $$;
SQL
	my $file = q{SELECT pg_relation_filenode('busy')};
	my $old_file = $node->safe_psql('postgres', $file);
	my $writer = start_script($node, 'writer', 'CALL keep_busy();');

	$node->poll_query_until('postgres', 'SELECT sum(n) > 0 FROM busy') or die "no writes\n";
	$node->command_ok([ qw(pg_repack --dbname=postgres --table=busy --no-kill-backend), $_ ],
		"a table with a companion is repacked $_")
	  for '--no-order', '--order-by=id DESC';
	$node->safe_psql('postgres', 'INSERT INTO done VALUES (1)');
	is(finish_clients($writer), '', 'while writes go on');
	isnt($node->safe_psql('postgres', $file), $old_file, 'it has a new file');
	is($node->safe_psql('postgres', <<'SQL'), "t\n2001|2001", 'and every version');
UPDATE busy SET n = n WHERE id = 2000;
SELECT count(*) = (SELECT 1 - min(id) FROM busy) FROM busy t
WHERE relata.all_versions(t) AND id > 0 AND relata.system_to(t) < 'infinity';
SELECT count(*), count(DISTINCT relata.row_id(t)) FROM busy t;
SELECT * FROM relata.verify(relata.checkpoint());
SQL
}

done_testing();
