# The columns that release 1.0 added with a constant default come to show it in
# every earlier version, and no seal changes.
use strict;
use warnings FATAL => 'all';

use PostgreSQL::Test::Utils;
use Relata::Release qw(start_released_node install_new_build);
use Test::More;

my $node = start_released_node('released');
my $dump = PostgreSQL::Test::Utils::tempdir . '/dump.sql';

$node->safe_psql('postgres', <<"SQL") for qw(member shown);
CREATE TABLE $_ (id int PRIMARY KEY, visits int) USING relata;
INSERT INTO $_ VALUES (1, 0), (2, 0), (3, 0);
UPDATE $_ SET visits = 1 WHERE id = 1;
SELECT relata.wait_stable();
SELECT relata.compact('$_');
DELETE FROM $_ WHERE id = 2;
ALTER TABLE $_ ADD level int DEFAULT 3;
UPDATE $_ SET level = NULL WHERE id = 3;
UPDATE $_ SET visits = 2 WHERE id = 3;
SQL
my $first = $node->safe_psql('postgres', 'SELECT min(system_from) FROM shown');
$node->safe_psql('postgres',
	"SELECT relata.exhibit_add('levels', 'SELECT id, level FROM shown', at_system_time => '$first')"
);
my $checkpoint = $node->safe_psql('postgres', 'SELECT relata.checkpoint()');
$node->command_ok([ 'pg_dump', '-f', $dump, 'postgres' ], 'dump');

my $levels = 'SELECT count(level), count(*) FROM member';
my $faults = "SELECT * FROM relata.verify('$checkpoint')";

is($node->safe_psql('postgres', $levels), '2|7',
	'the release shows it only in rows that were live');
install_new_build($node);
like(
	($node->psql('postgres', 'ALTER EXTENSION relata UPDATE'))[2],
	qr/Exhibit "levels" has sealed versions/,
	'the update leaves what an exhibit has sealed');
is($node->safe_psql('postgres', "$levels; $faults"),
	'5|7', 'it fills the rest, and keeps later nulls');
is($node->safe_psql('postgres', 'SELECT count(level) FROM shown'),
	2, 'the exhibit reads what it did');

$node->safe_psql('postgres', 'CREATE DATABASE restored');
$node->command_ok([ qw(psql -Xq -v ON_ERROR_STOP=1 -d restored -f), $dump ], 'restore');
is($node->safe_psql('restored', "SELECT relata.fill_defaults('member'); $levels; $faults"),
	"1\n5|7", "a table from the release's dump is filled on request");

$node->safe_psql('postgres', 'CREATE DATABASE redacted');
$node->command_ok([ qw(psql -Xq -v ON_ERROR_STOP=1 -d redacted -f), $dump ], 'restore again');
$node->safe_psql('redacted',
	q{SELECT relata.forget_columns('member', '{visits, level}', '{"id": 1}', 'asked')});
is($node->safe_psql('redacted', "SELECT relata.fill_defaults('member'); $levels; $faults"),
	"1\n4|7", 'but not where the value has been erased');

done_testing();
