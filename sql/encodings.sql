-- Encodings, the forms of mainframes, and collation descriptors.
\pset format unaligned
\pset tuples_only
CREATE DOMAIN code AS varchar(30);
CREATE TABLE sample (id int PRIMARY KEY, small smallint, big bigint, amount numeric, wild numeric, single real, double float8,
    label code, body text, day date, doc jsonb) USING relata;
SELECT setseed(0.75);
INSERT INTO sample SELECT i, random() * 65535 - 32768, (random() - 0.5) * 1e19, round(random()::numeric * 1000, i % 3), i / 7.0 * 1e30,
    random(), (random() - 0.5) * 10 ^ (i % 200 - 100), 'Code ' || i % 9, format('https://shop.example/item/%s?ref=%s', i * 7919, i % 13),
    date '2020-01-01' + i, jsonb_build_object('n', i)
FROM generate_series(1, 500) i;
INSERT INTO sample VALUES (0, -32768, -9223372036854775808, -0.010, 'NaN', 'NaN', '-0', U&'\20AC caf\00E9', '', 'infinity', 'null'),
    (-1, 32767, 9223372036854775807, 0, '-Infinity', 'Infinity', 5e-324, ' ', repeat(U&'\4E16', 999), '-infinity', '1.50');
INSERT INTO sample (id) VALUES (-2);
UPDATE sample SET id = id + 1000;
SELECT relata.wait_stable() IS NOT NULL;
SELECT relata.checkpoint() AS saved \gset
CREATE VIEW digest AS SELECT md5(string_agg(s::text, '' ORDER BY id)) FROM sample s;
CREATE TABLE before AS TABLE digest;

-- Each encoding on each column that it suits: segments use it, and give back every value.
CREATE FUNCTION try(wanted text, OUT columns text, OUT same boolean) LANGUAGE plpgsql AS $$
DECLARE
    name name;
BEGIN
    FOR name IN SELECT attname FROM pg_attribute WHERE attrelid = 'sample'::regclass AND attnum BETWEEN 1 AND 11 LOOP
        BEGIN
            PERFORM relata.set_encoding('sample', name, wanted);
        EXCEPTION WHEN datatype_mismatch THEN
            PERFORM relata.set_encoding('sample', name, CASE wanted WHEN 'plain' THEN 'auto' ELSE 'plain' END);
        END;
    END LOOP;
    PERFORM relata.decompact('sample');
    PERFORM relata.compact('sample');
    SELECT string_agg(column_name, ' ' ORDER BY attnum) INTO columns
    FROM relata.segment_columns('sample') JOIN pg_attribute ON attrelid = 'sample'::regclass AND attname = column_name
    WHERE encoding = wanted AND attnum <= 11;
    same := (TABLE digest) = (TABLE before);
END $$;
SET debug_discard_caches = 0; -- too slow for this loop
SELECT wanted, t.* FROM unnest('{plain,bitpacked,delta,rle,dictionary,fsst,comp3,zoned,comp,ibm_hfp,ebcdic,auto}'::text[]) wanted, try(wanted) t;
RESET debug_discard_caches;
SELECT column_name, encoding FROM relata.segment_columns('sample') WHERE column_name IN ('id', 'label') ORDER BY 1;
SELECT count(*) FROM relata.verify(:'saved');

-- Both kinds of descriptor enter the fingerprint.
CREATE TABLE tag (name text, n int) USING relata;
SELECT relata.set_encoding('tag', 'name', 'ebcdic');
SELECT relata.set_encoding('tag', 'name', "collation" => 'ebcdic_cp037');
SELECT relata.set_encoding('tag', 'name', 'ebcdic', 'ebcdic_cp037');
SELECT relata.set_encoding('tag', 'name', 'auto', 'none');
SELECT revision, min(revision) OVER (PARTITION BY fingerprint), columns -> 0 ->> 'encoding', columns -> 0 ->> 'collation'
FROM relata.schema_revisions WHERE table_name = 'tag'::regclass ORDER BY 1;
SELECT relata.set_encoding('tag', 'name', 'comp3');
SELECT relata.set_encoding('tag', 'n', NULL, 'ascii_ci');
SELECT relata.set_encoding('tag', 'n', 'zip');
SELECT relata.set_encoding('tag', 'name', NULL, 'klingon');
SELECT relata.set_encoding('tag', 'valid_from', 'rle');
CREATE ROLE regress_encoder;
SET ROLE regress_encoder;
SELECT relata.set_encoding('tag', 'n', 'rle');
RESET ROLE;
DROP ROLE regress_encoder;

CREATE TABLE word AS SELECT unnest(ARRAY['b', 'B2', 'a', 'A1', '1', U&'\00E9', U&'\20AC', 'Z', '', U&'\009Fa', U&'\4E16']) AS w;
SELECT c, string_agg(replace(w, U&'\009F', '<9F>'), ' ' ORDER BY relata.sort_key(w, c)) FROM word, unnest('{utf8_binary,ascii_ci,ebcdic_cp037}'::text[]) c GROUP BY 1 ORDER BY 1;
INSERT INTO word SELECT repeat('a', 3000) || w FROM word;
DO $$
BEGIN
    PERFORM relata.sort_key('', 'icu_root');
    ASSERT NOT EXISTS (SELECT FROM word a, word b WHERE a.w || b.w !~ U&'\009F'
        AND (relata.sort_key(a.w, 'icu_root') < relata.sort_key(b.w, 'icu_root')) <> (a.w < b.w COLLATE "und-x-icu"));
EXCEPTION WHEN feature_not_supported THEN
    ASSERT NOT EXISTS (SELECT FROM pg_collation WHERE collprovider = 'i' AND collname = 'und-x-icu');
END $$;

SELECT relata.to_comp3(-123.45, 7, 2), relata.to_comp3(12, 4, signed => false), relata.from_comp3('\x0012345d', 2), relata.from_comp3('\x0d');
SELECT relata.to_zoned(-123, 4), relata.to_zoned(1.5, 2, 1, false), relata.from_zoned('\xf0f1f2c3', 5);
SELECT relata.to_comp(-2, 4), relata.to_comp(1234.56, 9, 2), relata.from_comp('\xfffe'), relata.from_comp('\xffffffffffffffff', signed => false);
SELECT relata.to_ibm_hfp(-118.625, 4), relata.to_ibm_hfp(0.1, 4, round => true), relata.to_ibm_hfp(1), relata.from_ibm_hfp('\xc276a000');
SELECT relata.to_ebcdic(U&'Az 09[\00E9'), relata.from_ebcdic('\xc8859393965a');
SELECT relata.from_comp3(relata.to_comp3(1 - 1e63, 63)) = 1 - 1e63, relata.from_zoned(relata.to_zoned(1e-63, 1, 63), 63) = 1e-63;
\set VERBOSITY terse
SELECT relata.to_comp3(1000, 3);
SELECT relata.to_comp3(1.234, 9, 2);
SELECT relata.to_comp3('NaN', 9);
SELECT relata.to_comp3(1e100, 63);
SELECT relata.to_zoned(-1, 3, signed => false);
SELECT relata.to_comp(1, 19);
SELECT relata.from_comp3('\x1a2c');
SELECT relata.from_comp3('\x1234');
SELECT relata.from_zoned('\x3132');
SELECT relata.from_comp('');
SELECT relata.to_ibm_hfp(0.1, 4);
SELECT relata.to_ibm_hfp(1e76);
SELECT relata.from_ibm_hfp('\x41ffffffffffffff');
SELECT relata.to_ebcdic(U&'5 \20AC');
SELECT relata.from_ebcdic('\xc100');
