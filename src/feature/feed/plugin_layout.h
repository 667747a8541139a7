/*-------------------------------------------------------------------------
 * plugin_layout.h
 *		Where the columns of an event are, in the tuples that WAL has.
 *-------------------------------------------------------------------------
 */
#ifndef RELATA_FEED_PLUGIN_LAYOUT_H
#define RELATA_FEED_PLUGIN_LAYOUT_H

#include "access/attnum.h"
#include "lib/stringinfo.h"

#include "core/table/revision.h"
#include "feature/feed/plugin_options.h"
#include "feature/feed/plugin_spool.h"

typedef struct RelataLayoutColumn
{
	const char *name;
	int32 id;			   /* 0 for an end of the period */
	StringInfoData key;	   /* the name as JSON, between a comma and a colon */
	AttrNumber attnum;	   /* in the relation, or InvalidAttrNumber */
	AttrNumber in_history; /* likewise */
	const char *existing;  /* as in the column map */
	Oid type;
} RelataLayoutColumn;

/* The user's columns and the valid period, for a table, a partition or history. */
typedef struct RelataLayout
{
	Oid relid;
	int count;
	RelataLayoutColumn columns[FLEXIBLE_ARRAY_MEMBER];
} RelataLayout;

typedef struct RelataTableLayout
{
	uint64 id;
	const char *schema;
	const char *name;
	const char *qualified;
	Oid relid;	 /* InvalidOid once it is retired */
	List *key;	 /* as in primary_key.h */
	Oid history; /* InvalidOid once that is gone */
	List *relations;
	List *names; /* of RelataName: all that it and its columns have or had; NIL until needed */
} RelataTableLayout;

extern void relata_layouts_refresh(void);
extern RelataTableLayout *relata_table_layout(uint64 table_id);
extern RelataTableLayout *relata_table_layout_named(uint64 table_id, const char *qualified);
extern const RelataLayout *relata_layout(RelataTableLayout *table, Oid relid);
extern bool relata_layout_wants_column(RelataTableLayout *table, const RelataLayoutColumn *column,
									   const RelataPluginOptions *options);
extern const RelataSpooledValue *relata_layout_missing(const RelataLayoutColumn *column);
extern const RelataLayout *relata_layout_in_revision(const RelataTableLayout *table,
													 const RelataRevision *revision);

#endif
