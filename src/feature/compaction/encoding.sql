CREATE FUNCTION relata.set_encoding(
    "table" regclass, "column" name, encoding text DEFAULT NULL, "collation" text DEFAULT NULL)
RETURNS void AS 'MODULE_PATHNAME', 'relata_set_encoding' LANGUAGE c;
COMMENT ON FUNCTION relata.set_encoding
IS 'choose how segments store a column, and declare its sort order';

CREATE FUNCTION relata.sort_key(value text, "collation" text)
RETURNS bytea AS 'MODULE_PATHNAME', 'relata_sort_key' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE;
COMMENT ON FUNCTION relata.sort_key
IS 'bytes that sort as the value does under a collation descriptor';

CREATE FUNCTION relata.to_comp3(
    value numeric, digits integer, scale integer DEFAULT 0, signed boolean DEFAULT true)
RETURNS bytea AS 'MODULE_PATHNAME', 'relata_to_comp3' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE;
COMMENT ON FUNCTION relata.to_comp3 IS 'write a packed decimal field';

CREATE FUNCTION relata.from_comp3(field bytea, scale integer DEFAULT 0)
RETURNS numeric AS 'MODULE_PATHNAME', 'relata_from_comp3' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE;
COMMENT ON FUNCTION relata.from_comp3 IS 'read a packed decimal field';

CREATE FUNCTION relata.to_zoned(
    value numeric, digits integer, scale integer DEFAULT 0, signed boolean DEFAULT true)
RETURNS bytea AS 'MODULE_PATHNAME', 'relata_to_zoned' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE;
COMMENT ON FUNCTION relata.to_zoned IS 'write a zoned decimal field';

CREATE FUNCTION relata.from_zoned(field bytea, scale integer DEFAULT 0)
RETURNS numeric AS 'MODULE_PATHNAME', 'relata_from_zoned' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE;
COMMENT ON FUNCTION relata.from_zoned IS 'read a zoned decimal field';

CREATE FUNCTION relata.to_comp(
    value numeric, digits integer, scale integer DEFAULT 0, signed boolean DEFAULT true)
RETURNS bytea AS 'MODULE_PATHNAME', 'relata_to_comp' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE;
COMMENT ON FUNCTION relata.to_comp IS 'write a big-endian binary field';

CREATE FUNCTION relata.from_comp(field bytea, scale integer DEFAULT 0, signed boolean DEFAULT true)
RETURNS numeric AS 'MODULE_PATHNAME', 'relata_from_comp' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE;
COMMENT ON FUNCTION relata.from_comp IS 'read a big-endian binary field';

CREATE FUNCTION relata.to_ibm_hfp(
    value double precision, size integer DEFAULT 8, round boolean DEFAULT false)
RETURNS bytea AS 'MODULE_PATHNAME', 'relata_to_ibm_hfp' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE;
COMMENT ON FUNCTION relata.to_ibm_hfp IS 'write an IBM hexadecimal floating-point field';

CREATE FUNCTION relata.from_ibm_hfp(field bytea, round boolean DEFAULT false)
RETURNS double precision AS 'MODULE_PATHNAME', 'relata_from_ibm_hfp'
LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE;
COMMENT ON FUNCTION relata.from_ibm_hfp IS 'read an IBM hexadecimal floating-point field';

CREATE FUNCTION relata.to_ebcdic(value text)
RETURNS bytea AS 'MODULE_PATHNAME', 'relata_to_ebcdic' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE;
COMMENT ON FUNCTION relata.to_ebcdic IS 'write text in EBCDIC code page 037';

CREATE FUNCTION relata.from_ebcdic(field bytea)
RETURNS text AS 'MODULE_PATHNAME', 'relata_from_ebcdic' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE;
COMMENT ON FUNCTION relata.from_ebcdic IS 'read text in EBCDIC code page 037';
