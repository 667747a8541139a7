-- relata.revert() beside the triggers and deferred constraints of an ordinary application.
\set SHOW_CONTEXT never
\set mark 'SELECT relata.last_commit_time() AS'
CREATE FUNCTION try(VARIADIC commits timestamptz[])
RETURNS TABLE (table_name regclass, key jsonb, action text, conflict text)
LANGUAGE sql AS $$
    SELECT table_name, key, action, conflict FROM relata.revert(commits, on_conflict => 'skip')
    ORDER BY system_time DESC, table_name::text, key, action
$$;

-- A column that a trigger sets to the time of each write is in nobody's way.
CREATE FUNCTION touch() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    NEW.updated_at := now();
    RETURN NEW;
END $$;
CREATE TABLE customer (id serial PRIMARY KEY, name text, plan text, left_at timestamptz,
    updated_at timestamptz NOT NULL);
CREATE TRIGGER touch BEFORE INSERT OR UPDATE ON customer FOR EACH ROW EXECUTE FUNCTION touch();
SELECT relata.adopt('customer') \gset
INSERT INTO customer (name, plan) VALUES ('Ann', 'pro'), ('Bob', 'free'), ('Cy', 'free');
BEGIN;
UPDATE customer SET plan = NULL, left_at = now();
DELETE FROM customer WHERE id = 3;
COMMIT;
:mark bad \gset
UPDATE customer SET name = 'Anne' WHERE id = 1;
:mark good \gset
SELECT * FROM try(:'bad');
SELECT id, name, plan, left_at, updated_at > :'good' AS touched FROM customer ORDER BY id;
SELECT * FROM try(:'bad');
-- Several commits to one row, and a row that only comes back.
INSERT INTO customer (name) VALUES ('Di');
:mark inserted \gset
UPDATE customer SET plan = 'a' WHERE id = 4;
:mark first \gset
UPDATE customer SET plan = 'b' WHERE id = 4;
:mark second \gset
DELETE FROM customer;
SELECT * FROM try(:'inserted', :'first', :'second', relata.last_commit_time());
-- Another column of times is like any other, even if it has the present.
UPDATE customer SET left_at = now() WHERE id = 1;
:mark bad \gset
BEGIN;
UPDATE customer SET left_at = now() WHERE id = 1;
SELECT * FROM try(:'bad');
ROLLBACK;
-- It takes no privilege.
CREATE ROLE regress_revert_clerk;
GRANT SELECT, UPDATE (left_at) ON customer TO regress_revert_clerk;
SET ROLE regress_revert_clerk;
SELECT * FROM try(:'bad');
RESET ROLE;
DROP OWNED BY regress_revert_clerk;
DROP ROLE regress_revert_clerk;

-- Other ways to write that trigger, in a partition of a table with relata's columns.
CREATE TABLE post (id int PRIMARY KEY, a int, b int, utc timestamp(0), unless_given timestamptz,
    day date DEFAULT '2020-01-01') PARTITION BY RANGE (id) USING relata;
CREATE TABLE post_all PARTITION OF post DEFAULT;
CREATE FUNCTION touch_post() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    IF TG_NAME = 'if_changed' THEN
        NEW.utc := now() AT TIME ZONE 'UTC';
        NEW.day := current_date;
    ELSIF NEW.unless_given IS NOT DISTINCT FROM OLD.unless_given THEN
        NEW.unless_given := clock_timestamp();
    END IF;
    RETURN NEW;
END $$;
INSERT INTO post (id, a, b) VALUES (1, 1, 1);
CREATE TRIGGER if_changed BEFORE UPDATE ON post
    FOR EACH ROW WHEN (OLD.* IS DISTINCT FROM NEW.*) EXECUTE FUNCTION touch_post();
CREATE TRIGGER of_some BEFORE UPDATE OF a, b ON post FOR EACH ROW EXECUTE FUNCTION touch_post();
UPDATE post SET a = 0;
:mark bad \gset
UPDATE post SET b = 2;
SELECT * FROM try(:'bad');
SELECT a, b FROM post WHERE system_to = 'infinity';

-- A time that a trigger sets only on some writes would be lost.
CREATE TABLE parcel (id int PRIMARY KEY, state text, created_at timestamptz, sent_at timestamptz);
CREATE FUNCTION keep_times() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    NEW.created_at := coalesce(OLD.created_at, now());
    IF NEW.state = 'sent' AND OLD.state <> 'sent' THEN
        NEW.sent_at := now();
    END IF;
    RETURN NEW;
END $$;
CREATE TRIGGER keep_times BEFORE INSERT OR UPDATE ON parcel
    FOR EACH ROW EXECUTE FUNCTION keep_times();
SELECT relata.adopt('parcel') \gset
INSERT INTO parcel VALUES (1, 'sent', NULL, '2024-01-01'), (2, 'new', NULL, NULL);
BEGIN;
UPDATE parcel SET state = 'lost', sent_at = NULL WHERE id = 1;
DELETE FROM parcel WHERE id = 2;
COMMIT;
SELECT * FROM try(relata.last_commit_time());

-- A parent's code runs as its owner, and its policies hide no stranger that has taken a key.
CREATE ROLE regress_revert_owner;
CREATE ROLE regress_revert_user;
CREATE FUNCTION only_as_owner() RETURNS int IMMUTABLE LANGUAGE plpgsql AS $$
BEGIN
    ASSERT current_user <> 'regress_revert_user';
    RETURN 0;
END $$;
CREATE TABLE team (zone text COLLATE "C", id bigint, PRIMARY KEY (zone, id));
CREATE STATISTICS planned ON (id + only_as_owner()) FROM team;
CREATE TABLE player (id int PRIMARY KEY, team int, zone varchar COLLATE "POSIX",
    FOREIGN KEY (zone, team) REFERENCES team);
SELECT relata.adopt('team') AS team, relata.adopt('player') AS player \gset
ALTER TABLE team OWNER TO regress_revert_owner, ENABLE ROW LEVEL SECURITY;
GRANT ALL ON team, player TO regress_revert_user;
INSERT INTO team VALUES ('a', 1), ('a', 2);
INSERT INTO player VALUES (1, 1, 'a'), (2, 2, 'a'), (3, NULL, 'a');
ANALYZE team;
DELETE FROM player;
:mark bad \gset
DELETE FROM team WHERE id = 2;
INSERT INTO team VALUES ('a', 2);
SET ROLE regress_revert_user;
SELECT * FROM try(:'bad');
RESET ROLE;
REASSIGN OWNED BY regress_revert_owner TO CURRENT_USER;
DROP OWNED BY regress_revert_user;
DROP ROLE regress_revert_owner, regress_revert_user;

-- What the transaction has itself put off is no conflict of the commit's.
CREATE TABLE note (customer int REFERENCES customer DEFERRABLE INITIALLY DEFERRED);
UPDATE customer SET plan = 'none' WHERE id = 1;
:mark bad \gset
BEGIN;
INSERT INTO note VALUES (99);
SELECT * FROM try(:'bad');
ROLLBACK;

-- Being cancelled is no conflict either, in the writes or in the trial of a trigger.
CREATE FUNCTION cancel() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    PERFORM pg_cancel_backend(pg_backend_pid()), pg_sleep(60);
END $$;
CREATE TRIGGER cancel AFTER UPDATE ON customer FOR EACH ROW EXECUTE FUNCTION cancel();
SELECT * FROM try(:'bad');
DROP TRIGGER cancel ON customer;
UPDATE customer SET name = 'Ann' WHERE id = 1;
CREATE TRIGGER cancel BEFORE UPDATE ON customer FOR EACH ROW EXECUTE FUNCTION cancel();
SELECT * FROM relata.revert(ARRAY[:'bad']::timestamptz[], dry_run => true);
DROP TRIGGER cancel ON customer;
SELECT * FROM try(:'bad');

SELECT relata.wait_stable() \gset
SELECT * FROM relata.verify();
