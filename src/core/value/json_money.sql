CREATE FUNCTION relata_internal.image_to_record(jsonb) RETURNS record
AS 'MODULE_PATHNAME', 'relata_image_to_record' LANGUAGE c STABLE STRICT
SET lc_monetary = 'C' SET IntervalStyle = postgres SET xmloption = content SET array_nulls = on;
COMMENT ON FUNCTION relata_internal.image_to_record
IS 'internal: jsonb_to_record() for an image of the change feed';
