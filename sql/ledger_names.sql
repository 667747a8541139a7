-- A value that points to an object is sealed with the name that the object had at its commit.
\pset format unaligned
\pset tuples_only
CREATE ROLE "regress_names a";
CREATE SCHEMA shop;
CREATE TABLE shop.orders (id int);
CREATE TABLE shop.returns (id int);
CREATE TYPE shop.size AS ENUM ('small');
CREATE FUNCTION shop.fits(shop.size) RETURNS bool RETURN true;
CREATE DOMAIN target AS regclass;
CREATE TYPE step AS (note text, tables target[], who regrole);
CREATE TABLE job (
    id int PRIMARY KEY, target target, kind regtype, proc regproc, call regprocedure, place regnamespace,
    rights aclitem[], step step) USING relata;
INSERT INTO job VALUES (
    1, 'shop.orders', 'shop.size', 'shop.fits', 'shop.fits(shop.size)', 'shop',
    ARRAY[makeaclitem('"regress_names a"'::regrole, '"regress_names a"'::regrole, 'SELECT', true)],
    ROW('a "b"', '{shop.orders,NULL,shop.returns}', '"regress_names a"'));
INSERT INTO job (id, target) VALUES (2, 'shop.returns');
UPDATE job SET id = 3 WHERE id = 1;

-- By a default, a change of type that rewrites nothing, adoption, and a savepoint.
CREATE TABLE shop.a (); CREATE TABLE shop.b (); CREATE TABLE shop.c (); CREATE TABLE shop.d ();
ALTER TABLE job ADD source regclass DEFAULT 'shop.a';
ALTER TABLE job ALTER source DROP DEFAULT;
CREATE TABLE numbered (object oid) USING relata;
INSERT INTO numbered VALUES ('shop.b'::regclass);
ALTER TABLE numbered ALTER object TYPE regclass;
CREATE TABLE adopted AS SELECT 'shop.c'::regclass AS object;
SELECT relata.adopt('adopted');
BEGIN;
SAVEPOINT s;
INSERT INTO adopted VALUES ('shop.d');
ROLLBACK TO s;
INSERT INTO adopted VALUES ('shop.d');
COMMIT;

-- This checkpoint stores nothing, so its commits are sealed again after the renaming.
BEGIN READ ONLY;
SELECT relata.checkpoint() AS saved \gset
COMMIT;
ALTER TABLE shop.orders RENAME TO old_orders;
ALTER TYPE shop.size RENAME TO measure;
ALTER SCHEMA shop RENAME TO store;
ALTER ROLE "regress_names a" RENAME TO regress_names_b;
SELECT * FROM relata.verify(:'saved');

-- A proof has the name of its day.
INSERT INTO job (id, target) VALUES (4, 'store.old_orders');
CREATE FUNCTION proven(ref text) RETURNS text
RETURN encode(decode(substring(relata.prove(ref) FROM 'entry (\S+)'), 'base64'), 'escape');
SELECT id, substring(proven(relata.provenance() -> 0 ->> 'ref') FROM 's\w+\.\w*orders') FROM ONLY job WHERE id > 2 ORDER BY id;

-- Pointing a value elsewhere is found.
CREATE FUNCTION tamper(statement text) RETURNS SETOF text LANGUAGE plpgsql AS $$
DECLARE
    method oid := relam FROM pg_class WHERE oid = 'job'::regclass;
BEGIN
    UPDATE pg_class SET relam = (SELECT oid FROM pg_am WHERE amname = 'heap') WHERE oid = 'job'::regclass;
    EXECUTE statement;
    UPDATE pg_class SET relam = method WHERE oid = 'job'::regclass;
    RETURN QUERY SELECT fault FROM relata.verify();
    RAISE SQLSTATE 'UNDO0';
EXCEPTION WHEN SQLSTATE 'UNDO0' THEN
END $$;
SELECT tamper($$UPDATE job SET target = 'store.old_orders' WHERE id = 2$$);
SELECT tamper($$UPDATE job SET step.who = current_user::regrole WHERE id = 3$$);
SELECT tamper($$UPDATE job SET source = 'store.b' WHERE id = 2$$);

-- History keeps a dropped column of a user's type as the text that was sealed.
ALTER TABLE job DROP step;
DROP TYPE step;
SELECT DISTINCT v ->> 'step' FROM relata.versions('job') v WHERE v ->> 'step' IS NOT NULL;
SELECT * FROM relata.verify(:'saved');

SET client_min_messages = warning;
DROP SCHEMA store CASCADE;
DROP ROLE regress_names_b;
SELECT * FROM relata.verify(:'saved');
SELECT count(*) FROM relata.forget('job', '{"id": 2}', reason => 'test');
SELECT * FROM relata.verify(:'saved');
