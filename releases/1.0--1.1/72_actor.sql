-- Reads and provenance records name the application's user and request.
ALTER TABLE relata.read_log ADD actor text, ADD context text;
ALTER TABLE relata.read_log ALTER actor SET STATISTICS 0, ALTER context SET STATISTICS 0;

CREATE FUNCTION relata.draft(provenance bytea)
RETURNS TABLE (
    number bigint, erased boolean, confidence double precision, role text, login text, source text,
    method text, reason text, purpose text, actor text, context jsonb)
AS 'MODULE_PATHNAME', 'relata_commit_records' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE ROWS 1;
CALL relata.redefine_function('relata.commit_records', 'relata.draft');

CREATE FUNCTION relata.draft(ref text)
RETURNS TABLE (
    depth bigint, ref text, available boolean, table_name text, row_id bigint, source text,
    method text, confidence double precision, recorded_at timestamptz, derived_from text, role text,
    purpose text, reason text, ended jsonb, actor text, context jsonb)
LANGUAGE sql STABLE STRICT ROWS 10
BEGIN ATOMIC
    SELECT 0::bigint, '', false, '', 0::bigint, '', '', 0::float8, NULL::timestamptz, '', '', '',
        '', NULL::jsonb, '', NULL::jsonb;
END;
CALL relata.redefine_function('relata.lineage', 'relata.draft');
