# A client that sends exactly the protocol messages that a test asks for.
package Relata::Wire;

use strict;
use warnings FATAL => 'all';

use Exporter qw(import);
use IO::Select;
use IO::Socket::INET;
use PostgreSQL::Test::Utils;

our @EXPORT_OK = qw(message startup query parse bind_execute sync);

sub message { my ($type, $body) = @_; return pack 'a N a*', $type, 4 + length $body, $body }
sub query { return message('Q', pack 'Z*', shift) }
sub parse { my ($name, $sql) = @_; return message('P', pack 'Z* Z* n', $name, $sql, 0) }
sub sync { return message('S', '') }

sub bind_execute
{
	my ($name, @values) = @_;

	return message('B', pack 'x Z* n n/(N/a*) x2', $name, 0, @values) . message('E', pack 'x N', 0)
	  if @values;
	return message('B', pack 'x Z* x6', $name) . message('E', pack 'x N', 0);
}

sub startup
{
	my (@settings) = @_;
	my $body = pack 'N (Z*)* x', 3 << 16,
	  user => scalar getpwuid $>,
	  database => 'postgres',
	  @settings;

	return pack 'N a*', 4 + length $body, $body;
}

sub new
{
	my ($class, $port, $host) = @_;
	my $socket = IO::Socket::INET->new(PeerAddr => $host // '127.0.0.1', PeerPort => $port)
	  or die "connect: $!\n";

	return bless { socket => $socket }, $class;
}

# Connects to a server that trusts us.
sub login
{
	my ($class, $port, @settings) = @_;
	my $self = $class->new($port);
	my $answer = $self->ask(startup(@settings));

	die "could not log in: $answer\n" unless $answer eq 'ready(I)';
	return $self;
}

sub put
{
	my ($self, @messages) = @_;

	print { $self->{socket} } @messages;
	return $self;
}

sub has_answer
{
	my ($self, $seconds) = @_;

	return scalar IO::Select->new($self->{socket})->can_read($seconds);
}

# Returns fewer bytes only if the connection is closed.
sub read_bytes
{
	my ($self, $length) = @_;
	my $bytes = '';

	while (length $bytes < $length)
	{
		IO::Select->new($self->{socket})->can_read($PostgreSQL::Test::Utils::timeout_default)
		  or die "timed out\n";
		sysread($self->{socket}, $bytes, $length - length $bytes, length $bytes) or last;
	}
	return $bytes;
}

# A word for each message that tests care about, and none for the others.
sub describe
{
	my ($self, $type, $body) = @_;

	$self->{key} = $body if $type eq 'K';
	return "ready($body)" if $type eq 'Z';
	return 'row(' . join(',', unpack 'n/(N/a*)', $body) . ')' if $type eq 'D';
	return 'notify(' . join(',', unpack 'x4 Z* Z*', $body) . ')' if $type eq 'A';
	return 'copy' if $type eq 'G';
	return if $type ne 'E';

	my %field = map { unpack 'a a*' } split /\0/, $body;
	return "error($field{C}" . ($field{P} ? " at $field{P}" : '') . ')';
}

# Describes the answers up to the one that matches, or up to the end.
sub answers
{
	my ($self, $last) = @_;
	my @words;

	while (!@words || $words[-1] !~ ($last // qr/^ready/))
	{
		my $header = $self->read_bytes(5);
		return join ' ', @words, 'closed' if length $header < 5;

		my ($type, $length) = unpack 'a N', $header;
		push @words, $self->describe($type, $self->read_bytes($length - 4));
	}
	return join ' ', @words;
}

sub ask { my ($self, @messages) = @_; return $self->put(@messages)->answers }

sub cancel_request
{
	my ($self) = @_;
	return pack 'N N a*', 8 + length $self->{key}, 80_877_102, $self->{key};
}

1;
