/*-------------------------------------------------------------------------
 * edge_scan.h
 *		Fetch the edges at a set of nodes.
 *-------------------------------------------------------------------------
 */
#ifndef RELATA_GRAPH_EDGE_SCAN_H
#define RELATA_GRAPH_EDGE_SCAN_H

#include "nodes/pg_list.h"

typedef enum Heading
{
	HEADING_FORWARD, /* along the edges, from the start */
	HEADING_BACKWARD /* against them, from the target */
} Heading;

/* A row of an edge table. */
typedef struct EdgeRef
{
	Oid relid;
	bool row_id_is_hidden;
	int64 row_id;
} EdgeRef;

/* The ids last only as long as the call. */
typedef void (*EdgeVisitor)(void *context, const text *near, const text *far, const EdgeRef *edge);

/*
 * Prepares to read those of the EdgeTables that the caller may.  With
 * "required", one that the caller may not read is an error.  Needs SPI.
 */
extern List *relata_edge_scans(List *tables, bool required);

/* Visits each edge that leads away from one of the ids, a list of text. */
extern void relata_edge_scans_run(List *scans, Heading heading, List *ids, EdgeVisitor visit,
								  void *context);

#endif
