-- Every table of the extension is in the list that removers walk: src/feature/removal/holders.c.
CREATE FUNCTION holder_tables() RETURNS SETOF text
AS '$libdir/relata', 'relata_holder_tables' LANGUAGE c;

SELECT relname AS not_listed, listed AS not_a_table
FROM (SELECT relname::text FROM pg_class
      WHERE relnamespace = 'relata'::regnamespace AND relkind IN ('r', 'p', 'm')) tables
FULL JOIN holder_tables() listed ON listed = relname
WHERE relname IS NULL OR listed IS NULL
ORDER BY 1, 2;

-- Purge and retention walk the list too.
CREATE TABLE visit (id int, place text) USING relata WITH (autovacuum_enabled = off);
CREATE FUNCTION samples(pattern text) RETURNS bigint LANGUAGE sql AS $$
    SELECT count(*) FROM pg_stats s WHERE tablename LIKE 'visit%' AND s::text ~ pattern $$;
INSERT INTO visit VALUES (1, 'early'), (2, 'early');
SELECT relata.configure('visit', retention => '10 years') \gset
ANALYZE visit;
SELECT clock_timestamp() AS before \gset
UPDATE visit SET place = 'late';
ANALYZE relata_history.visit_history;
SELECT relata.wait_stable() \gset
SELECT relata.submit_job('SELECT place FROM visit') AS present,
    relata.submit_job('SELECT place FROM visit', system_time => :'before') AS past,
    relata.submit_job('SELECT place FROM visit v WHERE relata.all_versions(v)') AS every \gset
SELECT relata.wait_job(:present) AS a, relata.wait_job(:past) AS b, relata.wait_job(:every) AS c \gset
SELECT samples('early');
SELECT relata.configure('visit', retention => '1 microsecond') \gset
SELECT relata.expire('visit') \gset
SELECT samples('early'), samples('late'), string_agg(state, ' ' ORDER BY id) FROM relata.job_log;
SELECT relata.purge('visit');
SELECT samples('late'), string_agg(state, ' ' ORDER BY id) FROM relata.job_log;
