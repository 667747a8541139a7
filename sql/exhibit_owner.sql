-- An exhibit belongs to a role, and gives that role no power over others' tables.
CREATE ROLE regress_exhibit_team;
CREATE ROLE regress_exhibit_member IN ROLE regress_exhibit_team;
CREATE ROLE regress_exhibit_other;
CREATE TABLE visit (place int) USING relata;
INSERT INTO visit VALUES (1);
GRANT SELECT ON visit TO PUBLIC;
SET ROLE regress_exhibit_team;
SELECT seq FROM relata.exhibit_add('report', $$PURPOSE 'inquiry' SELECT place FROM visit$$);
SET ROLE regress_exhibit_member;
SELECT seq FROM relata.exhibit_add('report', 'SELECT count(*) FROM visit');
SELECT seq, owner, role, purpose FROM relata.exhibits ORDER BY seq;

-- Another reader can replay it by name, but not list it, extend it or learn its query.
SET ROLE regress_exhibit_other;
SELECT count(*) FROM relata.exhibits;
SELECT relata.exhibit_add('report', 'SELECT 999');
SELECT * FROM relata.exhibit_result('report');
SELECT relata.exhibit_export('report') ~ 'inquiry|visit' AS tells;

-- The database's owner sees a link only if it may read all of the link's tables.
RESET ROLE;
SELECT current_database() AS database \gset
ALTER DATABASE :"database" OWNER TO regress_exhibit_other;
SET ROLE regress_exhibit_other;
SELECT count(query) FROM relata.exhibits;
RESET ROLE;
ALTER TABLE visit ENABLE ROW LEVEL SECURITY;
SET ROLE regress_exhibit_other;
SELECT count(*) FROM relata.exhibits;
RESET ROLE;
ALTER TABLE visit DISABLE ROW LEVEL SECURITY;
ALTER DATABASE :"database" OWNER TO CURRENT_USER;

-- It follows a rename, and does not pass to a new role of the same name.
ALTER ROLE regress_exhibit_team RENAME TO regress_exhibit_renamed;
CREATE ROLE regress_exhibit_team;
SELECT DISTINCT owner FROM relata.exhibits;
SET ROLE regress_exhibit_team;
SELECT count(*) FROM relata.exhibits;
SELECT relata.exhibit_add('report', 'SELECT 999');
RESET ROLE;
REASSIGN OWNED BY regress_exhibit_renamed TO regress_exhibit_other;
DROP ROLE regress_exhibit_renamed;
SET ROLE regress_exhibit_other;
SELECT seq FROM relata.exhibit_add('report', 'SELECT 1');

-- Retention waits for the table's owner and for those who may place holds, but for no mere reader.
RESET ROLE;
GRANT EXECUTE ON FUNCTION relata.hold TO regress_exhibit_team;
UPDATE visit SET place = 2;
SET ROLE regress_exhibit_team;
SELECT seq FROM relata.exhibit_add('counsel', 'SELECT place FROM visit');
RESET ROLE;
UPDATE visit SET place = 3;
SET ROLE regress_exhibit_member;
SELECT seq FROM relata.exhibit_add('hoard', 'SELECT place FROM visit WHERE relata.all_versions(visit)', keep_result => true);
SELECT seq FROM relata.exhibit_add('hoard', 'SELECT place FROM visit', keep_result => true);
RESET ROLE;
CREATE FUNCTION expired() RETURNS int[] LANGUAGE plpgsql AS $$
BEGIN
    PERFORM relata.wait_stable(), relata.expire('visit');
    RETURN ARRAY(SELECT place FROM visit WHERE relata.all_versions(visit) ORDER BY 1);
END $$;
SELECT relata.configure('visit', retention => '1 microsecond');
SELECT expired();
SELECT exhibit, seq, status, kept_rows
FROM relata.exhibit_links, LATERAL (SELECT status FROM relata.explain_replay(exhibit, seq)) r ORDER BY 1, 2;
REVOKE EXECUTE ON FUNCTION relata.hold FROM regress_exhibit_team;
SELECT expired();
SELECT fault, detail FROM relata.verify();
DROP ROLE regress_exhibit_team, regress_exhibit_member, regress_exhibit_other;
