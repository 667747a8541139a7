# What release 1.0 adopted has a beginning too, and what it signed still verifies:
# in its own cluster, and from its dump.
use strict;
use warnings FATAL => 'all';

use IPC::Run qw(run);
use PostgreSQL::Test::Utils;
use Relata::Release qw(start_released_node install_new_build update_extension);
use Relata::Test qw(fails_like input_file);
use Test::More;

my $node = start_released_node('main');
my $dump = PostgreSQL::Test::Utils::tempdir() . '/dump';

$node->safe_psql('postgres', <<'SQL');
CREATE TABLE filled AS SELECT generate_series(1, 3) AS id;
CREATE TABLE dated AS SELECT 1 AS id;
CREATE TABLE empty (id int);
CREATE TABLE created (id int) USING relata;
CREATE TABLE imported AS SELECT 1 AS id, timestamptz '2021-01-01' AS system_from;
ALTER TABLE imported ADD PRIMARY KEY (id);
CREATE TABLE older AS SELECT 2 AS id, timestamptz '2019-01-01' AS system_from, timestamptz '2021-01-01' AS system_to;
SELECT relata.adopt('filled'), relata.adopt('dated', valid_from => '2020-06-01'), relata.adopt('empty');
SELECT relata.adopt('imported', use_columns => true);
SELECT relata.import('imported', 'older');
INSERT INTO empty VALUES (1);
UPDATE filled SET id = -id;
SELECT relata.wait_stable();
SELECT relata.compact('filled');
SQL

my $key = $node->safe_psql('postgres', 'SELECT key FROM relata.signing_keys()');
my $kept = $node->safe_psql('postgres', 'SELECT relata.checkpoint()');

system_or_bail(qw(pg_dump -Fc -f), $dump, $node->connstr('postgres'));

my $in_worker =
  "SELECT set_config(name, 'on', false) FROM pg_settings WHERE name IN ('force_parallel_mode', 'debug_parallel_query');";

sub check
{
	my ($database, $when) = @_;
	my $count = sub { "SELECT count(*) FROM $_[0] t WHERE relata.$_[1](t, '2020-01-01')" };

	for my $case ([qw(filled as_of_system)], [qw(filled as_of)], [qw(dated as_of_system)])
	{
		fails_like(
			$node, $database, $count->(@$case),
			qr/before its history began/,
			"$when: @$case is refused");
	}
	for my $case (
		[qw(dated as_of 0)], [qw(empty as_of_system 0)],
		[qw(created as_of 0)], [qw(imported as_of_system 1)])
	{
		is($node->safe_psql($database, $count->(@$case)),
			$case->[2], "$when: @$case[0, 1] is answered");
	}
	fails_like(
		$node, $database,
		$in_worker . $count->(qw(filled as_of)),
		qr/history began/,
		"$when: also in a parallel worker");
	is($node->safe_psql($database, "SELECT count(*) FROM relata.verify('$kept')"),
		0, "$when: the checkpoint verifies");

	my $proof = $node->safe_psql($database, "SELECT relata.prove_consistency('$kept')");

	return ok(
		run([ qw(relata verify --key), $key, '-' ], '<', input_file($proof), '>&', \my $output),
		"$when: a new one extends it");
}

install_new_build($node);
check('postgres', 'before the update');
update_extension($node, 'postgres');
check('postgres', 'after the update');
$node->safe_psql('postgres', 'CREATE DATABASE restored');
system_or_bail(qw(pg_restore --exit-on-error -d), $node->connstr('restored'), $dump);
check('restored', 'restored');

done_testing();
