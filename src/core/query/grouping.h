/*-------------------------------------------------------------------------
 * grouping.h
 *		GROUP BY a primary key, on a table that is read with its history.
 *-------------------------------------------------------------------------
 */
#ifndef RELATA_QUERY_GROUPING_H
#define RELATA_QUERY_GROUPING_H

#include "core/query/reading.h"

extern void relata_check_grouping(Query *query, const RelataReading *reading);

#endif
