CREATE ACCESS METHOD relata_adopted TYPE TABLE HANDLER relata_internal.table_handler;

CREATE FUNCTION relata.draft(
    "table" regclass, use_columns boolean DEFAULT false, valid_from timestamptz DEFAULT NULL,
    reads text DEFAULT 'current', columns boolean DEFAULT false, period text[] DEFAULT '{}',
    exclude_columns text[] DEFAULT '{}')
RETURNS void AS 'MODULE_PATHNAME', 'relata_adopt' LANGUAGE c;
CALL relata.redefine_function('relata.adopt', 'relata.draft');

CREATE FUNCTION relata.draft(
    "table" regclass, reads text DEFAULT NULL, retention interval DEFAULT NULL,
    skip_unchanged boolean DEFAULT NULL, require_purpose boolean DEFAULT NULL,
    expire_deleted boolean DEFAULT NULL, keep_forever boolean DEFAULT NULL,
    columns boolean DEFAULT NULL, period text[] DEFAULT NULL, exclude_columns text[] DEFAULT NULL)
RETURNS void AS 'MODULE_PATHNAME', 'relata_configure' LANGUAGE c;
CALL relata.redefine_function('relata.configure', 'relata.draft');

CREATE FUNCTION relata.draft(
    schema regnamespace, use_columns boolean DEFAULT false, reads text DEFAULT 'current',
    new_tables boolean DEFAULT true, columns boolean DEFAULT false, skip text[] DEFAULT '{}')
RETURNS integer AS 'MODULE_PATHNAME', 'relata_adopt_schema' LANGUAGE c;
CALL relata.redefine_function('relata.adopt_schema', 'relata.draft');
