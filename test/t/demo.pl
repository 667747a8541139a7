# The tour of "make demo" runs, and its figures bear out its story.
use strict;
use warnings FATAL => 'all';

use PostgreSQL::Test::Utils;
use Relata::Test qw(start_node);
use Test::More;

my $node = start_node('main', 'wal_level = logical');
my %output;

for my $file (glob 'demo/tour/*.sql')
{
	is($node->psql('postgres', slurp_file($file), stdout => \$output{$file}, stderr => \my $errors), 0, "$file runs");
	unlike($errors, qr/ERROR|WARNING/, "$file raises nothing");
}

like(
	$output{'demo/tour/10_fares.sql'},
	qr/^450\n540\nInes\|400\|400\|0\nOmar\|540\|450\|90\nWen\|450\|450\|0\z/m,
	'one passenger is owed a refund');
like(
	$output{'demo/tour/20_writes.sql'},
	qr/\Aisland\|0\nlighthouse\|0\nisland\|450\nlighthouse\|700\n700\|.*\n0\|.*\n700\|.*\|infinity\z/,
	'the mistake is undone, and stays on record');

done_testing();
