# The tour of "make demo" runs, and its figures bear out its story.
use strict;
use warnings FATAL => 'all';

use PostgreSQL::Test::Utils;
use Relata::Gateway qw(start_tcp_node);
use Test::More;

my $node = start_tcp_node('main', 'wal_level = logical');
my $gateway = Relata::Gateway->new($node->port);
my $address = 'host=127.0.0.1 dbname=postgres port=' . $gateway->port;
my %output;

for my $file (glob 'demo/tour/*.sql')
{
	is( $node->psql(
			'postgres', slurp_file($file),
			connstr => $address,
			stdout => \$output{$file},
			stderr => \my $errors),
		0,
		"$file runs");
	unlike($errors, qr/ERROR|WARNING/, "$file raises nothing");
}

my $everyday = $output{'demo/tour/05_everyday.sql'};
like(
	$everyday,
	qr/\Ainsert.*\nupdate.*"weekly".*\|clerk ada\n1\|/,
	'the log names the clerk, and no visit');
like(
	$everyday,
	qr/^1\|Ines Roy\|\n2\|Omar\|\n1\|Ines\|annual\n/m,
	'the past has what the release cleared');
like(
	$everyday,
	qr/^1\|Ines Roy\|annual\|\n2\|Omar\|weekly\|\n3\|Wen\|\|island$/m,
	'the revert keeps the later write');
like(
	$everyday,
	qr/^insert customer.*^delete customer.*^insert customer/ms,
	'the mistake stays on record');
like(
	$output{'demo/tour/10_fares.sql'},
	qr/^450\n540\nInes\|400\|400\|0\nOmar\|540\|450\|90\nWen\|450\|450\|0\z/m,
	'one passenger is owed a refund');
is( $output{'demo/tour/15_dialect.sql'} =~ tr/\n/ /r,
	'450 540 Ines|400 Omar|450 Wen|450 1|{cove,island} 2|{cove,island,town} 1|{cove,island} '
	  . '2|{cove,island,lighthouse} 2|{cove,island,town}',
	'the dialect gives the same fares, and the lighthouse only in its summer');

done_testing();
