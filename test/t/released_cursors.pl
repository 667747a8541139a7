# Cursors that the last release gave out, at every event, resume in this build.
use strict;
use warnings FATAL => 'all';

use Relata::Release qw(start_released_node update_extension);
use Test::More;

my $node = start_released_node('released');

sub sql { my ($sql) = @_; return $node->safe_psql('postgres', $sql) }

# The second transaction moves a key from a later row to an earlier one, so today's order differs.
sql(<<'SQL');
CREATE TABLE rate (sku text, fee money, PRIMARY KEY (sku, valid_from)) USING relata;
CREATE TABLE copy (sku text, fee money, valid_from timestamptz, PRIMARY KEY (sku, valid_from));
INSERT INTO rate (sku, fee, valid_from) SELECT chr(96 + i), i, '2020-01-01' FROM generate_series(1, 4) i;
SELECT relata.materialize('copy', 'rates', source => 'rate');
CREATE TABLE dropped (sku text, PRIMARY KEY (valid_from, sku)) USING relata;
INSERT INTO dropped VALUES ('a');
CREATE TABLE opened AS VALUES (relata.open_snapshot('rate')), (relata.open_tail('rate', '-infinity'));
BEGIN;
DELETE FROM rate WHERE sku = 'd';
UPDATE rate SET sku = 'e' WHERE sku = 'c';
UPDATE rate SET sku = 'c' WHERE sku = 'a';
COMMIT;
ALTER TABLE rate RENAME fee TO amount;
ALTER TABLE copy RENAME fee TO amount;
UPDATE rate SET amount = 9 WHERE sku = 'b';
CREATE VIEW resumed AS
SELECT start.cursor, array_agg(concat_ws(' ', event ->> 'op', event -> 'system_time', event -> 'row_id',
    event #> '{before, sku}', event #> '{after, sku}') ORDER BY event -> 'system_time', event ->> 'op', event -> 'row_id') AS events
FROM (SELECT DISTINCT cursor FROM opened, relata.changes(column1) WHERE event ->> 'op' <> 'caught_up') start, relata.changes(start.cursor)
WHERE event ->> 'op' <> 'caught_up' GROUP BY 1;
CREATE TABLE expected AS TABLE resumed;
DROP VIEW resumed;
SQL
update_extension($node, 'postgres');

cmp_ok(sql('SELECT count(*) FROM expected'), '>', 20, 'there are cursors of every kind');
is(sql(<<'SQL'), '', 'each gives the events that it gave, once');
SELECT x.cursor, x.events, now.events FROM expected x, LATERAL (
    SELECT array_agg(concat_ws(' ', event ->> 'op', event -> 'system_time', event -> 'row_id',
        event #> '{before, sku}', event #> '{after, sku}') ORDER BY event -> 'system_time', event ->> 'op', event -> 'row_id') AS events
    FROM relata.changes(x.cursor) WHERE event ->> 'op' <> 'caught_up') now
WHERE x.events IS DISTINCT FROM now.events
SQL

my $keys = <<'SQL';
SELECT DISTINCT key FROM opened, relata.changes(column1), jsonb_path_query(event, 'strict $.** ? (exists (@.fingerprint)).key') AS key
SQL
is(sql($keys), '["sku", "valid_from"]', 'the schemas that it wrote have the whole key');

is(sql(<<'SQL'), '3|3', 'its stream goes on');
SELECT FROM relata.materialize('copy', 'rates', source => 'rate') \gset
SELECT count(*), count(r.sku) FROM copy LEFT JOIN ONLY rate r USING (sku, amount, valid_from);
SQL

sql('ALTER TABLE rate ADD note text');
is(sql($keys), '["sku", "valid_from"]', 'the schemas keep the whole key when the table is altered');
sql('ALTER TABLE rate DROP CONSTRAINT rate_pkey, ADD PRIMARY KEY (sku)');
sql('ALTER TABLE rate DROP CONSTRAINT rate_pkey, ADD PRIMARY KEY (valid_from, sku)');
is( sql(
		<<'SQL'), '["sku", "valid_from"] ' x 3 . '["sku"] ["valid_from", "sku"]', 'each has its own');
SELECT string_agg(event #>> '{after, key}', ' ') FROM relata.changes(relata.open_tail('rate', '-infinity'))
WHERE event ->> 'op' = 'schema'
SQL

is(sql(<<'SQL'), '["valid_from", "sku"]', 'a table that is dropped keeps its whole key');
SELECT relata.open_tail('dropped', '-infinity') AS cursor \gset
DROP TABLE dropped;
SELECT event #> '{after, key}' FROM relata.changes(:'cursor') WHERE event ->> 'op' = 'schema'
SQL

done_testing();
