CREATE FUNCTION relata.draft(
    exhibit text, query text, at_system_time timestamptz DEFAULT NULL,
    keep_result boolean DEFAULT false, OUT seq integer, OUT seal text, OUT system_time timestamptz)
AS 'MODULE_PATHNAME', 'relata_exhibit_add' LANGUAGE c;
CALL relata.redefine_function('relata.exhibit_add', 'relata.draft');

CREATE FUNCTION relata.draft(exhibit text, checkpoint text DEFAULT NULL) RETURNS text
AS 'MODULE_PATHNAME', 'relata_exhibit_export' LANGUAGE c;
CALL relata.redefine_function('relata.exhibit_export', 'relata.draft');

ALTER TABLE relata.exhibit_links
    ADD owner relata.role_ref,
    ADD author relata.role_ref,
    ADD kept_versions boolean NOT NULL DEFAULT true,
    ADD keep_result boolean NOT NULL DEFAULT false,
    ADD kept_lines text,
    ADD kept_rows text,
    ADD replayed_seal text;
ALTER TABLE relata.exhibit_links
    ALTER kept_lines SET STATISTICS 0, ALTER kept_rows SET STATISTICS 0;
UPDATE relata.exhibit_links SET owner = role::relata.role_ref, author = role::relata.role_ref;
