/*-------------------------------------------------------------------------
 * references.h
 *		Check the foreign keys on a column that relata has changed.
 *-------------------------------------------------------------------------
 */
#ifndef RELATA_TABLE_REFERENCES_H
#define RELATA_TABLE_REFERENCES_H

#include "executor/tuptable.h"
#include "utils/relcache.h"
#include "utils/reltrigger.h"

extern List *relata_references_of(Relation rel, int on);
extern bool relata_references_from(Relation rel, AttrNumber attnum);
extern void relata_references_recheck(Relation rel, List *triggers, TupleTableSlot *old,
									  TupleTableSlot *new);
extern void relata_references_recheck_index(Relation rel, Oid index, TupleTableSlot *new);

#endif
