/*-------------------------------------------------------------------------
 * insert_ended.c
 *		Give a table rows that have already been deleted, and keep them as a copy of another needs.
 *
 * Such a row goes straight to history, like a piece of a deleted row, so no trigger
 * or foreign key sees it.  It takes the privileges with which one could insert the
 * row, delete it and correct its period.
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/table.h"
#include "access/xact.h"
#include "catalog/pg_type.h"
#include "executor/nodeModifyTable.h"
#include "executor/spi.h"
#include "miscadmin.h"
#include "rewrite/rewriteHandler.h"
#include "tcop/utility.h"
#include "utils/acl.h"
#include "utils/rel.h"
#include "utils/rls.h"
#include "utils/timestamp.h"
#include "utils/typcache.h"

#include "compat.h"
#include "core/base/mode.h"
#include "core/table/commit.h"
#include "core/table/journal.h"
#include "core/table/key_check.h"
#include "core/table/key_scan.h"
#include "core/table/write.h"
#include "feature/portion/pieces.h"

static void
require_privileges(Oid relid)
{
	const AclMode needed = ACL_SELECT | ACL_INSERT | ACL_UPDATE | ACL_DELETE;

	if (pg_class_aclmask(relid, GetUserId(), needed, ACLMASK_ALL) != needed ||
		!relata_may_use_schema_of(relid, GetUserId()) ||
		check_enable_rls(relid, InvalidOid, true) == RLS_ENABLED)
		ereport(ERROR,
				(errcode(ERRCODE_INSUFFICIENT_PRIVILEGE),
				 errmsg("permission denied to copy a deleted row into table %s",
						relata_qualified_name(relid)),
				 errdetail("It takes SELECT, INSERT, UPDATE and DELETE on all of its rows.")));
}

/* A column that the record lacks takes its default. */
static void
fill_row(TupleTableSlot *slot, Relation rel, HeapTupleHeader record, EState *estate)
{
	TupleDesc given = lookup_rowtype_tupdesc_copy(HeapTupleHeaderGetTypeId(record),
												  HeapTupleHeaderGetTypMod(record));

	for (int i = 0; i < slot->tts_tupleDescriptor->natts; i++)
	{
		Form_pg_attribute attr = TupleDescAttr(slot->tts_tupleDescriptor, i);
		AttrNumber source = relata_column_in(given, NameStr(attr->attname));
		Expr *fallback;

		slot->tts_isnull[i] = true;
		if (attr->attisdropped || attr->attgenerated)
			continue;
		if (source == InvalidAttrNumber)
		{
			fallback = (Expr *) build_column_default(rel, i + 1);
			if (fallback != NULL)
				slot->tts_values[i] = ExecEvalExpr(ExecPrepareExpr(fallback, estate),
												   GetPerTupleExprContext(estate),
												   &slot->tts_isnull[i]);
		}
		else if (TupleDescAttr(given, source - 1)->atttypid == attr->atttypid &&
				 TupleDescAttr(given, source - 1)->atttypmod == attr->atttypmod)
			slot->tts_values[i] = GetAttributeByNum(record, source, &slot->tts_isnull[i]);
		else
			ereport(ERROR,
					(errcode(ERRCODE_DATATYPE_MISMATCH),
					 errmsg("value for column \"%s\" is not of its type", NameStr(attr->attname))));
	}
	ExecStoreVirtualTuple(slot);
}

/*
 * A copy may have a period in columns that are no period to the source.  Such a row is cut where
 * the source's ended, which the record has as _relata_until.  Returns false if nothing is left.
 */
static bool
cut_period(const RelataTable *table, TupleTableSlot *slot, HeapTupleHeader record)
{
	RelataVersion given = relata_offered_period(table, slot);
	TupleDesc desc = lookup_rowtype_tupdesc_copy(HeapTupleHeaderGetTypeId(record),
												 HeapTupleHeaderGetTypMod(record));
	AttrNumber attnum = relata_column_in(desc, "_relata_until");
	bool isnull = true;
	TimestampTz until = 0;

	if (attnum != InvalidAttrNumber && TupleDescAttr(desc, attnum - 1)->atttypid == TIMESTAMPTZOID)
		until = DatumGetTimestampTz(GetAttributeByNum(record, attnum, &isnull));
	if (isnull || given.valid_to <= until)
		return true;
	until = relata_period_floor(&table->period, until);
	if (until <= given.valid_from)
		return false;
	relata_period_write(&table->period, slot->tts_tupleDescriptor, slot->tts_values,
						slot->tts_isnull, given.valid_from, until);
	return true;
}

static RelataVersion
first_version(Relation rel, const RelataTable *table, TupleTableSlot *slot)
{
	int from = table->attnums[RELATA_VALID_FROM] - 1;
	int to = table->attnums[RELATA_VALID_TO] - 1;
	RelataVersion version = relata_version_first(DT_NOBEGIN, RELATA_TAG_ENDED);

	if (!relata_has_period(table) && !slot->tts_isnull[from] && !slot->tts_isnull[to])
	{
		version.valid_from = DatumGetTimestampTz(slot->tts_values[from]);
		version.valid_to = DatumGetTimestampTz(slot->tts_values[to]);
	}
	relata_version_take_period(&version, table, slot);
	if (version.valid_to > relata_period_latest_time(&table->period, GetCurrentTimestamp()))
		ereport(ERROR,
				(errcode(ERRCODE_DATA_EXCEPTION),
				 errmsg("deleted row of table \"%s\" needs a period that has ended",
						RelationGetRelationName(rel)),
				 errhint("If this server's clock is behind that of the source, try again.")));
	relata_write_check_period(RelationGetRelationName(rel), &version);
	return version;
}

static bool
overlaps(Oid relid, const RelataKey *key, TupleTableSlot *slot, const RelataVersion *version)
{
	RelataKeyScan *scan = relata_key_scan_begin(relid, key, slot->tts_tupleDescriptor);
	RelataVersion other;
	bool found = false;

	if (scan == NULL)
		return false;
	relata_key_scan_start(scan, slot, version->valid_to);
	while (!found && relata_key_scan_next(scan, &other) &&
		   (other.valid_to > version->valid_from || TransactionIdIsValid(scan->unsettled)))
		found = other.valid_to > version->valid_from && other.row_id != version->row_id;
	relata_key_scan_end(scan);
	return found;
}

static bool
has_value_in(const RelataKey *key, TupleTableSlot *slot)
{
	for (int i = 0; i < key->ncolumns && !key->nulls_equal; i++)
		if (slot_attisnull(slot,
						   relata_column_in(slot->tts_tupleDescriptor, NameStr(key->columns[i]))))
			return false;
	return true;
}

/* As in key_check.c, the row is stored first, so that one of two writers finds the other's. */
static void
check_keys(const RelataTable *table, TupleTableSlot *slot, const RelataVersion *version)
{
	List *heaps = lappend_oid(relata_table_leaves(table->relid, AccessShareLock), table->history);

	foreach_ptr(const RelataKey, key, relata_table_keys(table))
	{
		if (!key->timeline || !has_value_in(key, slot))
			continue;
		foreach_oid(heap, heaps)
			if (overlaps(heap, key, slot, version))
				ereport(ERROR,
						(errcode(ERRCODE_EXCLUSION_VIOLATION),
						 errmsg("overlapping valid period violates timeline key \"%s\"",
								NameStr(key->name)),
						 errdetail("A deleted row that is being copied overlaps another row."),
						 errhint(RELATA_COPY_KEY_HINT)));
	}
}

/* NOT NULL is waived: a deleted row has no value in a column that was erased or added later. */
static void
complete_row(Relation rel, TupleTableSlot *slot)
{
	RelataDependents *dependents =
		relata_dependents_begin(rel, RELATA_ON_PERIOD | RELATA_ON_SYSTEM | RELATA_ON_OTHERS);

	relata_dependents_generate(dependents, slot);
	if (relata_dependents_broken(dependents, slot, false) != NULL)
		relata_dependents_require(dependents, slot);
	ExecMaterializeSlot(slot);
	relata_dependents_end(dependents);
}

PG_FUNCTION_INFO_V1(relata_insert_ended);
/*
 * SQL function relata_internal.insert_ended(): store a record, whose fields are
 * columns of the table, as a deleted row.  Returns its row id, or NULL if none was stored.
 */
Datum
relata_insert_ended(PG_FUNCTION_ARGS)
{
	Oid relid = PG_GETARG_OID(0);
	EState *estate = CreateExecutorState();
	ModifyTableState *modify = makeNode(ModifyTableState);
	RelataTable *table;
	Relation rel;
	TupleTableSlot *slot;
	RelataPieces *pieces;
	RelataVersion version;

	PreventCommandIfReadOnly("relata.materialize()");
	require_privileges(relid);
	rel = table_open(relid, RowExclusiveLock);
	table = relata_table_required(relid);
	if (!(table->has_columns || relata_has_period(table)) || table->root != relid)
		ereport(ERROR,
				(errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
				 errmsg("cannot copy a deleted row into a partition, or a table without "
						"the columns or a period")));
	relata_write_begin(table, rel);
	relata_flush_history();

	slot = ExecInitExtraTupleSlot(estate, RelationGetDescr(rel), &TTSOpsVirtual);
	fill_row(slot, rel, PG_GETARG_HEAPTUPLEHEADER(1), estate);
	if (relata_has_period(table) && !cut_period(table, slot, PG_GETARG_HEAPTUPLEHEADER(1)))
	{
		ExecResetTupleTable(estate->es_tupleTable, false);
		FreeExecutorState(estate);
		table_close(rel, NoLock);
		PG_RETURN_NULL();
	}
	version = first_version(rel, table, slot);
	if (table->has_columns)
		relata_version_to_values(&version, table->attnums, slot->tts_values, slot->tts_isnull);
	complete_row(rel, slot);

	modify->ps.state = estate;
	modify->rootResultRelInfo = makeNode(ResultRelInfo);
	InitResultRelInfo(modify->rootResultRelInfo, rel, 0, NULL, 0);
	pieces = relata_pieces_begin(modify, GetCurrentCommandId(true));
	relata_pieces_add_ended(pieces, modify->rootResultRelInfo, slot, &version);
	relata_pieces_finish(pieces);
	relata_pieces_end(pieces);
	check_keys(table, slot, &version);

	ExecResetTupleTable(estate->es_tupleTable, false);
	FreeExecutorState(estate);
	table_close(rel, NoLock);
	PG_RETURN_INT64(version.row_id);
}

PG_FUNCTION_INFO_V1(relata_copy_periods);
/*
 * SQL function relata_internal.copy_periods(): call materialize_periods(), whose rows must not
 * supersede the copy's deleted ones.  They state their periods only to have those of the source,
 * where a row that changes its primary key may overlap a deleted row.  What the source did
 * supersede has events of its own.  So under a timeline key an overlap is an error.
 */
Datum
relata_copy_periods(PG_FUNCTION_ARGS)
{
	Oid types[] = {JSONBOID, JSONBARRAYOID, BOOLOID};
	Datum values[] = {PG_GETARG_DATUM(1), PG_GETARG_DATUM(2), PG_GETARG_DATUM(3)};

	require_privileges(PG_GETARG_OID(0));
	SPI_connect();
	RELATA_WITH(relata_copying_periods, relata_table_required(PG_GETARG_OID(0))->id,
				SPI_execute_with_args("SELECT relata_internal.materialize_periods($1, $2, $3)",
									  lengthof(types), types, values, NULL, false, 0));
	SPI_finish();
	PG_RETURN_VOID();
}
