CREATE FUNCTION relata.draft(
    "table" regclass, source regclass, key text[] DEFAULT NULL, history regclass DEFAULT NULL,
    system_time timestamptz DEFAULT NULL, delete_missing boolean DEFAULT false)
RETURNS bigint AS 'MODULE_PATHNAME', 'relata_import' LANGUAGE c;
CALL relata.redefine_function('relata.import', 'relata.draft');

CREATE FUNCTION relata.draft(
    "table" regclass, source regclass, delete_missing boolean DEFAULT false, key name DEFAULT NULL,
    valid_from timestamptz DEFAULT NULL,
    OUT inserted bigint, OUT updated bigint, OUT deleted bigint)
AS 'MODULE_PATHNAME', 'relata_upsert' LANGUAGE c;
CALL relata.redefine_function('relata.upsert', 'relata.draft');

DROP FUNCTION relata_internal.import_keys, relata_internal.import_refuse,
    relata_internal.import_check_timeline,
    relata_internal.import_select, relata_internal.import_statement;
