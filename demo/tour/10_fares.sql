-- Its fares get a new table USING relata, which has its times as columns, and it brings its old records.
CREATE TABLE fare (route text, cents int, valid_from timestamptz, valid_to timestamptz,
                   PRIMARY KEY (route, valid_from)) USING relata;
CREATE TEMP TABLE fare_csv (route text, cents int, valid_from date, valid_to date, system_from date, system_to date);
\copy fare_csv FROM 'demo/fares.csv' (FORMAT csv, HEADER)
SELECT relata.import('fare', source => 'fare_csv') AS versions;
-- The island fare rose on 1 June. It was keyed in as 540, and corrected to 450 on the 12th.
-- valid_* says when a fare applied; system_* says when the database believed it.
SELECT cents, valid_from::date, valid_to::date, system_from::date, system_to::date
FROM fare WHERE route = 'island' ORDER BY system_from, valid_from;
-- The same, as a picture.
SELECT relata.plot('fare', '{"route": "island"}') \gset
\echo :plot
-- What was the fare on 5 June?
SELECT cents FROM fare f WHERE route = 'island' AND relata.as_of(f, '2024-06-05');
-- And what did the ticket office believe on that day?
SELECT cents FROM fare f WHERE route = 'island' AND relata.as_of(f, '2024-06-05', '2024-06-05');
-- So who is owed a refund? Each ticket meets its fare twice: as known then, and as known now.
CREATE TABLE ticket (passenger text, route text, sold timestamptz);
INSERT INTO ticket VALUES ('Ines', 'island', '2024-05-28'), ('Omar', 'island', '2024-06-05'),
                          ('Wen', 'island', '2024-06-20');
SELECT passenger, charged.cents AS charged, due.cents AS due, charged.cents - due.cents AS refund
FROM ticket t
JOIN fare charged ON charged.route = t.route AND relata.as_of(charged, t.sold, t.sold)
JOIN fare due ON due.route = t.route AND relata.as_of(due, t.sold)
ORDER BY sold;
