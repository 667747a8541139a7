# A migration (m_) fills a companion anew while another transaction (o_) has an older snapshot.
# That one still reads and writes the table as it would a plain one.  Its past is right or refused.
setup
{
	CREATE TABLE item (id int PRIMARY KEY, n int, note text);
	INSERT INTO item VALUES (1, 0, 'a'), (2, 0, 'b');
	SELECT relata.adopt('item', columns => false);
}
teardown { DROP TABLE item; DROP TABLE relata_history.item_history; }

session older
step o_begin	{ BEGIN; SELECT 1 AS snapshot; }
step o_write	{ UPDATE item SET n = 1 WHERE id = 1; SELECT id, n FROM item ORDER BY id; }
step o_past		{ SELECT id, n FROM item WHERE relata.all_versions(item) ORDER BY id, n; }
step o_commit	{ COMMIT; }

session migration
step m_column	{ ALTER TABLE item DROP note; }
step m_key		{ ALTER TABLE item DROP CONSTRAINT item_pkey; }
step m_versions
{
	SELECT v ->> 'id' AS id, v ->> 'n' AS n, v ->> 'note' AS note
	FROM relata.versions('item') v ORDER BY 1, 2;
}

permutation o_begin m_column o_write o_commit m_versions
permutation o_begin m_key o_write o_commit m_versions
permutation o_begin o_write m_column o_commit m_versions
permutation o_begin m_column o_past o_commit
