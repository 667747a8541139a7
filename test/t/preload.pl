# Unless it is preloaded, the library refuses and gives the line to add.
use strict;
use warnings FATAL => 'all';

use Relata::Test qw(start_node fails_like);
use Test::More;

my $remedy = qr/shared_preload_libraries = 'relata'/;
my $node = start_node('main');

$node->safe_psql('postgres', 'CREATE DATABASE bare');
$node->append_conf('postgresql.conf', "shared_preload_libraries = ''");
$node->restart;

fails_like($node, 'bare', 'CREATE EXTENSION relata', $remedy, 'CREATE EXTENSION is refused');
fails_like($node, 'bare', "LOAD 'relata'", $remedy, 'LOAD is refused');
is($node->safe_psql('bare', "SELECT count(*) FROM pg_namespace WHERE nspname LIKE 'relata%'"),
	0, 'nothing is left behind');

done_testing();
