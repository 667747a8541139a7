# The owner of a new database restores a dump into it, and gains nothing of other roles' by that.
use strict;
use warnings FATAL => 'all';

use PostgreSQL::Test::Utils;
use Relata::Test qw(start_node create_database fails_like);
use Test::More;

my $node = start_node('main');
my $dump = PostgreSQL::Test::Utils::tempdir . '/dump';
my $script = 'SET ROLE app; SET check_function_bodies = off; SET row_security = off;';

sub new_database
{
	my ($database) = @_;

	create_database($node, $database);
	$node->safe_psql('postgres', "ALTER DATABASE $database OWNER TO app");
	return;
}

$node->safe_psql('postgres', 'CREATE ROLE app; CREATE ROLE stranger');
$node->safe_psql('postgres', slurp_file('test/fixtures/companions.sql') . <<'SQL');
CREATE TABLE price (sku int PRIMARY KEY, cents int) USING relata;
CREATE TABLE retired (n int) USING relata;
INSERT INTO price VALUES (1, 1), (2, 2);
INSERT INTO retired VALUES (1);
UPDATE price SET cents = 3;
DROP TABLE retired;
SELECT relata.forget('price', '{"sku": 2}', 'asked'), relata.hold('audit', 'person');
SELECT relata.exhibit_add('prices', 'SELECT sku FROM price');
SELECT relata.adopt_schema('store');
SQL

my $state = join '',
  map { "SELECT md5(v::text) FROM relata.versions('$_') v ORDER BY 1;" }
  qw(person visit parcel store.item price relata_history.retired_history);
$state .= <<'SQL';
SELECT count(*) FROM relata.erasures;
SELECT count(*) FROM pg_indexes WHERE schemaname = 'relata_history';
SQL
$node->safe_psql('postgres', 'SELECT relata.checkpoint()');
$node->command_ok([ qw(pg_dump -Fc -f), $dump, 'postgres' ], 'dump');
new_database('copy');
$node->command_checks_all([ qw(pg_restore --role=app --no-owner -j2 -d copy), $dump ],
	0, [], [qr/\A\z/], 'the owner restores it with no error');
is( $node->safe_psql('copy', "SET ROLE app; $state"),
	$node->safe_psql('postgres', $state),
	'all is back');
is($node->safe_psql('copy', 'SELECT owner, author FROM relata.exhibit_links'),
	'app|', "a superuser's exhibit does not keep its privileges");
is($node->safe_psql('copy', <<'SQL'), "3\nt", 'versioning goes on');
SET ROLE app;
UPDATE person SET name = 'Adele' WHERE id = 1;
UPDATE price SET cents = 4;
SELECT count(*) FROM person t WHERE relata.all_versions(t) AND id = 1;
CREATE TABLE store.later (n int);
SELECT 'store.later'::regclass IN (SELECT table_name FROM relata.tables);
SELECT * FROM relata.verify();
SQL

my $label = q{CREATE TABLE t (n int); SECURITY LABEL FOR relata ON TABLE t IS '{"format": 1}'};
my $log = "COPY relata.event_log FROM stdin;\n\\.\n";

fails_like(
	$node, 'copy', "$script $_",
	qr/superuser|permission denied|cannot (change|write to) history/,
	'once it is written to, the database is closed: ' . substr $_,
	0, 30)
  for $label, $log, 'CREATE INDEX ON relata_history.visit_history (fee)',
  'ALTER TABLE relata_history.visit_history ALTER fee SET NOT NULL',
  'INSERT INTO relata_history.item_segments SELECT * FROM relata_history.item_segments';

new_database($_) for qw(used new);
$node->safe_psql('used', 'CREATE TABLE secret (n int) USING relata');
fails_like($node, 'used', "$script $log", qr/permission denied/, 'so is one that has a table');
fails_like(
	$node, 'new',
	"$script SET ROLE stranger; $log",
	qr/permission denied/,
	'a new one is open only to its owner');
fails_like(
	$node, 'new',
	"$script COPY relata.loading FROM stdin;\n\\.\n",
	qr/permission denied/,
	'and only for what a dump has');
fails_like(
	$node, 'new',
	"$script COPY relata.edge_tables FROM stdin;\npg_authid\ta\tb\tt\tapp\n\\.\n",
	qr/table of another role's/,
	"no row may name another's table");
fails_like(
	$node, 'new',
	<<"SQL", qr/not a relation that relata could have made/, 'nor may a relation have another shape');
$script SET default_table_access_method = relata_history;
CREATE TABLE relata_history.odd (segment text);
SECURITY LABEL FOR relata ON TABLE relata_history.odd IS '{"format": 1, "segments_of": "1"}';
SQL

done_testing();
