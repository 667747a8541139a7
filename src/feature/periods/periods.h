/*-------------------------------------------------------------------------
 * periods.h
 *		What the functions over a query with periods share.
 *-------------------------------------------------------------------------
 */
#ifndef RELATA_PERIODS_PERIODS_H
#define RELATA_PERIODS_PERIODS_H

#include "access/tupdesc.h"
#include "fmgr.h"
#include "nodes/pg_list.h"

#define SQL_PLUS " OPERATOR(pg_catalog.+) "

/* A call, with the column definition list that says what it is to return. */
typedef struct PeriodCall
{
	FunctionCallInfo fcinfo;
	TupleDesc result;
	const char *time_type; /* of valid_from and valid_to */
	List *others;		   /* the attributes that the function does not compute */
} PeriodCall;

/* The user's SELECT. */
typedef struct PeriodQuery
{
	const char *sql;
	TupleDesc columns;
} PeriodQuery;

extern PeriodCall relata_periods_begin(FunctionCallInfo fcinfo, const char *computed);
extern PeriodQuery relata_periods_query(const PeriodCall *call, int argument);
extern char *relata_periods_column(const PeriodQuery *query, const char *name);
extern char *relata_periods_value(const PeriodQuery *query, const FormData_pg_attribute *attr);
extern char *relata_periods_rows(const PeriodCall *call, const PeriodQuery *query,
								 const char *values);
extern Datum relata_periods_return(const PeriodCall *call, const char *sql);

#endif
