/*-------------------------------------------------------------------------
 * plugin_spool.h
 *		A transaction's tuples, kept until its commit and then read row by row.
 *-------------------------------------------------------------------------
 */
#ifndef RELATA_FEED_PLUGIN_SPOOL_H
#define RELATA_FEED_PLUGIN_SPOOL_H

#include "access/tupdesc.h"
#include "datatype/timestamp.h"

#include "feature/feed/event.h"

/* A value as JSON text. */
typedef struct RelataSpooledValue
{
	const char *json; /* NULL if WAL lacks it: it is toasted, and unchanged */
	int length;
	bool borrowed;		  /* from an earlier tuple, and allocated apart */
	const char *verbatim; /* see relata_json_verbatim() */
} RelataSpooledValue;

typedef struct RelataSpooled
{
	int32 table; /* numbered within the transaction */
	int64 row_id;
	int64 sequence;
	RelataSide side;
	bool undone;	/* it deleted a version that it had opened, or stamped one that it had closed */
	bool by_import; /* it counts if, and only if, the transaction imported into its table */
	Oid relid;
	TimestampTz written;	  /* the system time that this trace gave the version */
	RelataVersionFacts facts; /* only those that an event tells of its side are kept */
	int natts;
	RelataSpooledValue *values; /* by attribute */
} RelataSpooled;

typedef struct RelataSpool RelataSpool;

extern RelataSpooledValue relata_spool_value(Datum value, bool isnull,
											 const FormData_pg_attribute *attr);
extern RelataSpool *relata_spool_begin(void);
extern void relata_spool_add(RelataSpool *spool, const RelataSpooled *head, TupleDesc desc,
							 const Datum *values, const bool *nulls);
extern const RelataSpooled *relata_spool_peek(RelataSpool *spool);
extern RelataSpooled *relata_spool_take(RelataSpool *spool, const RelataSpooled *previous);
extern int64 relata_spool_keep(RelataSpool *spool);
extern void relata_spool_replay(RelataSpool *spool, int64 from, int64 to);
extern void relata_spool_end(RelataSpool *spool);

#endif
