-- A partition's past is what was in it, whichever partitions have come and gone since.
CREATE ROLE regress_share_guest;
CREATE TABLE pay (team text, id int, cents int, valid_from timestamptz, valid_to timestamptz,
    PRIMARY KEY (team, id, valid_from)) PARTITION BY LIST (team) USING relata;
CREATE TABLE pay_board PARTITION OF pay FOR VALUES IN ('board');
CREATE TABLE pay_legal PARTITION OF pay FOR VALUES IN ('legal', 'it''s');
CREATE TABLE pay_rest PARTITION OF pay DEFAULT PARTITION BY HASH (id);
CREATE TABLE pay_rest_0 PARTITION OF pay_rest FOR VALUES WITH (MODULUS 1, REMAINDER 0);
INSERT INTO pay SELECT team, 1, 1, '2020-01-01' FROM unnest('{board,legal,shop,yard}'::text[]) team;
UPDATE pay SET cents = 2;
GRANT SELECT, UPDATE ON pay_rest, pay_rest_0 TO regress_share_guest;
CREATE FUNCTION shown(partition regclass) RETURNS text LANGUAGE plpgsql AS $$
DECLARE
    versions text;
BEGIN
    EXECUTE format('SELECT string_agg(team || cents, '' '' ORDER BY team, cents) FROM %s', partition) INTO versions;
    RETURN versions;
END $$;
CREATE FUNCTION peek(text) RETURNS boolean COST 0.0001 LANGUAGE plpgsql
AS $$ BEGIN ASSERT $1 IN ('shop', 'yard'), 'saw ' || $1; RETURN true; END $$;

-- The default partition keeps its own past, and gains none.
PREPARE peeking AS SELECT count(*) FROM pay_rest WHERE peek(team);
EXECUTE peeking;
DROP TABLE pay_board;
BEGIN;
ALTER TABLE pay DETACH PARTITION pay_legal;
SELECT shown('pay_rest');
EXECUTE peeking;
COMMIT;
SET ROLE regress_share_guest;
SELECT shown('pay_rest'), shown('pay_rest_0');
EXECUTE peeking;
UPDATE pay_rest SET cents = 3 WHERE relata.portion('2020-01-01', '2021-01-01') AND team <> 'yard' RETURNING team;
SELECT count(*) FROM relata.versions('pay_rest') v;
RESET ROLE;
INSERT INTO pay VALUES ('legal', 2, 7);
UPDATE pay SET cents = 8 WHERE id = 2;
SELECT relata.wait_stable() IS NOT NULL AS stable;
SELECT relata.compact('pay') IS NOT NULL AS compacted;
SELECT shown('pay_rest'), shown('pay');

-- A new partition has none of the past of one that had its bounds, or of the default.
DELETE FROM pay WHERE team = 'yard';
CREATE TABLE pay_board PARTITION OF pay FOR VALUES IN ('board');
CREATE TABLE pay_yard (team text NOT NULL, id int NOT NULL, cents int, valid_from timestamptz NOT NULL);
INSERT INTO pay_yard VALUES ('yard', 3, 4, '2020-01-01');
ALTER TABLE pay ATTACH PARTITION pay_yard FOR VALUES IN ('yard');
UPDATE pay_yard SET cents = 5;
ALTER TABLE pay_yard RENAME TO pay_garden;
SELECT shown('pay_board'), shown('pay_garden');

-- Nor has one that is created and attached as a dump does it.
INSERT INTO pay VALUES ('mint', 4, 9);
DELETE FROM pay WHERE team = 'mint';
CREATE TABLE pay_mint (team text NOT NULL, id int NOT NULL, cents int, valid_from timestamptz NOT NULL, valid_to timestamptz,
    system_from timestamptz, system_to timestamptz, _row_id bigint, _relata bytea) USING relata;
ALTER TABLE ONLY pay ATTACH PARTITION pay_mint FOR VALUES IN ('mint');
INSERT INTO pay VALUES ('mint', 5, 1);
UPDATE pay_mint SET cents = 2;
SELECT shown('pay_mint');

-- What happens below a partition takes nothing from it.
DROP TABLE pay_rest_0;
CREATE TABLE pay_even PARTITION OF pay_rest FOR VALUES WITH (MODULUS 2, REMAINDER 0);
CREATE TABLE pay_odd PARTITION OF pay_rest FOR VALUES WITH (MODULUS 2, REMAINDER 1);
SELECT shown('pay_rest'), shown('pay_even'), shown('pay_odd');

-- Bounds mean the same under any settings.
CREATE TABLE visit (day date, team text DEFAULT '', cents int) PARTITION BY RANGE (day) USING relata;
CREATE TABLE visit_early PARTITION OF visit FOR VALUES FROM (MINVALUE) TO ('2020-02-01');
CREATE TABLE visit_rest PARTITION OF visit DEFAULT;
INSERT INTO visit (day, cents) VALUES ('2020-01-20', 1), ('2020-02-01', 2), (NULL, 3);
SET DateStyle = 'SQL, DMY';
DROP TABLE visit_early;
RESET DateStyle;
DELETE FROM visit;
SELECT shown('visit_rest');
SELECT kind, detail FROM relata.event_log WHERE table_name = 'public.visit_early';
SELECT action, detail FROM relata.audit(object_type => 'visit') WHERE action <> 'write';

-- Release 1.0 recorded a detach without its bounds.
DELETE FROM relata.event_log WHERE table_name = 'public.visit_early';
INSERT INTO visit (day, cents) VALUES ('2020-03-01', 4);
UPDATE visit SET cents = 5;
CREATE VIEW lent AS TABLE visit_rest;
GRANT SELECT ON visit_rest, lent TO regress_share_guest;
SET ROLE regress_share_guest;
SELECT shown('visit_rest'), shown('lent');
RESET ROLE;

-- Of an attach, it recorded only the name.
DELETE FROM relata.event_log WHERE table_name = 'public.pay_yard';
ALTER TABLE pay_garden RENAME TO pay_yard;
GRANT SELECT ON pay_yard TO regress_share_guest;
SET ROLE regress_share_guest;
SELECT shown('pay_yard');
RESET ROLE;
SELECT shown('pay_yard');
DROP OWNED BY regress_share_guest;
DROP ROLE regress_share_guest;
