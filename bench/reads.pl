# Reads of the present, against a heap with the same columns, rows and quals.
use strict;
use warnings FATAL => 'all';

use Bench qw(sql throughput interleave report_ratio create_accounts);

my $rows = 50_000;
my $valid_now = 'valid_from <= statement_timestamp() AND valid_to > statement_timestamp()';
my $lookup = "\\set id random(1, $rows)\nSELECT balance FROM %s a WHERE %s AND id = :id";

create_accounts('relata', $rows);
local $ENV{PGDATABASE} = 'relata';

sub compare
{
	my ($label, $script, $ours, $theirs, @options) = @_;
	my %scripts =
	  (relata => sprintf($script, 'account', $ours), heap => sprintf($script, 'twin', $theirs));
	my $rates = interleave(sub { throughput($scripts{ $_[0] }, @options) }, qw(heap relata));

	return report_ratio("$label, speed / heap", @$rates{qw(relata heap)}, 'tps', '>= 0.95');
}

sql("SELECT relata.configure('account', reads => 'current')");
for my $updates (0, 20)
{
	my $history = $updates ? "$updates past versions a row" : 'no history';

	sql('UPDATE account SET balance = balance + 1; VACUUM account') for 1 .. $updates;

	# Both are packed anew, so that they differ only in what lies behind them.
	sql(<<'SQL');
DROP TABLE IF EXISTS twin;
VACUUM FULL account;
CREATE TABLE twin AS SELECT * FROM ONLY account;
ALTER TABLE twin ADD PRIMARY KEY (id);
VACUUM ANALYZE;
SQL
	compare("key lookup, prepared, $history", $lookup, 'relata.as_of_current(a)', $valid_now);
	compare(
		"full scan, $history",
		'SELECT sum(balance) FROM %s a WHERE %s',
		'relata.as_of_current(a)', $valid_now);
}
compare('key lookup, planned each time',
	$lookup, 'relata.as_of_current(a)', $valid_now, '-M', 'simple');
compare("key lookup, planned each time, reads => 'current'",
	$lookup, 'true', 'true', '-M', 'simple');
