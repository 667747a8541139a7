-- A portion write fires the table's triggers for deleted rows too.
SET TimeZone = 'UTC';
SET DateStyle = 'ISO';
CREATE TABLE rate (sku text, cents int, note text, twice int GENERATED ALWAYS AS (cents * 2) STORED,
                   valid_from timestamptz, valid_to timestamptz, PRIMARY KEY (sku, valid_from)) USING relata;
CREATE VIEW believed AS
SELECT cents, twice, valid_from::date, valid_to::date FROM rate WHERE system_to = 'infinity' ORDER BY valid_from;
INSERT INTO rate (sku, cents, valid_from, valid_to) VALUES ('tea', 300, '2020-01-01', '2024-01-01');
DELETE FROM rate;

CREATE FUNCTION report() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    RAISE NOTICE '% % % at depth %: % to %, % pieces', TG_NAME, TG_WHEN, TG_OP, pg_trigger_depth(), OLD.cents, NEW.cents,
        (SELECT count(*) FROM rate WHERE relata.all_versions(rate) AND system_to = 'infinity');
    RETURN NULL;
END $$;
CREATE FUNCTION guard() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    IF TG_OP = 'DELETE' THEN RAISE 'the books are closed'; END IF;
    IF NEW.cents < 0 THEN RETURN NULL; END IF;
    IF NEW.note = 'longer' THEN NEW.valid_to := NEW.valid_to + interval '1 day'; END IF;
    IF NEW.note = 'rename' THEN NEW.sku := 'rum'; END IF;
    NEW.cents := NEW.cents + 1;
    RETURN NEW;
END $$;
CREATE FUNCTION total() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    RAISE NOTICE 'statement: % to %', (SELECT array_agg(cents) FROM was), (SELECT array_agg(cents) FROM "is");
    RETURN NULL;
END $$;
CREATE TRIGGER guard BEFORE UPDATE OR DELETE ON rate FOR EACH ROW EXECUTE FUNCTION guard();
CREATE TRIGGER any_row AFTER UPDATE OR DELETE ON rate FOR EACH ROW EXECUTE FUNCTION report();
CREATE TRIGGER dear AFTER UPDATE ON rate FOR EACH ROW WHEN (NEW.cents > 500) EXECUTE FUNCTION report();
CREATE TRIGGER noted AFTER UPDATE OF note ON rate FOR EACH ROW EXECUTE FUNCTION report();
CREATE TRIGGER total AFTER UPDATE ON rate REFERENCING OLD TABLE was NEW TABLE "is" EXECUTE FUNCTION total();

-- BEFORE triggers change or skip a portion, whether it is a row's first or not.
UPDATE rate SET cents = c FROM (VALUES (2020, -1), (2021, 400), (2022, -1), (2023, 600)) v (y, c)
WHERE relata.portion(make_date(y, 1, 1), make_date(y + 1, 1, 1));
TABLE believed;

-- They can refuse, and cannot make the row overlap another.
\set VERBOSITY terse
DELETE FROM rate WHERE relata.portion('2021-01-01', '2021-02-01');
UPDATE rate SET note = 'longer' WHERE relata.portion('2021-01-01', '2021-02-01');
UPDATE rate SET note = 'rename' WHERE relata.portion('2021-01-01', '2021-02-01');

ALTER TABLE rate DISABLE TRIGGER guard;
DELETE FROM rate WHERE relata.portion('2021-01-01', '2021-02-01');
TABLE believed;
