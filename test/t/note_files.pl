# What the server signs reaches a client of any encoding, and verifies as that
# client and its tools save it.
use strict;
use warnings FATAL => 'all';

use Encode qw(decode encode);
use IPC::Run qw(run);
use PostgreSQL::Test::Utils;
use Relata::Test qw(start_node input_file);
use Test::More;

my $node = start_node('main');
my $key = $node->safe_psql('postgres', 'SELECT key FROM relata.signing_keys()');

# The bytes that psql prints.
sub psql
{
	my ($database, $encoding, $sql, @options) = @_;
	local $ENV{PGCLIENTENCODING} = $encoding;

	run([
			qw(psql -Xq -v ON_ERROR_STOP=1), @options ? @options : '-At',
			'-d', $node->connstr($database)
		],
		'<',
		input_file($sql),
		'>&',
		\my $output);
	return $output;
}

sub verify
{
	my ($file) = @_;

	run([ qw(relata verify --key), $key, '-' ], '<', input_file($file), '>&', \my $output);
	return (split /\n/, $output)[-1];
}

my %clients = (
	UTF8 => [qw(UTF8 LATIN1 WIN1252 GBK SJIS)],
	LATIN1 => [qw(UTF8 LATIN1 SQL_ASCII)],
	SQL_ASCII => [qw(UTF8 SQL_ASCII GBK)]);

for my $database (sort keys %clients)
{
	$node->safe_psql('postgres',
		qq{CREATE DATABASE "$database" TEMPLATE template0 ENCODING '$database'});
	psql($database, 'UTF8', <<"SQL");
CREATE EXTENSION relata;
CREATE TABLE town (id int PRIMARY KEY, name text) USING relata;
INSERT INTO town VALUES (1, 'M\xC3\xA1laga 100%41'), (2, 'gone');
SELECT relata.forget('town', '{"id": 2}', reason => 'gel\xC3\xB6scht');
SELECT relata.exhibit_add('towns', 'SELECT name FROM town');
CREATE TABLE kept AS SELECT relata.checkpoint();
SQL
	my %calls = (
		checkpoint => 'relata.checkpoint()',
		proof => "relata.prove(relata.provenance() -> 0 ->> 'ref') FROM ONLY town",
		'proof for a stored checkpoint' =>
		  "relata.prove(relata.provenance() -> 0 ->> 'ref', (TABLE kept)) FROM ONLY town",
		'consistency proof' => 'relata.prove_consistency((TABLE kept), (TABLE kept))',
		receipt => 'relata.erasure_receipt(id) FROM relata.erasure_log',
		export => "relata.exhibit_export('towns')");

	for my $client (@{ $clients{$database} })
	{
		my $checkpoint = psql($database, $client, 'SELECT relata.checkpoint()');

		is(verify(psql($database, $client, "SELECT $calls{$_}")),
			'-: verified', "$database to $client: $_")
		  for sort keys %calls;
		is(psql($database, $client, "SELECT count(*) FROM relata.verify('$checkpoint')"),
			"0\n", '... and back');
	}
}

my $checkpoint = psql('UTF8', 'UTF8', 'SELECT relata.checkpoint()');
my $export = psql('UTF8', 'UTF8', "SELECT relata.exhibit_export('towns')");
my $windows = "\xEF\xBB\xBF" . $checkpoint =~ s/\n/\r\n/gr;

sub recoded
{
	my ($bytes, $from, $to) = @_;

	return encode($to, decode($from, $bytes));
}

is(verify($windows), '-: verified', 'a byte order mark and CRLF do no harm');
is(psql('UTF8', $_, "SELECT count(*) FROM relata.verify('$windows')"),
	"0\n", "... nor from a $_ client")
  for qw(UTF8 LATIN1 WIN1252);
is(verify("\n$checkpoint \n\n"), '-: verified', 'nor does white space around it');
is(verify($checkpoint =~ s/\n/\r/gr), '-: verified', 'nor do lines that end in CR alone');

my $proof = psql('UTF8', 'UTF8', 'SELECT relata.prove_consistency(relata.checkpoint())');

is(verify($proof =~ s/ *\n/$_\n/gr),
	'-: verified', 'nor do spaces at the ends of lines, or their loss')
  for '  ', '';
is(verify(recoded("\xEF\xBB\xBF$export", 'UTF-8', $_)), '-: verified', "nor does $_")
  for qw(UTF-16LE UTF-16BE);
is(verify(recoded($checkpoint, 'cp437', 'UTF-16')),
	'-: verified', "nor does PowerShell's misreading of the dash");
is(verify(recoded($checkpoint, 'UTF-8', $_)), '-: verified', "nor a dash in $_")
  for qw(cp1252 cp936 cp950);

like(
	verify(recoded($export, 'UTF-8', 'cp1252')),
	qr/FAILED.*not UTF-8/,
	'text in another encoding is named as the cause');
like(verify(recoded($checkpoint, 'UTF-8', 'UTF-16LE')),
	qr/FAILED.*UTF-16/, 'so is UTF-16 with no mark');
for my $case (
	[ '-t', 'padding' ],
	[ '-Pborder=1', 'padding' ],
	[ '-x', 'padding' ],
	[ '--csv', 'CSV' ],
	[ '-A', 'heading' ])
{
	my ($option, $cause) = @$case;
	my $file = psql('UTF8', 'UTF8', 'SELECT relata.checkpoint()', $option);

	like(verify($file), qr/FAILED.*$cause/, "so is psql $option");
	like(psql('UTF8', 'UTF8', "SELECT relata.verify('$file')"),
		qr/DETAIL:.*$cause/, '... also by the server');
}
like(verify(psql('UTF8', 'UTF8', 'COPY (SELECT relata.checkpoint()) TO STDOUT')),
	qr/FAILED.*COPY/, 'so is COPY');

done_testing();
