# "relata verify" and a second verifier accept the same proofs, and the ledger has the documented bytes.
use strict;
use warnings FATAL => 'all';

use Digest::SHA qw(sha256);
use File::Spec;
use IPC::Run qw(run);
use MIME::Base64 qw(decode_base64 encode_base64);
use PostgreSQL::Test::Utils;
use Relata::Test qw(start_node fails_like input_file);
use Relata::Verifier qw(leaf_hash tree_root read_checkpoint check_proof check_consistency);
use Test::More;

my $directory = File::Spec->rel2abs(PostgreSQL::Test::Utils::tempdir);
my $key_file = "$directory/signing.key";
my $node = start_node('main', "relata.signing_key_file = '$key_file'");
my $files = 0;

sub sql { my ($sql) = @_; return $node->safe_psql('postgres', $sql) }

sub saved
{
	my ($text) = @_;
	my $path = "$directory/" . ++$files;

	append_to_file($path, $text);
	return $path;
}

# Returns the exit status, and in list context the report too.
sub verify
{
	my ($file, @options) = @_;

	run([ qw(relata verify), @options, '-' ], '<', input_file($file), '>&', \my $output);
	return wantarray ? ($?, $output) : $? & 127 ? -1 : $? >> 8;
}

sub prove
{
	my ($condition, $checkpoint) = @_;
	my $argument = $checkpoint ? ", '$checkpoint'" : '';

	return sql(
		"SELECT relata.prove(relata.provenance() -> 0 ->> 'ref'$argument) FROM person WHERE $condition"
	);
}

my $key = sql('SELECT key FROM relata.signing_keys()');
my @checkpoints = sql('SELECT relata.checkpoint()');

sql(<<'SQL');
CREATE TABLE person (id int PRIMARY KEY, name text, photo bytea) USING relata;
SET relata.source = 'census';
INSERT INTO person SELECT i, 'name ' || i FROM generate_series(1, 6) i;
INSERT INTO person VALUES (7, E'Zoë\n"x"', '\x00ff');
SET relata.source = 'letter';
SET relata.actor = 'clerk';
UPDATE person SET name = 'other' WHERE id = 7;
DELETE FROM person WHERE id = 6;
SQL

# Rows of byteas.
sub rows
{
	my ($query) = @_;

	return map {
		[ map { pack 'H*', s/^\\x//r } split /\|/ ]
	} split /\n/, sql($query);
}

# SQL for the bytes of some text values.
sub texts
{
	my @columns = @_;

	return join ' || ',
	  map { "coalesce('T' || int4send(octet_length($_)) || convert_to($_, 'UTF8'), 'N')" } @columns;
}

sub salt
{
	my ($secret, $time) = @_;

	run([
			qw(openssl mac -binary -macopt size:16 -macopt),
			'hexkey:' . unpack('H*', $secret),
			'SIPHASH'
		],
		\$time,
		\my $salt) or die "openssl failed\n";
	return $salt;
}

# The root of the whole ledger, from what SQL shows.  Here, entries sort as their bytes do within a kind.
sub documented_root
{
	my $shape = sha256(join '',
		map { pack 'a N/a', 'T', $_ } qw(public person id integer name text photo bytea));
	my $table = pack 'q>', sql('SELECT table_id FROM relata.tables');
	my ($event, $revision) =
	  (texts(qw(table_name kind role detail)), texts(qw(schema_name table_name definition)));
	my %entries;

	push @{ $entries{ $_->[0] } }, $_->[1] for rows(<<"SQL");
SELECT timestamptz_send(stamp), entry FROM (
	SELECT stamp, 1, 'L' || int4send(part) || timestamptz_send(watermark) || timestamptz_send(predecessor) || int8send(next_row_id) || changes FROM relata.commit_log
	UNION ALL SELECT stamp, 2, 'P' || int4send(1) || sha256(substr(provenance, 6)) FROM relata.commit_log WHERE provenance IS NOT NULL
	UNION ALL SELECT stamp, 3, 'E' || int8send(table_id) || int4send(seq) || $event FROM relata.event_log
	UNION ALL SELECT stamp, 4, 'S' || int8send(table_id) || int4send(revision) || $revision FROM relata.schema_log
) e (stamp, rank, entry) ORDER BY rank, entry
SQL

	my @versions = rows(<<"SQL");
SELECT int8send(_row_id), timestamptz_send(system_from), timestamptz_send(system_to), timestamptz_send(valid_from) || timestamptz_send(valid_to), _relata,
	@{[ texts('id::text', 'name') ]} || coalesce('B' || int4send(length(photo)) || photo, 'N')
FROM person ORDER BY _row_id, system_from
SQL

	for (@versions)
	{
		my ($row, $from, undef, $valid, $tag, $values) = @$_;
		my ($flags, $secret, $number, $has_origin, $origin) = unpack 'x a a16 a4 C a8', $tag;

		push @{ $entries{$from} }, join '', "V$table$row$from", salt($secret, $from), $valid,
		  $flags, $number,
		  $has_origin ? "$table$row$origin" : "\0" x 24, "\0" x 8, $shape, $values;
	}
	push @{ $entries{ $_->[2] } }, "X$table$_->[0]$_->[1]$_->[2]" . substr $_->[4], -4
	  for grep { $_->[2] !~ /^\x7f/ } @versions;

	my $root = sub {
		tree_root(map { leaf_hash($_) } @_);
	};

	return $root->(
		map { pack 'a a8 Q> a32', 'C', $_, scalar @{ $entries{$_} }, $root->(@{ $entries{$_} }) }
		sort keys %entries);
}

push @checkpoints, sql('SELECT relata.checkpoint()');
is( unpack('H*', read_checkpoint($checkpoints[1], $key)->{root}),
	unpack('H*', documented_root()),
	'the root is as documented');

my $proof = prove('id = 7 AND photo IS NOT NULL AND system_to < now()');
my (undef, $report) = verify($proof, '--key', $key);

is_deeply(
	{ %{ check_proof($proof, $key) }, ref => undef },
	{
		ref => undef,
		table => 'person',
		row => { id => 7, name => qq{Zoë\n"x"}, photo => "\0\xff" },
		source => 'census',
		closed_by => 'letter'
	},
	'the second verifier reads a closed version');
like($report, $_, "the tool shows $_")
  for qr/^  column name \(text\): "Zoë\\u000a\\"x\\""$/m, qr/^  column photo \(bytea\): \\x00ff$/m,
  qr/source: census.*^closed\n.*source: letter\n  actor: clerk$/ms, qr/^-: verified$/m;

is(scalar verify("$proof\n\n" =~ s/\n/\r\n/gr, '--key', saved("$key\n")),
	0, 'line ends do not matter, and keys can be in a file');
is(scalar verify($proof), 3, 'with nothing to trust, a proof is not verified');
is(scalar verify($proof, '--checkpoint', saved($checkpoints[1])),
	0, 'a saved checkpoint does without a key');
is(scalar verify($proof, '--key', $key, '--checkpoint', saved($checkpoints[0])),
	1, 'it must then be the one in the proof');
is(scalar verify($checkpoints[1], '--key', $key), 0, 'a checkpoint is checked by itself');
is(scalar verify('', '--key', $key), 1, 'an empty file fails');

sub both_refuse
{
	my ($file, $check, $name) = @_;
	local $Test::Builder::Level = $Test::Builder::Level + 1;

	return is(
		verify($file, '--key', $key)
		  . (eval { $check->($file, $key); 1 } ? ' accepted' : ' refused'),
		'1 refused',
		$name);
}

# Change a bit of each field in turn.
sub both_refuse_changes
{
	my ($file, $check) = @_;

	while ($file =~ /(?:^| )(\d+|[\w+\/]{40,}=*)(?=[ \n]|\z)/mg)
	{
		my ($field, $start, $changed) = ($1, $-[1], $file);
		my $bytes = decode_base64($field);

		vec($bytes, length($bytes) * 4, 1) ^= 1;
		substr $changed, $start, length $field,
		  $field =~ /^\d+$/ ? $field + 1 : encode_base64($bytes, '');
		both_refuse($changed, $check, "a change at byte $start is refused");
	}
	return;
}

both_refuse_changes($proof, \&check_proof);

# Entries that are each in the ledger, but not of one version.
my @parts = split /^(?=entry |\n)/m, $proof;
my @others = split /^(?=entry |\n)/m, prove('id = 6 AND system_to < now()');

both_refuse(join('', @parts[ 0, 1 ], $others[2], $parts[-1]),
	\&check_proof, "another version's record is refused");
both_refuse(join('', @parts[ 0 .. 2 ], $others[3], $parts[-1]),
	\&check_proof, "another version's closing is refused");

# Trees of many sizes, across several blocks.
for my $commits (1, 26, 1, 31, 70)
{
	sql('UPDATE person SET name = name || 1 WHERE id = 1;' x $commits);
	push @checkpoints, sql('SELECT relata.checkpoint()');
}
for my $pair ([ 0, 3 ], [ 1, 1 ], [ 1, 2 ], [ 2, 3 ], [ 3, 4 ], [ 3, 6 ], [ 4, 5 ], [ 5, 6 ],
	[ 1, 6 ])
{
	my $file = sql(
		"SELECT relata.prove_consistency('$checkpoints[$pair->[0]]', '$checkpoints[$pair->[1]]')");
	my $sizes = join ' ', map { (split /\n/, $checkpoints[$_])[1] } @$pair;

	is(verify($file, '--key', $key) . ' ' . check_consistency($file, $key),
		"0 $sizes", "sizes $sizes are consistent");
}
both_refuse_changes(sql("SELECT relata.prove_consistency('$checkpoints[1]')"), \&check_consistency);
for my $length (6, 33, 34, 100, 135)
{
	my $file = prove("id = 1 AND length(name) = $length");

	is(verify($file, '--key', $key) . ' ' . length check_proof($file, $key)->{row}{name},
		"0 $length", "version $length is proved");
}
is(scalar verify(prove('id = 2', $checkpoints[1]), '--checkpoint', saved($checkpoints[1])),
	0, 'a proof can lead to an old checkpoint');

# Consistency proofs tie a proof to the user's checkpoint.
sub growth
{
	my ($earlier, $later) = @_;

	return saved(
		sql("SELECT relata.prove_consistency('$checkpoints[$earlier]', '$checkpoints[$later]')"));
}

for my $case (
	[ 'forward', 0, 2, [ '-k', $key, growth(2, 3) ] ],
	[ 'forward, which takes a key', 3, 2, [ growth(2, 3) ] ],
	[ 'back, which takes none', 0, 5, [ growth(3, 5) ] ],
	[ 'in steps, in any order', 0, 6, [ growth(3, 4), growth(5, 6), growth(4, 5) ] ],
	[ 'forward and then back', 0, 2, [ '-k', $key, growth(3, 5), growth(2, 5) ] ],
	[ 'back and then forward, as a fork would', 1, 5, [ '-k', $key, growth(2, 5), growth(2, 3) ] ],
	[ 'with a step missing', 1, 6, [ '-k', $key, growth(5, 6) ] ])
{
	my ($name, $status, $given, $options) = @$case;

	is( scalar verify(prove('id = 2', $checkpoints[3]), '-c', saved($checkpoints[$given]),
			@$options),
		$status,
		"a chain that goes $name");
}

# A version keeps its own shape, and its proof outlives its neighbours.
sql(<<'SQL');
ALTER TABLE person DROP photo;
ALTER TABLE person RENAME name TO title;
SELECT relata.configure('person', retention => '1 microsecond');
CREATE TABLE source AS SELECT 1 AS id, timestamptz '2001-01-01 UTC' AS system_from, timestamptz '2002-01-01 UTC' AS system_to;
CREATE TABLE imported (id int PRIMARY KEY) USING relata;
SELECT relata.import('imported', 'source');
SELECT relata.expire('person');
SQL
is(sql('SELECT count(*) FROM person WHERE id = 7'), 1, 'past versions have been removed');
is_deeply(
	check_proof(prove('id = 6'), $key)->{row},
	{ id => 6, name => 'name 6', photo => undef },
	'another version of their commit is still proved');
like(
	(   verify(
			sql("SELECT relata.prove(relata.provenance() -> 0 ->> 'ref') FROM imported"),
			'--key', $key))[1],
	qr/system_from: 2001-01-01T00:00:00.000000Z\n  loaded with that system time.*system_to: 2002-01-01.*verified/s,
	'an imported version is shown as one');

# Keys.
my $secret = slurp_file($key_file);
my $new_key = sql('SELECT relata.rotate_signing_key()');

is(sql('SELECT * FROM relata.signing_keys()'),
	"$key|f\n$new_key|t", 'rotation keeps the old public key');
unlike(slurp_file($key_file), qr/\Q$secret\E/, '... and not the private one');
is(sql("SELECT count(*) FROM relata.verify('$checkpoints[1]')"),
	0, 'an old checkpoint still verifies');

my $across = sql("SELECT relata.prove_consistency('$checkpoints[1]')");

is(scalar verify($across, '--key', $key, '--key', $new_key), 0, 'a proof can span a rotation');
is(scalar verify($across, '--key', $key), 1, '... and then needs the new key');
chmod 0644, $key_file;
fails_like(
	$node, 'postgres',
	'SELECT relata.checkpoint()',
	qr/has group or world access/,
	'a key that others can read is refused');
chmod 0600, $key_file;
append_to_file($key_file, "rubbish\n");
fails_like(
	$node, 'postgres',
	'SELECT relata.checkpoint()',
	qr/line 3 of signing key file .* is not a key/,
	'so is a damaged file');

done_testing();
