/*-------------------------------------------------------------------------
 * undrop_rows.c
 *		Read a retired table's last rows, and put them back under their own ids.
 *
 * They are the live versions that the drop closed.  The table is new and locked, and has no
 * triggers, policies or partitions, so they are stored without a statement.
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/table.h"
#include "access/xact.h"
#include "catalog/pg_type.h"
#include "commands/trigger.h"
#include "executor/executor.h"
#include "utils/builtins.h"
#include "utils/guc.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"
#include "utils/rel.h"
#include "utils/snapmgr.h"
#include "utils/timestamp.h"

#include "compat.h"
#include "core/base/mode.h"
#include "core/segment/value.h"
#include "core/store/version_scan.h"
#include "core/table/given_version.h"
#include "core/table/journal.h"
#include "core/table/statement.h"
#include "core/value/value_input.h"
#include "feature/undo/undrop.h"

typedef struct Loader
{
	RelataIdGiver giver;
	const Undrop *undrop;
	RelataVersionScan *scan;
	EState *estate;
	ResultRelInfo *info;
	TupleTableSlot *slot;
	void **domains; /* by column: what domain_check() keeps */
} Loader;

static bool
was_closed_by_drop(const Undrop *undrop, const RelataVersion *version)
{
	return version->system_to == undrop->dropped_at && !(version->tag.flags & RELATA_TAG_ENDED);
}

/* The ledger has sealed the text, so the value must give that very text again. */
static bool
reads_back(const UndropColumn *column, Datum stored)
{
	const char *sealed = TextDatumGetCString(stored);
	int32 typmod = column->typmod;
	Oid type = getBaseTypeAndTypmod(column->type, &typmod);
	Datum value;

	return relata_value_read(sealed, type, typmod, &value) == RELATA_READ_WHOLE &&
		   strcmp(relata_value_output(value, type), sealed) == 0;
}

static void
survey_value(const Undrop *undrop, UndropColumn *column, RelataVersionScan *scan)
{
	const RelataVersion *version = relata_version_scan_current(scan);
	Oid type;
	bool isnull;
	Datum value = relata_version_scan_value(scan, column->revised->slot, &type, &isnull);

	if (isnull && was_closed_by_drop(undrop, version))
	{
		column->lacks_values = true;
		column->was_erased |= relata_tag_is_erased(&version->tag, column->revised->id);
	}
	if (isnull)
		return;
	if (column->is_text_of_type)
		column->is_text_of_type = type == TEXTOID && reads_back(column, value);
	if (type == INT2OID || type == INT4OID || type == INT8OID)
	{
		int64 number = type == INT2OID ? DatumGetInt16(value) :
					   type == INT4OID ? DatumGetInt32(value) :
										 DatumGetInt64(value);

		column->least = Min(column->least, number);
		column->greatest = Max(column->greatest, number);
	}
}

/* Read every version once, for what the columns' values tell and for undrop->deleted_rows. */
void
relata_undrop_survey(Undrop *undrop)
{
	RelataVersionScan *scan = relata_version_scan_begin(undrop->retired, GetActiveSnapshot());
	MemoryContext scratch = AllocSetContextCreate(CurrentMemoryContext, "relata version",
												  ALLOCSET_DEFAULT_SIZES);
	MemoryContext caller = MemoryContextSwitchTo(scratch);
	int level = relata_value_settings_pin();
	const RelataVersion *version;

	relata_version_scan_all(scan);
	for (; (version = relata_version_scan_next(scan)) != NULL; MemoryContextReset(scratch))
	{
		foreach_ptr(UndropColumn, column, undrop->columns)
			survey_value(undrop, column, scan);
		if (version->system_from < undrop->dropped_at || version->system_to != DT_NOEND)
			continue;
		MemoryContextSwitchTo(caller);
		relata_id_set_add(&undrop->deleted_rows, version->row_id, version->row_id);
		MemoryContextSwitchTo(scratch);
	}
	MemoryContextSwitchTo(caller);
	relata_id_set_normalize(&undrop->deleted_rows);
	AtEOXact_GUC(true, level);
	relata_version_scan_end(scan);
	MemoryContextDelete(scratch);
}

/* The new version goes on from the scan's current one, and has its period. */
static void
give_id(RelataIdGiver *giver, Relation rel, RelataVersion *version)
{
	const Loader *loader = (const Loader *) giver;
	const RelataVersion *last = relata_version_scan_current(loader->scan);

	if (RelationGetRelid(rel) != loader->undrop->relid)
		return;
	version->row_id = last->row_id;
	version->valid_from = last->valid_from;
	version->valid_to = last->valid_to;
	version->tag.has_origin = true;
	version->tag.derived_from = (RelataRef){loader->undrop->retired->id, last->row_id,
											last->system_from};
}

static void
fill_column(Loader *loader, const UndropColumn *column)
{
	TupleTableSlot *slot = loader->slot;
	int i = relata_column_in(slot->tts_tupleDescriptor, column->revised->name) - 1;
	Oid wanted = TupleDescAttr(slot->tts_tupleDescriptor, i)->atttypid;
	int encoding;
	Oid type;

	if (relata_version_scan_unread(loader->scan, column->revised->slot, &encoding) != NULL)
		ereport(ERROR, (errcode(ERRCODE_DATA_EXCEPTION),
						errmsg("a stored value of column \"%s\" does not read back",
							   column->revised->name),
						errhint("relata.verify() reports such values.")));
	slot->tts_values[i] = relata_version_scan_value(loader->scan, column->revised->slot, &type,
													&slot->tts_isnull[i]);
	if (wanted != type)
		domain_check(slot->tts_values[i], slot->tts_isnull[i], wanted, &loader->domains[i],
					 loader->estate->es_query_cxt);
}

static void
load_rows(Loader *loader)
{
	const Undrop *undrop = loader->undrop;
	RelataTable table = *relata_table(undrop->relid);
	TupleTableSlot *slot = loader->slot;
	MemoryContext scratch = AllocSetContextCreate(CurrentMemoryContext, "relata version",
												  ALLOCSET_DEFAULT_SIZES);
	MemoryContext caller = MemoryContextSwitchTo(scratch);
	const RelataVersion *version;

	relata_version_scan_commit(loader->scan, 1, PG_INT64_MAX, undrop->dropped_at);
	for (; (version = relata_version_scan_next(loader->scan)) != NULL; MemoryContextReset(scratch))
	{
		if (!was_closed_by_drop(undrop, version) ||
			relata_id_set_overlaps(&undrop->deleted_rows, version->row_id, version->row_id))
			continue;
		ExecClearTuple(slot);
		foreach_ptr(const UndropColumn, column, undrop->columns)
			fill_column(loader, column);
		if (table.has_columns)
		{
			relata_version_to_values(version, table.attnums, slot->tts_values, slot->tts_isnull);
			relata_version_to_values(NULL, table.attnums, slot->tts_values, slot->tts_isnull);
		}
		MemoryContextSwitchTo(loader->estate->es_query_cxt);
		ExecSimpleRelationInsert(loader->info, loader->estate, ExecStoreVirtualTuple(slot));
		ResetPerTupleExprContext(loader->estate);
		MemoryContextSwitchTo(scratch);
	}
	MemoryContextSwitchTo(caller);
}

static void
load_and_check(Loader *loader)
{
	uint64 since = relata_journal_length();

	AfterTriggerBeginQuery();
	RELATA_WITH(relata_id_giver, &loader->giver, load_rows(loader));
	AfterTriggerEndQuery(loader->estate);
	relata_statement_finish(since);
}

/* Put the last rows into the table, which has its history again.  They supersede nothing. */
void
relata_undrop_load(const Undrop *undrop)
{
	Relation rel = table_open(undrop->relid, NoLock);
	EState *estate = CreateExecutorState();
	MemoryContext caller = MemoryContextSwitchTo(estate->es_query_cxt);
	Loader loader = {{give_id}, undrop, .estate = estate, .info = makeNode(ResultRelInfo)};

	loader.scan = relata_version_scan_begin(undrop->retired, GetActiveSnapshot());
	loader.slot = ExecInitExtraTupleSlot(estate, RelationGetDescr(rel), &TTSOpsVirtual);
	loader.domains = palloc0_array(void *, RelationGetNumberOfAttributes(rel));
	estate->es_output_cid = GetCurrentCommandId(true);
	InitResultRelInfo(loader.info, rel, 0, NULL, 0);
	ExecOpenIndices(loader.info, false);
	RELATA_WITH(relata_copying_periods, undrop->retired->id, load_and_check(&loader));
	relata_version_scan_end(loader.scan);
	ExecCloseIndices(loader.info);
	ExecResetTupleTable(estate->es_tupleTable, false);
	ExecCloseResultRelations(estate);
	MemoryContextSwitchTo(caller);
	FreeExecutorState(estate);
	table_close(rel, NoLock);
	CommandCounterIncrement();
}
