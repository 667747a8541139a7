# What reverting a commit costs beside making it, and how that grows.  ROWS sets the larger size.
use strict;
use warnings FATAL => 'all';

use Bench qw(sql milliseconds interleave report_ratio);

my %rows = (large => $ENV{ROWS} // 40_000);
$rows{small} = $rows{large} / 8;

for my $size (sort keys %rows)
{
	sql(<<~"SQL");
		CREATE SCHEMA $size;
		SET search_path = $size;
		CREATE TABLE customer (id int PRIMARY KEY, plan int);
		CREATE TABLE invoice (id int PRIMARY KEY, customer int REFERENCES customer ON DELETE CASCADE);
		CREATE INDEX ON invoice (customer);
		INSERT INTO customer SELECT id, 0 FROM generate_series(1, $rows{$size}) id;
		INSERT INTO invoice SELECT id, id FROM customer;
		SELECT relata.adopt_schema('$size');
		VACUUM ANALYZE;
		SQL
}

my %commits = (
	'an UPDATE' => 'UPDATE %s.customer SET plan = plan + 1',
	'a DELETE that cascades' => 'DELETE FROM %s.customer');

for my $name (sort keys %commits)
{
	my @writes;
	my $times = interleave(
		sub {
			my ($size) = @_;
			my $write = milliseconds(sprintf $commits{$name}, $size);
			my $stamp = sql(
				"SELECT max(at) FROM relata.audit_log WHERE table_name = '$size.customer' AND action = 'write'"
			);

			push @writes, $write if $size eq 'large';
			sql('SELECT relata.checkpoint()');
			return milliseconds("SELECT count(*) FROM relata.revert('{\"$stamp\"}')");
		},
		sort keys %rows);

	report_ratio(
		"revert of $name, time for 8 times the rows",
		@$times{qw(large small)},
		'ms', '<= 12');
	report_ratio('  time / that of the commit', $times->{large}, \@writes, 'ms');
}
