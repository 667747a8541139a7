# Erasing one row among 2,000 unrelated tables, against the same among 20.
use strict;
use warnings FATAL => 'all';

use Bench qw(sql milliseconds interleave median report report_ratio);

# What is written here does not depend on the level.
exit if $ENV{WAL_LEVEL} ne 'replica';

my %tables = (few => 20, many => 2000);
my $erasures = 20;

sql(<<"SQL") for keys %tables;
CREATE DATABASE $_;
\\c $_
CREATE EXTENSION relata;
SELECT format('CREATE TABLE other_%1\$s (n int, body text) USING relata; INSERT INTO other_%1\$s VALUES (1, ''a note'')', n)
FROM generate_series(1, $tables{$_}) n \\gexec
CREATE TABLE person (id int PRIMARY KEY, email text) USING relata;
CREATE TABLE loan (person int REFERENCES person) USING relata;
INSERT INTO person SELECT n, n || '\@club.test' FROM generate_series(1, 1000) n;
INSERT INTO loan SELECT id FROM person;
CREATE SEQUENCE next_person;
SELECT relata.checkpoint();
VACUUM;
SQL

sub erase
{
	my ($database, $list_derived, $count) = @_;
	my $call = "relata.forget('person', jsonb_build_object('id', nextval('next_person')), 'asked', "
	  . "list_derived => $list_derived, cascade => true)";

	return milliseconds("\\c $database\n" . "SELECT $call IS NULL;\n" x $count);
}

my $times = interleave(sub { erase($_[0], 'false', $erasures) }, qw(many few));
report_ratio("$erasures erasures, time among 2,000 tables / among 20",
	@$times{qw(many few)}, 'ms', '<= 1.25');

my $pass = median(@{ interleave(sub { erase($_[0], 'true', 1) }, 'many')->{many} });
report(
	'the pass that lists derived rows, ms a table',
	$pass / $tables{many},
	sprintf('(%.0f ms in all)', $pass));
