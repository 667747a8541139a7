-- A dependency belongs to a role.  The view must let go of the column while it changes its type.
CREATE OR REPLACE VIEW relata.dependencies WITH (security_barrier) AS
SELECT NULL::regclass AS table_name, name, NULL::regclass AS dependent_table, blocking, NULL::text AS role
FROM relata.registered_dependencies;
ALTER TABLE relata.registered_dependencies ALTER role TYPE relata.role_ref USING role::relata.role_ref;

CREATE OR REPLACE VIEW relata.dependencies WITH (security_barrier) AS
SELECT t.table_name, d.name, dependent.table_name AS dependent_table, d.blocking, d.role::text AS role
FROM relata.registered_dependencies d
JOIN relata.tables t USING (table_id)
LEFT JOIN relata.tables dependent ON dependent.table_id = d.dependent_table_id
WHERE (d.dependent_table_id IS NULL OR dependent.table_id IS NOT NULL)
    AND EXISTS (SELECT FROM relata.known_tables k WHERE k.table_id IN (d.table_id, d.dependent_table_id));
