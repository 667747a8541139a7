# Reads of an adopted table, and its size, against the plain table that it was.
use strict;
use warnings FATAL => 'all';

use Bench qw(sql throughput interleave report report_ratio create_accounts);

my $rows = $ENV{ADOPTED_ROWS} // 200_000;
my $any_key = "\\set id random(1, $rows)\n";
my $lookup = 'SELECT balance FROM account a WHERE id = :id';
my $sum = 'SELECT sum(balance) FROM account a WHERE true';

# All that the table and relata's relations for it take, indexes included.
sub bytes_in
{
	my ($peer) = @_;

	return sql(<<"SQL");
\\connect $peer
SELECT sum(pg_total_relation_size(oid)) FROM pg_class
WHERE relkind = 'r' AND relnamespace::regnamespace::text IN ('public', 'relata_history')
SQL
}

sub compare_reads
{
	my ($label, $script, @options) = @_;
	my $rates = interleave(sub { throughput($script, @options, $_[0]) }, qw(heap adopted));

	return report_ratio("$label, speed / heap", @$rates{qw(adopted heap)}, 'tps', '>= 0.98');
}

sub compare_with_past
{
	my ($label, $script, $time, $target) = @_;
	my %scripts = (present => $script, past => "$script AND relata.as_of_system(a, :at)");
	my $times = interleave(sub { 1e6 / throughput($scripts{ $_[0] }, '-D', "at=$time", 'adopted') },
		qw(present past));

	return report_ratio("$label, time / present", @$times{qw(past present)}, 'us', $target);
}

create_accounts($_, $rows) for qw(heap adopted);
my ($plain, $adopted) = map { bytes_in($_) / $rows } qw(heap adopted);
report('bytes added to a live row', $adopted - $plain, sprintf('(to %.0f)', $plain), '<= 150');

# A tenth of the rows change after the time that is asked for.
my $before = sql("\\connect adopted\nSELECT relata.wait_stable()");
sql("\\connect $_\nUPDATE account SET balance = 1 WHERE id % 10 = 0") for qw(heap adopted);

# While the sealer works, its snapshot keeps VACUUM from marking pages as visible to all.
sql("\\connect adopted\nSELECT relata.checkpoint()");
sql("\\connect $_\nVACUUM ANALYZE; CHECKPOINT") for qw(heap adopted);
sql("\\connect adopted\nSELECT count(*), sum(balance) FROM account a WHERE relata.as_of_system(a, '$before')"
) eq "$rows|0" or die "wrong rows in the past\n";

compare_reads('key lookup, prepared', $any_key . $lookup);
compare_reads('key lookup, planned each time', $any_key . $lookup, qw(-M simple));
compare_reads('full scan', $sum);
compare_with_past('past lookup', $any_key . $lookup, $before, '<= 2.5');
compare_with_past('past sum', $sum, $before, '<= 5');
