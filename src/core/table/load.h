/*-------------------------------------------------------------------------
 * load.h
 *		Rows that do not come from an ordinary write: restore, import and adoption.
 *-------------------------------------------------------------------------
 */
#ifndef RELATA_TABLE_LOAD_H
#define RELATA_TABLE_LOAD_H

#include "executor/tuptable.h"
#include "utils/hsearch.h"
#include "utils/relcache.h"

#include "core/catalog/tables.h"
#include "core/table/version.h"
#include "datatype/timestamp.h"

/* How the rows of a plain table become versions, as a rewrite copies them. */
typedef struct RelataAdoption
{
	Oid relid;
	AttrNumber attnums[RELATA_COLUMN_COUNT];
	const RelataTable *table; /* for its name and its period */
	TimestampTz valid_from;	  /* for rows that have none */
	bool keep_system_time;
	TimestampTz began; /* once the table was locked */
} RelataAdoption;

typedef struct RelataImport
{
	uint64 table_id;   /* 0 if there is no import */
	TimestampTz began; /* once the table was locked */
	HTAB *replaced;	   /* see import_replace.c */
} RelataImport;

/* What to do with each row that a rewrite copies.  It gets a virtual slot. */
typedef struct RelataRewrite
{
	Oid relid; /* InvalidOid for the rewrite of any relation */
	void (*change)(TupleTableSlot *slot, void *argument);
	void *argument;
} RelataRewrite;

/* Modes, which the commands set for as long as they run: see mode.h. */
extern const RelataAdoption *relata_adoption;
extern RelataImport relata_importing;
extern const RelataRewrite *relata_rewriting;

extern RelataVersion relata_load_imported(const RelataTable *table, RelataVersion version);
extern bool relata_load_accept(Relation rel, RelataTable *table, TupleTableSlot *slot);
extern void relata_load_skip_row_ids(const RelataTable *table);
extern bool relata_load_finish(RelataTable *table, Relation rel);
extern void relata_load_rewritten(Relation rel, TupleTableSlot *slot);

#endif
