# The owner of a new database restores a dump into it, and gains nothing of other roles' by that.
use strict;
use warnings FATAL => 'all';

use IPC::Run;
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
CREATE FUNCTION tells() RETURNS boolean LANGUAGE plpgsql AS $$
BEGIN
    IF current_database() = 'copy' AND current_user <> 'app' THEN RAISE WARNING 'checked'; END IF;
    RETURN true;
END $$;
CREATE DOMAIN frame AS box CHECK (tells());
ALTER TABLE store.item ADD frames frame[] DEFAULT '{(1,1),(0,0);(2,2),(1,1)}';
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
is_deeply(
	[
		$node->psql(
			'copy', 'SELECT DISTINCT frames::text FROM store.item t WHERE relata.all_versions(t)')
	],
	[ 0, '{(1,1),(0,0);(2,2),(1,1)}', '' ],
	"a reader does not run the checks of the owner's domain");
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

my $history = <<'SQL';
SET default_table_access_method = relata_history;
CREATE TABLE relata_history.made (
    valid_from timestamptz, valid_to timestamptz, system_from timestamptz, system_to timestamptz,
    _row_id bigint, _relata bytea, _relata_live boolean, %s);
SECURITY LABEL FOR relata ON TABLE relata_history.made IS '{"format": 1, "id": "1", "last_slot": 1,
    "columns": [{"id": 1, "slot": 1, "name": "n", "existing": "%s"}]}';
SQL
my $on = q{SECURITY LABEL FOR relata ON %s IS '{"format": 1, "id": "1"}'};

for (
	[ 'a check on history', sprintf $history, 'n int CHECK (n > 0)', 1 ],
	[ 'a constant that does not read', sprintf $history, 'n int', 'one' ],
	[ 'a constant that nothing can check', sprintf $history, 'n pg_node_tree', '{VAR}' ],
	[ 'a column that history lacks', sprintf $history, 'm int', 1 ],
	[ 'a plain table', 'CREATE TABLE p (n int);' . sprintf $on, 'TABLE p' ],
	[ 'a view', 'CREATE VIEW v AS SELECT 1;' . sprintf $on, 'VIEW v' ],
	[
		'a table with plain partitions',
		'CREATE TABLE p (n int) PARTITION BY LIST (n); CREATE TABLE q PARTITION OF p DEFAULT;'
		  . sprintf($on, 'TABLE p')
	])
{
	fails_like($node, 'new', "BEGIN; $script $_->[1]", qr/must be superuser/, "no label: $_->[0]");
}
fails_like($node, 'new', <<"SQL", qr/history of table "t" is missing/, 'a companion is no history');
BEGIN; $script SET default_table_access_method = relata;
CREATE TABLE t (
    valid_from timestamptz, valid_to timestamptz, system_from timestamptz, system_to timestamptz,
    _row_id bigint, _relata bytea);
SECURITY LABEL FOR relata ON TABLE t IS '{"format": 1, "history": "t_live"}';
SET default_table_access_method = relata_history;
CREATE TABLE relata_history.t_live (LIKE t);
SECURITY LABEL FOR relata ON TABLE relata_history.t_live IS '{"format": 1, "companion_of": "1"}';
SELECT FROM relata.versions('t');
SQL

# A COPY that began while the database was new cannot go on to name a table that has come since.
new_database('late');
my ($rows, $errors) = ("$script COPY relata.horizons FROM stdin;\n", '');
my $copy = IPC::Run::start([ qw(psql -Xq -d), $node->connstr('late') ], \$rows, '2>', \$errors);
$copy->pump while length $rows;
$node->poll_query_until('late', 'SELECT count(*) = 1 FROM pg_stat_progress_copy')
  or die "no COPY\n";
$node->safe_psql('late', 'CREATE TABLE secret (n int) USING relata');
$rows = "\\.\n";
$copy->finish;
like($errors, qr/no longer new/, 'a slow COPY is refused');

sub crc32c
{
	my ($bytes) = @_;
	my $crc = 0xffffffff;

	for my $byte (unpack 'C*', $bytes)
	{
		$crc ^= $byte;
		$crc = ($crc >> 1) ^ ($crc & 1 ? 0x82f63b78 : 0) for 1 .. 8;
	}
	return pack 'N', $crc ^ 0xffffffff;
}

# Anyone can mend a checksum.  Change one byte of a segment's header or data, and mend those.
sub forge
{
	my ($header, $data, $in_header, $at, $byte) = @_;
	my $forged = $data;

	substr $in_header ? $header : $forged, $at, 1, $byte;
	$header = substr $header, 0, -4;
	for my $from ($in_header ? () : ($at > 40 ? $at - 40 : 0) .. $at)
	{
		for my $size ($at - $from + 1 .. 41)
		{
			my $found = index $header, chr($size) . crc32c(substr $data, $from, $size);

			substr $header, $found + 1, 4, crc32c(substr $forged, $from, $size) if $found >= 0;
		}
	}
	return map { unpack 'H*', $_ } $header . crc32c($header), $forged;
}

create_database($node, 'small');
$node->safe_psql('small', <<'SQL');
CREATE TABLE note (id int PRIMARY KEY, body text, amount numeric);
INSERT INTO note VALUES (1, 'abc', 1.5), (2, NULL, 2);
SELECT relata.adopt('note');
UPDATE note SET body = 'new';
SELECT relata.wait_stable();
SELECT relata.compact('note');
SQL
my @segment = map { pack 'H*', $_ } split /\|/,
  $node->safe_psql('small',
	q{SELECT encode(header, 'hex'), encode(data, 'hex') FROM relata_history.note_segments WHERE segment > 0}
  );
my ($small) = run_command([ qw(pg_dump --no-owner), $node->connstr('small') ]);
$small =~ s/^\\(un)?restrict .*//mg;

sub forged_restore
{
	my (@change) = @_;
	my @old = map { unpack 'H*', $_ } @segment;
	my @new = forge(@segment, @change);

	return 'BEGIN; SET ROLE app;' . $small =~ s/$old[0](\t\\\\x)$old[1]/$new[0]$1$new[1]/r;
}

is( $node->safe_psql('new',
		forged_restore(0, index($segment[1], 'abc'), 'x')
		  . q{SELECT 'has', min(body) FROM public.note t WHERE relata.all_versions(t) AND body > 'o'}
	) =~ s/^\s+//r,
	'has|xbc',
	'a forged segment loads');
fails_like(
	$node, 'new',
	forged_restore(0, index($segment[1], 'abc'), "\0"),
	qr/not valid in its encoding/,
	'but not with invalid text');

srand 1;
my $forgeries = join '', map {
	my $in_header = $_ % 3 > 0;

	forged_restore(
		$in_header,
		int rand length $segment[ $in_header ? 0 : 1 ],
		chr rand 2**($_ % 8 + 1))
	  . <<'SQL' } 1 .. ($ENV{RELATA_FORGERIES} // 30);
SELECT *, relata.row_id(t), relata.system_to(t) FROM public.note t WHERE relata.all_versions(t);
SELECT FROM public.note t WHERE relata.all_versions(t) AND id = 1;
SELECT count(v) FROM relata.versions('public.note') v;
ROLLBACK;
SQL
like(($node->psql('new', "$forgeries SELECT 'alive'", on_error_stop => 0))[1],
	qr/alive\z/, 'other forgeries give rows or errors');

done_testing();
