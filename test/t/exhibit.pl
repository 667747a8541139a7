# Exhibits replay after a crash, on a standby and after a restore; tampering shows; an export is checked offline.
use strict;
use warnings FATAL => 'all';

use Digest::SHA qw(sha256_hex);
use JSON::PP qw(decode_json);
use PostgreSQL::Test::Utils;
use Relata::Gateway qw(start_tcp_node);
use Relata::Test qw(start_standby crash fails_like);
use Test::More;

my $node = start_tcp_node('main');
my $files = PostgreSQL::Test::Utils::tempdir;
my $replay = "SELECT string_agg(status, ' ' ORDER BY seq) FROM relata.explain_replay('audit')";

sub sql { return $node->safe_psql('postgres', shift) }

sql(<<'SQL');
CREATE TABLE account (id int PRIMARY KEY, gone int, owner text, cents numeric, opened timestamptz) USING relata;
INSERT INTO account VALUES (1, 0, E'Zo\u00eb "Z"\n', 1.50, '2024-01-01'), (2, 0, NULL, 20, '2024-02-01'), (3, 0, 'Abe', 300, NULL);
ALTER TABLE account DROP COLUMN gone;
SET TimeZone = 'Asia/Tokyo';
SELECT relata.exhibit_add('audit', 'SELECT id, owner, cents, opened FROM account ORDER BY id DESC');
SELECT relata.exhibit_add('audit', $$PURPOSE 'year end' SELECT sum(cents) FROM account$$);
SELECT relata.exhibit_add('audit', 'SELECT * FROM account WHERE id = 3');
UPDATE account SET cents = 0;
ALTER TABLE account RENAME cents TO balance;
SELECT relata.compact('account');
SQL
my $checkpoint = sql('SELECT relata.checkpoint()');
my $key = sql('SELECT key FROM relata.signing_keys()');

crash($node);
is(sql($replay), 'verified verified verified', 'after compaction and a crash');
like(
	Relata::Gateway->new($node->port)->psql("EXPLAIN_REPLAY('audit', SEQ => 2)"),
	qr/^2\|([0-9a-f]{64})\|\1\|verified\|/,
	'through the gateway');

my $standby = start_standby($node, 'standby');
is($standby->safe_psql('postgres', $replay), 'verified verified verified', 'on a standby');
fails_like($standby, 'postgres', "SELECT relata.exhibit_add('e', 'SELECT 1')",
	qr/read-only/, 'which cannot add');
$standby->stop;

sql("CREATE DATABASE restored TEMPLATE template0 ENCODING 'LATIN1'");
run_log([ 'pg_dump', '-Fc', '-f', "$files/dump", $node->connstr('postgres') ]);
command_ok([ 'pg_restore', '-d', $node->connstr('restored'), "$files/dump" ], 'restore');
is( $node->safe_psql('restored', $replay),
	'verified verified verified',
	'after a restore into another encoding');
is( $node->safe_psql(
		'restored', "SELECT seq FROM relata.exhibit_add('audit', 'SELECT owner FROM account')"),
	4,
	'where the chain goes on');
is($node->safe_psql('restored', 'SELECT fault FROM relata.verify()'), '', 'and the ledger agrees');

# The exit status of "relata verify", and what it prints.
sub verify
{
	my ($text, @options) = @_;
	my $path = "$files/exhibit";

	unlink $path;
	append_to_file($path, "$text\n");
	IPC::Run::run([ 'relata', 'verify', @options, $path ], '>', \my $output, '2>&1');
	return ($? >> 8) . " $output";
}

# A second verifier, from doc/formats/exhibits.md.  Returns each link's rows.
sub read_export
{
	my ($file) = @_;
	my ($previous, @results) = ('none');

	for my $link ($file =~ /^(link 2\n.*?\n)(?=link |proof )/gms)
	{
		my ($head, $seal, $salt, $terms, $result) =
		  $link =~ /\A(.*?\n)seal (\w+)\n(salt \w+\n)(terms [^\n]*\n)(.*)/s;
		my %field = $head =~ /^(\w+) (.*)$/gm;

		die "link $field{seq} is not intact\n"
		  if sha256_hex($head) ne $seal
		  || $field{previous} ne $previous
		  || sha256_hex($salt . $terms) ne $field{terms_digest}
		  || sha256_hex($salt . $result) ne $field{result_digest};
		$previous = $seal;
		push @results, [ map { decode_json($_) } $result =~ /^(?:columns|row) (.*)$/gm ];
	}
	return @results;
}

my $export = sql("SELECT relata.exhibit_export('audit')");
is_deeply(
	[ (read_export($export))[ 0, 1 ] ],
	[
		[
			[qw(id owner cents opened)],
			[ 1, "Zo\x{eb} \"Z\"\n", '1.5', '2024-01-01 00:00:00+00' ],
			[ 2, undef, 20, '2024-02-01 00:00:00+00' ],
			[ 3, 'Abe', 300, undef ]
		],
		[ ['sum'], ['321.5'] ]
	],
	'the documented format gives the seals and the rows');
like(
	verify($export, '--key', $key),
	qr/\A0 .*year end.*row \["321.5"\].*: verified$/s,
	'relata verify accepts it');
like(verify($export), qr/\A3 /, 'and says that it needs a key');
like(
	verify(
		$node->safe_psql(
			'restored', "SET client_encoding = 'UTF8'; SELECT relata.exhibit_export('audit')"),
		'--key', $key),
	qr/\A0 /,
	'an export from LATIN1 too');
like(
	verify($export =~ s/321\.5/321.6/r, '--key', $key),
	qr/\A1 .*signature/s,
	'a change breaks the signature');

# With no key the signature is not checked, which leaves the seals and the proof.
for my $case (
	[ 'a changed value', qr/321\.5/, '321.6', qr/result of link 2/ ],
	[ 'a missing row', qr/^row \["2".*\n/m, '', qr/result of link 1/ ],
	[ 'a changed purpose', qr/"year end"/, '"fun"', qr/query of link 2/ ],
	[ 'a changed time', qr/^system_time 2/m, 'system_time 1', qr/link 1 does not give its seal/ ],
	[ 'a missing first link', qr/^link 2\n.*?\n(?=link )/ms, '', qr/link 1 does not follow/ ],
	[
		'a missing last link',
		qr/^link 2\nexhibit "audit"\nseq 3\n.*?\n(?=proof )/ms,
		'', qr/proof is not of its last/
	],
	[ 'a missing proof', qr/^proof .*\n/m, '', qr/malformed/ ])
{
	my ($name, $pattern, $replacement, $reason) = @$case;

	like(verify($export =~ s/$pattern/$replacement/r), qr/\A1 .*FAILED.*$reason/s,
		"$name is found");
}

# Each change is made in a transaction that is then rolled back.
for my $case (
	[
		'a changed query',
		"UPDATE relata.exhibit_links SET terms = replace(terms, 'sum', 'max')",
		qr/^Link 2.*not give its seal/
	],
	[ 'a removed link', 'DELETE FROM relata.exhibit_links WHERE seq = 3', qr/^Link 3.*is missing/ ],
	[
		'a hidden link',
		'UPDATE relata.exhibit_links SET terms = NULL WHERE seq = 1',
		qr/^Link 1.*not to an erasure/
	],
	[
		'a link with no event',
		"DELETE FROM relata.event_log WHERE kind = 'exhibit'",
		qr/^Link 1.*no commit recorded/m
	])
{
	my ($name, $change, $fault) = @$case;

	like(sql("BEGIN; $change; SELECT detail FROM relata.verify('$checkpoint'); ROLLBACK"),
		$fault, "verify reports $name");
}
is(sql("SELECT fault FROM relata.verify('$checkpoint')"), '', 'and nothing otherwise');

# An ALTER that loses values is no tampering.
sql('ALTER TABLE account ALTER opened TYPE date');
like(
	sql($replay),
	qr/^unreplayable verified verified$/,
	'a column is converted, which leaves a NULL as it was');
sql('ALTER TABLE account DROP COLUMN opened; ALTER TABLE account ADD COLUMN opened timestamptz');
like(
	sql($replay),
	qr/^unreplayable verified unreplayable$/,
	'and then dropped, and its name used again');
$node->psql(
	'postgres', "SELECT relata.exhibit_export('audit')",
	stdout => \$export,
	stderr => \my $warnings);
like($warnings, qr/WARNING.*link 1.*WARNING.*link 3/s, 'export warns of those links');
like(
	verify($export, '--key', $key),
	qr/\A4 .*withheld: unreplayable.*321\.5.*INCOMPLETE/s,
	'and keeps their place, though the file is then not whole');

# The file stands alone.
sql(<<'SQL');
CREATE TABLE claim (id int PRIMARY KEY, amount int) USING relata;
CREATE TABLE old_claims AS SELECT 1 AS id, 10 AS amount, timestamptz '2001-01-01 UTC' AS system_from;
SELECT relata.import('claim', 'old_claims');
CREATE FUNCTION is_small(int) RETURNS boolean IMMUTABLE LANGUAGE sql AS 'SELECT $1 < 7654321';
CREATE VIEW "small claims" AS SELECT amount FROM claim WHERE is_small(amount);
CREATE VIEW all_claims AS SELECT sum(amount) FROM "small claims";
SQL
my $earlier = sql('SELECT relata.checkpoint()');
sql("SELECT relata.exhibit_add('return', 'TABLE all_claims', '2002-01-01 UTC', keep_result => true)"
);
my $later = sql('SELECT relata.checkpoint()');
sql('INSERT INTO claim VALUES (2, 20)');
$export = sql("SELECT relata.exhibit_export('return', '$later')");
my $report = verify($export, '--key', $key);
like($report, $_, "the tool shows $_")
  for qr/\A0 /, qr/^  made at (?!2002).*\n  reads the data as of 2002-01-01/m,
  qr/^  uses CREATE VIEW public\."small claims" AS\n.*is_small/ms,
  qr/^  uses CREATE VIEW public\.all_claims/m,
  qr/^    AS .*< 7654321/m, qr/^  rests on an imported past: public\.claim was given a past on/m;
like(
	verify($export =~ s/7654321/9999999/r),
	qr/\A1 .*query of link 1/s,
	'a definition is bound to the seal');

append_to_file("$files/earlier", $earlier);
append_to_file("$files/later", $later);
append_to_file("$files/growth", sql("SELECT relata.prove_consistency('$earlier', '$later')"));
like(verify($export, '-k', $key, '-c', "$files/later"),
	qr/\A0 /, 'an export can lead to a given checkpoint');
like(verify($export, '-k', $key, '-c', "$files/earlier"), qr/\A1 /, 'it fails against another');
like(
	verify($export, '-k', $key, '-c', "$files/earlier", "$files/growth"),
	qr/\A0 .*came after the given checkpoints/s,
	'unless a consistency proof ties them');

for my $change ("kept_rows = '{}'", 'kept_lines = NULL', "replayed_seal = ''")
{
	like(
		sql(    "BEGIN; UPDATE relata.exhibit_links SET $change WHERE exhibit = 'return';"
			  . 'SELECT detail FROM relata.verify(); ROLLBACK'),
		qr/^Link 1 of exhibit "return".*kept/,
		"verify reports $change");
}

# A superuser changes the past behind relata's back.
sql(<<'SQL');
SELECT relata.decompact('account');
UPDATE pg_class SET relam = (SELECT oid FROM pg_am WHERE amname = 'heap') WHERE relname = 'account_history';
SQL
sql('UPDATE relata_history.account_history SET balance = 301 WHERE balance = 300');
sql(<<'SQL');
UPDATE pg_class SET relam = (SELECT oid FROM pg_am WHERE amname = 'relata_history') WHERE relname = 'account_history';
SQL
is(sql("SELECT status, seal <> replayed_seal FROM relata.explain_replay('audit', 2)"),
	'mismatch|t', 'a changed past is a mismatch');
fails_like(
	$node, 'postgres',
	"SELECT relata.exhibit_export('audit')",
	qr/ERROR.*link 2.*mismatch/s,
	'and is not exported');

SKIP:
{
	skip 'the server lacks ICU or citext', 1
	  unless sql(
		"SELECT 1 FROM pg_collation, pg_available_extensions WHERE collname = 'und-x-icu' AND name = 'citext'"
	  );
	sql(<<~'SQL');
		CREATE EXTENSION citext;
		CREATE COLLATION caseless (provider = icu, locale = 'und-u-ks-level2', deterministic = false);
		CREATE TABLE word (n int, folded citext, collated text COLLATE caseless) USING relata;
		INSERT INTO word VALUES (1, 'tea', 'tea'), (2, 'TEA', 'TEA'), (3, 'Tea', 'Tea');
		SELECT relata.exhibit_add('words', query) FROM unnest(ARRAY['SELECT folded FROM word GROUP BY 1',
			'SELECT DISTINCT collated FROM word', 'SELECT max(folded), min(collated) FROM word']) query;
		UPDATE word SET n = 0 WHERE n <> 2;
		SQL
	is(sql("SELECT DISTINCT status FROM relata.explain_replay('words')"),
		'verified', 'strings that differ in case alone');
}

done_testing();
