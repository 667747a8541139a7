# The private memory that one transaction of ten million rows adds to its backend.
use strict;
use warnings FATAL => 'all';

use Bench qw(sql report);
use IPC::Run qw(start);
use List::Util qw(max);
use Time::HiRes qw(sleep time);

my $half = 5_000_000;

# The kernel's high-water mark would count shared buffers, so this is sampled.
sub private_megabytes
{
	my ($pid) = @_;

	open my $status, '<', "/proc/$pid/status" or die "could not read the backend's status: $!\n";
	my ($kilobytes) = map { /^RssAnon:\s+(\d+)/ } <$status>;
	close $status;
	return $kilobytes / 1024;
}

sql("CREATE TABLE reading (n int) USING relata; INSERT INTO reading (n) SELECT generate_series(1, $half)");

my ($input, $output) = ("SELECT pg_backend_pid();\n", '');
my $psql = start([qw(psql -XqAt -v ON_ERROR_STOP=1)], \$input, \$output);
$psql->pump until $output =~ /\n/;

my ($pid) = $output =~ /(\d+)/;
my $idle = private_megabytes($pid);
my ($peak, $start) = ($idle, time);

$input = <<"SQL";
BEGIN;
UPDATE reading SET n = -n;
INSERT INTO reading (n) SELECT generate_series(1, $half);
COMMIT;
\\echo committed
SQL
while ($output !~ /committed/)
{
	$psql->pumpable or die "the transaction failed\n";
	$psql->pump_nb;
	$peak = max($peak, private_megabytes($pid));
	sleep 0.01;
}
$psql->kill_kill;
report(
	'5 million rows updated and 5 million inserted, MB added',
	$peak - $idle,
	sprintf('(%.0f s)', time - $start), '< 64');
