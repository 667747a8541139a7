# Erasing one row among 2,000 unrelated tables, against the same among 20.
use strict;
use warnings FATAL => 'all';

use Bench qw(sql milliseconds interleave median report report_ratio);
use List::Util qw(sum);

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

sub call
{
	my ($list_derived) = @_;

	return "SELECT relata.forget('person', jsonb_build_object('id', nextval('next_person')), "
	  . "'asked', list_derived => $list_derived, cascade => true) IS NULL;\n";
}

sub erase
{
	my ($database, $list_derived, $count) = @_;

	return milliseconds("\\c $database\n" . call($list_derived) x $count);
}

# The pages and the locks that an erasure takes, once the session's caches are filled.
sub work
{
	my ($database, $list_derived) = @_;
	my $call = call($list_derived);
	my $output = sql("\\c $database\n$call BEGIN; EXPLAIN (ANALYZE, BUFFERS) $call"
		  . 'SELECT count(*) FROM pg_locks WHERE pid = pg_backend_pid(); COMMIT;');
	my ($buffers) = $output =~ /Buffers: shared (.*)/;

	return { pages => sum($buffers =~ /(?:hit|read)=(\d+)/g), locks => $output =~ /(\d+)\z/ };
}

my $times = interleave(sub { erase($_[0], 'false', $erasures) }, qw(many few));
report_ratio("$erasures erasures, time among 2,000 tables / among 20",
	@$times{qw(many few)}, 'ms', '<= 1.25');

my %work = map { $_ => work($_, 'false') } keys %tables;
report_ratio("an erasure, $_ likewise", [ $work{many}{$_} ], [ $work{few}{$_} ], $_)
  for qw(pages locks);

my $with = interleave(sub { erase('many', $_[0], 1) }, qw(true false));
my $pass = median(@{ $with->{true} }) - median(@{ $with->{false} });
my $listing = work('many', 'true');
report(
	'the pass that lists derived rows, ms a table in a new session',
	$pass / $tables{many},
	sprintf('(%.0f ms in all)', $pass));
report("the same, $_ a table", ($listing->{$_} - $work{many}{$_}) / $tables{many}, '')
  for qw(pages locks);
