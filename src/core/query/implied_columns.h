/*-------------------------------------------------------------------------
 * implied_columns.h
 *		Refuse statements that would use relata's columns without naming them.
 *-------------------------------------------------------------------------
 */
#ifndef RELATA_QUERY_IMPLIED_COLUMNS_H
#define RELATA_QUERY_IMPLIED_COLUMNS_H

#include "nodes/parsenodes.h"

extern void relata_refuse_implied_columns(Query *query, const char *text);

#endif
