/*-------------------------------------------------------------------------
 * plugin_transaction.h
 *		What WAL tells of one transaction.
 *-------------------------------------------------------------------------
 */
#ifndef RELATA_FEED_PLUGIN_TRANSACTION_H
#define RELATA_FEED_PLUGIN_TRANSACTION_H

#include "replication/reorderbuffer.h"

#include "core/clock/changes.h"
#include "core/table/revision.h"
#include "feature/feed/erased_columns.h"
#include "feature/feed/order_keys.h"
#include "feature/feed/plugin_options.h"
#include "feature/feed/plugin_pairs.h"
#include "feature/feed/plugin_records.h"
#include "feature/feed/plugin_spool.h"

typedef struct RelataDecodedTable
{
	uint64 id;
	int32 number;
	const char *logged;					/* its name in the event log, or NULL */
	const RelataRevision *old_revision; /* both NULL unless its shape changed */
	const RelataRevision *new_revision;
	RelataOrderTable order; /* lacks its relation and keys */
	bool may_free_keys;		/* as in RelataChanges */
	int64 last_row_id;
	RelataIdSet forgotten;
	struct RelataKept *keys; /* of those rows, or NULL */
	int64 closed;			 /* at least the number of its unsent rows that have a "before" */
	List *first_key;		 /* its primary key when it was first written, if DDL may drop that */
	List *column_erasures;	 /* of RelataColumnErasure */
	bool imported;
	bool purged;
	bool dropped;
} RelataDecodedTable;

typedef struct RelataDecoded
{
	MemoryContext context;
	const RelataPluginOptions *options;
	TimestampTz stamp; /* DT_NOBEGIN if it took none */
	bool restores;	   /* it fills the commit log from a dump or a publisher */
	List *tables;
	RelataSpool *spool; /* NULL until needed */
	int64 sequence;
	List *truncations;
	RelataPairs pairs;
	RelataDecodedRecords records;
	struct RelataKept *messages; /* NULL if it has none */
	List *sorts;				 /* the Tuplesortstates of what is kept */
} RelataDecoded;

extern RelataDecoded *relata_decoded_begin(const RelataPluginOptions *options);
extern RelataDecodedTable *relata_decoded_table(RelataDecoded *decoded, uint64 id);
extern void relata_decoded_change(RelataDecoded *decoded, Relation rel,
								  const ReorderBufferChange *change, bool has_ddl);
extern void relata_decoded_truncate(RelataDecoded *decoded, Oid relid);
extern bool relata_decoded_was_truncated(const RelataDecoded *decoded,
										 const RelataSpooled *version);
extern void relata_decoded_end(RelataDecoded *decoded);

#endif
