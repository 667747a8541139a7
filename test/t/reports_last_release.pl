# The exhibits, receipts, jobs and watches of the last release keep their meaning, and chains go on.
use strict;
use warnings FATAL => 'all';

use PostgreSQL::Test::Utils;
use Relata::Release qw(start_released_node update_extension);
use Relata::Test qw(fails_like);
use Test::More;

my $node = start_released_node('released');
my $files = PostgreSQL::Test::Utils::tempdir;

sub sql { return $node->safe_psql('postgres', shift) }

my $pay = q{SELECT * FROM relata.apply('pay', 'INSERT INTO sale VALUES ($1)', 4)};
my $results =
  q{SELECT string_agg(r ->> 'n', ' ' ORDER BY seq) FROM relata.exhibits, relata.exhibit_result(exhibit, seq) r}
  . q{ WHERE exhibit = 'sales'};
my $own = q{SET ROLE clerk; SELECT exhibit, owner, query FROM relata.exhibits};

sql(<<'SQL');
CREATE TABLE sale (cents int, length interval) USING relata;
CREATE TABLE sale_now (cents int) USING relata;
SELECT relata.configure('sale_now', reads => 'current');
CREATE SCHEMA other;
CREATE TABLE other.sale (cents int) USING relata;
INSERT INTO sale VALUES (1, '24 hours'), (2, '1 day');
INSERT INTO sale_now VALUES (1), (2);
DELETE FROM sale WHERE cents = 2;
DELETE FROM sale_now WHERE cents = 2;
CREATE FUNCTION total() RETURNS bigint STABLE LANGUAGE sql AS 'SELECT sum(cents) FROM sale';
CREATE VIEW guarded WITH (security_barrier) AS SELECT cents FROM sale;
CREATE TABLE report AS SELECT * FROM unnest(ARRAY[
    'SELECT sum(cents) AS n FROM sale', 'SELECT total() AS n', 'SELECT sum(cents) AS n FROM guarded',
    'SELECT sum(cents) AS n FROM sale_now', 'SELECT sum(cents) AS n FROM sale_now AS OF SYSTEM TIME ''2999-01-01''',
    'SELECT count(*) AS n FROM sale_now FOR SYSTEM_TIME FROM ''-infinity'' TO ''infinity''']) query;
SELECT relata.exhibit_add('sales', query) FROM report;
SELECT relata.watch('sale');

CREATE ROLE clerk;
GRANT SELECT ON sale_now TO clerk;
ALTER TABLE sale_now ENABLE ROW LEVEL SECURITY;
CREATE POLICY small ON sale_now USING (cents < 9);
SET ROLE clerk;
SELECT relata.exhibit_add('own', 'SELECT 1');
SELECT relata.submit_job('SELECT sum(cents) FROM sale_now');
SELECT relata.wait_job(1);
SQL
my $receipt = sql($pay);
is(sql($results), '3 3 3 1 3 3', 'the last release counts deleted rows');
append_to_file("$files/old", sql(q{SELECT relata.exhibit_export('sales')}) . "\n");

$node->command_ok([ 'pg_dump', '-f', "$files/released", 'postgres' ], 'dump by the last release');

update_extension($node, 'postgres');
sql('CREATE DATABASE from_released');
$node->safe_psql('from_released', slurp_file("$files/released"));
is($node->safe_psql($_, $own), 'own|clerk|SELECT 1', "an exhibit belongs to its role in $_")
  for qw(postgres from_released);
is(sql($results), '3 3 3 1 3 3', 'its links give the same rows');
is(sql($pay), $receipt, 'a retry gets its receipt');
fails_like(
	$node, 'postgres',
	"SET search_path = other; $pay",
	qr/another table/,
	'but not when aimed at another table');
is(sql('SET ROLE clerk; SELECT relata.job_result(1)'),
	'{"sum": 1}', 'a job under row security can be read');
like(
	sql(q{LISTEN relata; INSERT INTO sale VALUES (0, '1 day'); SELECT pg_sleep(1)}),
	qr/notification.*public\.sale/,
	'a watch notifies');

sql(<<'SQL');
SELECT relata.exhibit_add('sales', query) FROM report;
SELECT relata.exhibit_add('sales', 'SELECT max(length)::text AS n FROM sale');
UPDATE sale SET cents = cents WHERE cents = 0;
SELECT relata.compact('sale');
CREATE DATABASE restored;
SQL
my $mixed = '3 3 3 1 3 3 5 5 5 1 1 2 24:00:00';
is(sql($results), $mixed, 'new links in the same chain count live rows');

$node->command_ok([ 'pg_dump', '-Fc', '-f', "$files/dump", 'postgres' ], 'dump');
$node->command_ok([ 'pg_restore', '-d', 'restored', '--exit-on-error', "$files/dump" ], 'restore');
is($node->safe_psql('restored', $results), $mixed, 'both kinds replay after a restore');
is($node->safe_psql('restored', $pay), $receipt, 'and the receipt is there');
is(sql('SELECT fault FROM relata.verify()'), '', 'the ledger agrees');

append_to_file("$files/mixed", sql(q{SELECT relata.exhibit_export('sales')}) . "\n");
append_to_file("$files/keys", sql('SELECT key FROM relata.signing_keys()') . "\n");
command_ok([ qw(relata verify --key), "$files/keys", "$files/$_" ], "the $_ export verifies")
  for qw(old mixed);
command_like(
	[ qw(relata verify --key), "$files/keys", "$files/mixed" ],
	qr/link 3,.*uses CREATE VIEW public\.guarded.*link 4,/s,
	'an old link is exported with the definitions that it still has');

done_testing();
