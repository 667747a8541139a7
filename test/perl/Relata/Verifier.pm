# A second verifier, which follows doc/formats/proofs.md and shares no code with the first.
package Relata::Verifier;

use strict;
use warnings FATAL => 'all';

use Carp qw(croak);
use Digest::SHA qw(sha256);
use Exporter qw(import);
use File::Temp;
use IPC::Run qw(run);
use MIME::Base64 qw(decode_base64);

our @EXPORT_OK = qw(leaf_hash tree_root read_checkpoint check_proof check_consistency);

# What makes a key in DER of a bare Ed25519 key (RFC 8410).
my $der_prefix = pack 'H*', '302a300506032b6570032100';

sub leaf_hash { my ($bytes) = @_; return sha256("\0$bytes") }
sub node_hash { my ($one, $other) = @_; return sha256("\1$one$other") }

# The size of the left subtree.
sub left_size
{
	my ($size) = @_;
	my $power = 1;

	$power *= 2 while $power * 2 < $size;
	return $power;
}

sub tree_root
{
	my @hashes = @_;

	return $hashes[0] // sha256('') if @hashes <= 1;
	return node_hash(tree_root(splice @hashes, 0, left_size(scalar @hashes)), tree_root(@hashes));
}

sub root_from_path
{
	my ($leaf, $index, $size, @path) = @_;

	croak 'wrong path' if $index >= $size || ($size == 1) != (@path == 0);
	return $leaf if $size == 1;

	my ($split, $top) = (left_size($size), pop @path);

	return node_hash(root_from_path($leaf, $index, $split, @path), $top) if $index < $split;
	return node_hash($top, root_from_path($leaf, $index - $split, $size - $split, @path));
}

# The old root and the new that a consistency path gives.  $known is the old root, while that is a subtree here.
sub roots_from_path
{
	my ($known, $old, $size, @path) = @_;

	if ($old == $size)
	{
		croak 'wrong path' if @path != (defined $known ? 0 : 1);
		return ($known // $path[0]) x 2;
	}

	my ($split, $top) = (left_size($size), pop(@path) // croak 'wrong path');

	return map { node_hash($top, $_) } roots_from_path(undef, $old - $split, $size - $split, @path)
	  if $old > $split;

	my @roots = roots_from_path($known, $old, $split, @path);

	return ($roots[0], node_hash($roots[1], $top));
}

sub path { my ($text) = @_; return unpack '(a32)*', decode_base64($text) }

sub file_with
{
	my ($bytes) = @_;
	my $file = File::Temp->new;

	print {$file} $bytes;
	$file->flush;
	return $file;
}

sub read_checkpoint
{
	my ($note, $key) = @_;
	my ($name, $public) = $key =~ /^([^+]+)\+\w{8}\+(.+)$/;
	my ($text, $line) = $note =~ /\A(.*\n)\n\xE2\x80\x94 \Q$name\E (\S+)\n?\z/s
	  or croak 'malformed note';
	my ($id, $signature) = unpack 'a4 a*', decode_base64($line);
	my @files = map { file_with($_) } $der_prefix . substr(decode_base64($public), 1), $text,
	  $signature;
	my @command = (
		qw(openssl pkeyutl -verify -pubin -keyform DER -rawin -inkey),
		"$files[0]", '-in', "$files[1]", '-sigfile', "$files[2]");

	croak 'another key' if $id ne substr sha256("$name\n" . decode_base64($public)), 0, 4;
	run(\@command, '>&', \my $output) or croak 'wrong signature';

	my ($origin, $size, $root) = split /\n/, $text;

	return { ledger => (split m{/}, $origin)[1], size => $size, root => decode_base64($root) };
}

sub values_of
{
	my ($bytes) = @_;
	my @values;

	while ($bytes ne '')
	{
		my $value;

		($value, $bytes) = $bytes =~ /^[NE]/ ? (undef, substr $bytes, 1) : unpack 'x N/a a*',
		  $bytes;
		push @values, $value;
	}
	return @values;
}

# Returns the entries, each with its stamp and detail.
sub included_entries
{
	my ($proof, $key) = @_;
	my ($body, $note) = $proof =~ /\Arelata proof v[12]\n(.*?\n)\n(.*)\z/s
	  or croak 'malformed proof';
	my $checkpoint = read_checkpoint($note, $key);
	my @entries;

	for (split /^(?=entry )/m, $body)
	{
		my ($entry, $detail, $stamp, $index, $count, $inner, $position, $outer) =
		  /\Aentry (\S+)\n(?:detail (\S+)\n)?commit (\d+) (\d+) (\d+) (\S*)\nledger (\d+) (\S*)\n\z/
		  or croak 'malformed entry';
		my $root = root_from_path(leaf_hash(decode_base64($entry)), $index, $count, path($inner));
		my $leaf = leaf_hash(pack 'a q> Q> a32', 'C', $stamp, $count, $root);

		croak 'not included'
		  if root_from_path($leaf, $position, $checkpoint->{size}, path($outer)) ne
		  $checkpoint->{root};
		push @entries,
		  {
			bytes => decode_base64($entry),
			detail => decode_base64($detail // ''),
			stamp => $stamp
		  };
	}
	return @entries;
}

# Takes a record from the front of the entries, if one is there, and returns its source.
sub take_source
{
	my ($entries, $stamp, $number) = @_;

	return '' unless @$entries && $entries->[0]{bytes} =~ /^P/;

	my $entry = shift @$entries;

	croak 'wrong record'
	  if $entry->{stamp} != $stamp || $entry->{bytes} ne pack 'a N a32', 'P', $number,
	  sha256($entry->{detail});
	return (unpack 'x25 (n/a)7', $entry->{detail})[3];
}

# Returns what a proof of a version shows, or dies.
sub check_proof
{
	my ($proof, $key) = @_;
	my ($opening, @entries) = included_entries($proof, $key);
	my ($kind, $ref, $flags, $number, $shape, $values) = unpack 'a a24 x32 C N x32 a32 a*',
	  $opening->{bytes};

	croak 'wrong shape' if $kind ne 'V' || $shape ne sha256($opening->{detail});

	(undef, $values) = unpack 'C/a a*', $values if $flags & 128;

	my (undef, $table, @columns) = values_of($opening->{detail});
	my @values = values_of($values);
	my %shown = (
		ref => unpack('H*', $ref),
		table => $table,
		row => { map { $columns[ 2 * $_ ] => $values[$_] } 0 .. $#values });

	$shown{source} =
	  take_source(\@entries, $flags & 4 ? $opening->{stamp} : unpack('x16 q>', $ref), $number);
	if (my $closing = shift @entries)
	{
		croak 'wrong closing' if substr($closing->{bytes}, 0, 25) ne "X$ref";
		$shown{closed_by} = take_source(\@entries, unpack 'x25 q> N', $closing->{bytes});
	}
	croak 'too many entries' if @entries;
	return \%shown;
}

# Returns the two sizes, or dies.
sub check_consistency
{
	my ($proof, $key) = @_;
	my ($first, $path, $note) =
	  $proof =~ /\Arelata consistency v1\nearlier (\S+)\npath (\S*)\n\n(.*)\z/s
	  or croak 'malformed proof';
	my ($old, $new) = map { read_checkpoint($_, $key) } decode_base64($first), $note;

	if ($old->{size} > 0)
	{
		croak 'another ledger' if $old->{ledger} ne $new->{ledger} || $old->{size} > $new->{size};
		croak 'not consistent'
		  if join('', roots_from_path($old->{root}, $old->{size}, $new->{size}, path($path))) ne
		  $old->{root} . $new->{root};
	}
	return "$old->{size} $new->{size}";
}

1;
