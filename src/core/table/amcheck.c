/*-------------------------------------------------------------------------
 * amcheck.c
 *		Let amcheck read the pages of relata's relations.
 *
 * They are heap's pages, but verify_heapam() goes by the OID of the access method.
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/table.h"
#include "catalog/pg_am.h"
#include "fmgr.h"
#include "utils/rel.h"

#include "core/base/mode.h"
#include "core/catalog/tables.h"

PG_FUNCTION_INFO_V1(relata_verify_heapam);
/* SQL function relata.verify_heapam(), which has the arguments and the result of amcheck's. */
Datum
relata_verify_heapam(PG_FUNCTION_ARGS)
{
	PGFunction verify =
		(PGFunction) load_external_function("$libdir/amcheck", "verify_heapam", true, NULL);
	volatile Datum result = (Datum) 0;
	Relation rel;

	if (PG_ARGISNULL(0) || relata_relation(PG_GETARG_OID(0)) == NULL)
		return verify(fcinfo);

	/* With the lock held, amcheck takes in no invalidation before it looks at the method. */
	rel = table_open(PG_GETARG_OID(0), AccessShareLock);
	RELATA_WITH(rel->rd_rel->relam, HEAP_TABLE_AM_OID, result = verify(fcinfo));
	table_close(rel, AccessShareLock);
	return result;
}
