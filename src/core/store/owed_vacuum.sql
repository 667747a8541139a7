-- The relations in which erasures left dead tuples; see owed_vacuum.c.  It is not dumped.
CREATE TABLE relata.erased_relations (
    erasure text COLLATE "C",  -- NULL for one that came from a publisher
    relation oid NOT NULL,
    erased_at timestamptz NOT NULL,
    next_xid xid8 NOT NULL,
    owed boolean NOT NULL
) USING heap;
CREATE INDEX erased_relations_by_erasure ON relata.erased_relations (erasure);
ALTER TABLE relata.erased_relations REPLICA IDENTITY FULL;
