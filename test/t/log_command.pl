# "relata log" tells a row's story, and lets no stored text act on a terminal.
use strict;
use warnings FATAL => 'all';

use IPC::Run qw(run);
use JSON::PP;
use PostgreSQL::Test::Utils;
use Relata::Test qw(start_node);
use Test::More;

my $node = start_node('main', 'fsync = off');

$ENV{PGHOST} = $node->host;
$ENV{PGPORT} = $node->port;
$ENV{PGDATABASE} = 'postgres';

my $middle = $node->safe_psql('postgres', <<'SQL');
CREATE ROLE app SUPERUSER;
SET ROLE app;
CREATE TABLE customer (id int PRIMARY KEY, name text, plan text);
SELECT relata.adopt('customer') \gset
SET relata.actor = 'ann';
INSERT INTO customer VALUES (1, 'Ines', 'free'), (2, 'Omar', NULL);
SET relata.actor = 'bo';
SET relata.context = '{"request": "7f3a"}';
SET relata.reason = 'ticket 12';
UPDATE customer SET plan = 'pro' WHERE id = 1;
SELECT relata.last_commit_time();
RESET ALL;
DELETE FROM customer WHERE id = 1;

CREATE TABLE odd ("a
b" text);
SELECT relata.adopt('odd') \gset
SET relata.actor = E'\x1b[2J';
SET relata.reason = E'one\ncommit two';
INSERT INTO odd VALUES (E'\x1b]0;title\x07 \u009b2J \x7f \u202e\u2028\u2066');
SQL

# The output, with no times.
sub story
{
	my @arguments = @_;
	my ($output, $errors) = run_command([ 'relata', 'log', @arguments ]);

	return $errors . $output =~ s/\d{4}-\d\d-\d\d [\d:.]+\+00/TIME/gr . "\n";
}

sub ops
{
	my @arguments = @_;

	return join ' ', map { decode_json($_)->{op} } split /\n/, story('--json', @arguments);
}

is(story('customer', '1'), <<'OUT', 'a row, newest first');
commit TIME
Role:    app

delete customer {"id": 1}
-id: 1
-name: "Ines"
-plan: "pro"

commit TIME
Actor:   bo
Role:    app
Context: {"request": "7f3a"}

    ticket 12

update customer {"id": 1}
-plan: "free"
+plan: "pro"

commit TIME
Actor:   ann
Role:    app

insert customer {"id": 1}
+id: 1
+name: "Ines"
+plan: "free"
OUT

is(story('customer', '--actor', 'ann', '--reverse'), <<'OUT', 'changes share a heading');
commit TIME
Actor:   ann
Role:    app

insert customer {"id": 1}
+id: 1
+name: "Ines"
+plan: "free"

insert customer {"id": 2}
+id: 2
+name: "Omar"
OUT

is(ops('customer'), 'delete update insert insert', 'a table as JSON');
is(ops('customer', $_), 'insert', "the key $_") for '2', 'name=Omar', '{"id": 2}';
is(ops('customer', '--since', $middle), 'delete update', '--since');
is(ops('customer', '1', '--until', $middle), 'update insert', '--until');
is(ops('customer', '-n', '2', '--reverse'), 'update delete', '--max-count takes the latest');
is(ops('customer', '--since', '0 seconds ago'), '', 'a time ago');
is(ops('customer', '-d', $node->connstr('postgres'), '-n', '1'), 'delete', '--dbname');

is(story('odd') =~ s/row \d+/row N/r, <<'OUT', 'control characters are escaped');
commit TIME
Actor:   \u001b[2J
Role:    app

    one\u000acommit two

insert odd row N
+a\u000ab: "\u001b]0;title\u0007 \u009b2J \u007f \u202e\u2028\u2066"
OUT
unlike(story('odd', '--json'), qr/[^\n -~]/, 'in JSON too');
is( decode_json(story('odd', '--json'))->{changes}{"a\nb"}{new},
	"\x1b]0;title\x07 \x{9b}2J \x7f \x{202e}\x{2028}\x{2066}",
	'which keeps the value');

like(
	story('customer', '--color', 'always'),
	qr/^\e\[31m-plan: "free"\e\[m\n\e\[32m\+plan: "pro"\e\[m$/m,
	'colour on request');
SKIP:
{
	skip 'IO::Pty is missing', 2 unless eval { require IO::Pty };
	for my $refusal ('', '1')
	{
		local @ENV{qw(NO_COLOR TERM)} = ($refusal, 'xterm');
		run([qw(relata log customer)], '>pty>', \my $output);
		is(scalar($output =~ /\e\[33mcommit/), !$refusal, "a terminal, with NO_COLOR='$refusal'");
	}
}

command_fails_like([qw(relata log)], qr/no table given/, 'no table');
command_fails_like([qw(relata log nothing)], qr/table "nothing" does not exist/, 'a wrong table');
command_fails_like([qw(relata log odd 1)], qr/write COLUMN=VALUE/, 'a value with no key');
command_fails_like([qw(relata log customer x)], qr/invalid input syntax/, 'a wrong value');

$node->safe_psql('postgres', 'SET client_min_messages = warning; DROP TABLE customer');
is(ops('customer', 'id=2'), 'delete insert', 'a dropped table');

done_testing();
