# The consumer in the manual keeps a SQLite copy, exactly once.
use strict;
use warnings FATAL => 'all';

use IPC::Run;
use PostgreSQL::Test::Utils;
use Relata::Test qw(start_node);
use Test::More;

my $python = '/usr/bin/python3';

plan skip_all => 'needs Python with psycopg2'
  unless -x $python
  && IPC::Run::run([ $python, '-c', 'import psycopg2, sqlite3' ], '2>', \my $ignored);

my $node = start_node('main');
my $file = PostgreSQL::Test::Utils::tempdir() . '/copy.db';
my ($program) = slurp_file('doc/copies.md') =~ /^```python\n(.*?)^```/ms;
my @follow = ($python, '-c', $program, $node->connstr('postgres'), $file, qw(line invoice));
my $rows = q{SELECT 'invoice ' || id || ' ' || total FROM ONLY invoice
	UNION ALL SELECT 'line ' || id || ' ' || invoice FROM ONLY line ORDER BY 1};

sub sql { my ($sql) = @_; return $node->safe_psql('postgres', $sql) }

sub sqlite
{
	my @statements = @_;
	my $script = <<'PYTHON';
import sqlite3, sys
copy = sqlite3.connect(sys.argv[1], isolation_level=None)
print("\n".join(str(row[0]) for sql in sys.argv[2:] for row in copy.execute(sql)), end="")
PYTHON

	IPC::Run::run([ $python, '-c', $script, $file, @statements ], '>', \my $output)
	  or BAIL_OUT('SQLite failed');
	return $output;
}

sub follows
{
	my ($name) = @_;
	local $Test::Builder::Level = $Test::Builder::Level + 1;

	command_ok(\@follow, "$name: it runs");
	return is(sqlite($rows =~ s{ONLY }{}gr), sql($rows), "$name: the copy is equal");
}

cmp_ok($program =~ tr/\n//, '<', 60, 'it is short');
sql(<<'SQL');
CREATE TABLE invoice (id int PRIMARY KEY, total numeric) USING relata;
CREATE TABLE line (id int PRIMARY KEY, invoice int REFERENCES invoice) USING relata;
INSERT INTO invoice VALUES (1, 12345678901234567890.10), (2, 2);
INSERT INTO line VALUES (1, 1), (2, 2);
SQL
sqlite(
	'CREATE TABLE invoice (id INT PRIMARY KEY, total TEXT, _row_id INTEGER UNIQUE)',
	'CREATE TABLE line (id INT PRIMARY KEY, invoice INT REFERENCES invoice, _row_id INTEGER UNIQUE)',
	'CREATE TABLE writes (id INT)',
	'CREATE TRIGGER counts AFTER INSERT ON line BEGIN INSERT INTO writes VALUES (NEW.id); END');
follows('snapshot');

sql(<<'SQL');
BEGIN;
DELETE FROM line WHERE id = 1;
DELETE FROM invoice WHERE id = 1;
INSERT INTO invoice VALUES (1, 1.5);
INSERT INTO line SELECT id, 1 FROM generate_series(3, 1500) id;
COMMIT;
SELECT relata.forget('invoice', '{"id": 2}', 'asked', cascade => true);
SQL

# It dies on its second page, in the middle of a transaction.
my $before = sqlite($rows =~ s{ONLY }{}gr);
my @dying = @follow;
$dying[2] =~
  s/^( +)op = event\["op"\]\n/$&$1if event.get("row_id", 0) > 1200: __import__("os")._exit(9)\n/m;
command_exit_is(\@dying, 9, 'it is killed');
is(sqlite($rows =~ s{ONLY }{}gr), $before, 'and has applied nothing');
follows('after that');
follows('with nothing new');
is(sqlite('SELECT count(*) FROM writes'), 1500, 'each row was written once');

sql(<<'SQL');
DELETE FROM line;
DELETE FROM invoice;
INSERT INTO invoice VALUES (1, 3);
INSERT INTO line VALUES (3, 1);
SELECT relata.forget('line', row_ids => array_agg(DISTINCT _row_id), reason => 'asked') FROM line t WHERE NOT relata.is_live(t);
SQL
follows('behind an erasure of rows that had left their keys and their parent');

sql('ALTER TABLE invoice RENAME total TO amount');
command_fails_like(\@follow, qr/columns of invoice have changed/, 'it stops, and says why');

done_testing();
