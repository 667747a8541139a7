/*-------------------------------------------------------------------------
 * adopt_concurrently.c
 *		relata.adopt_concurrently() and relata.adopt_schema_concurrently().
 *
 * One short transaction keeps out writers, and gives the table an empty companion and the mark that
 * it is being adopted.  Then its rows are begun in batches, each an ordinary commit;
 * core/table/unbegun.c says how those meet writers.  The last commit takes the mark away, and the
 * table's history begins there.
 *
 * Nothing records how far the batches have come.  A later call passes over rows that have begun.
 *
 * As in CREATE INDEX CONCURRENTLY, a lock for the session keeps out DDL and VACUUM throughout.
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/table.h"
#include "access/xact.h"
#include "catalog/pg_inherits.h"
#include "executor/spi.h"
#include "miscadmin.h"
#include "storage/bufmgr.h"
#include "storage/lmgr.h"
#include "tcop/utility.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"
#include "utils/rel.h"
#include "utils/snapmgr.h"
#include "utils/timestamp.h"

#include "compat.h"
#include "core/base/progress.h"
#include "core/base/support.h"
#include "core/catalog/excluded.h"
#include "core/catalog/label.h"
#include "core/clock/event_log.h"
#include "core/ddl/adopt.h"
#include "core/ddl/exclusion.h"
#include "core/ddl/lock_together.h"
#include "core/ddl/virtual_columns.h"
#include "core/store/beginning.h"
#include "core/store/old_snapshot.h"
#include "core/table/unbegun.h"
#include "core/table/write.h"

/* A batch ends after this time, or with so many ranges of pages locked. */
#define BATCH_MILLISECONDS 10
#define BATCH_RANGES 32

typedef struct Adoption
{
	Oid schema; /* that is adopted, if any */
	List *skip;
	bool new_tables;
	const TimestampTz *valid_from;
	List *excluded;
	bool reads_current;
	int max_pause; /* in milliseconds */
	RelataProgress progress;
} Adoption;

/* A range of pages that must be done again when a transaction has ended. */
typedef struct BusyRange
{
	BlockNumber first;
	TransactionId writer;
} BusyRange;

/*
 * Commit, and begin a transaction with an active snapshot, which reading a label may need.  The
 * current memory context must outlast that.
 */
static void
begin_anew(void)
{
	SPI_commit();

	/* Under SERIALIZABLE, our reads would make writers fail. */
	XactIsoLevel = XACT_READ_COMMITTED;
	PushActiveSnapshot(GetTransactionSnapshot());
}

/* The same, in a transaction that we began. */
static void
commit(void)
{
	PopActiveSnapshot();
	begin_anew();
}

/* Writers that wait for this transaction need not wait for a disk or a standby too. */
static void
commit_without_waiting(void)
{
	relata_set_config("synchronous_commit", "off", GUC_ACTION_LOCAL);
	commit();
}

static void
enter_phase(Adoption *adoption, RelataPhase phase)
{
	adoption->progress.phase = phase;
	relata_progress_report(&adoption->progress);
}

/*
 * In one transaction, begin the rows of a table or partition from page "first" on, but not from
 * "end" on.  Returns the page at which to go on.  Ranges that met a writer are added to *busy.
 */
static BlockNumber
run_batch(Adoption *adoption, Oid leaf, BlockNumber first, BlockNumber end, List **busy)
{
	MemoryContext caller = MemoryContextSwitchTo(CurTransactionContext);
	MemoryContext scratch =
		AllocSetContextCreate(CurrentMemoryContext, "relata adoption", ALLOCSET_DEFAULT_SIZES);
	Relation rel = table_open(leaf, RowExclusiveLock);
	RelataCompanion *companion = relata_companion_open(rel, RowExclusiveLock);
	TimestampTz start = GetCurrentTimestamp();
	int ranges = 0;

	do
	{
		BusyRange range = {first, InvalidTransactionId};

		CHECK_FOR_INTERRUPTS();
		MemoryContextSwitchTo(scratch);
		adoption->progress.rows_done += relata_unbegun_begin_range(companion, first, &range.writer);
		MemoryContextSwitchTo(caller);
		MemoryContextReset(scratch);
		if (TransactionIdIsValid(range.writer))
			*busy = lappend(*busy, relata_copy(range));
		first += Min(RELATA_RANGE_PAGES, end - first);
	} while (first < end && ++ranges < BATCH_RANGES &&
			 !TimestampDifferenceExceeds(start, GetCurrentTimestamp(), BATCH_MILLISECONDS));
	relata_companion_close(companion);
	table_close(rel, NoLock);
	commit_without_waiting();
	return first;
}

static BlockNumber
pages_of(Oid leaf)
{
	Relation rel = table_open(leaf, AccessShareLock);
	BlockNumber pages = RelationGetNumberOfBlocks(rel);

	table_close(rel, AccessShareLock);
	return pages;
}

/* Rows in later pages than these have been written since the mark was set, and so have begun. */
static void
begin_leaf(Adoption *adoption, Oid leaf, BlockNumber pages)
{
	int64 pages_before = adoption->progress.pages_done;
	List *busy = NIL;

	for (BlockNumber next = 0; next < pages;)
	{
		enter_phase(adoption, RELATA_PHASE_ADOPT_ROWS);
		next = run_batch(adoption, leaf, next, pages, &busy);
		adoption->progress.pages_done = pages_before + next;
	}
	while (busy != NIL)
	{
		BusyRange *range = llast(busy);

		busy = list_delete_last(busy);
		enter_phase(adoption, RELATA_PHASE_ADOPT_WAIT);
		XactLockTableWait(range->writer, NULL, NULL, XLTW_None);
		run_batch(adoption, leaf, range->first, range->first + 1, &busy);
		pfree(range);
	}
}

static void
begin_leaves(Adoption *adoption, Oid relid)
{
	List *leaves = relata_table_leaves(relid, NoLock);
	BlockNumber *pages = palloc_array(BlockNumber, list_length(leaves));

	for (int i = 0; i < list_length(leaves); i++)
	{
		pages[i] = pages_of(list_nth_oid(leaves, i));
		adoption->progress.pages_total += pages[i];
	}
	for (int i = 0; i < list_length(leaves); i++)
		begin_leaf(adoption, list_nth_oid(leaves, i), pages[i]);
}

static void
start(const Adoption *adoption, Oid relid, List *family)
{
	if (relata_virtual_columns(relid) != NIL)
		ereport(ERROR,
				(errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
				 errmsg("cannot adopt table \"%s\" concurrently", get_rel_name(relid)),
				 errdetail("Its virtual generated columns must be stored, which rewrites it."),
				 errhint("Use relata.adopt(), which locks it meanwhile.")));
	for (bool told = false;
		 !relata_lock_together(family, ShareRowExclusiveLock, adoption->max_pause); told = true)
		if (!told)
			ereport(NOTICE, (errmsg("still waiting for a pause in the writes to table \"%s\"",
									get_rel_name(relid)),
							 errdetail("Each time, a transaction that writes to it has outlasted "
									   "max_pause."),
							 errhint("Wait, or cancel this and allow a longer max_pause.")));
	relata_adopt_table(relid, RELATA_IN_COMPANION_LATER, adoption->valid_from, NIL,
					   adoption->excluded, adoption->reads_current);
}

static void
resume(Adoption *adoption, Oid relid)
{
	Relation rel = table_open(relid, RowExclusiveLock);
	TimestampTz valid_from = relata_table(relid)->adopted_from;

	if (adoption->valid_from != NULL && *adoption->valid_from != valid_from)
		ereport(ERROR,
				(errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				 errmsg("cannot go on adopting table \"%s\" with another valid_from",
						get_rel_name(relid)),
				 errdetail("Its rows are valid from %s.", timestamptz_to_str(valid_from)),
				 errhint("Leave valid_from out, or release the table and start again.")));
	if (adoption->excluded != NIL &&
		!equal(relata_exclusion_of(relid, adoption->excluded), relata_excluded_names(relid)))
		ereport(ERROR,
				(errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				 errmsg("cannot go on adopting table \"%s\" with other exclude_columns",
						get_rel_name(relid)),
				 errhint("Leave exclude_columns out, and call relata.configure() afterwards.")));
	enter_phase(adoption, RELATA_PHASE_ADOPT_CHECK);
	relata_write_begin(relata_table(relid), rel);
	table_close(rel, NoLock);
	relata_unbegun_close_strays(relid);
}

/* Writers need not be kept out: one that still sees the mark finds that its row has begun. */
static void
finish(const Adoption *adoption, Oid relid)
{
	RelataTable table = *relata_table(relid);

	relata_shut_out_old_snapshots(table.history);
	relata_beginning_advance(table.history);
	relata_label_set_text(RelationRelationId, relid, "adopting", NULL);
	relata_label_set_flag(RelationRelationId, relid, "reads_current", adoption->reads_current);
	relata_event(table.id, relid, "adopted", NULL);
}

/* In as many transactions as it takes.  A schema's table may be left out after all. */
static void
adopt_table(Adoption *adoption, Oid relid)
{
	List *family;

	adoption->progress = (RelataProgress){.relid = relid};
	enter_phase(adoption, RELATA_PHASE_ADOPT_LOCK);
	family = relata_adoption_prepare(relid, adoption->schema);
	if (family == NIL)
		return;
	foreach_oid(member, family)
		LockRelationIdForSession(&(LockRelId){member, MyDatabaseId}, ShareUpdateExclusiveLock);

	if (relata_is_being_adopted(relid))
		resume(adoption, relid);
	else
		start(adoption, relid, family);
	if (relata_is_being_adopted(relid))
	{
		commit_without_waiting();
		begin_leaves(adoption, relid);
		finish(adoption, relid);
	}
	commit();
	foreach_oid(member, family)
		UnlockRelationIdForSession(&(LockRelId){member, MyDatabaseId}, ShareUpdateExclusiveLock);
}

/* New tables are seen to first, so that none is missed while the others take their time. */
static void
adopt_schema(Adoption *adoption)
{
	MemoryContext scratch =
		AllocSetContextCreate(CurrentMemoryContext, "relata adoption", ALLOCSET_DEFAULT_SIZES);
	List *tables = relata_schema_tables_to_adopt(adoption->schema, adoption->skip);

	relata_schema_set_adoption(adoption->schema, adoption->new_tables, RELATA_IN_COMPANION,
							   adoption->reads_current);
	foreach_oid(relid, tables)
	{
		MemoryContext caller = MemoryContextSwitchTo(scratch);

		commit();
		adopt_table(adoption, relid);
		MemoryContextSwitchTo(caller);
		MemoryContextReset(scratch);
	}
}

static int
parse_pause(Datum interval)
{
	Datum epoch = DirectFunctionCall2(interval_part, CStringGetTextDatum("epoch"), interval);
	double milliseconds = DatumGetFloat8(epoch) * 1000;

	if (!(milliseconds >= 1 && milliseconds <= INT_MAX))
		ereport(ERROR,
				(errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				 errmsg("max_pause must be between 1 millisecond and 24 days")));
	return (int) milliseconds;
}

/* Run either procedure: for a table, or else for adoption->schema. */
static void
run(FunctionCallInfo fcinfo, Adoption *adoption, Oid relid)
{
	const char *name = psprintf("relata.%s()", get_func_name(fcinfo->flinfo->fn_oid));

	PreventCommandIfReadOnly(name);
	if (castNode(CallContext, fcinfo->context)->atomic || IsSubTransaction())
		ereport(ERROR,
				(errcode(ERRCODE_ACTIVE_SQL_TRANSACTION),
				 errmsg("%s cannot run inside a transaction block", name),
				 errhint("Call it by itself, or use relata.%s(), which makes writers wait.",
						 OidIsValid(adoption->schema) ? "adopt_schema" : "adopt")));
	SPI_connect_ext(SPI_OPT_NONATOMIC);
	PG_TRY();
	{
		begin_anew();
		if (OidIsValid(adoption->schema))
			adopt_schema(adoption);
		else
			adopt_table(adoption, relid);
		PopActiveSnapshot();
	}
	PG_FINALLY();
	{
		relata_progress_end();
	}
	PG_END_TRY();
	SPI_finish();
}

PG_FUNCTION_INFO_V1(relata_adopt_concurrently);
/* SQL procedure relata.adopt_concurrently(): adopt a table while it is read and written. */
Datum
relata_adopt_concurrently(PG_FUNCTION_ARGS)
{
	TimestampTz valid_from = PG_ARGISNULL(1) ? DT_NOBEGIN : PG_GETARG_TIMESTAMPTZ(1);
	Adoption adoption = {.valid_from = PG_ARGISNULL(1) ? NULL : &valid_from};

	relata_require_arguments(fcinfo, 1);
	adoption.reads_current = relata_parse_reads(PG_GETARG_TEXT_PP(2));
	adoption.max_pause = parse_pause(PG_GETARG_DATUM(3));
	adoption.excluded = relata_parse_names(PG_GETARG_ARRAYTYPE_P(4));
	run(fcinfo, &adoption, PG_GETARG_OID(0));
	PG_RETURN_VOID();
}

PG_FUNCTION_INFO_V1(relata_adopt_schema_concurrently);
/* SQL procedure relata.adopt_schema_concurrently(): the same for a schema's tables, one by one. */
Datum
relata_adopt_schema_concurrently(PG_FUNCTION_ARGS)
{
	Adoption adoption = {0};

	relata_require_arguments(fcinfo, -1);
	adoption.schema = PG_GETARG_OID(0);
	adoption.reads_current = relata_parse_reads(PG_GETARG_TEXT_PP(1));
	adoption.new_tables = PG_GETARG_BOOL(2);
	adoption.skip = relata_parse_names(PG_GETARG_ARRAYTYPE_P(3));
	adoption.max_pause = parse_pause(PG_GETARG_DATUM(4));
	relata_require_schema_owner(adoption.schema);
	run(fcinfo, &adoption, InvalidOid);
	PG_RETURN_VOID();
}
