# What the tests of the output plugin share.
package Relata::Decoding;

use strict;
use warnings FATAL => 'all';

use Exporter qw(import);
use Relata::Test qw(start_node);

our @EXPORT_OK = qw(start_decoding_node);

# Starts a node with a slot named "slot" that uses the plugin.
sub start_decoding_node
{
	my ($name, @settings) = @_;
	my $node = start_node($name, 'wal_level = logical', @settings);

	if ($node->safe_psql(
			'postgres', q{SELECT 1 FROM pg_settings WHERE name = 'output_plugin_libraries'}))
	{
		$node->append_conf('postgresql.conf', "output_plugin_libraries = 'pgoutput, relata'");
		$node->restart;
	}
	$node->safe_psql('postgres', q{SELECT pg_create_logical_replication_slot('slot', 'relata')});
	return $node;
}

1;
