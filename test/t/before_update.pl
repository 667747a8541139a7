# Between a restart with this library and ALTER EXTENSION UPDATE, tables are read, written, altered
# and dumped.  relata's functions that change anything ask for the update, and lose nothing.
use strict;
use warnings FATAL => 'all';

use PostgreSQL::Test::Utils;
use Relata::Release qw(start_released_node install_new_build update_extension);
use Relata::Test qw(fails_like);
use Test::More;

my $node = start_released_node('released');

sub query { my ($sql) = @_; return $node->safe_psql('postgres', $sql) }

query(<<'SQL');
CREATE TABLE item (id int PRIMARY KEY, n int, target regclass) USING relata;
INSERT INTO item VALUES (1, 1, 'pg_class'), (2, 2, NULL);
CREATE TABLE price (id int, n int, valid_from timestamptz(0), valid_to timestamptz(0),
	span tstzrange GENERATED ALWAYS AS (tstzrange(valid_from, valid_to)) STORED, PRIMARY KEY (id, valid_from)) USING relata;
INSERT INTO price VALUES (1, 1, '2020-01-01', 'infinity');
CREATE TABLE offer (id int, valid_from timestamptz, valid_to timestamptz) USING relata;
SELECT relata.add_foreign_key('offer', '{id}', 'price', on_delete => 'cascade');
CREATE TABLE plain (id int PRIMARY KEY, n int);
INSERT INTO plain VALUES (1, 1);
SELECT relata.adopt('plain');
CREATE VIEW shown AS SELECT id, n FROM plain;
CREATE ROLE app;
GRANT ALL ON item, price, offer, plain, shown TO app;
SQL

my $then = query('SELECT relata.wait_stable()');
my $checkpoint = query('SELECT relata.checkpoint()');

install_new_build($node);

is(query(<<"SQL"), "3\n1\n1\n1\n5\n0", 'an application goes on');
SET ROLE app;
UPDATE item SET n = n + 1, target = 'shown';
MERGE INTO plain USING (VALUES (1)) v (id) ON plain.id = v.id WHEN MATCHED THEN UPDATE SET n = 3;
SELECT n FROM shown;
SELECT n FROM shown s WHERE relata.as_of_system(s, '$then');
SELECT n FROM item i WHERE relata.as_of(i, now(), '$then') AND id = 1;
SET relata.system_time = '$then';
SELECT n FROM shown;
RESET relata.system_time;
TRUNCATE plain;
COPY price (id, valid_from, valid_to) FROM stdin;
2	2020-01-01	\\N
\\.
UPDATE price SET n = 5 WHERE id = 1 AND relata.portion('2021-01-01 00:00:00.4', '2022-01-01');
DELETE FROM price WHERE id = 1 AND relata.portion('2023-01-01', '2024-01-01');
SELECT count(*) FROM ONLY price;
INSERT INTO offer VALUES (2, '2020-02-01', NULL);
DELETE FROM price WHERE id = 2;
SELECT count(*) FROM ONLY offer;
SQL
is(query(<<'SQL'), 4, 'so do its migrations');
ALTER TABLE item ADD size int DEFAULT 4, ALTER n TYPE bigint, DROP target;
CREATE INDEX ON item (n);
CREATE TABLE newer (id int) USING relata;
INSERT INTO newer VALUES (1);
DROP TABLE newer;
SELECT count(*) FROM relata.tables;
SQL
$node->command_ok([ 'pg_dump', '-f', PostgreSQL::Test::Utils::tempdir() . '/dump', 'postgres' ],
	'and its backups');

fails_like(
	$node, 'postgres',
	"SELECT * FROM relata.$_",
	qr/ALTER EXTENSION relata UPDATE/,
	"$_ asks for the update")
  for "restore('item', NULL, now())", "diff('item', now(), now())",
  q{forget('item', '{"id": 1}', 'asked')},
  "compact('item')", "purge('newer')";

update_extension($node, 'postgres');
is(query("SELECT count(*) FROM relata.diff('item', '$then', relata.wait_stable())"),
	2, 'after the update they run');
is( query(
		"SELECT * FROM relata.verify('$checkpoint') UNION ALL SELECT * FROM relata.verify(relata.checkpoint())"
	),
	'',
	'and all that was written meanwhile verifies');

done_testing();
