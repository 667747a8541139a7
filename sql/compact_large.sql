-- A large value that many versions share is stored once in a segment, and is not copied for each on the way.
SET client_min_messages = warning;
SET debug_discard_caches = 0; -- too slow for these loops
SET synchronous_commit = off;
\pset format unaligned
\pset tuples_only

-- Each of these takes about 100 kB, compressed or not.
CREATE TABLE scan AS SELECT k, string_agg(sha256((k || '.' || n)::bytea), '') AS image FROM generate_series(0, 2) k, generate_series(1, 3200) n GROUP BY k;
CREATE TABLE document (id int PRIMARY KEY, image bytea, body jsonb, reads int) USING relata;
CREATE VIEW stored AS
SELECT column_name, count(*) AS segments, round(sum(bytes) / 1e5) AS size FROM relata.segment_columns('document') WHERE column_name = 'image' GROUP BY 1;
CREATE VIEW contents AS
SELECT count(*), md5(string_agg(format('%s %s %s %s', id, reads, md5(image), md5(body::text)), ',' ORDER BY id, reads)) FROM document;

-- One row goes back and forth between two images, and another has one of those too.
INSERT INTO document SELECT id, image, to_jsonb(encode(substr(image, 1, 10000), 'hex')), 0 FROM scan, generate_series(1, 2) id WHERE k = 0;
DO $$ BEGIN
    FOR n IN 1 .. 40 LOOP
        UPDATE document SET reads = n, image = (SELECT image FROM scan WHERE k = n % 2) WHERE id = 1;
        UPDATE document SET reads = n WHERE id = 2;
        COMMIT;
    END LOOP;
END $$;
SELECT md5 FROM contents \gset
SELECT relata.wait_stable() IS NOT NULL;
SELECT relata.compact('document');
TABLE stored;
SELECT count, md5 = :'md5' FROM contents;

-- The next compaction sorts those versions again.  Spelled out, they would need 10 MB of temporary files.
UPDATE document SET reads = 41;
UPDATE document SET reads = 42, image = (SELECT image FROM scan WHERE k = 2);
SELECT md5 FROM contents \gset
SELECT relata.wait_stable() IS NOT NULL;
SET maintenance_work_mem = '16MB';
SET temp_file_limit = 0;
SELECT relata.compact('document');
RESET temp_file_limit;
TABLE stored;
SELECT count, md5 = :'md5' FROM contents;

-- So is it when an erasure writes the segment again.
SELECT md5(string_agg(md5(image) || body, '' ORDER BY reads)) FROM document WHERE id = 1 \gset
SELECT relata.forget('document', '{"id": 2}', reason => 'request 1') IS NOT NULL;
TABLE stored;
SELECT md5(string_agg(md5(image) || body, '' ORDER BY reads)) = :'md5' FROM document;
SELECT count(*) FROM relata.verify();
