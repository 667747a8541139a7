# A private MariaDB server to compare with.  It reads no option file, listens only
# on a socket in a temporary directory, and is gone when its object is.
package MariaDB;

use strict;
use warnings FATAL => 'all';

use File::Temp ();
use IPC::Run qw(run start);
use Time::HiRes qw(sleep time);

# Like the cluster of bench/run, it does not wait for the disk, and holds everything in memory.
my @settings =
  qw(--innodb-flush-log-at-trx-commit=2 --innodb-doublewrite=0 --innodb-buffer-pool-size=1G
  --innodb-log-file-size=256M --default-time-zone=+00:00);

sub is_installed
{
	return -x '/usr/sbin/mariadbd';
}

# Options override the settings above.  For commits as durable as fsync = on,
# pass --innodb-flush-log-at-trx-commit=1 and --innodb-doublewrite=1.
sub new
{
	my ($class, @options) = @_;
	my $directory = File::Temp->newdir('relata-mariadb.XXXXXX', TMPDIR => 1);
	my $self = bless { directory => $directory, socket => "$directory/socket" }, $class;
	my @common = (
		'--no-defaults', "--datadir=$directory/data",
		"--tmpdir=$directory", $> == 0 ? '--user=nobody' : ());
	my $output;

	chown scalar getpwnam('nobody'), -1, "$directory" if $> == 0;
	run([
			'mariadb-install-db', @common,
			qw(--auth-root-authentication-method=normal --skip-test-db)
		],
		'>&',
		\$output) or die "could not make a MariaDB data directory:\n$output\n";
	$self->{server} = start(
		[
			'/usr/sbin/mariadbd', @common,
			'--skip-networking', "--socket=$self->{socket}",
			@settings, @options
		],
		\undef,
		'>&',
		\$self->{log});

	until (run([ $self->client, '-e', 'CREATE DATABASE bench' ], \undef, '>&', \$output))
	{
		$self->{server}->pumpable or die "MariaDB did not start:\n$self->{log}\n";
		$self->{server}->pump_nb;
		sleep 0.1;
	}
	return $self;
}

# The arguments that connect any of MariaDB's client programs to this server.
sub connection
{
	my ($self) = @_;

	return ('--no-defaults', '--protocol=socket', "--socket=$self->{socket}", '--user=root');
}

sub client
{
	my ($self) = @_;

	return ('mariadb', $self->connection, qw(--batch --skip-column-names));
}

# Runs a script in the database "bench", and returns its output.
sub sql
{
	my ($self, $script) = @_;

	run([ $self->client, 'bench' ], \$script, \my $output)
	  or die 'failed: ' . substr($script, 0, 500) . "\n";
	chomp $output;
	return $output;
}

# The time that a script takes, with that of starting the client.
sub milliseconds
{
	my ($self, $script) = @_;
	my $start = time;

	$self->sql($script);
	return 1000 * (time - $start);
}

sub DESTROY
{
	my ($self) = @_;

	local $? = 0;
	$self->{server}->kill_kill if $self->{server};
	return;
}

1;
