/*-------------------------------------------------------------------------
 * references.h
 *		Keep an erasure from leaving rows that refer to nothing.
 *-------------------------------------------------------------------------
 */
#ifndef RELATA_ERASURE_REFERENCES_H
#define RELATA_ERASURE_REFERENCES_H

#include "clock/changes.h"
#include "utils/snapshot.h"

extern void relata_references_check(Oid relid, const RelataIdSet *rows, Snapshot before);

#endif
