/*-------------------------------------------------------------------------
 * own_sql.h
 *		SQL that this layer runs: a user's one statement, and its own bookkeeping.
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

/* All of these are called between SPI_connect() and SPI_finish(). */
extern uint64 relata_bookkeep_with(const char *sql, const RelataArgument *arguments, int count);
extern Datum relata_result_value(const SPITupleTable *result, uint64 row, int column, bool *isnull);
extern Query *relata_only_query(SPIPlanPtr plan);

#endif
