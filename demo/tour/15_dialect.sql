-- This psql is connected through "relata gateway", so the same questions can be asked with AS OF.
SELECT cents FROM fare AS OF '2024-06-05' WHERE route = 'island';
SELECT cents FROM fare FOR VALID_TIME AS OF '2024-06-05' FOR SYSTEM_TIME AS OF '2024-06-05' WHERE route = 'island';
-- The time can come from another table.
SELECT passenger, cents FROM ticket JOIN fare AS OF sold USING (route) ORDER BY sold;
-- Rows can be edges. The crossing to the lighthouse ran only in the summer of 2024.
CREATE TABLE crossing (port text, other_port text, valid_from timestamptz, valid_to timestamptz) USING relata;
INSERT INTO crossing VALUES ('town', 'island', '2020-01-01', NULL), ('island', 'cove', '2020-01-01', NULL),
                            ('island', 'lighthouse', '2024-06-01', '2024-09-01');
SELECT relata.register_edges('crossing', 'port', 'other_port', directed => false) \gset
-- Where can you get to from the cove today, and where could you then?
SELECT hop_count, node_ids FROM PATHS_BETWEEN('cove', '?', MAX_HOPS => 2) ORDER BY 1, 2;
SET relata.valid_time = '2024-07-01';
SELECT hop_count, node_ids FROM PATHS_BETWEEN('cove', '?', MAX_HOPS => 2) ORDER BY 1, 2;
RESET relata.valid_time;
