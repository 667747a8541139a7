# One person's values go through every feature.  After one erasure, and the vacuum that relata.status
# asks for, they are in no file and no dump.  Other people's are whole.
use strict;
use warnings FATAL => 'all';

use File::Find;
use PostgreSQL::Test::Utils;
use Relata::Test qw(start_node of_kind);
use Test::More;

my $node = start_node('main', 'wal_level = logical', 'autovacuum = off');
my $mark = qr/quorra|@{[ unpack 'H*', 'quorra' ]}/i;

sub sql { return $node->safe_psql('postgres', shift) }

# The relations and other files that hold a mark.  WAL does, as the receipt says.
sub marked_files
{
	my @paths;

	sql('CHECKPOINT');
	find(
		sub {
			push @paths, $File::Find::name
			  if $File::Find::dir !~ /pg_wal/ && -f && (eval { slurp_file($_) } // '') =~ $mark;
		},
		$node->data_dir);
	return join "\n", sort map {
		m{/base/\d+/(\d+)} ? sql("SELECT coalesce(pg_filenode_relation(0, $1)::text, '$1')") : $_
	} @paths;
}

sql(of_kind(<<'SQL'));
SET client_min_messages = warning;

-- The table has had an earlier life, an import, and columns that were converted or dropped.
CREATE TABLE person (id int PRIMARY KEY, name text, email text UNIQUE, alias text, card text, contact jsonb, notes text) USING relata;
ALTER TABLE person ALTER notes SET STORAGE EXTERNAL;
CREATE TEMP TABLE old AS
SELECT n AS id, CASE n WHEN 1 THEN 'Quorra Born' ELSE 'born ' || n END AS name,
    timestamptz '2001-01-01' AS system_from, NULL::timestamptz AS system_to
FROM generate_series(1, 40) n;
SELECT relata.import('person', 'old');
DROP TABLE old;
SELECT relata.release('person');
ALTER TABLE person SET ACCESS METHOD relata;
CREATE INDEX ON person (upper(name));
CREATE INDEX ON person USING gin (contact);
CREATE STATISTICS person_pairs (mcv) ON name, email FROM person;
SET relata.source = 'a form signed by quorra';
UPDATE person SET name = 'Quorra Vance', email = 'quorra@club.test', alias = 'quorra-v', card = 'card of quorra',
    contact = '{"chat": "quorra99"}', notes = repeat('About Quorra. ', 800) WHERE id = 1;
RESET relata.source;
ALTER TABLE person DROP alias, ALTER card TYPE int USING length(card);
SELECT relata.apply('greet:quorra@club.test', $$UPDATE person SET name = 'Quorra M. Vance' WHERE id = 1$$);
SET relata.reason = 'introduced by QUORRA VANCE';
UPDATE person SET name = 'friend' WHERE id = 2;
RESET relata.reason;
SET relata.actor = 'quorra@club.test';
UPDATE person SET name = 'acted on' WHERE id = 3;
RESET relata.actor;
SET relata.context = '{"for": "Quorra Vance"}';
UPDATE person SET name = 'acted for' WHERE id = 4;
/* PURPOSE 'support' */ SELECT count(*) FROM person;
RESET relata.context;

-- An excluded column has an older value in history, and a live one that a reason mentions.
ALTER TABLE person ADD device text;
UPDATE person SET device = 'old phone of quorra' WHERE id = 1;
SELECT relata.configure('person', exclude_columns => '{device}');
UPDATE person SET device = 'quorra-tablet' WHERE id = 1;
SET relata.reason = 'paired with quorra-tablet';
UPDATE person SET name = 'paired' WHERE id = 5;
RESET relata.reason;

-- Children: partitioned, temporal and plain.  Rows are cut, moved, deleted and restored.
CREATE TABLE purchase (id int, year int, person int REFERENCES person, note text, PRIMARY KEY (id, year)) PARTITION BY LIST (year) USING relata;
CREATE TABLE purchase_2 PARTITION OF purchase FOR VALUES IN (2);
CREATE TABLE purchase_1 (id int, year int, person int, note text, PRIMARY KEY (id, year)) USING relata;
INSERT INTO purchase_1 VALUES (1, 1, 1, 'for quorra 1'), (2, 1, 1, 'for quorra 2'), (3, 1, 2, 'kept');
ALTER TABLE purchase ATTACH PARTITION purchase_1 FOR VALUES IN (1);
UPDATE purchase SET year = 2 WHERE id = 1;
SELECT clock_timestamp() AS before \gset
DELETE FROM purchase WHERE id = 2;
SELECT relata.restore('purchase', '{"id": 2}', :'before');
DELETE FROM purchase WHERE id = 1;
SELECT relata.revert(ARRAY[relata.last_commit_time()]);
CREATE TABLE visit (id int PRIMARY KEY, person int, note text) USING relata;
INSERT INTO visit VALUES (1, 1, 'quorra came'), (2, 2, 'kept');
DROP TABLE visit;
SELECT relata.undrop(relata.find('visit'));
ALTER TABLE visit ADD FOREIGN KEY (person) REFERENCES person;
CREATE TABLE home (person int REFERENCES person, street text, valid_from timestamptz, valid_to timestamptz, PRIMARY KEY (person, valid_from)) USING relata;
CREATE TABLE meter (id int, home int, label text, valid_from timestamptz, valid_to timestamptz, PRIMARY KEY (id, valid_from)) USING relata;
SELECT relata.add_foreign_key('meter', '{home}', 'home', '{person}');
INSERT INTO home VALUES (1, 'Quorra Lane', '2020-01-01', NULL), (2, 'kept', '2020-01-01', NULL);
UPDATE home SET street = 'Quorra Road' WHERE person = 1 AND relata.portion('2021-01-01', '2022-01-01');
CREATE VIEW new_meters AS SELECT 1 AS id, 1 AS home, 'meter of q' || 'uorra' AS label, timestamptz '2020-01-01' AS valid_from;
SELECT relata.upsert('meter', 'new_meters');
CREATE TABLE token (person int REFERENCES person, secret text PRIMARY KEY);
INSERT INTO token VALUES (1, 'quorra-token'), (2, 'kept');
CREATE TABLE knows (who int REFERENCES person, whom int, how text) USING relata;
INSERT INTO knows VALUES (1, 2, 'quorra met them');
SELECT relata.register_edges('knows', 'who', 'whom');

-- Readers of every kind.
SELECT relata.watch('person');
SELECT relata.hold('case 1', 'person', '{"email": "quorra@club.test"}');
SELECT relata.checkpoint();
SELECT relata.compact('person'), relata.compact('purchase'), relata.compact('home');
UPDATE person SET notes = '';
SELECT relata.wait_stable();
SET relata.purpose = 'a call from quorra@club.test';
SELECT count(*) FROM person;
RESET relata.purpose;
SELECT relata.exhibit_add('names', 'SELECT name FROM person WHERE id < 3', keep_result => true);
SELECT relata.exhibit_add('total', 'SELECT count(*) FROM person', keep_result => true);
SELECT relata.exhibit_add('file', $$SELECT count(*) FROM person WHERE email = 'quorra@club.test'$$);
SELECT relata.submit_job('TABLE person') AS a, relata.submit_job('TABLE token') AS b \gset
SELECT relata.wait_job(:a), relata.wait_job(:b);
CREATE TABLE mailing (name text PRIMARY KEY) USING relata;
SELECT relata.materialize('mailing', 'names', source => 'person');
ANALYZE;
SELECT relata.release_hold('case 1', 'person');
SELECT pg_create_logical_replication_slot('warehouse', 'pgoutput');
SQL
my $checkpoint = sql('SELECT relata.checkpoint()');
my $others = <<'SQL';
SELECT count(*), md5(string_agg(v::text, NULL ORDER BY v::text))
FROM (SELECT table_name FROM relata.tables UNION ALL SELECT history FROM relata.retired_tables) t, relata.versions(t.table_name) v
WHERE v::text !~* 'quorra'
SQL
my $others_before = sql($others);
my $before = marked_files();

like($before, qr/^$_$/m, "before, $_ holds a mark")
  for
  qw(person token token_pkey meter purchase_2 mailing relata_history.person_history relata_history.purchase_1_history
  pg_statistic relata.commit_log relata.read_log relata.receipt_log relata.held_rows relata.job_pages
  relata.exhibit_links relata.stream_row_log);

my $logs = <<'SQL';
SELECT DISTINCT table_name::text
FROM (SELECT table_name FROM relata.tables UNION ALL SELECT history FROM relata.retired_tables) t, relata.log(t.table_name) l
WHERE l::text ~* 'quorra' ORDER BY 1
SQL
like(sql($logs), qr/^person$/m, 'and so does the log');

my $receipt = sql(<<'SQL');
SELECT relata.forget('person', '{"email": "quorra@club.test"}', 'asked by quorra@club.test', cascade => true, keep_exhibits => '{total}')
SQL
like($receipt, qr/^copies "public.mailing" /m, 'the receipt names the copy that a stream made');
like($receipt, qr/^slot "warehouse"$/m, 'and the slot');
sql("SELECT relata.materialize('mailing', 'names', source => 'person')");

# The slot holds back the removal of catalog rows.
my $owed = 'SELECT vacuum_owed FROM relata.status';
sql("$owed \\gexec");
like(sql($owed), qr/pg_catalog.pg_statistic\b/, 'a vacuum that came too early is still owed');
sql("SELECT pg_drop_replication_slot('warehouse')");
sql('VACUUM pg_statistic');
like(sql($owed), qr/pg_catalog.pg_statistic\b/, 'and a plain one does not make up for it');

# A worker may have an older snapshot for a moment.
for (1 .. 100)
{
	last if sql("$owed \\gexec\n$owed") eq '';
}
is(sql($owed), '', 'then nothing is owed');
is(marked_files(), '', 'no file holds a mark');
is(sql($logs), '', 'nor does any log');
my ($dump) = run_command([ 'pg_dump', $node->connstr('postgres') ]);
like($dump, qr/born 3\b/, 'a dump has the others');
unlike($dump, $mark, 'but no mark');
is(sql($others), $others_before, 'the others keep every version');
is(sql("SELECT status FROM relata.explain_replay('total')"), 'kept', 'the total is kept');
is(sql("SELECT fault, detail FROM relata.verify('$checkpoint')"),
	'', 'the earlier checkpoint verifies');

done_testing();
