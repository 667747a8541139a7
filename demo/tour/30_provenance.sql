-- Say where values come from, and each version remembers.
BEGIN;
SET LOCAL relata.source = 'harbour notice 12';
SET LOCAL relata.confidence = 0.9;
SET LOCAL relata.reason = 'fuel surcharge';
UPDATE fare SET cents = cents + 50 WHERE route = 'lighthouse';
COMMIT;
-- A copy derives from its source row, unasked. Follow one back to the import.
CREATE TABLE brochure (route text, cents int) USING relata;
INSERT INTO brochure SELECT route, cents FROM fare AS OF CURRENT;
SELECT route FROM brochure WHERE route = 'lighthouse' WITH PROVENANCE \gset
SELECT depth, table_name, source, method, confidence, reason FROM relata.lineage(:'provenance'::jsonb -> 0 ->> 'ref');
-- A read under a purpose is logged, without its literals, even if its transaction rolls back.
BEGIN READ ONLY;
PURPOSE 'price check' SELECT cents FROM brochure WHERE route = 'lighthouse';
ROLLBACK;
SELECT action, inserted, purpose, detail FROM relata.audit(since => '1 hour', object_type => 'brochure');
