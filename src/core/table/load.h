/*-------------------------------------------------------------------------
 * load.h
 *		Rows that do not come from an ordinary write: restore, import and adoption.
 *-------------------------------------------------------------------------
 */
#ifndef RELATA_TABLE_LOAD_H
#define RELATA_TABLE_LOAD_H

#include "executor/tuptable.h"
#include "utils/relcache.h"

#include "core/catalog/tables.h"
#include "datatype/timestamp.h"

/* How the rows of a plain table become versions, as a rewrite copies them. */
typedef struct RelataAdoption
{
	Oid relid;
	AttrNumber attnums[RELATA_COLUMN_COUNT];
	TimestampTz valid_from; /* for rows that have none */
	bool keep_system_time;
} RelataAdoption;

/* Set by the commands, for as long as they run. */
extern const RelataAdoption *relata_adoption;
extern uint64 relata_importing;		  /* the table's id, or 0 */
extern TimestampTz relata_load_began; /* of either, once its table was locked */
extern void (*relata_rewrite_hook)(Relation rel, TupleTableSlot *slot);

extern bool relata_load_accept(Relation rel, RelataTable *table, TupleTableSlot *slot);
extern void relata_load_finish(RelataTable *table, Relation rel);
extern void relata_load_rewritten(Relation rel, TupleTableSlot *slot);

#endif
