# The results of run.pl, as a page with a chart.
package Page;

use strict;
use warnings FATAL => 'all';

use Bench qw(sql);
use Exporter qw(import);
use List::Util qw(min uniq);

our @EXPORT_OK = qw(write_page);

my @keepers = qw(relata periods trigger mariadb);
my %title = (
	heap => 'Heap',
	relata => 'relata',
	periods => 'periods',
	trigger => 'Trigger',
	innodb => 'InnoDB',
	mariadb => 'MariaDB');
my %colour =
  (relata => '#1f6fb2', periods => '#e08a1e', trigger => '#8c8c8c', mariadb => '#3d9970');

# Closer than this, two figures are level.
my $noise = 1.05;

# Over the cost on the plain table of its engine; undef for a size, or a failure.
sub factor
{
	my ($row, $peer) = @_;
	my ($cost, $plain) = @{ $row->{costs} }{ $peer, $peer eq 'mariadb' ? 'innodb' : 'heap' };

	return $plain && defined $cost ? $cost / $plain : undef;
}

sub figure
{
	my ($number) = @_;

	return sprintf('%.*f', $number < 20 ? 1 : 0, $number) =~ s/(?<=\d)(?=(?:\d{3})+$)/,/gr;
}

sub cell
{
	my ($row, $peer) = @_;
	my $cost = $row->{costs}{$peer};

	return defined $cost ? '' : 'fails' unless $cost;
	return figure($cost) unless factor($row, $peer) && grep { $_ eq $peer } @keepers;
	return sprintf '%s (%.2f)', figure($cost), factor($row, $peer);
}

sub beaten_by
{
	my ($row) = @_;
	my @winners =
	  grep { defined $row->{costs}{$_} && $row->{costs}{$_} * $noise < $row->{costs}{relata} }
	  @keepers;
	my $theirs = factor($row, 'mariadb');

	return join ', ', @title{@winners},
	  $theirs && $theirs * $noise < factor($row, 'relata') ? "MariaDB's factor" : ();
}

sub table
{
	my @rows = @_;
	my @peers = qw(heap relata periods trigger innodb mariadb);
	my @lines = ([ '', @title{@peers}, 'relata loses to' ], [ '---', ('--:') x @peers, '---' ]);

	for my $row (@rows)
	{
		push @lines,
		  [
			"$row->{label}, " . $row->{unit} =~ s/^us$/\xC2\xB5s/r,
			(map { cell($row, $_) } @peers),
			beaten_by($row)
		  ];
	}
	return join '', map { '| ' . join(' | ', @$_) . " |\n" } @lines;
}

# The scale is logarithmic, from 0.5.
sub bar
{
	my ($left, $top, $peer, $factor) = @_;
	my $width = $factor ? min(250, 45 * log(2 * ($factor < 0.5 ? 0.5 : $factor)) / log 2) : 0;

	return
	  sprintf
	  qq{<rect x="%d" y="%d" width="%.0f" height="10" fill="%s"/><text x="%.0f" y="%d" font-size="10">%s</text>\n},
	  $left, $top, $width, $colour{$peer}, $left + $width + 4, $top + 9, $factor
	  ? sprintf '%.2f', $factor
	  : 'fails';
}

sub chart
{
	my @results = @_;
	my @rows = grep { $_->{costs}{heap} } @results;
	my @sizes = uniq map { $_->{size} } @rows;
	my $height = 80 + 54 * @rows / @sizes;
	my $svg =
	  sprintf
	  qq{<svg xmlns="http://www.w3.org/2000/svg" width="%d" height="%d" font-family="sans-serif" font-size="12">\n},
	  170 + 310 * @sizes, $height;

	$svg .= qq{<rect width="100%" height="100%" fill="white"/>\n};
	$svg .=
	  qq{<text x="10" y="20" font-weight="bold">Time, over that of the engine's plain table. Shorter is better; the scale is logarithmic.</text>\n};
	$svg .= sprintf qq{<text x="%d" y="42" fill="%s" font-weight="bold">%s</text>\n}, 170 + 80 * $_,
	  $colour{ $keepers[$_] }, $title{ $keepers[$_] }
	  for 0 .. $#keepers;
	for my $panel (0 .. $#sizes)
	{
		my ($left, $top) = (170 + 310 * $panel, 76);

		$svg .=
		  sprintf qq{<text x="%d" y="66">%s accounts</text><path d="M%d 72V%d" stroke="#ccc"/>\n},
		  $left,
		  figure($sizes[$panel]), $left + 45, $height - 8;
		for my $row (grep { $_->{size} == $sizes[$panel] } @rows)
		{
			$svg .= sprintf qq{<text x="160" y="%d" text-anchor="end">%s</text>\n}, $top + 26,
			  $row->{label}
			  if $panel == 0;
			$svg .= bar($left, $top + 11 * $_, $keepers[$_], scalar factor($row, $keepers[$_]))
			  for 0 .. $#keepers;
			$top += 54;
		}
	}
	return "$svg</svg>\n";
}

sub write_file
{
	my ($path, $contents) = @_;

	open my $file, '>', $path or die "could not write $path: $!\n";
	print {$file} $contents;
	close $file or die "could not write $path: $!\n";
	print "  Wrote $path\n";
	return;
}

sub write_page
{
	my ($directory, @rows) = @_;
	my $version = sql('SHOW server_version') =~ s/ .*//r;
	my $page = <<"END";
# relata beside its peers

`make bench-peers` wrote this page, with PostgreSQL $version. [Performance](performance.md#beside-the-peers) has the method and the machine.
Less is better. In brackets is the factor over the plain table of the same engine. Figures within 5% count as level.

![Each peer's time over that of its plain table](peers.svg)
END

	for my $size (uniq map { $_->{size} } @rows)
	{
		$page .=
		  "\n## " . figure($size) . " accounts\n\n" . table(grep { $_->{size} == $size } @rows);
	}
	write_file("$directory/peers.md", $page);
	write_file("$directory/peers.svg", chart(@rows));
	return;
}

1;
