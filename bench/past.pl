# One key as of a past time, against a present read of that key.
use strict;
use warnings FATAL => 'all';

use Bench qw(sql throughput interleave report_ratio create_accounts);

create_accounts('relata', 100_000);
local $ENV{PGDATABASE} = 'relata';

# Every key has one past version, and key 2 has 10,000.
sql(<<'SQL');
UPDATE account SET balance = 1;
DO $$ BEGIN
    FOR n IN 2 .. 10000 LOOP
        UPDATE account SET balance = n WHERE id = 2;
        COMMIT;
    END LOOP;
END $$;
VACUUM ANALYZE;
SQL

# The middle version is the worst case for a filter, from whichever end it starts.
for my $case ([ '1 past version', 1, 0 ], [ '10,000 past versions', 2, 5000 ])
{
	my ($label, $id, $balance) = @$case;
	my $time = sql("SELECT system_from FROM account WHERE id = $id AND balance = $balance");
	my %queries = (
		present => "SELECT balance FROM account a WHERE id = :id AND relata.as_of_current(a)",
		past => "SELECT balance FROM account a WHERE id = :id AND relata.as_of_system(a, :at)");

	sql("\\set id $id\n" . $queries{past} =~ s/:at/'$time'/r) eq $balance
	  or die "wrong version of key $id\n";

	my $times =
	  interleave(sub { 1e6 / throughput($queries{ $_[0] }, '-D', "id=$id", '-D', "at=$time") },
		qw(present past));
	report_ratio(
		"one key in the past, $label, time / present read",
		@$times{qw(past present)},
		'us', '<= 2');
}
