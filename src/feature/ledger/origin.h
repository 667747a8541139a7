/*-------------------------------------------------------------------------
 * origin.h
 *		The name under which this copy of a ledger is signed.
 *-------------------------------------------------------------------------
 */
#ifndef RELATA_LEDGER_ORIGIN_H
#define RELATA_LEDGER_ORIGIN_H

#include "feature/ledger/ledger.h"

extern void relata_origin_start(bool in_recovery);
extern char *relata_origin(RelataLedger *ledger);

#endif
