# A cascade follows PostgreSQL 18's foreign keys with PERIOD, to the rows whose periods overlap.
use strict;
use warnings FATAL => 'all';

use Relata::Test qw(start_node);
use Test::More;

my $node = start_node('main');

plan skip_all => 'PERIOD came with PostgreSQL 18' if $node->pg_version < 18;

$node->safe_psql('postgres', <<'SQL');
CREATE TABLE lease (flat int4range, term daterange, tenant text,
    PRIMARY KEY (flat, term WITHOUT OVERLAPS)) USING relata;
CREATE TABLE bill (flat int4range, term daterange, note text,
    FOREIGN KEY (flat, PERIOD term) REFERENCES lease) USING relata;
INSERT INTO lease VALUES ('[1,1]', '[2020-01-01,2021-01-01)', 'Rosa'),
    ('[1,1]', '[2021-01-01,2022-01-01)', 'Ivo'), ('[2,2]', '[2020-01-01,2021-01-01)', 'Wen');
INSERT INTO bill VALUES ('[1,1]', '[2020-02-01,2020-03-01)', 'hers'),
    ('[1,1]', '[2020-03-01,2020-04-01)', 'deleted'), ('[1,1]', '[2021-02-01,2021-03-01)', 'later'),
    ('[2,2]', '[2020-02-01,2020-03-01)', 'next door');
DELETE FROM bill WHERE note = 'deleted';
SQL

like(
	$node->safe_psql(
		'postgres',
		q{SELECT relata.forget('lease', '{"tenant": "Rosa"}', 'asked', cascade => true)}),
	qr/^cascade "public.bill" rows 2 /m,
	'the live bill and the deleted one go');
is( $node->safe_psql('postgres', 'SELECT note FROM bill ORDER BY 1'),
	"later\nnext door",
	'those of other periods and other keys stay');

done_testing();
