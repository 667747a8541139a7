/*-------------------------------------------------------------------------
 * functions.c
 *		SQL functions that compact a table, and report on its segments.
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "funcapi.h"
#include "miscadmin.h"
#include "pgstat.h"
#include "storage/lmgr.h"
#include "tcop/utility.h"
#include "utils/builtins.h"
#include "utils/fmgrprotos.h"
#include "utils/lsyscache.h"
#include "utils/rel.h"
#include "utils/snapmgr.h"
#include "utils/syscache.h"
#include "utils/timestamp.h"

#include "compat.h"
#include "core/base/call.h"
#include "core/catalog/mirror.h"
#include "core/ddl/indexes.h"
#include "core/segment/compact.h"
#include "core/segment/relation.h"
#include "core/segment/remove.h"
#include "core/segment/set.h"
#include "core/store/stored_table.h"
#include "core/table/commit.h"
#include "feature/compaction/task.h"

/* Locks the table, which may be a retired one's history. */
static Oid
owned_history(Oid relid)
{
	if (get_rel_name(relid) != NULL)
		relata_require_owner(relid);
	return relata_stored_table_named(relid, GetActiveSnapshot())->history;
}

static Oid
history_to_change(Oid relid, const char *function)
{
	Oid history;

	PreventCommandDuringRecovery(function);
	PreventCommandIfReadOnly(function);
	PreventCommandIfParallelMode(function);
	history = owned_history(relid);
	if (relata_is_mirror(relata_relation(history)))
		relata_mirror_refuse(psprintf("run %s", function));
	relata_flush_history();
	return history;
}

PG_FUNCTION_INFO_V1(relata_compact);
/*
 * SQL function relata.compact(): move closed versions into columnar segments,
 * and count them.
 */
Datum
relata_compact(PG_FUNCTION_ARGS)
{
	Oid relid = PG_GETARG_OID(0);
	Oid history = history_to_change(relid, "relata.compact()");
	const char *obstacle = relata_compaction_obstacle(history);
	Datum closed_by = DirectFunctionCall2(timestamptz_mi_interval,
										  TimestampTzGetDatum(GetCurrentTimestamp()),
										  PG_GETARG_DATUM(1));
	RelataCompaction result;

	if (obstacle != NULL)
		ereport(ERROR,
				(errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
				 errmsg("cannot compact table \"%s\"", get_rel_name(relid)),
				 errdetail_internal("%s", obstacle),
				 errhint("Publish it with relata.publish().")));
	result = relata_compact_history(history, DatumGetTimestampTz(closed_by), PG_INT64_MAX);
	if (result.unfit > 0)
		ereport(NOTICE,
				(errmsg_plural("%lld version of \"%s\" was not compacted",
							   "%lld versions of \"%s\" were not compacted",
							   (unsigned long) result.unfit, (long long) result.unfit,
							   get_rel_name(relid)),
				 errdetail(
					 "A segment cannot hold a version of over 64 MB, the name of a database "
					 "object, "
					 "a domain within another type, or a value whose text does not read back.")));
	if (result.moved > 0)
		relata_compaction_request();
	PG_RETURN_INT64(result.moved);
}

PG_FUNCTION_INFO_V1(relata_decompact);
/* SQL function relata.decompact(): move all versions out of segments again, and count them. */
Datum
relata_decompact(PG_FUNCTION_ARGS)
{
	Oid history = history_to_change(PG_GETARG_OID(0), "relata.decompact()");
	const RelataTable *table = relata_table_of_history(relata_relation(history));

	/* Release 1.0 could index history while a value too long for that lay in a segment. */
	if (table != NULL)
		relata_indexes_refit(table->relid);
	PG_RETURN_INT64(relata_segments_expand(history, false));
}

typedef struct Listing
{
	const SegmentSet *set;
	ReturnSetInfo *result;
} Listing;

/* NULL if history no longer has the column. */
static const char *
field_name(const SegmentSet *set, int field)
{
	static const char *const tag_parts[TAG_FIELD_COUNT] = {"flags", "secret",
														   "record", "ended_by",
														   "origin_table", "origin_row",
														   "origin_from", "loaded_at"};

	if (field >= FIELD_TAG_FLAGS && field < FIELD_TAG_FLAGS + TAG_FIELD_COUNT)
		return psprintf("%s.%s", relata_columns[RELATA_TAG].name,
						tag_parts[field - FIELD_TAG_FLAGS]);
	for (int i = 0; i < set->layout->natts; i++)
		if (set->layout->columns[i].field == field)
			return NameStr(TupleDescAttr(RelationGetDescr(set->history), i)->attname);
	return NULL;
}

static void
list_columns(Segment *segment, int position, void *argument)
{
	static const char *const compressions[] = {"none", "pglz", "lz4"};
	const Listing *listing = argument;

	for (SegmentField *field = segment->fields; field < segment->fields + segment->nfields; field++)
	{
		const char *name = field_name(listing->set, field->number);
		Datum values[] = {Int32GetDatum(segment->number),
						  Int32GetDatum(segment->versions),
						  CStringGetTextDatum(name != NULL ? name : ""),
						  CStringGetTextDatum(
							  codec_encoding(relata_segment_encoding(segment, field))->name),
						  CStringGetTextDatum(compressions[field->compression]),
						  Int32GetDatum((int32) field->streams.size),
						  Int32GetDatum((int32) field->bloom.size)};
		bool nulls[lengthof(values)] = {false, false, name == NULL};

		if (field->bloom.size > 0)
			relata_segment_bloom(segment, field);
		relata_return_row(listing->result, values, nulls);
	}
}

PG_FUNCTION_INFO_V1(relata_segment_columns);
/*
 * SQL function relata.segment_columns(): check every segment of a table, and
 * show how each column is stored.
 */
Datum
relata_segment_columns(PG_FUNCTION_ARGS)
{
	SegmentSet *set = relata_segments_open(owned_history(PG_GETARG_OID(0)), GetActiveSnapshot());

	InitMaterializedSRF(fcinfo, 0);
	if (set != NULL)
	{
		relata_segments_each(set, list_columns,
							 &(Listing){set, (ReturnSetInfo *) fcinfo->resultinfo});
		relata_segments_close(set);
	}
	return (Datum) 0;
}

PG_FUNCTION_INFO_V1(relata_compaction_counters);
/*
 * SQL function relata_internal.compaction_counters(): behind the view
 * relata.compaction_progress.  Each is shown to the table's owner, and to those
 * who may read all statistics.
 */
Datum
relata_compaction_counters(PG_FUNCTION_ARGS)
{
	ReturnSetInfo *result = relata_return_set(fcinfo, 0);

	for (int i = 1; i <= pgstat_fetch_stat_numbackends(); i++)
	{
		const PgBackendStatus *backend = &pgstat_get_local_beentry_by_index(i)->backendStatus;
		const int64 *counters = backend->st_progress_param;
		Oid history = (Oid) counters[COMPACT_PROGRESS_HISTORY];
		Datum values[] = {Int32GetDatum(backend->st_procpid),
						  ObjectIdGetDatum(history),
						  Int64GetDatum(counters[COMPACT_PROGRESS_PAGES_TOTAL]),
						  Int64GetDatum(counters[COMPACT_PROGRESS_PAGES_SCANNED]),
						  Int64GetDatum(counters[COMPACT_PROGRESS_VERSIONS_FOUND]),
						  Int64GetDatum(counters[COMPACT_PROGRESS_VERSIONS_WRITTEN])};

		if (backend->st_databaseid == MyDatabaseId &&
			counters[COMPACT_PROGRESS_MAGIC] == COMPACT_MAGIC &&
			SearchSysCacheExists1(RELOID, ObjectIdGetDatum(history)) &&
			(has_privs_of_role(GetUserId(), ROLE_PG_READ_ALL_STATS) ||
			 object_ownercheck(RelationRelationId, history, GetUserId())))
			relata_return_row(result, values, NULL);
	}
	return (Datum) 0;
}
