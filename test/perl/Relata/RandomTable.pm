# A random table with random writes and DDL, as a script for test/t/differential.pl.
#
# A statement is written once, for the relata table and its twin.  In it, "@@" stands
# for the schema, and "<<a|b>>" for a on the relata table and b on the twin.
package Relata::RandomTable;

use strict;
use warnings FATAL => 'all';

use List::Util qw(max);
use Storable qw(dclone);

sub pick
{
	my @choices = @_;

	return $choices[ rand @choices ];
}

# Takes a name, a function that deals the next type, and a file that COPY may use.
sub new
{
	my ($class, $name, $deal, $file) = @_;
	my $self = bless { name => $name, deal => $deal, file => $file, ids => 0, names => 0 }, $class;

	$self->{table} = "\@\@.$name";
	$self->{period} = pick(undef, undef, undef, map { "timestamptz$_" } '', '(0)', '(3)');
	$self->{key} = pick('', 'id', $self->{period} ? 'id, valid_from' : 'id');
	$self->{partitioned_by} = pick('', '', 'id',
			!$self->{period}
		  || $self->{key} eq 'id' ? () : $self->{key} ? 'valid_from' : qw(valid_from valid_to));
	$self->{columns} = [ map { $self->new_column } 1 .. 8 ];
	return $self;
}

sub new_column
{
	my ($self) = @_;

	return { name => 'c' . ++$self->{names}, %{ $self->{deal}->() } };
}

sub for_side
{
	my ($sql, $schema) = @_;

	return $sql =~ s/<<(.*?)\|(.*?)>>/$schema eq 'versioned' ? $1 : $2/gesr =~ s/\@\@/$schema/gr;
}

sub on_both
{
	my ($sql) = @_;

	return sprintf "CALL on_both(\$s\$%s\$s\$, \$s\$%s\$s\$);\n",
	  map { for_side($sql, $_) } qw(versioned plain);
}

# Changes the columns.  The twin's copies follow the second argument, which says what the past is to show.
sub alter
{
	my ($self, $action, $in_past) = @_;

	return join '', (map { "ALTER TABLE $_.$self->{name} $action;\n" } qw(versioned plain)),
	  "ALTER TABLE past.$self->{name} " . ($in_past // $action) . ";\n";
}

sub upper_partition
{
	my ($self) = @_;
	my $bound = $self->{partitioned_by} eq 'id' ? 12 : "'2015-01-01Z'";

	return
	  "CREATE TABLE $self->{table}_upper PARTITION OF $self->{table} FOR VALUES FROM ($bound) TO (MAXVALUE)";
}

sub definition
{
	my ($self) = @_;
	my @items =
	  ('id int NOT NULL', 'n int CHECK (n <> 13)', 'twice int GENERATED ALWAYS AS (2 * n) STORED');

	push @items, map { "$_->{name} $_->{type}" } @{ $self->{columns} };
	push @items, "PRIMARY KEY ($self->{key})" if $self->{key};
	if ($self->{period})
	{
		push @items, "valid_from $self->{period}", "valid_to $self->{period}",
		  'during tstzrange GENERATED ALWAYS AS (tstzrange(valid_from, valid_to)) STORED',
		  'CHECK (valid_from < valid_to)',
		  "CHECK (id % 4 > 0 OR valid_to < '2100-01-01')",
		  "CHECK (id % 5 > 0 OR valid_from < '2020-01-01')";
	}
	return
		'('
	  . join(', ', @items) . ')'
	  . ($self->{partitioned_by} && " PARTITION BY RANGE ($self->{partitioned_by})");
}

# Creates the three tables, with a row for each edge value.
sub create
{
	my ($self) = @_;
	my $adopted = pick(0, 1) || !$self->{period};
	my $option =
	  $self->{period} ? 'use_columns => true' : 'columns => ' . pick(qw(true false false));
	my $sql =
	  "CREATE TABLE $self->{table} " . $self->definition . ($adopted ? ';' : '<< USING relata|>>;');

	$sql .=
	  $self->upper_partition
	  . "; CREATE TABLE $self->{table}_rest PARTITION OF $self->{table} DEFAULT;"
	  if $self->{partitioned_by};
	$sql .= "<<SELECT relata.adopt('$self->{table}', $option);|>>" if $adopted;

	my $rows = max map { scalar @{ $_->{values} } } @{ $self->{columns} };
	return join '', on_both($sql),
	  "CREATE TABLE past.$self->{name} (state int, LIKE plain.$self->{name});\n",
	  map { on_both($self->insert($self->row(++$self->{ids}, $_))) } 0 .. $rows - 1;
}

# A time in the given years, with a fraction that a declared precision must round.
sub time_in
{
	my ($self, $first, $last) = @_;

	return sprintf "'%d-01-01 00:00:00%sZ'", $first + rand($last - $first), pick('', '.4', '.9996');
}

sub end_of_period
{
	my ($self) = @_;

	return pick(
		"<<NULL|'infinity'>>", "'infinity'",
		$self->time_in(2014, 2024),
		$self->time_in(2090, 2110));
}

sub value_of
{
	my ($column, $nth) = @_;
	my $values = $column->{values};

	return defined $nth ? $values->[ $nth % @$values ] : pick("NULL::$column->{type}", @$values);
}

# Column names with their values.  The nth of each type's edge values, if given, are in a row that is valid.
sub row
{
	my ($self, $id, $nth) = @_;
	my %row = (id => $id, n => defined $nth ? 0 : int rand 15);

	$row{ $_->{name} } = value_of($_, $nth) for @{ $self->{columns} };
	if ($self->{period})
	{
		$row{valid_from} = $self->time_in(2010, defined $nth ? 2011 : 2020) . '::timestamptz';
		$row{valid_to} = (defined $nth ? "'2099-01-01Z'" : $self->end_of_period) . '::timestamptz';
	}
	return \%row;
}

sub lists
{
	my ($row) = @_;

	return join(', ', sort keys %$row), join(', ', @$row{ sort keys %$row });
}

sub insert
{
	my ($self, $row) = @_;

	return sprintf "INSERT INTO $self->{table} (%s) VALUES (%s)", lists($row);
}

sub some_id
{
	my ($self) = @_;

	return 1 + int rand $self->{ids};
}

sub some_rows
{
	my ($self) = @_;

	return pick('id = ' . $self->some_id, 'id % 3 = ' . int rand 3);
}

sub assignment
{
	my ($self) = @_;
	my $column = pick(@{ $self->{columns} });

	return "n = " . int(rand 15) . ", $column->{name} = " . value_of($column);
}

# The twin has no clock of its own: it takes the start that relata chose, and checks that.
sub insert_from_now
{
	my ($self) = @_;
	my $row = $self->row(++$self->{ids});

	$row->{valid_from} = "<<NULL|coalesce((SELECT valid_from FROM versioned.$self->{name} t"
	  . " WHERE relata.all_versions(t) AND id = $row->{id}), now())>>";
	return $self->insert($row);
}

# On the twin, each row that overlaps the portion is replaced by its pieces.
sub portion
{
	my ($self) = @_;
	my ($from, $to) = ($self->time_in(2010, 2016), $self->time_in(2016, 2022));
	my ($low, $high) = map { "${_}::$self->{period}" } $from, $to;
	my ($rows, $n) = ($self->some_rows, pick(undef, int rand 15));
	my $kept = join ', ', 'id', map { $_->{name} } @{ $self->{columns} };
	my $inside = defined $n ? ", (greatest(valid_from, $low), least(valid_to, $high), $n)" : '';
	my $write = defined $n ? "UPDATE $self->{table} SET n = $n" : "DELETE FROM $self->{table}";

	# The twin has no deleted rows, whose correction could break the check.
	my $live = ($n // 0) == 13 ? " AND relata.is_live($self->{name})" : '';

	return <<"SQL";
<<$write WHERE $rows$live AND relata.portion($from, $to)|
WITH old AS (DELETE FROM $self->{table} WHERE $rows AND valid_from < $high AND valid_to > $low RETURNING *)
INSERT INTO $self->{table} ($kept, valid_from, valid_to, n)
SELECT $kept, piece.* FROM old, LATERAL (VALUES (valid_from, $low, n), ($high, valid_to, n)$inside) piece (a, b, m)
WHERE a < b>>
SQL
}

# The writes that fit this table, as functions that give a statement.
sub writes
{
	my ($self) = @_;
	my $table = $self->{table};
	my $timeline = $self->{key} =~ /valid_from/;
	my $maybe_taken = sub { $timeline ? ++$self->{ids} : pick($self->some_id, ++$self->{ids}) };
	my @writes = (
		(sub { $self->insert($self->row($maybe_taken->())) }) x 3,
		(sub { "UPDATE $table SET " . $self->assignment . ' WHERE ' . $self->some_rows }) x 4,
		sub { "UPDATE $table SET id = " . $maybe_taken->() . ' WHERE id = ' . $self->some_id },
		sub { "DELETE FROM $table WHERE id = " . $self->some_id },
		sub {
			my ($names) = lists($self->row(0));
			my $values = $names =~ s/\bid\b/++$self->{ids}/er;
			"INSERT INTO $table ($names) SELECT $values FROM $table WHERE id = " . $self->some_id;
		},
		sub {
			my ($names, $values) = lists($self->row(++$self->{ids}));
			"COPY (SELECT $values) TO '$self->{file}'; COPY $table ($names) FROM '$self->{file}'";
		},
		sub {
			my $id = $maybe_taken->();
			sprintf
			  "MERGE INTO $table USING (VALUES ($id)) s (k) ON id = k WHEN MATCHED AND n > 9 THEN DELETE"
			  . ' WHEN MATCHED THEN UPDATE SET %s WHEN NOT MATCHED THEN INSERT (%s) VALUES (%s)',
			  $self->assignment,
			  lists($self->row($id));
		});

	push @writes, sub {
		$self->insert($self->row($self->some_id))
		  . ' ON CONFLICT (id) DO UPDATE SET '
		  . $self->assignment;
	  }
	  if $self->{key} eq 'id';
	push @writes, sub { $self->insert_from_now }
	  if $self->{period};
	push @writes, sub {
		"UPDATE $table SET valid_to = " . $self->end_of_period . ' WHERE id = ' . $self->some_id;
	  }
	  if $self->{period} && !$timeline;
	push @writes, (sub { $self->portion }) x 2 if $self->{period} && $self->{key} ne 'id';
	return @writes;
}

sub add_column
{
	my ($self) = @_;
	my $column = $self->new_column;
	my $plain = "ADD $column->{name} $column->{type}";

	push @{ $self->{columns} }, $column;
	return $self->alter($plain . pick('', ' DEFAULT ' . pick(@{ $column->{literals} })));
}

# A column that is filled row by row shows NULL in the past.
sub add_filled_column
{
	my ($self) = @_;
	my $plain = 'ADD c' . ++$self->{names} . ' int';

	return $self->alter("$plain " . pick('DEFAULT seven()', 'GENERATED ALWAYS AS (n + 1) STORED'),
		$plain);
}

sub retype_column
{
	my ($self) = @_;
	my $column = pick(@{ $self->{columns} });
	my $name = $column->{name};

	@$column{qw(type values poison)} = ('text', ["'retyped'"], undef);
	return $self->alter("ALTER $name DROP DEFAULT")
	  . $self->alter("ALTER $name TYPE text USING " . pick("${name}::text", "as_text($name)"));
}

sub rename_column
{
	my ($self) = @_;
	my $column = pick(@{ $self->{columns} });
	my $old = $column->{name};

	$column->{name} = 'c' . ++$self->{names};
	return $self->alter("RENAME $old TO $column->{name}");
}

sub drop_column
{
	my ($self) = @_;

	return $self->add_column if @{ $self->{columns} } < 4;
	return $self->alter(
		'DROP ' . splice(@{ $self->{columns} }, rand @{ $self->{columns} }, 1)->{name});
}

sub other_ddl
{
	my ($self) = @_;
	my $table = $self->{table};

	return on_both(
		pick(
			"CREATE INDEX ON $table (n)",
			"ALTER TABLE $table ADD CHECK (n <> " . int(rand 15) . ')',
			"TRUNCATE $table",
			$self->{partitioned_by}
			? ("DROP TABLE ${table}_upper; " . $self->upper_partition, "TRUNCATE ${table}_rest")
			: ()));
}

sub step
{
	my ($self) = @_;
	my $ddl = pick(
		qw(add_column add_column add_filled_column retype_column rename_column drop_column other_ddl)
	);

	return rand() < 0.15 ? $self->$ddl : on_both(pick($self->writes)->());
}

sub undone_step
{
	my ($self) = @_;
	my $columns = dclone($self->{columns});
	my $sql = "SAVEPOINT s;\n" . $self->step . "ROLLBACK TO s;\n";

	$self->{columns} = $columns;
	return $sql;
}

# Copies the twin's rows, with a time at which the relata table must show the same.
sub record_state
{
	my ($self) = @_;
	my $state = ++$self->{states};

	return "INSERT INTO past.$self->{name} SELECT $state, * FROM plain.$self->{name};\n"
	  . "INSERT INTO past.state VALUES ('$self->{name}', $state, clock_timestamp());\n";
}

sub transaction
{
	my ($self) = @_;
	my $table = "versioned.$self->{name}";
	my $upkeep = pick(
		('') x 10,
		("SELECT relata.wait_stable(); SELECT relata.compact('$table');\n") x 2,
		"SELECT relata.decompact('$table');\n",
		"VACUUM FULL $table;\n",
		"SELECT relata.checkpoint();\n");

	return join '', "BEGIN;\n",
	  (map { rand() < 0.15 ? $self->undone_step : $self->step } 0 .. rand 3), "COMMIT;\n",
	  $self->record_state, $upkeep;
}

# Leaves values that no dump could hold only in the past.
sub clear_poison
{
	my ($self) = @_;

	return join '',
	  ( map { on_both("UPDATE $self->{table} SET $_->{name} = NULL") }
		grep { $_->{poison} } @{ $self->{columns} }),
	  $self->record_state;
}

# The whole life of the table, in this many transactions.
sub script
{
	my ($self, $transactions) = @_;

	return join '', $self->create, $self->record_state,
	  (map { $self->transaction } 1 .. $transactions),
	  $self->clear_poison;
}

1;
