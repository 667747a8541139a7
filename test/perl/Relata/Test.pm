# What the TAP tests share: nodes that run relata, and ways to question them.
package Relata::Test;

use strict;
use warnings FATAL => 'all';

use Exporter qw(import);
use File::Temp;
use PostgreSQL::Test::Cluster;
use PostgreSQL::Test::Utils;
use Test::More;
use Time::HiRes qw(sleep);

our $companions;
our @EXPORT_OK =
  qw(new_node start_node start_standby crash processes_of create_database fails_like same_rows sample_file input_file of_kind);

# Makes a node that preloads relata and can have standbys, and does not start it.
# Further arguments are lines for postgresql.conf.
sub new_node
{
	my ($name, @settings) = @_;
	my $node = PostgreSQL::Test::Cluster->new($name);

	$node->init(allows_streaming => 1, extra => [ '--encoding=UTF8', '--locale=C' ]);
	$node->append_conf(
		'postgresql.conf',
		join "\n",
		"shared_preload_libraries = 'relata'",
		"timezone = 'UTC'",
		'max_prepared_transactions = 20',
		'max_connections = 40',
		'shared_buffers = 32MB',
		'wal_keep_size = 256MB',
		'log_statement = none',
		@settings);
	return $node;
}

# Starts a new node, with the extension in database "postgres".
sub start_node
{
	my @arguments = @_;
	my $node = new_node(@arguments);

	$node->start;
	$node->safe_psql('postgres', 'CREATE EXTENSION relata');
	return $node;
}

# SQL that makes its tables of the kind under test.  A test runs on tables with a companion if it is
# started by one that sets $Relata::Test::companions.  Those that name a time keep the columns.
sub of_kind
{
	my ($sql) = @_;

	return $sql if !$companions;
	return $sql =~ s/^(?!.*valid_from)(.*(?:USING|METHOD) relata)\b/$1_adopted/mgr;
}

# Starts a streaming standby of the node.
sub start_standby
{
	my ($primary, $name) = @_;
	my $standby = PostgreSQL::Test::Cluster->new($name);

	$primary->backup($name);
	$standby->init_from_backup($primary, $name, has_streaming => 1);
	$standby->start;
	return $standby;
}

# The parent of a running process, or 0 if it has ended.
sub parent_of
{
	my ($pid) = @_;
	my $status = eval { slurp_file("/proc/$pid/status") } // '';

	return $status =~ /^State:\s+[^ZX\s].*^PPid:\s+(\d+)/ms ? $1 : 0;
}

# The ids of the node's postmaster, and then of its children.
sub processes_of
{
	my ($node) = @_;
	my ($postmaster) = slurp_file($node->data_dir . '/postmaster.pid') =~ /^(\d+)/;

	return $postmaster, grep { parent_of($_) == $postmaster } map { m{(\d+)} } glob '/proc/[0-9]*';
}

# Sends SIGKILL to every process of the node, and starts it again.
sub crash
{
	my ($node) = @_;
	my @lock_files =
	  ($node->data_dir . '/postmaster.pid', $node->host . '/.s.PGSQL.' . $node->port . '.lock');

	# Stopped, the postmaster can neither fork nor react to the death of its children.
	kill 'STOP', (processes_of($node))[0];
	my ($postmaster, @children) = processes_of($node);
	kill 'KILL', @children;
	$node->kill9;
	sleep 0.05 while grep { parent_of($_) } $postmaster, @children;

	# Where nothing reaps orphans, as in some containers, the locks would still look held.
	unlink @lock_files;
	$node->start;
	return;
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
	return like($status == 3 ? $stderr : '', $pattern, $name)
	  || diag("psql exited with $status: $stderr");
}

# Tests that two queries give the same rows, in any order, and at least one.
sub same_rows
{
	my ($node, $database, $query, $oracle, $name) = @_;
	local $Test::Builder::Level = $Test::Builder::Level + 1;
	my ($got, $expected) = map { [ sort split /\n/, $node->safe_psql($database, $_) ] } $query,
	  $oracle;

	return fail("$name: the oracle gave no rows") unless @$expected;
	return is_deeply($got, $expected, $name);
}

# Input for a program that may exit before it reads, which would break a pipe.
sub input_file
{
	my ($text) = @_;
	my $file = File::Temp::tempfile();

	print {$file} $text;
	seek $file, 0, 0 or die "cannot rewind a temporary file: $!\n";
	return $file;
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
