/*-------------------------------------------------------------------------
 * pairs.h
 *		Check that a table and its companion have the same rows.
 *-------------------------------------------------------------------------
 */
#ifndef RELATA_LEDGER_PAIRS_H
#define RELATA_LEDGER_PAIRS_H

#include "feature/ledger/faults.h"

extern void relata_check_pairs(Oid relid, RelataFaults *faults);

#endif
