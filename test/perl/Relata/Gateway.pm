# A running "relata gateway", which stops when its object goes away.
package Relata::Gateway;

use strict;
use warnings FATAL => 'all';

use Exporter qw(import);
use IPC::Run;
use PostgreSQL::Test::Utils;
use Relata::Test qw(start_node input_file);

our @EXPORT_OK = qw(start_tcp_node set_hba make_certificate);

# When a test dies, its objects are destroyed in no useful order.
my %running;
END { kill 'KILL', keys %running }

sub start_tcp_node
{
	my ($name, @settings) = @_;

	return start_node($name, "listen_addresses = '127.0.0.1'", @settings);
}

# Replaces the rules for TCP.  The test's own socket stays trusted.
sub set_hba
{
	my ($node, @rules) = @_;

	unlink $node->data_dir . '/pg_hba.conf';
	$node->append_conf('pg_hba.conf', join "\n", 'local all all trust', @rules);
	$node->restart;
	return;
}

# Returns the paths of a self-signed certificate for the address, and of its key.
sub make_certificate
{
	my ($address) = @_;
	my $directory = PostgreSQL::Test::Utils::tempdir;
	my @files = ("$directory/tls.crt", "$directory/tls.key");

	system_or_bail(
		qw(openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:prime256v1 -nodes -days 2 -subj /CN=test),
		'-addext', "subjectAltName=IP:$address", '-out', $files[0], '-keyout', $files[1]);
	chmod 0600, $files[1];
	return @files;
}

# Starts a gateway on a free port, in front of the given one on loopback.
sub new
{
	my ($class, $upstream_port, @options) = @_;
	my $log = '';
	my $process = IPC::Run::start(
		[
			qw(relata gateway --listen 127.0.0.1:0 --upstream), "127.0.0.1:$upstream_port",
			@options
		],
		'<',
		\undef,
		'>&',
		\$log);
	my $self = bless { process => $process, log => \$log }, $class;

	$running{ $self->pid } = 1;
	local $SIG{ALRM} = sub { die "the gateway did not start: $log\n" };
	alarm $PostgreSQL::Test::Utils::timeout_default;
	$process->pump while $log !~ /listening on .*\n/;
	alarm 0;
	@$self{qw(host port)} = $log =~ /listening on (\S+):(\d+)/;
	return $self;
}

sub port { return shift->{port} }
sub pid { return shift->{process}{KIDS}[0]{PID} }

# Runs a script with psql.  Returns its output and errors together.
sub psql
{
	my ($self, $script, $connection) = @_;

	IPC::Run::run(
		[
			'psql', '-XqAtw',
			"host=$self->{host} port=$self->{port} dbname=postgres " . ($connection // '')
		],
		'<',
		input_file($script),
		'>&',
		\my $output,
		IPC::Run::timeout($PostgreSQL::Test::Utils::timeout_default));
	chomp $output;
	return $output;
}

# Waits for it to exit.  Returns whether it did so cleanly.
sub finish
{
	my ($self) = @_;

	delete $running{ $self->pid };
	return delete($self->{process})->finish;
}

sub DESTROY
{
	my ($self) = @_;

	local ($?, $@, $!) = (0, '', 0);
	return if ${^GLOBAL_PHASE} eq 'DESTRUCT' || !$self->{process};
	delete $running{ $self->pid };
	$self->{process}->kill_kill(grace => 15);
	return;
}

1;
