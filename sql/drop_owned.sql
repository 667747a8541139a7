-- Whichever statement takes a table keeps its history, and the owner can then be dropped.
SET client_min_messages = error;
CREATE ROLE regress_leaver;
CREATE ROLE regress_successor;
CREATE SCHEMA shop AUTHORIZATION regress_leaver;
GRANT CREATE ON SCHEMA public TO regress_leaver;
CREATE VIEW kept AS
SELECT table_name, CASE WHEN r.rolsuper THEN 'a superuser' ELSE r.rolname END AS owner, (SELECT count(*) FROM relata.versions(history)) AS versions
FROM relata.retired_tables JOIN pg_roles r ON r.oid = owner ORDER BY 1;
CREATE FUNCTION shared_code(int) RETURNS int LANGUAGE sql IMMUTABLE RETURN $1;

SET ROLE regress_leaver;
CREATE TYPE shop.state AS ENUM ('open', 'paid');
CREATE TABLE shop.bill (id int PRIMARY KEY, state shop.state) USING relata;
INSERT INTO shop.bill VALUES (1, 'open');
UPDATE shop.bill SET state = 'paid';
SELECT relata.wait_stable() \gset
SELECT relata.compact('shop.bill') \gset
CREATE TABLE gone (id int) USING relata;
INSERT INTO gone VALUES (1);
DROP TABLE gone;
CREATE STATISTICS own_code ON (shared_code(id)) FROM relata_history.gone_history;
CREATE TABLE never_used (id int) USING relata;
RESET ROLE;
SELECT relata.hold('audit', 'shop.bill') \gset
ALTER STATISTICS own_code OWNER TO regress_successor;
-- Another's table in the role's schema, and the role's partition of another's table.
CREATE TABLE shop.guest (id int) USING relata;
INSERT INTO shop.guest VALUES (1);
CREATE TABLE sale (id int) PARTITION BY LIST (id) USING relata;
CREATE TABLE sale_1 PARTITION OF sale FOR VALUES IN (1);
CREATE SCHEMA archive;
CREATE TABLE archive.sale_2 PARTITION OF sale FOR VALUES IN (2);
INSERT INTO sale VALUES (1), (2);
ALTER TABLE sale_1 OWNER TO regress_leaver;

SET ROLE regress_successor;
\set VERBOSITY sqlstate
DROP OWNED BY regress_leaver;
SET ROLE regress_leaver;
DROP OWNED BY CURRENT_USER;
\set VERBOSITY default
DROP OWNED BY CURRENT_USER CASCADE;
RESET ROLE;
DROP OWNED BY regress_leaver;
DROP ROLE regress_leaver;
TABLE kept;
-- The new owner runs none of the old one's code.
SELECT count(*) FROM pg_statistic_ext;
SELECT relata.purge('shop.bill');

DROP SCHEMA archive CASCADE;
SELECT id, count(*) FILTER (WHERE system_to = 'infinity' AND relata.is_live(t)) AS live, count(*) FROM sale t WHERE relata.all_versions(t) GROUP BY 1 ORDER BY 1;

-- REASSIGN OWNED takes history and segments along.
CREATE TABLE moved (id int) USING relata;
INSERT INTO moved VALUES (1);
UPDATE moved SET id = 2;
SELECT relata.wait_stable() \gset
SELECT relata.compact('moved') \gset
ALTER TABLE moved OWNER TO regress_successor;
REASSIGN OWNED BY regress_successor TO CURRENT_USER;
DROP ROLE regress_successor;
SELECT count(*) FROM moved;

-- A table of another extension.
BEGIN;
CREATE EXTENSION tcn;
ALTER EXTENSION tcn ADD TABLE moved;
DROP EXTENSION tcn;
SELECT * FROM kept WHERE table_name = 'public.moved';
ROLLBACK;

-- Named beside its table, history is purged, and the ledger stays whole.
DROP TABLE relata_history.moved_history, moved;
SELECT * FROM kept WHERE table_name = 'public.moved';
SELECT * FROM relata.verify(relata.checkpoint());
