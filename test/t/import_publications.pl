# Imports revisions one publication at a time.  The result must equal their import in one piece,
# every checkpoint on the way must verify, and the plugin must tell what the feed tells.
use strict;
use warnings FATAL => 'all';

use PostgreSQL::Test::Utils;
use Relata::Decoding qw(start_decoding_node);
use Relata::Test qw(sample_file);
use Test::More;

my $file = sample_file('flu_admissions_versions.csv');
my $node = start_decoding_node('main');

sub sql { return $node->safe_psql('postgres', shift); }

# There are many publications, so by default only some weeks are loaded.
my $weeks =
  $ENV{RELATA_WHOLE_DATA}
  ? 'true'
  : "valid_from = '2024-03-03' AND location < '10'";

sql(<<"SQL");
CREATE TABLE file (location text, valid_from timestamptz, valid_to timestamptz, admissions int,
                   system_from timestamptz, system_to timestamptz);
\\copy file FROM '$file' (FORMAT csv, HEADER) WHERE $weeks
CREATE TABLE publication AS SELECT location, valid_from, valid_to, admissions FROM file LIMIT 0;
CREATE TABLE whole (LIKE publication, PRIMARY KEY (location, valid_from)) USING relata;
CREATE TABLE pieces (LIKE publication, PRIMARY KEY (location, valid_from)) USING relata;
CREATE TABLE checkpoints (checkpoint text);
SELECT relata.import('whole', 'file');
SQL
my $cursor = sql(q{SELECT relata.open_tail('pieces')});

sql(<<'SQL');
SELECT format('TRUNCATE publication; INSERT INTO publication
    SELECT location, valid_from, valid_to, admissions FROM file
    WHERE system_from <= %1$L AND coalesce(system_to > %1$L, true);
    SELECT relata.import(''pieces'', ''publication'', system_time => %1$L, delete_missing => true)',
    at), CASE WHEN row_number() OVER (ORDER BY at) % 10 = 1
        THEN 'INSERT INTO checkpoints SELECT relata.checkpoint()' END
FROM (SELECT system_from FROM file UNION SELECT system_to FROM file) i (at)
WHERE at IS NOT NULL ORDER BY at \gexec
SQL

my $versions = <<'SQL';
SELECT count(*), count(DISTINCT _row_id), md5(string_agg(
    (location, valid_from, valid_to, admissions, system_from, system_to)::text, ''
    ORDER BY location, valid_from, system_from))
SQL
is(sql("$versions FROM pieces"), sql("$versions FROM whole"), 'the versions are the same');
is(sql('SELECT v FROM checkpoints, relata.verify(checkpoint) v'), '', 'every checkpoint verifies');

my $events = <<'SQL';
SELECT count(*), count(DISTINCT e ->> 'op'), md5(string_agg(line, '' ORDER BY line))
FROM events,
    concat(e -> 'op', e -> 'row_id', e -> 'before', e -> 'after', e -> 'provenance' = 'null') AS line
WHERE e ? 'row_id' AND e ->> 'table' = 'public.pieces'
SQL
my $fed = sql("WITH events AS (SELECT event AS e FROM relata.changes('$cursor')) $events");
like($fed, qr/^\d+\|3\|/, 'the feed has inserts, updates and deletes');
is(sql(<<"SQL"), $fed, 'the plugin has the same events');
WITH events AS (SELECT data::jsonb AS e FROM pg_logical_slot_get_changes('slot', NULL, NULL)) $events
SQL

# A restored table has the same versions and seals, and takes the next publication.
my $dump = PostgreSQL::Test::Utils::tempdir . '/dump';
$node->command_ok([ 'pg_dump', '-Fc', '-f', $dump, 'postgres' ], 'dump');
sql('CREATE DATABASE restored');
$node->command_ok([ 'pg_restore', '-d', 'restored', $dump ], 'restore');
is($node->safe_psql('restored', "$versions FROM pieces"), sql("$versions FROM pieces"), 'restored');
is($node->safe_psql('restored', <<'SQL'), 't', 'every checkpoint verifies after one more import');
UPDATE publication SET admissions = admissions + 1;
INSERT INTO publication VALUES ('new', '2024-03-03', '2024-03-10', 1);
SELECT relata.import('pieces', 'publication', system_time => now()) = count(*) FROM publication;
INSERT INTO checkpoints SELECT relata.checkpoint();
SELECT v FROM checkpoints, relata.verify(checkpoint) v;
SQL

done_testing();
