CREATE TRIGGER remove_rows AFTER DELETE ON relata.stream_log
FOR EACH ROW EXECUTE FUNCTION relata_internal.stream_rows_remove();

CREATE TRIGGER roles_from_name BEFORE INSERT ON relata.exhibit_links
FOR EACH ROW WHEN (NEW.owner IS NULL) EXECUTE FUNCTION relata_internal.link_roles_from_name();
ALTER TABLE relata.exhibit_links ENABLE ALWAYS TRIGGER roles_from_name;

CREATE TRIGGER owner_from_role_name BEFORE INSERT ON relata.erasure_log
FOR EACH ROW WHEN (NEW.owner IS NULL) EXECUTE FUNCTION relata_internal.owner_from_role_name();
ALTER TABLE relata.erasure_log ENABLE ALWAYS TRIGGER owner_from_role_name;

CREATE TRIGGER owner_from_role_name BEFORE INSERT ON relata.held_rows
FOR EACH ROW WHEN (NEW.owner IS NULL) EXECUTE FUNCTION relata_internal.owner_from_role_name();
ALTER TABLE relata.held_rows ENABLE ALWAYS TRIGGER owner_from_role_name;

CREATE OR REPLACE TRIGGER follow_erasure AFTER INSERT ON relata.event_log
FOR EACH ROW WHEN (NEW.kind IN ('forget', 'forget_columns', 'purge', 'retention'))
EXECUTE FUNCTION relata_internal.follow_erasure();
ALTER TABLE relata.event_log ENABLE REPLICA TRIGGER follow_erasure;
