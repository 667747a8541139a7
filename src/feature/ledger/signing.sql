CREATE FUNCTION relata.signing_keys() RETURNS TABLE (key text, active boolean)
AS 'MODULE_PATHNAME', 'relata_signing_keys' LANGUAGE c ROWS 2;
COMMENT ON FUNCTION relata.signing_keys
IS 'the public keys that check this server''s signatures, oldest first';

CREATE FUNCTION relata.rotate_signing_key() RETURNS text
AS 'MODULE_PATHNAME', 'relata_rotate_signing_key' LANGUAGE c;
COMMENT ON FUNCTION relata.rotate_signing_key
IS 'destroy the signing key, make another, and return its public key';
