# A column that the plugin leaves out stays out when it, its table or its schema is renamed.
use strict;
use warnings FATAL => 'all';

use Relata::Decoding qw(start_decoding_node);
use Test::More;

my $node = start_decoding_node('main');

$node->safe_psql('postgres', <<'SQL');
CREATE SCHEMA a;
CREATE SCHEMA c;
CREATE TABLE a.person (id int PRIMARY KEY, hash text, fee money) USING relata;
INSERT INTO a.person VALUES (1, 'secret', 12.34);
SQL
for my $rename (
	'TABLE a.person RENAME hash TO digest',
	'TABLE a.person RENAME TO member',
	'SCHEMA a RENAME TO b',
	'TABLE b.member SET SCHEMA c',
	'TABLE c.member RENAME digest TO token')
{
	my $update = q{SELECT 'UPDATE ' || table_name || ' SET id = id + 1' FROM relata.tables \gexec};

	$node->safe_psql('postgres', "BEGIN; ALTER $rename;\n$update\nCOMMIT;\n$update");
}
$node->safe_psql('postgres', 'DELETE FROM c.member');
for my $format (qw(relata debezium))
{
	my $options = "'format', '$format', 'exclude-columns', 'a.person.hash'";
	my $sent = $node->safe_psql('postgres', <<"SQL");
SELECT data FROM pg_logical_slot_peek_changes('slot', NULL, NULL, $options);
SQL

	unlike($sent, qr/secret/, "$format: the column is in no event");
	is(scalar(grep { /"fee":\{"minor_units":1234\}/ } split /\n/, $sent),
		12, "$format: the others are in each");
}
$node->safe_psql('postgres', q{INSERT INTO c.member VALUES (1, 'secret')});
like(
	$node->safe_psql(
		'postgres', q{SELECT relata.slot_snapshot('c.member', 'exclude-columns', 'a.person.hash')}),
	qr/^(?!.*secret).*"fee"/s,
	'nor is it in a snapshot');

done_testing();
