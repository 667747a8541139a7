/*-------------------------------------------------------------------------
 * apply.c
 *		relata.apply() and relata.receipt(): run a statement at most once.
 *
 * The receipt commits with the statement's writes, or not at all.
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "access/xact.h"
#include "commands/trigger.h"
#include "funcapi.h"
#include "miscadmin.h"
#include "parser/parsetree.h"
#include "utils/builtins.h"
#include "utils/timestamp.h"

#include "compat.h"
#include "core/base/call.h"
#include "core/base/mode.h"
#include "core/clock/clock.h"
#include "core/clock/durable.h"
#include "core/common/own_sql.h"
#include "core/common/random.h"
#include "core/query/dialect_functions.h"
#include "core/table/commit.h"
#include "core/table/write.h"
#include "feature/apply/last_call.h"
#include "feature/apply/operation.h"
#include "feature/feed/position.h"

#define MAX_ID_BYTES 256

typedef struct Attempt
{
	const RelataOperation *operation;
	RelataReceipt *receipt; /* that it gets if it is the first */
} Attempt;

/* The relata table that the query writes, or 0. */
static uint64
target_of(const Query *query)
{
	const RelataTable *table;

	if (query == NULL || query->commandType == CMD_SELECT || query->commandType == CMD_UTILITY)
		return 0;
	table = relata_table(rt_fetch(query->resultRelation, query->rtable)->relid);
	return table != NULL ? table->id : 0;
}

static uint64
checked_target(const Query *query)
{
	uint64 table_id = target_of(query);

	if (table_id == 0)
		ereport(ERROR,
				(errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
				 errmsg("cannot apply this statement"),
				 errdetail(
					 "An operation is one INSERT, UPDATE, DELETE or MERGE on a relata table."),
				 errhint("Apply each statement under its own id, in one transaction.")));
	if (query->returningList != NIL)
		ereport(ERROR,
				(errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
				 errmsg("cannot apply a statement that has RETURNING"),
				 errdetail("A receipt keeps no rows, so a repeat could not return them.")));
	foreach_node(CommonTableExpr, cte, query->cteList)
		if (target_of(castNode(Query, cte->ctequery)) == table_id)
			ereport(ERROR,
					(errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
					 errmsg("cannot apply a statement that also writes its table in WITH"),
					 errhint("Apply each write under its own id, in one transaction.")));
	return table_id;
}

/* The user's own receipts, of which REASSIGN OWNED may have given it several with one id. */
static int
rank_own(const RelataReceipt *receipt, void *argument)
{
	const Attempt *attempt = argument;

	if (receipt->role != GetUserId())
		return 0;
	return relata_operation_has_text(attempt->operation, receipt) ? 3 : 2;
}

/*
 * Rank a stored receipt as a match for this attempt.
 *
 * Another role's receipt counts only if it is for the same statement on the same table.  That is
 * likely to be a retry under new credentials, which must not run twice.
 */
static int
rank_any(const RelataReceipt *receipt, void *argument)
{
	const Attempt *attempt = argument;

	if (receipt->role == GetUserId())
		return rank_own(receipt, argument);
	return receipt->table_id == attempt->receipt->table_id &&
		   relata_operation_has_text(attempt->operation, receipt);
}

static void
run_plan(SPIPlanPtr plan, RelataReceipt *receipt, const RelataOperation *operation)
{
	SPIExecuteOptions options = {.params = operation->parameters};

	if (SPI_execute_plan_extended(plan, &options) < 0)
		elog(ERROR, "could not run the statement");
	receipt->matched = (int64) SPI_processed;
	receipt->changed = receipt->matched - relata_unchanged.count;
}

/* Run the statement and fill in its receipt, or else return that of an attempt which came first. */
static RelataReceipt *
run_once(Attempt *attempt)
{
	const RelataOperation *operation = attempt->operation;
	RelataReceipt *receipt = attempt->receipt;
	MemoryContext caller = CurrentMemoryContext;
	RelataReceipt *first;
	SPIPlanPtr plan;

	SPI_connect();
	plan = SPI_prepare(relata_native_sql(pstrdup(operation->statement)),
					   operation->parameters->numParams, relata_operation_types(operation));
	MemoryContextSwitchTo(caller);
	receipt->table_id = checked_target(relata_only_query(plan));
	receipt->digest = relata_operation_digest(operation, receipt->salt);
	first = relata_receipt_claim(receipt, rank_any, attempt);
	if (first == NULL)
	{
		/* What its triggers write has later command ids. */
		CommandCounterIncrement();
		RELATA_WITH(relata_unchanged,
					((RelataUnchanged){receipt->table_id, GetCurrentCommandId(false), 0}),
					run_plan(plan, receipt, operation));
	}
	SPI_finish();
	return first;
}

/* Do now all that the commit would do before it takes the stamp. */
static TimestampTz
stamp_now(void)
{
	ConstraintsSetStmt immediate = {.type = T_ConstraintsSetStmt, .deferred = false};

	AfterTriggerSetState(&immediate);
	relata_commit_durably();
	return relata_stamp_early();
}

static HeapTuple
receipt_tuple(const RelataReceipt *receipt, TupleDesc columns)
{
	bool pending = receipt->stamp == RELATA_PROVISIONAL;
	Datum values[] = {PointerGetDatum(receipt->operation_id), Int64GetDatum(receipt->matched),
					  Int64GetDatum(receipt->changed),
					  CStringGetTextDatum(relata_position_text(receipt->table_id, receipt->stamp)),
					  TimestampTzGetDatum(receipt->stamp)};
	bool nulls[] = {false, false, false, pending, pending};

	return heap_form_tuple(columns, values, nulls);
}

/*
 * Wait until a receipt's commit is durable.  A position must not name a commit
 * that a crash or a failover could take back.
 */
static void
wait_for_commit_of(const RelataReceipt *receipt)
{
	if (receipt->stamp != RELATA_PROVISIONAL)
		relata_wait_for_durable(receipt->stamp);
}

static RelataReceipt *
new_receipt(text *operation_id)
{
	RelataReceipt *receipt = palloc0_object(RelataReceipt);

	if (VARSIZE_ANY_EXHDR(operation_id) == 0 || VARSIZE_ANY_EXHDR(operation_id) > MAX_ID_BYTES)
		ereport(ERROR,
				(errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				 errmsg("operation id must have between 1 and %d bytes", MAX_ID_BYTES)));
	receipt->operation_id = operation_id;
	receipt->role = GetUserId();
	receipt->matched = RELATA_STILL_RUNNING;
	receipt->salt = palloc(VARHDRSZ + RELATA_SECRET_SIZE);
	SET_VARSIZE(receipt->salt, VARHDRSZ + RELATA_SECRET_SIZE);
	relata_random(VARDATA(receipt->salt), RELATA_SECRET_SIZE);
	receipt->stamp = RELATA_PROVISIONAL;
	return receipt;
}

PG_FUNCTION_INFO_V1(relata_apply);
/*
 * SQL function relata.apply(): run a statement at most once, and return its
 * receipt.  The statement is the caller's, and so are its privileges and its
 * search_path.
 */
Datum
relata_apply(PG_FUNCTION_ARGS)
{
	RelataOperation operation = {.parameters = relata_variadic_parameters(fcinfo, 2)};
	RelataReceipt *receipt;
	RelataReceipt *first;
	Attempt attempt;
	TupleDesc columns;
	bool commits_next;

	relata_refuse_null(PG_ARGISNULL(0) || PG_ARGISNULL(1), "operation id and statement");
	operation.statement = text_to_cstring(PG_GETARG_TEXT_PP(1));
	receipt = new_receipt(PG_GETARG_TEXT_PP(0));
	commits_next = !XactReadOnly && relata_is_last_call(fcinfo);
	attempt = (Attempt){&operation, receipt};

	/* A retry is known before its statement is parsed, as the table may be gone by now. */
	first = relata_receipt_find(receipt->operation_id, rank_own, &attempt);
	if (first == NULL)
		first = run_once(&attempt);
	if (first != NULL)
	{
		relata_receipt_require_visible(first);
		relata_operation_require_retry(&operation, first);
		wait_for_commit_of(first);
		receipt = first;
	}
	else
		relata_receipt_complete(receipt);
	if (commits_next && receipt->stamp == RELATA_PROVISIONAL)
		receipt->stamp = stamp_now();
	get_call_result_type(fcinfo, NULL, &columns);
	PG_RETURN_DATUM(HeapTupleGetDatum(receipt_tuple(receipt, columns)));
}

/* The receipt of a role that is named; with none, the user's own before any other. */
static int
rank_asked(const RelataReceipt *receipt, void *argument)
{
	Oid role = *(const Oid *) argument;

	if (OidIsValid(role))
		return receipt->role == role;
	return receipt->role == GetUserId() ? 2 : relata_receipt_concerns_user(receipt);
}

PG_FUNCTION_INFO_V1(relata_receipt);
/* SQL function relata.receipt(): the receipt of an operation, if it was applied. */
Datum
relata_receipt(PG_FUNCTION_ARGS)
{
	ReturnSetInfo *result = (ReturnSetInfo *) fcinfo->resultinfo;
	Oid role = PG_NARGS() > 1 && !PG_ARGISNULL(1) ? PG_GETARG_OID(1) : InvalidOid;
	const RelataReceipt *receipt =
		PG_ARGISNULL(0) ? NULL : relata_receipt_find(PG_GETARG_TEXT_PP(0), rank_asked, &role);

	InitMaterializedSRF(fcinfo, 0);
	if (receipt != NULL)
	{
		relata_receipt_require_visible(receipt);
		wait_for_commit_of(receipt);
		tuplestore_puttuple(result->setResult, receipt_tuple(receipt, result->setDesc));
	}
	return (Datum) 0;
}
