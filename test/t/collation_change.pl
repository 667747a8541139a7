# Keys that were distinct in the past may be equal under today's collation.
use strict;
use warnings FATAL => 'all';

use Relata::Test qw(start_node);
use Test::More;

my $node = start_node('main');

plan skip_all => 'the server has no ICU collations'
  unless $node->safe_psql('postgres', "SELECT 1 FROM pg_collation WHERE collname = 'und-x-icu'");

my $was = $node->safe_psql('postgres', <<'SQL');
CREATE COLLATION caseless (provider = icu, locale = 'und-u-ks-level2', deterministic = false);
CREATE TABLE word (k text PRIMARY KEY, v int) USING relata;
CREATE TABLE term (k text, v int) USING relata;
INSERT INTO word SELECT k, 0 FROM unnest('{a, A}' || ARRAY(SELECT generate_series(1, 2000)::text)) k;
INSERT INTO term SELECT k, v FROM word;
SELECT relata.wait_stable();
UPDATE word SET v = 1;
UPDATE term SET v = 1;
DELETE FROM word WHERE k = 'A';
DELETE FROM term WHERE k = 'A';
ALTER TABLE word ALTER k TYPE text COLLATE caseless;
CREATE UNIQUE INDEX ON term (k COLLATE caseless);
ANALYZE word, term;
SQL

is( $node->safe_psql(
		'postgres', "SELECT count(*) FROM word w WHERE relata.as_of_system(w, '$was') AND k = 'a'"),
	2,
	'after a change of the collation of a key');
is( $node->safe_psql(
		'postgres',
		"SELECT count(*) FROM term t WHERE relata.as_of_system(t, '$was') AND k COLLATE caseless = 'a'"
	),
	2,
	'after a unique index with another collation');

done_testing();
