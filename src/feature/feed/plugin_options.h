/*-------------------------------------------------------------------------
 * plugin_options.h
 *		The options that a client gives the plugin.
 *-------------------------------------------------------------------------
 */
#ifndef RELATA_FEED_PLUGIN_OPTIONS_H
#define RELATA_FEED_PLUGIN_OPTIONS_H

#include "nodes/pg_list.h"

typedef struct RelataPluginOptions
{
	bool debezium;
	List *included; /* of patterns; NIL for every table */
	List *excluded;
} RelataPluginOptions;

extern RelataPluginOptions relata_plugin_options(const List *given);
extern bool relata_plugin_wants(const RelataPluginOptions *options, const char *schema,
								const char *table);

#endif
