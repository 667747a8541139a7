-- The calls of growth.pl.  Each paragraph is a label, what prepares the call, and last the statement
-- that is measured, whose further lines are indented.  It is run three times, and :turn counts them.
-- "(reads all ...)" names what the job itself grows with, though the result may not, and
-- "(searches all ...)" what it grows with as a logarithm does.
-- Nothing says in which partition a row id is, so a call that goes by those looks into each once.
-- :early is a time before the updates, and :saved a checkpoint from then.

-- a present row
SELECT n FROM item i WHERE id = 1 AND relata.as_of_current(i);

-- a past row
SELECT n FROM item i WHERE id = 1 AND relata.as_of_system(i, :'early');

-- a recent row
SELECT relata.wait_stable() AS lately \gset
SELECT n FROM item i WHERE id = 1 AND relata.as_of_system(i, :'lately');

-- a row on both axes
SELECT n FROM rate r WHERE id = 1 AND relata.as_of(r, '2010-01-01', :'early');

-- a past row of an adopted table
SELECT n, relata.valid_from(a), relata.valid_to(a), relata.system_from(a), relata.system_to(a),
    relata.row_id(a)
    FROM adopted a WHERE id = 1 AND relata.as_of_system(a, :'early');

-- a period of system time
SELECT n FROM item i WHERE id = 1 AND relata.system_between(i, '-infinity', :'early');

-- a period of valid time
SELECT n FROM rate r WHERE id = 1 AND relata.valid_between(r, '2010-01-01', '2011-01-01');

-- all versions of a row
SELECT n, relata.is_live(i) FROM item i WHERE id = 1 AND relata.all_versions(i);

-- all versions of a quiet row
SELECT n FROM item i WHERE id = 2 AND relata.all_versions(i);

-- versions (reads all partitions)
SELECT _row_id AS hot FROM item i WHERE id = 1 AND relata.as_of_current(i) \gset
SELECT relata.versions('item'::regclass, :hot);

-- versions of a quiet row (reads all partitions)
SELECT _row_id AS quiet FROM item i WHERE id = 2 AND relata.as_of_current(i) \gset
SELECT relata.versions('item'::regclass, :quiet);

-- query and translate
SELECT relata.query('SELECT n FROM item AS OF CURRENT WHERE id = 1'), relata.translate('SELECT 1');

-- the stable time
SELECT relata.stable_time(), relata.wait_stable(), relata.last_commit_time();

-- UPDATE
UPDATE item SET n = n + 1 WHERE id = 1;

-- UPDATE of an adopted table
UPDATE adopted SET n = n + 1 WHERE id = 1;

-- DELETE and INSERT
WITH gone AS (DELETE FROM item WHERE id = 10 + :turn RETURNING id)
    INSERT INTO item SELECT id, 0 FROM gone;

-- a portion
UPDATE rate SET n = -:turn WHERE id = 1 AND relata.portion('2020-01-01', '2021-01-01');

-- upsert
CREATE TEMP TABLE source_:turn AS SELECT 1 AS id, :turn AS n,
    timestamptz '2022-01-01' AS valid_from, timestamptz '2023-01-01' AS valid_to;
SELECT relata.upsert('rate', ('source_' || :turn)::regclass);

-- apply
SELECT changed FROM relata.apply('op' || :turn, 'UPDATE item SET n = n + 1 WHERE id = 1');

-- receipt
SELECT changed FROM relata.receipt('op1');

-- diff of a recent change (reads all partitions)
SELECT relata.wait_stable() AS lately \gset
UPDATE item SET n = n + 1 WHERE id = 1;
SELECT relata.wait_stable() AS latest \gset
SELECT relata.diff('item', :'lately', :'latest');

-- restore of a key (reads all partitions)
UPDATE item SET n = n + 1 WHERE id = 1;
SELECT relata.restore('item', '{"id": 1}', :'early');

-- log of a row (reads all partitions)
SELECT relata.log('item', '{"id": 1}');

-- log of a quiet row (reads all partitions)
SELECT relata.log('item', '{"id": 2}');

-- log of a moment (reads all partitions)
SELECT relata.wait_stable() AS lately \gset
UPDATE item SET n = n + 1 WHERE id = 1;
SELECT relata.log('item', since => :'lately');

-- log of a row's last change (reads all partitions)
SELECT relata.wait_stable() AS lately \gset
UPDATE item SET n = n + 1 WHERE id = 1;
SELECT relata.log('item', '{"id": 1}', :'lately');

-- log of a quiet table
SELECT relata.log('edge');

-- revert (reads all partitions)
UPDATE item SET n = n + 1 WHERE id = 1;
SELECT relata.revert(ARRAY[relata.last_commit_time()]);

-- functions across time
\set periods '''SELECT id, n, valid_from, valid_to FROM rate WHERE id = 1'''
\set shape 'id int, n int, valid_from timestamptz, valid_to timestamptz'
SELECT (SELECT count(*) FROM relata.coalesce_periods(:periods) AS (:shape)),
    (SELECT count(*) FROM relata.gaps(:periods) AS (:shape)),
    (SELECT count(*) FROM relata.count_over_time(:periods) AS (:shape, count bigint)),
    (SELECT count(*) FROM relata.sum_over_time(:periods, 'n')
        AS (id int, valid_from timestamptz, valid_to timestamptz, sum numeric)),
    (SELECT count(*) FROM relata.overlap_join(:periods, :periods, '{id, n}') AS (:shape));

-- plot
SELECT relata.plot('item', '{"id": 2}');

-- paths_between
SELECT relata.paths_between('a', 'c');

-- register_edges and unregister_edges
SELECT relata.unregister_edges('edge'), relata.register_edges('edge', 'a', 'b');

-- provenance
SELECT relata.provenance() FROM item i WHERE id = 2 AND relata.as_of_current(i);

-- lineage (reads all partitions)
SELECT relata.provenance() -> 0 ->> 'ref' AS ref FROM item i
WHERE id = 1 AND relata.as_of_current(i) \gset
SELECT relata.lineage(:'ref');

-- lineage_entries of a quiet row (reads all partitions)
SELECT relata.provenance() -> 0 ->> 'ref' AS ref FROM item i
WHERE id = 2 AND relata.as_of_current(i) \gset
SELECT relata.lineage_entries(:'ref');

-- audit of a moment
SELECT clock_timestamp() AS lately \gset
UPDATE item SET n = n + 1 WHERE id = 3;
SELECT relata.audit(clock_timestamp() - :'lately');

-- audit of a quiet table
SELECT relata.audit(object_type => 'edge');

-- audit_log of a moment
SELECT clock_timestamp() AS lately \gset
UPDATE item SET n = n + 1 WHERE id = 3;
SELECT * FROM relata.audit_log WHERE at > :'lately';

-- the last commit
SELECT relata.commit_changes(changes), relata.commit_records(provenance)
    FROM (SELECT * FROM relata.commit_log ORDER BY stamp DESC LIMIT 1) c;

-- purpose and may_read
SELECT relata.purpose(), relata.may_read('item');

-- checkpoint after one commit (reads all partitions)
SELECT relata.checkpoint() \gset
UPDATE item SET n = n + 1 WHERE id = 1;
SELECT relata.checkpoint();

-- verify (reads all commits, versions, partitions and tables)
SELECT relata.verify(:'saved');

-- prove (reads all partitions)
UPDATE item SET n = n + 1 WHERE id = 1;
SELECT relata.provenance() -> 0 ->> 'ref' AS ref, relata.checkpoint() FROM item i
WHERE id = 1 AND relata.as_of_current(i) \gset
SELECT relata.prove(:'ref');

-- pack_commits
UPDATE adopted SET n = n + 1 WHERE id = 1;
SELECT relata.pack_commits();

-- prove_consistency (searches all commits)
SELECT relata.prove_consistency(:'saved');

-- ledger_status and the keys
SELECT * FROM relata.ledger_status(), relata.rotate_signing_key(), relata.signing_keys() LIMIT 1;

-- exhibit_add
SELECT relata.exhibit_add('case', 'SELECT n FROM item WHERE id = 1', keep_result => true);

-- exhibit_result and explain_replay
SELECT relata.exhibit_result('case', 1), relata.explain_replay('case', 1);

-- exhibit_export
SELECT relata.exhibit_export('case');

-- open_snapshot and open_snapshots
SELECT relata.open_snapshot('item'), relata.open_snapshots('{item, rate}');

-- open_tail and open_tails
SELECT relata.open_tail('item'), relata.open_tails('{item, rate}'), relata.position(1, now());

-- changes of one commit (reads all partitions)
SELECT relata.open_tail('item') AS tail \gset
UPDATE item SET n = n + 1 WHERE id = 1;
SELECT relata.changes(:'tail');

-- changes from long ago (reads all partitions)
SELECT relata.open_tail('item', :'early') AS tail \gset
SELECT relata.changes(:'tail', 10);

-- changes of a quiet table
SELECT relata.open_tail('edge', :'early') AS tail \gset
SELECT relata.changes(:'tail');

-- a page of a snapshot (reads all partitions)
SELECT relata.open_snapshot('item') AS snapshot \gset
SELECT relata.changes(:'snapshot', 10);

-- slot_snapshot
SELECT relata.slot_snapshot('edge');

-- absent_keys, which plans a join (reads all partitions)
SELECT relata.absent_keys('item', '[{"id": 1}, {"id": 0}]', :'early');

-- materialize
CREATE TABLE IF NOT EXISTS copy (id int PRIMARY KEY, n int, note text);
SELECT relata.materialize('copy', 'items', source => 'item') \gset
UPDATE item SET n = n + 1 WHERE id = 1;
SELECT relata.materialize('copy', 'items', source => 'item');

-- materialize_tables
CREATE SCHEMA IF NOT EXISTS copies;
CREATE TABLE IF NOT EXISTS copies.adopted (id int PRIMARY KEY, n int);
SELECT relata.materialize_tables('{copies.adopted}', 'set', sources => '{adopted}') \gset
UPDATE adopted SET n = n + 1 WHERE id = 1;
SELECT relata.materialize_tables('{copies.adopted}', 'set', sources => '{adopted}');

-- watch and unwatch
SELECT relata.watch('item'), relata.unwatch('item');

-- a job
SELECT relata.submit_job('SELECT n FROM item WHERE id = 1') AS job \gset
    SELECT relata.wait_job(:job), relata.job_result(:job), relata.job_page(:job);
    SELECT relata.cancel_job(:job), relata.drop_job(:job);

-- run_task, and a pause in which its worker reports what it read
SELECT relata.run_task('watches'), pg_sleep(0.3);

-- find and lifecycle
SELECT relata.find('item'), relata.lifecycle('item'::regclass);

-- a row of tables
SELECT * FROM relata.tables WHERE table_name = 'rate'::regclass;

-- tables
TABLE relata.tables;

-- a row of storage
SELECT * FROM relata.storage WHERE table_name = 'rate'::regclass;

-- storage (reads all partitions)
TABLE relata.storage;

-- status (reads all tables)
TABLE relata.status;

-- schema_revisions
TABLE relata.schema_revisions;

-- views of work
TABLE relata.progress; TABLE relata.compaction_progress; TABLE relata.tasks; TABLE relata.jobs;

-- views of definitions
TABLE relata.dependencies; TABLE relata.policy_references; TABLE relata.foreign_keys;

-- views of what users keep
TABLE relata.exhibits; TABLE relata.holds; TABLE relata.streams; TABLE relata.watches;

-- CREATE TABLE
CREATE TABLE made_:turn (id int PRIMARY KEY, n int) USING relata;

-- ALTER TABLE
INSERT INTO made_:turn VALUES (1, 1);
ALTER TABLE made_:turn ADD note text;

-- ALTER TABLE of a table with a past (reads all partitions)
ALTER TABLE item ADD added_:turn text;

-- CREATE INDEX
CREATE INDEX ON made_:turn (n);

-- GRANT
GRANT SELECT ON made_:turn TO PUBLIC;

-- preview
SELECT allowed FROM relata.preview('ALTER TABLE made_1 ADD more text');

-- configure
SELECT relata.configure(('made_' || :turn)::regclass, retention => '0');

-- expire
UPDATE made_:turn SET n = 2;
SELECT relata.expire(('made_' || :turn)::regclass);

-- fill_defaults and repair
SELECT relata.fill_defaults('made_1'), relata.repair('made_1');

-- verify_heapam
CREATE EXTENSION IF NOT EXISTS amcheck;
SELECT relata.verify_heapam('made_1');

-- add_dependency and drop_dependency
SELECT relata.add_dependency('item', 'report'); SELECT relata.drop_dependency('item', 'report');

-- add_foreign_key and drop_foreign_key
SELECT relata.add_foreign_key(('made_' || :turn)::regclass, '{id}', 'rate', name => 'rated'),
    relata.drop_foreign_key(('made_' || :turn)::regclass, 'rated');

-- publish
SET client_min_messages = error;
SELECT relata.publish('made', ARRAY['made_' || :turn]::regclass[]);

-- VACUUM, after which the server reads its catalog (reads all tables)
DROP PUBLICATION IF EXISTS made;
VACUUM made_:turn;

-- DROP TABLE
DROP TABLE made_:turn;

-- a retired table, by its name (reads all tables)
SELECT relata.find('made_1'), relata.lifecycle('made_1'), count(*) FROM relata.retired_tables;

-- undrop
SELECT relata.find('made_' || :turn) AS retired \gset
SELECT relata.undrop(:'retired');

-- purge
DROP TABLE made_:turn;
SELECT relata.find('made_' || :turn) AS retired \gset
SELECT relata.purge(:'retired'::regclass);

-- adopt
CREATE TABLE plain_:turn AS SELECT 1 AS id;
SELECT relata.adopt(('plain_' || :turn)::regclass);

-- release
SELECT relata.release(('plain_' || :turn)::regclass);

-- adopt_concurrently
CREATE TABLE busy_:turn (id int PRIMARY KEY);
SELECT 'busy_' || :turn AS name \gset
CALL relata.adopt_concurrently(:'name');

-- adopt_schema
CREATE SCHEMA whole_:turn CREATE TABLE t (id int PRIMARY KEY);
SELECT relata.adopt_schema(('whole_' || :turn)::regnamespace);

-- adopt_schema_concurrently
CREATE SCHEMA live_:turn CREATE TABLE t (id int PRIMARY KEY);
SELECT 'live_' || :turn AS name \gset
CALL relata.adopt_schema_concurrently(:'name');

-- import
CREATE TABLE imported_:turn (id int PRIMARY KEY) USING relata;
CREATE TEMP TABLE past_:turn AS SELECT 1 AS id, timestamptz '2020-01-01' AS system_from;
SELECT relata.import(('imported_' || :turn)::regclass, ('past_' || :turn)::regclass);

-- compact, which scans the pages that history has had (reads all commits and versions)
UPDATE item SET n = n + 1 WHERE id = 3;
SELECT relata.wait_stable() \gset
SELECT relata.compact('item');

-- set_encoding
SELECT relata.set_encoding('item', 'note', 'dictionary');

-- segment_columns (reads all commits and versions)
SELECT relata.segment_columns('item');

-- decompact
UPDATE edge SET b = b;
SELECT relata.wait_stable(), relata.compact('edge') \gset
SELECT relata.decompact('edge');

-- hold and release_hold
SELECT relata.hold('suit', 'item', '{"id": 2}'), relata.release_hold('suit', 'item');

-- forget (reads all commits, versions, partitions and tables)
SELECT relata.forget('item', jsonb_build_object('id', 20 + :turn), 'asked');

-- forget_columns (reads all commits, versions, partitions and tables)
UPDATE item SET note = 'new' WHERE id = 30 + :turn;
SELECT relata.forget_columns('item', '{note}', jsonb_build_object('id', 30 + :turn), 'asked');

-- erasure_receipt
SELECT relata.erasure_receipt(id) FROM relata.erasures;
