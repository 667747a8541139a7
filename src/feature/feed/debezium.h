/*-------------------------------------------------------------------------
 * debezium.h
 *		Events in the formats of Debezium's connector for PostgreSQL.
 *-------------------------------------------------------------------------
 */
#ifndef RELATA_FEED_DEBEZIUM_H
#define RELATA_FEED_DEBEZIUM_H

#include "access/xlogdefs.h"

#include "feature/feed/event.h"
#include "feature/feed/plugin_options.h"

/* The messages of one transaction, or of a snapshot.  The caller fills in all but the last part. */
typedef struct RelataDebezium
{
	const RelataPluginOptions *options;
	const char *database;
	MemoryContext context; /* lasts as long as this */
	void (*send)(void *argument, JsonbValue message);
	void *argument;

	TransactionId xid; /* invalid outside a transaction */
	XLogRecPtr lsn;	   /* invalid for a snapshot */
	XLogRecPtr previous_commit;
	TimestampTz time;

	/* Of the next event. */
	const char *schema;
	const char *table;
	const char *row_id_name;

	bool begun;
	int64 total;
	List *collections;
} RelataDebezium;

extern void relata_debezium_row(RelataDebezium *out, const RelataRowEvent *row, bool key_is_taken);
extern void relata_debezium_forget(RelataDebezium *out, int64 row_id, JsonbValue key, bool keyed);
extern void relata_debezium_truncate(RelataDebezium *out, const char *cause);
extern void relata_debezium_message(RelataDebezium *out, JsonbValue prefix, JsonbValue content);
extern void relata_debezium_finish(RelataDebezium *out);

#endif
