-- A watch belongs to a role.  The view must let go of the column while it changes its type.
CREATE OR REPLACE VIEW relata.watches WITH (security_barrier) AS
SELECT NULL::regclass AS table_name, channel, NULL::text AS role FROM relata.watch_list;
ALTER TABLE relata.watch_list DROP CONSTRAINT watch_list_pkey;
ALTER TABLE relata.watch_list ALTER role TYPE relata.role_ref USING role::relata.role_ref;
CREATE INDEX watch_list_by_table ON relata.watch_list (table_id, channel);
ALTER TABLE relata.watch_list REPLICA IDENTITY FULL;
