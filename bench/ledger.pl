# How fast the ledger is verified, and what sealing takes from writers.
use strict;
use warnings FATAL => 'all';

use Bench
  qw(sql milliseconds megabytes_added throughput interleave report report_ratio create_accounts);
use List::Util qw(min);

my $rows = 100_000;

sub report_verify
{
	my ($label, $connect, $versions, $target) = @_;

	sql("$connect VACUUM; SELECT relata.checkpoint()");
	sql("$connect SELECT count(*) FROM relata.verify()") eq '0' or die "verify found faults\n";

	my $best = min map { milliseconds("$connect SELECT * FROM relata.verify();") } 1 .. 2;

	return report(
		$label,
		$versions / $best,
		sprintf('(%d versions in %.0f ms)', $versions, $best), $target);
}

my $connect = create_accounts('relata', $rows);

sql("$connect UPDATE account SET balance = $_") for 1 .. 4;
report_verify('verify after large commits, thousand versions a second',
	$connect, 5 * $rows, '>= 250');
report('  MB added', megabytes_added($connect, 'SELECT * FROM relata.verify()'), '', '< 64');

create_accounts('relata', 1000);
sql(<<"SQL");
$connect DO \$\$ BEGIN
	FOR i IN 1..29000 LOOP UPDATE account SET balance = i WHERE id = 1 + i % 1000; COMMIT; END LOOP;
END \$\$
SQL
report_verify('  with a commit for each version', $connect, 30_000);

# A short delay makes the worker's cost fall within the second that is measured.
create_accounts('relata', $rows);
sql("ALTER SYSTEM SET relata.ledger_delay = '200ms'; SELECT pg_reload_conf()");
for my $clients (1, 4)
{
	my $rates = interleave(
		sub {
			sql(    "ALTER DATABASE relata SET relata.disabled_tasks = '"
				  . ($_[0] eq 'on' ? '' : 'ledger')
				  . "'");
			sql("$connect SELECT relata.checkpoint()");
			throughput(
				"\\set id random(1, $rows)\nUPDATE account SET balance = balance + 1 WHERE id = :id",
				'-c', $clients, 'relata');
		},
		qw(on off));

	report_ratio("single-row UPDATE, $clients at once, throughput with sealing / without",
		@$rates{qw(on off)}, 'tps', '>= 0.90');
}
