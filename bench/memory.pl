# The time and the private memory of each step in the life of a large history: first of VERSIONS
# versions from two statements, and then of COMMITS one-row commits.  Either may be 0.
use strict;
use warnings FATAL => 'all';

use Bench qw(sql megabytes_added watch_workers report);
use Time::HiRes qw(time);

my $versions = $ENV{VERSIONS} // 1_000_000;
my $commits = $ENV{COMMITS} // 50_000;
my $budget = 16;

# A step may fill maintenance_work_mem, and use some more beside it.
sub step
{
	my ($label, $statement) = @_;
	my ($start, $added) = (time);
	my (undef, $worker) = watch_workers(sub { $added = megabytes_added('', $statement) });

	return report("  $label, MB added",
		$added, sprintf('(%.1f s; workers: %.0f MB)', time - $start, $worker), '< 64');
}

sub require_answer
{
	my ($query, $answer) = @_;

	return "DO \$\$ BEGIN ASSERT ($query) = $answer; END \$\$";
}

sub life_of
{
	my ($name, $rows, $updates, $write) = @_;

	sql("CREATE DATABASE $name");
	local $ENV{PGDATABASE} = $name;
	sql(<<"SQL");
ALTER DATABASE $name SET maintenance_work_mem = '${budget}MB';
ALTER DATABASE $name SET relata.disabled_tasks = 'compaction, retention';
CREATE EXTENSION relata;
CREATE TABLE reading (id int PRIMARY KEY, n int) USING relata;
SQL
	step('loading', "INSERT INTO reading SELECT id, 0 FROM generate_series(1, $rows) id");
	my $loaded = sql('SELECT relata.wait_stable()');
	step('updating', $write);
	step('sealing the rest', 'SELECT relata.checkpoint()');
	step('compacting', require_answer("SELECT relata.compact('reading')", $updates));
	step(
		'a past sum',
		require_answer(
			"SELECT count(*) + sum(n) FROM reading r WHERE relata.as_of_system(r, '$loaded')",
			$rows));
	step('100,000 events of the feed',
		"SELECT count(*) FROM relata.changes(relata.open_tail('reading', '$loaded'), 100000)");
	step('the audit log', 'SELECT count(*) FROM relata.audit_log');
	step('erasing a row', q{SELECT length(relata.forget('reading', '{"id": 1}', 'asked'))});
	step('verifying', require_answer('SELECT count(*) FROM relata.verify()', 0));
	return;
}

if ($versions > 0)
{
	print "  $versions versions\n";
	life_of('versions', int($versions / 2), int($versions / 2), 'UPDATE reading SET n = id % 100');
}
if ($commits > 0)
{
	print "  $commits commits\n";
	life_of('commits', 10_000, $commits, <<"SQL");
DO \$\$ BEGIN
    FOR i IN 1 .. $commits LOOP
        UPDATE reading SET n = i WHERE id = 1 + i % 10000;
        COMMIT;
    END LOOP;
END \$\$
SQL
}
