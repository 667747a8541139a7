# Random writes, savepoints and changes of exclude_columns give the versions that a model in Perl
# gives, on each kind of table.  The seals, the streams, a mirror and a dump agree with that.
use strict;
use warnings FATAL => 'all';

use PostgreSQL::Test::Utils;
use Relata::Decoding qw(start_decoding_node);
use Relata::Test qw(start_node);
use Relata::Verifier qw(check_proof);
use Storable qw(dclone);
use Test::More;

srand($ENV{RELATA_SEED} // 19);
my $node = start_decoding_node('main');
my $subscriber = start_node(
	'subscriber',
	'wal_retrieve_retry_interval = 20ms',
	'max_worker_processes = 24',
	'max_logical_replication_workers = 12');
my @tables = qw(columns keyed keyless parts);
my @columns = qw(id a seen hash);
my $model = { live => {}, closed => [], excluded => { hash => 1 }, hash => 'hash', type => 'int' };
my ($next_id, $next_value) = (0, 0);

sub sql { my ($sql) = @_; return $node->safe_psql('postgres', $sql) }
sub pick { my @choices = @_; return $choices[ rand @choices ] }

sub on_each
{
	my ($sql) = @_;
	return join '; ', map { $sql =~ s/THIS/$_/gr } @tables;
}
sub name { my ($column) = @_; return $column eq 'hash' ? $model->{hash} : $column }
sub value { return rand() < 0.15 ? undef : ++$next_value }

# Half of the hashes are stored out of line, and so are not in WAL unless they change.
sub literal
{
	my ($column, $value) = @_;

	return 'NULL' if !defined $value;
	return $column eq 'hash' && $value % 2 ? "rpad('$value', 3000)" : "'$value'";
}

sub some_row
{
	my $id = pick(sort { $a <=> $b } keys %{ $model->{live} });
	return $id && $model->{live}{$id};
}

sub without_excluded
{
	my ($row) = @_;
	return { map { $_ => $row->{$_} } grep { !$model->{excluded}{$_} } @columns };
}

sub close_versions
{
	my @rows = @_;

	push @{ $model->{closed} }, map { without_excluded($_) } grep { !$_->{own}++ } @rows;
	return;
}

sub insert
{
	my $row = { own => 1, (map { $_ => value() } @columns), id => ++$next_id };

	$model->{live}{$next_id} = $row;
	return on_each(
		"INSERT INTO THIS VALUES (@{[ join ', ', map { literal($_, $row->{$_}) } @columns ]})");
}

sub update
{
	my $row = some_row() // return insert();
	my @set = @{ pick([qw(a)], [qw(seen)], [qw(seen)], [qw(hash)], [qw(seen hash)], [qw(a hash)]) };

	close_versions($row) if grep { !$model->{excluded}{$_} } @set;
	$row->{$_} = $model->{excluded}{$_} ? value() : ++$next_value for @set;
	return on_each('UPDATE THIS SET '
		  . join(', ', map { name($_) . ' = ' . literal($_, $row->{$_}) } @set)
		  . " WHERE id = $row->{id}");
}

sub move
{
	my $row = some_row() // return insert();
	my $from = $row->{id};

	close_versions($row);
	$model->{live}{ $row->{id} = ++$next_id } = delete $model->{live}{$from};
	return on_each("UPDATE THIS SET id = $next_id WHERE id = $from");
}

sub remove
{
	my $row = some_row() // return insert();

	close_versions(delete $model->{live}{ $row->{id} });
	return on_each("DELETE FROM THIS WHERE id = $row->{id}");
}

sub reshape
{
	my ($sql) = @_;

	push @{ $model->{reshapes} }, $sql;
	return on_each($sql);
}

sub configure
{
	my %wanted = map { $_ => 1 } @{ pick([], ['seen'], ['hash'], ([qw(seen hash)]) x 2) };
	my @rows = values %{ $model->{live} };
	my @changed = grep { !$wanted{$_} != !$model->{excluded}{$_} } @columns;
	my $names = join ',', map { name($_) } sort keys %wanted;

	return update() if !@changed;
	for my $column (@changed)
	{
		close_versions(@rows) if !$wanted{$column} || grep { defined $_->{$column} } @rows;
	}
	$model->{excluded} = \%wanted;
	$model->{left}{$_} = 1 for grep { $wanted{$_} } @changed;
	return reshape("SELECT relata.configure('THIS', exclude_columns => '{$names}')");
}

sub retype
{
	$model->{type} = $model->{type} eq 'int' ? 'text' : 'int';
	close_versions(values %{ $model->{live} });
	return reshape("ALTER TABLE THIS ALTER seen TYPE $model->{type} USING seen::$model->{type}");
}

sub step { return pick((\&update) x 12, (\&insert) x 2, \&move, \&remove, \&configure)->() }

sub undone
{
	my $before = dclone($model);
	my $sql = join '; ', 'SAVEPOINT s', step(), step(), 'ROLLBACK TO s';

	$model = $before;
	return $sql;
}

sub transaction
{
	my @steps = @_;
	my $sql = join ";\n", 'BEGIN', (map { $_->() } @steps), 'COMMIT';

	delete $_->{own} for values %{ $model->{live} };
	return $sql;
}

sub line
{
	my ($row) = @_;
	return join '|', map { $row->{$_} // '' } @columns;
}

sub agrees_with_model
{
	my ($server, $database, $name) = @_;
	local $Test::Builder::Level = $Test::Builder::Level + 1;
	my @live = values %{ $model->{live} };
	my @expected = (
		(map { 'now ' . line($_) } @live),
		map { 'past ' . line(without_excluded($_)) } @live,
		@{ $model->{closed} });
	my $row = "id, a, seen, rtrim($model->{hash})";

	is_deeply(
		[ sort split /\n/, $server->safe_psql($database, on_each(<<"SQL")) ],
SELECT 'THIS now ' || $row FROM THIS;
SELECT 'THIS past ' || $row FROM THIS t WHERE relata.system_between(t, '-infinity', 'infinity')
SQL
		[ sort map { split /; /, on_each("THIS $_") } @expected ],
		"$name: the rows and their versions are those of the model");
	is( $server->safe_psql($database, 'SELECT fault, detail FROM checkpoints, relata.verify(note)'),
		'',
		"$name: every checkpoint verifies");
	return;
}

sql(<<'SQL');
CREATE TABLE columns (id int PRIMARY KEY, a int, seen int, hash text);
CREATE TABLE keyed (LIKE columns INCLUDING ALL);
CREATE TABLE keyless (LIKE columns);
CREATE TABLE parts (LIKE columns INCLUDING ALL) PARTITION BY HASH (id);
CREATE TABLE part_0 PARTITION OF parts FOR VALUES WITH (MODULUS 2, REMAINDER 0);
CREATE TABLE part_1 (hash text, seen int, a int, id int NOT NULL);
ALTER TABLE parts ATTACH PARTITION part_1 FOR VALUES WITH (MODULUS 2, REMAINDER 1);
ALTER TABLE keyless REPLICA IDENTITY FULL;
CREATE INDEX ON keyed (seen);
CREATE TABLE copy (id int PRIMARY KEY, a int, seen text, hash text);
CREATE TABLE checkpoints (note text);
SQL
sql(on_each(<<'SQL') . "; SELECT relata.publish('mirror')");
ALTER TABLE THIS ALTER hash SET STORAGE EXTERNAL;
SELECT relata.adopt('THIS', columns => 'THIS' = 'columns', exclude_columns => '{hash}')
SQL

my $dump = $node->basedir . '/dump.sql';
$node->command_ok([ qw(pg_dump --schema-only --no-publications -f), $dump, 'postgres' ],
	'dump the schema');
$subscriber->safe_psql('postgres', 'CREATE DATABASE mirror');
$subscriber->safe_psql('mirror', slurp_file($dump));
$subscriber->safe_psql('mirror',
	"CREATE SUBSCRIPTION mirror CONNECTION '@{[ $node->connstr ]} dbname=postgres' PUBLICATION mirror"
);
$subscriber->poll_query_until('mirror',
	q{SELECT bool_and(srsubstate = 'r') FROM pg_subscription_rel})
  or die "no copy\n";

sub stage_reshapes
{
	$subscriber->safe_psql('mirror', on_each("SELECT relata.alter_mirror('THIS', \$\$$_\$\$)"))
	  for @{ delete $model->{reshapes} // [] };
	return;
}

# The feed reads history and the plugin reads WAL.  The feed shows no column that is excluded now,
# and the plugin none that the commit itself has excluded.
sub streams_agree
{
	my ($since, $name) = @_;
	local $Test::Builder::Level = $Test::Builder::Level + 1;
	my $hide = join '',
	  map { " #- '{before,$_}' #- '{after,$_}' #- '{ended,$_}'" } keys %{ $model->{excluded} };
	my $left = join '', map { " #- '{before,$_}'" } keys %{ delete $model->{left} // {} };
	my $rows = q{WHERE e ->> 'op' IN ('insert', 'update', 'delete')};
	my $all = join ',', @tables;

	return is(sql(<<"PLUGIN"), sql(<<"FEED"), "$name: the plugin and the feed agree");
SELECT e$hide$left FROM (SELECT data::jsonb e FROM pg_logical_slot_get_changes('slot', NULL, NULL)) c $rows ORDER BY 1
PLUGIN
SELECT e$left FROM relata.changes(relata.open_tails('{$all}', '$since'), NULL) c (cursor, e) $rows ORDER BY 1
FEED
}

for my $round (1 .. 8)
{
	my $since = sql('SELECT relata.wait_stable()');
	my @transactions = (
		transaction((\&insert) x 2),
		(map { transaction(\&step) } 1 .. 5),
		transaction(\&step, \&undone, \&step, \&step),
		$round % 3 ? () : transaction(\&update, \&retype, \&update));
	my $kept = join ', ', grep { !$model->{excluded}{$_} } @columns;

	stage_reshapes();
	sql(join ";\n", @transactions,
		'INSERT INTO checkpoints SELECT relata.checkpoint()',
		$round % 2 ? () : on_each(q{SELECT relata.compact('THIS')}));
	agrees_with_model($node, 'postgres', "round $round");
	streams_agree($since, "round $round");
	sql(q{SELECT relata.materialize('copy', 'keyed', source => 'keyed')});
	is( sql("SELECT $kept FROM copy ORDER BY id"),
		sql("SELECT $kept FROM keyed ORDER BY id"),
		"round $round: a copy has the other columns");

	# In every other round, a column comes or goes between writes to the same rows.
	next if $round % 2;
	$since = sql('SELECT relata.wait_stable()');
	@transactions = transaction((\&update) x 4, \&configure, (\&update) x 4);
	stage_reshapes();
	sql("@transactions; SELECT relata.wait_stable()");
	streams_agree($since, "round $round, with a change of columns");
}

$subscriber->safe_psql('mirror',
	"INSERT INTO checkpoints VALUES (\$\$@{[ sql('SELECT relata.checkpoint()') ]}\n\$\$)");
$node->wait_for_catchup('mirror', 'replay', $node->lsn('flush'));
agrees_with_model($subscriber, 'mirror', 'the mirror');
$subscriber->safe_psql('mirror', 'DROP SUBSCRIPTION mirror');

sql(transaction(\&insert));
sql(transaction(\&configure)) while !$model->{excluded}{hash};
my $proof = sql(
	"SELECT relata.prove(relata.provenance() -> 0 ->> 'ref') FROM keyed WHERE id = (SELECT max(id) FROM keyed WHERE hash IS NOT NULL)"
);
is( check_proof("$proof\n" =~ s/\n*\z/\n/r, sql('SELECT key FROM relata.signing_keys()'))
	  ->{row}{hash},
	undef,
	'a proof has no excluded value');

$model->{hash} = 'digest';
sql(on_each('ALTER TABLE THIS RENAME hash TO digest'));
$node->command_ok([ qw(pg_dump --no-publications -f), $dump, 'postgres' ], 'dump');
sql('CREATE DATABASE restored');
$node->safe_psql('restored', slurp_file($dump));
$node->safe_psql('restored', transaction((\&update) x 10));
agrees_with_model($node, 'restored', 'a restored dump');

done_testing();
