# What the TAP tests share: nodes that run relata, and ways to question them.
package Relata::Test;

use strict;
use warnings FATAL => 'all';

use Exporter qw(import);
use PostgreSQL::Test::Cluster;
use PostgreSQL::Test::Utils;
use Test::More;

our @EXPORT_OK = qw(start_node create_database fails_like same_rows sample_file);

# Starts a node that can have standbys, with the extension in database
# "postgres".  Further arguments are lines for postgresql.conf.
sub start_node
{
	my ($name, @settings) = @_;
	my $node = PostgreSQL::Test::Cluster->new($name);

	$node->init(allows_streaming => 1, extra => [ '--encoding=UTF8', '--locale=C' ]);
	$node->append_conf(
		'postgresql.conf', join "\n",
		"shared_preload_libraries = 'relata'",
		"timezone = 'UTC'",
		'max_prepared_transactions = 20',
		'max_connections = 40',
		'shared_buffers = 32MB',
		'log_statement = none', @settings);
	$node->start;
	$node->safe_psql('postgres', 'CREATE EXTENSION relata');
	return $node;
}

# Creates another database that has the extension.
sub create_database
{
	my ($node, $database) = @_;

	$node->safe_psql('postgres', qq{CREATE DATABASE "$database"});
	$node->safe_psql($database, 'CREATE EXTENSION relata');
	return;
}

# Tests that the SQL raises an error that matches the pattern.
sub fails_like
{
	my ($node, $database, $sql, $pattern, $name) = @_;
	local $Test::Builder::Level = $Test::Builder::Level + 1;
	my ($status, undef, $stderr) = $node->psql($database, $sql);

	# psql exits with 3 for an error in SQL, and with 2 if the server crashes.
	return like($status == 3 ? $stderr : '', $pattern, $name) || diag("psql exited with $status: $stderr");
}

# Tests that two queries give the same rows, in any order, and at least one.
sub same_rows
{
	my ($node, $database, $query, $oracle, $name) = @_;
	local $Test::Builder::Level = $Test::Builder::Level + 1;
	my ($got, $expected) = map { [ sort split /\n/, $node->safe_psql($database, $_) ] } $query, $oracle;

	return fail("$name: the oracle gave no rows") unless @$expected;
	return is_deeply($got, $expected, $name);
}

# The path of a file in $RELATA_DATA.  Skips the whole test if it is absent.
sub sample_file
{
	my ($name) = @_;
	my $path = ($ENV{RELATA_DATA} // '../shared/data') . "/$name";

	plan skip_all => "$name is absent; set RELATA_DATA to its directory" unless -r $path;
	return $path;
}

1;
