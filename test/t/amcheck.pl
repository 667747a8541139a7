# The manual's way to run amcheck passes sound relations of every kind, and finds a damaged page.
use strict;
use warnings FATAL => 'all';

use PostgreSQL::Test::Utils;
use Relata::Test qw(start_node fails_like);
use Test::More;

my $node = start_node('main', 'ignore_checksum_failure = on', 'client_min_messages = error');

plan skip_all => 'amcheck is not installed for this server'
  if $node->psql('postgres', 'CREATE EXTENSION amcheck');

my ($recipe) = slurp_file('doc/operations.md') =~ /```sql\n([^`]*verify_heapam[^`]*)```/;

$node->safe_psql('postgres', slurp_file('test/fixtures/companions.sql') . <<'SQL');
CREATE TABLE price (cents int PRIMARY KEY) USING relata;
INSERT INTO price VALUES (1);
CREATE ROLE stranger;
SQL
unlike($node->safe_psql('postgres', $recipe), qr/\|/, 'nothing is damaged');
fails_like(
	$node, 'postgres',
	q{SET ROLE stranger; SELECT relata.verify_heapam('price')},
	qr/permission denied/,
	'it is for superusers');

# The first line pointer of each now leads to an item that does not exist.
my @damaged = qw(price relata_history.person_live store.item);
my @files = map { $node->safe_psql('postgres', "SELECT pg_relation_filepath('$_')") } @damaged;

$node->stop;
for my $path (@files)
{
	open my $file, '+<:raw', $node->data_dir . "/$path" or die "cannot open $path: $!\n";
	seek $file, 24, 0 or die "cannot seek in $path: $!\n";
	print {$file} pack 'L', 200 | 2 << 15;
	close $file or die "cannot write $path: $!\n";
}
$node->start;
is_deeply([ sort +($node->psql('postgres', $recipe))[1] =~ /^([\w.]+)\|0\|1\|/mg ],
	\@damaged, 'damage is found in both kinds of table, and in a companion');

done_testing();
