/*-------------------------------------------------------------------------
 * revision.h
 *		The shapes that a table has had.
 *-------------------------------------------------------------------------
 */
#ifndef RELATA_TABLE_REVISION_H
#define RELATA_TABLE_REVISION_H

#include "access/htup.h"
#include "core/catalog/columns.h"
#include "access/tupdesc.h"
#include "datatype/timestamp.h"
#include "nodes/pg_list.h"
#include "utils/snapshot.h"

/* The columns of relata.schema_log. */
enum
{
	REVISION_TABLE_ID,
	REVISION_NUMBER,
	REVISION_STAMP,
	REVISION_SCHEMA_NAME,
	REVISION_TABLE_NAME,
	REVISION_DEFINITION,
	REVISION_COLUMNS
};

typedef struct RelataRevisionColumn
{
	int32 id;			   /* survives rename, retype and dump; a name used again is a new id */
	int32 slot;			   /* names its stored values; a retype that changes them takes a new one */
	const char *name;	   /* in this revision */
	const char *type_name; /* in this revision, with its schema and modifier */
	int key_position;	   /* in the primary key, from 1; or 0 */
	/* text of the value that ADD COLUMN gave the rows that were there, or NULL */
	const char *existing;
	bool excluded; /* versions of this revision have NULL in place of its value */
} RelataRevisionColumn;

/* It has the user's columns, and none of relata's. */
typedef struct RelataRevision
{
	uint64 table_id;
	int32 number;
	TimestampTz stamp; /* provisional if it is not in the log */
	const char *schema_name;
	const char *table_name;
	int ncolumns;
	RelataRevisionColumn *columns;
	const char *definition;	 /* a JSON array of the columns */
	const char *fingerprint; /* SHA-256 of that, in hex */
} RelataRevision;

extern RelataRevision *relata_revision_from_tuple(HeapTuple tuple, TupleDesc desc);
extern List *relata_revisions(uint64 table_id, Snapshot snapshot);
extern const RelataRevision *relata_revision_at(const List *revisions, TimestampTz time);
extern const RelataRevisionColumn *relata_revision_column(const RelataRevision *revision, int32 id);
extern const RelataRevisionColumn *relata_revision_column_named(const RelataRevision *revision,
																const char *name);
extern const RelataRevision *relata_revision_adding(const List *revisions, int32 id);

extern void relata_revision_note(Oid relid);
extern void relata_revision_before_alter(Oid relid);
extern void relata_revision_after_alter(Oid relid);
extern List *relata_revisions_with_pending(uint64 table_id, Oid relid, Snapshot snapshot);

extern const char *relata_revision_own_name(const RelataRevision *revision, RelataColumn column);

#endif
