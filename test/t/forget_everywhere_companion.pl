# Runs forget_everywhere.pl on tables that have a companion.
use strict;
use warnings FATAL => 'all';

use Relata::Test;

$Relata::Test::companions = 1;
require './test/t/forget_everywhere.pl';    ## no critic (RequireBarewordIncludes)
