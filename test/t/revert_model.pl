# Random commits go to relata tables, and each is then reverted.  That must give what plain twins
# hold after a replay without it, or report a conflict and change nothing.
#
# A statement names its row by a tag that never changes, and writes a value that the row lacks.  So
# it means the same in the replay.  The twin of the timeline has a row for each day.
use strict;
use warnings FATAL => 'all';

use PostgreSQL::Test::Utils;
use Relata::Test qw(start_node);
use Test::More;

my $seed = $ENV{RELATA_SEED} // 1;
my $commits = 45;
my $node = start_node('main', 'fsync = off');

my $shared = <<'SQL';
CREATE TABLE parent (id int PRIMARY KEY, tag int, a int, b int, code int UNIQUE, loud text);
CREATE TABLE child (tag int, zone int, a int, b int,
    parent int REFERENCES parent ON DELETE CASCADE ON UPDATE CASCADE,
    friend int REFERENCES parent ON DELETE SET NULL ON UPDATE CASCADE) PARTITION BY LIST (zone);
CREATE TABLE child_0 PARTITION OF child FOR VALUES IN (0);
CREATE TABLE child_1 PARTITION OF child FOR VALUES IN (1);
CREATE TABLE entry (tag int PRIMARY KEY, a int, b int);
CREATE TABLE total (a int);
INSERT INTO total VALUES (0);
CREATE FUNCTION add_up() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    UPDATE total SET a = a + coalesce(NEW.a, 0) - coalesce(OLD.a, 0) WHERE NEW.a IS DISTINCT FROM OLD.a;
    RETURN NULL;
END $$;
CREATE TRIGGER add_up AFTER INSERT OR UPDATE OR DELETE ON entry FOR EACH ROW EXECUTE FUNCTION add_up();
CREATE FUNCTION shout() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN NEW.loud := NEW.a || '!'; RETURN NEW; END $$;
CREATE TRIGGER shout BEFORE INSERT OR UPDATE ON parent FOR EACH ROW EXECUTE FUNCTION shout();
SQL

my $state = <<'SQL';
CREATE FUNCTION state() RETURNS text LANGUAGE sql AS $$
    SELECT string_agg(line, E'\n' ORDER BY line) FROM (
        SELECT 'parent' || (id, tag, a, b, code, loud) FROM parent
        UNION ALL SELECT 'child' || (tag, zone, a, b, parent, friend) FROM child
        UNION ALL SELECT 'entry' || (tag, a, b) FROM entry
        UNION ALL SELECT 'total' || a FROM total
        UNION ALL SELECT 'rate' || (sku, day, tag, a, b) FROM days) l (line) $$;
SQL

my $driver = <<'SQL';
CREATE TABLE script (commit int, n serial, twin text);
CREATE TABLE stamps (commit int, stamp timestamptz);
CREATE SEQUENCE fresh;
CREATE FUNCTION below(n bigint) RETURNS int LANGUAGE sql RETURN floor(random() * n);
CREATE FUNCTION day(n int) RETURNS date LANGUAGE sql IMMUTABLE RETURN date '2020-01-01' + n;
CREATE FUNCTION any_of(query text) RETURNS int LANGUAGE plpgsql AS $$
DECLARE
    choices int[];
BEGIN
    EXECUTE format('SELECT array_agg(x ORDER BY x) FROM (%s) q (x)', query) INTO choices;
    RETURN choices[1 + below(cardinality(choices))];
END $$;

CREATE FUNCTION timeline_write(OUT own text, OUT twin text) LANGUAGE plpgsql AS $$
DECLARE
    sku int := below(3);
    first int := below(12);
    last int := first + 1 + below(12 - first);
    value int := nextval('fresh');
    change text := format('SET %s = %s', (ARRAY['a', 'b'])[1 + below(2)], value);
    piece record;
    days text;
BEGIN
    EXECUTE format('SELECT valid_from::date AS first, valid_to::date AS last FROM rate
        WHERE sku = %s AND valid_from <= %2$L AND valid_to > %2$L', sku, day(first)) INTO piece;
    IF piece IS NULL THEN
        own := format('INSERT INTO rate VALUES (%s, %s, 0, 0, %L, %L)', sku, value, day(first), day(last));
        twin := format('INSERT INTO days SELECT %s, day(d), %s, 0, 0 FROM generate_series(%s, %s) d',
            sku, value, first, last - 1);
        RETURN;
    END IF;
    first := CASE below(2) WHEN 0 THEN piece.first - day(0) ELSE first END;
    last := CASE below(2) WHEN 0 THEN piece.last - day(0) ELSE least(last, piece.last - day(0)) END;
    own := CASE below(4) WHEN 0 THEN 'DELETE FROM %s' ELSE 'UPDATE %s ' || change END || ' WHERE sku = %s AND %s';
    twin := format(own, 'days', sku, format('day >= %L AND day < %L', day(first), day(last)));
    own := format(own, 'rate', sku, format('relata.portion(%L, %L)', day(first), day(last)));
END $$;

CREATE FUNCTION plain_write() RETURNS text LANGUAGE plpgsql AS $$
DECLARE
    value int := nextval('fresh');
    p int := any_of('SELECT tag FROM parent');
    q int := any_of('SELECT tag FROM parent');
    c int := any_of('SELECT tag FROM child');
    free_id int := any_of('SELECT generate_series(1, 9) EXCEPT SELECT id FROM parent');
    free_code int := any_of('SELECT generate_series(1, 10) EXCEPT SELECT code FROM parent');
    some_table text := (ARRAY['parent', 'parent', 'child', 'child', 'entry'])[1 + below(5)];
    some_row int := any_of('SELECT tag FROM ' || some_table);
    id_of CONSTANT text := 'coalesce((SELECT id FROM parent WHERE tag = %L), 0)';
BEGIN
    RETURN CASE below(16)
        WHEN 0 THEN format('UPDATE parent SET id = %L WHERE tag = %L', free_id, p)
        WHEN 1 THEN format('UPDATE parent SET code = %L WHERE tag = %L', free_code, p)
        WHEN 2 THEN format('UPDATE child SET parent = %1$s WHERE tag = %2$L AND parent IS DISTINCT FROM %1$s', format(id_of, p), c)
        WHEN 3 THEN format('UPDATE child SET zone = %L WHERE tag = %L', (SELECT 1 - zone FROM child WHERE tag = c), c)
        WHEN 4 THEN format('INSERT INTO entry VALUES (%1$s, %1$s, 0)', value)
        ELSE CASE below(10)
            WHEN 0 THEN format('DELETE FROM %s WHERE tag = %L', some_table, some_row)
            WHEN 1 THEN format('DELETE FROM %s WHERE tag = %L', some_table, some_row)
            WHEN 2 THEN format('INSERT INTO parent VALUES (%L, %s, 0, 0, %L)', free_id, value, free_code)
            WHEN 3 THEN format('INSERT INTO parent VALUES (%L, %s, 0, 0, %L)', free_id, value, free_code)
            WHEN 4 THEN format('INSERT INTO child VALUES (%s, 0, 0, 0, %s, %s)', value, format(id_of, p), format(id_of, q))
            WHEN 5 THEN format('INSERT INTO child VALUES (%s, 1, 0, 0, %s, %s)', value, format(id_of, p), format(id_of, q))
            ELSE format('UPDATE %s SET %s = %s WHERE tag = %L', some_table, (ARRAY['a', 'b'])[1 + below(2)], value, some_row)
        END END;
END $$;

-- A write that fails, or finds no row, is left out.  So is one that takes back its own commit's.
CREATE PROCEDURE write(commits int) LANGUAGE plpgsql AS $$
DECLARE
    own text;
    twin text;
    written bigint;
    done int;
    seen text[];
BEGIN
    FOR number IN 1 .. commits LOOP
        done := 0;
        seen := '{}';
        WHILE done = 0 OR below(2) = 0 LOOP
            own := plain_write();
            twin := own;
            IF below(4) = 0 THEN
                SELECT * INTO own, twin FROM timeline_write();
            END IF;
            CONTINUE WHEN substring(own, 'SET (?:id|code|zone|parent)') = ANY (seen);
            BEGIN
                EXECUTE own;
                GET DIAGNOSTICS written = ROW_COUNT;
            EXCEPTION WHEN integrity_constraint_violation THEN
                written := 0;
            END;
            CONTINUE WHEN written = 0;
            INSERT INTO script (commit, twin) VALUES (number, twin);
            seen := seen || substring(own, 'SET (?:id|code|zone|parent)');
            done := done + 1;
        END LOOP;
        COMMIT;
        INSERT INTO stamps VALUES (number, relata.last_commit_time());
    END LOOP;
END $$;

-- NULL if a later commit cannot do without those that are left out.
CREATE FUNCTION replay(without int[]) RETURNS text LANGUAGE plpgsql SET search_path = twin, public AS $$
DECLARE
    statement text;
    result text;
BEGIN
    FOR statement IN SELECT twin FROM script WHERE commit <> ALL (without) ORDER BY n LOOP
        EXECUTE statement;
    END LOOP;
    result := state();
    RAISE SQLSTATE 'DONE0';
EXCEPTION WHEN SQLSTATE 'DONE0' OR integrity_constraint_violation THEN
    RETURN result;
END $$;

CREATE FUNCTION revert(commits int[], keep regclass[], OUT skipped int[], OUT conflicts text) LANGUAGE sql AS $$
    SELECT coalesce(array_agg(DISTINCT s.commit) FILTER (WHERE NOT reverted), '{}'), string_agg(DISTINCT conflict, '; ')
    FROM relata.revert(ARRAY(SELECT stamp FROM stamps WHERE commit = ANY (commits)), on_conflict => 'skip', keep_tables => keep) r
    JOIN stamps s ON s.stamp = r.system_time
$$;

CREATE FUNCTION trial(commits int[], keep regclass[]) RETURNS text LANGUAGE plpgsql AS $$
DECLARE
    outcome record;
    found text;
    undone int[];
    expected text;
BEGIN
    BEGIN
        outcome := revert(commits, keep);
        found := state();
        RAISE SQLSTATE 'DONE0';
    EXCEPTION WHEN SQLSTATE 'DONE0' THEN
    END;
    undone := ARRAY(SELECT unnest(commits) EXCEPT SELECT unnest(outcome.skipped));
    expected := CASE WHEN undone = '{}' THEN state() ELSE replay(undone) END;
    RETURN CASE
        WHEN (outcome.skipped = '{}') <> (outcome.conflicts IS NULL) THEN format('%s: a conflict has no name', commits)
        WHEN expected IS NULL THEN 'no replay'
        WHEN found <> expected THEN format('%s: has %s, lacks %s', undone,
            ARRAY(SELECT string_to_table(found, E'\n') EXCEPT ALL SELECT string_to_table(expected, E'\n')),
            ARRAY(SELECT string_to_table(expected, E'\n') EXCEPT ALL SELECT string_to_table(found, E'\n')))
        WHEN undone = '{}' THEN 'conflict'
        ELSE 'reverted' END;
END $$;
SQL

for my $kind (qw(columns companion))
{
	my $columns = $kind eq 'columns' ? 'true' : 'false';
	my $bound = $kind eq 'columns' ? 'timestamptz' : 'date';
	my $period = $kind eq 'columns' ? 'use_columns => true' : "period => '{valid_from, valid_to}'";
	my $sql = sub { $node->safe_psql($kind, "SET client_min_messages = error;\n$_[0]") };

	$node->safe_psql('postgres', "CREATE DATABASE $kind");
	$sql->(<<"SQL");
CREATE EXTENSION IF NOT EXISTS relata;
$shared
SELECT relata.adopt(t, columns => $columns) FROM unnest('{parent, child, entry, total}'::regclass[]) t;
CREATE TABLE rate (sku int, tag int, a int, b int, valid_from $bound, valid_to $bound, PRIMARY KEY (sku, valid_from));
SELECT relata.adopt('rate', $period);
$driver
CREATE VIEW days AS
SELECT sku, day(d), tag, a, b FROM rate, generate_series(0, 12) d WHERE day(d) >= valid_from AND day(d) < valid_to;
$state
CREATE SCHEMA twin;
SET search_path = twin;
$shared
CREATE TABLE days (sku int, day date, tag int, a int, b int, PRIMARY KEY (sku, day));
$state
RESET search_path;
SELECT setseed(sin($seed));
CALL write($commits);
SELECT relata.wait_stable(), relata.compact('parent'), relata.compact('rate');
SQL
	is($sql->('SELECT state()'), $sql->("SELECT replay('{}')"), "$kind: the twins replay it all");

	# Each commit alone; and with the one after it, and the totals left to their trigger.
	my @outcomes = split /\n/, $sql->(<<'SQL');
SELECT trial(ARRAY[commit], '{}') FROM stamps
UNION ALL SELECT trial(ARRAY[commit, commit + 1], '{total}') FROM stamps WHERE commit % 2 = 1
SQL
	my %count;

	$count{$_}++ for @outcomes;
	note "$kind, seed $seed: ", join ', ', map { "$_ $count{$_}" } sort keys %count;
	is(join("\n", grep { !/^(reverted|conflict|no replay)$/ } @outcomes),
		'', "$kind: a revert gives the replay without it, or changes nothing");
	cmp_ok($count{$_} // 0, '>', 5, "$kind: some are '$_'") for qw(reverted conflict);

	# With no later writes in the way, there are no conflicts.  A copy follows the stream.
	my $at_the_end = $sql->('SELECT state()');
	my $copy = "SELECT relata.materialize('copy', 'copied', source => 'parent')";

	$sql->("CREATE TABLE copy (id int PRIMARY KEY, tag int, a int);\n$copy");
	my ($conflicts, $stamp) = split /\n/, $sql->(<<"SQL");
SELECT coalesce(conflicts, 'none') FROM revert(ARRAY(SELECT generate_series(10, $commits)), '{total}');
SELECT relata.last_commit_time();
SQL
	is($conflicts, 'none', "$kind: the latest commits can be reverted together");
	is( $sql->('SELECT state()'),
		$sql->("SELECT replay(ARRAY(SELECT generate_series(10, $commits)))"),
		"$kind: which gives the state before them");
	$sql->("SELECT relata.revert(ARRAY['$stamp']::timestamptz[], keep_tables => '{total}')");
	is($sql->('SELECT state()'), $at_the_end, "$kind: reverting the revert takes that back");
	$sql->("SELECT relata.wait_stable();\n$copy");
	is( $sql->('SELECT * FROM copy ORDER BY id'),
		$sql->('SELECT id, tag, a FROM parent ORDER BY id'),
		"$kind: the stream has it all");
	is($sql->('SELECT * FROM relata.verify()'), '', "$kind: the ledger is whole");
}

done_testing();
