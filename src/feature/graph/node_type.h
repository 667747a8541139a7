/*-------------------------------------------------------------------------
 * node_type.h
 *		The types of column that can hold the ids of nodes.
 *-------------------------------------------------------------------------
 */
#ifndef RELATA_GRAPH_NODE_TYPE_H
#define RELATA_GRAPH_NODE_TYPE_H

#include "access/attnum.h"

typedef struct NodeType
{
	const char *compared_as; /* a type that the column's index takes */
	const char *normalizer;	 /* function to apply before printing, or "" */

	/* Does some value print as this id?  NULL if one always does. */
	bool (*can_hold)(const char *id);
} NodeType;

/* Raises an error for a column that cannot hold ids. */
extern const NodeType *relata_node_type(Oid relid, AttrNumber attnum);

#endif
