/*-------------------------------------------------------------------------
 * plugin_output.h
 *		Send events to the client, in the format that it chose.
 *-------------------------------------------------------------------------
 */
#ifndef RELATA_FEED_PLUGIN_OUTPUT_H
#define RELATA_FEED_PLUGIN_OUTPUT_H

#include "replication/logical.h"

#include "feature/feed/debezium.h"
#include "feature/feed/plugin_layout.h"

/* What lasts for a whole session of decoding. */
typedef struct RelataClient
{
	LogicalDecodingContext *decoding;
	RelataPluginOptions options;
	const char *database;
	FmgrInfo *conversion; /* see utf8_output.h */
	XLogRecPtr last_commit;
	StringInfoData held;	 /* the last message, not sent yet */
	StringInfoData boundary; /* the end of the last "begin", which its "commit" repeats */
} RelataClient;

/* The messages of one transaction, or one that belongs to none. */
typedef struct RelataOutput
{
	RelataClient *client;
	TransactionId xid;
	TimestampTz stamp;				/* DT_NOBEGIN if it took none */
	const RelataTableLayout *table; /* whose events these are */
	const RelataTableLayout *begun; /* whose "commit" is owed, or NULL */
	bool sent;
	RelataDebezium *debezium; /* NULL in relata's format */
} RelataOutput;

/* A logical message.  Only a content that is text may be given as text. */
typedef struct RelataMessage
{
	XLogRecPtr lsn;
	JsonbValue prefix;
	JsonbValue text;
	JsonbValue base64;
} RelataMessage;

extern RelataOutput *relata_output_begin(RelataClient *client, const ReorderBufferTXN *transaction,
										 XLogRecPtr lsn, TimestampTz stamp);
extern void relata_output_row(RelataOutput *output, const RelataRowEvent *row, bool key_is_taken);
extern void relata_output_schema(RelataOutput *output, const RelataRevision *before,
								 const RelataRevision *after);
extern void relata_output_forget(RelataOutput *output, int64 row_id, JsonbValue key);
extern void relata_output_forget_columns(RelataOutput *output, int64 row_id, const List *columns);
extern void relata_output_drop(RelataOutput *output);
extern void relata_output_message(RelataOutput *output, const RelataMessage *message, bool last);
extern bool relata_output_finish(RelataOutput *output);

#endif
