/*-------------------------------------------------------------------------
 * dialect_rows.h
 *		Collect a statement's rows as jsonb objects.
 *-------------------------------------------------------------------------
 */
#ifndef RELATA_QUERY_DIALECT_ROWS_H
#define RELATA_QUERY_DIALECT_ROWS_H

#include "nodes/execnodes.h"
#include "tcop/dest.h"

/* The rows go to the tuplestore of a function that returns SETOF jsonb. */
extern DestReceiver *relata_jsonb_receiver(ReturnSetInfo *result);

#endif /* RELATA_QUERY_DIALECT_ROWS_H */
