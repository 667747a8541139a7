# After an erasure and its vacuum the values are in no data file, dump or feed, and everything else still verifies.
use strict;
use warnings FATAL => 'all';

use File::Find;
use PostgreSQL::Test::Utils;
use Relata::Gateway qw(start_tcp_node);
use Relata::Test qw(start_standby crash);
use Test::More;

my $node = start_tcp_node('main', 'wal_level = logical', 'autovacuum = off');
my $files = PostgreSQL::Test::Utils::tempdir;
my $trace = qr/zebulon/i;

sub sql { return $node->safe_psql('postgres', shift) }

# The relations whose files hold a trace.
sub holders
{
	my @numbers;

	sql('CHECKPOINT');
	find(sub { push @numbers, /^(\d+)/ if -f && slurp_file($_) =~ $trace },
		$node->data_dir . '/base');
	return sql(
		"SELECT coalesce(pg_filenode_relation(0, n)::text, n::text) FROM unnest('{@{[ join ',', @numbers ]}}'::oid[]) n"
	);
}

sub verifies
{
	my ($text, $name, $incomplete) = @_;
	my $key = sql('SELECT key FROM relata.signing_keys()');

	unlink "$files/file";
	append_to_file("$files/file", "$text\n");
	return command_checks_all(
		[ 'relata', 'verify', '--key', $key, "$files/file" ],
		$incomplete ? 4 : 0,
		[ $incomplete ? qr/: INCOMPLETE: / : qr/: verified$/ ],
		[], $name);
}

sql(<<'SQL');
CREATE TABLE person (id int PRIMARY KEY, name text, nickname text, email text UNIQUE, notes text) USING relata;
ALTER TABLE person ALTER notes SET STORAGE EXTERNAL;
CREATE INDEX ON person (upper(name));
CREATE INDEX ON person USING brin (email);
CREATE STATISTICS person_pairs (mcv) ON name, email FROM person;
INSERT INTO person SELECT n, 'name ' || n, NULL, n || '@club.test' FROM generate_series(2, 60) n;
SET relata.source = 'the form that Zebulon sent';
INSERT INTO person VALUES (1, 'Zebulon Pike', 'zebulon-z', 'zebulon@club.test', repeat('About Zebulon. ', 1000));
RESET relata.source;
SELECT relata.apply('rename', $$UPDATE person SET name = 'Zebulon M. Pike' WHERE id = 1$$);
UPDATE person SET nickname = NULL;
ALTER TABLE person DROP COLUMN nickname;
UPDATE person SET notes = NULL;
SELECT relata.checkpoint();
SELECT relata.compact('person');
UPDATE person SET notes = '';
ANALYZE;
SELECT relata.exhibit_add('case', $$SELECT name FROM person WHERE email = 'zebulon@club.test'$$);
SELECT relata.exhibit_add('case', 'SELECT name FROM person WHERE id = 2');
SELECT relata.submit_job($$SELECT name FROM person WHERE email LIKE 'zebulon%'$$) AS job \gset
SELECT relata.wait_job(:job);
SQL
my $checkpoint = sql('SELECT relata.checkpoint()');
my $beginning = sql("SELECT relata.open_tail('person', since => '-infinity')");
my $standby = start_standby($node, 'standby');
my $before = holders();
my $others =
  'SELECT count(*), md5(string_agg(p::text, NULL ORDER BY id, system_from)) FROM person p WHERE id <> 1';
my $others_before = sql($others);

ok(sql("SELECT compacted_versions FROM relata.storage WHERE table_name = 'person'::regclass"),
	'some versions are compacted');
like($before, qr/^$_$/m, "before, $_ holds a trace")
  for
  qw(person person_email_key relata_history.person_history pg_toast.* pg_statistic relata.commit_log
  relata.exhibit_links relata.job_log);

# The key is a value that only a dropped column had.
my $receipt = sql(q{SELECT relata.forget('person', '{"nickname": "zebulon-z"}', 'request 7')});
like(
	$receipt,
	qr/^rows 1\n.*^not_reached "the write-ahead log.*^not_reached "backups.*consumers/ms,
	'the receipt says what remains');
verifies($receipt, 'and is signed, but shows no commit', 'incomplete');
verifies(sql('SELECT relata.erasure_receipt(id) FROM relata.erasures'),
	'the one fetched later does');
$node->wait_for_catchup($standby);
is( $standby->safe_psql(
		'postgres', "SELECT count(*) FROM relata.versions('person') v WHERE v::text ~* 'zebulon'"),
	0,
	'a standby follows');
$standby->stop;
crash($node);

sql('SELECT vacuum FROM relata.erasures \gexec');
is(sql($others), $others_before, 'the other rows keep every version');
is(holders(), '', 'after the vacuum no file holds a trace');
my ($dump) = run_command([ 'pg_dump', $node->connstr('postgres') ]);
like($dump, qr/name 2\b/, 'a dump has the others');
unlike($dump, qr/$trace|@{[ unpack 'H*', 'Zebulon' ]}/, 'but no trace');

is(sql("SELECT fault, detail FROM relata.verify('$checkpoint')"),
	'', 'the earlier checkpoint verifies');
verifies(
	sql("SELECT relata.prove(relata.provenance() -> 0 ->> 'ref', '$checkpoint') FROM person WHERE id = 2 ORDER BY system_from LIMIT 1 OFFSET 1"
	),
	'and so does a proof of another row of the same commit');
is( sql("SELECT string_agg(status, ' ' ORDER BY seq) FROM relata.explain_replay('case')"),
	'erased verified',
	'one link is erased');
$node->psql(
	'postgres', "SELECT relata.exhibit_export('case')",
	stdout => \my $export,
	stderr => \my $warning);
verifies($export, 'and the chain still holds', 'incomplete');

# Inserted and forgotten in one transaction, through the gateway.
like(Relata::Gateway->new($node->port)->psql(<<'SQL'), qr/^rows 1$/m, 'FORGET through the gateway');
BEGIN;
INSERT INTO person VALUES (61, 'Zebulon Again'), (62, 'name 62');
UPDATE person SET email = 'zebulon@again.test' WHERE id = 61;
FORGET FROM person WHERE id = 61 REASON 'request 8';
COMMIT;
SQL
my $events = sql("SELECT event FROM relata.changes('$beginning')");
unlike($events, $trace, 'the feed carries no erased value');
like($events, qr/name 62/, 'but the rest of that transaction');
is(scalar(() = $events =~ /"op": "forget"/g), 2, 'and an event for each erased row');
is(sql("SELECT fault, detail FROM relata.verify('$checkpoint')"), '', 'the ledger is still intact');

done_testing();
