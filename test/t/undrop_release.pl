# Tables that the last release dropped come back, in its cluster and from its dump.  So do those
# that this one dropped, from a dump.  No seal changes.
use strict;
use warnings FATAL => 'all';

use PostgreSQL::Test::Utils;
use Relata::Release qw(start_released_node install_new_build);
use Test::More;

my $node = start_released_node('released');
my $dump = PostgreSQL::Test::Utils::tempdir . '/dump.sql';

sub copy_database
{
	my ($from, $to) = @_;

	$node->command_ok([ 'pg_dump', '-f', $dump, $from ], "dump $from") if defined $from;
	$node->safe_psql('postgres', "CREATE DATABASE $to");
	$node->command_ok([ qw(psql -Xq -v ON_ERROR_STOP=1 -d), $to, '-f', $dump ], "restore to $to");
	return;
}

$node->safe_psql('postgres', <<'SQL');
CREATE TYPE mood AS ENUM ('calm', 'cross');
CREATE TABLE member (id serial PRIMARY KEY, name text NOT NULL, mood mood DEFAULT 'calm') USING relata;
CREATE TABLE rate (sku text, cents int, valid_from timestamptz, valid_to timestamptz, PRIMARY KEY (sku, valid_from)) USING relata;
SELECT relata.configure('member', reads => 'current');
ALTER TABLE member ENABLE ROW LEVEL SECURITY;
INSERT INTO member (name) VALUES ('Ann'), ('Bob'), ('Cy');
INSERT INTO rate VALUES ('tea', 300, '2024-01-01', NULL);
UPDATE member SET mood = 'cross' WHERE id = 1;
SELECT relata.wait_stable();
SELECT relata.compact('member');
DELETE FROM member WHERE id = 3;
UPDATE rate SET cents = 350 WHERE relata.portion('2024-06-01', NULL);
CREATE TABLE commits AS SELECT relata.last_commit_time() AS bad;
SQL
my $rows = <<'SQL';
SELECT id, name, mood, _row_id, valid_from FROM member ORDER BY id;
SELECT sku, cents, _row_id, valid_from, valid_to FROM rate WHERE system_to = 'infinity' ORDER BY valid_from;
SELECT conname, pg_get_constraintdef(oid) FROM pg_constraint WHERE conname IN ('member_pkey', 'rate_pkey') ORDER BY 1;
SELECT relrowsecurity, (SELECT pg_typeof(mood) FROM member LIMIT 1) FROM pg_class WHERE relname = 'member';
SQL
my $before = $node->safe_psql('postgres', $rows);
my $drop = 'SET client_min_messages = warning; DROP TABLE member, rate';

$node->safe_psql('postgres', $drop);
my $checkpoint = $node->safe_psql('postgres', 'SELECT relata.checkpoint()');
$node->command_ok([ 'pg_dump', '-f', $dump, 'postgres' ], 'dump by the release');
install_new_build($node);
$node->safe_psql('postgres', 'ALTER EXTENSION relata UPDATE');
copy_database(undef, 'restored');

sub comes_back
{
	my ($database, $notice) = @_;
	my (undef, undef, $said) = $node->psql($database,
		q{SELECT relata.undrop(relata.find('member')), relata.undrop(relata.find('rate'))});

	like($said, $notice, "$database: it says what is missing");
	is($node->safe_psql($database, $rows), $before, "$database: the tables are as they were");
	is($node->safe_psql($database, <<"SQL"), "4|calm\n300", "$database: in service, and whole");
BEGIN;
INSERT INTO member (name) VALUES ('Di') RETURNING id, mood;
SELECT FROM relata.revert(ARRAY(TABLE commits)) OFFSET 9;
SELECT cents FROM rate WHERE system_to = 'infinity';
ROLLBACK;
SELECT * FROM relata.verify('$checkpoint');
SQL
	return;
}

comes_back($_, qr/release 1\.0 kept no record/) for qw(postgres restored);
$node->safe_psql('postgres', $drop);
copy_database('postgres', 'again');
comes_back('again', qr/\A(?!.*does not have).*is back/s);
copy_database('again', 'in_service');
is($node->safe_psql('in_service', "$rows SELECT * FROM relata.verify('$checkpoint')"),
	$before, 'a table that came back restores from a dump');
is($node->safe_psql('in_service', <<"SQL"), $before, 'the first write after that can be reverted');
UPDATE member SET name = 'none';
SELECT FROM relata.revert(ARRAY[relata.last_commit_time()]) OFFSET 9;
$rows
SQL

done_testing();
