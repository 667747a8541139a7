/*-------------------------------------------------------------------------
 * result.h
 *		The sealed form of a query's result.
 *-------------------------------------------------------------------------
 */
#ifndef RELATA_EXHIBIT_RESULT_H
#define RELATA_EXHIBIT_RESULT_H

#include "lib/stringinfo.h"
#include "tcop/dest.h"
#include "utils/tuplestore.h"

/* Who else wants the result; either may be NULL. */
typedef struct RelataResultCopies
{
	DestReceiver *rows; /* in the query's order */
	StringInfo lines;	/* as they are sealed */
} RelataResultCopies;

extern char *relata_result_digest(Tuplestorestate *rows, TupleDesc columns, const char *salt,
								  RelataResultCopies copies);

#endif
