# How fast the ledger is verified, and what sealing takes from writers.
use strict;
use warnings FATAL => 'all';

use Bench qw(sql milliseconds throughput interleave report report_ratio create_accounts);
use IPC::Run qw(start);
use List::Util qw(max min);
use Time::HiRes qw(sleep);

my $rows = 100_000;

sub report_verify
{
	my ($label, $connect, $versions, $target) = @_;

	sql("$connect VACUUM; SELECT relata.checkpoint()");
	sql("$connect SELECT count(*) FROM relata.verify()") eq '0' or die "verify found faults\n";

	my $best = min map { milliseconds("$connect SELECT * FROM relata.verify();") } 1 .. 2;

	return report($label, $versions / $best, sprintf('(%d versions in %.0f ms)', $versions, $best), $target);
}

# The most private memory that a statement adds to its backend, by sampling.
sub megabytes_added
{
	my ($connect, $statement) = @_;
	my ($input, $output, @samples) = ("$connect SELECT pg_backend_pid();\n", '');
	my $psql = start([qw(psql -XqAt -v ON_ERROR_STOP=1)], \$input, \$output);

	$psql->pump until $output =~ /\n/;
	my ($pid) = $output =~ /(\d+)/;
	$input = "$statement;\n\\echo done\n";
	while ($output !~ /done/)
	{
		push @samples, private_megabytes($pid);
		$psql->pumpable or die "failed: $statement\n";
		$psql->pump_nb;
		sleep 0.01;
	}
	$psql->kill_kill;
	return max(@samples) - $samples[0];
}

my $connect = create_accounts('relata', $rows);

sql("$connect UPDATE account SET balance = $_") for 1 .. 4;
report_verify('verify after large commits, thousand versions a second', $connect, 5 * $rows, '>= 250');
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
			sql("ALTER DATABASE relata SET relata.disabled_tasks = '" . ($_[0] eq 'on' ? '' : 'ledger') . "'");
			sql("$connect SELECT relata.checkpoint()");
			throughput("\\set id random(1, $rows)\nUPDATE account SET balance = balance + 1 WHERE id = :id",
				'-c', $clients, 'relata');
		},
		qw(on off));

	report_ratio("single-row UPDATE, $clients at once, throughput with sealing / without", @$rates{qw(on off)}, 'tps', '>= 0.90');
}
