# What sinks need of the plugin: Debezium's records, erasure by key, UTF-8, fewer columns and messages.
use strict;
use warnings FATAL => 'all';

use JSON::PP;
use PostgreSQL::Test::Utils;
use Relata::Decoding qw(start_decoding_node);
use Relata::Test qw(fails_like);
use Test::More;

my $node = start_decoding_node('main', 'client_min_messages = warning');
my $json = JSON::PP->new->canonical->allow_nonref;
my @records = (format => 'debezium-records');

sub sql { my ($sql) = @_; return $node->safe_psql('postgres', $sql) }

sub messages_of
{
	my ($call, @options) = @_;
	my $arguments = join '', map { ", '$_'" } @options;

	return map { $json->decode($_) } split /\n/, sql(sprintf $call, $arguments);
}

sub peek
{
	my @options = @_;

	return messages_of("SELECT data FROM pg_logical_slot_peek_changes('slot', NULL, NULL %s)",
		@options);
}

# Makes the slot hold the events of this SQL alone.
sub run
{
	my ($sql) = @_;

	return sql("SELECT FROM pg_logical_slot_get_changes('slot', NULL, NULL); $sql");
}

sub outline
{
	my @given = @_;

	return join '', map {
		join(' ',
			$_->{topic},
			$_->{topic} =~ /transaction$/ ? $_->{value}{status} : $json->encode($_->{key}),
			$_->{value} ? $_->{value}{op} // () : 'tombstone',
			$_->{headers} ? $json->encode($_->{headers}) : ())
		  . "\n"
	} @given;
}

sub fields { my ($object) = @_; return join ' ', sort keys %$object }

sql('CREATE TABLE t (id int PRIMARY KEY DEFERRABLE, name text, hash json) USING relata; CREATE TABLE bare (n int) USING relata'
);
run(<<'SQL');
BEGIN; INSERT INTO t VALUES (1, 'a', '{ "secret":1}'), (2, 'b', NULL); INSERT INTO bare VALUES (1); COMMIT;
UPDATE t SET name = 'c' WHERE id = 1;
UPDATE t SET id = 3 WHERE id = 2;
BEGIN; DELETE FROM t WHERE id = 3; DELETE FROM bare; COMMIT;
SQL
is(outline(peek(@records, 'topic-prefix' => 'shop')),
	<<'OUT', 'keys, tombstones and a change of key');
shop.public.t {"id":1} c
shop.public.t {"id":2} c
shop.public.bare null c
shop.public.t {"id":1} u
shop.public.t {"id":2} d {"__debezium.newkey":{"id":3}}
shop.public.t {"id":2} tombstone
shop.public.t {"id":3} c {"__debezium.oldkey":{"id":2}}
shop.public.t {"id":3} d
shop.public.t {"id":3} tombstone
shop.public.bare null d
OUT
unlike(outline(peek(@records, tombstones => 'false')), qr/tombstone/, 'tombstones can be left out');
is( join(' ', map { "$_->{op}" . ($_->{key}{id} // '') } peek(format => 'debezium')),
	'c1 c2 c u1 u3 d3 d',
	'bare envelopes have one event for each row, with its key');

my ($begin, $first, undef, $third, $end) = peek(@records, transactions => 'true');
my $source = $first->{value}{source};
my $id = "$source->{txId}:$source->{lsn}";
is( fields($first->{value}),
	'after before op source transaction ts_ms ts_ns ts_us',
	'the fields of an envelope');
is( fields($source),
	'connector db lsn name provenance schema sequence snapshot table ts_ms ts_ns ts_us txId version xmin',
	'the fields of its source');
is( "$source->{ts_ns} $source->{sequence}",
	qq{$source->{ts_us}000 [null,"$source->{lsn}"]},
	'and their values');
is_deeply(
	[
		$begin->{topic}, $begin->{key}, $begin->{value}, $third->{value}{transaction}, $end->{value}
	],
	[
		'postgres.transaction',
		{ id => $id },
		{
			status => 'BEGIN',
			id => $id,
			ts_ms => $source->{ts_ms},
			event_count => undef,
			data_collections => undef
		},
		{ id => $id, total_order => 3, data_collection_order => 1 },
		{
			status => 'END',
			id => $id,
			ts_ms => $source->{ts_ms},
			event_count => 3,
			data_collections => [
				{ data_collection => 'public.t', event_count => 2 },
				{ data_collection => 'public.bare', event_count => 1 }
			]
		}
	],
	'transaction markers');

for my $format (qw(relata debezium-records))
{
	my @options = (format => $format, 'exclude-columns' => 'public.t.hash, other.name');
	my $sent = $json->encode(
		[ peek(@options), messages_of("SELECT relata.slot_snapshot('t' %s)", @options) ]);

	ok($sent !~ /hash|secret/ && $sent =~ /"name":"c"/, "$format leaves columns out");
}
my ($without) = peek(@records, 'exclude-columns' => 't.*');
is($json->encode($without->{key}) . fields($without->{value}{after}),
	'{"id":1}_row_id', 'a key is never left out');

# A sink that goes by keys alone, and begins with a snapshot.
my %sink;

sub sink_is_equal
{
	my ($name, @given) = @_;
	local $Test::Builder::Level = $Test::Builder::Level + 1;

	for my $record (@given)
	{
		my $after = $record->{value} && $record->{value}{after};

		$sink{ $record->{key}{id} } = $after && $after->{name};
	}
	return is(join("\n", map { "$_|$sink{$_}" } grep { $sink{$_} } sort keys %sink),
		sql('SELECT id, name FROM ONLY t ORDER BY id'), $name);
}

run("INSERT INTO t VALUES (2, 'd'), (3, 'e'), (4, 'f'), (5, 'g')");
my @snapshot = messages_of("SELECT relata.slot_snapshot('t' %s)", @records);
is( join(' ', map { "$_->{value}{op} $_->{value}{source}{snapshot}" } @snapshot),
	join(' ', ('r true') x 5),
	'snapshot records');
sink_is_equal('a snapshot has the live rows', @snapshot);
run('UPDATE t SET id = id % 5 + 1');
sink_is_equal('rows that pass their keys round', peek(@records));
run(<<'SQL');
BEGIN;
UPDATE t SET id = 9 WHERE id = 1;
DELETE FROM t WHERE id = 2;
SELECT relata.forget('t', row_ids => array_agg(_row_id), reason => 'asked') FROM t WHERE name IN ('g', 'c', 'd');
INSERT INTO t VALUES (3, 'heir');
COMMIT;
SQL
sink_is_equal('erasures of rows that were also changed, and whose key is used again',
	peek(@records));
is( join(' ', map { $_->{op} . ($_->{key}{id} // '') } peek()),
	'begin insert forget2 forget forget1 commit',
	'forget has the key that a sink holds');
run(<<'SQL');
DELETE FROM t WHERE id = 4;
INSERT INTO t VALUES (4, 'another');
BEGIN;
SELECT pg_logical_emit_message(true, 'relata.forget', table_id || ' ' || _row_id || ' {"id": 5}') FROM relata.tables, ONLY t;
SELECT relata.forget('t', '{"name": "e"}', 'asked');
COMMIT;
SQL
sink_is_equal('the erasure of a deleted row leaves alone the row that has its key now',
	peek(@records));

sql(<<'SQL');
CREATE TABLE rate (sku text, PRIMARY KEY (sku, valid_from)) USING relata;
INSERT INTO rate (sku, valid_from) VALUES ('a', '2024-01-01Z'), ('b', '2024-01-01Z');
SQL
run(q{SELECT relata.forget('rate', '{"sku": "a"}', 'asked'); DROP TABLE rate});
is(outline(peek(@records, tombstones => 'off')),
	<<'OUT', 'a timeline key, also as its table is dropped');
postgres.public.rate {"sku":"a","valid_from":"2024-01-01T00:00:00+00:00"} d
postgres.public.rate {"sku":"b","valid_from":"2024-01-01T00:00:00+00:00"} d
postgres.public.rate null t
OUT

sql(<<'SQL');
CREATE TABLE guest (id int PRIMARY KEY, name text);
INSERT INTO guest VALUES (1, 'a'), (2, 'b');
SELECT relata.adopt('guest', columns => false);
SQL
@snapshot = messages_of("SELECT relata.slot_snapshot('guest' %s)", @records);
run(q{UPDATE guest SET id = 3 WHERE id = 2; SELECT relata.forget('guest', '{"name": "a"}', 'asked')}
);
is(outline(@snapshot, peek(@records, tombstones => 'off')), <<'OUT', 'a table without the columns');
postgres.public.guest {"id":1} r
postgres.public.guest {"id":2} r
postgres.public.guest {"id":2} d {"__debezium.newkey":{"id":3}}
postgres.public.guest {"id":3} c {"__debezium.oldkey":{"id":2}}
postgres.public.guest {"id":1} d
OUT

run(<<'SQL');
BEGIN; SELECT pg_logical_emit_message(true, 'outbox', 'a "b"'); INSERT INTO bare VALUES (2);
SAVEPOINT s; SELECT pg_logical_emit_message(true, 'outbox', 'undone'); ROLLBACK TO s; COMMIT;
SELECT pg_logical_emit_message(false, 'beat', '');
SELECT pg_logical_emit_message(true, 'outbox', '\x00ff'::bytea);
SQL
is( join(
		'',
		map {
			join('|', map { $_ // '' } @$_{qw(op prefix content base64)}, $_->{last} ? 'last' : '')
			  . "\n"
		} peek()),
	<<'OUT', 'logical messages');
begin||||
insert||||
message|outbox|a "b"||
commit||||last
message|beat|||last
message|outbox||AP8=|last
OUT
is(outline(peek(@records, transactions => 'on')), <<'OUT', 'and as records');
postgres.transaction BEGIN
postgres.public.bare null c
postgres.message {"prefix":"outbox"} m
postgres.transaction END
postgres.message {"prefix":"beat"} m
postgres.transaction BEGIN
postgres.message {"prefix":"outbox"} m
postgres.transaction END
OUT
is_deeply(
	(peek(format => 'debezium'))[-1]{message},
	{ prefix => 'outbox', content => 'AP8=' },
	'whose content is in base 64');
is(scalar(my @quiet = peek(messages => 'false')), 3, 'messages can be left out');

fails_like($node, 'postgres', "SELECT relata.slot_snapshot('t', $_->[0])",
	$_->[1], "refuses $_->[0]")
  for [ q{'transactions', 'on'}, qr/has no option/ ], [ q{'messages', 'maybe'}, qr/invalid value/ ],
  [ q{'exclude-columns', 'a.b.c.d'}, qr/invalid value/ ], [ q{'format'}, qr/a name and a value/ ];

# A replication client gets bytes, which no client encoding converts.
for my $case (
	[ LATIN1 => 'e9', "\x{e9}" ],
	[ WIN1252 => '8081', "\x{20ac}\x{fffd}" ],
	[ EUC_JP => 'a4a2', "\x{3042}" ],
	[ SQL_ASCII => 'c3a9e9', "\x{e9}\x{e9}" ])
{
	my ($encoding, $bytes, $expected) = @$case;
	my $database = lc $encoding;
	my $value = "convert_from('\\x$bytes', '$encoding')";

	sql("CREATE DATABASE $database ENCODING $encoding LOCALE 'C' TEMPLATE template0");
	my $until = $node->safe_psql($database, <<"SQL");
CREATE EXTENSION relata;
CREATE TABLE word (w text) USING relata;
SELECT FROM pg_create_logical_replication_slot('$database', 'relata') \\gset
SELECT FROM pg_logical_emit_message(false, $value, '') \\gset
INSERT INTO word VALUES ($value);
SELECT pg_current_wal_lsn();
SQL
	my $sent = $node->pg_recvlogical_upto($database, $database, $until,
		$PostgreSQL::Test::Utils::timeout_default);

	is_deeply(
		[ map { $_->{prefix} // $_->{after}{w} // () } map { decode_json($_) } split /\n/, $sent ],
		[ $expected, $expected ],
		"UTF-8 from a database in $encoding");
	sql("DROP DATABASE $database WITH (FORCE)")
	  if $node->poll_query_until('postgres',
		'SELECT NOT bool_or(active) FROM pg_replication_slots');
}

done_testing();
