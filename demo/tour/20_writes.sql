-- Ordinary writes keep history. Note the time, then make a mistake: an UPDATE with no WHERE.
SELECT relata.wait_stable() AS before \gset
UPDATE fare SET cents = 0;
SELECT route, cents FROM fare f WHERE relata.as_of_current(f) ORDER BY route;
-- One setting runs any query, unchanged, in the past.
SET relata.system_time = :'before';
SELECT route, cents FROM fare WHERE valid_to = 'infinity' ORDER BY route;
RESET relata.system_time;
-- Put the old values back. The mistake stays on record.
SELECT * FROM relata.restore('fare', system_time => :'before');
SELECT cents, system_from, system_to FROM fare WHERE route = 'lighthouse' ORDER BY system_from;
