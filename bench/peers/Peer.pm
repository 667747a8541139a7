# One way to keep the tables of a bank: with history, or as the plain tables of its engine.
package Peer;

use strict;
use warnings FATAL => 'all';

use Bench qw(sql);
use File::Temp ();
use IPC::Run qw(run);
use MariaDB;
use Time::HiRes qw(time);

# Those of pgbench.
my %tables = (
	account => 'id int PRIMARY KEY, branch int, balance int, filler char(84)',
	teller => 'id int PRIMARY KEY, branch int, balance int, filler char(84)',
	branch => 'id int PRIMARY KEY, balance int, filler char(88)',
	entry => 'teller int, branch int, account int, delta int, at timestamp, filler char(22)');

# "create" is given a name and columns, and "past" a time.  In the past, a plain table reads its present.
my @kinds = (
	{ name => 'heap', create => 'CREATE TABLE %1$s (%2$s);' },
	{
		name => 'relata',
		prepare => 'CREATE EXTENSION relata;',
		create =>
		  q{CREATE TABLE %1$s (%2$s) USING relata; SELECT relata.configure('%1$s', reads => 'current');},
		past => q{account a WHERE relata.as_of_system(a, '%1$s') AND},
		settle => q{SELECT relata.checkpoint(); SELECT relata.compact('account');},
		history =>
		  q{SELECT (history_bytes + segment_bytes) / compacted_versions::float8 FROM relata.storage WHERE table_name = 'account'::regclass}
	},
	{
		name => 'periods',
		prepare => 'CREATE EXTENSION periods CASCADE;',
		create =>
		  q{CREATE TABLE %1$s (%2$s); SELECT periods.add_system_time_period('%1$s'); SELECT periods.add_system_versioning('%1$s');},
		index => 'CREATE INDEX ON account_history (id, system_time_end);',
		past => q{account__as_of('%1$s') WHERE},
		history =>
		  q{SELECT pg_total_relation_size('account_history') / count(*)::float8 FROM account_history}
	},
	{
		name => 'trigger',
		create => <<'SQL',
CREATE TABLE %1$s (%2$s, since timestamptz DEFAULT clock_timestamp());
CREATE TABLE %1$s_history (LIKE %1$s, until timestamptz);
CREATE FUNCTION keep_%1$s() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    NEW.since := clock_timestamp();
    INSERT INTO %1$s_history VALUES (OLD.*, NEW.since);
    RETURN CASE TG_OP WHEN 'DELETE' THEN OLD ELSE NEW END;
END $$;
CREATE TRIGGER keep BEFORE UPDATE OR DELETE ON %1$s FOR EACH ROW EXECUTE FUNCTION keep_%1$s();
SQL
		index => 'CREATE INDEX ON account_history (id, until);',
		past =>
		  q{(SELECT *, 'infinity'::timestamptz AS until FROM account UNION ALL TABLE account_history) a WHERE since <= '%1$s' AND until > '%1$s' AND},
		history =>
		  q{SELECT pg_total_relation_size('account_history') / count(*)::float8 FROM account_history}
	},
	{ name => 'innodb', is_mariadb => 1, create => 'CREATE TABLE %1$s (%2$s);' },
	{
		name => 'mariadb',
		is_mariadb => 1,
		create => 'CREATE TABLE %1$s (%2$s) WITH SYSTEM VERSIONING;',
		past => q{account FOR SYSTEM_TIME AS OF TIMESTAMP '%1$s' WHERE},
		history => <<'SQL' });
SELECT sum(IF(table_schema = 'mariadb', 1, -1) * CAST(data_length + index_length AS signed))
    / ((SELECT count(*) FROM account FOR SYSTEM_TIME ALL) - (SELECT count(*) FROM account))
FROM information_schema.tables WHERE table_name = 'account'
SQL

sub all
{
	my $mariadb = MariaDB->new(qw(--innodb-flush-log-at-trx-commit=1 --innodb-doublewrite=1));

	return map { bless { %$_, mariadb => $_->{is_mariadb} && $mariadb }, __PACKAGE__ } @kinds;
}

sub query
{
	my ($self, $script) = @_;

	return $self->{mariadb}
	  ? $self->{mariadb}->sql("USE $self->{name}; $script")
	  : sql("\\connect $self->{name}\n$script");
}

sub milliseconds
{
	my ($self, $script) = @_;

	return Bench::milliseconds("\\connect $self->{name}\n$script") unless $self->{mariadb};
	return $self->{mariadb}->milliseconds("USE $self->{name}; $script") -
	  $self->{mariadb}->milliseconds('DO 0');
}

sub in_dialect
{
	my ($self, $script) = @_;

	return $script =~
	  s/\@past/$self->{past} ? sprintf $self->{past}, $self->{loaded_at} : 'account WHERE'/er;
}

sub fill
{
	my ($self, $table, $count) = @_;
	my $numbers = $self->{mariadb} ? "seq_1_to_$count" : "generate_series(1, $count) AS seq";

	return "INSERT INTO $table (id, balance, filler) SELECT seq, 0, '' FROM $numbers;";
}

sub create_bank
{
	my ($self, $size) = @_;
	my $anew = "DROP DATABASE IF EXISTS $self->{name}; CREATE DATABASE $self->{name};";

	$self->{mariadb} ? $self->{mariadb}->sql($anew) : sql($anew);
	$self->query(
		join "\n",
		$self->{prepare} // (),
		(map { sprintf $self->{create}, $_, $tables{$_} } sort keys %tables),
		$self->{index} // (),
		$self->fill(account => $size),
		$self->fill(teller => $size / 10_000),
		$self->fill(branch => $size / 100_000));
	$self->{loaded_at} = $self->query($self->{mariadb} ? 'SELECT now(6)' : 'SELECT now()');
	$self->settle;
	return;
}

# What each would have done in the background by and by.
sub settle
{
	my ($self) = @_;

	$self->query(
		$self->{mariadb}
		? 'ANALYZE TABLE account, teller, branch'
		: ($self->{settle} // '') . 'VACUUM ANALYZE; CHECKPOINT');
	return;
}

sub time_load
{
	my ($self, $count) = @_;
	my $table = 'loaded' . ++$self->{loads};

	$self->query(sprintf $self->{create}, $table, $tables{account});
	return $self->milliseconds($self->fill($table, $count));
}

sub bytes_a_version
{
	my ($self) = @_;

	return $self->{history} ? $self->query($self->{history}) : 0;
}

sub repeat_in_mariadb
{
	my ($self, $statements, $ranges, $count, $clients) = @_;
	my $script = "USE $self->{name};\n";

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

# Microseconds a transaction, over all clients, or undef if any failed.  ":name" is a random number up to $ranges->{name}.
sub repeat
{
	my ($self, $script, $ranges, $count, $clients) = @_;
	my @statements = split /\n/, $script;
	my @variables =
	  map { "\\set $_ random(1, $ranges->{$_})\n" } grep { $script =~ /:$_/ } sort keys %$ranges;

	return $self->repeat_in_mariadb(\@statements, $ranges, $count, $clients // 1)
	  if $self->{mariadb};
	run([ qw(pgbench -n -M prepared -f -), '-t', $count, '-c', $clients // 1, $self->{name} ],
		\join('', @variables, map { "$_;\n" } @statements),
		'>&', \my $output) or return;
	my ($rate) = $output =~ /^tps = ([\d.]+)/m;

	return $output =~ /failed transactions: [1-9]/ ? undef : 1e6 / $rate;
}

1;
