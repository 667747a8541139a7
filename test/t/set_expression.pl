# SET EXPRESSION, of PostgreSQL 17, stores nothing that an UPDATE could not.
use strict;
use warnings FATAL => 'all';

use Relata::Test qw(start_node fails_like);
use Test::More;

my $node = start_node('main');

plan skip_all => 'SET EXPRESSION came with PostgreSQL 17' if $node->pg_version < 17;

$node->safe_psql('postgres', <<'SQL');
CREATE TABLE term (
	n int, seat int GENERATED ALWAYS AS (n) STORED, ends timestamptz, valid_from timestamptz,
	valid_to timestamptz GENERATED ALWAYS AS (ends) STORED, UNIQUE (seat, valid_from)) USING relata;
INSERT INTO term (n, valid_from) VALUES (1, '2020-01-01'), (2, '2021-01-01');
CREATE TABLE vote (n int, seat int GENERATED ALWAYS AS (n) STORED, valid_from timestamptz, valid_to timestamptz)
PARTITION BY LIST (n) USING relata;
CREATE TABLE all_votes PARTITION OF vote DEFAULT;
INSERT INTO vote (n, valid_from) VALUES (1, '2022-01-01');
SELECT relata.add_foreign_key('vote', '{seat}', 'term');
SQL

for my $case (
	[
		'an inverted period',
		"term ALTER valid_to SET EXPRESSION AS ('2010-01-01')",
		qr/cannot .* column "valid_to"/
	],
	[ 'rows that overlap', 'term ALTER seat SET EXPRESSION AS (1)', qr/timeline key/ ],
	[ 'a parent that is gone', 'term ALTER seat SET EXPRESSION AS (n + 10)', qr/foreign key/ ],
	[ 'a child with no parent', 'vote ALTER seat SET EXPRESSION AS (n + 10)', qr/foreign key/ ],
	[
		'the same in a partition',
		'all_votes ALTER seat SET EXPRESSION AS (n + 10)',
		qr/foreign key/
	])
{
	fails_like($node, 'postgres', "ALTER TABLE $case->[1]", $case->[2], "refused: $case->[0]");
}
is($node->safe_psql('postgres', <<'SQL'), 2, 'values that hold are stored');
ALTER TABLE vote ALTER seat SET EXPRESSION AS (n + 1);
SELECT seat FROM vote v WHERE relata.as_of_current(v);
SELECT * FROM relata.verify(relata.checkpoint());
SQL
fails_like(
	$node, 'postgres',
	"INSERT INTO vote (n) VALUES (7)",
	qr/foreign key/,
	'and the key goes on holding');

done_testing();
