# Tables with a period of the user's own come through dumps, streams and publications, in any zone.
use strict;
use warnings FATAL => 'all';

use PostgreSQL::Test::Utils;
use Relata::Decoding qw(start_decoding_node);
use Test::More;

my $node = start_decoding_node('main');
my $files = PostgreSQL::Test::Utils::tempdir;
my @tables = qw(lease term shift coupon);

$node->safe_psql('postgres', <<'SQL');
SET timezone = 'Pacific/Kiritimati';
CREATE TABLE lease (unit int, rent int, starts_on date, ends_on date, PRIMARY KEY (unit, starts_on))
PARTITION BY RANGE (starts_on);
CREATE TABLE lease_old PARTITION OF lease FOR VALUES FROM (MINVALUE) TO ('2020-01-01');
CREATE TABLE lease_new PARTITION OF lease DEFAULT;
INSERT INTO lease VALUES (1, 500, '2019-01-01', NULL), (2, 700, '2019-01-01', NULL);
SELECT relata.adopt('lease', period => '{starts_on, ends_on}');
CREATE TABLE term (unit int, rent int, valid_from date, valid_to date, PRIMARY KEY (unit, valid_from))
USING relata;
INSERT INTO term SELECT * FROM lease;
CREATE TABLE shift (unit int, rent int, during tsrange);
INSERT INTO shift VALUES (1, 500, NULL), (1, 500, NULL), (2, 700, '[2019-01-01,)');
SELECT relata.adopt('shift');
SELECT relata.configure('shift', period => '{during}');
CREATE TABLE coupon (unit int PRIMARY KEY, rent int, valid_from text, system_from int);
INSERT INTO coupon VALUES (1, 500, 'Monday', 7), (2, 700, 'Friday', 8);
SELECT relata.adopt('coupon');
UPDATE coupon SET rent = 0;
SELECT relata.add_foreign_key('term', '{unit}', 'lease');
SELECT format('UPDATE %I SET rent = 1 WHERE relata.portion(''2021-01-01'', ''2022-01-01'')', name)
FROM unnest('{lease, term, shift}'::text[]) name \gexec
SELECT format('DELETE FROM %I WHERE unit = 2', name)
FROM unnest('{term, lease, shift, coupon}'::text[]) name \gexec
SELECT relata.checkpoint();
SELECT relata.compact('lease');
SQL

my $state = join '', map { <<"SQL" } @tables;
SELECT '$_', t, relata.valid_from(t), relata.valid_to(t), relata.system_from(t), relata.system_to(t)
FROM $_ t WHERE relata.all_versions(t) ORDER BY relata.row_id(t), 5;
SQL
$state .= <<'SQL';
SELECT table_name, period, timeline_keys FROM relata.tables ORDER BY table_name::text;
SELECT * FROM relata.verify(relata.checkpoint());
SQL
my $expected = $node->safe_psql('postgres', $state);

is($node->safe_psql('postgres', 'SELECT count(*) FROM relata.verify(relata.checkpoint())'),
	0, 'the seals hold in another zone');

local $ENV{PGOPTIONS} = '-c timezone=Pacific/Pago_Pago';
$node->command_ok([ 'pg_dump', '-Fc', '-f', "$files/dump", 'postgres' ], 'dump');
$node->safe_psql('postgres', 'CREATE DATABASE restored');
$node->command_ok([ 'pg_restore', '-j', '2', '-d', 'restored', "$files/dump" ], 'restore');
delete $ENV{PGOPTIONS};
is($node->safe_psql('restored', $state), $expected, 'every version is restored');
for my $table (qw(lease term))
{
	my (undef, undef, $error) =
	  $node->psql('restored', "INSERT INTO $table VALUES (1, 0, '2030-01-01', '2031-01-01')");

	like($error, qr/violates timeline key/, "$table: its key still holds");
}

# A copy has the live rows.  One with relata's columns has what was true of deleted rows too.
$node->safe_psql('postgres', "CREATE TABLE ${_}_copy (LIKE $_)") for qw(lease shift coupon);
$node->safe_psql('postgres', <<'SQL');
CREATE TABLE term_copy (unit int, rent int, valid_from date, valid_to date,
    PRIMARY KEY (unit, valid_from)) USING relata;
ALTER TABLE lease_copy ADD PRIMARY KEY (unit, starts_on);
ALTER TABLE coupon_copy ADD PRIMARY KEY (unit);
ALTER TABLE shift_copy ADD _source_row_id bigint;
SQL
my %columns = (
	lease => 'starts_on, ends_on',
	term => 'valid_from, valid_to',
	shift => 'during',
	coupon => 'valid_from, system_from');
for my $table (@tables)
{
	my $copy = "SELECT FROM relata.materialize('${table}_copy', '$table', source => '$table')";
	my $where = $table eq 'term' ? "WHERE relata.valid_between(t, '-infinity', 'infinity')" : '';
	my $rows = "SELECT unit, rent, $columns{$table} FROM %s t $where ORDER BY 1, 3";
	my $portion = $table eq 'coupon' ? 'true' : "relata.portion('2021-06-01', '2023-01-01')";

	$node->safe_psql('postgres', <<"SQL");
SET timezone = 'Pacific/Pago_Pago';
$copy;
UPDATE $table SET rent = 2 WHERE $portion;
@{[ $table eq 'term' ? "DELETE FROM term WHERE valid_to IS NULL;" : '' ]}
SELECT relata.wait_stable();
$copy;
SQL
	is( $node->safe_psql('postgres', sprintf $rows, "${table}_copy"),
		$node->safe_psql('postgres', sprintf $rows, $table),
		"$table: its copy is equal");
}

my $events = $node->safe_psql('postgres', <<'SQL');
SELECT DISTINCT ON (e ->> 'table') e -> 'after'
FROM pg_logical_slot_get_changes('slot', NULL, NULL), CAST(data AS jsonb) e
WHERE e -> 'after' @> '{"unit": 1, "rent": 1}' AND e ->> 'table' ~ '(lease|term)$'
ORDER BY e ->> 'table'
SQL
like(
	$events,
	qr/"ends_on": "2022-01-01", "valid_to": "2022-01-01T00:00:00\+00:00".*\n.*"valid_to": "2022-01-01",.*"_relata_valid_to": "2022-01-01T00/,
	"the plugin gives the user's columns, and the times that were sealed");

# The later row gives way first, though its row id is higher.
$node->safe_psql('postgres', <<'SQL');
CREATE TABLE seat (id int, valid_from date, valid_to date, PRIMARY KEY (id, valid_from));
INSERT INTO seat VALUES (1, '2020-01-01', '2021-01-01'), (1, '2021-01-01', '2023-01-01');
SELECT relata.adopt('seat', period => '{valid_from, valid_to}');
SELECT relata.wait_stable();
CREATE TABLE saved AS SELECT relata.open_tail('seat') AS cursor;
BEGIN;
UPDATE seat SET valid_from = '2022-01-01' WHERE valid_from = '2021-01-01';
UPDATE seat SET valid_to = '2022-01-01' WHERE valid_from = '2020-01-01';
COMMIT;
SELECT relata.wait_stable();
SQL
is( $node->safe_psql('postgres', <<'SQL'),
SELECT event -> 'after' ->> 'valid_from' FROM relata.changes((TABLE saved)) WHERE event ->> 'op' = 'update'
SQL
	"2022-01-01\n2020-01-01",
	"events come in an order that keeps a timeline key on the user's columns");

is( $node->safe_psql('postgres', <<'SQL'),
DO $$ BEGIN PERFORM relata.publish('plain', '{term, coupon}', history => false); END $$;
SELECT attnames FROM pg_publication_tables WHERE pubname = 'plain' ORDER BY tablename;
SQL
	"{unit,rent,valid_from,system_from}\n{unit,rent,valid_from,valid_to}",
	"a publication has just the user's columns");

done_testing();
