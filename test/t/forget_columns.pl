# After relata.forget_columns() and its vacuum the values are in no data file, dump or feed, no kept
# secret confirms a guess at them, and the rest verifies, also on a mirror and after a restore.
use strict;
use warnings FATAL => 'all';

use File::Find;
use MIME::Base64 qw(decode_base64);
use PostgreSQL::Test::Utils;
use Relata::Decoding qw(start_decoding_node);
use Relata::Test qw(start_node crash);
use Relata::Verifier qw(check_proof);
use Test::More;

my $node = start_decoding_node('main');
my $mirror = start_node(
	'mirror',
	'wal_retrieve_retry_interval = 20ms',
	'max_worker_processes = 24',
	'max_logical_replication_workers = 12',
	'max_sync_workers_per_subscription = 8',
	'autovacuum = off');
my $files = PostgreSQL::Test::Utils::tempdir;

sub sql { return $node->safe_psql('postgres', shift) }

# The relations whose files hold any of these strings.
sub holders
{
	my ($where, @strings) = @_;
	my $pattern = join '|', map { quotemeta } @strings;
	my @numbers;

	$where->safe_psql('postgres', 'CHECKPOINT');
	find(sub { push @numbers, /^(\d+)/ if -f && slurp_file($_) =~ /$pattern/ },
		$where->data_dir . '/base');
	return $where->safe_psql('postgres',
		"SELECT coalesce(pg_filenode_relation(0, n)::text, n::text) FROM unnest('{@{[ join ',', @numbers ]}}'::oid[]) n"
	);
}

sub tool_shows
{
	my ($text, $pattern, $name) = @_;
	my $key = sql('SELECT key FROM relata.signing_keys()');

	unlink "$files/file";
	append_to_file("$files/file", "$text\n");
	return command_like([ 'relata', 'verify', '--key', $key, "$files/file" ],
		qr/$pattern.*: verified$/s, $name);
}

sub proof
{
	my ($condition, $checkpoint) = @_;

	return sql(
			"SELECT relata.prove(relata.provenance() -> 0 ->> 'ref', @{[ $checkpoint // 'NULL' ]}) "
		  . "FROM login WHERE $condition ORDER BY system_from LIMIT 1");
}

sql(<<'SQL');
CREATE DOMAIN digest AS text NOT NULL;
CREATE TABLE login (id int PRIMARY KEY, name text, hash digest, answer text, visits int DEFAULT 0) USING relata;
ALTER TABLE login ALTER answer SET STORAGE EXTERNAL;
CREATE INDEX ON login (hash);
CREATE INDEX ON login USING brin (hash);
CREATE STATISTICS login_pairs (mcv) ON name, hash FROM login;
SET relata.source = 'a list with zebulon-1 in it';
INSERT INTO login (id, name, hash, answer, valid_from)
SELECT n, 'name ' || n, 'zebulon-' || n, repeat('zebulon ', CASE n WHEN 1 THEN 1000 ELSE 1 END), '2020-01-01' FROM generate_series(1, 40) n;
RESET relata.source;
SELECT relata.apply('first', $$UPDATE login SET hash = 'zebulon-again' WHERE id = 1$$);
SELECT relata.exhibit_add('case', $$SELECT name FROM login WHERE hash = 'zebulon-2'$$);
SELECT relata.exhibit_add('case', 'SELECT name FROM login WHERE id = 2');
SELECT relata.submit_job('SELECT hash FROM login') AS job \gset
SELECT relata.wait_job(:job);
ANALYZE;
DELETE FROM login WHERE id = 40;
ALTER TABLE login DROP answer;
SELECT relata.checkpoint();
SELECT relata.compact('login');
UPDATE login SET hash = 'present';
INSERT INTO login VALUES (41, 'name 41', 'present');
ANALYZE relata_history.login_history;
SELECT relata.publish('everything');
SQL

$mirror->safe_psql('postgres', 'DROP EXTENSION relata; DROP SCHEMA relata');
$node->command_ok(
	[ qw(pg_dump --schema-only --no-publications -f), "$files/schema.sql", 'postgres' ],
	'dump the schema');
$mirror->command_ok([ qw(psql -Xq -v ON_ERROR_STOP=1 -f), "$files/schema.sql", 'postgres' ],
	'restore it');
$mirror->safe_psql('postgres',
	"CREATE SUBSCRIPTION everything CONNECTION '@{[ $node->connstr ]} dbname=postgres' PUBLICATION everything"
);
$mirror->poll_query_until('postgres', q{SELECT bool_and(srsubstate = 'r') FROM pg_subscription_rel})
  or die "no copy\n";
$mirror->safe_psql('postgres', 'ANALYZE');

my $checkpoint = "'" . sql('SELECT relata.checkpoint()') . "'";
my $faults = "SELECT fault, detail FROM relata.verify($checkpoint)";
my $beginning = sql("SELECT relata.open_tail('login', since => '-infinity')");
my $rest =
  q{SELECT count(*), md5(string_agg((v - 'hash' - 'answer')::text, '' ORDER BY (v - 'hash' - 'answer')::text)) FROM relata.versions('login') v};
my $all = q{SELECT md5(string_agg(l::text, '' ORDER BY id, system_from)) FROM login l};
my $rest_before = sql($rest);
my $live_proof = proof("id = 1 AND hash = 'present'", $checkpoint);

# Whoever had the old secret, or the salt that a proof shows, could test a guess against the old hash.
my $secret = pack 'H*',
  sql("SELECT DISTINCT encode(substr(_relata, 3, 16), 'hex') FROM login WHERE id = 1");
my $salt = substr decode_base64(proof('id = 1') =~ /^entry (\S+)/m ? $1 : ''), 25, 16;
my $before = holders($node, 'zebulon');

like($before, qr/^$_$/m, "before, $_ holds a value")
  for
  qw(login login_hash_idx relata_history.login_history pg_toast.* pg_statistic relata.commit_log relata.exhibit_links relata.job_pages);
like(holders($node, $secret), qr/^login$/m, 'and the table holds the secret');

sql(q{SELECT FROM pg_logical_slot_get_changes('slot', NULL, NULL)});
my $receipt =
  sql(q{SELECT relata.forget_columns('login', '{hash, answer}', reason => 'request 7')});
like(
	$receipt,
	qr/^rows 40\nversions 81\n.*^column "hash"\ncolumn "answer"\n.*^not_reached ".*change feed or the plugin/ms,
	'the receipt says what went, and what it did not reach');
tool_shows(
	sql('SELECT relata.erasure_receipt(id) FROM relata.erasures'),
	qr/receipt v2\n.*column "hash"/s,
	'it is signed');
is( sql(q{SELECT data::jsonb ->> 'op' FROM pg_logical_slot_get_changes('slot', NULL, NULL) WHERE data ~ 'row_id'}
	),
	'forget_columns',
	'the plugin reports the erasure, and no change to a row');
unlike(sql("SELECT event FROM relata.changes('$beginning')"),
	qr/zebulon/, 'the feed carries no erased value');

$node->wait_for_catchup('everything', 'replay', $node->lsn('insert'));
is($mirror->safe_psql('postgres', $all), sql($all), 'the mirror follows');
$mirror->safe_psql('postgres', 'DROP SUBSCRIPTION everything');
$mirror->safe_psql('postgres', 'SELECT vacuum FROM relata.erasures \gexec');
is(holders($mirror, 'zebulon', $secret, $salt),
	'', 'and after the vacuum none of its files holds a value');
$mirror->stop;
sql(q{SELECT pg_drop_replication_slot('slot')});
crash($node);

sql('SELECT vacuum FROM relata.erasures \gexec');
is(sql($rest), $rest_before, 'every version keeps its other values');
is(holders($node, 'zebulon', $secret, $salt),
	'', 'after the vacuum no file holds a value, the secret or a salt');
is(sql($faults), '', 'the earlier checkpoint verifies');
is( sql("SELECT string_agg(status, ' ' ORDER BY seq) FROM relata.explain_replay('case')"),
	'erased verified',
	'one link is erased');

is(proof("id = 1 AND hash = 'present'", $checkpoint),
	$live_proof, 'an untouched version of the row has the same proof');
tool_shows($live_proof, qr/column hash \(public.digest\): "present"/, 'which the tool accepts');
tool_shows(
	proof($_),
	qr/"name \d+"\n.*hash \(public.digest\): erased\n.*values were erased.*^closed$/ms,
	"as it does one of a redacted version, $_") for 'id = 1', 'id = 40';
like(proof('id = 1'), qr/\Arelata proof v2\n/, 'which is in the second format');
like($live_proof, qr/\Arelata proof v1\n/, 'unlike that of a whole version');
is_deeply(
	check_proof(proof('id = 2'), sql('SELECT key FROM relata.signing_keys()'))->{row},
	{ id => 2, name => 'name 2', hash => undef, answer => undef, visits => 0 },
	'and so does a second verifier');

$node->command_ok([ 'pg_dump', '--no-publications', '-f', "$files/dump.sql", 'postgres' ], 'dump');
unlike(
	slurp_file("$files/dump.sql"),
	qr/zebulon|@{[ join '|', map { unpack 'H*', $_ } 'zebulon', $secret, $salt ]}/,
	'the dump holds none either');
sql('CREATE DATABASE restored');
$node->command_ok([ qw(psql -Xq -v ON_ERROR_STOP=1 -d restored -f), "$files/dump.sql" ],
	'it restores, though the column cannot be NULL');
is($node->safe_psql('restored', "$faults; $all"), sql($all), 'and verifies');
$node->safe_psql('restored',
	q{SELECT relata.forget_columns('login', '{visits}', reason => 'request 8')});
is($node->safe_psql('restored', "$faults; SELECT fault FROM relata.verify(relata.checkpoint())"),
	'', 'also after another erasure');

# A table that is restored by itself still knows which values were erased.
$node->command_ok(
	[
		qw(pg_dump --no-publications -t login -t relata_history.login* -f), "$files/table.sql",
		'postgres'
	],
	'dump the table');
sql('CREATE DATABASE alone');
$node->safe_psql('alone', 'CREATE EXTENSION relata; CREATE DOMAIN digest AS text NOT NULL');
$node->command_ok([ qw(psql -Xq -v ON_ERROR_STOP=1 -d alone -f), "$files/table.sql" ],
	'restore it');
is($node->safe_psql('alone', <<'SQL'), "0|1|0\npresent\nt", 'so a restore leaves them alone');
UPDATE login SET name = 'other' WHERE id = 3;
SELECT * FROM relata.restore('login', '{"id": 3}', (SELECT min(system_from) FROM login));
SELECT hash FROM ONLY login WHERE id = 3;
SELECT relata.forget_columns('login', '{visits}', reason => 'request 9') IS NOT NULL;
SELECT fault FROM relata.verify(relata.checkpoint());
SQL

# It does not know whose its hidden columns were, so it names those that may be an erased one's.
sql(<<'SQL');
CREATE TABLE card (id int PRIMARY KEY, pin int, holder text) USING relata;
INSERT INTO card VALUES (1, 1234, 'Rosa');
ALTER TABLE card DROP holder;
ALTER TABLE card ALTER pin TYPE text;
SQL
$node->command_ok(
	[
		qw(pg_dump --no-publications -t card -t relata_history.card* -f), "$files/card.sql",
		'postgres'
	],
	'dump a table with a dropped column');
$node->command_ok([ qw(psql -Xq -v ON_ERROR_STOP=1 -d alone -f), "$files/card.sql" ], 'restore it');
like(
	$node->safe_psql('alone', q{SELECT relata.forget_columns('card', '{pin}', reason => 'asked')}),
	qr/^hidden_column "relata_history.card_history" _relata_3$/m,
	'the receipt names the hidden column');
is( $node->safe_psql(
		'alone', 'SELECT max(_relata_2), max(_relata_3) FROM relata_history.card_history'),
	'|Rosa',
	'which keeps its values');

done_testing();
