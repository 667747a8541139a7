# A virtual generated column of PostgreSQL 18 is stored in a relata table, so that its past stays as it was.
use strict;
use warnings FATAL => 'all';

use Relata::Decoding qw(start_decoding_node);
use Relata::Test qw(fails_like);
use Test::More;

my $node = start_decoding_node('main');

plan skip_all => 'virtual columns came with PostgreSQL 18' if $node->pg_version < 18;

sub query { my ($sql) = @_; return $node->safe_psql('postgres', $sql) }

my %ways = (
	created => <<~'SQL',
		CREATE TABLE created (id int PRIMARY KEY, twice int GENERATED ALWAYS AS (id * 2)) USING relata;
		INSERT INTO created VALUES (21);
		SQL
	added => <<~'SQL',
		CREATE TABLE added (id int PRIMARY KEY) USING relata;
		INSERT INTO added VALUES (21);
		ALTER TABLE added ADD twice int GENERATED ALWAYS AS (id * 2) VIRTUAL;
		SQL
	adopted => <<~'SQL',
		CREATE TABLE adopted (id int PRIMARY KEY, twice int GENERATED ALWAYS AS (id * 2) NOT NULL CHECK (twice > 0))
		PARTITION BY RANGE (id);
		CREATE TABLE adopted_all PARTITION OF adopted DEFAULT;
		CREATE VIEW shown AS SELECT twice FROM adopted;
		INSERT INTO adopted VALUES (21);
		SELECT relata.adopt('adopted');
		SQL
	copied => <<~'SQL');
		CREATE TABLE model (id int PRIMARY KEY, twice int GENERATED ALWAYS AS (id * 2));
		CREATE TABLE copied (LIKE model INCLUDING ALL) USING relata;
		INSERT INTO copied VALUES (21);
		SQL

query('CREATE TABLE busy (id int, twice int GENERATED ALWAYS AS (id * 2))');
fails_like(
	$node, 'postgres',
	"CALL relata.adopt_concurrently('busy')",
	qr/must be stored/,
	'a concurrent adoption cannot rewrite');

for my $table (sort keys %ways)
{
	like(
		($node->psql('postgres', $ways{$table}))[2],
		qr/"twice" of "$table" will be stored/,
		"$table: it is said");

	my $then = query('SELECT relata.wait_stable()');

	query("ALTER TABLE $table ALTER twice SET EXPRESSION AS (id * 3)");
	is(query("SELECT twice FROM $table t WHERE relata.as_of_system(t, '$then')"),
		42, '... its past stays');
	is(query("SELECT twice FROM ONLY $table"), 63, '... as its present changes')
	  if $table ne 'adopted';
	is( query(
			"SELECT string_agg(v ->> 'twice', ' ' ORDER BY v ->> 'twice') FROM relata.versions('$table') v"
		),
		'42 63',
		'... and versions() has both');
	like(query("SELECT data FROM pg_logical_slot_get_changes('slot', NULL, NULL)"),
		qr/"twice":42.*"twice":63/s, '... as does the plugin');
}
is(query('TABLE shown'), 63, 'a view goes on reading the column');
is(query('SELECT count(*) FROM relata.verify()'), 0, 'all of it verifies');

# As release 1.0 left them.
for my $table (qw(altered repaired))
{
	query(<<~"SQL");
		CREATE TABLE $table (id int, twice int GENERATED ALWAYS AS (id * 2) STORED) PARTITION BY LIST (id) USING relata;
		CREATE TABLE ${table}_all PARTITION OF $table DEFAULT;
		UPDATE pg_attribute SET attgenerated = 'v' WHERE attrelid::regclass::text ~ '^$table' AND attname = 'twice';
		INSERT INTO $table VALUES (1);
		UPDATE $table SET id = 2;
		SELECT relata.wait_stable(), relata.compact('$table');
		UPDATE $table SET id = 3;
		SQL
}

my $checkpoint = query('SELECT relata.checkpoint()');

sub past
{
	my ($table) = @_;
	return query("SELECT string_agg(twice::text, ' ' ORDER BY system_from) FROM $table");
}

is(query("SELECT count(*) FROM relata.verify() WHERE fault = 'needs repair'"),
	2, 'virtual columns need repair');
fails_like(
	$node, 'postgres', $_,
	qr/Past versions would change/,
	'until then, some changes are refused')
  for 'ALTER TABLE altered ALTER twice TYPE bigint',
  'ALTER TABLE altered_all ALTER twice SET EXPRESSION AS (id)';
query('ALTER TABLE altered ALTER twice SET EXPRESSION AS (id * 10)');
is(past('altered'), '2 4 6 30', 'a new expression leaves the past what the old one gave');
is( query("SELECT * FROM relata.repair('repaired')"),
	'|virtual column "twice"|t',
	'repair stores the column');
query('UPDATE repaired SET id = 4');
is(past('repaired'), '2 4 6 6 8', '... with its past');
like(query("SELECT data FROM pg_logical_slot_get_changes('slot', NULL, NULL)"),
	qr/"twice":8/, '... and streams it');
is( query(
		"SELECT * FROM relata.verify('$checkpoint') UNION ALL SELECT * FROM relata.verify(relata.checkpoint())"
	),
	'',
	'the old seals and the new ones verify');

done_testing();
