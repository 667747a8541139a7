# What relata.log costs in a short history and in a long one, and what an actor adds to a write.
# VERSIONS sets the length of the long history.
use strict;
use warnings FATAL => 'all';

use List::Util qw(sum);

use Bench qw(sql throughput interleave report_ratio create_accounts);

my %versions = (short => $ENV{FEW_VERSIONS} // 100_000, long => $ENV{VERSIONS} // 2_000_000);
my $per_row = 10;
my $connect = create_accounts('relata', $versions{short});
my %since;

# Each history ends with the same hour's work: 2,000 commits by 20 actors.
for my $table (sort keys %versions)
{
	my $rows = $versions{$table} / $per_row;

	$since{$table} = sql(<<"SQL");
${connect}SET relata.actor = 'batch';
CREATE TABLE $table (id int PRIMARY KEY, balance int);
SELECT relata.adopt('$table') \\gset
INSERT INTO $table SELECT id, 0 FROM generate_series(1, $rows) id;
SELECT 'UPDATE $table SET balance = balance + 1', 'VACUUM $table' FROM generate_series(2, $per_row) \\gexec
SELECT clock_timestamp();
DO \$\$BEGIN
    FOR i IN 1 .. 2000 LOOP
        PERFORM set_config('relata.actor', 'user ' || i % 20, true);
        UPDATE $table SET balance = balance + 1 WHERE id = 1 + i::bigint * 7919 % $rows;
        COMMIT;
    END LOOP;
END\$\$;
SQL
}

my %questions = (
	"one row's log" => sub {
		my ($table) = @_;

		return "\\set id random(1, $versions{$table} / $per_row)\n"
		  . "SELECT count(*) FROM relata.log('$table', jsonb_build_object('id', :id::int))";
	},
	"one actor's changes in an hour" => sub {
		my ($table) = @_;

		# pgbench would take the colons of a time for variables.
		my $epoch = sql("SELECT extract(epoch FROM timestamptz '$since{$table}')");
		return
		  "SELECT count(*) FROM relata.log('$table', since => to_timestamp($epoch), actor => 'user 7')";
	});

# Those that a query reads, once the session has its caches.
sub pages
{
	my ($script) = @_;
	my $query = $script =~ s/^\\set.*\n//r =~ s/:id/77/r;
	my ($buffers) =
	  sql("$connect$query; EXPLAIN (ANALYZE, BUFFERS) $query") =~ /Buffers: shared (.*)/;

	return sum($buffers =~ /(?:hit|read)=(\d+)/g);
}

for my $state ('before compaction', 'compacted')
{
	sql("${connect}SELECT relata.wait_stable(), relata.compact('short'), relata.compact('long')")
	  if $state eq 'compacted';
	sql("${connect}SELECT relata.checkpoint(); VACUUM ANALYZE");
	for my $question (reverse sort keys %questions)
	{
		my $times = interleave(sub { 1e6 / throughput($questions{$question}->($_[0]), 'relata') },
			qw(long short));

		report_ratio("$question, $state, time long / short",
			@$times{qw(long short)}, 'us', '<= 1.5');
		report_ratio('  pages read, likewise',
			(map { [ pages($questions{$question}->($_)) ] } qw(long short)), 'pages');
	}
}

my $update =
  "\\set id random(1, $versions{short})\nUPDATE account SET balance = balance + 1 WHERE id = :id";
my %ways = (
	none => [ '', '' ],
	setting => [ '-c relata.actor=ann@example.com -c relata.context={"request":"7f3a"}', '' ],
	comment => [ '-c relata.sqlcommenter=on', " /*actor='ann%40example.com',request='7f3a'*/" ]);
my $rates = interleave(
	sub {
		my ($options, $comment) = @{ $ways{ $_[0] } };

		local $ENV{PGOPTIONS} = ($ENV{PGOPTIONS} // '') . " $options";
		throughput("$update$comment", 'relata');
	},
	sort keys %ways);
report_ratio(
	'single-row UPDATE with an actor and a context, throughput / without',
	@$rates{qw(setting none)},
	'tps', '>= 0.97');
report_ratio('  taken from a comment', @$rates{qw(comment none)}, 'tps');
