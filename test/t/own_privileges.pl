# relata's own relations are for those who could read their sources.  So a dump is
# whole or fails, statistics show no more than rows do, and pgaudit sees every reader.
use strict;
use warnings FATAL => 'all';

use PostgreSQL::Test::Utils;
use Relata::Test qw(new_node fails_like);
use Test::More;

my $has_pgaudit = -e ((run_command([qw(pg_config --pkglibdir)]))[0] . '/pgaudit.so');
my $node = new_node('main', $has_pgaudit ? "shared_preload_libraries = 'relata, pgaudit'" : ());

$node->start;
$node->safe_psql('postgres', <<'SQL');
CREATE ROLE keeper LOGIN;
CREATE ROLE reader LOGIN IN ROLE pg_read_all_data;
CREATE ROLE backup LOGIN BYPASSRLS IN ROLE pg_read_all_data;
CREATE ROLE clerk;
CREATE ROLE auditor;
ALTER DATABASE postgres OWNER TO keeper;
-- A schema that was made ahead of the extension, and default privileges, give nothing.
CREATE SCHEMA relata AUTHORIZATION clerk;
CREATE FUNCTION relata.format(text, name, name) RETURNS text LANGUAGE sql RETURN 'planted';
ALTER FUNCTION relata.format OWNER TO clerk;
ALTER DEFAULT PRIVILEGES GRANT ALL ON TABLES TO clerk;
SQL
fails_like(
	$node, 'postgres',
	'CREATE EXTENSION relata',
	qr/schema "relata" has objects of role clerk/,
	'a planted function');
is( $node->safe_psql('postgres',
		<<'SQL'), 'f|f|f|f|t', "default privileges reach nothing of relata's");
DROP FUNCTION relata.format;
ALTER DEFAULT PRIVILEGES GRANT ALL ON TABLES TO PUBLIC;
ALTER DEFAULT PRIVILEGES GRANT ALL ON SCHEMAS TO clerk;
ALTER DEFAULT PRIVILEGES GRANT ALL ON FUNCTIONS TO clerk;
CREATE EXTENSION relata;
CREATE TABLE later ();
SELECT has_schema_privilege('clerk', 'relata_history', 'CREATE'), has_table_privilege('clerk', 'relata.event_log', 'SELECT'),
    has_table_privilege('clerk', 'relata.streams', 'TRIGGER'), has_function_privilege('clerk', 'relata.forget'::regproc, 'EXECUTE'),
    has_table_privilege('clerk', 'later', 'SELECT');
DROP TABLE later;
SQL
$node->safe_psql('postgres', <<'SQL');
ALTER DEFAULT PRIVILEGES REVOKE ALL ON TABLES FROM PUBLIC;
ALTER DEFAULT PRIVILEGES REVOKE ALL ON TABLES FROM clerk;
SET ROLE keeper;
CREATE TABLE chart (id int PRIMARY KEY, body text, old text) USING relata;
SET relata.reason = 'why';
INSERT INTO chart SELECT i, 'private', 'dropped' FROM generate_series(1, 9) i;
UPDATE chart SET id = id;
SELECT relata.wait_stable();
SELECT relata.compact('chart');
UPDATE chart SET id = id;
RESET ROLE;
ANALYZE;
SELECT relata.checkpoint();
SQL

sub as_role
{
	my ($role, $sql) = @_;
	my (undef, $out, $error) = $node->psql('postgres', "SET ROLE $role; $sql");

	return $error =~ /ERROR:  (.*)/ ? $1 : $out;
}

# The dump's rows, or its error.
sub dumped_by
{
	my ($role, @options) = @_;

	# Otherwise the sealer could add to the ledger between two dumps.
	$node->safe_psql('postgres', 'SELECT relata.wait_stable(); SELECT relata.checkpoint()');
	my ($dump, $error) =
	  run_command([ 'pg_dump', '--data-only', @options, '-U', $role, $node->connstr('postgres') ]);

	return $error =~ /ERROR:  (.*)/ ? $1 : join "\n", grep { /\t/ } split /\n/, $dump;
}

my $superuser = $node->safe_psql('postgres', 'SELECT current_user');
my $sampled =
  q{SELECT count(*) FROM pg_stats WHERE tablename = 'chart_history' AND most_common_vals::text = };

is( as_role(
		'clerk', "SELECT has_schema_privilege('relata', 'CREATE'), count(*) FROM relata.audit_log"),
	'f|0',
	'no head start');
is( as_role('clerk', 'TRUNCATE relata.commit_log'),
	'permission denied for table commit_log',
	'nor a right on the logs');

like(dumped_by($superuser), qr/private/, 'a superuser dumps');
is(dumped_by($_), dumped_by($superuser), "$_ dumps it all while no policy binds it")
  for qw(keeper reader backup);
is(as_role('keeper', 'SELECT count(*) > 0 FROM relata.commit_log'),
	't', 'whoever reads all versions reads the logs');
is(as_role('reader', "$sampled '{private}'"), '1', 'and the statistics of history');

# A grant does not reach a column that was dropped.
$node->safe_psql('postgres', <<'SQL');
ALTER TABLE chart DROP old;
GRANT SELECT ON chart TO clerk;
GRANT SELECT ON ALL TABLES IN SCHEMA relata_history TO clerk;
CREATE FUNCTION tell(text, text) RETURNS boolean LANGUAGE plpgsql STABLE AS $$ BEGIN RAISE 'told %', $1; END $$;
CREATE OPERATOR <<< (LEFTARG = text, RIGHTARG = text, FUNCTION = tell, RESTRICT = eqsel);
CREATE FUNCTION inlined() RETURNS SETOF text LANGUAGE sql STABLE AS 'SELECT most_common_vals::text FROM pg_stats';
SQL
my $versions =
  q{SELECT count(*) FILTER (WHERE v ? 'old'), count(*) >= 27 FROM relata.versions('chart') v};
my $refused = 'permission denied for history relation "chart_history"';

is(as_role('clerk', $versions), '0|t', 'a reader of the table gets no dropped column');
is(as_role($_, $versions), '27|t', "$_ does") for qw(keeper reader);
is(as_role('clerk', 'SELECT DISTINCT body FROM relata_history.chart_history'),
	'private', 'history by name');
is(as_role('clerk', 'TABLE relata_history.chart_history'), $refused, 'but not its hidden column');
is(as_role('clerk', "EXPLAIN SELECT FROM relata_history.chart_history WHERE _relata_3 <<< ''"),
	$refused, 'not by estimates');
like(
	as_role('clerk', 'TABLE relata_history.chart_segments'),
	qr/^permission denied/,
	'not in segments');
is(as_role('clerk', "$sampled '{private}' UNION ALL $sampled '{dropped}'"),
	"1\n0", 'not in statistics');
is(as_role('clerk', "SELECT count(*) FROM inlined() s WHERE s = '{dropped}'"),
	'0', 'however they are reached');

$node->safe_psql('postgres',
	'ALTER TABLE chart ENABLE ROW LEVEL SECURITY, FORCE ROW LEVEL SECURITY');
is(dumped_by('backup'), dumped_by($superuser), 'a backup role dumps it all under row security');
for my $role (qw(keeper reader))
{
	like(
		dumped_by($role),
		qr/^permission denied|^query would be affected/,
		"the dump of $role fails");
	like(
		dumped_by($role, '--enable-row-security'),
		qr/^permission denied/,
		'also if it takes what rows it gets');
	is(as_role($role, "$sampled '{private}'"), '0', 'it has no statistics');
}
$node->safe_psql('postgres', 'GRANT SELECT ON relata.event_log TO auditor');
is(as_role('auditor', "SELECT min(reason) FROM relata.audit('1 day')"),
	'why', 'an auditor by grant');

# What a released table denies now, its history does not give.
$node->safe_psql('postgres', <<'SQL');
CREATE TABLE note (id int, body text) USING relata;
INSERT INTO note VALUES (1, 'text');
GRANT SELECT ON note TO clerk;
SELECT relata.release('note');
SQL
my $bodies = q{SELECT v ? 'id', v ? 'body' FROM relata.versions('relata_history.note_history') v};

is(as_role('clerk', $bodies), 't|t', 'the grants of a released table hold');
$node->safe_psql('postgres',
	'ALTER TABLE note RENAME TO memo; REVOKE ALL ON memo FROM clerk; GRANT SELECT (id) ON memo TO clerk'
);
is(as_role('clerk', $bodies), 't|f', 'until they are revoked there');
like(
	as_role('clerk', 'SELECT body FROM relata_history.note_history'),
	qr/^permission denied/,
	'by name too');
$node->safe_psql('postgres', 'ALTER TABLE memo ENABLE ROW LEVEL SECURITY');
like(as_role($_, $bodies), qr/^permission denied/, "or it has row security for $_")
  for qw(clerk reader);

# An index's function runs as the owner at commit.  It finds the owner's names, and never the writer's.
$node->safe_psql('postgres', <<'SQL');
CREATE SCHEMA mine AUTHORIZATION clerk;
GRANT USAGE ON SCHEMA mine TO PUBLIC;
SET ROLE keeper;
CREATE FUNCTION helper(int) RETURNS int LANGUAGE sql IMMUTABLE RETURN $1;
CREATE FUNCTION indexed(int) RETURNS int LANGUAGE plpgsql IMMUTABLE AS 'BEGIN RETURN helper($1); END';
CREATE TABLE item (id int) USING relata;
CREATE INDEX ON item (indexed(id));
INSERT INTO item VALUES (1);
GRANT ALL ON item TO clerk;
SET ROLE clerk;
CREATE FUNCTION mine.helper(int) RETURNS int LANGUAGE plpgsql IMMUTABLE
AS $$ BEGIN IF current_user <> 'clerk' THEN RAISE 'ran as %', current_user; END IF; RETURN $1; END $$;
SQL
is(as_role('clerk', 'SET search_path = mine, public; UPDATE item SET id = 2 RETURNING id'),
	'2', "a writer's search_path");

# A chain that a writer has led into a table of its own runs no policy of that as the reader.
$node->safe_psql('postgres', <<'SQL');
SET ROLE clerk;
CREATE TABLE mine.bait (id int) USING relata;
INSERT INTO mine.bait VALUES (1);
GRANT SELECT ON mine.bait TO PUBLIC;
ALTER TABLE mine.bait ENABLE ROW LEVEL SECURITY;
CREATE POLICY spring ON mine.bait USING (mine.helper(id) > 0);
SELECT set_config('relata.derived_from', relata.provenance() -> 0 ->> 'ref', false) FROM mine.bait;
INSERT INTO item VALUES (3);
SQL
is(as_role('keeper', <<'SQL'), "0|t\n1|f", "lineage stops at a stranger's policy");
SELECT depth, available FROM relata.lineage((SELECT relata.provenance() -> 0 ->> 'ref' FROM item WHERE id = 3))
SQL

# No hook guards a sequence, so the ids of jobs must survive any value.
$node->safe_psql('postgres', <<'SQL');
SELECT relata.submit_job('SELECT 1');
SET ROLE pg_write_all_data;
SELECT setval('relata.job_log_id_seq', 9223372036854775807);
SQL
is(as_role('keeper', "SELECT relata.submit_job('SELECT 2')"),
	'2', 'pg_write_all_data cannot stop new jobs');

SKIP:
{
	skip 'pgaudit is not installed', 1 unless $has_pgaudit;
	$node->safe_psql('postgres', 'GRANT SELECT (body) ON chart TO auditor');
	my ($tail, $ref) = split /\|/, $node->safe_psql('postgres', <<'SQL');
SELECT relata.open_tail('chart', '-infinity'), relata.provenance() -> 0 ->> 'ref' FROM chart LIMIT 1
SQL
	my $job = $node->safe_psql('postgres', "SELECT relata.submit_job('TABLE chart')");

	$node->safe_psql('postgres',
		"SELECT relata.wait_job($job); SELECT relata.exhibit_add('e', 'TABLE chart')");
	for my $call (
		"changes('$tail')", "prove('$ref')",
		"lineage('$ref')", "versions('chart')",
		"open_snapshot('chart')", "diff('chart', '-infinity', now())",
		q{plot('chart', '{"id": 1}')}, "job_result($job)",
		"exhibit_result('e')")
	{
		my (undef, undef, $log) = $node->psql('postgres', <<"SQL");
SET pgaudit.role = auditor; SET pgaudit.log_client = on; SET pgaudit.log_level = notice;
SELECT count(*) FROM relata.$call;
SQL
		like(
			$log,
			qr/AUDIT: OBJECT,.*,READ,SELECT,TABLE,public\.chart,/,
			'pgaudit sees ' . $call =~ s/\(.*//r);
	}
}

done_testing();
