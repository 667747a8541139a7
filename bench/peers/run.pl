# relata, with provenance, sealing and compaction, beside other ways to keep history.
# Writes the page build/peers.md and its chart; doc/performance.md has the method.
use strict;
use warnings FATAL => 'all';

use FindBin;
use lib $FindBin::Bin;

use Bench qw(sql interleave median rounds);
use List::Util qw(max);
use Page qw(write_page);
use Peer;

my @rows;

# Each sample is a cost, so less is better.  It is undef if a statement failed.
sub add_row
{
	my ($size, $label, $unit, $samples) = @_;
	my %costs = map {
		$_ => (grep { !defined } @{ $samples->{$_} })
		  ? undef
		  : median(@{ $samples->{$_} })
	} keys %$samples;

	push @rows, { size => $size, label => $label, unit => $unit, costs => \%costs };
	printf "  %8d %-34s %s\n", $size, "$label, $unit", join ' ',
	  map { "$_=" . (defined $costs{$_} ? sprintf '%.1f', $costs{$_} : 'fails') } sort keys %costs;
	return;
}

sub in_turns
{
	my ($sample, @peers) = @_;
	my %by_name = map { $_->{name} => $_ } @peers;

	return interleave(sub { scalar $sample->($by_name{ $_[0] }) }, map { $_->{name} } @peers);
}

# One client runs the script for all of PostgreSQL's peers, mixed.  MariaDB's take turns.
sub together
{
	my ($script, $count, @peers) = @_;
	my @sharing = grep { !$_->{mariadb} } @peers;
	my $samples =
	  in_turns(sub { $_[0]->repeat($script, $count, 1) }, grep { $_->{mariadb} } @peers);

	for (1 .. rounds())
	{
		my ($times) = Peer::share_run(\@sharing, $script, '-t', max($count, 20) * @sharing);

		push @{ $samples->{$_} }, $times->{$_} for keys %$times;
	}
	return $samples;
}

sub measure_size
{
	my ($size, @peers) = @_;
	my $tenth = $size / 10;
	my ($update, $tpcb) = map { Peer::script($_) } qw(update tpcb);
	my $turns = sub { add_row($size, shift, shift, in_turns(shift, @peers)) };
	my $mixed = sub { add_row($size, shift, 'us', together(@_, @peers)) };

	sql("CREATE DATABASE bank_$size");
	local $ENV{PGDATABASE} = "bank_$size";
	sql('CREATE EXTENSION relata');
	$_->create_bank($size) for @peers;
	Peer::settle(@peers);
	$turns->(
		'Bulk INSERT of a tenth',
		'ms', sub { $_[0]->milliseconds($_[0]->fill($_[0]->new_table, $tenth)) });
	$turns->(
		'Bulk UPDATE of a tenth',
		'ms', sub { $_[0]->milliseconds($update =~ s/= :id/<= $tenth/r) });
	Peer::settle(@peers);
	sql('VACUUM relata_history.account_history');
	$turns->('Size of a past version', 'bytes', sub { $_[0]->bytes_a_version });
	$mixed->('Present read by key', 'SELECT balance FROM @account WHERE id = :revised', 8000);
	$mixed->('Present sum', 'SELECT sum(balance) FROM @account', 2e6 / $size);
	$mixed->('Past read by key', 'SELECT balance FROM @past id = :revised', 5000);
	$mixed->('Past sum', 'SELECT sum(balance) FROM @past true', 2e6 / $size);
	$mixed->('Single-row UPDATE', $update, 1500);
	$turns->('One row, 8 clients', 'us', sub { $_[0]->repeat($update =~ s/:id/1/r, 150, 8) });
	$mixed->('TPC-B', $tpcb, 1000);
	$turns->('TPC-B, 2 clients', 'us', sub { $_[0]->repeat($tpcb, 500, 2) });
	return;
}

sql('ALTER SYSTEM SET fsync = on; SELECT pg_reload_conf()');
measure_size($_, Peer::named(qw(heap relata periods trigger innodb mariadb)))
  for split ' ', $ENV{PEER_SIZES} // '100000 1000000';
write_page('build', @rows);
