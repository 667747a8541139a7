/*-------------------------------------------------------------------------
 * gather.h
 *		Gather the entries of some consecutive commits.
 *-------------------------------------------------------------------------
 */
#ifndef RELATA_LEDGER_GATHER_H
#define RELATA_LEDGER_GATHER_H

#include "feature/ledger/entries.h"

extern RelataEntries *relata_gather_commits(TimestampTz after, TimestampTz until);
extern RelataEntries *relata_gather_traced(TimestampTz *stamps, Size count,
										   TimestampTz removed_after);

#endif
