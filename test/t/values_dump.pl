# Every value survives a dump, in live rows, history and segments, also into another encoding or locale.
use strict;
use warnings FATAL => 'all';

use PostgreSQL::Test::Utils;
use Relata::Decoding qw(start_decoding_node);
use Relata::Test qw(start_node create_database fails_like);
use Test::More;

my $source = start_decoding_node('source');
my $target = start_node('target');
my $dumps = PostgreSQL::Test::Utils::tempdir;

$ENV{PGCLIENTENCODING} = 'UTF8';    ## no critic (RequireLocalizedPunctuationVars)

sub create_in
{
	my ($node, $database, $encoding) = @_;

	$node->safe_psql('postgres',
		"CREATE DATABASE $database ENCODING '$encoding' TEMPLATE template0");
	return;
}

# Restores a database on the other server, where OIDs differ, and returns the warnings.
sub move
{
	my ($database, $encoding, @options) = @_;
	my $checkpoint = $source->safe_psql($database, 'SELECT relata.checkpoint()');

	$source->command_ok([ 'pg_dump', @options, '-f', "$dumps/$database", $database ],
		"$database: dump");
	create_in($target, $database, $encoding);

	my ($status, undef, $warnings) = $target->psql($database, slurp_file("$dumps/$database"));

	is($status, 0, "$database: restore") or diag $warnings;
	return ($checkpoint, $warnings);
}

sub verifies
{
	my ($database, $checkpoint, $name) = @_;

	$checkpoint =~ s/\xE2\x80\x94/--/;
	return is($target->safe_psql($database, "SELECT * FROM relata.verify('$checkpoint')"), '',
		$name);
}

sub same_on_both
{
	my ($database, $query, $name) = @_;

	return is($target->safe_psql($database, $query), $source->safe_psql($database, $query), $name);
}

# Each table gets the same row in a segment, in history and live.
sub thrice
{
	my ($table) = @_;

	return <<~"SQL";
		UPDATE $table SET id = id + 1;
		SELECT relata.wait_stable(), relata.compact('$table');
		UPDATE $table SET id = id + 1;
		SQL
}

create_database($source, 'odd');
$source->safe_psql('odd', <<~'SQL' . thrice('odd'));
	CREATE DOMAIN ring AS circle CHECK (radius(VALUE) < 5);
	CREATE TYPE pair AS (page xml, zoned timetz[]);
	CREATE TABLE odd (id int, zoned timetz, span interval, path jsonpath, ring ring, page xml, pair pair) USING relata;
	INSERT INTO odd SELECT 1, z, interval '-9223372036854775807 us' - interval '1 us', '(exists($.a)).type()',
		circle(point(0, 0), -1), x, ROW(xmlelement(name a, chr(1)), ARRAY[z])::pair
	FROM (SELECT timetz '12:00+00' AT TIME ZONE interval '17 hours', E'<?xml version="1.0"?>\n\n<a/>'::xml) v (z, x);
	SQL

my ($saved, $warnings) = move('odd', 'UTF8');

is($warnings, '', 'values that input functions refuse are restored without a word');
same_on_both('odd', 'SELECT * FROM odd ORDER BY id', '... as they were');
verifies('odd', $saved, '... and verify');

# What a plain table would have forgotten.
create_database($source, 'past');
$source->safe_psql('past', <<~'SQL');
	CREATE ROLE stranger;
	CREATE TABLE a_dropped (); CREATE TABLE kept (id int PRIMARY KEY); CREATE TABLE renamed ();
	CREATE FUNCTION limit_of() RETURNS int IMMUTABLE RETURN 10;
	CREATE DOMAIN small AS int CHECK (VALUE < public.limit_of());
	CREATE TABLE past (id int, target regclass, who regrole, proc regproc, rights aclitem[], sizes small[]) USING relata;
	INSERT INTO past VALUES
		(1, 'kept_pkey', 'stranger', 'abs(int)'::regprocedure, '{stranger=r/stranger}', '{9}');
	UPDATE past SET target = 'a_dropped', who = NULL, proc = NULL, rights = NULL, sizes = NULL;
	INSERT INTO past (id, target) VALUES (2, 'kept'), (3, 'renamed');
	CREATE OR REPLACE FUNCTION limit_of() RETURNS int IMMUTABLE RETURN 5;
	DROP TABLE a_dropped;
	ALTER TABLE renamed RENAME TO other;
	SQL
($saved, $warnings) = move('past', 'UTF8', '--quote-all-identifiers');
is(scalar(() = $warnings =~ /names an object that cannot be found/g),
	4, 'objects that only the past names are missed');
same_on_both(
	'past',
	'SELECT id, sizes, CASE WHEN id > 1 THEN target END FROM past ORDER BY 1, 2',
	'... and no more');
verifies('past', $saved, 'renamed, dropped and missing objects verify');
$target->safe_psql('past', 'ALTER TABLE kept RENAME TO newer; DROP TABLE other');
verifies('past', $saved, '... also after further changes');

create_database($source, 'lost');
$source->safe_psql('lost', <<~'SQL');
	CREATE TABLE lost (id int, path jsonpath) USING relata;
	INSERT INTO lost VALUES (1, '$ ? ((@.a + @.b * 2).abs() == 2)');
	UPDATE lost SET id = 2;
	SQL
($saved, $warnings) = move('lost', 'UTF8');
like($warnings, qr/fits more than one value.*abs/s, 'a path whose text is ambiguous is reported');
same_on_both('lost', 'SELECT id, path FROM lost ORDER BY id', '... keeps that text, past or live');
verifies('lost', $saved, '... and verifies');

create_database($source, 'last');
$source->safe_psql('last', <<~'SQL' . thrice('last'));
	CREATE TABLE last (id int, valid_from timestamptz(0), valid_to timestamptz(0)) USING relata;
	INSERT INTO last VALUES (1, '2020-01-01', '294276-12-31 23:59:59.9+00');
	SQL
($saved) = move('last', 'UTF8');
same_on_both(
	'last',
	'SELECT * FROM last ORDER BY id',
	'a period that was rounded past the last time is restored');

# In WIN1252 the euro sign comes before the letters, and in UTF-8 each of these keys is longer than "zz".
for my $encodings ([qw(WIN1252 UTF8)], [qw(UTF8 WIN1252)])
{
	my $database = lc $encodings->[0];

	create_in($source, $database, $encodings->[0]);
	$source->safe_psql($database, <<~'SQL' . thrice('keyed'));
		CREATE EXTENSION relata;
		CREATE TYPE boxed AS (doc jsonb);
		CREATE TABLE keyed (id int, name text, doc jsonb, docs jsonb[], words tsvector) USING relata;
		CREATE TABLE boxes (id int, box boxed) USING relata;
		INSERT INTO keyed SELECT 1, 'é€', d, ARRAY[d], $$'€''s':1A 'é \\':2 z$$
		FROM jsonb_build_object('€', 1, 'é', '["é", {"€": null, "zz": 1.0}]'::jsonb, 'zz', '{}'::jsonb) d;
		INSERT INTO boxes SELECT 1, ROW(doc)::boxed FROM keyed;
		ALTER TABLE keyed ADD later jsonb DEFAULT '{"€": 1, "zz": 2}';
		SQL
	$source->safe_psql($database, thrice('boxes'));
	($saved) = move($database, $encodings->[1]);
	verifies($database, $saved, "keys are sealed alike in @$encodings");
	is( $target->safe_psql($database, "SELECT count(*) FROM keyed WHERE name = 'é€' AND doc ? '€'"),
		3,
		'... and found');
	$target->safe_psql($database, 'ALTER TABLE boxes DROP box');
	verifies($database, $saved, '... also once history keeps them as text');
}

# Only a segment can bring text that the new encoding lacks.
create_database($source, 'narrow');
$source->safe_psql('narrow', <<~'SQL');
	CREATE TABLE person (id int PRIMARY KEY, name text) USING relata;
	INSERT INTO person VALUES (1, 'é'), (2, 'Ж'), (3, 'c');
	UPDATE person SET name = NULL;
	SELECT relata.wait_stable(), relata.compact('person');
	SQL
($saved) = move('narrow', 'LATIN1');
fails_like(
	$target, 'narrow',
	'SELECT name FROM person',
	qr/cannot read a past value/,
	'it cannot be shown');
$target->safe_psql('narrow', q{SELECT relata.forget('person', '{"id": 3}', reason => 'asked')});
is($target->safe_psql('narrow', "SELECT max(name) FROM person WHERE id <> 2"),
	'é', '... but its neighbours can');
fails_like(
	$target, 'narrow',
	'SELECT max(name) FROM person',
	qr/cannot read a past value/,
	'... and an ordered scan does not pass over it');
is($target->safe_psql('narrow', "SELECT relata.decompact('person')"),
	1, '... and can leave the segment');
verifies('narrow', $saved, '... and all of them verify');

# The plugin has only the text of what ADD COLUMN gave to older rows.
$source->safe_psql('past', <<~'SQL');
	SELECT pg_create_logical_replication_slot('past', 'relata');
	BEGIN;
	INSERT INTO past (id) VALUES (4);
	ALTER TABLE past ADD source regclass DEFAULT 'other';
	ALTER TABLE other RENAME TO another;
	COMMIT;
	SQL
like(
	$source->safe_psql('past', "SELECT data FROM pg_logical_slot_get_changes('past', NULL, NULL)"),
	qr/"source":"public\.other"/,
	'a default whose table was renamed does not stop the stream');

SKIP:
{
	create_database($source, 'paid');
	skip 'no German locale', 4
	  if $source->psql('paid', "ALTER DATABASE paid SET lc_monetary = 'de_DE.utf8'");
	$source->safe_psql('paid', <<~'SQL' . thrice('paid'));
		CREATE TABLE paid (id int, amount money, amounts money[]) USING relata;
		INSERT INTO paid VALUES (1, -1234.56, ARRAY[0.01::money]);
		SQL
	($saved) = move('paid', 'UTF8');
	same_on_both(
		'paid',
		'SELECT amount::numeric, amounts[1]::numeric FROM paid',
		'money moves to another locale');
	verifies('paid', $saved, '... and verifies');
}

done_testing();
