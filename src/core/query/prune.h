/*-------------------------------------------------------------------------
 * prune.h
 *		Drop from a table's union the columns that the query does not use.
 *-------------------------------------------------------------------------
 */
#ifndef RELATA_QUERY_PRUNE_H
#define RELATA_QUERY_PRUNE_H

#include "nodes/parsenodes.h"

extern void relata_union_prune(Query *query, Index rti);

#endif
