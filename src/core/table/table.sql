CREATE FUNCTION relata_internal.table_handler(internal) RETURNS table_am_handler
AS 'MODULE_PATHNAME', 'relata_table_handler' LANGUAGE c;

CREATE ACCESS METHOD relata TYPE TABLE HANDLER relata_internal.table_handler;
COMMENT ON ACCESS METHOD relata IS 'bi-temporal table';

-- It has a name of its own so that a dump's CREATE TABLE adds no columns.
CREATE ACCESS METHOD relata_adopted TYPE TABLE HANDLER relata_internal.table_handler;
COMMENT ON ACCESS METHOD relata_adopted IS 'bi-temporal table that has only its own columns';

CREATE ACCESS METHOD relata_history TYPE TABLE HANDLER relata_internal.table_handler;
COMMENT ON ACCESS METHOD relata_history IS 'history of a bi-temporal table';

CREATE FUNCTION relata.is_live(version record) RETURNS boolean
AS 'MODULE_PATHNAME', 'relata_is_live' LANGUAGE c STABLE STRICT PARALLEL SAFE;
COMMENT ON FUNCTION relata.is_live
IS 'false for the successor that DELETE leaves, true for other versions';

CREATE FUNCTION relata.is_imported(tag bytea) RETURNS boolean
AS 'MODULE_PATHNAME', 'relata_tag_is_imported' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE;
COMMENT ON FUNCTION relata.is_imported
IS 'given the _relata column: did this version bring its own system time?';

CREATE FUNCTION relata_internal.derivation(table_id bigint, row_id bigint, system_from timestamptz)
RETURNS bytea
AS 'MODULE_PATHNAME', 'relata_derivation' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE;
COMMENT ON FUNCTION relata_internal.derivation IS 'internal: called by plans';

CREATE FUNCTION relata_internal.give_origin(table_id bigint, derivation bytea, updates boolean)
RETURNS boolean AS 'MODULE_PATHNAME', 'relata_give_origin' LANGUAGE c;
COMMENT ON FUNCTION relata_internal.give_origin IS 'internal: called by plans';

CREATE FUNCTION relata_internal.fit_time(timestamptz, "precision" integer) RETURNS timestamptz
AS 'MODULE_PATHNAME', 'relata_fit_time' LANGUAGE c STABLE STRICT PARALLEL SAFE;
COMMENT ON FUNCTION relata_internal.fit_time IS 'internal: called by plans';

-- Not VOLATILE, which would keep COPY from storing its rows in batches.
CREATE FUNCTION relata_internal.copy_row() RETURNS boolean
AS 'MODULE_PATHNAME', 'relata_copy_row' LANGUAGE c STABLE;
COMMENT ON FUNCTION relata_internal.copy_row IS 'internal: called by COPY';
