/*-------------------------------------------------------------------------
 * own_sql.h
 *		Run SQL through SPI, and read its result.
 *-------------------------------------------------------------------------
 */
#ifndef RELATA_COMMON_OWN_SQL_H
#define RELATA_COMMON_OWN_SQL_H

#include "catalog/pg_type.h"
#include "executor/spi.h"

typedef struct RelataArgument
{
	Oid type;
	Datum value;
	bool isnull;
} RelataArgument;

#define ARG_BOOL(value) \
	{ \
		BOOLOID, BoolGetDatum(value), false \
	}
#define ARG_INT8(value) \
	{ \
		INT8OID, Int64GetDatum(value), false \
	}
#define ARG_OID(value) \
	{ \
		OIDOID, ObjectIdGetDatum(value), false \
	}
#define ARG_TEXT(string) \
	{ \
		TEXTOID, CStringGetTextDatum(string), false \
	}
#define ARG_TIME(value) \
	{ \
		TIMESTAMPTZOID, TimestampTzGetDatum(value), false \
	}

/* The arguments are RelataArguments, for $1 and on.  Gives the number of rows. */
#define relata_bookkeep(sql, ...) \
	relata_bookkeep_with(sql, (const RelataArgument[]){__VA_ARGS__}, \
						 sizeof((const RelataArgument[]){__VA_ARGS__}) / sizeof(RelataArgument))

/* A value in the result of the last statement. */
#define relata_result(row, column) relata_result_in(SPI_tuptable, row, column)

/* All of these are called between SPI_connect() and SPI_finish(). */
extern uint64 relata_sql_execute(const char *sql, const RelataArgument *arguments, int count,
								 Snapshot snapshot);
extern uint64 relata_bookkeep_with(const char *sql, const RelataArgument *arguments, int count);
extern void relata_sql_run(const char *sql, const SPIExecuteOptions *options);
extern void relata_sql_return(FunctionCallInfo fcinfo, const char *sql, bool read_only);
extern Datum relata_result_in(const SPITupleTable *result, uint64 row, int column);
extern char *relata_result_text(uint64 row, int column);
extern Query *relata_only_query(SPIPlanPtr plan);

#endif
