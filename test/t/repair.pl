# The rows that release 1.0 should not have let in restore from a dump, are told
# from tampering by relata.verify(), and are mended by relata.repair().
use strict;
use warnings FATAL => 'all';

use PostgreSQL::Test::Utils;
use Relata::Release qw(start_released_node update_extension);
use Relata::Test qw(new_node fails_like);
use Test::More;

my $old = start_released_node('old');
my $directory = PostgreSQL::Test::Utils::tempdir();

$old->safe_psql('postgres', <<'SQL');
CREATE TABLE permit (id int, valid_from timestamptz, valid_to timestamptz CHECK (valid_to < '2100-01-01'), fee int CHECK (fee > 0)) USING relata;
INSERT INTO permit VALUES (1, '2020-01-01', '2021-01-01', 1), (2, '2020-01-01', NULL, 1);

CREATE TABLE entry (id int, valid_from timestamptz, CHECK (valid_from <= system_from)) USING relata;
INSERT INTO entry VALUES (1, '3000-01-01');

CREATE TABLE stay (
	id int, guest text, valid_from timestamptz, valid_to timestamptz,
	span tstzrange GENERATED ALWAYS AS (tstzrange(valid_from, valid_to)) STORED) USING relata;
INSERT INTO stay VALUES (1, 'a', NULL, NULL), (2, 'b', '2020-01-01', NULL), (3, 'c', '2020-01-01', 'infinity'), (4, 'd', NULL, '2100-01-01');
INSERT INTO stay SELECT i, 'many', '2020-01-01', CASE WHEN i % 2 = 0 THEN timestamptz '2021-01-01' END FROM generate_series(11, 50) i;
UPDATE stay SET guest = 'B' WHERE id = 2;

-- PostgreSQL 17 can subtract from infinity.  No release can make a number of seconds of it.
CREATE TABLE shift (
	id int, valid_from timestamptz, valid_to timestamptz,
	seconds bigint GENERATED ALWAYS AS (extract(epoch FROM valid_to - valid_from)) STORED) USING relata;
INSERT INTO shift VALUES (1, '2020-01-01', NULL);

CREATE TABLE job (id int, valid_from timestamptz, valid_to timestamptz) PARTITION BY RANGE (valid_to) USING relata;
CREATE TABLE job_open PARTITION OF job FOR VALUES FROM ('2100-01-01') TO (MAXVALUE);
CREATE TABLE job_other PARTITION OF job DEFAULT;
INSERT INTO job VALUES (1, '2020-01-01', NULL);

CREATE TABLE fare (id int, cents int, valid_from timestamptz(0), valid_to timestamptz(0), PRIMARY KEY (id, valid_from)) USING relata;
INSERT INTO fare VALUES (1, 0, '2020-01-01', NULL), (2, 0, '2020-01-01', NULL);
UPDATE fare SET cents = 1 WHERE id = 1 AND relata.portion('2021-01-01 00:00:00.1', '2021-01-01 00:00:00.3');
DELETE FROM fare WHERE id = 2;

CREATE TABLE draft (id int PRIMARY KEY, UNIQUE (id, system_from)) USING relata;
CREATE TABLE review (id int, version timestamptz, FOREIGN KEY (id, version) REFERENCES draft (id, system_from));
WITH new AS (INSERT INTO draft VALUES (1) RETURNING id, system_from) INSERT INTO review TABLE new;

CREATE TABLE page (url text PRIMARY KEY) USING relata;
INSERT INTO page SELECT left(string_agg(md5(i::text), '' ORDER BY i), 2690) FROM generate_series(1, 100) i;

CREATE TABLE stock (id int PRIMARY KEY, n int) USING relata;
INSERT INTO stock VALUES (1, 1), (2, 1), (3, 1);
UPDATE stock SET n = 2 WHERE id = 2;
SELECT relata.rotate_signing_key();
SQL
$old->safe_psql('postgres', 'SELECT relata.checkpoint()');
my $stamps = 'SELECT id, system_from FROM ONLY stock ORDER BY id';
my $true_stamps = $old->safe_psql('postgres', $stamps);

# Writes to a table as if it were a plain one.
sub behind_the_back
{
	my ($node, $database, $table, $sql) = @_;
	my $set_method =
	  "UPDATE pg_class SET relam = (SELECT oid FROM pg_am WHERE amname = '%s') WHERE oid = '$table'::regclass";

	$node->safe_psql($database, join ';', 'BEGIN', sprintf($set_method, 'heap'),
		$sql, sprintf($set_method, 'relata'), 'COMMIT');
	return;
}

# What pg_repack left of the rows that were written while it ran.
behind_the_back($old, 'postgres', 'stock',
	"UPDATE stock SET system_from = '9999-01-01 UTC' WHERE id < 3");

# This one is sealed only after it has lost its stamp.
$old->safe_psql('postgres', 'CREATE TABLE late (id int PRIMARY KEY) USING relata');
$old->safe_psql('postgres', "BEGIN; LOCK relata.ledger; PREPARE TRANSACTION 'no sealing'");
$old->safe_psql('postgres', 'INSERT INTO late VALUES (1), (2)');
behind_the_back($old, 'postgres', 'late',
	"UPDATE late SET system_from = '9999-01-01 UTC' WHERE id = 1");
$old->safe_psql('postgres', "ROLLBACK PREPARED 'no sealing'");
my $checkpoint = $old->safe_psql('postgres', 'SELECT relata.checkpoint()');

my $versions = join ' UNION ALL ',
  map { "SELECT '$_', id, valid_from, valid_to, system_from, system_to FROM $_" }
  qw(permit entry stay shift job fare draft stock late);
my $all_versions = $old->safe_psql('postgres', "$versions ORDER BY 1, 2, 3, 5");

sub faults
{
	my ($node, $database) = @_;

	return $node->safe_psql($database,
		"SELECT string_agg(DISTINCT concat(table_name, ': ', fault), E'\\n') FROM relata.verify('$checkpoint\n')"
	);
}

sub need_repair
{
	my @tables = @_;

	return join "\n", map { "public.$_: needs repair" } @tables;
}

sub check_and_repair
{
	my ($node, $database) = @_;

	is_deeply(
		[ split /\n/, $node->safe_psql($database, "$versions ORDER BY 1, 2, 3, 5") ],
		[ split /\n/, $all_versions ],
		"$database: has every version");
	is( faults($node, $database),
		need_repair(qw(entry fare job late permit shift stay stock)),
		"$database: verify sees no tampering");
	fails_like($node, $database, 'UPDATE stock SET n = 3',
		qr/relata\.repair/, "$database: a row without its stamp is not lost");

	is($node->safe_psql($database, 'DELETE FROM page RETURNING length(url)'),
		2690, "$database: a long key can be deleted");

	# This one is in a segment by the time of the repair.
	$node->safe_psql($database,
		"UPDATE stay SET guest = 'A' WHERE id = 1; SELECT relata.compact('stay')");
	is( $node->safe_psql($database,
			<<'SQL'), 'entry permit shift', "$database: only broken constraints are left");
SELECT string_agg(DISTINCT name, ' ') FROM unnest('{permit, entry, stay, shift, job, fare, late, stock}'::text[]) name, relata.repair(name::regclass)
WHERE NOT repaired
SQL
	is(faults($node, $database), need_repair(qw(entry permit shift)), "$database: verify agrees");
	$node->safe_psql($database, <<'SQL');
UPDATE permit SET valid_to = '2030-01-01';
UPDATE shift SET valid_to = '2030-01-01';
DELETE FROM entry;
SQL
	is(faults($node, $database), '', "$database: verify is clean once the owner has mended those");
	is($node->safe_psql($database, $stamps), $true_stamps,
		"$database: rows have their stamps back");
	is( $node->safe_psql($database,
			<<'SQL'), 't|1|2|5', "$database: the live rows are right, and each repair has a record");
SELECT (SELECT bool_and(span = tstzrange(valid_from, valid_to)) FROM ONLY stay), (SELECT count(*) FROM ONLY job_open),
	(SELECT count(*) FROM ONLY fare), (SELECT count(*) FROM relata.event_log WHERE kind = 'repair')
SQL
	return;
}

my $new = new_node('new');
$new->start;

sub dump_to
{
	my ($node, $database, $name, @options) = @_;

	$node->command_ok([ 'pg_dump', @options, "--file=$directory/$name", $database ], "$name: dump");
	$new->safe_psql('postgres', "CREATE DATABASE $name");
	$new->command_ok(
		[
			(grep { /directory/ } @options)
			? qw(pg_restore -j 2 --exit-on-error)
			: qw(psql -Xq -v ON_ERROR_STOP=1 -f),
			"$directory/$name",
			'-d',
			$name
		],
		"$name: restore");
	return;
}

dump_to($old, 'postgres', 'parallel', '--format=directory');
$new->safe_psql('postgres', 'CREATE DATABASE forged TEMPLATE parallel');
check_and_repair($new, 'parallel');
is( $new->safe_psql(
		'parallel', "SELECT convalidated FROM pg_constraint WHERE conrelid = 'review'::regclass"),
	'f',
	'a foreign key that its rows break is not valid');

dump_to($old, 'postgres', 'inserts', '--rows-per-insert=2');
check_and_repair($new, 'inserts');

# A flaw excuses nothing else: not in its own row, its commit or its time.
behind_the_back($new, 'forged', 'stay', "UPDATE stay SET guest = 'forged' WHERE id = 11");
behind_the_back($new, 'forged', 'stock', 'UPDATE stock SET n = 9 WHERE id = 2');
like(
	faults($new, 'forged'),
	qr/stay: versions changed.*stock: versions changed/s,
	'tampering is still tampering');
behind_the_back($new, 'forged', 'late',
	'INSERT INTO late SELECT 3, valid_from, valid_to, system_from, system_to, _row_id + 1, _relata FROM late WHERE id = 1'
);
like(faults($new, 'forged'), qr/late: commit unknown/, 'so is a row that no commit is short of');
$new->safe_psql('forged', "SELECT relata.repair('stay'), relata.repair('stock')");
like(
	faults($new, 'forged'),
	qr/stay: versions changed.*stock: versions changed/s,
	'a repair does not cover it');
fails_like(
	$new,
	'forged',
	"INSERT INTO permit SELECT id, valid_from, valid_to, 0, system_from, system_to, _row_id, _relata FROM ONLY permit WHERE id = 2",
	qr/permit_fee_check/,
	'a restore excuses no other constraint');

update_extension($old, 'postgres');
dump_to($old, 'postgres', 'updated');
is( faults($new, 'updated'),
	faults($old, 'postgres'),
	'a cluster that was updated dumps and restores');
check_and_repair($old, 'postgres');
dump_to($old, 'postgres', 'repaired');
is(faults($new, 'repaired'), '', 'after its repair, its dump verifies');

done_testing();
