# relata works in the server's unusual modes.
use strict;
use warnings FATAL => 'all';

use PostgreSQL::Test::Utils;
use Relata::Test qw(new_node start_standby crash input_file);
use Test::More;

# In single-user mode, a cluster that was never started gives out OIDs below 16384.
my $node = new_node('main', "wal_consistency_checking = 'all'");
my ($output, $errors);

IPC::Run::run([ qw(postgres --single -c exit_on_error=on -D), $node->data_dir, 'postgres' ],
	'<', input_file(<<'SQL'), '>', \$output, '2>', \$errors);
CREATE EXTENSION relata
CREATE TABLE stock (id int PRIMARY KEY, n int) USING relata
INSERT INTO stock SELECT generate_series(1, 3), 0
UPDATE stock SET n = 1 WHERE id = 1
SELECT 'stock'::regclass::oid < 16384 AS low, count(*) AS versions FROM stock s WHERE relata.all_versions(s)
SQL
like($output, qr/low = "t".*versions = "4"/s, 'a table with a low OID keeps its history')
  or diag($errors);

# Replay compares each page with the primary's, the stamped ones too.
$node->start;
my $standby = start_standby($node, 'standby');
my $versions =
  'SELECT string_agg(s::text, $$ $$ ORDER BY id, system_from) FROM stock s WHERE relata.all_versions(s)';

$node->safe_psql('postgres', <<'SQL');
INSERT INTO stock VALUES (4, 0);
BEGIN;
UPDATE stock SET n = n + 1;
SELECT count(*) FROM stock;
UPDATE stock SET n = n + 1 WHERE id = 2;
COMMIT;
DELETE FROM stock WHERE id = 3;
SQL
my $expected = $node->safe_psql('postgres', $versions);

$node->wait_for_catchup($standby);
is($standby->safe_psql('postgres', $versions),
	$expected, 'a standby replays stamps with wal_consistency_checking');
$standby->stop;
crash($node);
is($node->safe_psql('postgres', $versions), $expected, 'so does crash recovery');
is($node->safe_psql('postgres', 'SELECT count(*) FROM relata.verify()'), 0, 'and all verifies');

done_testing();
