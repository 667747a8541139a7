# A mirror, a plain subscriber and the plugin all follow tables
# that have a companion.
use strict;
use warnings FATAL => 'all';

use PostgreSQL::Test::Utils;
use Relata::Decoding qw(start_decoding_node);
use Relata::Test qw(start_node fails_like);
use Test::More;

my @room = ('max_replication_slots = 20', 'max_wal_senders = 20');
my $publisher = start_decoding_node('publisher', @room);
my $subscriber = start_node(
	'subscriber', @room,
	'wal_retrieve_retry_interval = 20ms',
	'max_worker_processes = 24',
	'max_logical_replication_workers = 12');
my $connection = $publisher->connstr . ' dbname=postgres';
my @tables = qw(person visit parcel store.item);

sub sql { my ($sql) = @_; return $publisher->safe_psql('postgres', $sql) }

sub comes_to_equal
{
	my ($database, $name, @queries) = @_;
	local $Test::Builder::Level = $Test::Builder::Level + 1;
	my $digest = 'SELECT ' . join ', ',
	  map { "(SELECT md5(string_agg(q::text, ',' ORDER BY q::text)) FROM $_ q)" } @queries;

	$publisher->wait_for_catchup($database, 'replay', $publisher->lsn('flush'));
	return is($subscriber->safe_psql($database, $digest), sql($digest), "$database: $name");
}

# The feed reads history and the plugin reads WAL, so each is the other's oracle.
sub all_agree
{
	my ($name, $table, $script) = @_;
	local $Test::Builder::Level = $Test::Builder::Level + 1;
	my $since = sql('SELECT relata.wait_stable()');
	my $rows = q{WHERE e ->> 'op' IN ('insert', 'update', 'delete') ORDER BY e::text};

	sql("SELECT FROM pg_logical_slot_get_changes('slot', NULL, NULL); $script");
	is(sql(<<"PLUGIN"), sql(<<"FEED") || 'some events', "plugin and feed agree on $name");
SELECT e FROM (SELECT data::jsonb e FROM pg_logical_slot_get_changes('slot', NULL, NULL, 'tables', '$table')) c $rows
PLUGIN
SELECT relata.wait_stable() \\gset
SELECT e FROM relata.changes(relata.open_tail('$table', '$since'), NULL) c (cursor, e) $rows
FEED
	comes_to_equal('mirror', $name, @tables, map { "relata.versions('$_')" } @tables);
	return;
}

sql(slurp_file('test/fixtures/companions.sql') . <<'SQL');
SELECT relata.publish('mirror');
CREATE PUBLICATION plain FOR TABLE store.item;
SQL

my $dump = $subscriber->basedir . '/schema.sql';
$publisher->command_ok([ qw(pg_dump --schema-only --no-publications -f), $dump, 'postgres' ],
	'dump the schema');
$subscriber->safe_psql('postgres', "CREATE DATABASE $_") for qw(mirror plain);
$subscriber->safe_psql('mirror', slurp_file($dump));
$subscriber->safe_psql('plain',
	'CREATE SCHEMA store; CREATE TABLE store.item (id int PRIMARY KEY, code int)');

for my $database (qw(mirror plain))
{
	$subscriber->safe_psql($database,
		"CREATE SUBSCRIPTION $database CONNECTION '$connection' PUBLICATION $database");
	$subscriber->poll_query_until($database,
		q{SELECT bool_and(srsubstate = 'r') FROM pg_subscription_rel})
	  or die "no copy\n";
}

all_agree('each kind of write', 'person', <<'SQL');
BEGIN;
UPDATE person SET name = 'Adele' WHERE id = 1;
SAVEPOINT s; DELETE FROM person; ROLLBACK TO s;
INSERT INTO person VALUES (10, 'Eve'), (11, 'Brief');
INSERT INTO person VALUES (10, 'Eva') ON CONFLICT (id) DO UPDATE SET name = excluded.name, id = 12;
DELETE FROM person WHERE id = 11;
COMMIT;
COPY person (id, name) FROM PROGRAM 'seq -f "%g,copied" 100 1200' (FORMAT csv);
INSERT INTO person SELECT 13, 'Twin', photo FROM person WHERE id = 1;
DELETE FROM person WHERE id > 100;
SQL
all_agree('equal rows', 'visit', <<'SQL');
UPDATE visit SET weather = 'wet' WHERE ctid = (SELECT min(ctid) FROM visit WHERE person = 1);
INSERT INTO visit SELECT * FROM visit;
DELETE FROM visit WHERE ctid = (SELECT min(ctid) FROM visit WHERE person = 2);
SQL
all_agree('moves between partitions', 'parcel', <<'SQL');
INSERT INTO parcel VALUES (5, 'north');
UPDATE parcel SET depot = CASE depot WHEN 'north' THEN 'south' ELSE 'north' END;
SQL
all_agree('a partition that leaves', 'parcel', 'ALTER TABLE parcel DETACH PARTITION parcel_south');
$subscriber->safe_psql('mirror', 'ALTER TABLE parcel DETACH PARTITION parcel_south');
all_agree('updates that are skipped', 'store.item', <<'SQL');
SELECT relata.configure('store.item', skip_unchanged => true);
INSERT INTO store.item VALUES (3, 3);
UPDATE store.item SET code = CASE id WHEN 2 THEN 0 ELSE code END;
SQL
comes_to_equal('plain', 'the live rows', 'store.item');

for my $change (
	[ person => 'ADD size int DEFAULT 4' ],
	[ person => 'ALTER size TYPE text USING size || $$ kg$$' ],
	[ person => 'ADD drawn float8 DEFAULT random()' ],
	[ person => 'ALTER size TYPE int USING 4, ADD also float8 DEFAULT random()' ],
	[ visit => 'ADD filled int DEFAULT length(current_user)' ],
	[ visit => 'DROP doc' ],
	[ parcel => 'ADD PRIMARY KEY (id, depot)' ])
{
	my ($table, $action) = @$change;
	my $column = $table eq 'visit' ? 'person' : 'id';

	$subscriber->safe_psql('mirror',
		"SELECT relata.alter_mirror('$table', 'ALTER TABLE $table $action')");
	all_agree($action, $table,
		"ALTER TABLE $table $action; UPDATE $table SET $column = $column WHERE $column < 10");
}
$subscriber->safe_psql('mirror',
	q{SELECT relata.alter_mirror('person', 'ALTER TABLE person ADD lot float8 DEFAULT random()')});
all_agree('a new row, and then a new column', 'person', <<'SQL');
BEGIN;
INSERT INTO person (id, name) VALUES (20, 'New');
ALTER TABLE person ADD lot float8 DEFAULT random();
COMMIT;
SQL
fails_like(
	$publisher, 'postgres',
	'ALTER TABLE visit ADD drawn float8 DEFAULT random()',
	qr/volatile default to published table/,
	'rows that are found by their values cannot get drawn ones');
all_agree('TRUNCATE', 'store.item', 'TRUNCATE store.item');
comes_to_equal('plain', 'no rows', 'store.item');

all_agree('an adoption, and a partition that comes with rows', 'late', <<'SQL');
CREATE TABLE late (id int PRIMARY KEY, photo text) PARTITION BY LIST (id);
CREATE TABLE late_1 PARTITION OF late FOR VALUES IN (1, 2);
CREATE TABLE late_2 (photo text, id int NOT NULL);
INSERT INTO late SELECT id, photo FROM person WHERE id <= 2;
INSERT INTO late_2 VALUES ('attached', 3);
BEGIN;
SELECT relata.adopt('late', columns => false);
UPDATE late SET photo = 'changed' WHERE id = 2;
COMMIT;
ALTER TABLE late ATTACH PARTITION late_2 FOR VALUES IN (3);
SQL

fails_like(
	$publisher, 'postgres',
	'CREATE PUBLICATION everything FOR ALL TABLES',
	qr/publication of all tables/,
	'a publication of all tables is refused');
fails_like(
	$subscriber,
	'postgres',
	q{CREATE TABLE t (n int); CREATE PUBLICATION p FOR ALL TABLES; SELECT relata.adopt('t')},
	qr/while publication "p" has all tables/,
	'and so is adoption beside one');
fails_like($subscriber, 'mirror', 'DELETE FROM visit', qr/in a mirror/, 'a mirror takes no write');

sql('DROP TABLE store.item; SELECT relata.checkpoint()');
comes_to_equal('mirror', 'the ledger', 'relata.ledger');
is($subscriber->safe_psql('mirror', <<'SQL'), "0\n7", 'once promoted, the mirror goes on');
DROP TABLE store.item;
DROP SUBSCRIPTION mirror;
UPDATE visit SET fee = 2;
SELECT count(*) FROM relata.event_log WHERE kind = 'pair';
SELECT count(DISTINCT relata.row_id(t)) FROM visit t;
SELECT * FROM relata.verify(relata.checkpoint()) WHERE table_name::text <> 'public.late';
SQL
is(sql('SELECT * FROM relata.verify()'), '', 'the publisher verifies');

done_testing();
