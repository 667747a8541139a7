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
