# What release 1.0 compacted and sealed of values whose text does not last.
use strict;
use warnings FATAL => 'all';

use PostgreSQL::Test::Utils;
use Relata::Release qw(start_released_node install_new_build update_extension);
use Relata::Test qw(fails_like);
use Test::More;

my $node = start_released_node('old');

sub query { my ($sql) = @_; return $node->safe_psql('postgres', $sql) }

# Row 1 can be repaired.  The text of row 2 has lost its parentheses, which could go in two places.
query(<<~'SQL');
	CREATE TABLE odd (id int PRIMARY KEY, step int, zoned timetz, ring circle, path jsonpath, pages xml[]) USING relata;
	INSERT INTO odd VALUES (1, 0, timetz '12:00+00' AT TIME ZONE interval '17 hours', circle(point(0, 0), -1),
		'(exists($.a)).type()', ARRAY[E'\n\n<a/>'::xml]);
	INSERT INTO odd (id, step, path) VALUES (2, 0, '$ ? ((@.a + @.b * 2).abs() == 2)'), (3, 0, '$'), (4, 0, '$.b'), (5, 0, '$.c');
	CREATE TABLE orders ();
	CREATE TABLE job (target regclass, page xml) USING relata;
	INSERT INTO job VALUES ('orders', E'\n\n<a/>');
	SQL

my $past = 'SELECT id, zoned, ring, path, pages FROM odd WHERE step = 0 AND id % 3 = 1 ORDER BY id';
my $before = query($past);

query('UPDATE odd SET step = 1, zoned = NULL, ring = NULL, path = NULL, pages = NULL');

my $saved = query('SELECT relata.checkpoint()');
my $verify = "SELECT * FROM relata.verify('$saved')";

is(query("SELECT relata.compact('odd')"), 5, '1.0 compacts them all');
isnt(query($verify), '', '... and cannot read them');
query(<<~'SQL');
	CREATE TABLE sale (id int PRIMARY KEY, name text, n int) USING relata;
	INSERT INTO sale SELECT i, nullif(md5((i % 1500)::text), md5('7')), 0 FROM generate_series(1, 2000) i;
	UPDATE sale SET n = 1;
	SET maintenance_work_mem = '1MB';
	SELECT relata.wait_stable(), relata.compact('sale');
	SQL

my $ordered = <<~'SQL' x 3;
	SELECT id, n FROM sale ORDER BY id DESC, n LIMIT 5;
	SELECT id, n FROM sale ORDER BY name DESC, id, n LIMIT 20;
	SELECT id, n FROM sale WHERE name BETWEEN 'a0' AND 'a2' ORDER BY id, n;
	SQL
my $first_rows = query($ordered);

$node->command_ok([ 'pg_dump', '-f', $node->basedir . '/dump', 'postgres' ], '1.0 dumps them');

install_new_build($node);
query("INSERT INTO job VALUES ('orders', E'\\n\\n<b/>')");
is(query($verify), '', 'the new library verifies them, beside a commit of its own');
update_extension($node, 'postgres');
query('ALTER TABLE orders RENAME TO old_orders');
is(query($verify), '', 'after the update, a rename is no change to old commits');

is(query($ordered), $first_rows, 'the segments of 1.0 give the same first rows and ranges');
like(query('EXPLAIN SELECT * FROM sale ORDER BY id LIMIT 1'), qr/Ordered By/, '... with no sort');
is(query($past), $before, 'values are repaired, and other rows are read');
fails_like(
	$node, 'postgres',
	'SELECT path FROM odd',
	qr/cannot read a past value of column "path"/,
	'one is refused');
fails_like(
	$node, 'postgres',
	'SELECT id FROM odd WHERE path IS NULL',
	qr/cannot read/,
	'... and never taken for NULL');
is(query('SELECT count(zoned), count(*) FROM odd'), '1|10', '... but not its other columns');
like(query("SELECT v ->> 'path' FROM relata.versions('odd') v"),
	qr/2\.abs\(\)/, '... and versions() has its text');

query(q{SELECT relata.forget('odd', '{"id": 3}', reason => 'asked')});
query("UPDATE odd SET step = 2; SELECT relata.wait_stable(), relata.compact('odd')");
is(query($verify), '', 'erasure and compaction pass it by');
is(query("SELECT relata.decompact('odd')"), 7, 'all else leaves the segments');
is(query($past), $before, '... unchanged');
is(query($verify), '', '... and verifies');
query(q{SELECT relata.forget('odd', '{"id": 2}', reason => 'asked')});
is(query('SELECT count(path) FROM odd'), 3, 'it can be erased itself');
is(query($verify), '', '... and leaves the hash that was sealed');

query('ALTER TABLE old_orders RENAME TO orders; CREATE DATABASE restored');
$node->safe_psql('restored', slurp_file($node->basedir . '/dump'));
$node->safe_psql('restored', 'ALTER TABLE orders RENAME TO old_orders');
is($node->safe_psql('restored', $verify), '', 'the dump of 1.0 verifies, also after a rename');

done_testing();
