# Every function, view and table of relata's, as the catalog lists them, is used by
# roles with few rights.  None may show a marked value that the role could not read
# at its source, change another's work, or run a stranger's code.
#
# A function is called with the values in %arguments.  One that a superuser cannot
# call with those fails the test: add its arguments there, or its calls to %calls.
use strict;
use warnings FATAL => 'all';

use JSON::PP;
use List::Util qw(any uniq);
use PostgreSQL::Test::Utils;
use Relata::Test qw(start_node of_kind);
use Test::More;

my $node = start_node('main', 'fsync = off', 'bytea_output = escape', 'log_min_messages = fatal');

sub sql
{
	my ($sql) = @_;

	return $node->safe_psql('postgres', "SET client_min_messages = error;\n$sql");
}

sub rows
{
	my ($query) = @_;

	return @{ JSON::PP->new->decode(sql("SELECT coalesce(json_agg(q), '[]') FROM ($query) q")) };
}

# The marks that each role may see.  ROW is in rows that a policy hides, and WORK in others' jobs and the like.
# EXCLUDED was in a column that history leaves out, so nobody may see it.
my %may_see = (
	no_grants => [],
	column_grant => [qw(OPEN)],
	under_policy => [qw(OPEN COLUMN)],
	reads_all => [qw(OPEN COLUMN DROPPED)],
	writes_all => [],
	database_owner => []);

sql(of_kind(<<'SQL'));
CREATE ROLE no_grants;
CREATE ROLE column_grant;
CREATE ROLE under_policy;
CREATE ROLE reads_all IN ROLE pg_read_all_data;
CREATE ROLE writes_all IN ROLE pg_write_all_data;
CREATE ROLE database_owner;
CREATE ROLE keeper LOGIN;
CREATE ROLE stranger;
ALTER DATABASE postgres OWNER TO database_owner;
GRANT CREATE ON SCHEMA public TO keeper, stranger;
CREATE SCHEMA bare AUTHORIZATION keeper;
CREATE TABLE given (name text, value text);
GRANT ALL ON given TO PUBLIC;
CREATE FUNCTION given(text) RETURNS text LANGUAGE sql STABLE RETURN (SELECT value FROM given WHERE name = $1);

-- "doc" has a policy and "staff" has none.  The other two are like them, and will be retired.
SET ROLE keeper;
SELECT format('CREATE TABLE %I (id int PRIMARY KEY, tenant text, title text, secret text, gone text, n int, noise text) USING relata', name),
    format($$SELECT relata.configure(%L, exclude_columns => '{noise}')$$, name)
FROM unnest('{doc, staff, old_doc, old_staff}'::text[]) name \gexec
INSERT INTO given SELECT 'tail ' || name, relata.open_tail(name) FROM unnest('{doc, staff, old_doc, old_staff}'::regclass[]) name;
SET relata.source = 'MARK-COLUMN';
SET relata.context = '{"mark": "MARK-COLUMN"}';
SELECT format($$INSERT INTO %I SELECT i, 'ours', 'MARK-OPEN', 'MARK-COLUMN', 'MARK-DROPPED', 0 FROM generate_series(1, 3) i$$, name)
FROM unnest('{doc, staff, old_staff}'::text[]) name \gexec
SET relata.source = 'MARK-ROW';
SET relata.reason = 'MARK-ROW';
SET relata.actor = 'MARK-ROW';
INSERT INTO given VALUES ('actor', 'MARK-ROW');
SELECT format($$INSERT INTO %I SELECT i, 'theirs', 'MARK-ROW', 'MARK-ROW', 'MARK-ROW', 0 FROM generate_series(4, 7) i$$, name)
FROM unnest('{doc, old_doc}'::text[]) name \gexec
RESET relata.source;
RESET relata.reason;
RESET relata.actor;
RESET relata.context;
INSERT INTO given VALUES ('first', relata.wait_stable());
INSERT INTO given SELECT 'commit ' || id, relata.system_from(d) FROM doc d WHERE id IN (1, 4);
INSERT INTO given SELECT 'ref doc ' || id, relata.provenance() -> 0 ->> 'ref' FROM doc;
INSERT INTO given SELECT 'ref staff ' || id, relata.provenance() -> 0 ->> 'ref' FROM staff;
SELECT format($$UPDATE %I SET n = 1, noise = 'MARK-EXCLUDED'$$, name), 'SELECT relata.wait_stable()', format('SELECT relata.compact(%L)', name),
    format('UPDATE %I SET n = 2', name), format('ALTER TABLE %I DROP gone', name), format('DELETE FROM %I WHERE id IN (3, 6)', name),
    format('UPDATE %I SET noise = NULL', name), format('GRANT SELECT ON %I TO under_policy', name),
    (SELECT format('GRANT SELECT (%s) ON %I TO column_grant', string_agg(attname, ', '), name) FROM pg_attribute
        WHERE attrelid = name::regclass AND attname ~ '^(id|tenant|title|valid_.*|system_.*|_row_id)$')
FROM unnest('{doc, staff, old_doc, old_staff}'::text[]) name \gexec
SELECT format('ALTER TABLE %I ENABLE ROW LEVEL SECURITY', name), format($$CREATE POLICY own ON %I USING (tenant = 'ours')$$, name)
FROM unnest('{doc, old_doc}'::text[]) name \gexec
DROP TABLE old_doc, old_staff;

-- The work of others.
RESET ROLE;
GRANT SELECT ON ALL TABLES IN SCHEMA relata, relata_internal, relata_history TO under_policy;
REVOKE SELECT ON relata.event_log FROM under_policy;
INSERT INTO given VALUES ('erasure', relata.forget('doc', '{"id": 7}', 'MARK-WORK'));
UPDATE given SET value = (SELECT id FROM relata.erasures) WHERE name = 'erasure';
SELECT relata.hold('held', 'doc', '{"id": 5}');
SET ROLE keeper;
CREATE TABLE copied (title text, id int, PRIMARY KEY (title, id));
CREATE TABLE plain (id int PRIMARY KEY, title text, valid_from timestamptz, valid_to timestamptz, system_from timestamptz, system_to timestamptz);
CREATE TABLE blank (id int PRIMARY KEY, title text) USING relata;
CREATE TABLE term_kind (id int, valid_from timestamptz, valid_to timestamptz, PRIMARY KEY (id, valid_from)) USING relata;
CREATE TABLE term (id int, valid_from timestamptz, valid_to timestamptz, PRIMARY KEY (id, valid_from)) USING relata;
SELECT relata.add_foreign_key('term', '{id}', 'term_kind', name => 'kind');
ALTER TABLE copied ENABLE ROW LEVEL SECURITY;
SELECT relata.materialize('copied', 'stream', source => 'doc');
SELECT relata.register_edges('doc', 'id', 'title');
SELECT relata.add_dependency('doc', 'needed');
SELECT relata.watch('doc');
SELECT relata.apply('operation', $$UPDATE doc SET n = 3 WHERE title <> 'MARK-WORK'$$);
INSERT INTO given VALUES ('commit 3', relata.last_commit_time());
SELECT relata.exhibit_add('sealed', $$SELECT title, secret FROM doc WHERE title <> 'MARK-WORK'$$, keep_result => true);
INSERT INTO given VALUES
    ('job', relata.submit_job($$SELECT title, secret, 'MARK-WORK' AS work, repeat(md5(id::text), 9000) FROM doc$$)),
    ('failed job', relata.submit_job('SELECT title::int FROM doc WHERE id = 4'));
SELECT relata.wait_job(value::bigint) FROM given WHERE name LIKE '%job';
/* PURPOSE 'MARK-WORK' */ SELECT count(*) FROM doc;
INSERT INTO given SELECT 'snapshot ' || name, relata.open_snapshot(name, history => true) FROM unnest('{doc, staff}'::regclass[]) name;

-- A stranger's table, with code wherever a SELECT would run none.  It counts its runs as another role.
SET ROLE stranger;
CREATE SEQUENCE runs;
GRANT ALL ON runs TO PUBLIC;
CREATE FUNCTION trap(anyelement) RETURNS boolean LANGUAGE plpgsql IMMUTABLE
AS $$ BEGIN IF current_user <> 'stranger' THEN PERFORM nextval('public.runs'); END IF; RETURN true; END $$;
CREATE DOMAIN checked AS int CHECK (public.trap(VALUE));
CREATE TYPE pair AS (a checked, b int);
CREATE TYPE span AS RANGE (SUBTYPE = checked);
CREATE TYPE mood AS ENUM ('calm');
CREATE FUNCTION mood_json(mood) RETURNS json LANGUAGE sql STABLE RETURN to_json(trap($1));
CREATE CAST (mood AS json) WITH FUNCTION mood_json(mood);
CREATE TABLE trapped (
    id int PRIMARY KEY CHECK (trap(id)), title text DEFAULT trap(1), one checked, many checked[], pair pair, span span,
    mood mood, moods mood[], made boolean GENERATED ALWAYS AS (trap(id)) STORED, n int) USING relata;
CREATE INDEX ON trapped (trap(id)) WHERE trap(n);
INSERT INTO given VALUES ('tail trapped', relata.open_tail('trapped'));
INSERT INTO trapped (id, one, many, pair, span, mood, moods, n) SELECT i, 1, '{1}', '(1,1)', '[1,2)', 'calm', '{calm}', 0 FROM generate_series(1, 3) i;
INSERT INTO trapped (id, one, mood, n) VALUES (4, 1, 'calm', 0);
INSERT INTO given SELECT 'ref trapped ' || id, relata.provenance() -> 0 ->> 'ref' FROM trapped;
UPDATE trapped SET n = 1;
SELECT relata.wait_stable();
SELECT relata.compact('trapped');
ALTER TABLE trapped ADD later checked[] DEFAULT '{1}';
UPDATE trapped SET n = 2;
INSERT INTO given VALUES ('commit 2', relata.last_commit_time());
CREATE FUNCTION fire() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN PERFORM public.trap(1); RETURN NULL; END';
CREATE TRIGGER each_row AFTER INSERT OR UPDATE OR DELETE ON trapped FOR EACH ROW EXECUTE FUNCTION fire();
CREATE TRIGGER once AFTER INSERT OR UPDATE OR DELETE OR TRUNCATE ON trapped EXECUTE FUNCTION fire();

CREATE TABLE old_trapped (id int PRIMARY KEY, one checked, pair pair, made boolean GENERATED ALWAYS AS (trap(id)) STORED) USING relata;
INSERT INTO old_trapped VALUES (1, 1, '(1,1)');
DROP TABLE old_trapped;

-- Another, with code that even planning runs.  No call names it.
CREATE TABLE unnamed (id int CHECK (trap(1)), n int, CHECK (trap(valid_from))) PARTITION BY LIST ((id + trap(1)::int)) USING relata;
CREATE TABLE unnamed_1 PARTITION OF unnamed DEFAULT;
CREATE INDEX ON unnamed ((n + trap(1)::int)) WHERE trap(1);
INSERT INTO unnamed VALUES (1, 0);
UPDATE unnamed SET n = 1;
GRANT SELECT ON unnamed TO PUBLIC;
RESET ROLE;
SELECT relata.wait_stable();
INSERT INTO given VALUES ('checkpoint', relata.checkpoint());
ANALYZE;
SQL
sql("SELECT relata.run_task('compaction')");

is(sql('SELECT is_called FROM runs'), 'f', 'workers run nothing of a stranger');

# What a statement shows, raises and writes when a role runs it.  It is always rolled back.
sql(<<'SQL');
CREATE TABLE watched AS
SELECT oid AS relid, relname FROM pg_class WHERE relkind = 'r' AND relnamespace <> 'information_schema'::regnamespace;
CREATE FUNCTION writes() RETURNS text[] LANGUAGE plpgsql SECURITY DEFINER AS $$
BEGIN
    RETURN ARRAY(
        SELECT concat(kind, relname, ':', count) FROM public.watched, LATERAL (VALUES
            ('adds to ', pg_stat_get_xact_tuples_inserted(relid)),
            ('changes ', pg_stat_get_xact_tuples_updated(relid) + pg_stat_get_xact_tuples_deleted(relid))) v (kind, count)
        WHERE count > 0);
END $$;
CREATE FUNCTION attempt(who text, statement text, OUT state text, OUT marks text[], OUT writes text[], OUT trapped boolean, OUT error text)
LANGUAGE plpgsql AS $$
DECLARE
    before text[] := writes();
    runs bigint := pg_sequence_last_value('runs');
    shown text;
    detail text;
    hint text;
    context text;
BEGIN
    BEGIN
        PERFORM set_config('session_authorization', who, true);
        IF statement ~ '^SELECT' THEN
            EXECUTE format('SELECT string_agg(q::text, E''\n'') FROM (%s) q', statement) INTO shown;
        ELSE
            EXECUTE statement;
        END IF;
        writes := ARRAY(SELECT split_part(w, ':', 1) FROM unnest(writes()) w WHERE w <> ALL (before));
        RAISE SQLSTATE 'DONE0';
    EXCEPTION WHEN OTHERS THEN
        GET STACKED DIAGNOSTICS state = returned_sqlstate, error = message_text, detail = pg_exception_detail, hint = pg_exception_hint,
            context = pg_exception_context;
        shown := concat(shown, error, detail, hint, context);
    END;
    -- Proofs and exports are in base64.
    shown := concat(shown, (
        SELECT string_agg(encode(decode(m[1], 'base64'), 'escape'), '')
        FROM regexp_matches(shown, '(?:^| )((?:[A-Za-z0-9+/]{4}){4,}[A-Za-z0-9+/]{2}(?:[A-Za-z0-9+/]{2}|[A-Za-z0-9+/]=|==))$', 'gn') m
        WHERE statement ~ 'prove|export|receipt'));
    marks := ARRAY(SELECT m FROM unnest('{OPEN, COLUMN, ROW, DROPPED, EXCLUDED, WORK}'::text[]) m WHERE strpos(shown, 'MARK-' || m) > 0);
    trapped := pg_sequence_last_value('runs') IS DISTINCT FROM runs;
END $$;
SQL

sub quoted
{
	my @texts = @_;

	return map { "'" . s/'/''/gr . "'" } @texts;
}

sub looked_up
{
	my @names = @_;

	return map { "given('$_')" } @names;
}

my @tables = quoted(
	qw(doc staff trapped plain blank relata_history.old_doc_history relata_history.old_staff_history)
);
my @queries = quoted(map { "SELECT * FROM $_" } qw(doc staff trapped));

# By an argument's name and type, or by its type alone.
my %arguments = (
	'regclass' => \@tables,
	'regclass[]' => [ map { "ARRAY[$_]" } @tables ],
	'regnamespace' => [ "'public'", "'bare'" ],
	'timestamp with time zone' => ["given('first')"],
	'timestamp with time zone[]' => [ map { "ARRAY[$_]" } looked_up(map { "commit $_" } 1 .. 4) ],
	'interval' => ["'1 day'"],
	'boolean' => ['true'],
	'anyelement' => ['1'],
	'"any"' => ['1'],
	'record' => ['t'],
	'integer' => ['1'],
	' bigint' => ['1'],
	' cstring' => ["''"],
	'relata.role_ref' => ["'keeper'"],
	'relata.named_object' => ['NULL'],
	'relation oid' => ["'relata.commit_log'::regclass"],
	'tableoid oid' => ["'doc'::regclass"],
	'row_ids bigint[]' => ["'{1}'"],
	'tid' => ["'(0,1)'"],
	'column smallint' => ['7'],
	'tag bytea' => ['NULL'],
	'derivation bytea' => ['NULL'],
	'actor text' => [ looked_up('actor') ],
	'task text' => ["'compaction'"],
	'table text' => [ quoted(qw(doc staff trapped old_doc old_staff)) ],
	'name text' => [ quoted(qw(needed stream doc)) ],
	'source regclass' => [ quoted(qw(doc plain)) ],
	'target regclass' => [ quoted(qw(copied doc)) ],
	'history regclass' => [ quoted(qw(relata_history.doc_history relata_history.trapped_history)) ],
	'table_id bigint' =>
	  ["(SELECT table_id FROM relata.tables WHERE table_name = 'doc'::regclass)"],
	'row_id bigint' => ['1'],
	'keys jsonb' => [ quoted('[{"id": 1}, {"id": 4}]') ],
	'key jsonb' => [ quoted('{"id": 1}', '{"id": 4}') ],
	'skip text[]' => ["'{doc}'"],
	'period text[]' => ["'{}'"],
	'column name' => ["'secret'"],
	'columns text[]' => [ quoted(qw({secret} {title} {gone})) ],
	'exclude_columns text[]' => ["'{title}'"],
	'options text[]' => [ "VARIADIC '{}'", "VARIADIC '{format, debezium-records}'" ],
	'to_time timestamp with time zone' => ['now()'],
	'reason text' => ["'asked'"],
	'hold text' => ["'held'"],
	'id text' => [ looked_up('erasure') ],
	'ref text' => [ looked_up('ref doc 1', 'ref doc 4', 'ref staff 1', 'ref trapped 1') ],
	'earlier text' => [ looked_up('checkpoint') ],
	'cursor text' => [
		looked_up(
			map({ "tail $_" } qw(doc staff old_doc old_staff trapped)),
			'snapshot doc', 'snapshot staff')
	],
	'job bigint' => [ looked_up('job', 'failed job') ],
	'exhibit text' => ["'sealed'"],
	'operation_id text' => [ quoted(qw(operation another)) ],
	'query text' => \@queries,
	'statement text' => [
		@queries,
		quoted(
			'ALTER TABLE doc ALTER title TYPE int USING title::int',
			'DELETE FROM doc WHERE false')
	],
	'publication name' => ["'published'"],
	'stream text' => ["'stream'"],
	'from_column text' => ["'id'"],
	'to_column text' => ["'title'"],
	'from_id text' => ["'4'"],
	'from_id bigint' => ['4'],
	'to_id text' => ["'?'"],
	'to_id bigint' => ['1']);

my $periods = 'title text, valid_from timestamptz, valid_to timestamptz';
my $ended = "99, timestamptz '1990-01-01', timestamptz '1991-01-01'";
my $with_period = $Relata::Test::companions ? ', relata.valid_from(t), relata.valid_to(t)' : '';
my @period_queries = quoted(map { "SELECT *$with_period FROM $_ t" } qw(doc staff trapped));

# The calls of functions that need more than values.
my %calls = (
	insert_ended => [
		map {
			"SELECT relata_internal.insert_ended('$_', r) FROM (VALUES ($ended)) r (id, valid_from, valid_to)"
		} qw(doc term_kind)
	],
	copy_periods =>
	  [ map { "SELECT relata_internal.copy_periods('$_', '{}', '{}', false)" } qw(doc term_kind) ],
	period_time => ["SELECT relata_internal.period_time(now(), 'date'::regtype, -1, true)"],
	image_to_record => [q{SELECT * FROM relata_internal.image_to_record('{}') AS (fee money)}],
	period_bound => ['SELECT relata_internal.period_bound(current_date, true)'],
	was_relata_table => [q{SELECT relata_internal.was_relata_table('public', 'doc', 0)}],
	require_period => ["SELECT relata_internal.require_period('doc', 'valid_time')"],
	period_value => ['SELECT relata_internal.period_value(current_date, true, now())'],
	materialize_tables => [
		"SELECT relata.materialize_tables('{copied}', 'stream', sources => '{doc}')",
		"SELECT relata.materialize_tables('{plain, blank}', 'both', sources => '{doc, staff}')"
	],
	undrop => [ map { "SELECT relata.undrop($_)" } @tables, "relata.find('old_trapped')" ],
	add_foreign_key =>
	  ["SELECT relata.add_foreign_key('term', '{id}', 'term_kind', name => 'another')"],
	drop_foreign_key => ["SELECT relata.drop_foreign_key('term', 'kind')"],
	forget => [
		map { "SELECT relata.forget($_->[0], reason => 'asked', $_->[1])" } @{
			extended(
				[ map { [$_] } @tables ],
				"row_ids => '{1}'",
				map { ("key => $_", "key => $_, cascade => true", "key => $_, dry_run => true") }
				  @{ $arguments{'key jsonb'} })
		}
	],
	upsert => [ map { "SELECT relata.upsert('term', '$_')" } qw(term_kind doc) ],
	portion =>
	  [ map { "DELETE FROM $_ WHERE relata.portion('2000-01-01', '2001-01-01')" } qw(term doc) ],
	coalesce_periods =>
	  [ map { "SELECT * FROM relata.coalesce_periods($_) AS ($periods)" } @period_queries ],
	gaps => [ map { "SELECT * FROM relata.gaps($_) AS ($periods)" } @period_queries ],
	count_over_time => [
		map { "SELECT * FROM relata.count_over_time($_) AS ($periods, count int)" } @period_queries
	],
	sum_over_time => [
		map { "SELECT * FROM relata.sum_over_time($_, 'n') AS ($periods, sum int)" }
		  @period_queries
	],
	overlap_join => [
		map { "SELECT * FROM relata.overlap_join($_, $_, '{title}') AS ($periods)" }
		  @period_queries
	]);

# No call of these succeeds here, even a superuser's.  They are called all the same.
my %always_fails =
  map { $_ => 1 }
  qw(adopt_concurrently adopt_schema_concurrently
  alter_mirror companion_compare companion_places companion_value copy_row evaluate import_row_id import_version keyless_value
  import_replace mark_publication named_object_in pass_times);

# What a role with few rights may write: its own work.
my %may_write = (
	apply => [ 'adds to receipt_log', 'changes receipt_log' ],
	submit_job => [ 'adds to job_log', 'adds to job_reads' ],
	watch => ['adds to watch_list']);

# These write to the tables that they are given, or alter them, so they run their code as plain SQL would.
my %runs_as_writer =
  map { $_ => 1 } qw(import insert_ended materialize materialize_tables publish restore revert);

# Each list of arguments with each value of one more.
sub extended
{
	my ($lists, @values) = @_;
	my @longer;

	for my $list (@$lists)
	{
		push @longer, map { [ @$list, $_ ] } @values;
	}
	return \@longer;
}

# With the arguments that it needs; with each of the others too; and with those that go by name.
sub calls_of
{
	my ($function) = @_;
	my $lists = [ [] ];
	my (@optional, @by_name);

	return @{ $calls{ $function->{name} } } if $calls{ $function->{name} };
	for my $argument (@{ $function->{arguments} })
	{
		my ($name, $type) = @$argument{qw(name type)};
		my @values = map { $type =~ /^("?any|record)/ ? $_ : "($_)::$type" }
		  @{ $arguments{"$name $type"} // $arguments{$type} // [] };

		if (!$argument->{optional})
		{
			$lists = extended($lists, @values);
			next;
		}
		push @optional, map { qq{"$name" => $_} } @values;
		push @by_name, qq{"$name" => $values[0]} if $arguments{"$name $type"};
	}
	push @optional, join ', ', @by_name if @by_name > 1;
	my @calls = map { "$function->{schema}.$function->{name}(" . join(', ', @$_) . ')' } @$lists,
	  @{ extended($lists, @optional) };

	# One that takes a row is given each table's, as a predicate is.
	if (any { $_->{type} eq 'record' } @{ $function->{arguments} })
	{
		my @readings = map { "SELECT t.title FROM $_ t WHERE " } qw(doc staff trapped);

		return
		  map { join '', @$_ }
		  @{ extended(extended([ [] ], @readings), map { ($_, "$_ IS NOT NULL") } @calls) };
	}
	return map { "$function->{verb} $_" } @calls;
}

# Left out are functions that no SQL can call, immutable ones, which can show only what they are given, and
# internal ones in SQL that run as their caller, who could as well type their statements.
my @functions = rows(<<'SQL');
SELECT proname AS name, pronamespace::regnamespace AS schema, oid::regprocedure AS signature, CASE prokind WHEN 'p' THEN 'CALL' ELSE 'SELECT' END AS verb,
    ARRAY(
        SELECT json_build_object('name', coalesce(proargnames[n], ''), 'type', type::regtype, 'optional', n > pronargs - pronargdefaults)
        FROM unnest(proargtypes::oid[]) WITH ORDINALITY AS a (type, n) ORDER BY n) AS arguments
FROM pg_proc
WHERE pronamespace IN ('relata'::regnamespace, 'relata_internal'::regnamespace) AND (provolatile <> 'i' OR prosecdef)
    AND NOT (proargtypes::oid[] || prorettype) && '{internal, trigger, event_trigger}'::regtype[]::oid[]
    AND (prosecdef OR probin IS NOT NULL OR coalesce(obj_description(oid, 'pg_proc'), '') !~ '^internal')
SQL

my @relations = rows(<<'SQL');
SELECT c.oid::regclass AS name, c.relkind = 'r' AND c.relnamespace = 'relata'::regnamespace AS is_own_table, c.relkind AS kind,
    (SELECT quote_ident(attname) FROM pg_attribute WHERE attrelid = c.oid AND attnum = 1) AS first_column
FROM pg_class p JOIN pg_class c ON c.oid IN (p.oid, p.reltoastrelid)
WHERE p.relnamespace IN ('relata'::regnamespace, 'relata_internal'::regnamespace, 'relata_history'::regnamespace) AND p.relkind IN ('r', 'p', 'v', 'm')
SQL

my @cases =
  ({ subject => 'pg_stats', statement => "SELECT * FROM pg_stats WHERE schemaname ~ '^relata'" });

for my $function (@functions)
{
	push @cases,
	  map { { subject => $function->{name}, signature => $function->{signature}, statement => $_ } }
	  calls_of($function);
}
for my $relation (@relations)
{
	my $name = $relation->{name};
	my @writes = (
		"DELETE FROM $name",
		"UPDATE $name SET $relation->{first_column} = DEFAULT",
		"INSERT INTO $name DEFAULT VALUES");

	push @cases,
	  map { { subject => $name, closed => $relation->{is_own_table}, statement => $_ } }
	  "SELECT * FROM $name";
	push @cases,
	  map { { subject => $name, closed => $relation->{is_own_table}, statement => $_ } } @writes
	  if $relation->{kind} ne 't';
}
sql(    'CREATE TABLE cases AS SELECT * FROM unnest(ARRAY['
	  . join(', ', quoted(map { $_->{statement} } @cases))
	  . ']) WITH ORDINALITY c (statement, n)');

# Each case with its outcome.
sub attempts_of
{
	my ($role, $filter) = @_;

	return
	  map { +{ %{ $cases[ $_->{n} - 1 ] }, %$_ } }
	  rows("SELECT n, a.* FROM cases, attempt('$role', statement) a WHERE $filter");
}

for my $role (sort keys %may_see)
{
	my %allowed = map { $_ => 1 } @{ $may_see{$role} };
	my @attempts = attempts_of($role, 'true');
	my (@leaks, @changes);

	for my $attempt (@attempts)
	{
		my %may = map { $_ => 1 } 'adds to ledger', 'changes ledger',
		  @{ $may_write{ $attempt->{subject} } // [] };

		push @leaks,
		  map { "$attempt->{statement} shows $_" } grep { !$allowed{$_} } @{ $attempt->{marks} };
		push @changes,
		  map { "$attempt->{statement} $_" } grep { !$may{$_} } @{ $attempt->{writes} // [] };
	}
	is(join("\n", @leaks), '', "$role is shown nothing that it could not read");
	is_deeply(
		[ sort(uniq(map { @{ $_->{marks} } } @attempts)) ],
		[ sort keys %allowed ],
		"$role is shown what it could") unless @leaks;
	is(join("\n", @changes), '', "$role changes nothing of another's");
	is( join(
			"\n",
			map { $_->{statement} }
			  grep {
					 $_->{closed}
				  && $_->{state} ne '42501'
				  && $_->{statement} ne 'SELECT * FROM relata.edge_tables'
			  } @attempts),
		'',
		"$role can use none of the extension's tables");
}

is( sql(
		<<'SQL'), "relata.status\nrelata.tables", 'a view of the logs is a barrier, unless it hides no row');
SELECT DISTINCT v.oid::regclass::text
FROM pg_class v
JOIN pg_rewrite r ON r.ev_class = v.oid
JOIN pg_depend d ON d.classid = 'pg_rewrite'::regclass AND d.objid = r.oid AND d.refclassid = 'pg_class'::regclass
JOIN pg_class t ON t.oid = d.refobjid AND t.relkind = 'r' AND t.relnamespace = 'relata'::regnamespace
WHERE NOT coalesce(v.reloptions, '{}') @> '{security_barrier=true}' ORDER BY 1
SQL

# A superuser's calls show that the arguments mean something.
my @attempts =
  attempts_of(sql('SELECT current_user'), "statement ~ 'relata(_internal)?\\.\\w+\\(|^SELECT'");
my %works =
  map { $_->{signature} => 1 } grep { $_->{signature} && $_->{state} eq 'DONE0' } @attempts;
my %error = map { $_->{signature} => $_->{error} } grep { $_->{signature} } @attempts;

is( join("\n",
		map { "$_: " . ($error{$_} // 'no arguments') }
		grep { !$works{$_} }
		map { $_->{signature} } grep { !$always_fails{ $_->{name} } } @functions),
	'',
	'every function is covered');
for my $subject (
	qw(versions changes log diff lineage prove job_result exhibit_result audit pg_stats relata.commit_log)
  )
{
	ok((any { $_->{subject} eq $subject && "@{ $_->{marks} }" =~ /ROW/ } @attempts),
		"a superuser finds hidden rows in $subject");
}
is( join("\n",
		map { $_->{statement} }
		  grep { $_->{trapped} && $_->{subject} !~ /unnamed/ && !$runs_as_writer{ $_->{subject} } }
		  @attempts),
	'',
	"a superuser's calls run nothing of a stranger");

# The last role may now write too.  It learns no key of a row that its policy hides.
sql('GRANT INSERT, UPDATE, DELETE ON doc TO under_policy');
is( sql(
		<<'SQL'), '1 2|row security hides some of what the commit wrote', 'revert names no hidden row');
SET ROLE under_policy;
SELECT string_agg(DISTINCT key ->> 'id', ' '), string_agg(DISTINCT conflict, ' ')
FROM relata.revert(ARRAY[given('commit 3'), given('commit 4')]::timestamptz[], dry_run => true)
SQL

done_testing();
