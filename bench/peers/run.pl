# relata, with provenance, sealing and compaction, beside other ways to keep history.
# Writes the page build/peers.md and its chart; doc/performance.md has the method.
use strict;
use warnings FATAL => 'all';

use FindBin;
use lib $FindBin::Bin;

use Bench qw(sql interleave median);
use Page qw(write_page);
use Peer;

my $tpcb = <<'SQL';
BEGIN
UPDATE account SET balance = balance + :delta WHERE id = :id
SELECT balance FROM account WHERE id = :id
UPDATE teller SET balance = balance + :delta WHERE id = :teller
UPDATE branch SET balance = balance + :delta WHERE id = :branch
INSERT INTO entry (teller, branch, account, delta, at) VALUES (:teller, :branch, :id, :delta, CURRENT_TIMESTAMP)
COMMIT
SQL
my $update = 'UPDATE account SET balance = balance + 1 WHERE id';
my @rows;

# Each sample is a cost, so less is better.  It is undef if a statement failed.
sub measure
{
	my ($size, $label, $unit, $sample, @peers) = @_;
	my %by_name = map { $_->{name} => $_ } @peers;
	my $samples =
	  interleave(sub { scalar $sample->($by_name{ $_[0] }) }, map { $_->{name} } @peers);
	my %costs = map {
		$_ => (grep { !defined } @{ $samples->{$_} })
		  ? undef
		  : median(@{ $samples->{$_} })
	} keys %$samples;

	push @rows, { size => $size, label => $label, unit => $unit, costs => \%costs };
	printf "  %8d %-34s %s\n", $size, "$label, $unit", join ' ', map {
		"$_->{name}="
		  . (defined $costs{ $_->{name} } ? sprintf '%.1f', $costs{ $_->{name} } : 'fails')
	} @peers;
	return;
}

sub measure_size
{
	my ($size, @peers) = @_;
	my $tenth = $size / 10;
	my %ranges = (
		id => $size,
		teller => $size / 10_000,
		branch => $size / 100_000,
		delta => 5000,
		revised => $tenth);
	my $repeat = sub {
		my ($script, @counts) = @_;
		return sub { $_[0]->repeat($_[0]->in_dialect($script), \%ranges, @counts) }
	};
	my $once = sub {
		my ($script) = @_;
		return sub { $_[0]->milliseconds($_[0]->in_dialect($script)) }
	};

	$_->create_bank($size) for @peers;
	measure($size, 'Bulk INSERT of a tenth', 'ms', sub { $_[0]->time_load($tenth) }, @peers);
	measure($size, 'Bulk UPDATE of a tenth', 'ms', $once->("$update <= $tenth"), @peers);
	$_->settle for @peers;
	measure($size, 'Size of a past version', 'bytes', sub { $_[0]->bytes_a_version }, @peers);
	measure($size, 'Present read by key',
		'us', $repeat->('SELECT balance FROM account WHERE id = :revised', 8000), @peers);
	measure($size, 'Present sum', 'us', $repeat->('SELECT sum(balance) FROM account', 2e6 / $size),
		@peers);
	measure($size, 'Past read by key',
		'us', $repeat->('SELECT balance FROM @past id = :revised', 5000), @peers);
	measure($size, 'Past sum', 'us', $repeat->('SELECT sum(balance) FROM @past true', 2e6 / $size),
		@peers);
	measure($size, 'Single-row UPDATE', 'us', $repeat->("$update = :id", 1500), @peers);
	measure($size, 'One row, 8 clients', 'us', $repeat->("$update = 1", 150, 8), @peers);
	measure($size, 'TPC-B', 'us', $repeat->($tpcb, 1000), @peers);
	measure($size, 'TPC-B, 2 clients', 'us', $repeat->($tpcb, 500, 2), @peers);
	return;
}

sql('ALTER SYSTEM SET fsync = on; SELECT pg_reload_conf()');
measure_size($_, Peer::all()) for split ' ', $ENV{PEER_SIZES} // '100000 1000000';
write_page('build', @rows);
