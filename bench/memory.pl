# The private memory that one transaction of ten million rows adds to its backend.
use strict;
use warnings FATAL => 'all';

use Bench qw(sql megabytes_added report);

my $half = 5_000_000;

sql("CREATE TABLE reading (n int) USING relata; INSERT INTO reading (n) SELECT generate_series(1, $half)"
);

my $start = time;
my $added = megabytes_added('',
	"BEGIN; UPDATE reading SET n = -n; INSERT INTO reading (n) SELECT generate_series(1, $half); COMMIT"
);

report('5 million rows updated and 5 million inserted, MB added',
	$added, sprintf('(%.0f s)', time - $start), '< 64');
