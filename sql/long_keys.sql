-- No value is too long for history's indexes.
\set VERBOSITY terse
CREATE FUNCTION noise(length int) RETURNS text LANGUAGE sql IMMUTABLE
RETURN (SELECT left(string_agg(md5(i::text), '' ORDER BY i), length) FROM generate_series(1, length / 32 + 1) i);
CREATE FUNCTION history_indexes(name) RETURNS SETOF text LANGUAGE sql AS $$
    SELECT regexp_replace(substring(indexdef FROM 'USING (.*)'), '\{.*\}| WITH \(.*\)', '')
    FROM pg_indexes WHERE tablename = $1 || '_history' AND indexdef ~ '\((url|tags)' ORDER BY 1
$$;

-- Whatever length of key an INSERT accepts, the row can be updated and deleted.
CREATE TABLE page (url text PRIMARY KEY, hits int) USING relata;
DO $$ BEGIN
    FOR length IN 2660..2700 LOOP
        BEGIN
            INSERT INTO page VALUES (noise(length), 0);
        EXCEPTION WHEN program_limit_exceeded THEN NULL;
        END;
    END LOOP;
END $$;
SELECT max(length(url)) FROM page;
INSERT INTO page VALUES (noise(2690), 0);
UPDATE page SET url = noise(2690) WHERE length(url) = 2660;
INSERT INTO page VALUES (repeat('compressible', 1000), 0);
UPDATE page SET hits = 1;
DELETE FROM page;

-- So can one that is there when the table is adopted, or gets its key.
CREATE TABLE link (url text PRIMARY KEY, hits int);
INSERT INTO link VALUES (noise(2690), 0), ('short', 0);
SELECT relata.adopt('link');
SELECT history_indexes('link');
UPDATE link SET hits = 1;
DELETE FROM link;
INSERT INTO link VALUES (noise(2690), 2), ('short', 2);
SELECT count(*) FROM link l WHERE relata.all_versions(l) AND url = noise(2690);

-- A past value does not stop CREATE INDEX, and is still found.
CREATE TABLE site (id int, url text, tags text[], valid_from timestamptz, valid_to timestamptz) USING relata;
INSERT INTO site VALUES (1, noise(3200), ARRAY[noise(3200)], '2020-01-01'), (2, noise(9000), '{}', '2020-01-01'), (3, 'gone', '{}', '2020-01-01');
UPDATE site SET url = 'short', tags = '{short}' WHERE id = 1;
DELETE FROM site WHERE id > 1;
CREATE INDEX CONCURRENTLY site_url ON site (url);
CREATE INDEX site_tags ON site USING gin (tags);
SELECT history_indexes('site');
SET enable_seqscan = off;
SELECT id FROM site WHERE url = noise(3200) AND tags @> ARRAY[noise(3200)];
RESET enable_seqscan;

-- Nor does a deleted row stop a timeline key, which still finds the other deleted rows.
ALTER TABLE site ADD UNIQUE (url, valid_from);
SELECT history_indexes('site');
INSERT INTO site VALUES (4, 'gone', '{}', '2021-01-01', '2022-01-01');
SELECT relata.is_live(s) FROM site s WHERE url = 'gone' AND relata.as_of(s, '2021-06-01');

-- A value in a segment must be able to come back.
DROP INDEX site_url, site_tags;
SELECT relata.compact('site') > 0 AS compacted;
CREATE INDEX site_url ON site (url);
CREATE INDEX site_tags ON site USING gin (tags);
SELECT relata.decompact('site') > 0 AS decompacted;
SELECT * FROM relata.verify();

-- A concurrent build cannot be undone, and still leaves nothing invalid behind.
DROP INDEX site_tags;
CREATE INDEX CONCURRENTLY site_tags ON site USING gin (tags);
SELECT indexrelid::regclass FROM pg_index WHERE NOT indisvalid;
SELECT history_indexes('site');

-- An operator class may refuse a past value for a reason of its own.
CREATE EXTENSION intarray;
CREATE TABLE shelf (tags int[]) USING relata;
INSERT INTO shelf VALUES ('{1, NULL}');
UPDATE shelf SET tags = '{1}';
CREATE INDEX shelf_tags ON shelf USING gist (tags);
DROP INDEX shelf_tags;
SELECT relata.wait_stable() \gset
SELECT relata.compact('shelf');
CREATE INDEX shelf_tags ON shelf USING gist (tags);
SELECT relata.decompact('shelf');
SELECT tags FROM shelf ORDER BY system_from;
