-- money comes as a count of its smallest unit, wherever it is in a value, and is read back so.
CREATE DOMAIN price AS money;
CREATE TYPE tagged AS (amount price, other jsonb);
CREATE TABLE fee (amount money PRIMARY KEY, parts money[], tag tagged) USING relata;
CREATE TABLE copy (amount money PRIMARY KEY, parts money[], tag tagged);
INSERT INTO fee (amount, parts, tag) VALUES
    (12.34, '{{1, NULL}, {-0.05, 2}}', ROW(3::money, '{"minor_units": 1}')), ('-92233720368547758.08', '{}', NULL);
SELECT (event -> 'after') - '{valid_from, valid_to}'::text[] AS after
FROM relata.changes(relata.open_snapshot('fee')) WHERE event ? 'after';
SELECT applied FROM relata.materialize('copy', 'fees', source => 'fee');
UPDATE fee SET amount = 5 WHERE amount = 12.34::money;
SELECT applied FROM relata.materialize('copy', 'fees', source => 'fee');
SELECT count(*) FROM copy JOIN ONLY fee USING (amount, parts) WHERE copy.tag IS NOT DISTINCT FROM fee.tag;
SELECT relata.absent_keys('fee', '[{"amount": {"minor_units": 1234}}, {"amount": {"minor_units": 500}}]',
    relata.last_commit_time());
-- Within a text too, it has no currency.
CREATE TYPE band AS RANGE (subtype = money);
CREATE TABLE tier (id int PRIMARY KEY, band band, bands band_multirange, steps price[]) USING relata;
CREATE TABLE tier_copy (id int PRIMARY KEY, band band, bands band_multirange, steps price[], tax price, tag tagged);
INSERT INTO tier VALUES (1, '[-1.5,1000)', '{(,2]}', '[0:1]={0.07,NULL}');
SELECT key, value FROM relata.changes(relata.open_snapshot('tier')), jsonb_each_text(event -> 'after')
WHERE key NOT LIKE 'valid%';
SELECT applied FROM relata.materialize('tier_copy', 'tiers', source => 'tier');
SELECT relata.open_tail('tier') AS cursor \gset
ALTER TABLE tier ADD tax price DEFAULT '-0.5', ADD tag tagged DEFAULT '(3,"""$1.00""")';
SELECT jsonb_path_query(event, '$.after.columns[*].existing') #>> '{}' AS existing FROM relata.changes(:'cursor');
SELECT applied FROM relata.materialize('tier_copy', 'tiers', source => 'tier');
SET enable_hashjoin = off; -- after a flush of its caches, the server may try to hash money
SELECT count(*) FROM tier_copy JOIN ONLY tier USING (band, bands, steps, tax, tag);
-- Nor has it in an expression, where other text stays as it is.
ALTER TABLE tier ADD "it's" text DEFAULT '''$1.00''::money', ADD parts money[] DEFAULT '{1000}',
    ADD label text GENERATED ALWAYS AS (CASE WHEN tax > '2' THEN "it's" ELSE '$2.00' END) STORED;
ALTER TYPE tagged RENAME TO renamed;
SELECT c ->> 'name' AS name, btrim(regexp_replace(coalesce(c ->> 'default', c ->> 'generated'), '\s+', ' ', 'g')) AS expression
FROM relata.changes(relata.open_snapshot('tier')), jsonb_path_query(event, '$.schema.columns[4 to last]') AS c;
