-- Every way to read, for each kind of right.  The column that one reader lacks holds HIDDEN-COLUMN, and all
-- about the rows that another's policy hides says HIDDEN-ROW.  Versions are live, in history and in segments,
-- and the table is partitioned.
SET client_min_messages = warning;
CREATE ROLE regress_all LOGIN BYPASSRLS;
CREATE ROLE regress_none LOGIN BYPASSRLS;
CREATE ROLE regress_columns LOGIN BYPASSRLS;
CREATE ROLE regress_rows LOGIN;
CREATE TABLE doc (id int PRIMARY KEY, tenant text, title text, secret text, origin text, n int) PARTITION BY HASH (id) USING relata;
CREATE TABLE doc_0 PARTITION OF doc FOR VALUES WITH (MODULUS 2, REMAINDER 0);
CREATE TABLE doc_1 PARTITION OF doc FOR VALUES WITH (MODULUS 2, REMAINDER 1);
ALTER TABLE doc ENABLE ROW LEVEL SECURITY;
CREATE POLICY own ON doc USING (tenant = 'ours');
GRANT SELECT ON doc TO regress_all, regress_rows;
GRANT SELECT ON relata.event_log TO regress_all;
GRANT SELECT (id, tenant, title, origin, n, valid_from, valid_to, system_from, system_to, _row_id, _relata) ON doc TO regress_columns;
SELECT relata.register_edges('doc', 'origin', 'title');

CREATE TABLE given (name text, value text);
GRANT SELECT ON given TO PUBLIC;
CREATE FUNCTION given(text) RETURNS text LANGUAGE sql STABLE RETURN (SELECT value FROM given WHERE name = $1);
INSERT INTO given VALUES ('tail', relata.open_tail('doc'));
INSERT INTO doc VALUES (1, 'ours', 'open', 'HIDDEN-COLUMN', 'start', 0);
SET relata.source = 'HIDDEN-ROW';
INSERT INTO doc SELECT i, 'theirs', 'HIDDEN-ROW', 'HIDDEN-COLUMN', 'start', 0 FROM generate_series(2, 4) i;
RESET relata.source;
INSERT INTO given VALUES ('first', relata.wait_stable());
INSERT INTO given SELECT 'ref ' || id, relata.provenance() -> 0 ->> 'ref' FROM doc;
UPDATE doc SET n = 1;
SELECT relata.wait_stable() IS NOT NULL AS stable \gset
SELECT relata.compact('doc');
-- This row comes into view, and must not bring its past along.
UPDATE doc SET tenant = 'ours', title = 'handed over' WHERE id = 3;
UPDATE doc SET n = 2;
DELETE FROM doc WHERE id = 4;
INSERT INTO given VALUES ('snapshot', relata.open_snapshot('doc', history => true));
SET debug_discard_caches = 0; -- too slow for every table in the database
ANALYZE;
RESET debug_discard_caches;
SET ROLE regress_all;
SELECT seq FROM relata.exhibit_add('everything', 'SELECT title, secret FROM doc');
SELECT relata.submit_job('SELECT title, secret FROM doc') AS job \gset
SELECT relata.wait_job(:job);
SET ROLE regress_rows;
SELECT relata.submit_job('SELECT title, secret FROM doc') AS rows_job \gset
SELECT relata.wait_job(:rows_job);
RESET ROLE;
INSERT INTO given VALUES ('job', :job), ('own job', :rows_job), ('checkpoint', relata.checkpoint());

-- A function that tells what it is shown, by a filter or by the planner's estimates.
CREATE FUNCTION tell(text, text) RETURNS boolean LANGUAGE sql STABLE COST 0.0001
RETURN set_config('regress.told', concat(current_setting('regress.told', true), $1, $2), true) = '';
CREATE OPERATOR <<< (LEFTARG = text, RIGHTARG = text, FUNCTION = tell, RESTRICT = eqsel);

-- Proofs are in base64.
CREATE FUNCTION spelled(proof text) RETURNS text LANGUAGE sql
RETURN (SELECT string_agg(encode(decode(m[1], 'base64'), 'escape'), '') FROM regexp_matches(proof, '(?:^| )((?:[A-Za-z0-9+/=]{4}){5,})$', 'gn') m);

CREATE FUNCTION sees(reader text, query text) RETURNS text LANGUAGE plpgsql AS $$
DECLARE
    seen text;
BEGIN
    PERFORM set_config('regress.told', '', true), set_config('role', 'regress_' || reader, true);
    EXECUTE format('SELECT string_agg(q::text, '''') FROM (%s) q', query) INTO seen;
    seen := concat(seen, current_setting('regress.told'));
    RESET ROLE;
    RETURN CASE WHEN seen = '' THEN 'nothing' WHEN seen !~ 'HIDDEN' THEN 'clean'
        ELSE concat_ws('+', CASE WHEN seen ~ 'HIDDEN-COLUMN' THEN 'column' END, CASE WHEN seen ~ 'HIDDEN-ROW' THEN 'row' END) END;
EXCEPTION WHEN insufficient_privilege OR undefined_object OR no_data_found OR invalid_parameter_value THEN
    RETURN 'refused';
END $$;

SET client_min_messages = error;
SET debug_discard_caches = 0; -- too slow for so many queries
CREATE TABLE matrix AS
SELECT n, path, sees('all', query) AS "all", sees('none', query) AS "none", sees('columns', query) AS columns, sees('rows', query) AS rows
FROM (SELECT row_number() OVER () AS n, * FROM (VALUES
    ('every version', 'SELECT * FROM doc'),
    ('a whole row', 'SELECT d FROM doc d WHERE relata.as_of(d, now())'),
    ('as of system time', $$SELECT title FROM doc d WHERE relata.as_of_system(d, given('first')::timestamptz)$$),
    ('a key in the past', $$SELECT title, secret FROM doc d WHERE id = 3 AND relata.as_of_system(d, given('first')::timestamptz)$$),
    ('recent changes', $$SELECT title, secret FROM doc WHERE system_from > now() - interval '1 hour'$$),
    ('a filter on rows', $$SELECT FROM doc WHERE title <<< ''$$),
    ('a filter on the column', $$SELECT FROM doc WHERE secret <<< ''$$),
    ('a partition', 'SELECT * FROM doc_1'),
    ('history by name', 'SELECT * FROM relata_history.doc_history'),
    ('segments by name', 'SELECT * FROM relata_history.doc_segments'),
    ('versions', $$SELECT relata.versions('doc')$$),
    ('provenance', 'SELECT relata.provenance() FROM doc'),
    ('lineage', $$SELECT relata.lineage(given('ref 2'))$$),
    ('lineage of a row handed over', $$SELECT relata.lineage((SELECT relata.provenance() -> 0 ->> 'ref' FROM doc WHERE id = 3 AND n = 2))$$),
    ('audit', $$SELECT * FROM relata.audit(object_type => 'doc')$$),
    ('diff', $$SELECT * FROM relata.diff('doc', given('first')::timestamptz, now())$$),
    ('log', $$SELECT * FROM relata.log('doc')$$),
    ('plot', $$SELECT p FROM relata.plot('doc', '{"id": 3}') p WHERE p > ''$$),
    ('periods', $$SELECT * FROM relata.coalesce_periods('TABLE doc') AS (title text, secret text, valid_from date, valid_to date)$$),
    ('paths', $$SELECT * FROM relata.paths_between('start', '?')$$),
    ('tail', $$SELECT event FROM relata.changes(given('tail'))$$),
    ('snapshot', $$SELECT event FROM relata.changes(given('snapshot'))$$),
    ('a job that saw all', $$SELECT relata.job_result(given('job')::bigint)$$),
    ('a job under the policy', $$SELECT relata.job_result(given('own job')::bigint)$$),
    ('an exhibit', $$SELECT relata.exhibit_result('everything')$$),
    ('its export', $$SELECT relata.exhibit_export('everything')$$),
    ('a proof of a hidden row', $$SELECT spelled(relata.prove(given('ref 2')))$$),
    ('a proof of an open row', $$SELECT spelled(relata.prove(given('ref 1')))$$),
    ('statistics', $$SELECT * FROM pg_stats WHERE tablename ~ '^doc' OR schemaname = 'relata'$$),
    ('columns of segments', $$SELECT * FROM relata.segment_columns('doc')$$),
    ('the commit log', 'SELECT relata.commit_records(provenance) FROM relata.commit_log')
) v (path, query)) p;
RESET debug_discard_caches;
SELECT path, "all", "none", columns, rows FROM matrix ORDER BY n;
SELECT count(*) AS leaks FROM matrix WHERE "none" ~ 'column|row' OR columns ~ 'column' OR rows ~ 'row';

DROP OWNED BY regress_all, regress_none, regress_columns, regress_rows;
DROP ROLE regress_all, regress_none, regress_columns, regress_rows;
