/*-------------------------------------------------------------------------
 * receipts.c
 *		The stored outcome of each operation of relata.apply().
 *
 * A receipt is added before its statement runs, so that a second attempt waits
 * for the first.  It is found with a dirty snapshot, so that attempt then gets
 * the receipt at any isolation level, and takes no predicate lock.
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "access/table.h"
#include "access/xact.h"
#include "access/xlog.h"
#include "catalog/indexing.h"
#include "common/hashfn.h"
#include "miscadmin.h"
#include "storage/lmgr.h"
#include "utils/builtins.h"
#include "utils/fmgroids.h"
#include "utils/memutils.h"
#include "utils/rls.h"
#include "utils/snapmgr.h"
#include "utils/timestamp.h"

#include "catalog/extension.h"
#include "catalog/tables.h"
#include "clock/at_stamp.h"
#include "clock/commit_log.h"
#include "compat.h"
#include "jobs/receipts.h"
#include "store/stored_table.h"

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
	RECEIPT_COLUMNS
};

static RelataReceipt *
from_tuple(Relation log, HeapTuple tuple)
{
	RelataReceipt *receipt = palloc0(sizeof(RelataReceipt));
	Datum values[RECEIPT_COLUMNS];
	bool nulls[RECEIPT_COLUMNS];

	heap_deform_tuple(tuple, RelationGetDescr(log), values, nulls);
	receipt->operation_id = DatumGetTextPCopy(values[RECEIPT_ID]);
	receipt->role = DatumGetTextPCopy(values[RECEIPT_ROLE]);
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

/* Adds it, or if it has a TID replaces the tuple there. */
static void
store(RelataReceipt *receipt)
{
	Relation log = relata_extension_open("receipt_log", RowExclusiveLock);
	Datum values[] = {PointerGetDatum(receipt->operation_id), PointerGetDatum(receipt->role), PointerGetDatum(receipt->salt),
					  PointerGetDatum(receipt->digest), UInt64GetDatum(receipt->table_id), Int64GetDatum(receipt->matched),
					  Int64GetDatum(receipt->changed), TimestampTzGetDatum(receipt->stamp)};
	bool nulls[RECEIPT_COLUMNS] = {[RECEIPT_SALT] = receipt->salt == NULL, [RECEIPT_DIGEST] = receipt->digest == NULL};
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

/* *writer is the unfinished transaction that added it, if any. */
static RelataReceipt *
look_up(text *operation_id, TransactionId *writer)
{
	Relation log = relata_extension_open("receipt_log", AccessShareLock);
	RelataReceipt *receipt;
	SnapshotData dirty;
	ScanKeyData key;
	SysScanDesc scan;
	HeapTuple tuple;

	InitDirtySnapshot(dirty);
	dirty.xmin = InvalidTransactionId;
	ScanKeyInit(&key, RECEIPT_ID + 1, BTEqualStrategyNumber, F_TEXTEQ, PointerGetDatum(operation_id));
	scan = systable_beginscan(log, relata_extension_relid("receipt_log_pkey"), true, RecoveryInProgress() ? SnapshotSelf : &dirty, 1, &key);
	tuple = systable_getnext(scan);
	receipt = tuple != NULL ? from_tuple(log, tuple) : NULL;
	*writer = tuple != NULL ? dirty.xmin : InvalidTransactionId;
	systable_endscan(scan);
	table_close(log, AccessShareLock);
	return receipt;
}

/* NULL if there is none.  Waits for an attempt that is under way. */
RelataReceipt *
relata_receipt_find(text *operation_id)
{
	for (;;)
	{
		TransactionId writer;
		RelataReceipt *receipt = look_up(operation_id, &writer);

		if (!TransactionIdIsValid(writer))
			return receipt;
		XactLockTableWait(writer, NULL, NULL, XLTW_None);
	}
}

/* Adds "wanted" and returns NULL, unless its operation has a receipt already. */
RelataReceipt *
relata_receipt_claim(RelataReceipt *wanted)
{
	Oid log = relata_extension_relid("receipt_log");
	uint32 hash = hash_bytes((unsigned char *) VARDATA_ANY(wanted->operation_id), (int) VARSIZE_ANY_EXHDR(wanted->operation_id));

	for (;;)
	{
		RelataReceipt *first = relata_receipt_find(wanted->operation_id);
		TransactionId writer;

		if (first != NULL)
			return first;
		PreventCommandIfReadOnly("relata.apply()");

		/* Held only for the insertion, so that a transaction can apply any number. */
		LockDatabaseObject(log, hash, 0, ExclusiveLock);
		first = look_up(wanted->operation_id, &writer);
		if (first == NULL)
			store(wanted);
		UnlockDatabaseObject(log, hash, 0, ExclusiveLock);
		if (first == NULL)
			return NULL;
	}
}

static void
add_stamp(TimestampTz stamp, void *operation_id)
{
	RelataReceipt *receipt = relata_receipt_find(operation_id);

	if (receipt == NULL)
		return;
	receipt->stamp = stamp;
	store(receipt);
	pfree(receipt);
}

/* Store the outcome of a claimed operation. */
void
relata_receipt_complete(RelataReceipt *receipt)
{
	Size size = VARSIZE_ANY(receipt->operation_id);

	store(receipt);
	relata_at_stamp(add_stamp, memcpy(MemoryContextAlloc(TopTransactionContext, size), receipt->operation_id, size));
}

static bool
has_some_right(Oid relid)
{
	AclMode rights = ACL_SELECT | ACL_INSERT | ACL_UPDATE;

	return pg_class_aclcheck(relid, GetUserId(), rights | ACL_DELETE) == ACLCHECK_OK ||
		   pg_attribute_aclcheck_all(relid, GetUserId(), rights, ACLMASK_ANY) == ACLCHECK_OK;
}

/* The counts tell of rows, so they are for whoever wrote those, or may read them all. */
static bool
is_visible(const RelataReceipt *receipt)
{
	Oid role = get_role_oid(text_to_cstring(receipt->role), true);
	bool own = superuser() || (OidIsValid(role) && has_privs_of_role(GetUserId(), role));
	const RelataStoredTable *table = relata_stored_table(receipt->table_id, GetActiveSnapshot());
	Oid relid;

	if (table == NULL || (own && !OidIsValid(table->relid)))
		return own;
	relid = OidIsValid(table->relid) ? table->relid : table->history;
	if (!relata_may_use_schema_of(relid, GetUserId()))
		return false;
	if (own && has_some_right(relid))
		return true;
	return pg_class_aclcheck(relid, GetUserId(), ACL_SELECT) == ACLCHECK_OK && check_enable_rls(relid, InvalidOid, true) != RLS_ENABLED;
}

/* To answer "no receipt" would invite the caller to do the work again. */
void
relata_receipt_require_visible(const RelataReceipt *receipt)
{
	if (receipt->table_id == 0)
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
	{
		int low = 0;
		int high = sorted->count;

		while (low < high)
		{
			int middle = low + (high - low) / 2;

			if (sorted->ranges[middle].last < some->ranges[i].first)
				low = middle + 1;
			else
				high = middle;
		}
		if (low < sorted->count && sorted->ranges[low].first <= some->ranges[i].last)
			return true;
	}
	return false;
}

/* A statement may name a row that it did not change, and then its commit does not say which. */
static bool
may_name(const RelataReceipt *receipt, const RelataIdSet *rows, Snapshot snapshot)
{
	RelataCommitScan *scan;
	RelataCommit commit;
	bool found = false;

	if (rows == NULL || receipt->stamp == RELATA_PROVISIONAL || receipt->changed == 0 || receipt->changed < receipt->matched)
		return true;
	scan = relata_commit_scan_one(receipt->stamp, snapshot);
	while (!found && relata_commit_scan_next(scan, ForwardScanDirection, &commit))
	{
		ListCell *cell;

		foreach(cell, relata_changes_decode(commit.changes))
		{
			const RelataChanges *changes = lfirst(cell);

			found |= changes->table_id == receipt->table_id && sets_overlap(&changes->rows, rows);
		}
	}
	relata_commit_scan_end(scan);
	return found;
}

/* With a digest, a guess at a statement's values could be checked. */
void
relata_receipts_erase(uint64 table_id, const RelataIdSet *rows)
{
	Relation log = relata_extension_open("receipt_log", RowExclusiveLock);
	MemoryContext scratch = AllocSetContextCreate(CurrentMemoryContext, "relata receipt", ALLOCSET_DEFAULT_SIZES);
	Snapshot snapshot = RegisterSnapshot(GetLatestSnapshot());
	ScanKeyData key;
	SysScanDesc scan;
	HeapTuple tuple;

	ScanKeyInit(&key, RECEIPT_TABLE_ID + 1, BTEqualStrategyNumber, F_INT8EQ, UInt64GetDatum(table_id));
	scan = systable_beginscan(log, InvalidOid, false, snapshot, 1, &key);
	while ((tuple = systable_getnext(scan)) != NULL)
	{
		MemoryContext caller = MemoryContextSwitchTo(scratch);
		RelataReceipt *receipt = from_tuple(log, tuple);

		CHECK_FOR_INTERRUPTS();
		if (receipt->digest != NULL && may_name(receipt, rows, snapshot))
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
}
