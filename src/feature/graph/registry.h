/*-------------------------------------------------------------------------
 * registry.h
 *		Which tables hold edges.
 *-------------------------------------------------------------------------
 */
#ifndef RELATA_GRAPH_REGISTRY_H
#define RELATA_GRAPH_REGISTRY_H

#include "nodes/pg_list.h"
#include "storage/itemptr.h"

/* A row of relata.edge_tables. */
typedef struct EdgeTable
{
	Oid relid;
	NameData columns[2]; /* from, to */
	bool directed;
	ItemPointerData tid;
	Oid author; /* who registered it, if that is known */
} EdgeTable;

/* As of now, whatever the transaction's snapshot, like the system catalogs. */
extern List *relata_edge_tables(void);

/* These two raise an error if the table is not registered, or has no such column. */
extern EdgeTable *relata_edge_table_required(Oid relid);
extern AttrNumber relata_edge_column(Oid relid, const char *name);

#endif
