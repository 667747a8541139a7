# What a receipt, a watch and a job cost over doing without.
use strict;
use warnings FATAL => 'all';

use Bench qw(sql milliseconds throughput interleave report_ratio);

my $rows = 200_000;
my $pick = "\\set id random(1, $rows)\n";
my $update = 'UPDATE account SET balance = balance + 1 WHERE id = ';

sql(<<~"SQL");
	CREATE TABLE account (id int PRIMARY KEY, balance int) USING relata;
	INSERT INTO account SELECT n, 0 FROM generate_series(1, $rows) n;
	VACUUM ANALYZE account;
	SQL

my %writes = (
	plain => sub { throughput("$pick$update:id") },
	applied => sub {
		throughput(
			"${pick}SELECT * FROM relata.apply(gen_random_uuid()::text, '$update\$1', :id::int)");
	},
	watched => sub {
		sql(q{SELECT relata.watch('account')});
		my $rate = throughput("$pick$update:id");
		sql(q{SELECT relata.unwatch('account')});
		return $rate;
	},);
my $rates = interleave(sub { $writes{ $_[0] }->() }, sort keys %writes);
report_ratio('UPDATE with a receipt, throughput / without', @$rates{qw(applied plain)}, 'tps');
report_ratio('UPDATE of a watched table, throughput / unwatched', @$rates{qw(watched plain)},
	'tps');

my $query = 'SELECT id, balance FROM account a WHERE relata.as_of_current(a)';
my %reads = (
	job => "SELECT relata.submit_job('$query') \\gset\nSELECT relata.wait_job(:submit_job)",
	table => "CREATE TABLE result AS SELECT to_jsonb(q) FROM ($query) q; DROP TABLE result",);
my $times = interleave(sub { milliseconds($reads{ $_[0] }) }, sort keys %reads);
report_ratio('job of 200,000 rows, time / CREATE TABLE AS of jsonb', @$times{qw(job table)}, 'ms');
