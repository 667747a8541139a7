/*-------------------------------------------------------------------------
 * clock_literals.h
 *		Keep the clock time that a literal with no zone gives as a valid time.
 *-------------------------------------------------------------------------
 */
#ifndef RELATA_CATALOG_CLOCK_LITERALS_H
#define RELATA_CATALOG_CLOCK_LITERALS_H

#include "datatype/timestamp.h"
#include "fmgr.h"
#include "parser/parse_node.h"

extern bool relata_names_skipped_time(const char *literal, TimestampTz time);
extern void relata_keep_clock_literals(Query *query, const ParseState *state);
extern void relata_refuse_moved_time(FunctionCallInfo fcinfo, int number);
extern bool relata_is_end_of_between(const OpExpr *sum);

#endif
