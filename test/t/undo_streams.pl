# Rows that come back under their own ids, by revert, restore or undrop: the feed reads history and
# the plugin reads WAL, so each is the other's oracle.
use strict;
use warnings FATAL => 'all';

use Relata::Decoding qw(start_decoding_node);
use Test::More;

my $node = start_decoding_node('main');
my $rows = q{WHERE e ->> 'op' IN ('insert', 'update', 'delete', 'correct', 'drop')};
my $revert = 'SELECT relata.revert(ARRAY[relata.last_commit_time()]);';

sub sql
{
	my ($sql) = @_;

	return $node->safe_psql('postgres', "SET client_min_messages = warning;\n$sql");
}

sub streams_agree
{
	my ($sql, $ops, $name) = @_;
	local $Test::Builder::Level = $Test::Builder::Level + 1;
	my $cursor = sql("SELECT relata.open_tail('item')");
	my $feed = "FROM relata.changes('$cursor') c (cursor, e) $rows";
	my $plugin = "SELECT data::jsonb - 'key' FROM pg_logical_slot_get_changes('slot', NULL, NULL)";

	sql("$plugin;\n$sql;\nSELECT relata.wait_stable()");
	is(sql("SELECT string_agg(e ->> 'op', ' ') $feed"), $ops, "$name: the events");
	return is(
		sql("SELECT e FROM ($plugin) c (e) $rows ORDER BY e::text"),
		sql("SELECT e $feed ORDER BY e::text"),
		"$name: the plugin agrees");
}

for my $kind (
	[ 'columns', 'PRIMARY KEY', 'columns => true' ],
	[ 'period', 'PRIMARY KEY', "period => '{starts, ends}'" ],
	[ 'companion', 'PRIMARY KEY', 'columns => false' ],
	[ 'keyless', '', 'columns => false' ])
{
	my ($name, $key, $how) = @$kind;
	my $piece = $how =~ /false/ ? ' correct' : '';

	sql(<<"SQL");
CREATE TABLE item (id int $key, n int, long text, starts date, ends date);
ALTER TABLE item ALTER long SET STORAGE EXTERNAL;
SELECT relata.adopt('item', $how);
INSERT INTO item VALUES (1, 0, repeat('long', 1000), '2020-01-01');
SQL
	streams_agree("DELETE FROM item; $revert", "delete insert$piece", "$name, a delete reverted");
	streams_agree(<<'SQL', "delete insert$piece", "$name, a restore");
SELECT relata.wait_stable() AS before \gset
DELETE FROM item;
SELECT relata.restore('item', NULL, :'before')
SQL
	streams_agree(<<'SQL', "delete insert$piece update", "$name, deleted and back in one commit");
DELETE FROM item;
SELECT relata.last_commit_time() AS first \gset
SELECT relata.revert(ARRAY[:'first']::timestamptz[]);
SELECT relata.revert(ARRAY[:'first', relata.last_commit_time()]::timestamptz[])
SQL
	streams_agree(
		"DROP TABLE item; SELECT relata.undrop(relata.find('item')); UPDATE item SET n = 1",
		'delete drop insert update',
		"$name, undrop");
	is( sql('SELECT count(DISTINCT relata.row_id(i)) FROM item i WHERE relata.all_versions(i) AND relata.is_live(i)'
		),
		1,
		"$name: it is one row throughout");
	is(sql('SELECT * FROM relata.verify()'), '', "$name: the ledger is whole");
	sql("DROP TABLE item; SELECT relata.purge('item')");
}

sql(<<'SQL');
CREATE TABLE person (id int, hash text) USING relata;
INSERT INTO person VALUES (1, 'secret');
DROP TABLE person;
SELECT relata.undrop(relata.find('person'), name => 'member');
SQL
like(
	sql(q{SELECT data FROM pg_logical_slot_get_changes('slot', NULL, NULL, 'exclude-columns', 'public.person.hash')}
	),
	qr/\A(?!.*secret).*public\.member/s,
	'a column that the plugin leaves out stays out under another name');

done_testing();
