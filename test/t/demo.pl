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

like(
	$output{'demo/tour/05_adoption.sql'},
	qr/\A1\|Gull\|140\n1\|Gull\|120\n2\|Tern\|45\nGull\|120\|.*\nGull\|140\|.*\|infinity\z/,
	'the adopted table has its own columns, and a past');
like(
	$output{'demo/tour/10_fares.sql'},
	qr/^450\n540\nInes\|400\|400\|0\nOmar\|540\|450\|90\nWen\|450\|450\|0\z/m,
	'one passenger is owed a refund');
like(
	$output{'demo/tour/20_writes.sql'},
	qr/\Aisland\|0\nlighthouse\|0\nisland\|450\nlighthouse\|700\n0\|3\|0\n700\|.*\n0\|.*\n700\|.*\|infinity\z/,
	'the mistake is undone, and stays on record');
is( $output{'demo/tour/15_dialect.sql'} =~ tr/\n/ /r,
	'450 540 Ines|400 Omar|450 Wen|450 1|{cove,island} 2|{cove,island,town} 1|{cove,island} '
	  . '2|{cove,island,lighthouse} 2|{cove,island,town}',
	'the dialect gives the same fares, and the lighthouse only in its summer');

done_testing();
