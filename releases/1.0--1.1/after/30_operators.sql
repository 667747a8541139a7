CREATE OPERATOR relata_internal.=?= (
    FUNCTION = relata_internal.always_equal, LEFTARG = bytea, RIGHTARG = bytea);
