# A database that uses every feature, and the tests that it has come through an
# upgrade or an update whole.
package Relata::Survivor;

use strict;
use warnings FATAL => 'all';

use PostgreSQL::Test::Utils;
use Relata::Test qw(fails_like);
use Test::More;

my @tables = qw(person visit rate parcel emptied note reading road);

# Release 1.0 has no relata.all_versions(), and its system_between() gives deleted rows too.
my %all_versions = ('1.0' => "relata.system_between(t, '-infinity', 'infinity')");

# Fills a database that has the extension, and remembers what it then answers.
sub new
{
	my ($class, $node, $database) = @_;
	my $self = bless { node => $node, database => $database }, $class;

	$node->psql($database, "CREATE ROLE $_") for qw(keeper tenant);
	$self->query(slurp_file("test/fixtures/$_.sql")) for qw(dump features);
	$self->{tail} = $self->query("SELECT relata.open_tail('person', since => '-infinity')");
	$self->{cursors} =
	  [ split /\n/, $self->query("SELECT cursor FROM relata.changes('$self->{tail}')") ];
	$self->{snapshot} =
	  $self->query(
		"SELECT cursor FROM relata.changes(relata.open_snapshot('reading', history => true), 1)");
	$self->{job} = $self->query("SELECT relata.submit_job('SELECT count(*) FROM reading')");
	$self->query("SELECT relata.wait_job($self->{job})");
	$self->{stable} = $self->query('SELECT relata.wait_stable()');
	$self->{checkpoint} = $self->query('SELECT relata.checkpoint()');

	my %questions = $self->questions;
	$self->{answers} = { map { $_ => $self->query($questions{$_}) } keys %questions };
	return $self;
}

sub query
{
	my ($self, $sql) = @_;

	return $self->{node}->safe_psql($self->{database}, $sql);
}

# Since release 1.0, provenance says more, a delete has "ended", and a schema has "key".
sub events_after
{
	my ($cursor) = @_;

	return
		"SELECT event - 'provenance' - 'ended' #- '{before,key}' #- '{after,key}' #- '{schema,key}'"
	  . " FROM relata.changes('$cursor') WHERE event ->> 'op' <> 'caught_up'";
}

sub questions
{
	my ($self) = @_;
	my $release = $self->query("SELECT extversion FROM pg_extension WHERE extname = 'relata'");
	my $all_versions = $all_versions{$release} // 'relata.all_versions(t)';

	return (
		versions => join('',
			map { "SELECT t, relata.is_live(t) FROM $_ t WHERE $all_versions ORDER BY t::text;" }
			  @tables),
		'retired history' => "SELECT v FROM relata.versions('retired') v ORDER BY 1",
		tables =>
		  q{SELECT to_jsonb(t) - '{state, period, exclude_columns}'::text[] FROM relata.tables t ORDER BY table_id},
		segments => "SELECT * FROM relata.segment_columns('reading')",
		'a key in a segment' =>
		  "SELECT amount FROM reading t WHERE $all_versions AND id = 77 ORDER BY 1",
		provenance =>
		  "SELECT relata.provenance() FROM reading t WHERE $all_versions AND id = 1 ORDER BY system_from",
		'a cursor in a tail' => events_after($self->{tail}),
		'a cursor in a snapshot' => events_after($self->{snapshot}),
		'each cursor of a tail' => join(';', map { events_after($_) } @{ $self->{cursors} }),
		seals => 'SELECT seal, replayed_seal, status FROM relata.explain_replay($$totals$$)',
		receipts => "SELECT * FROM relata.receipt('first')",
		erasures => 'SELECT id, relata.erasure_receipt(id) FROM relata.erasures',
		owners =>
		  'SET ROLE tenant; TABLE relata.watches; SELECT name, role FROM relata.dependencies;'
		  . q{SELECT * FROM relata.apply('own', 'INSERT INTO chore VALUES (1)')},
		holds => 'TABLE relata.holds',
		'a job' => "SELECT relata.job_result($self->{job})",
		edges => "SELECT node_ids FROM relata.paths_between('quay', 'town')",
		'row security' => "SET ROLE tenant; SELECT body FROM note t WHERE $all_versions ORDER BY 1",
		'signing keys' => 'SELECT * FROM relata.signing_keys()');
}

# Tests that the database, now on this node, answers as it did, and goes on working.
# Further arguments name questions to leave out.
sub check
{
	my ($self, $node, $label, @left_out) = @_;
	my $verify = "SELECT * FROM relata.verify(\$note\$$self->{checkpoint}\$note\$)";

	$self->{node} = $node;
	my %questions = $self->questions;
	delete @questions{@left_out};
	for my $name (sort keys %questions)
	{
		my $before = $self->{answers}{$name} || 'some rows';

		is_deeply(
			[ split /\n/, $self->query($questions{$name}) ],
			[ split /\n/, $before ],
			"$label: $name");
	}
	is($self->query($verify), '', "$label: the earlier checkpoint verifies");
	is($self->query("SELECT relata.stable_time() >= '$self->{stable}'"),
		't', "$label: the past is stable");
	$self->check_writes($label);
	is($self->query("SELECT relata.checkpoint() \\gset\n$verify"),
		'', "$label: the ledger goes on from it");
	return;
}

sub check_writes
{
	my ($self, $label) = @_;

	is($self->query(<<"SQL"), "t\n4|4", "$label: the clock and the row ids go on");
INSERT INTO person (name) VALUES ('Dee');
SELECT relata.last_commit_time() > '$self->{stable}';
SELECT count(DISTINCT id), count(DISTINCT _row_id) FROM person;
SQL
	is($self->query(<<'SQL'), "1\nlater", "$label: a stream goes on");
UPDATE reading SET name = 'later' WHERE id = 20;
SELECT relata.wait_stable() \gset
SELECT applied FROM relata.materialize('copy', 'readings', source => 'reading');
SELECT name FROM copy WHERE id = 20;
SQL
	is($self->query(<<'SQL'), "t\n3\n1", "$label: compaction and DDL go on");
SELECT relata.compact('reading') > 0;
ALTER TABLE reading ADD note text;
SELECT count(*) FROM reading t WHERE relata.all_versions(t) AND id = 20;
CREATE TABLE adopting.later (n int);
SELECT count(*) FROM relata.tables WHERE table_name = 'adopting.later'::regclass;
SQL
	is($self->query(<<'SQL'), '', "$label: a purge leaves nothing behind");
SELECT relata.purge('retired') \gset
SELECT relname FROM pg_class WHERE relname LIKE 'retired\_%' AND relnamespace = 'relata_history'::regnamespace;
SQL
	fails_like($self->{node}, $self->{database},
		"INSERT INTO visit (place, system_from) VALUES ('forged', '2001-01-01')",
		qr/system/, "$label: stamps cannot be set");
	return;
}

1;
