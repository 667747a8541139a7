REVOKE ALL ON FUNCTION relata_internal.owner_from_role_name FROM PUBLIC;
REVOKE ALL ON FUNCTION relata_internal.stream_rows_remove FROM PUBLIC;
GRANT UPDATE (owner, source, columns) ON relata.streams TO PUBLIC;
REVOKE ALL ON FUNCTION relata_internal.link_roles_from_name FROM PUBLIC;
REVOKE EXECUTE ON FUNCTION relata.forget_columns FROM PUBLIC;
REVOKE ALL ON FUNCTION relata_internal.published_companion FROM PUBLIC;
GRANT SELECT ON relata.progress TO PUBLIC;
REVOKE ALL ON FUNCTION relata.verify_heapam FROM PUBLIC;
GRANT CREATE ON SCHEMA relata_history TO pg_database_owner;
