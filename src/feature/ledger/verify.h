/*-------------------------------------------------------------------------
 * verify.h
 *		relata.verify(): compare the database with its ledger, and that with a checkpoint.
 *-------------------------------------------------------------------------
 */
#ifndef RELATA_LEDGER_VERIFY_H
#define RELATA_LEDGER_VERIFY_H

#include "feature/ledger/faults.h"

/* For a higher layer to check its own tables against their events, in a fresh snapshot. */
extern void (*relata_verify_hook)(RelataFaults *faults);

#endif
