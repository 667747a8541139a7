# relata.materialize() copies money exactly under any lc_monetary.
use strict;
use warnings FATAL => 'all';

use IPC::Run;
use PostgreSQL::Test::Utils;
use Relata::Test qw(start_node);
use Test::More;

local $ENV{LOCPATH} = PostgreSQL::Test::Utils::tempdir();
plan skip_all => 'needs the sources of locales'
  unless -f '/usr/share/i18n/locales/es_AR'
  && IPC::Run::run([ qw(localedef -i es_AR -f ISO-8859-1), "$ENV{LOCPATH}/es_AR" ]);

my $node = start_node('main');

is($node->safe_psql('postgres', <<'SQL'), "12.34|{5.60}|0.50\n7.25||", 'the feed, and a batch');
SET lc_monetary = 'es_AR';
CREATE TABLE fee (amount money PRIMARY KEY, parts money[]) USING relata;
CREATE TABLE copy (amount money PRIMARY KEY, parts money[]);
INSERT INTO fee (amount, parts) VALUES (12.34, ARRAY[5.6::money]), (1.01, NULL);
SELECT FROM relata.materialize('copy', 'fees', source => 'fee') \gset
DELETE FROM fee WHERE parts IS NULL;
ALTER TABLE fee ADD tax money DEFAULT 0.5;
ALTER TABLE copy ADD tax money;
SELECT FROM relata.materialize('copy', 'fees', source => 'fee') \gset
SELECT FROM relata.materialize('copy', 'own', '[{"op": "insert", "after": {"amount": "7,25"}}]', batch => 1) \gset
SELECT amount::numeric, parts::numeric[], tax::numeric FROM copy ORDER BY 1 DESC;
SQL

done_testing();
