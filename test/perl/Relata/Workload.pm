# Random transactions on the tables of test/fixtures/model.sql, as psql scripts.
#
# A transaction first locks the keys that it will write, so a statement has the
# same effect on a table and on its twin however the clients interleave.
package Relata::Workload;

use strict;
use warnings FATAL => 'all';

use Exporter qw(import);
use IPC::Run;
use List::Util qw(uniq);
use PostgreSQL::Test::Utils;

our @EXPORT_OK = qw(start_clients start_script finish_clients end_prepared random_maintenance);

my @all_keys = (1 .. 12);
my $births = 0;
my $scripts = PostgreSQL::Test::Utils::tempdir;

sub pick
{
	my @choices = @_;

	return $choices[ rand @choices ];
}

# One write to some of the keys.  "@" stands for the schema.
sub random_write
{
	my @keys = @_;
	my ($id, $other, $list) = (pick(@keys), pick(@keys), join ', ', @keys);
	my ($n, $born) = (int rand 100, 'b' . ++$births);
	my $note = pick('NULL', "'short $n'", "long_text($n)");
	my $insert = "INSERT INTO @.item AS t (id, born, n, note) VALUES ($id, '$born', $n, $note)";
	my $matched = pick('DELETE', "UPDATE SET n = $n");

	return pick(
		"$insert ON CONFLICT DO NOTHING;",
		"$insert ON CONFLICT (id) DO UPDATE SET n = t.n + excluded.n;",
		"DO \$\$ BEGIN $insert; EXCEPTION WHEN unique_violation THEN NULL; END \$\$;",
		"UPDATE @.item SET n = n + 1 WHERE id IN ($list);",
		"UPDATE @.item SET note = $note WHERE id = $id;",
		"UPDATE @.item SET n = n WHERE id = $id;",
		"UPDATE @.item SET id = $other WHERE id = $id AND NOT EXISTS (SELECT FROM @.item WHERE id = $other);",
		"DELETE FROM @.item WHERE id = $id;",
		"DELETE FROM @.item WHERE id = $id; COPY @.item (id, born, n) FROM STDIN;\n$id\t$born\t$n\n\\.",
		"MERGE INTO @.item t USING unnest(ARRAY[$list]) AS s (id) ON t.id = s.id WHEN MATCHED THEN $matched"
		  . " WHEN NOT MATCHED THEN INSERT (id, born, n) VALUES (s.id, '$born/' || s.id, $n);",
		"INSERT INTO @.part (id, born, n) SELECT id, '$born/' || id, n FROM ONLY @.item WHERE id IN ($list);",
		"UPDATE @.part p SET n = i.n FROM @.item i WHERE i.id = p.id AND p.id IN ($list);",
		"WITH gone AS (DELETE FROM @.part WHERE id = $id RETURNING n)"
		  . " INSERT INTO @.spread (id, born, n) SELECT $id, '$born', count(*) FROM gone;",
		"COPY @.spread (id, born, n) FROM STDIN;\n$id\t$born/1\t$n\n$other\t$born/2\t50\n\\.",
		"UPDATE @.spread SET n = (n + $n) % 100 WHERE id IN ($list);",
		"DELETE FROM @.spread WHERE id = $id AND n <= $n;");
}

sub on_both_twins
{
	my ($statement) = @_;

	return map { $statement =~ s/@/$_/gr } qw(versioned plain);
}

# Writes, some of them in savepoints that are kept, released or rolled back.
sub random_block
{
	my ($depth, @keys) = @_;
	my @lines;

	for (0 .. rand 3)
	{
		if ($depth < 3 && rand() < 0.3)
		{
			push @lines, "SAVEPOINT s$depth;", random_block($depth + 1, @keys),
			  pick('', "RELEASE s$depth;", "ROLLBACK TO s$depth;");
		}
		elsif (@keys == @all_keys && rand() < 0.4)
		{
			push @lines,
			  on_both_twins(
				'TRUNCATE ' . pick('@.item CASCADE;', '@.part;', '@.spread;', '@.spread_low;'));
		}
		else
		{
			push @lines, on_both_twins(random_write(@keys));
		}
	}
	return @lines;
}

sub random_transaction
{
	my ($txn) = @_;
	my @keys = rand() < 0.04 ? @all_keys : sort { $a <=> $b } uniq map { pick(@all_keys) } 1 .. 3;
	my $list = join ',', @keys;
	my $report = "INSERT INTO reported VALUES ('$txn', relata.last_commit_time());";
	my $observe = 'BEGIN; SELECT pg_advisory_xact_lock_shared(0);'
	  . ' INSERT INTO observed SELECT s, actual_state(s) FROM relata.stable_time() AS s; COMMIT;';

	# TRUNCATE of several tables would deadlock with an observer, on plain tables too.
	my $locks = @keys == @all_keys ? "0,$list" : $list;
	my $prepare = "PREPARE TRANSACTION '$txn'; SELECT pg_sleep(0.005);";

	# The transaction id is taken before the wait, so that ids and stamps differ in order.
	return 'BEGIN; SELECT pg_current_xact_id();',
	  "SELECT pg_advisory_xact_lock(k) FROM unnest(ARRAY[$locks]) AS k;",
	  random_block(0, @keys), "CALL record_state('$txn', '{$list}');",
	  pick(
		("COMMIT;\n\\echo $txn\n$report") x 5,
		'ROLLBACK;',
		("$prepare COMMIT PREPARED '$txn';") x 2,
		"$prepare ROLLBACK PREPARED '$txn';"),
	  rand() < 0.3 ? $observe : ();
}

# An ALTER that makes new versions, or none, and leaves the model's rows as they are.
sub random_alter
{
	my ($txn) = @_;
	my $table = pick(qw(item part spread));
	my $change = pick(
		"$table ADD IF NOT EXISTS extra int DEFAULT 7",
		"$table ADD IF NOT EXISTS extra float8 DEFAULT random()",
		"$table DROP IF EXISTS extra",
		'part ALTER n TYPE ' . pick(qw(int bigint numeric)),
		'item ALTER note TYPE ' . pick(qw(text varchar)));

	return "BEGIN; SELECT pg_advisory_xact_lock(k) FROM generate_series(0, $all_keys[-1]) AS k;",
	  "ALTER TABLE versioned.$change; CALL record_state('$txn', '{1}'); COMMIT;";
}

sub random_maintenance
{
	my ($client, $steps) = @_;
	my @lines;

	for my $step (1 .. $steps)
	{
		my $table = pick(qw(item part spread));
		my @upkeep = (
			'VACUUM;',
			map { "SELECT relata.$_('versioned.$table');" } qw(compact compact decompact));

		push @lines, rand() < 0.25 ? random_alter("$client/$step") : pick(@upkeep),
		  'SELECT pg_sleep(0.03);';
	}
	return @lines;
}

# Its "output" will name transactions whose commit the server has acknowledged.
sub start_script
{
	my ($node, $name, @lines) = @_;
	my $file = "$scripts/" . $node->name . "_$name.sql";
	my $client = { output => '', errors => '' };

	append_to_file($file, join "\n", @lines, '');
	$client->{process} = IPC::Run::start(
		[ qw(psql -Xq -v ON_ERROR_STOP=1 -o /dev/null -f), $file, $node->connstr('postgres') ],
		'>',
		\$client->{output},
		'2>',
		\$client->{errors},
		IPC::Run::timeout($PostgreSQL::Test::Utils::timeout_default));
	return $client;
}

# What they write depends only on RELATA_SEED and the name of the round.
sub start_clients
{
	my ($node, $round, $transactions) = @_;

	srand(($ENV{RELATA_SEED} // 1) + unpack '%32N*', "$round    ");
	return map {
		my $client = "$round.$_";
		start_script($node, $client, map { random_transaction("$client/$_") } 1 .. $transactions)
	} 1 .. 4;
}

# Returns their errors.
sub finish_clients
{
	my @clients = @_;

	$_->{process}->finish for @clients;
	return join '', map { $_->{errors} } @clients;
}

# Commits half of the transactions that a crash has left prepared, and rolls back the others.
sub end_prepared
{
	my ($node) = @_;
	my $count = 0;

	for my $txn (split /\n/,
		$node->safe_psql('postgres', 'SELECT gid FROM pg_prepared_xacts ORDER BY gid'))
	{
		$node->safe_psql('postgres', ($count++ % 2 ? 'ROLLBACK' : 'COMMIT') . " PREPARED '$txn'");
	}
	return;
}

1;
