/*-------------------------------------------------------------------------
 * rewritten.h
 *		Refuse a snapshot that a rewrite has left with nothing to see.
 *-------------------------------------------------------------------------
 */
#ifndef RELATA_CATALOG_REWRITTEN_H
#define RELATA_CATALOG_REWRITTEN_H

#include "utils/snapshot.h"

extern void relata_note_rewritten(Oid history);
extern void relata_check_not_rewritten(Oid relid, Oid history, Snapshot snapshot);

#endif
