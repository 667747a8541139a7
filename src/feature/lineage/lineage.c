/*-------------------------------------------------------------------------
 * lineage.c
 *		Follow a version back to its genesis.
 *
 * The chain stops at a version that is gone or that the caller may not see, and
 * does not tell which of the two it is.
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "catalog/pg_class.h"
#include "funcapi.h"
#include "miscadmin.h"
#include "utils/acl.h"
#include "utils/builtins.h"
#include "utils/memutils.h"
#include "utils/snapmgr.h"
#include "utils/syscache.h"

#include "compat.h"
#include "core/base/call.h"
#include "core/catalog/privileges.h"
#include "core/store/reader_privileges.h"
#include "feature/lineage/endings.h"
#include "feature/lineage/entry.h"
#include "feature/lineage/privileges.h"

/* A table that the chain has entered.  It has no scan if it is closed to the caller. */
typedef struct Source
{
	uint64 table_id;
	RelataVersionScan *scan;
	RelataReader *reader;
	Oid owner;
	Oid relid;
} Source;

/*
 * Whoever writes a version chooses where its chain leads, and a policy is code that runs as the
 * reader.  So the chain enters no stranger's table under row security.  The caller has named
 * only the first table, and thereby trusts its owner.
 */
static bool
may_enter(const Source *source, const Source *first, Oid relid)
{
	return !relata_policies_apply(relid, GetUserId()) || source->owner == first->owner ||
		   has_privs_of_role(source->owner, GetUserId());
}

static Source *
open_source(List **sources, uint64 table_id)
{
	const RelataStoredTable *table;
	Source *source;

	foreach_ptr(Source, item, *sources)
		if (item->table_id == table_id)
			return item;
	source = palloc0_object(Source);
	source->table_id = table_id;
	*sources = lappend(*sources, source);
	table = relata_stored_table(table_id, GetActiveSnapshot());
	if (table == NULL)
		return source;
	source->owner = GetSysCacheOid1(RELOID, Anum_pg_class_relowner, table->history);
	if (relata_reader_is_admitted(table) && may_enter(source, linitial(*sources), table->relid) &&
		relata_may_see_provenance(OidIsValid(table->relid) ? table->relid : table->history,
								  GetUserId()))
	{
		source->scan = relata_version_scan_begin(table, GetActiveSnapshot());
		source->relid = table->relid;
		source->reader = relata_reader_begin(table, source->scan);
	}
	return source;
}

/* Returns false if the version is gone or hidden. */
static bool
find_version(const Source *source, RelataRef ref, RelataEndings *endings, RelataVersion *found)
{
	const RelataVersion *version;

	if (source->scan == NULL)
		return false;
	relata_version_scan_known(source->scan, ref.row_id, ref.row_id, ref.system_from);
	while ((version = relata_version_scan_next(source->scan)) != NULL)
		if (version->system_from == ref.system_from)
			break;
	if (version == NULL || !relata_reader_sees_row(source->reader))
		return false;
	*found = *version;
	if (!relata_reader_sees_all_rows(source->reader))
		relata_ending_hide(endings, source->relid, GetUserId(), found);
	return true;
}

static void
emit(const ReturnSetInfo *result, int64 depth, RelataRef ref, RelataRecordCache *cache,
	 const RelataVersion *version)
{
	Datum values[] = {Int64GetDatum(depth), CStringGetTextDatum(relata_ref_text(ref)), (Datum) 0};
	bool nulls[] = {false, false, version == NULL};

	if (version != NULL)
	{
		StringInfo entry = makeStringInfo();

		relata_entry_fetch_whole(entry, cache, ref.table_id, version);
		values[2] = DirectFunctionCall1(jsonb_in, CStringGetDatum(entry->data));
	}
	relata_return_row(result, values, nulls);
}

static bool
same_ref(RelataRef a, RelataRef b)
{
	return a.table_id == b.table_id && a.row_id == b.row_id && a.system_from == b.system_from;
}

PG_FUNCTION_INFO_V1(relata_lineage_entries);
/*
 * SQL function relata.lineage_entries(): relata.lineage(), with entries like
 * those of relata.provenance().
 */
Datum
relata_lineage_entries(PG_FUNCTION_ARGS)
{
	RelataRef ref = relata_ref_parse(text_to_cstring(PG_GETARG_TEXT_PP(0)));
	RelataRecordCache *cache = relata_record_cache(GetActiveSnapshot());
	MemoryContext scratch = AllocSetContextCreate(CurrentMemoryContext, "relata lineage",
												  ALLOCSET_DEFAULT_SIZES);
	RelataEndings endings = {.context = CurrentMemoryContext};
	RelataRef landmark = {0};
	List *sources = NIL;

	InitMaterializedSRF(fcinfo, 0);

	/*
	 * relata.derived_from can be set so as to close a circle, which we notice on passing a landmark
	 * again.
	 */
	for (int64 depth = 0; ref.row_id != 0 && !same_ref(ref, landmark); depth++)
	{
		RelataVersion found;
		const RelataVersion *version =
			find_version(open_source(&sources, ref.table_id), ref, &endings, &found) ? &found :
																					   NULL;
		MemoryContext caller = MemoryContextSwitchTo(scratch);

		CHECK_FOR_INTERRUPTS();
		emit((ReturnSetInfo *) fcinfo->resultinfo, depth, ref, cache, version);
		MemoryContextSwitchTo(caller);
		MemoryContextReset(scratch);
		if ((depth & (depth - 1)) == 0)
			landmark = ref;
		ref = version != NULL ? relata_version_origin(version, ref.table_id) : (RelataRef){0};
	}
	foreach_ptr(const Source, source, sources)
	{
		if (source->scan == NULL)
			continue;
		relata_reader_end(source->reader);
		relata_version_scan_end(source->scan);
	}
	return (Datum) 0;
}
