-- A dependency belongs to a role.  The view must let go of the column while it changes its type.
CREATE OR REPLACE VIEW relata.dependencies WITH (security_barrier) AS
SELECT NULL::regclass AS table_name, name, NULL::regclass AS dependent_table, blocking,
    NULL::text AS role
FROM relata.registered_dependencies;
ALTER TABLE relata.registered_dependencies ALTER role TYPE relata.role_ref
    USING role::relata.role_ref;
