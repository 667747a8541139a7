# Statements that write a whole table, commit included, against a plain heap and periods.
use strict;
use warnings FATAL => 'all';

use Bench qw(milliseconds interleave report_ratio writing_peers create_accounts);
use File::Temp;

my ($updated, $copied) = (100_000, 500_000);

my $times = interleave(
	sub {
		milliseconds(create_accounts($_[0], $updated) . 'UPDATE account SET balance = balance + 1');
	},
	writing_peers());
report_ratio('bulk UPDATE, time / heap', @$times{qw(relata heap)}, 'ms', '<= 2');
report_ratio('bulk UPDATE, times faster than periods', @$times{qw(periods relata)}, 'ms', '>= 10')
  if $times->{periods};

my $file = File::Temp->new;
print {$file} "$_\t1\t0\tfiller\n" for 1 .. $copied;
close $file or die "could not write $file: $!\n";

$times = interleave(
	sub {
		milliseconds(create_accounts($_[0], 0)
			  . "\\copy account (id, branch, balance, filler) FROM '$file'");
	},
	qw(heap relata));
report_ratio('COPY, time / heap', @$times{qw(relata heap)}, 'ms', '<= 1.5');
