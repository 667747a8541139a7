# relata tables on two other servers are partitions of one table, through
# postgres_fdw.  Each time predicate must run on the shards, and give what it
# gives there.
use strict;
use warnings FATAL => 'all';

use Relata::Test qw(start_node create_database fails_like);
use Test::More;

my $node = start_node('shards');
my ($host, $port) = ($node->host, $node->port);
my %reads = (east => 'all', west => 'current');

$node->safe_psql(
	'postgres', q{
	CREATE EXTENSION postgres_fdw;
	CREATE TABLE policy (region text, id int, premium int, valid_from timestamptz, valid_to timestamptz,
		system_from timestamptz, system_to timestamptz) PARTITION BY LIST (region)});
for my $shard (sort keys %reads)
{
	create_database($node, $shard);
	$node->safe_psql(
		$shard, qq{
		CREATE TABLE policy (region text, id int PRIMARY KEY, premium int) USING relata;
		SELECT relata.configure('policy', reads => '$reads{$shard}')});
	$node->safe_psql(
		'postgres', qq{
		CREATE SERVER $shard FOREIGN DATA WRAPPER postgres_fdw OPTIONS (host '$host', port '$port', dbname '$shard', extensions 'relata');
		CREATE USER MAPPING FOR CURRENT_USER SERVER $shard;
		CREATE FOREIGN TABLE policy_$shard PARTITION OF policy FOR VALUES IN ('$shard') SERVER $shard OPTIONS (table_name 'policy')}
	);
}

# The writes go through the coordinator too.
$node->safe_psql(
	'postgres', q{
	INSERT INTO policy (region, id, premium, valid_from)
	SELECT region, id, 100 * id, '2020-01-01'::timestamptz + id * interval '1 year'
	FROM unnest(ARRAY['east', 'west']) region, generate_series(1, 4) id});
my $then = $node->safe_psql('postgres', 'SELECT clock_timestamp()');
$node->safe_psql(
	'postgres', q{
	UPDATE policy SET premium = premium + 1 WHERE relata.as_of(policy, '2022-06-01');
	DELETE FROM policy WHERE id = 1});

sub on_each_shard
{
	my ($query) = @_;

	return join "\n", map { $node->safe_psql($_, $query) } sort keys %reads;
}

for my $predicate (
	"as_of(p, '2022-06-01')",
	"as_of(p, now() - interval '1 day')",
	"as_of(p, '2022-06-01', '$then')",
	"as_of_system(p, '$then')",
	"as_of_system(p, now())",
	'as_of_current(p)',
	"system_between(p, '$then', now())")
{
	my $query =
	  "SELECT region, id, premium, system_to = 'infinity' FROM policy p WHERE relata.$predicate ORDER BY 1, 2, 3, 4";
	my $plan = $node->safe_psql('postgres', "EXPLAIN (VERBOSE, COSTS OFF) $query");

	like($node->safe_psql('postgres', $query),
		qr/east.*west/s, "$predicate finds rows on both shards");
	is($node->safe_psql('postgres', $query),
		on_each_shard($query), "$predicate gives what the shards give");
	ok($plan =~ /Remote SQL: .* WHERE .*(valid|system)_from </ && $plan !~ /^\s*Filter:/m,
		"$predicate runs on the shards")
	  or diag($plan);
}

my $join = qq{
	SELECT region, t.n, id, premium FROM (VALUES (1, '$then'::timestamptz), (2, now())) t (n, at)
	JOIN policy p ON relata.as_of_system(p, t.at) ORDER BY 1, 2, 3, 4};
is($node->safe_psql('postgres', $join), on_each_shard($join), 'a time may come from another table');

my $pinned = qq{
	SET relata.system_time = '$then';
	SELECT region, id, premium FROM policy p WHERE relata.as_of(p, '2022-06-01') ORDER BY 1, 2};
is($node->safe_psql('postgres', $pinned), on_each_shard($pinned), 'a setting fills the other axis');

# With no predicate, each gives on the coordinator what it gives on the shards.
my $rows = "SELECT region, id, premium, valid_to = 'infinity' AS open FROM policy p";
my %ways = (
	'looking' => "$rows ORDER BY 1, 2, 3, 4",
	'all_versions' => "$rows WHERE relata.all_versions(p) ORDER BY 1, 2, 3, 4",
	'an earlier system time' => "SET relata.system_time = '$then'; $rows ORDER BY 1, 2, 3, 4",
	'a system time after a DELETE' =>
	  "SET relata.system_time = 'tomorrow'; $rows ORDER BY 1, 2, 3, 4",
	'a valid time' => "SET relata.valid_time = '2022-06-01'; $rows ORDER BY 1, 2, 3, 4",
	'a write' =>
	  "CREATE TEMP TABLE copied AS $rows LIMIT 0; INSERT INTO copied $rows; TABLE copied ORDER BY 1, 2, 3, 4",
	'a barrier view' =>
	  "CREATE TEMP VIEW barred WITH (security_barrier) AS $rows; TABLE barred ORDER BY 1, 2, 3, 4");
is( $node->safe_psql('postgres', $ways{$_}),
	on_each_shard($ways{$_}),
	"$_ gives what the shards give") for sort keys %ways;
fails_like(
	$node, 'postgres',
	"SET relata.system_time = '$then'; DELETE FROM policy",
	qr/while relata.system_time is set/,
	'a write in the past is refused');
fails_like(
	$node, 'postgres',
	"SET relata.valid_time = '2022-06-01'; TRUNCATE $_",
	qr/while relata.valid_time is set/,
	"and so is TRUNCATE $_") for qw(policy policy_east);

my $sum = "SELECT sum(premium) FROM policy_west p WHERE relata.as_of_system(p, '$then')";
like(
	$node->safe_psql('postgres', "EXPLAIN (VERBOSE) $sum"),
	qr/Remote SQL: SELECT sum/,
	'an aggregate is shipped');
is($node->safe_psql('postgres', $sum), 1000, '... and is of the past');
is( $node->safe_psql(
		'postgres',
		"SELECT relata.query(\$\$SELECT sum(premium) FROM policy AS OF SYSTEM TIME '$then'\$\$)"),
	'{"sum": 2000}',
	'the dialect reaches the shards');

$node->safe_psql('west',
	"SELECT relata.configure('policy', retention => '0'); SELECT relata.wait_stable(); SELECT relata.expire('policy')"
);
fails_like(
	$node, 'postgres', $sum,
	qr/no longer has all versions/,
	'a shard refuses a time that it has not kept');
fails_like(
	$node,
	'postgres',
	"WITH asked (at) AS (SELECT timestamptz '$then')"
	  . ' SELECT count(*) FROM policy_west p WHERE relata.as_of_system(p, (SELECT at FROM asked))',
	qr/no longer has all versions/,
	'... also from a subquery');
my $sales = "(VALUES (1, now()), (9, '$then')) s (id, at)";
my $on = 'p.id = s.id AND relata.as_of_system(p, s.at)';

for my $query (
	"SELECT premium FROM $sales JOIN policy p ON $on",
	"SELECT premium FROM policy_west p JOIN $sales ON $on AND premium < 0",
	"SELECT premium FROM $sales LEFT JOIN policy_west p ON $on",
	"SELECT (SELECT premium FROM policy_west p WHERE $on) FROM $sales")
{
	fails_like(
		$node, 'postgres', $query,
		qr/no longer has all versions/,
		'... and from a row with no partner');
	is($node->psql('postgres', "$query WHERE s.id < 9"), 0, '... unless that row is left out');
}

# A table that has a companion is read through a view.
$node->safe_psql(
	'east', q{
	CREATE TABLE claim (id int PRIMARY KEY, cents int) USING relata_adopted;
	CREATE VIEW claim_versions AS
	SELECT c.*, relata.valid_from(c), relata.valid_to(c), relata.system_from(c), relata.system_to(c) FROM claim c;
	INSERT INTO claim VALUES (1, 10), (2, 20)});
my $claimed = $node->safe_psql('east', 'SELECT relata.wait_stable()');
$node->safe_psql('east',
	'UPDATE claim SET cents = 11 WHERE id = 1; DELETE FROM claim WHERE id = 2');
$node->safe_psql(
	'postgres', q{
	CREATE FOREIGN TABLE claim (id int, cents int, valid_from timestamptz, valid_to timestamptz,
		system_from timestamptz, system_to timestamptz) SERVER east OPTIONS (table_name 'claim_versions')}
);
my %claims = (
	'true' => '11',
	"relata.as_of_system(c, '$claimed')" => '10,20',
	'relata.as_of_system(c, now())' => '11',
	"relata.as_of(c, '$claimed')" => '11,20',
	'relata.all_versions(c)' => '10,11,20,20');
is( $node->safe_psql(
		'postgres', "SELECT string_agg(cents::text, ',' ORDER BY cents) FROM claim c WHERE $_"),
	$claims{$_},
	"an adopted table answers $_") for sort keys %claims;

$node->safe_psql('postgres', 'ALTER SERVER east OPTIONS (DROP extensions)');
fails_like(
	$node,
	'postgres',
	"SELECT * FROM policy_east p WHERE relata.as_of_system(p, '$then')",
	qr/ADD extensions 'relata'/,
	'a server that is not known to have relata gives an error, not a wrong answer');
fails_like(
	$node, 'postgres',
	"SET relata.valid_time = '1990-01-01'; SELECT * FROM policy",
	qr/ADD extensions 'relata'/,
	'... also for a setting, and when no row is found');

done_testing();
