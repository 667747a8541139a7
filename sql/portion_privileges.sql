-- Portion writes under triggers, grants, row security and views.
SET TimeZone = 'UTC';
SET DateStyle = 'ISO';
CREATE TABLE rate (sku int, cents int, region text, valid_from timestamptz, valid_to timestamptz, PRIMARY KEY (sku, valid_from)) USING relata;
INSERT INTO rate SELECT sku, 10, CASE WHEN sku < 3 THEN 'north' ELSE 'south' END, '2020-01-01', '2021-01-01' FROM generate_series(1, 4) sku;
DELETE FROM rate WHERE sku IN (2, 4);

-- UPDATE or DELETE triggers fire for the row, and INSERT triggers for the pieces beside the portion.
CREATE FUNCTION tell() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    RAISE NOTICE '% % %: % to %', TG_WHEN, TG_OP, TG_LEVEL, (OLD.cents, OLD.valid_from::date, OLD.valid_to::date),
        (NEW.cents, NEW.valid_from::date, NEW.valid_to::date);
    RETURN CASE WHEN NEW.cents = 0 THEN NULL ELSE coalesce(NEW, OLD) END;
END $$;
CREATE FUNCTION count_added() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    RAISE NOTICE '% rows added', (SELECT count(*) FROM added);
    RETURN NULL;
END $$;
BEGIN;
CREATE TRIGGER before BEFORE INSERT OR UPDATE OR DELETE ON rate FOR EACH ROW EXECUTE FUNCTION tell();
CREATE TRIGGER after AFTER INSERT OR UPDATE OR DELETE ON rate FOR EACH ROW EXECUTE FUNCTION tell();
CREATE TRIGGER added AFTER INSERT ON rate REFERENCING NEW TABLE AS added EXECUTE FUNCTION count_added();
UPDATE rate SET cents = 11 WHERE sku IN (1, 2) AND relata.portion('2020-03-01', '2020-06-01');
DELETE FROM rate WHERE sku = 1 AND relata.portion('2020-12-01', NULL);

-- A row whose update a trigger prevents stays whole.
UPDATE rate SET cents = 0 WHERE sku = 3 AND relata.portion('2020-03-01', '2020-06-01');
SELECT cents, valid_from::date, valid_to::date FROM rate WHERE sku = 3;
ROLLBACK;

-- The rights are those of the statement as written: none on the period, and none to insert.
CREATE ROLE regress_portion_clerk;
GRANT SELECT (sku, cents), UPDATE (cents) ON rate TO regress_portion_clerk;
SET ROLE regress_portion_clerk;
UPDATE rate SET cents = 12 WHERE sku = 1 AND relata.portion('2020-03-01', '2020-06-01') RETURNING cents;
UPDATE rate SET region = 'west' WHERE sku = 1 AND relata.portion('2020-03-01', '2020-06-01');
UPDATE rate SET cents = 12 WHERE region = 'north' AND relata.portion('2020-03-01', '2020-06-01');
DELETE FROM rate WHERE relata.portion('2020-03-01', '2020-06-01');
RESET ROLE;
REVOKE ALL ON rate FROM regress_portion_clerk;
SET ROLE regress_portion_clerk;
UPDATE rate SET cents = 12 WHERE relata.portion('2020-03-01', '2020-06-01');
RESET ROLE;

-- Policies apply to live rows and ended ones alike.
GRANT SELECT, UPDATE, DELETE ON rate TO regress_portion_clerk;
ALTER TABLE rate ENABLE ROW LEVEL SECURITY;
CREATE POLICY north ON rate USING (region = 'north') WITH CHECK (cents < 100);
SET ROLE regress_portion_clerk;
UPDATE rate SET cents = 13 WHERE relata.portion('2020-07-01', '2020-08-01') RETURNING sku;
UPDATE rate SET cents = 100 WHERE sku = 1 AND relata.portion('2020-07-01', '2020-08-01');
UPDATE rate SET cents = 100 WHERE sku = 2 AND relata.portion('2020-07-01', '2020-08-01');
DELETE FROM rate WHERE relata.portion('2020-08-01', NULL) RETURNING sku;
RESET ROLE;

-- So do a view's condition and its check option.
CREATE VIEW cheap AS SELECT sku, cents FROM rate WHERE region = 'south' AND cents < 50 WITH CHECK OPTION;
GRANT SELECT, UPDATE ON cheap TO regress_portion_clerk;
REVOKE ALL ON rate FROM regress_portion_clerk;
SET ROLE regress_portion_clerk;
UPDATE cheap SET cents = 14 WHERE relata.portion(NULL, '2020-02-01') RETURNING sku;
UPDATE cheap SET cents = 50 WHERE sku = 4 AND relata.portion(NULL, '2020-02-01');
RESET ROLE;
SELECT sku, cents, valid_from::date, valid_to::date FROM rate WHERE system_to = 'infinity' ORDER BY 1, 3;

-- Like any write, it is refused in the past.
SET relata.valid_time = '2020-01-01';
UPDATE rate SET cents = 1 WHERE sku = 4 AND relata.portion(NULL, NULL);
RESET relata.valid_time;
DROP OWNED BY regress_portion_clerk;
DROP ROLE regress_portion_clerk;
