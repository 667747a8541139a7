-- The planner hook replaces every call that is in its place.
CREATE FUNCTION relata.portion(from_time timestamptz, to_time timestamptz) RETURNS boolean
AS 'MODULE_PATHNAME', 'relata_portion' LANGUAGE c STABLE;
COMMENT ON FUNCTION relata.portion
IS 'in the WHERE of an UPDATE or DELETE: write only this part of valid time';

CREATE FUNCTION relata_internal.require_portion(from_time timestamptz, to_time timestamptz)
RETURNS boolean
AS 'MODULE_PATHNAME', 'relata_require_portion' LANGUAGE c STABLE STRICT;
COMMENT ON FUNCTION relata_internal.require_portion IS 'internal: called by plans';

CREATE FUNCTION relata_internal.insert_ended(target regclass, ended record) RETURNS bigint
AS 'MODULE_PATHNAME', 'relata_insert_ended' LANGUAGE c STRICT;
COMMENT ON FUNCTION relata_internal.insert_ended IS 'internal: called by relata.materialize()';

CREATE FUNCTION relata_internal.copy_periods(
    target regclass, copy jsonb, events jsonb[], are_moves boolean) RETURNS void
AS 'MODULE_PATHNAME', 'relata_copy_periods' LANGUAGE c STRICT;
COMMENT ON FUNCTION relata_internal.copy_periods IS 'internal: called by relata.materialize()';
