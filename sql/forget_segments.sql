-- Erasure reaches segments, with their zone maps and bloom filters, also once the table is dropped.
CREATE TABLE guest (id int PRIMARY KEY, email text, visits int) USING relata;
CREATE INDEX ON guest (email);
INSERT INTO guest SELECT n, md5(n::text), 0 FROM generate_series(1, 500) n;
SET relata.source = 'note from zed@inn.test';
INSERT INTO guest VALUES (501, '5am@inn.test', 0), (502, 'zed@inn.test', 0), (503, 'yan@inn.test', 0);
RESET relata.source;
SELECT changed FROM relata.apply('zed came', $$UPDATE guest SET visits = 1 WHERE email = 'zed@inn.test'$$);
SELECT changed FROM relata.apply('another came', 'UPDATE guest SET visits = 1 WHERE id = 1');
UPDATE guest SET visits = 2;
SELECT relata.submit_job('SELECT email FROM guest') AS job \gset
SELECT relata.wait_job(:job);
SELECT relata.last_commit_time() AS before, relata.checkpoint() \gset
SELECT relata.compact('guest');
SET debug_discard_caches = 0; -- too slow for every table in the database
ANALYZE;
RESET debug_discard_caches;
SELECT segments_relation AS segments FROM relata_internal.segment_totals('relata_history.guest_history') \gset

-- What a search for an address makes of the one segment.
CREATE FUNCTION search(email text) RETURNS SETOF text LANGUAGE plpgsql AS $$
DECLARE
    line text;
BEGIN
    FOR line IN EXECUTE format('EXPLAIN (ANALYZE) SELECT * FROM guest WHERE email = %L', email) LOOP
        IF line ~ 'Segments.*: [1-9]' THEN
            RETURN NEXT trim(line);
        END IF;
    END LOOP;
END $$;
SELECT email, search(email) FROM unnest('{5am@inn.test, yan@inn.test, zed@inn.test}'::text[]) email;
SELECT FROM relata.forget('guest', '{"email": "zed@inn.test"}', 'request 1');
SELECT FROM relata.forget('guest', '{"id": 501}', 'request 2');
SELECT email, search(email) FROM unnest('{5am@inn.test, yan@inn.test, zed@inn.test}'::text[]) email;

-- No way of reading returns them.
SELECT path, count(*) FILTER (WHERE found ~ 'zed@|5am@') AS erased, count(*) FILTER (WHERE found ~ 'yan@') AS kept FROM (
    SELECT 'table', email FROM guest
    UNION ALL SELECT 'as of', email FROM guest g WHERE relata.as_of_system(g, :'before')
    UNION ALL SELECT 'versions', v::text FROM relata.versions('guest') v
    UNION ALL SELECT 'feed', event::text FROM relata.changes(relata.open_tail('guest', since => '-infinity'), max_events => 5000)
    UNION ALL SELECT 'provenance', email || relata.provenance() FROM guest
    UNION ALL SELECT 'audit', a::text FROM relata.audit() a
    UNION ALL SELECT 'statistics', s::text FROM pg_stats s
) reads (path, found) GROUP BY path ORDER BY path COLLATE "C";
SELECT state, query, (SELECT count(*) FROM relata.job_pages) AS pages FROM relata.jobs;
SELECT operation_id, digest IS NULL AS erased FROM relata.receipt_log ORDER BY 1;
SELECT fault, detail FROM relata.verify(:'checkpoint');

-- The segment is, byte for byte, one that never had them.
SELECT md5(header || data) AS bytes FROM :segments WHERE versions > 0 \gset
SELECT relata.decompact('guest');
SELECT relata.compact('guest');
SELECT md5(header || data) = :'bytes' AS same FROM :segments WHERE versions > 0;

DROP TABLE guest;
SELECT FROM relata.forget('relata_history.guest_history', '{"email": "yan@inn.test"}', 'request 3');
SELECT rows, versions, vacuum LIKE '%' || :'segments' || ',%' AS vacuums_segments FROM relata.erasures ORDER BY system_time;
SELECT count(DISTINCT v ->> 'id') AS ids, max(v ->> 'email') FROM relata.versions('relata_history.guest_history') v;
SELECT fault, detail FROM relata.verify(:'checkpoint');
