# Transactions that update one row, against a plain heap and periods.
use strict;
use warnings FATAL => 'all';

use Bench qw(sql pgbench throughput interleave report report_ratio writing_peers create_accounts);

my $rows = 100_000;
my @peers = writing_peers();
my $update = 'UPDATE account SET balance = balance + 1 WHERE id = :id';

create_accounts($_, $rows) for @peers;

my $rates = interleave(sub { throughput("\\set id random(1, $rows)\n$update", $_[0]) }, @peers);
report_ratio('single-row UPDATE, throughput / heap', @$rates{qw(relata heap)}, 'tps', '>= 0.75');
report_ratio('  the same for periods', @$rates{qw(periods heap)}, 'tps') if $rates->{periods};

for my $peer (grep { $_ ne 'heap' } @peers)
{
	my ($rate, $errors) = pgbench($update, qw(-c 8 -D id=1), $peer);

	report(
		$peer eq 'relata' ? '8 clients on one row, errors' : "  the same for $peer",
		$errors,
		sprintf('(%.0f tps)', $rate // 0),
		$peer eq 'relata' && '<= 0');
}

# As a server is normally run: each commit waits for the disk.
sql('ALTER SYSTEM SET fsync = on; SELECT pg_reload_conf()');
$rates =
  interleave(sub { throughput("\\set id random(1, $rows)\n$update", $_[0]) }, qw(heap relata));
report_ratio(
	'single-row UPDATE with fsync, throughput / heap',
	@$rates{qw(relata heap)},
	'tps', '>= 0.75');
