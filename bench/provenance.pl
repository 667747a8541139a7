# What provenance costs.  It cannot be turned off, so stated provenance is compared with the defaults.
use strict;
use warnings FATAL => 'all';

use Bench qw(sql milliseconds throughput interleave report report_ratio create_accounts);

my $rows = 100_000;
my $connect = create_accounts('relata', $rows);
my $stated =
  '-c relata.source=ledger-export-2024-06.csv -c relata.method=reconciliation -c relata.confidence=0.9 -c relata.reason=month-end';
my %options = (defaults => '', stated => $stated, purpose => "$stated -c relata.purpose=billing");

sub rates
{
	my ($statement, @peers) = @_;

	return interleave(
		sub {
			local $ENV{PGOPTIONS} = ($ENV{PGOPTIONS} // '') . " $options{$_[0]}";
			throughput("\\set id random(1, $rows)\n$statement", 'relata');
		},
		@peers);
}

my $rates =
  rates('UPDATE account SET balance = balance + 1 WHERE id = :id', qw(defaults stated purpose));
report_ratio(
	'single-row UPDATE with stated provenance, throughput / defaults',
	@$rates{qw(stated defaults)},
	'tps', '>= 0.9');
report_ratio('  with a purpose too, which logs its search', @$rates{qw(purpose defaults)}, 'tps');
report(
	'bytes of provenance in a commit',
	sql("${connect}SELECT avg(length(provenance)) FROM relata.commit_log WHERE provenance IS NOT NULL"
	),
	'(mean of the above)');

$rates = rates('SELECT balance FROM ONLY account WHERE id = :id', qw(defaults purpose));
report_ratio('single-row SELECT under a purpose, throughput / without',
	@$rates{qw(purpose defaults)}, 'tps');

sql("${connect}CREATE TABLE plain AS SELECT id, balance FROM ONLY account");
my %sources = (derived => 'ONLY account', genesis => 'plain');
my $times = interleave(
	sub {
		sql("${connect}SET client_min_messages = warning; DROP TABLE IF EXISTS copy; CREATE TABLE copy (id int, balance int) USING relata"
		);
		milliseconds("${connect}INSERT INTO copy SELECT id, balance FROM $sources{$_[0]};");
	},
	keys %sources);
report_ratio('INSERT ... SELECT with derivation, time / from a plain table',
	@$times{qw(derived genesis)}, 'ms');
report('relata.provenance(), microseconds a version',
	milliseconds("${connect}SELECT count(relata.provenance()) FROM ONLY account;") * 1000 / $rows,
	'');
