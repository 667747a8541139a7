/*-------------------------------------------------------------------------
 * redaction.h
 *		Erase some values of sealed versions, and keep the ledger true.
 *-------------------------------------------------------------------------
 */
#ifndef RELATA_LEDGER_REDACTION_H
#define RELATA_LEDGER_REDACTION_H

#include "core/store/version_scan.h"

typedef struct RelataRedaction RelataRedaction;

extern RelataRedaction *relata_redaction_begin(const RelataStoredTable *table,
											   const Bitmapset *column_ids, const Bitmapset *slots);
extern void relata_redaction_add(RelataRedaction *redaction, RelataVersionScan *scan,
								 bool loses_values);
extern void relata_redaction_end(RelataRedaction *redaction);

#endif
