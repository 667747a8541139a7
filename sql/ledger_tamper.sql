-- A superuser changes the database behind relata's back, and verify says where.
CREATE TABLE account (id int PRIMARY KEY, owner text, balance int) USING relata;
CREATE TABLE other (id int) USING relata;
CREATE TABLE commit_name (name text, stamp timestamptz);
CREATE PROCEDURE name_commit(name text) LANGUAGE sql AS $$ INSERT INTO commit_name VALUES (name, relata.last_commit_time()) $$;
CREATE FUNCTION at(name text) RETURNS timestamptz LANGUAGE sql STABLE AS $$ SELECT stamp FROM commit_name WHERE name = $1 $$;

SET relata.source = 'branch';
INSERT INTO account VALUES (1, 'ann', 10), (2, 'bob', 20), (3, 'cy', 30), (4, 'di', 40);
CALL name_commit('insert');
BEGIN;
UPDATE account SET balance = 11 WHERE id = 1;
INSERT INTO other VALUES (1);
COMMIT;
CALL name_commit('first update');
UPDATE account SET balance = 12 WHERE id = 1;
CALL name_commit('second update');
DELETE FROM account WHERE id = 3;
CALL name_commit('delete');
ALTER TABLE account ADD credit int DEFAULT 5;
CALL name_commit('alter');
CREATE TABLE saved AS SELECT relata.checkpoint();
UPDATE account SET owner = 'dee' WHERE id = 4;
CALL name_commit('after the checkpoint');
SELECT relata.checkpoint() IS NOT NULL AS sealed;

-- Make plain heaps of the table and its history, run the statements, verify, and undo it all.
CREATE FUNCTION tamper(statements text, OUT table_name text, OUT commit text, OUT fault text) RETURNS SETOF record LANGUAGE plpgsql AS $$
DECLARE
    relations regclass[] := '{account, relata_history.account_history}';
    methods oid[] := ARRAY(SELECT relam FROM unnest(relations) WITH ORDINALITY r (id, n) JOIN pg_class ON oid = id ORDER BY n);
BEGIN
    UPDATE pg_class SET relam = (SELECT oid FROM pg_am WHERE amname = 'heap') WHERE oid = ANY (relations);
    EXECUTE replace(statements, 'HISTORY', 'relata_history.account_history');
    UPDATE pg_class SET relam = methods[array_position(relations, oid::regclass)] WHERE oid = ANY (relations);
    RETURN QUERY
        SELECT v.table_name, coalesce(c.name, CASE WHEN v.commit_time IS NOT NULL THEN 'another' END), v.fault
        FROM relata.verify((TABLE saved)) v LEFT JOIN commit_name c ON c.stamp = v.commit_time
        ORDER BY v.commit_time, v.table_name, v.fault;
    RAISE SQLSTATE 'UNDO0';
EXCEPTION WHEN SQLSTATE 'UNDO0' THEN
END $$;
\pset format unaligned
\pset tuples_only

-- Nothing.
SELECT * FROM tamper('UPDATE account SET balance = balance');

-- Live rows.
SELECT * FROM tamper('UPDATE account SET balance = 99 WHERE id = 2');
SELECT * FROM tamper('UPDATE account SET owner = NULL WHERE id = 1');
SELECT * FROM tamper('UPDATE account SET owner = $$ed$$ WHERE id = 4');
SELECT * FROM tamper('UPDATE account SET credit = 500 WHERE id = 2');
SELECT * FROM tamper('DELETE FROM account WHERE id = 2');
SELECT * FROM tamper('INSERT INTO account SELECT 9, owner, balance, valid_from, valid_to, system_from, system_to, 99, _relata FROM account WHERE id = 2');
SELECT * FROM tamper('UPDATE account SET valid_from = $$2001-01-01$$ WHERE id = 2');
SELECT * FROM tamper('UPDATE account SET system_from = at($$delete$$) WHERE id = 2');
SELECT * FROM tamper('UPDATE account SET system_from = $$2001-01-01$$ WHERE id = 2');
SELECT * FROM tamper('UPDATE account SET system_from = $$9999-01-01 UTC$$ WHERE id = 2');
SELECT * FROM tamper('UPDATE account SET system_to = $$2999-01-01$$ WHERE id = 2');
SELECT * FROM tamper('UPDATE account SET _relata = set_byte(_relata, 21, 7) WHERE id = 2');
SELECT * FROM tamper('UPDATE account SET _relata = $$$$ WHERE id = 2');

-- A live row is hidden in history, just as it is.
SELECT * FROM tamper($$
    WITH moved AS (DELETE FROM account WHERE id = 2 RETURNING *)
    INSERT INTO HISTORY (id, owner, balance, credit, valid_from, valid_to, system_from, system_to, _row_id, _relata, _relata_live)
    SELECT id, owner, balance, credit, valid_from, valid_to, system_from, system_to, _row_id, _relata, true FROM moved $$);

-- Past versions.
SELECT * FROM tamper('UPDATE HISTORY SET balance = 0 WHERE balance = 11');
SELECT * FROM tamper('UPDATE HISTORY SET credit = NULL WHERE balance = 11');
SELECT * FROM tamper('UPDATE HISTORY SET balance = 21 - balance WHERE id = 1');
SELECT * FROM tamper('DELETE FROM HISTORY WHERE balance = 11');
SELECT * FROM tamper('DELETE FROM HISTORY WHERE NOT _relata_live');
SELECT * FROM tamper('INSERT INTO HISTORY SELECT * FROM HISTORY WHERE balance = 11');
SELECT * FROM tamper('UPDATE HISTORY SET system_to = at($$delete$$) WHERE balance = 11');
SELECT * FROM tamper('UPDATE HISTORY SET _relata_live = false WHERE balance = 11');
SELECT * FROM tamper('UPDATE HISTORY SET _relata = set_byte(_relata, length(_relata) - 1, 7) WHERE balance = 11');

-- Provenance, and the logs.
SELECT * FROM tamper($$UPDATE relata.commit_log SET provenance = decode(replace(encode(provenance, 'escape'), 'branch', 'bureau'), 'escape')
    WHERE stamp = at('first update')$$);
SELECT * FROM tamper('UPDATE relata.commit_log SET provenance = NULL WHERE stamp = at($$delete$$)');
SELECT * FROM tamper('UPDATE relata.commit_log SET provenance = $$garbage$$ WHERE stamp = at($$delete$$)');
SELECT * FROM tamper('UPDATE relata.commit_log SET changes = substr(changes, 1, 1) WHERE stamp = at($$insert$$)');
SELECT * FROM tamper('DELETE FROM relata.commit_log WHERE stamp = at($$second update$$)');
SELECT * FROM tamper($$INSERT INTO relata.commit_log SELECT stamp + '1 microsecond', watermark, predecessor, next_row_id, part, changes
    FROM relata.commit_log WHERE stamp = at('insert')$$);
SELECT * FROM tamper('UPDATE relata.event_log SET role = $$nobody$$ WHERE stamp = at($$alter$$)');
SELECT * FROM tamper('UPDATE relata.schema_log SET definition = replace(definition, $$"owner"$$, $$"payer"$$) WHERE stamp = at($$alter$$)');
SELECT * FROM tamper($$DELETE FROM relata.commit_log WHERE stamp = at('alter'); DELETE FROM relata.event_log WHERE stamp = at('alter');
    DELETE FROM relata.schema_log WHERE stamp = at('alter')$$);

-- Another table takes its name.
SELECT * FROM tamper($$UPDATE pg_class SET relname = 'hidden' WHERE oid = 'account'::regclass;
    UPDATE pg_class SET relname = 'account' WHERE oid = 'other'::regclass$$);

-- A trace that no removal left does not excuse a missing version.
SELECT * FROM tamper($$
    WITH removed AS (DELETE FROM account WHERE id = 2 RETURNING *)
    INSERT INTO relata.ledger_removed
    SELECT table_id, at('alter'), 1, '\x0100' || int8send(_row_id) || timestamptz_send(system_from) || sha256('')
    FROM removed, (SELECT DISTINCT table_id FROM relata.schema_log WHERE table_name = 'account') t $$);

-- The ledger itself.  Without it nothing is lost, but a change can no longer be placed.
SELECT * FROM tamper('DELETE FROM relata.ledger');
SELECT * FROM tamper('DELETE FROM relata.ledger; UPDATE account SET balance = 99 WHERE id = 2');
SELECT * FROM tamper('UPDATE relata.ledger SET content = set_byte(content, 9, get_byte(content, 9) # 1)');
SELECT * FROM tamper('UPDATE relata.ledger SET content = substr(content, 1, 20)');
SELECT * FROM relata.verify((TABLE saved));

-- The copies that a change of type gives past versions are sealed with it.
ALTER TABLE account ALTER balance TYPE numeric USING balance / 10.0;
CALL name_commit('retype');
BEGIN;
ALTER TABLE account ADD rate int DEFAULT 3;
ALTER TABLE account ALTER rate TYPE text USING coalesce(rate, 0) || '%', ALTER balance TYPE float8;
COMMIT;
CALL name_commit('second retype');
UPDATE saved SET checkpoint = relata.checkpoint();
SELECT * FROM tamper('UPDATE HISTORY SET balance = balance');
SELECT * FROM tamper('UPDATE HISTORY SET balance = 0 WHERE system_from = at($$first update$$)');
SELECT * FROM tamper('UPDATE HISTORY SET balance = NULL WHERE NOT _relata_live');
SELECT * FROM tamper('UPDATE HISTORY SET rate = $$9%$$ WHERE id = 2');
SELECT * FROM tamper('UPDATE HISTORY SET _relata_5 = 0 WHERE system_from = at($$first update$$)');

-- They stay sealed through compaction, and through removals before, with and after the change.
SELECT FROM relata.compact('account');
SELECT FROM relata.forget('account', '{"id": 1}', 'asked');
BEGIN;
ALTER TABLE account ALTER credit TYPE text;
SELECT FROM relata.forget('account', '{"id": 2}', 'asked');
COMMIT;
SELECT * FROM relata.verify((TABLE saved));
UPDATE saved SET checkpoint = relata.checkpoint();
ALTER TABLE account DROP balance;
SELECT FROM relata.forget('account', '{"id": 3}', 'asked');
SELECT * FROM relata.verify((TABLE saved));
SELECT FROM relata.purge('account');
SELECT * FROM relata.verify((TABLE saved));
