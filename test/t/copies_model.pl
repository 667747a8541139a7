# Three related tables under concurrent writes, portions, reverts, restores, DDL, partition changes,
# compaction, erasure and kill -9.  Every kind of copy equals its source, on valid time too, and
# breaks no key.
#
# RELATA_SEED chooses the writes, and RELATA_ROUNDS how many rounds there are.
use strict;
use warnings FATAL => 'all';

use PostgreSQL::Test::Utils;
use Relata::Decoding qw(start_decoding_node);
use Relata::Test qw(crash);
use Relata::Workload qw(start_script finish_clients);
use Test::More;

my ($seed, $rounds) = ($ENV{RELATA_SEED} // 1, $ENV{RELATA_ROUNDS} // 4);
my $node = start_decoding_node(
	'model',
	'client_min_messages = error',
	'jit = off',
	'deadlock_timeout = 20ms',
	'wal_retrieve_retry_interval = 20ms',
	'max_worker_processes = 24',
	'max_logical_replication_workers = 10');
my @tables = qw(customer invoice rate);
my %columns = map { $_ => ['note'] } @tables;    # those that DDL may drop or rename
my @partitions = (0, 1);
my $names = 0;

sub sql { my ($sql, $database) = @_; return $node->safe_psql($database // 'postgres', $sql) }
sub pick { my @choices = @_; return $choices[ rand @choices ] }

# DDL may deadlock with writers and readers, and a row may leave its partition under a writer that
# waits for it.  So can two who write one deleted row.  Whichever loses tries again.
sub retried
{
	my ($statements, $ignored) = @_;

	return
		"DO \$\$ BEGIN LOOP BEGIN $statements; EXIT; EXCEPTION WHEN deadlock_detected THEN NULL;"
	  . q{ WHEN serialization_failure THEN IF SQLERRM !~ 'moved to another|of a deleted row' THEN RAISE; END IF;}
	  . ($ignored ? " WHEN $ignored THEN EXIT;" : '')
	  . ' END; END LOOP; END $$;';
}

# Each is a transaction whose rows have an order that breaks no key.
sub random_transaction
{
	my ($one, $other, $n, $name) = (1 + int rand 8, 1 + int rand 8, int rand 100, ++$names);
	my ($invoice, $moved) = map { 10 * pick(@partitions) + int rand 10 } 1, 2;
	my $year = 2018 + int rand 6;
	my @period = ("'$year-01-01'", pick("'infinity'", map { "'$_-01-01'" } $year + 1 .. $year + 2));
	my $portion = "customer = $one AND relata.portion($period[0], $period[1])";
	my $table = pick(@tables);
	my $text = pick('NULL', "'short $n'",
		"(SELECT string_agg(md5(i::text), '$n') FROM generate_series(1, 200) i)");
	my $rate =
	  "INSERT INTO rate (customer, n, valid_from, valid_to) VALUES ($one, $n, $period[0], $period[1])";
	my $bill = "INSERT INTO invoice (id, customer, n) VALUES ($invoice, $one, $n)";
	my $join = "INSERT INTO customer (id, email) VALUES ($one, 'm$name'); $bill";
	my $leave = "DELETE FROM rate WHERE customer = $one; DELETE FROM customer WHERE id = $one";
	my $key = $table eq 'customer' ? 'id' : 'customer';
	my $revert =
	  q{PERFORM relata.revert(array_remove(ARRAY[relata.last_commit_time()], NULL), on_conflict => 'skip')};
	my $then = pick('at', 'at + (relata.stable_time() - at) * 0.9');

	return retried(
		pick(
			$join,
			$join,
			$bill,
			$rate,
			$rate,
			"UPDATE invoice SET customer = $other WHERE customer = $one; $leave",
			"DELETE FROM invoice WHERE customer = $one; $leave; $join",
			"DECLARE old text := (SELECT email FROM customer WHERE id = $one); BEGIN"
			  . " UPDATE customer SET email = 'm$name' WHERE id = $one;"
			  . " UPDATE customer SET email = old WHERE id = $other; END",
			"UPDATE invoice SET id = $moved WHERE id = $invoice",
			"DELETE FROM invoice WHERE id = $invoice",
			"UPDATE rate SET n = $n WHERE $portion",
			"UPDATE rate SET n = $n WHERE $portion; DELETE FROM rate WHERE customer = $one AND n <> $n",
			"DELETE FROM rate WHERE $portion",
			"DELETE FROM rate WHERE $portion; $rate",
			"DELETE FROM rate WHERE customer = $one",
			($revert) x 2,
			"PERFORM relata.restore('rate', '{\"customer\": $one}', $then) FROM began",
			"PERFORM relata.restore('customer', '{\"id\": $one}', $then) FROM began",
			"UPDATE customer SET seen = $n WHERE id = $one; UPDATE rate SET seen = $n WHERE customer = $one",
			"SET LOCAL relata.actor = 'a$n'; UPDATE rate SET seen = $n, n = $n WHERE customer = $one",
			"UPDATE $table SET n = $n WHERE $key = $one; BEGIN DELETE FROM rate; RAISE 'undo';"
			  . ' EXCEPTION WHEN raise_exception THEN NULL; END',
			("UPDATE $table SET $columns{$table}[-1] = $text WHERE $key = $one") x 2),
		'integrity_constraint_violation');
}

# It returns the statement, for which it has prepared the copies.  Writers use the last column.
# PostgreSQL would not tell a plain subscriber of the values that USING changes in an adopted table.
sub random_alter
{
	my $table = pick(@tables);
	my $new = 'c' . ++$names;
	my @changes = (
		"ADD $new text DEFAULT 'given'",
		"ADD $new text",
		'ALTER n TYPE ' . pick(qw(int bigint)) . ($table ne 'customer' ? ' USING n + 1' : ''));
	my $change = @{ $columns{$table} } > 1 ? 'DROP ' . shift @{ $columns{$table} } : pick(@changes);

	if ($change =~ /^ADD/)
	{
		push @{ $columns{$table} }, $new;
		sql("ALTER TABLE timed.$table ADD $new text; ALTER TABLE late.$table ADD $new text");
		sql("ALTER TABLE $table $change", 'live') if $table ne 'invoice';
	}
	sql("SELECT relata.alter_mirror('$table', \$\$ALTER TABLE $table $change\$\$)", 'mirror');
	return "ALTER TABLE $table $change";
}

# It returns statements for the source, and for the mirror.
sub random_partition_change
{
	if (@partitions > 2)
	{
		my $name = 'invoice_' . shift @partitions;

		return (pick("ALTER TABLE invoice DETACH PARTITION $name;", '') . "DROP TABLE $name") x 2;
	}
	my $number = $partitions[-1] + 1;
	my $bounds = "FOR VALUES FROM (${number}0) TO (${number}0 + 10)";

	push @partitions, $number;
	return "CREATE TABLE invoice_$number (LIKE invoice); "
	  . join(' ',
		map { "ALTER TABLE invoice_$number DROP IF EXISTS $_;" }
		  qw(valid_from valid_to system_from system_to _row_id _relata))
	  . " INSERT INTO invoice_$number (id, customer, n) SELECT ${number}0 + id, id, 0 FROM customer FOR KEY SHARE;"
	  . " ALTER TABLE invoice ATTACH PARTITION invoice_$number $bounds",
	  "CREATE TABLE invoice_$number PARTITION OF invoice $bounds";
}

sub catch_up
{
	my $lsn = sql('SELECT pg_logical_emit_message(true, $$end$$, $$$$)');

	$node->poll_query_until('postgres',
		"SELECT count(*) = 2 FROM pg_stat_replication WHERE application_name IN ('mirror', 'live') AND replay_lsn >= '$lsn'"
	) or BAIL_OUT('a subscription has stopped');
	$node->poll_query_until($_, q{SELECT bool_and(srsubstate = 'r') FROM pg_subscription_rel})
	  or BAIL_OUT('a subscription has no first copy')
	  for qw(mirror live);
	return;
}

# The rows of all tables, a line each.  "rows" has their JSON in "image", and "@" is a table's name.
sub lines_of
{
	my ($rows, $database, @wanted) = @_;
	my @queries;

	for my $table (@wanted)
	{
		my @shown = (qw(id email customer n valid_from valid_to live), @{ $columns{$table} });

		push @queries,
			"SELECT '$table', "
		  . join(', ', map { "left(image ->> '$_', 40)" } @shown)
		  . ", md5(image ->> '$shown[-1]') FROM ("
		  . $rows =~ s/@/$table/gr
		  . ') r (image);';
	}
	return [ sort split /\n/, sql(join('', @queries), $database) ];
}

sub compare
{
	my ($when, $late) = @_;
	my $known =
	  q{SELECT to_jsonb(t) || jsonb_build_object('live', relata.is_live(t), 'valid_from', relata.valid_from(t),
		'valid_to', relata.valid_to(t)) FROM %s.@ t WHERE relata.all_versions(t) AND relata.system_to(t) = 'infinity'};
	my $sink = q{SELECT image || '{"live": true}' FROM %1$s.@
		UNION ALL SELECT image || '{"live": false}' FROM %1$s.ended WHERE name = '@'};
	my $live =
	  q{SELECT to_jsonb(t) - CASE '@' WHEN 'rate' THEN '{}' ELSE '{valid_from, valid_to}'::text[] END FROM %s.@ t};
	my $source = lines_of(sprintf($known, 'public'), 'postgres', @tables);
	my $present =
	  sprintf($live, 'public') . q{ WHERE relata.system_to(t) = 'infinity' AND relata.is_live(t)};
	sql("CALL follow_feed(1000); CALL follow_plugin(); CALL follow_materialized('timed')");
	is_deeply(lines_of(sprintf($sink, $_), 'postgres', @tables), $source, "$when: the $_")
	  for qw(feed plugin);
	is_deeply(lines_of(sprintf($known, 'timed'), 'postgres', @tables),
		$source, "$when: materialize");
	is_deeply(lines_of(sprintf($known, 'public'), 'mirror', @tables), $source, "$when: the mirror");
	is_deeply(
		lines_of(sprintf($live, 'public'), 'live', qw(customer rate)),
		lines_of($present, 'postgres', qw(customer rate)),
		"$when: a plain subscriber");
	return unless $late;
	sql("CALL follow_materialized('late')");
	is_deeply(
		lines_of(sprintf($live, 'late'), 'postgres', @tables),
		lines_of($present, 'postgres', @tables),
		"$when: a copy that was far behind");
	return;
}

srand $seed;
sql(    '\set columns '
	  . ($seed % 2 ? 'false' : 'true') . "\n"
	  . slurp_file('test/fixtures/copies.sql'));
sql(<<'SQL');
SELECT relata.publish('mirror', '{customer, invoice, rate}'), relata.publish('live', '{customer, rate}', history => false);
SELECT pg_create_logical_replication_slot(name, 'pgoutput') FROM unnest('{mirror, live}'::name[]) AS name;
CALL follow_materialized('late');
CREATE DATABASE mirror;
CREATE DATABASE live;
SQL
sql((run_command([ qw(pg_dump --schema-only --no-publications), $node->connstr('postgres') ]))[0],
	'mirror');
sql(<<'SQL', 'live');
CREATE TABLE customer (id int PRIMARY KEY, email text UNIQUE, n bigint, note text, seen int);
CREATE TABLE rate (customer int, n bigint, note text, seen int, valid_from timestamptz, valid_to timestamptz, PRIMARY KEY (customer, valid_from));
SQL
sql("CREATE SUBSCRIPTION $_ CONNECTION \$\$"
	  . $node->connstr('postgres')
	  . "\$\$ PUBLICATION $_ WITH (create_slot = false)",
	$_) for qw(mirror live);
catch_up();
compare('at first', 1);

for my $round (1 .. $rounds)
{
	my $table = pick(@tables);
	my $rename = "RENAME $columns{$table}[-1] TO r$round";

	# A subscriber must have caught up for a rename.  So must a sink with immediate keys for an erasure.
	$columns{$table}[-1] = "r$round";
	sql("ALTER TABLE $table $rename", $_)
	  for qw(postgres mirror), $table ne 'invoice' ? 'live' : ();
	sql("ALTER TABLE timed.$table $rename; ALTER TABLE late.$table $rename");
	sql(retried(
				"PERFORM relata.forget('customer', '{\"id\": "
			  . (1 + int rand 8)
			  . "}', 'asked', cascade => true)"));

	my @scripts = map {
		[ map { random_transaction() } 1 .. 30 ]
	} 1 .. 3;
	my $alter = random_alter();
	my ($repartition, $on_mirror) = random_partition_change();
	my @follow =
	  ("follow_feed(@{[ pick(3, 50) ]})", 'follow_plugin()', "follow_materialized('timed')");

	push @scripts, [ map { retried("CALL $_") } (@follow) x 4 ];
	my @clients = map { start_script($node, "$round.$_", @{ $scripts[$_] }) } 0 .. $#scripts;

	sql(retried($alter) . retried($repartition));
	crash($node) if $round % 2 == 0;
	my $follow_partitions = "$on_mirror; ALTER SUBSCRIPTION mirror REFRESH PUBLICATION";

	sql($follow_partitions, 'mirror') if $on_mirror =~ /^CREATE/;
	is(finish_clients(@clients) =~ /(ERROR.*)/s ? $1 : '', '', "round $round: no client fails");
	sql('SELECT relata.checkpoint();' . retried("PERFORM relata.compact('@{[ pick(@tables) ]}')"));
	catch_up();
	sql($follow_partitions, 'mirror') if $on_mirror !~ /^CREATE/;
	compare("round $round", $round % 3 == 0 || $round == $rounds);
}
is( sql('SELECT count(DISTINCT event ->> $$op$$) FROM relata.changes(relata.open_tails($${customer, invoice, rate}$$, $$-infinity$$))'
		  . q{ WHERE event ->> 'op' IN ('insert', 'update', 'delete', 'correct', 'forget', 'schema')}
	),
	6,
	'there were events of each kind');

done_testing();
