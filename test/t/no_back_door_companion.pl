# Runs no_back_door.pl on tables that have a companion.
use strict;
use warnings FATAL => 'all';

use Relata::Test;

$Relata::Test::companions = 1;
require './test/t/no_back_door.pl';    ## no critic (RequireBarewordIncludes)
