/*-------------------------------------------------------------------------
 * plugin_options.h
 *		The options that a client gives the plugin.
 *-------------------------------------------------------------------------
 */
#ifndef RELATA_FEED_PLUGIN_OPTIONS_H
#define RELATA_FEED_PLUGIN_OPTIONS_H

#include "nodes/pg_list.h"

#include "feature/feed/position.h"

typedef enum RelataFormat
{
	RELATA_FORMAT_RELATA,
	RELATA_FORMAT_DEBEZIUM, /* each message is the value of a record */
	RELATA_FORMAT_DEBEZIUM_RECORDS
} RelataFormat;

typedef struct RelataPluginOptions
{
	RelataFormat format;
	List *included; /* of patterns; NIL for every table */
	List *excluded;
	List *excluded_columns;
	bool messages;

	/* For Debezium's formats. */
	bool transactions;
	bool tombstones;
	const char *topic_prefix; /* NULL for the database's name */

	/* Where the feed hands over to the slot, and back.  Their tables are NULL if not given. */
	RelataCursor after;
	RelataCursor until;
} RelataPluginOptions;

extern RelataPluginOptions relata_plugin_options(const List *given);
extern bool relata_plugin_wants(const RelataPluginOptions *options, const char *schema,
								const char *table);
extern bool relata_plugin_wants_commit(const RelataPluginOptions *options, uint64 table_id,
									   TimestampTz stamp);
extern bool relata_plugin_wants_column(const RelataPluginOptions *options, const char *schema,
									   const char *table, const char *column);

#endif
