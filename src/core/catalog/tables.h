/*-------------------------------------------------------------------------
 * tables.h
 *		What relata knows about a relation, cached for each backend.
 *-------------------------------------------------------------------------
 */
#ifndef RELATA_CATALOG_TABLES_H
#define RELATA_CATALOG_TABLES_H

#include "compat.h"
#include "core/catalog/columns.h"
#include "core/catalog/own_period.h"
#include "datatype/timestamp.h"
#include "nodes/pg_list.h"
#include "storage/lockdefs.h"
#include "utils/relcache.h"

/* Of the BRIN index on the four timestamps of history. */
#define RELATA_HISTORY_PAGES_PER_RANGE 16

/*
 * A relata table, one of its partitions, or a history relation.  The pointer
 * stays good for the life of the backend; the contents, while the caller's lock
 * keeps out DDL.
 */
typedef struct RelataTable
{
	Oid relid;
	bool is_history;
	/* A table has relata's columns or a companion; neither only if created behind our back. */
	bool has_columns;
	bool has_companion;
	AttrNumber attnums[RELATA_COLUMN_COUNT]; /* in relata_version_descriptor() */

	/* The rest is that of the partition root, which may be relid itself. */
	Oid root;
	uint64 id;	 /* 0 if the label is missing */
	Oid history; /* InvalidOid if it, or the companion, is missing */
	Oid companion;
	bool reads_current;
	bool skip_unchanged;
	bool has_excluded; /* see excluded.c */
	bool require_purpose;
	bool has_horizon;	 /* has it ever had a retention? */
	bool declares[2];	 /* did the user declare valid_from, valid_to? */
	RelataPeriod period; /* or is the period in columns that stay the user's? */
	bool has_timeline_key;
	bool has_deferred_key;
	bool loading;
	bool adopting;			   /* some rows may not have begun: see core/table/unbegun.c */
	TimestampTz adopted_from;  /* then, the valid_from of those */
	TransactionId labelled_by; /* for history: who wrote its label */
	bool retired;			   /* history whose table is gone */

	/* Segments and companions count as history, but have no id.  Segments lack its columns. */
	bool is_segments;
	bool is_companion;
	uint64 belongs_to; /* for those two: their table's id */
	NameData segments; /* for history: the name of its segments, or empty */
} RelataTable;

extern void relata_tables_init(void);
extern RelataTable *relata_relation(Oid relid);
extern RelataTable *relata_table(Oid relid);
extern RelataTable *relata_table_required(Oid relid);
extern RelataTable *relata_table_of_history(const RelataTable *history);
extern RelataTable *relata_history_of_segments(const RelataTable *segments);
extern List *relata_table_keys(const RelataTable *table);
extern List *relata_table_leaves(Oid relid, LOCKMODE lockmode);
extern RelataTable relata_companion_as_table(const RelataTable *table);
extern void relata_columns_describe(TupleDesc desc, AttrNumber first, Oid relid);
extern TupleDesc relata_version_descriptor(Relation rel, bool has_companion);
extern char *relata_column_sql(const RelataTable *table, const char *alias, RelataColumn column);
extern void relata_require_columns(const RelataTable *table, const char *action);
extern const char *relata_table_start_column(const RelataTable *table);
extern Bitmapset *relata_table_period_columns(const RelataTable *table);
extern void relata_require_stated_periods(const RelataTable *table, const char *action);
extern void relata_table_require_history(const RelataTable *table);
extern void relata_table_require_adopted(const RelataTable *table);
pg_noreturn extern void relata_history_mismatch(Oid history, const char *column);
extern void relata_require_owner(Oid relid);
extern bool relata_may_use_schema_of(Oid relid, Oid user);
extern char *relata_qualified_name(Oid relid);

#endif
