# No code of an ordinary role holds back the stable time for long, wherever a commit runs it.
use strict;
use warnings FATAL => 'all';

use PostgreSQL::Test::Utils;
use Relata::Test qw(start_node);
use Test::More;

my $node = start_node('main', q{relata.stamp_timeout = '300ms'});

$node->safe_psql('postgres', <<'SQL');
CREATE ROLE dawdler;
GRANT CREATE ON SCHEMA public TO dawdler;
SET ROLE dawdler;
CREATE FUNCTION dawdle(stamp timestamptz) RETURNS boolean IMMUTABLE LANGUAGE plpgsql AS $$
BEGIN
    WHILE stamp < '9000-01-01' LOOP
        BEGIN
            PERFORM pg_sleep(60);
        EXCEPTION WHEN query_canceled THEN
        END;
    END LOOP;
    RETURN true;
END $$;
CREATE TABLE indexed (n int) USING relata;
CREATE INDEX ON indexed (dawdle(system_from));
CREATE TABLE checked (n int, CHECK (dawdle(system_from))) USING relata;
CREATE TABLE quick (n int, CHECK (system_from > '2000-01-01')) USING relata;
SQL

my %statements = (
	'an index' => 'INSERT INTO indexed VALUES (1)',
	'a constraint' => 'INSERT INTO checked VALUES (1)',
	'the statement around an apply' =>
	  "SELECT dawdle(system_time) FROM relata.apply('slow', 'INSERT INTO quick VALUES (1)')");

for my $place (sort keys %statements)
{
	my (undef, undef, $errors) = $node->psql(
		'postgres',
		"SET ROLE dawdler;\n$statements{$place}",
		timeout => $PostgreSQL::Test::Utils::timeout_default);

	like(
		$errors,
		qr/(?=.*FATAL:  terminating connection).*longer than relata\.stamp_timeout/s,
		"slow code in $place ends its session");
}
is( $node->safe_psql(
		'postgres',
		'SELECT count(*) FROM (TABLE indexed UNION ALL TABLE checked UNION ALL TABLE quick) t'),
	0,
	'and commits nothing');

is($node->safe_psql('postgres', <<'SQL'), "t\n\n2", 'the timer ends with its commit');
SET relata.stamp_timeout = '2s';
SET ROLE dawdler;
INSERT INTO quick VALUES (2);
SELECT system_time IS NOT NULL FROM relata.apply('quick', 'INSERT INTO quick VALUES (3)');
SELECT pg_sleep(2.1);
SELECT count(*) FROM quick WHERE system_from <= relata.wait_stable();
SQL

done_testing();
