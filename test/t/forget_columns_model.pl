# Random writes and erasures of columns give what a model in Perl gives, starting from data that the
# last release wrote, and every checkpoint and proof still holds.
use strict;
use warnings FATAL => 'all';

use Relata::Release qw(start_released_node install_new_build);
use Relata::Verifier qw(check_proof);
use Test::More;

srand($ENV{RELATA_SEED} // 13);
my $node = start_released_node('released');
my @columns = qw(a b c);
my (%live, @closed);
my ($next_id, $next_value, $next_type) = (0, 0, 0);

sub pick { my @choices = @_; return $choices[ rand @choices ] }

sub some_id
{
	return pick(sort { $a <=> $b } keys %live);
}
sub value { return rand() < 0.2 ? undef : ++$next_value }
sub literal { my ($value) = @_; return defined $value ? "'$value'" : 'NULL' }

sub insert
{
	my $id = ++$next_id;

	$live{$id} = { id => $id, map { $_ => value() } @columns };
	return
	  "INSERT INTO t (id, a, b, c, valid_from) VALUES ($id, @{[ join ', ', map { literal($live{$id}{$_}) } @columns ]}, '2020-01-01')";
}

sub update
{
	my $id = some_id() // return insert();
	my $column = pick(@columns);

	push @closed, { %{ $live{$id} } };
	$live{$id}{$column} = value();
	return "UPDATE t SET $column = @{[ literal($live{$id}{$column}) ]} WHERE id = $id";
}

# It closes the live version, and leaves a successor.
sub remove
{
	my $id = some_id() // return insert();

	push @closed, { %{ $live{$id} } }, delete $live{$id};
	return "DELETE FROM t WHERE id = $id";
}

sub retype
{
	my $type = qw(bigint text) [ $next_type++ % 2 ];

	push @closed, map { +{%$_} } values %live;
	return "ALTER TABLE t ALTER c TYPE $type USING c::$type";
}

sub erase
{
	my $id = rand() < 0.8 ? 1 + int rand $next_id : undef;
	my @erased = (pick(@columns), rand() < 0.3 ? pick(@columns) : ());

	@$_{@erased} = () for grep { !defined $id || $_->{id} == $id } @closed;
	return
	  "SELECT relata.forget_columns('t', '{@{[ join ',', @erased ]}}', @{[ literal($id && qq({\"id\": $id})) ]}, 'asked')";
}

sub forget
{
	my $id = 1 + int rand $next_id;

	delete $live{$id};
	@closed = grep { $_->{id} != $id } @closed;
	return qq{SELECT relata.forget('t', '{"id": $id}', 'asked')};
}

sub write_and_erase
{
	return join '; ', 'BEGIN', pick(\&update, \&remove)->(), erase(), erase(), 'COMMIT';
}
sub compact { return "SELECT relata.compact('t')" }
sub checkpoint { return 'INSERT INTO checkpoints SELECT relata.checkpoint()' }

sub run
{
	my ($count, @steps) = @_;

	$node->safe_psql(
		'postgres', join ";\n",
		'SET client_min_messages = warning',
		map { pick(@steps)->() } 1 .. $count);
	return;
}

sub line
{
	my ($row) = @_;
	return join '|', map { $row->{$_} // '' } 'id', @columns;
}

$node->safe_psql('postgres',
	'CREATE TABLE t (id int PRIMARY KEY, a int, b text, c text) USING relata; CREATE TABLE checkpoints (note text)'
);
run(12, \&insert);
run(40, (\&update) x 6, \&insert, \&remove, \&compact, \&checkpoint);
run(1, $_) for \&retype, \&update, \&compact, \&checkpoint;
install_new_build($node);
$node->safe_psql('postgres', 'ALTER EXTENSION relata UPDATE');

for my $round (1 .. 3)
{
	run(50, (\&update) x 6, (\&erase) x 4, \&write_and_erase,
		\&insert, \&insert, \&remove, \&forget,
		\&compact, \&checkpoint);
	run(1, \&retype) if $round < 3;
	is_deeply(
		[ sort split /\n/, $node->safe_psql('postgres', 'SELECT id, a, b, c FROM t') ],
		[ sort map { line($_) } @closed, values %live ],
		"round $round: the versions are those of the model");
	is( $node->safe_psql(
			'postgres',
			checkpoint() . '; SELECT fault, detail FROM checkpoints, relata.verify(note)'),
		'',
		"round $round: every checkpoint verifies");
}

my $key = $node->safe_psql('postgres', 'SELECT key FROM relata.signing_keys()');
my @proofs = split /\n(?=relata proof)/,
  $node->safe_psql('postgres',
	"SELECT relata.prove(relata.provenance() -> 0 ->> 'ref') FROM t WHERE id % 6 = 0");
is_deeply(
	[ sort map { line(check_proof(s/\n*\z/\n/r, $key)->{row}) } @proofs ],
	[ sort map { line($_) } grep { $_->{id} % 6 == 0 } @closed, values %live ],
	'proofs show the same values');

done_testing();
