# Everyday questions in the dialect, through the gateway and through relata.query().
use strict;
use warnings FATAL => 'all';

use JSON::PP qw(decode_json);
use Relata::Gateway qw(start_tcp_node);
use Test::More;

my $node = start_tcp_node('main');
my $gateway = Relata::Gateway->new($node->port);

# Rosa's address was recorded wrongly in February and corrected in August.  Ivo left in May.
$node->safe_psql('postgres', <<'SQL');
CREATE TABLE Member (_pk text PRIMARY KEY DEFAULT gen_random_uuid(), id text, name text, email text) USING relata;
CREATE TABLE archive (_pk, id, name, email, valid_from, valid_to, system_from, system_to) AS VALUES
    ('a', 'm1', 'Rosa', 'typo@club.test', date '2023-01-01', NULL::date, date '2023-02-01', date '2023-08-01'),
    ('a', 'm1', 'Rosa', 'rosa@club.test', '2023-01-01', NULL, '2023-08-01', NULL),
    ('b', 'm2', 'Ivo', 'ivo@club.test', '2022-01-01', '2023-05-01', '2023-03-01', NULL);
SELECT relata.import('member', source => 'archive');

CREATE TABLE Visit (member text, room text, valid_from timestamptz, valid_to timestamptz) USING relata;
INSERT INTO Visit VALUES ('m1', 'pool', '2023-04-01', '2023-04-02'), ('m2', 'gym', '2023-04-01', '2023-04-03');
CREATE TABLE Knows (who text, whom text) USING relata;
INSERT INTO Knows VALUES ('m1', 'm2'), ('m2', 'm3'), ('m3', 'm4'), ('m4', 'm5');
SELECT relata.register_edges('knows', 'who', 'whom');
SQL

# Compares the named columns, which a query may give among others.
sub check
{
	my ($name, $statement, $columns, $expected) = @_;
	my $fields = join ', ', map { "q ->> '$_'" } @$columns;
	my ($header, @rows) = map { [ split /\|/ ] } split /\n/,
	  $gateway->psql("\\t off\n\\pset footer off\n$statement");
	my %place = map { $header->[$_] => $_ } 0 .. $#$header;

	is(join(' ', map { join '|', @$_[ @place{@$columns} ] } @rows),
		$expected, "$name, through the gateway");
	is( $node->safe_psql('postgres', "SELECT $fields FROM relata.query(\$q\$$statement\$q\$) q") =~
		  tr/\n/ /r,
		$expected,
		"$name, through relata.query");
	return;
}

check(
	'as known then',
	"-- What was on file in June?\nSELECT * FROM Member AS OF SYSTEM TIME '2023-06-01T00:00:00Z' WHERE id = 'm1'",
	[qw(name email)],
	'Rosa|typo@club.test');
check('as true then', "SELECT * FROM Member AS OF '2023-06-01T00:00:00Z' WHERE id = 'm1'",
	[qw(name email)], 'Rosa|rosa@club.test');
check(
	'all that was known',
	"SELECT * FROM Member AS OF SYSTEM TIME '2023-02-15T00:00:00Z'",
	['email'], 'typo@club.test');
check(
	'all that was true',
	"SELECT * FROM Member AS OF '2022-06-01T00:00:00Z'",
	['email'], 'ivo@club.test');
check(
	'the present',
	"SELECT valid_from, email\n  FROM Member AS OF CURRENT\n  WHERE id LIKE 'm_'\n  ORDER BY valid_from",
	['email'],
	'rosa@club.test');
check(
	'every version',
	"SELECT valid_from, valid_to, system_from, email FROM Member WHERE id = 'm1' ORDER BY system_from",
	[qw(email valid_to)],
	'typo@club.test|infinity rosa@club.test|infinity');
check(
	'a clause on its own line',
	"SELECT email FROM Member\n  AS OF SYSTEM TIME '2023-07-31T23:59:59Z'\n  WHERE id = 'm1'",
	['email'], 'typo@club.test');
check(
	'both axes by hand',
	"SELECT email FROM Member WHERE valid_from <= '2023-02-15' AND system_from <= '2023-02-15'",
	['email'], 'typo@club.test');
check('an open end', 'SELECT DISTINCT name FROM Member WHERE valid_to = 9223372036854775807',
	['name'], 'Rosa');
check(
	'a join at one time',
	"SELECT name, room FROM Member AS OF '2023-04-02' JOIN Visit AS OF '2023-04-02' ON member = id",
	[qw(name room)],
	'Ivo|gym');
check(
	'paths under a purpose',
	"-- Who is near Rosa?\nPURPOSE 'welcome party' SELECT * FROM PATHS_BETWEEN('m1', '?', MAX_HOPS => 3)",
	['hop_count'],
	'1 2 3');

is( $node->safe_psql(
		'postgres',
		"SELECT table_name, count(*) FROM relata.audit(since => '1 hour') WHERE purpose = 'welcome party' GROUP BY 1"
	),
	'public.knows|2',
	'the purpose is in the audit log, once for each route');

my $insert =
  "INSERT INTO Member (_pk, id, email, valid_from)\n  VALUES ('%s', 'm1', 'typo\@club.test', '2023-09-01T00:00:00Z')";
is($gateway->psql(sprintf $insert, 'c'), '', 'an old value is written back through the gateway');
$node->safe_psql('postgres', 'SELECT relata.query($q$' . sprintf($insert, 'd') . '$q$)');
check(
	'recent changes',
	"SELECT _pk, system_from FROM Member WHERE system_from > NOW() - INTERVAL '1 hour' ORDER BY system_from DESC",
	['_pk'],
	'd c');

# Compares a summary of each entry of the last column.
sub check_provenance
{
	my ($name, $statement, $expected) = @_;
	my %answers = (
		'the gateway' => $gateway->psql($statement),
		'relata.query' => $node->safe_psql(
			'postgres', "SELECT q -> 'provenance' FROM relata.query(\$q\$$statement\$q\$) q"));

	for my $route (sort keys %answers)
	{
		my @entries = map { @{ decode_json(s/^[^[]*//r) } } split /\n/, $answers{$route};
		my @summaries = map {
			join '|', @$_{qw(source method confidence)}, $_->{derived_from} ? 'derived' : 'genesis'
		  }
		  grep { $_->{ref} =~ /^[0-9a-f]{48}$/ && $_->{recorded_at} =~ /^\d{4}-.*\+00:00$/ }
		  @entries;

		is("@summaries", $expected, "$name, through $route");
	}
	return;
}

$node->safe_psql('postgres', <<'SQL');
SET relata.source = 'front desk';
SET relata.confidence = 0.9;
INSERT INTO Member (id, name) VALUES ('m7', 'Nell');
SET relata.method = 'phone call';
UPDATE Member SET name = 'Nelly' WHERE id = 'm7';
SQL
check_provenance(
	'the source of each version',
	"SELECT id, name\n  FROM Member\n  WHERE id = 'm7'\n  ORDER BY system_from\n  WITH PROVENANCE",
	'front desk|insert|0.9|genesis front desk|phone call|0.9|derived');
check_provenance(
	'one version',
	"SELECT id, name\n  FROM Member\n  WHERE name = 'Nell'\n  WITH PROVENANCE",
	'front desk|insert|0.9|genesis');
check_provenance(
	'provenance at a time, under a purpose',
	"PURPOSE 'check' SELECT name FROM Member AS OF CURRENT WHERE id = 'm7' WITH PROVENANCE",
	'front desk|phone call|0.9|derived');

my ($roll, $visits) =
  map {
	$node->safe_psql('postgres',
		"SELECT seal FROM relata.exhibit_add('annual-meeting', \$q\$$_\$q\$)")
  } 'SELECT id, name FROM Member AS OF CURRENT',
  "PURPOSE 'minutes' SELECT room FROM Visit AS OF '2023-04-02'";
$node->safe_psql('postgres',
	"UPDATE Member SET name = upper(name); UPDATE Visit SET room = 'hall'");
my @replayed = qw(seal replayed_seal status);
check('a replay', "EXPLAIN_REPLAY('annual-meeting', SEQ => 1)", \@replayed, "$roll|$roll|verified");
check(
	'a replay of the next link',
	"EXPLAIN_REPLAY('annual-meeting', SEQ => 2)",
	\@replayed, "$visits|$visits|verified");

# Each has a condition that only a past version meets.
my $checkpoint = $node->safe_psql('postgres', 'SELECT relata.checkpoint()');
like(
	$gateway->psql("FORGET FROM Member WHERE name = 'Nell' REASON 'letter 4'"),
	qr/^reason "letter 4"\nrows 1\nversions 3$/m,
	'an erasure, through the gateway');
like(
	$node->safe_psql(
		'postgres',
		q{SELECT value FROM relata.query($$FORGET FROM Member WHERE name = 'Ivo' REASON 'letter 5'$$) q, jsonb_each_text(q)}
	),
	qr/^reason "letter 5"\nrows 1\nversions 2$/m,
	'an erasure, through relata.query');
check('who is left', 'SELECT DISTINCT id FROM Member FOR SYSTEM_TIME ALL', ['id'], 'm1');
check(
	'a replay after an erasure',
	"EXPLAIN_REPLAY('annual-meeting', SEQ => 1)",
	[qw(seal status)], "$roll|erased");
check(
	'... which spares other links',
	"EXPLAIN_REPLAY('annual-meeting', SEQ => 2)",
	\@replayed, "$visits|$visits|verified");
is($node->safe_psql('postgres', "SELECT fault FROM relata.verify('$checkpoint')"),
	'', '... and the ledger');

like(
	$gateway->psql("SELECT * FROM Member AS OF '2023-06-01' AS OF SYSTEM TIME '2023-06-01'"),
	qr/only one time clause.*HINT:.*FOR VALID_TIME AS OF/s,
	'two clauses are refused');

done_testing();
