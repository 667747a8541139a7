# Runs the SQL examples of the manual, and compares the output that they show.
# CONTRIBUTING.md gives the conventions.  PAGES='reading README.md' picks pages.
use strict;
use warnings FATAL => 'all';

use IPC::Run;
use PostgreSQL::Test::Utils;
use Relata::Test qw(start_node);
use Test::More;

my $separator = '-- end of example --';

sub examples_of
{
	my ($text) = @_;
	my @examples;

	while (
		$text =~ m{
			(?<skip> ^<!--\ not\ run\b [^\n]* -->\n+ )?
			^```sql\n (?<sql> .*? ) ^```$
			(?: \n+ ^```text\n (?<output> .*? ) ^```$ )?
		}gmsx)
	{
		my %example = (%+, line => 1 + substr($text, 0, $-[0]) =~ tr/\n//);

		push @examples, \%example unless $example{skip};
	}
	return @examples;
}

# Column widths follow the values, so padding and rules are not compared.
sub without_layout
{
	my ($text) = @_;

	$text =~ s/^[-+]+$/-/gm;
	$text =~ s/[ \t]+/ /g;
	$text =~ s/^ | $//gm;
	return join "\n", grep { length } split /\n/, $text;
}

sub shows
{
	my ($shown, $output) = @_;
	my $pattern = join '',
	  map { $_ eq "...\n" ? '(?:.*\n)*' : quotemeta($_) =~ s/(?:\\\.){3}/.*/gr }
	  split /^/, without_layout($shown) . "\n";

	return (without_layout($output) . "\n") =~ /\A$pattern\z/;
}

sub check_page
{
	my ($node, $page, $database, @examples) = @_;
	my $script = join '', map { "$_->{sql}\\echo '$separator'\n" } @examples;

	$node->safe_psql('postgres', "CREATE DATABASE $database");
	$node->safe_psql($database, 'CREATE EXTENSION relata')
	  unless $script =~ /CREATE EXTENSION relata\b/i;
	IPC::Run::run(
		[ 'psql', '-Xq', '-d', $node->connstr($database) ],
		'<', \$script, '>&',
		\my $transcript,
		IPC::Run::timeout($PostgreSQL::Test::Utils::timeout_default));

	my @outputs = split /^\Q$separator\E\n/m, $transcript, -1;
	is(scalar @outputs, @examples + 1, "$page runs to its end") or diag($transcript);
	for my $example (@examples)
	{
		my $output = shift(@outputs) // last;
		my $good =
		  defined $example->{output}
		  ? shows($example->{output}, $output)
		  : $output !~ /^(?:ERROR|FATAL|invalid command|\\\w+:|.*: No such file)/m;

		ok($good, "$page:$example->{line}") or diag("$example->{sql}gave:\n$output");
	}
	return;
}

ok(shows(" a | ...\n---+---\n...\n(2 rows)\n", "a  | b\n-+-\n1 | 2\n3 | 4\n(2 rows)\n\n"),
	'ellipses match');
ok(!shows("1 | 2\n", "1 | 2\n3 | 4\n"), 'a further row does not match');

my @chosen = map { -f ? $_ : "doc/$_.md" } split ' ', $ENV{PAGES} // '';
my $node = start_node('main');
my $pages = 0;

for my $page (@chosen ? @chosen : ('README.md', glob 'doc/*.md doc/*/*.md'))
{
	my @examples = examples_of(slurp_file($page));

	check_page($node, $page, 'page_' . ++$pages, @examples) if @examples;
}

done_testing();
