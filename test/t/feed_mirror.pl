# A mirror built from the feed equals its table, under concurrent writes, DDL, and
# kill -9 of the server and of the consumer.  One mirror is kept here, from what
# "relata tail" prints; relata.materialize() keeps another.
use strict;
use warnings FATAL => 'all';

use IPC::Run;
use JSON::PP;
use PostgreSQL::Test::Utils;
use Relata::Test qw(start_node crash same_rows);
use Test::More;
use Time::HiRes qw(sleep);

my $seed = $ENV{RELATA_SEED} // 1;
my $node = start_node('mirror');
my $directory = PostgreSQL::Test::Utils::tempdir;
my $position_file = "$directory/position";
my $json = JSON::PP->new->canonical;

sub sql
{
	my ($script) = @_;

	return $node->safe_psql('postgres', $script);
}

sql(<<'SQL');
CREATE TABLE item (id int PRIMARY KEY, n bigint, note text) USING relata;
CREATE TABLE noise (n int) USING relata;
CREATE TABLE copy (id int PRIMARY KEY, n bigint);
INSERT INTO item SELECT id, 0, 'first' FROM generate_series(1, 2100) AS id;
SQL

append_to_file("$directory/write.sql", <<'SQL');
\set id random(1, 60)
\set kind random(1, 40)
BEGIN;
SELECT pg_advisory_xact_lock(:id);
\if :kind <= 8
DELETE FROM item WHERE id = :id;
\elif :kind <= 12
UPDATE item SET id = -id WHERE abs(id) = :id AND NOT EXISTS (SELECT FROM item o WHERE o.id = -item.id);
\elif :kind <= 16
INSERT INTO noise VALUES (:id);
\elif :kind = 17
UPDATE item SET n = n + 1 WHERE id > 100 AND id % 300 = :id;
\else
INSERT INTO item AS i (id, n) VALUES (:id, :kind) ON CONFLICT (id) DO UPDATE SET n = i.n + 1;
\endif
\if :kind % 9 = 0
ROLLBACK;
\else
COMMIT;
\endif
SQL
append_to_file("$directory/materialize.sql",
	"SELECT relata.materialize('copy', 'items', source => 'item');\n");

my @outputs;

sub start_consumer
{
	my @options = @_;

	push @outputs, "$directory/events" . @outputs;
	return IPC::Run::start(
		[
			qw(relata tail item --snapshot --interval 10 --position-file),
			$position_file, '-d', $node->connstr('postgres'), @options
		],
		'>',
		$outputs[-1],
		'2>>',
		"$directory/log");
}

# Some commits are asynchronous: the feed must not show one that a crash could undo.
sub start_load
{
	my ($round) = @_;
	local $ENV{PGOPTIONS} = '-c synchronous_commit=' . ($round % 2 ? 'off' : 'on');
	my @common = (qw(pgbench -n -T 600), '--random-seed=' . ($seed + $round));

	return map {
		IPC::Run::start([ @common, @$_, $node->connstr('postgres') ],
			'>>', "$directory/log", '2>&1')
	  }[ qw(-c 3 -R 600 -f), "$directory/write.sql" ],
	  [ qw(-R 20 -f), "$directory/materialize.sql" ];
}

sub await_commits
{
	my $target = 60 + sql('SELECT count(*) FROM relata.commit_log');

	$node->poll_query_until('postgres', "SELECT count(*) > $target FROM relata.commit_log")
	  or die "the writers stopped\n";
	return;
}

sub await_consumer
{
	my $target = sql("SELECT relata.open_tail('item')");

	for (1 .. 100 * $PostgreSQL::Test::Utils::timeout_default)
	{
		return if -e $position_file && slurp_file($position_file) ge $target;
		sleep 0.01;
	}
	die "the consumer stopped: " . slurp_file("$directory/log") . "\n";
}

sub kill_now
{
	my @processes = @_;

	$_->signal('KILL') for @processes;
	$_->finish for @processes;
	return;
}

my @changes = (
	'ALTER TABLE item ADD price int DEFAULT 7; ALTER TABLE item RENAME note TO remark',
	'ALTER TABLE item ADD extra text; UPDATE item SET extra = id WHERE id > 2000; VACUUM FULL item',
	'BEGIN; ALTER TABLE item ALTER price TYPE text USING price + id, DROP extra; ALTER TABLE item RENAME remark TO note; COMMIT'
);
my $consumer = start_consumer();

for my $round (0 .. $#changes)
{
	my @load = start_load($round);

	await_commits();
	sql($changes[$round]);
	kill_now($consumer);
	$consumer = start_consumer();
	await_commits();
	await_consumer();
	crash($node);
	kill_now(@load);
}
sql('UPDATE item SET n = -1 WHERE id = 2000');
await_consumer();
like(slurp_file("$directory/log"), qr/lost the connection/, 'the consumer outlives the server');
kill_now($consumer);
ok(start_consumer('--once')->finish, 'with --once it stops on catching up');

my (%mirror, %applied, $position, @faults);

# Renames and additions reach the rows without events of their own.
sub apply_schema
{
	my ($event) = @_;
	my %was = map { $_->{id} => $_->{name} } @{ $event->{before}{columns} };

	for my $row (values %mirror)
	{
		my %old = %$row;

		delete @$row{ values %was };
		$row->{ $_->{name} } = $was{ $_->{id} } ? $old{ $was{ $_->{id} } } : $_->{existing}
		  for @{ $event->{after}{columns} };
	}
	return;
}

sub row_text
{
	my ($row) = @_;

	return $row ? join ',', map { "$_=" . ($row->{$_} // 'NULL') } sort keys %$row : 'none';
}

sub apply_transaction
{
	my @events = @_;
	my @rows = grep { $_->{row_id} && $_->{op} ne 'correct' } @events;
	my $commit = $events[-1];
	my $text = join "\n", map { row_text($_->{before}) . row_text($_->{after}) } @rows;

	if ($commit->{position} le $position)
	{
		push @faults, "a repeat of $commit->{system_time} differs"
		  if ($applied{ $commit->{position} } // 'absent') ne $text;
		return;
	}
	push @faults, "a gap before $commit->{system_time}" if $commit->{previous} ne $position;
	push @faults, map { "row $_->{row_id} was not as 'before' says at $_->{system_time}" }
	  grep { row_text($mirror{ $_->{row_id} }) ne row_text($_->{before}) } @rows;
	apply_schema($_) for grep { $_->{op} eq 'schema' } @events;
	for my $event (@rows)
	{
		$mirror{ $event->{row_id} } = $event->{after};
		delete $mirror{ $event->{row_id} } if $event->{op} eq 'delete';
	}
	$position = $commit->{position};
	$applied{$position} = $text;
	return;
}

# A killed consumer may leave half a line, and half a transaction.
for my $output (@outputs)
{
	my @pending;

	for my $event (map { $json->decode($_) } slurp_file($output) =~ /^(.*)\n/mg)
	{
		next if $event->{op} eq 'caught_up';
		push @pending, $event;
		if ($event->{op} eq 'snapshot_end' && !defined $position)
		{
			%mirror = map { $_->{row_id} => $_->{after} } @pending[ 0 .. $#pending - 1 ];
			$position = $event->{position};
		}
		apply_transaction(@pending) if $event->{op} eq 'commit';
		@pending = () if $event->{op} =~ /^(commit|snapshot_end)$/;
	}
}

my $live = $json->decode(
	sql(q{SELECT jsonb_object_agg(_row_id, to_jsonb(i) - '{system_from, system_to, _row_id, _relata}'::text[]) FROM ONLY item i}
	));

is_deeply(\@faults, [],
	'transactions follow each other, and each begins from the state that the last left');
cmp_ok(scalar keys %applied, '>', 100, 'there were many');
is_deeply(
	{ map { $_ => row_text($mirror{$_}) } keys %mirror },
	{ map { $_ => row_text($live->{$_}) } keys %$live },
	'the mirror equals the table');

sql("SELECT relata.materialize('copy', 'items', source => 'item')");
same_rows(
	$node, 'postgres', 'TABLE copy',
	'SELECT id, n FROM ONLY item',
	'so does the materialized copy');

done_testing();
