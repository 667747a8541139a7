# One way to keep the tables of a bank: with history, or as the plain tables of its engine.
# Each has a schema of its name, so that several can share one run of pgbench.  In a script, "@account"
# is the peer's table, and "@past" reads that as it was when loaded, up to where a condition follows.
package Peer;

use strict;
use warnings FATAL => 'all';

use Bench qw(sql);
use File::Temp ();
use IPC::Run qw(run);
use List::Util qw(sum);
use MariaDB;
use Time::HiRes qw(time);

# Those of pgbench.
my %tables = (
	account => 'id int PRIMARY KEY, branch int, balance int, filler char(84)',
	teller => 'id int PRIMARY KEY, branch int, balance int, filler char(84)',
	branch => 'id int PRIMARY KEY, balance int, filler char(88)',
	entry => 'teller int, branch int, account int, delta int, at timestamp, filler char(22)');

my %scripts = (
	update => 'UPDATE @account SET balance = balance + 1 WHERE id = :id',
	tpcb => <<'SQL');
BEGIN
UPDATE @account SET balance = balance + :delta WHERE id = :id
SELECT balance FROM @account WHERE id = :id
UPDATE @teller SET balance = balance + :delta WHERE id = :teller
UPDATE @branch SET balance = balance + :delta WHERE id = :branch
INSERT INTO @entry (teller, branch, account, delta, at) VALUES (:teller, :branch, :id, :delta, CURRENT_TIMESTAMP)
COMMIT
SQL

sub script { return $scripts{ shift() } }

my $logs = "SELECT sum(pg_total_relation_size(oid)) FROM pg_class"
  . " WHERE relkind = 'r' AND relnamespace = 'relata'::regnamespace";

# "create" is given a name and columns, and "past" a time.  In the past, a plain table reads its present.
my %relata = (
	past => q{@account a WHERE relata.as_of_system(a, '%1$s') AND},
	settle =>
	  q{SELECT relata.run_task('ledger'), relata.pack_commits(), relata.compact('account');},
	history => <<"SQL");
SELECT (history_bytes + segment_bytes + ($logs) - :empty) / compacted_versions::float8
FROM relata.storage WHERE table_name = 'account'::regclass
SQL
my %history_table = (history =>
	  q{SELECT pg_total_relation_size('account_history') / count(*)::float8 FROM account_history});
my %kinds = (
	heap => { create => 'CREATE TABLE %1$s (%2$s);' },
	relata => {
		%relata,
		create =>
		  q{CREATE TABLE %1$s (%2$s) USING relata; SELECT relata.configure('%1$s', reads => 'current');}
	},
	adopted => { %relata, create => q{CREATE TABLE %1$s (%2$s); SELECT relata.adopt('%1$s');} },
	periods => {
		%history_table,
		prepare => 'CREATE EXTENSION IF NOT EXISTS periods SCHEMA public CASCADE;',
		create =>
		  q{CREATE TABLE %1$s (%2$s); SELECT periods.add_system_time_period('%1$s'); SELECT periods.add_system_versioning('%1$s');},
		index => 'CREATE INDEX ON account_history (id, system_time_end);',
		past => q{@account__as_of('%1$s') WHERE}
	},
	trigger => {
		%history_table,
		create => <<'SQL',
CREATE TABLE %1$s (%2$s, since timestamptz DEFAULT clock_timestamp());
CREATE TABLE %1$s_history (LIKE %1$s, until timestamptz);
CREATE FUNCTION keep_%1$s() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    NEW.since := clock_timestamp();
    INSERT INTO @%1$s_history VALUES (OLD.*, NEW.since);
    RETURN CASE TG_OP WHEN 'DELETE' THEN OLD ELSE NEW END;
END $$;
CREATE TRIGGER keep BEFORE UPDATE OR DELETE ON %1$s FOR EACH ROW EXECUTE FUNCTION keep_%1$s();
SQL
		index => 'CREATE INDEX ON account_history (id, until);',
		past =>
		  q{(SELECT *, 'infinity'::timestamptz AS until FROM @account UNION ALL TABLE @account_history) a WHERE since <= '%1$s' AND until > '%1$s' AND}
	},
	innodb => { is_mariadb => 1, create => 'CREATE TABLE %1$s (%2$s);' },
	mariadb => {
		is_mariadb => 1,
		create => 'CREATE TABLE %1$s (%2$s) WITH SYSTEM VERSIONING;',
		past => q{@account FOR SYSTEM_TIME AS OF TIMESTAMP '%1$s' WHERE},
		history => <<'SQL' });
SELECT sum(IF(table_schema = 'with_mariadb', 1, -1) * CAST(data_length + index_length AS signed))
    / ((SELECT count(*) FROM account FOR SYSTEM_TIME ALL) - (SELECT count(*) FROM account))
FROM information_schema.tables WHERE table_name = 'account'
SQL

sub named
{
	my @names = @_;
	my $mariadb = (grep { $kinds{$_}{is_mariadb} } @names)
	  && MariaDB->new(qw(--innodb-flush-log-at-trx-commit=1 --innodb-doublewrite=1));

	return map {
		bless {
			%{ $kinds{$_} },
			name => $_,
			schema => "with_$_",
			mariadb => $kinds{$_}{is_mariadb} && $mariadb
		  },
		  __PACKAGE__
	} @names;
}

sub in_dialect
{
	my ($self, $script) = @_;

	$script =~
	  s/\@past/$self->{past} ? sprintf $self->{past}, $self->{loaded_at} : '@account WHERE'/e;
	return $script =~ s/\@(?=[a-z])/$self->{schema}./gr;
}

sub query
{
	my ($self, $script) = @_;

	$script = $self->in_dialect($script);
	return $self->{mariadb}
	  ? $self->{mariadb}->sql("USE $self->{schema}; $script")
	  : sql("SET search_path = $self->{schema}, public;\n$script");
}

sub milliseconds
{
	my ($self, $script) = @_;

	$script = $self->in_dialect($script);
	return Bench::milliseconds($script) unless $self->{mariadb};
	return $self->{mariadb}->milliseconds($script) - $self->{mariadb}->milliseconds('DO 0');
}

sub fill
{
	my ($self, $table, $count) = @_;
	my $numbers = $self->{mariadb} ? "seq_1_to_$count" : "generate_series(1, $count) AS seq";
	my ($column, $value) = $table eq 'branch' ? ('', '') : (', branch', ', seq % 100');

	return
	  "INSERT INTO \@$table (id, balance, filler$column) SELECT seq, 0, ''$value FROM $numbers;";
}

# Makes another table like "account", and returns its name.
sub new_table
{
	my ($self) = @_;
	my $table = 'loaded' . ++$self->{loads};

	$self->query(sprintf $self->{create}, $table, $tables{account});
	return $table;
}

# The peer must be new to the database.
sub create_bank
{
	my ($self, $size) = @_;
	my $schema = $self->{schema};

	$self->{empty} = sql($logs);
	$self->{ranges} = {
		id => $size,
		revised => $size / 10,
		teller => int($size / 10_000) || 1,
		branch => int($size / 100_000) || 1,
		delta => 5000
	};
	$self->{mariadb}
	  ? $self->{mariadb}->sql("DROP DATABASE IF EXISTS $schema; CREATE DATABASE $schema")
	  : sql("CREATE SCHEMA $schema");
	$self->query(
		join "\n",
		$self->{prepare} // (),
		(map { sprintf $self->{create}, $_, $tables{$_} } sort keys %tables),
		$self->{index} // (),
		$self->fill(account => $size),
		map { $self->fill($_ => $self->{ranges}{$_}) } qw(teller branch));
	$self->{loaded_at} = $self->query($self->{mariadb} ? 'SELECT now(6)' : 'SELECT now()');
	return;
}

# What the peers would have done in the background by and by.  On a server the latest versions stay
# in history, so VACUUM cannot shorten that, and later ones fill the gaps.
sub settle
{
	my @peers = @_;

	$_->query($_->{mariadb} ? 'ANALYZE TABLE account, teller, branch' : $_->{settle} // '')
	  for @peers;
	sql('VACUUM (ANALYZE, TRUNCATE false); CHECKPOINT');
	return;
}

sub bytes_a_version
{
	my ($self) = @_;

	return $self->{history} ? $self->query($self->{history} =~ s/:empty/$self->{empty}/r) : 0;
}

sub repeat_in_mariadb
{
	my ($self, $lines, $count, $clients) = @_;
	my $statements = [ split /\n/, $self->in_dialect($lines) ];
	my $ranges = $self->{ranges};
	my $script = "USE $self->{schema};\n";

	$script .= "PREPARE s$_ FROM \"" . $statements->[$_] =~ s/:[a-z]+/?/gr . "\";\n"
	  for 0 .. $#$statements;
	for (1 .. $count)
	{
		my %values = map { $_ => 1 + int rand $ranges->{$_} } keys %$ranges;

		for my $number (0 .. $#$statements)
		{
			my $arguments = join ', ', @values{ $statements->[$number] =~ /:([a-z]+)/g };

			$script .= "EXECUTE s$number" . ($arguments ? " USING $arguments" : '') . ";\n";
		}
	}

	my $file = File::Temp->new;

	print {$file} $script;
	close $file;

	my @client = ($self->{mariadb}->client, '--abort-source-on-error', '-e', "source $file");
	my $overhead = $self->{mariadb}->milliseconds('DO 0') / 1000;
	my $start = time;

	run([ qw(xargs -P 0 -I @), @client ], \("client\n" x $clients), \my $output) or return;
	return 1e6 * (time - $start - $overhead) / ($count * $clients);
}

# A script has a statement on each line, in which ":name" is a random number within the bank's ranges.
sub pgbench_file
{
	my ($self, $script) = @_;
	my $file = File::Temp->new;

	print {$file} map { "\\set $_ random(1, $self->{ranges}{$_})\n" }
	  grep { $script =~ /:$_/ } sort keys %{ $self->{ranges} };
	print {$file} map { "$_;\n" } split /\n/, $self->in_dialect($script);
	close $file or die "could not write $file: $!\n";
	return $file;
}

# Microseconds a transaction, over all clients of a run of its own, or undef if any failed.
sub repeat
{
	my ($self, $script, $count, $clients) = @_;

	return $self->repeat_in_mariadb($script, $count, $clients) if $self->{mariadb};

	my $file = $self->pgbench_file($script);

	run([ qw(pgbench -n -M prepared -f), "$file", '-t', $count, '-c', $clients ], '>&', \my $output)
	  or return;
	my ($rate) = $output =~ /^tps = ([\d.]+)/m;

	return $output =~ /failed transactions: [1-9]/ ? undef : 1e6 / $rate;
}

# Mixes the peers' transactions in one run of pgbench, so that the machine's noise falls on all alike.
# Returns the microseconds that each peer's took, by name, and how many there were.  Time that one waited
# for its turn under --rate is left out, and so is the slowest hundredth, which the scheduler delayed.
sub share_run
{
	my ($peers, $script, @options) = @_;
	my @files = map { $_->pgbench_file($script) } @$peers;
	my $directory = File::Temp->newdir;
	my ($output, @times, @warm_times, %seen, %means, %counts);

	run([
			qw(pgbench -n -M prepared -l), "--log-prefix=$directory/log",
			@options, map { "-f$_" } @files
		],
		'>&',
		\$output) or die "failed: $script\n$output\n";
	local @ARGV = glob "$directory/log*";
	while (my $line = <<>>)
	{
		my ($client, undef, $time, $number, undef, undef, $lag) = split ' ', $line;

		$time -= $lag || 0;
		push @{ $times[$number] }, $time;

		# At first a connection fills its caches, and plans a prepared statement five times.
		push @{ $warm_times[$number] }, $time if ++$seen{"$client $number"} > 6;
	}
	for my $number (0 .. $#$peers)
	{
		my @sorted = sort { $a <=> $b } @{ $warm_times[$number] // $times[$number] };
		my @kept = @sorted[ 0 .. 0.99 * $#sorted ];

		$means{ $peers->[$number]{name} } = sum(@kept) / @kept;
		$counts{ $peers->[$number]{name} } = @{ $times[$number] };
	}
	return (\%means, \%counts);
}

1;
