# The streams and a copy, where commits are packed, values shared, columns excluded and included
# again, and a table dropped and brought back.
use strict;
use warnings FATAL => 'all';

use Relata::Decoding qw(start_decoding_node);
use Test::More;

my $node = start_decoding_node('main', 'client_min_messages = error');
my $rows = q{WHERE e ->> 'op' NOT IN ('begin', 'commit', 'caught_up')};
my $known = q{SELECT id, n, md5(body), valid_from, valid_to, relata.is_live(t) FROM %s t
	WHERE relata.all_versions(t) AND system_to = 'infinity' ORDER BY id, valid_from};
my $fill_pack =
  'DO $$ BEGIN FOR i IN 1..300 LOOP INSERT INTO other VALUES (i); COMMIT; END LOOP; END $$';

sub sql { my ($sql) = @_; return $node->safe_psql('postgres', $sql) }

sub decoded
{
	my ($how, @options) = @_;

	return
		"(SELECT data::jsonb FROM pg_logical_slot_${how}_changes('slot', NULL, NULL, "
	  . join(', ', map { "'$_'" } 'exclude-tables', 'other, copy', @options)
	  . ')) c (e)';
}

# The plugin agrees with the feed, and the copy with its source.  Debezium's format has these ops.
sub check
{
	my ($name, $sql, $ops, $table) = @_;
	local $Test::Builder::Level = $Test::Builder::Level + 1;
	my $cursor = sql("SELECT relata.open_tail('doc')");

	$table //= 'doc';
	sql("$sql; SELECT relata.wait_stable()");
	is(sql("SELECT string_agg(e ->> 'op', '') FROM " . decoded('peek', 'format', 'debezium')),
		$ops, "$name: Debezium's format");
	is( sql("SELECT e - 'key' FROM " . decoded('get') . " $rows"),
		sql("SELECT e FROM relata.changes('$cursor') c (cursor, e) $rows"),
		"$name: the plugin agrees with the feed");
	sql("SELECT relata.materialize('copy', 'docs', source => '$table')");
	return is(sql(sprintf $known, 'copy'), sql(sprintf $known, $table), "$name: the copy is equal");
}

# Versions share values only while there is no slot.
sql(<<"SQL");
SELECT pg_drop_replication_slot('slot');
CREATE TABLE other (n int) USING relata;
CREATE TABLE doc (id int, body text, PRIMARY KEY (id, valid_from)) USING relata;
ALTER TABLE doc ALTER body SET STORAGE EXTERNAL, ADD n int DEFAULT 7;
CREATE TABLE copy (id int, n int, body text, PRIMARY KEY (id, valid_from)) USING relata;
SET relata.actor = 'ann';
INSERT INTO doc (id, body, valid_from) SELECT i, repeat(i::text, 3000), '2020-01-01' FROM generate_series(1, 5) AS i;
UPDATE doc SET n = 1;
UPDATE doc SET n = 2;
DELETE FROM doc WHERE id > 3;
SELECT relata.materialize('copy', 'docs', source => 'doc');
$fill_pack;
SELECT relata.pack_commits();
SELECT pg_create_logical_replication_slot('slot', 'relata');
SQL

check('shared values', <<'SQL', 'u');
SET relata.actor = 'bob';
SET relata.context = '{"request": [1.50, "\"é"]}';
UPDATE doc SET n = 3 WHERE id = 1;
UPDATE doc SET n = 4 WHERE id = 4 AND relata.portion('2021-01-01', '2022-01-01')
SQL
check('a commit that packs others',
	"$fill_pack; BEGIN; UPDATE doc SET n = 5 WHERE id = 2; SELECT relata.pack_commits(); COMMIT",
	'u');
check('an erasure within a pack', q{SELECT relata.forget('doc', '{"id": 1}', 'asked')}, 'd');
check('an erasure of shared values',
	q{SELECT relata.forget_columns('doc', '{body}', '{"id": 2}', 'asked')}, '');
check('a deleted row comes back', <<'SQL', 'dc');
DELETE FROM doc WHERE id = 3;
SELECT relata.compact('doc');
SELECT relata.revert(ARRAY[relata.last_commit_time()])
SQL

# The copy keeps its values of the column meanwhile.
$known =~ s/id, n,/id,/;
check('a column is excluded', q{SELECT relata.configure('doc', exclude_columns => '{n}')}, 'uu');
$known =~ s/id,/id, n,/;
check('it is included again', q{SELECT relata.configure('doc', exclude_columns => '{}')}, 'uu');
check('the table comes back', "DROP TABLE doc; SELECT relata.undrop(relata.find('doc'))", 'ddtcc');
check(
	'it comes back under another name',
	"DROP TABLE doc; SELECT relata.undrop(relata.find('doc'), name => 'paper'); UPDATE paper SET n = 9",
	'ddtccuu',
	'paper');

done_testing();
