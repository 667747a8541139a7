/*-------------------------------------------------------------------------
 * receipts.c
 *		The stored outcome of each operation of relata.apply().
 *
 * A receipt is added before its statement runs, so that a second attempt waits
 * for the first.  It is found with a dirty snapshot, so that attempt then gets
 * the receipt at any isolation level, and takes no predicate lock.
 *
 * Several roles may use one id.  A search waits only for the receipt that it wants,
 * and locks nothing for the others, so no role can hold up another by using its id.
 *
 * An id that has an erased value in it is replaced by its digest.  It must still be found, or a
 * message that is delivered again would bring the erased row back.
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "access/table.h"
#include "access/xact.h"
#include "access/xlog.h"
#include "catalog/indexing.h"
#include "common/hashfn.h"
#include "common/sha2.h"
#include "miscadmin.h"
#include "storage/lmgr.h"
#include "utils/builtins.h"
#include "utils/fmgroids.h"
#include "utils/memutils.h"
#include "utils/snapmgr.h"
#include "utils/timestamp.h"

#include "compat.h"
#include "core/base/scan.h"
#include "core/catalog/extension.h"
#include "core/catalog/privileges.h"
#include "core/catalog/tables.h"
#include "core/clock/at_stamp.h"
#include "core/clock/commit_log.h"
#include "core/common/role_ref.h"
#include "core/store/removed_rows.h"
#include "core/store/stored_table.h"
#include "feature/apply/receipts.h"

#define ERASED_ID "[erased] "

enum
{
	RECEIPT_ID,
	RECEIPT_ROLE,
	RECEIPT_SALT,
	RECEIPT_DIGEST,
	RECEIPT_TABLE_ID,
	RECEIPT_MATCHED,
	RECEIPT_CHANGED,
	RECEIPT_STAMP,
	RECEIPT_SEQ,
	RECEIPT_COLUMNS
};

static Relation
open_log(LOCKMODE lockmode)
{
	return relata_extension_open_updated("receipt_log", RECEIPT_COLUMNS, lockmode);
}

static RelataReceipt *
from_tuple(Relation log, HeapTuple tuple)
{
	RelataReceipt *receipt = palloc0_object(RelataReceipt);
	Datum values[RECEIPT_COLUMNS];
	bool nulls[RECEIPT_COLUMNS];

	heap_deform_tuple(tuple, RelationGetDescr(log), values, nulls);
	receipt->operation_id = DatumGetTextPCopy(values[RECEIPT_ID]);
	receipt->seq = DatumGetInt32(values[RECEIPT_SEQ]);
	receipt->role = DatumGetObjectId(values[RECEIPT_ROLE]);
	if (!nulls[RECEIPT_SALT] && !nulls[RECEIPT_DIGEST])
	{
		receipt->salt = DatumGetByteaPCopy(values[RECEIPT_SALT]);
		receipt->digest = DatumGetByteaPCopy(values[RECEIPT_DIGEST]);
	}
	receipt->table_id = DatumGetUInt64(values[RECEIPT_TABLE_ID]);
	receipt->matched = DatumGetInt64(values[RECEIPT_MATCHED]);
	receipt->changed = DatumGetInt64(values[RECEIPT_CHANGED]);
	receipt->stamp = DatumGetTimestampTz(values[RECEIPT_STAMP]);
	receipt->tid = tuple->t_self;
	return receipt;
}

/* Insert a receipt, or update its tuple if it has a TID. */
static void
store(RelataReceipt *receipt)
{
	Relation log = open_log(RowExclusiveLock);
	Datum values[] = {PointerGetDatum(receipt->erased_id != NULL ? receipt->erased_id :
																   receipt->operation_id),
					  ObjectIdGetDatum(receipt->role),
					  PointerGetDatum(receipt->salt),
					  PointerGetDatum(receipt->digest),
					  UInt64GetDatum(receipt->table_id),
					  Int64GetDatum(receipt->matched),
					  Int64GetDatum(receipt->changed),
					  TimestampTzGetDatum(receipt->stamp),
					  Int32GetDatum(receipt->seq)};
	bool nulls[RECEIPT_COLUMNS] =
		{[RECEIPT_SALT] = receipt->salt == NULL, [RECEIPT_DIGEST] = receipt->digest == NULL};
	HeapTuple tuple = heap_form_tuple(RelationGetDescr(log), values, nulls);

	if (ItemPointerIsValid(&receipt->tid))
		CatalogTupleUpdate(log, &receipt->tid, tuple);
	else
		CatalogTupleInsert(log, tuple);
	receipt->tid = tuple->t_self;
	heap_freetuple(tuple);
	table_close(log, NoLock);
	CommandCounterIncrement();
}

/* The receipts that are stored under an id, those of unfinished transactions included. */
static List *
stored_under(text *operation_id)
{
	List *receipts = NIL;
	SnapshotData dirty;

	InitDirtySnapshot(dirty);
	dirty.xmin = InvalidTransactionId;
	foreach_tuple(scan, open_log(AccessShareLock), relata_extension_relid("receipt_log_pkey"),
				  RecoveryInProgress() ? SnapshotSelf : &dirty,
				  KEYS(KEY_EQUAL(RECEIPT_ID + 1, F_TEXTEQ, PointerGetDatum(operation_id))))
	{
		RelataReceipt *receipt = from_tuple(scan->rel, scan->tuple);

		receipt->writer = dirty.xmin;
		receipts = lappend(receipts, receipt);
	}
	return receipts;
}

static text *
erased_form(text *operation_id)
{
	Datum digest = DirectFunctionCall1(sha256_bytea, PointerGetDatum(operation_id));
	char form[sizeof(ERASED_ID) + 2 * PG_SHA256_DIGEST_LENGTH] = ERASED_ID;

	hex_encode(VARDATA(DatumGetPointer(digest)), PG_SHA256_DIGEST_LENGTH, form + strlen(ERASED_ID));
	return cstring_to_text(form);
}

/* The receipts with an id, whether or not that has been erased since. */
static List *
look_up(text *operation_id)
{
	List *receipts = stored_under(operation_id);

	foreach_ptr(RelataReceipt, receipt, stored_under(erased_form(operation_id)))
	{
		receipt->erased_id = receipt->operation_id;
		receipt->operation_id = operation_id;
		receipts = lappend(receipts, receipt);
	}
	return receipts;
}

/* As relata_receipt_find(), and *seen gets all the receipts that it chose among. */
static RelataReceipt *
find_best(text *operation_id, RelataReceiptRank rank, void *argument, List **seen)
{
	for (;;)
	{
		RelataReceipt *best = NULL;
		int best_rank = 0;
		ListCell *cell;

		*seen = look_up(operation_id);
		foreach(cell, *seen)
		{
			int its_rank = rank(lfirst(cell), argument);

			if (its_rank > best_rank)
				best = lfirst(cell);
			best_rank = Max(best_rank, its_rank);
		}
		if (best == NULL || !TransactionIdIsValid(best->writer))
			return best;
		XactLockTableWait(best->writer, NULL, NULL, XLTW_None);
	}
}

/* The receipt with this id that ranks highest, or NULL.  Waits if its attempt is under way. */
RelataReceipt *
relata_receipt_find(text *operation_id, RelataReceiptRank rank, void *argument)
{
	List *seen;

	return find_best(operation_id, rank, argument, &seen);
}

/*
 * Is a receipt the same as one in a list?  Its random salt tells it from one that took its place.
 */
static bool
is_among(const RelataReceipt *receipt, const List *receipts)
{
	foreach_ptr(const RelataReceipt, other, receipts)
	{
		if (other->seq != receipt->seq)
			continue;
		if (receipt->salt == NULL ||
			(other->salt != NULL &&
			 DatumGetBool(DirectFunctionCall2(byteaeq, PointerGetDatum(receipt->salt),
											  PointerGetDatum(other->salt)))))
			return true;
	}
	return false;
}

/* Add a receipt, unless there is now one with its id beyond those seen. */
static bool
add_unless_overtaken(RelataReceipt *wanted, const List *seen)
{
	Oid log = relata_extension_relid("receipt_log");
	uint32 hash = hash_bytes((unsigned char *) VARDATA_ANY(wanted->operation_id),
							 (int) VARSIZE_ANY_EXHDR(wanted->operation_id));
	bool overtaken = false;

	/* Held only for the insertion, so that a transaction can apply any number. */
	LockDatabaseObject(log, hash, 0, ExclusiveLock);
	foreach_ptr(const RelataReceipt, other, look_up(wanted->operation_id))
	{
		overtaken |= !is_among(other, seen);
		wanted->seq = Max(wanted->seq, other->seq + 1);
	}
	if (!overtaken)
		store(wanted);
	UnlockDatabaseObject(log, hash, 0, ExclusiveLock);
	return !overtaken;
}

/* Adds "wanted" and returns NULL, unless relata_receipt_find() would find a receipt. */
RelataReceipt *
relata_receipt_claim(RelataReceipt *wanted, RelataReceiptRank rank, void *argument)
{
	for (;;)
	{
		List *seen;
		RelataReceipt *first = find_best(wanted->operation_id, rank, argument, &seen);

		if (first != NULL)
			return first;
		PreventCommandIfReadOnly("relata.apply()");
		wanted->role = DatumGetObjectId(relata_role_ref(wanted->role));
		if (add_unless_overtaken(wanted, seen))
			return NULL;
	}
}

/* What a receipt is found by at commit. */
typedef struct Claim
{
	int32 seq;
	char operation_id[FLEXIBLE_ARRAY_MEMBER];
} Claim;

static void
add_stamp(TimestampTz stamp, void *argument)
{
	const Claim *claim = argument;
	List *receipts = look_up(cstring_to_text(claim->operation_id));

	foreach_ptr(RelataReceipt, receipt, receipts)
	{
		if (receipt->seq != claim->seq || TransactionIdIsValid(receipt->writer))
			continue;
		receipt->stamp = stamp;
		store(receipt);
	}
	list_free_deep(receipts);
}

/* Store the outcome of a claimed operation. */
void
relata_receipt_complete(RelataReceipt *receipt)
{
	Size size = VARSIZE_ANY_EXHDR(receipt->operation_id) + 1;
	Claim *claim = MemoryContextAlloc(TopTransactionContext, offsetof(Claim, operation_id) + size);

	store(receipt);
	claim->seq = receipt->seq;
	text_to_cstring_buffer(receipt->operation_id, claim->operation_id, size);
	relata_at_stamp(add_stamp, claim);
}

static bool
has_some_privilege(Oid relid)
{
	return relata_has_some_privilege(relid, GetUserId(),
									 ACL_SELECT | ACL_INSERT | ACL_UPDATE | ACL_DELETE);
}

/*
 * Should a user who asks for an operation id be told of another role's receipt?  Any role can
 * apply any id to a table of its own, and grant what it likes on that.  Such a receipt must not
 * be taken for that of the user's operation.
 */
bool
relata_receipt_concerns_user(const RelataReceipt *receipt)
{
	Oid relid = relata_stored_table_locate(receipt->table_id);

	if (relata_user_relies_on(receipt->role))
		return true;
	return OidIsValid(relid) && has_some_privilege(relid) &&
		   !object_ownercheck(RelationRelationId, relid, receipt->role);
}

/* The counts tell of rows, so they are for whoever wrote those, or may read them all. */
static bool
is_visible(const RelataReceipt *receipt)
{
	bool own = relata_user_owns(receipt->role);
	const RelataStoredTable *table = relata_stored_table(receipt->table_id, GetActiveSnapshot());
	Oid relid;

	if (table == NULL || (own && !OidIsValid(table->relid)))
		return own;
	relid = OidIsValid(table->relid) ? table->relid : table->history;
	return relata_may_read_whole(relid, GetUserId()) ||
		   (own && has_some_privilege(relid) && relata_may_use_schema_of(relid, GetUserId()));
}

/*
 * Raise an error if the user may not see this receipt, or its operation is
 * still running.  To answer "no receipt" instead would invite the caller to do
 * the work again.
 */
void
relata_receipt_require_visible(const RelataReceipt *receipt)
{
	if (receipt->matched == RELATA_STILL_RUNNING)
		ereport(ERROR,
				(errcode(ERRCODE_OBJECT_IN_USE),
				 errmsg("operation is still being applied"),
				 errdetail("Its own statement asked for it.")));
	if (!is_visible(receipt))
		ereport(ERROR,
				(errcode(ERRCODE_INSUFFICIENT_PRIVILEGE),
				 errmsg("permission denied for the receipt of this operation"),
				 errdetail("An operation with this id has been applied.")));
}

static bool
sets_overlap(const RelataIdSet *some, const RelataIdSet *sorted)
{
	for (int i = 0; i < some->count; i++)
		if (relata_id_set_overlaps(sorted, some->ranges[i].first, some->ranges[i].last))
			return true;
	return false;
}

/*
 * Might the receipt's statement have named one of these rows?  A statement may
 * name a row that it did not change, and then its commit does not say which.
 */
static bool
may_name(const RelataReceipt *receipt, const RelataIdSet *rows, Snapshot snapshot)
{
	RelataCommitScan *scan;
	RelataCommit commit;
	bool found = false;

	if (rows == NULL || receipt->stamp == RELATA_PROVISIONAL || receipt->changed == 0 ||
		receipt->changed < receipt->matched)
		return true;
	scan = relata_commit_scan_one(receipt->stamp, snapshot);
	while (!found && relata_commit_scan_next(scan, ForwardScanDirection, &commit))
	{
		foreach_ptr(const RelataChanges, changes, relata_changes_decode(commit.changes))
			found |= changes->table_id == receipt->table_id && sets_overlap(&changes->rows, rows);
	}
	relata_commit_scan_end(scan);
	return found;
}

/*
 * Give a receipt the erased form of its id, if that holds an erased value.
 * Returns whether so.
 */
static bool
erase_id(const RelataLoss *loss, RelataReceipt *receipt)
{
	const char *id = text_to_cstring(receipt->operation_id);

	if (strncmp(id, ERASED_ID, strlen(ERASED_ID)) == 0 &&
		strspn(id + strlen(ERASED_ID), "0123456789abcdef") == 2 * PG_SHA256_DIGEST_LENGTH &&
		strlen(id) == strlen(ERASED_ID) + 2 * PG_SHA256_DIGEST_LENGTH)
		return false;
	if (!relata_loss_concerns(loss, receipt->table_id, id))
		return false;
	receipt->erased_id = erased_form(receipt->operation_id);

	/* They come in order of seq. */
	foreach_ptr(const RelataReceipt, item, stored_under(receipt->erased_id))
		receipt->seq += item->seq == receipt->seq;
	return true;
}

/* Must the receipt lose its digest, with which a guess at erased values could be checked? */
static bool
has_guessable_digest(const RelataLoss *loss, const RelataReceipt *receipt, Snapshot snapshot)
{
	const RelataTableLoss *lost = relata_loss_of_table(loss, receipt->table_id);

	return receipt->digest != NULL && lost != NULL && !relata_loss_spares(loss, lost) &&
		   may_name(receipt, loss->kind == RELATA_LOSS_TABLE ? NULL : &lost->rows, snapshot);
}

/*
 * Erase what the receipts of operations keep of a loss.  This is a holder: see
 * feature/removal/holders.c.
 */
bool
relata_operations_clear(RelataLoss *loss)
{
	Relation log = open_log(RowExclusiveLock);
	MemoryContext scratch = AllocSetContextCreate(CurrentMemoryContext, "relata receipt",
												  ALLOCSET_DEFAULT_SIZES);
	Snapshot snapshot = RegisterSnapshot(GetLatestSnapshot());
	SysScanDesc scan = systable_beginscan(log, InvalidOid, false, snapshot, 0, NULL);
	int64 erased_ids = 0;
	HeapTuple tuple;

	while ((tuple = systable_getnext(scan)) != NULL)
	{
		MemoryContext caller = MemoryContextSwitchTo(scratch);
		RelataReceipt *receipt = from_tuple(log, tuple);
		bool loses_id = erase_id(loss, receipt);

		CHECK_FOR_INTERRUPTS();
		erased_ids += loses_id;
		if (loses_id || has_guessable_digest(loss, receipt, snapshot))
		{
			receipt->salt = receipt->digest = NULL;
			store(receipt);
		}
		MemoryContextSwitchTo(caller);
		MemoryContextReset(scratch);
	}
	systable_endscan(scan);
	UnregisterSnapshot(snapshot);
	MemoryContextDelete(scratch);
	table_close(log, NoLock);
	if (erased_ids > 0)
	{
		appendStringInfo(&loss->findings, "operation_ids " INT64_FORMAT "\n", erased_ids);
		relata_receipt_line(&loss->findings, "not_reached",
							"the digests of those operation ids, which keep them from being "
							"applied again",
							NULL);
	}
	return true;
}
