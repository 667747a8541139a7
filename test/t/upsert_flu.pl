# Replays the influenza revisions through relata.upsert(), one publication at a
# time, and compares each with an import of the same file.
use strict;
use warnings FATAL => 'all';

use Relata::Test qw(start_node sample_file);
use Test::More;

my $file = sample_file('flu_admissions_versions.csv');
my $node = start_node('main', 'jit = off', 'work_mem = 32MB');

$node->safe_psql('postgres', <<"SQL");
CREATE TABLE flu_csv (location text, valid_from timestamptz, valid_to timestamptz, admissions int,
                      system_from timestamptz, system_to timestamptz);
\\copy flu_csv FROM '$file' (FORMAT csv, HEADER)
CREATE TABLE imported (location text, valid_from timestamptz, valid_to timestamptz, admissions int,
                       PRIMARY KEY (location, valid_from)) USING relata;
CREATE TABLE replayed (location text, valid_from timestamptz, valid_to timestamptz, admissions int,
                       PRIMARY KEY (location, valid_from)) USING relata;
SELECT relata.import('imported', source => 'flu_csv');
CREATE TABLE publication AS
SELECT system_from AS published, NULL::timestamptz AS replayed FROM flu_csv UNION SELECT system_to, NULL FROM flu_csv WHERE system_to IS NOT NULL;
CREATE VIEW staging AS
SELECT location, valid_from, valid_to, admissions FROM flu_csv, (SELECT current_setting('flu.at')::timestamptz OFFSET 0) now (at)
WHERE system_from <= at AND (system_to > at) IS NOT FALSE;
ANALYZE;

-- A publication is the whole file.  Only a few have lost rows, and looking for those doubles the work.
SELECT format('SET flu.at = %L', published),
       format('SELECT FROM relata.upsert(%L, %L, valid_from => %L, delete_missing => %L)',
              'replayed', 'staging', '-infinity',
              EXISTS (SELECT location, valid_from FROM flu_csv WHERE system_to = published
                      EXCEPT SELECT location, valid_from FROM flu_csv WHERE system_from = published)),
       format('UPDATE publication SET replayed = relata.wait_stable() WHERE published = %L', published)
FROM publication ORDER BY published \\gexec
SQL

my $digest =
  'SELECT (count(*), sum(hashtext((location, valid_from, valid_to, admissions)::text)))::text';

is($node->safe_psql('postgres', <<"SQL"), '110|110', 'each publication has the same values');
SELECT count(*), count(*) FILTER (WHERE ($digest FROM imported i WHERE relata.as_of_system(i, published))
                                      = ($digest FROM replayed r WHERE relata.as_of_system(r, p.replayed)))
FROM publication p
SQL
is( $node->safe_psql('postgres', 'SELECT count(*) FROM replayed'),
	$node->safe_psql('postgres', 'SELECT count(*) FROM flu_csv'),
	'a figure that is published again unchanged makes no version');

done_testing();
