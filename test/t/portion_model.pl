# Random portion writes, upserts and plain writes, against a grid that holds
# each key's value for every valid day at every system tick.
use strict;
use warnings FATAL => 'all';

use List::Util qw(min shuffle uniq);
use Relata::Test qw(start_node create_database);
use Storable qw(dclone);
use Test::More;

my ($keys, $days, $ticks) = (3, 24, 100);
my $seed = $ENV{RELATA_SEED} // 1;

# $grid->{key}[day] is undefined, or has the value, whether it is live, and
# whether the running transaction created it from nothing.
my $grid;
my $is_range;

# It is never the same day in these two.
my @zones = qw(Pacific/Kiritimati Pacific/Pago_Pago);

sub any_key { return 1 + int rand $keys }

# Some periods that do not overlap.
sub periods
{
	my ($count) = @_;
	my @bounds = sort { $a <=> $b } (shuffle 0 .. $days)[ 0 .. $count * 2 - 1 ];
	my @periods = map { [ @bounds[ $_ * 2, $_ * 2 + 1 ] ] } 0 .. $count - 1;

	$periods[0][1] = $periods[1][0] if $count > 1 && rand() < 0.5;
	return @periods;
}

sub days_of
{
	my ($period) = @_;

	return $period->[0] .. $period->[1] - 1;
}

sub cells
{
	my ($key, $period) = @_;

	return map { $grid->{$key}[$_] // () } days_of($period);
}

sub period_values
{
	my ($period) = @_;
	my $bounds = join ', ', map { "day($_)" } @$period;

	return $is_range ? "tsrange($bounds)" : $bounds;
}

sub portion
{
	my ($period) = @_;

	return "relata.portion(day($period->[0]), day($period->[1]))";
}

sub update_portion
{
	my ($key, $period, $step) = (any_key(), periods(1), 1 + int rand 3);

	$_->{value} = ($_->{value} + $step) % 5 for cells($key, $period);
	return "UPDATE t SET v = (v + $step) % 5 WHERE k = $key AND " . portion($period);
}

sub update_by_value
{
	my ($period, $value) = (periods(1), int rand 5);

	$_->{value} = 4 - $value
	  for grep { $_->{value} == $value } map { cells($_, $period) } 1 .. $keys;
	return "UPDATE t SET v = 4 - v WHERE v = $value AND " . portion($period);
}

sub update_joined_portions
{
	my @rows;

	for my $key (uniq any_key(), any_key())
	{
		for my $period (periods(3))
		{
			my $step = 1 + int rand 3;

			$_->{value} = ($_->{value} + $step) % 5 for cells($key, $period);
			push @rows, "($key, $step, $period->[0], $period->[1])";
		}
	}
	return
		'UPDATE t SET v = (v + step) % 5 FROM (VALUES '
	  . join(', ', shuffle @rows)
	  . ') c (k, step, a, b) '
	  . 'WHERE c.k = t.k AND relata.portion(day(a), day(b))';
}

sub delete_portion
{
	my ($key, $period) = (any_key(), periods(1));

	$grid->{$key}[$_] = undef for days_of($period);
	return "DELETE FROM t WHERE k = $key AND " . portion($period);
}

sub update_live
{
	my $key = any_key();

	$_->{value} = ($_->{value} + 1) % 5 for grep { $_->{live} } cells($key, [ 0, $days ]);
	return "UPDATE t SET v = (v + 1) % 5 WHERE k = $key";
}

# All days are past, so a deleted row keeps its period, unless no one saw it.
sub delete_live
{
	my ($key, $value) = @_;

	($key, $value) = (any_key(), int rand 5) if !defined $key;

	for my $cell (@{ $grid->{$key} })
	{
		next if !$cell || $cell->{value} > $value;
		$cell->{live} = 0;
		$cell = undef if $cell->{unseen};
	}
	return "DELETE FROM t WHERE k = $key AND v <= $value";
}

# The new row supersedes the deleted ones that it overlaps.
sub reload
{
	my ($key, $period, $value) = (any_key(), periods(1), int rand 5);
	my $delete = delete_live($key, 4);

	$grid->{$key}[$_] = { value => $value, live => 1, unseen => 1 } for days_of($period);
	return "$delete; INSERT INTO t VALUES ($key, $value, " . period_values($period) . ')';
}

sub upsert
{
	my $whole = rand() < 0.15 ? 1 : 0;
	my (@rows, %given);

	for my $key (uniq any_key(), any_key())
	{
		for my $period (periods(1 + int rand 3))
		{
			my $value = int rand 5;

			for my $day (days_of($period))
			{
				$grid->{$key}[$day] //= { live => 1, unseen => 1 };
				$grid->{$key}[$day]{value} = $value;
				$given{$key}{$day} = 1;
			}
			push @rows, "($key, $value, " . period_values($period) . ')';
		}
	}
	my $start = min map { keys %$_ } values %given;
	for my $key ($whole ? 1 .. $keys : ())
	{
		$grid->{$key}[$_] = undef for grep { !$given{$key}{$_} } $start .. $days - 1;
	}
	return
		'DELETE FROM staging; INSERT INTO staging VALUES '
	  . join(', ', shuffle @rows) . '; '
	  . "SELECT FROM relata.upsert('t', 'staging', delete_missing => '$whole')";
}

my @writes = (
	(\&update_portion) x 3,
	(\&upsert) x 3,
	\&reload, \&update_by_value, \&update_joined_portions, \&delete_portion, \&update_live,
	\&delete_live);

sub write_or_roll_back
{
	my $before = dclone($grid);
	my $sql = $writes[ rand @writes ]->();

	return "$sql;\n" if rand() < 0.9;
	$grid = $before;
	return "SAVEPOINT s; $sql; ROLLBACK TO s;\n";
}

# Returns a script, and the cells that it should leave.
sub scenario
{
	my ($script, @expected) = ('');

	$grid = { map { $_ => [] } 1 .. $keys };
	for my $tick (1 .. $ticks)
	{
		$script .= "SET timezone = '$zones[$tick % 2]';\n";
		$script .= join '', "BEGIN;\n", (map { write_or_roll_back() } 0 .. rand 4), "COMMIT;\n";
		$script .= "INSERT INTO tick VALUES ($tick, relata.wait_stable());\n";
		for my $key (1 .. $keys)
		{
			for my $day (grep { $grid->{$key}[$_] } 0 .. $days - 1)
			{
				my $cell = $grid->{$key}[$day];

				delete $cell->{unseen};
				push @expected, join '|', $tick, $key, $day, $cell->{value}, $cell->{live};
			}
		}
	}
	return ($script, @expected);
}

sub partitioned
{
	my ($start, $method) = @_;

	return "PARTITION BY RANGE ($start) $method; "
	  . 'CREATE TABLE early PARTITION OF t FOR VALUES FROM (MINVALUE) TO (day(9)); CREATE TABLE late PARTITION OF t DEFAULT';
}

sub declared
{
	my ($type) = @_;

	return "valid_from $type, valid_to $type";
}

# Each has a level of WAL, a type of time, the period's columns, and the rest of the definition.
my %tables = (
	plain => [ 'replica', 'timestamptz', declared('timestamptz'), 'valid_from', 'USING relata' ],
	partitioned => [
		'logical', 'timestamptz',
		declared('timestamptz'), 'valid_from',
		partitioned('valid_from', 'USING relata')
	],
	dates => [ 'replica', 'date', declared('date'), 'valid_from', 'USING relata' ],
	own_columns => [
		'logical', 'date', 'starts date, ends date',
		'starts',
		partitioned('starts', '') . "; SELECT relata.adopt('t', period => '{starts, ends}')"
	],
	range => [
		'replica', 'timestamp', 'during tsrange',
		'during', "; SELECT relata.adopt('t', period => '{during}')"
	]);

srand $seed;
note "seed $seed";
my %nodes = map { $_ => start_node($_, "wal_level = $_") } qw(replica logical);
for my $name (sort keys %tables)
{
	my ($level, $type, $columns, $start, $rest) = @{ $tables{$name} };
	my $node = $nodes{$level};
	my $first = $type eq 'timestamptz' ? '2020-01-01 00:00+00' : '2020-01-01';

	$is_range = $columns =~ /range/;
	create_database($node, $name);

	my ($script, @expected) = scenario();

	$node->safe_psql($name, <<"SQL");
CREATE FUNCTION day(int) RETURNS $type LANGUAGE sql STABLE RETURN ($type '$first' + \$1 * interval '24 hours')::$type;
CREATE TABLE t (k int, v int, $columns, PRIMARY KEY (k, $start)) $rest;
CREATE TABLE staging (k int, v int, $columns);
CREATE TABLE tick (n int, at timestamptz);
$script
SQL
	for my $scans (qw(on off))
	{
		my $cells = $node->safe_psql($name, <<"SQL");
SET relata.enable_custom_scans = $scans;
SET timezone = '$zones[$scans eq 'on']';
SELECT n, k, d, v, relata.is_live(t)::int FROM tick, generate_series(0, $days) d, t WHERE relata.as_of(t, day(d), at) ORDER BY 1, 2, 3
SQL
		is_deeply([ split /\n/, $cells ],
			\@expected, "$name, custom scans $scans: all " . @expected . ' cells');
	}
	is( $node->safe_psql($name,
			<<'SQL'), 0, "$name: every stamp is a commit's, and a row has one version at a time");
SELECT count(*) FROM (
    SELECT relata.system_from(t), relata.system_to(t),
        lag(relata.system_to(t)) OVER (PARTITION BY relata.row_id(t) ORDER BY relata.system_from(t)) AS before
    FROM t WHERE relata.all_versions(t)) v
WHERE before <> system_from OR system_from >= system_to OR system_from NOT IN (SELECT stamp FROM relata.commit_log)
SQL

	# The ledger finds versions through the commit log, and verify finds those that it has missed.
	is($node->safe_psql($name, 'SELECT count(*) FROM relata.verify(relata.checkpoint())'),
		0, "$name: the ledger agrees");
}

done_testing();
