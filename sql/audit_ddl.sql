-- The audit log says what each statement did to a table's definition and rights, and has no values.
CREATE ROLE regress_audit_owner;
CREATE ROLE regress_audit_guest;
CREATE TABLE claim (id int CONSTRAINT positive CHECK (id > 0), who name) PARTITION BY LIST (id) USING relata;
CREATE TABLE claim_rest PARTITION OF claim DEFAULT;
CREATE TABLE plain (id int);
CREATE FUNCTION is_open() RETURNS boolean RETURN true;
ALTER TABLE claim ENABLE ROW LEVEL SECURITY \; ALTER TABLE claim /* hidden */ DISABLE ROW LEVEL SECURITY;
ALTER TABLE claim ADD note text DEFAULT 'hidden' CHECK (note <> $$hidden too$$);
ALTER TABLE claim RENAME CONSTRAINT positive TO counted;
SELECT relata.set_encoding('claim', 'note', 'dictionary');
GRANT SELECT (who) ON claim, claim TO regress_audit_guest;
GRANT SELECT ON ALL TABLES IN SCHEMA public TO regress_audit_guest;
REVOKE SELECT ON claim_rest FROM regress_audit_guest;
CREATE POLICY own ON claim TO regress_audit_guest, regress_audit_owner USING (who = 'hidden');
ALTER POLICY own ON claim USING (true);
ALTER POLICY own ON claim RENAME TO everyone;
CREATE POLICY hours ON claim AS RESTRICTIVE USING (is_open());
DROP FUNCTION is_open CASCADE;
DO 'BEGIN ALTER TABLE claim OWNER TO regress_audit_owner; END';

-- What changes nothing, or is rolled back, leaves no entry.
REVOKE INSERT ON claim FROM regress_audit_guest;
SET ROLE regress_audit_guest;
GRANT SELECT ON claim TO PUBLIC;
RESET ROLE;
BEGIN;
GRANT ALL ON claim TO PUBLIC;
ROLLBACK;

DROP OWNED BY regress_audit_guest;
DROP POLICY everyone ON claim;
REASSIGN OWNED BY regress_audit_owner TO regress_audit_guest;
SELECT action, table_name, detail FROM relata.audit();
SET client_min_messages = warning;
DROP OWNED BY regress_audit_owner, regress_audit_guest;
DROP ROLE regress_audit_owner, regress_audit_guest;
