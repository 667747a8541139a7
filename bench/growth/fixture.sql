-- The database of growth.pl, whose size :commits, :versions, :partitions and :tables give.
-- Row 1 of "item" has the versions, and so has key 1 of "rate".  The other commits are to the rows
-- of "item" from 501 on.  The first nine tenths of all that are compacted.
CREATE EXTENSION relata;
SELECT format('CREATE TABLE other_%s (id int PRIMARY KEY) USING relata;'
    'INSERT INTO other_%1$s VALUES (1)', n)
FROM generate_series(1, :tables) n \gexec

CREATE TABLE item (id int PRIMARY KEY, n int, note text) PARTITION BY RANGE (id) USING relata;
SELECT format('CREATE TABLE item_%s PARTITION OF item FOR VALUES FROM (%s) TO (%s)',
    n, n * 1000 / :partitions + 1, (n + 1) * 1000 / :partitions + 1)
FROM generate_series(0, :partitions - 1) n \gexec
CREATE TABLE rate (id int, n int, valid_from timestamptz, valid_to timestamptz,
    PRIMARY KEY (id, valid_from)) USING relata;
CREATE TABLE adopted (id int PRIMARY KEY, n int);
CREATE TABLE edge (a text, b text) USING relata;
CREATE INDEX ON edge (a);
CREATE INDEX ON edge (b);
INSERT INTO item SELECT id, 0, 'note ' || id FROM generate_series(1, 1000) id;
INSERT INTO rate SELECT id, 0, '2000-01-01', NULL FROM generate_series(1, 1000) id;
INSERT INTO adopted SELECT id, 0 FROM generate_series(1, 1000) id;
INSERT INTO edge VALUES ('a', 'b'), ('b', 'c');
SELECT relata.adopt('adopted'), relata.register_edges('edge', 'a', 'b');

-- Each round has a tenth of the commits.
CREATE PROCEDURE write(rounds int, commits int, versions int) LANGUAGE plpgsql AS $$
BEGIN
    FOR i IN 1 .. rounds * commits / 10 LOOP
        IF i * versions / commits > (i - 1) * versions / commits THEN
            UPDATE item SET n = n + 1 WHERE id = 1;
            UPDATE rate SET n = n + 1 WHERE id = 1;
            UPDATE adopted SET n = n + 1 WHERE id = 1;
        ELSE
            UPDATE item SET n = n + 1 WHERE id = 501 + i % 500;
        END IF;
        COMMIT;
    END LOOP;
END $$;

CREATE TABLE given AS SELECT oid AS db, relata.wait_stable() AS early, relata.checkpoint() AS saved
FROM pg_database WHERE datname = current_database();
CALL write(9, :commits, :versions);
SELECT relata.checkpoint(), relata.compact('item'), relata.compact('rate'),
    relata.compact('adopted');
CALL write(1, :commits, :versions);
-- A run of the task takes one slice of the commits.
SELECT relata.run_task('ledger') FROM generate_series(1, 3);
SELECT relata.pack_commits();
VACUUM ANALYZE;
