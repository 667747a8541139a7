/*-------------------------------------------------------------------------
 * plugin_output.h
 *		Send events to the client, in the format that it chose.
 *-------------------------------------------------------------------------
 */
#ifndef RELATA_FEED_PLUGIN_OUTPUT_H
#define RELATA_FEED_PLUGIN_OUTPUT_H

#include "replication/logical.h"

#include "feature/feed/event.h"
#include "feature/feed/plugin_layout.h"

typedef struct RelataOutput
{
	LogicalDecodingContext *client;
	const ReorderBufferTXN *transaction;
	bool debezium;
	const char *database;
	TimestampTz stamp;
	const RelataTableLayout *table; /* whose events these are */
	const RelataTableLayout *begun; /* whose "commit" is owed, or NULL */
	StringInfo held;				/* the last message, not sent yet */
} RelataOutput;

extern void relata_output_row(RelataOutput *output, const RelataRowEvent *row);
extern void relata_output_schema(RelataOutput *output, const RelataRevision *before,
								 const RelataRevision *after);
extern void relata_output_forget(RelataOutput *output, int64 row_id);
extern void relata_output_forget_columns(RelataOutput *output, int64 row_id, const List *columns);
extern void relata_output_drop(RelataOutput *output);
extern bool relata_output_finish(RelataOutput *output);

#endif
