# Nodes that run the last release, for tests that what it stored opens whole.
#
# scripts/test builds that release from git, into a second copy of the server.
package Relata::Release;

use strict;
use warnings FATAL => 'all';

use Exporter qw(import);
use PostgreSQL::Test::Utils;
use Relata::Test qw(new_node);
use Test::More;

our @EXPORT_OK = qw(start_released_node install_new_build update_extension);

# As start_node, but the node runs the last release.  Call it before the first
# test: it skips the whole file if that release cannot be run.
sub start_released_node
{
	my ($name, @settings) = @_;

	plan skip_all => 'the last release is built from git, whose history is absent'
	  unless $ENV{RELATA_RELEASE_INSTALL};
	plan skip_all => "the last release fails the server's assertions"
	  if (run_command([qw(pg_config --configure)]))[0] =~ /--enable-cassert/;

	my $node = new_node($name, @settings);

	$node->{_install_path} = $ENV{RELATA_RELEASE_INSTALL};
	$node->start;
	$node->safe_psql('postgres', 'CREATE EXTENSION relata');
	return $node;
}

# Restarts the node with the build under test.  Its databases keep their objects.
sub install_new_build
{
	my ($node) = @_;

	$node->stop;
	delete $node->{_install_path};
	$node->start;
	return;
}

# Takes the node through all the steps of doc/upgrade.md, for these databases.
sub update_extension
{
	my ($node, @databases) = @_;

	install_new_build($node) if $node->install_path;
	$node->safe_psql($_, 'ALTER EXTENSION relata UPDATE') for @databases;
	return;
}

1;
