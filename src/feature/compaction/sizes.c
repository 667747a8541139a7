/*-------------------------------------------------------------------------
 * sizes.c
 *		The figures behind relata.storage, found without waiting for any table.
 *
 * Monitoring is needed most while a migration holds its locks, and the server's own functions
 * for sizes queue behind those.  Like a table's size and its number of rows, none of these
 * figures is a secret.
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include <sys/stat.h>

#include "access/htup_details.h"
#include "catalog/pg_index.h"
#include "catalog/pg_inherits.h"
#include "common/relpath.h"
#include "funcapi.h"
#include "miscadmin.h"
#include "storage/lmgr.h"
#include "utils/snapmgr.h"
#include "utils/syscache.h"

#include "compat.h"
#include "core/base/scan.h"
#include "core/base/try.h"
#include "core/catalog/tables.h"
#include "core/segment/relation.h"
#include "core/segment/set.h"

typedef struct Totals
{
	Oid history;
	int count;
	int64 versions;
} Totals;

/* The bytes in one fork's files.  Those that a commit removes meanwhile count as empty. */
static int64
fork_bytes(const char *path)
{
	int64 bytes = 0;
	struct stat status;

	for (int part = 0; stat(part == 0 ? path : psprintf("%s.%d", path, part), &status) == 0; part++)
		bytes += status.st_size;
	return bytes;
}

static int64
file_bytes(Oid relid)
{
	LOCAL_FCINFO(call, 1);
	Datum result;
	const char *path;
	int64 bytes = 0;

	InitFunctionCallInfoData(*call, NULL, 1, InvalidOid, NULL, NULL);
	call->args[0] = (NullableDatum){ObjectIdGetDatum(relid), false};
	result = pg_relation_filepath(call);
	if (call->isnull)
		return 0;
	path = TextDatumGetCString(result);
	for (ForkNumber fork = MAIN_FORKNUM; fork <= MAX_FORKNUM; fork++)
		bytes += fork_bytes(fork == MAIN_FORKNUM ? path : psprintf("%s_%s", path, forkNames[fork]));
	return bytes;
}

/* Like pg_total_relation_size(), or pg_table_size() without the indexes. */
static int64
table_bytes(Oid relid, bool with_indexes)
{
	HeapTuple tuple = SearchSysCacheCopy1(RELOID, ObjectIdGetDatum(relid));
	Oid toast = tuple != NULL ? ((Form_pg_class) GETSTRUCT(tuple))->reltoastrelid : InvalidOid;
	int64 bytes = file_bytes(relid) + (OidIsValid(toast) ? table_bytes(toast, true) : 0);

	CHECK_FOR_INTERRUPTS();
	if (with_indexes)
		foreach_catalog_tuple(scan, IndexRelationId, IndexIndrelidIndexId, NULL,
							  KEYS(KEY_OID(Anum_pg_index_indrelid, relid)))
			bytes += file_bytes(((Form_pg_index) scan->form)->indexrelid);
	return bytes;
}

PG_FUNCTION_INFO_V1(relata_relation_bytes);
/*
 * SQL function relata_internal.relation_bytes(): the size of a relation, with its partitions and
 * its companion.  It takes no lock, so it gives the files that were last committed.
 */
Datum
relata_relation_bytes(PG_FUNCTION_ARGS)
{
	Oid relid = PG_GETARG_OID(0);
	const RelataTable *table = relata_table(relid);
	Oid companion = table != NULL && table->root == relid ? table->companion : InvalidOid;
	int64 bytes = OidIsValid(companion) ? table_bytes(companion, PG_GETARG_BOOL(1)) : 0;

	foreach_oid(member, find_all_inheritors(relid, NoLock, NULL))
		bytes += table_bytes(member, PG_GETARG_BOOL(1));
	PG_RETURN_INT64(bytes);
}

/* Leaves the count as it is if the history is locked. */
static void
count_segments(void *argument)
{
	Totals *totals = argument;
	SegmentSet *set;

	if (!ConditionalLockRelationOid(totals->history, AccessShareLock))
		return;
	set = relata_segments_open(totals->history, GetActiveSnapshot());
	totals->count = set != NULL ? set->count : 0;
	totals->versions = set != NULL ? set->versions : 0;
	if (set != NULL)
		relata_segments_close(set);
}

PG_FUNCTION_INFO_V1(relata_segment_totals);
/*
 * SQL function relata_internal.segment_totals(): a history's segments, and the versions in them.
 * The two counts are null while those are locked.
 */
Datum
relata_segment_totals(PG_FUNCTION_ARGS)
{
	Oid segments = relata_segments_relation(PG_GETARG_OID(0), true);
	Totals totals = {PG_GETARG_OID(0), OidIsValid(segments) ? -1 : 0, 0};
	TupleDesc desc;

	if (OidIsValid(segments))
		relata_try_unless_locked(RELATA_TRY_AND_FREE, count_segments, &totals);
	get_call_result_type(fcinfo, NULL, &desc);
	PG_RETURN_DATUM(HeapTupleGetDatum(
		heap_form_tuple(BlessTupleDesc(desc),
						(Datum[]){ObjectIdGetDatum(segments), Int32GetDatum(totals.count),
								  Int64GetDatum(totals.versions)},
						(bool[]){!OidIsValid(segments), totals.count < 0, totals.count < 0})));
}
