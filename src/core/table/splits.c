/*-------------------------------------------------------------------------
 * splits.c
 *		Tell a statement that the row it waited for has been split.
 *
 * At READ COMMITTED, a statement that finds its row changed goes on with the row's last version.
 * After a portion write that is one piece at most, and the others are not in its snapshot.  Every
 * kind of statement asks the access method for that version, so it is refused there, as one that
 * has moved to another partition is.
 *
 * Only a statement that began before the split committed can care, so splits are noted in shared
 * memory.  A slot there holds the latest transaction that was noted in it.  So no split is ever
 * missed, but an ordinary write can pass for one.  For that its transaction must have split some
 * other row, or be older than SLOTS others.
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/heapam.h"
#include "access/xlog.h"
#include "common/hashfn.h"
#include "miscadmin.h"
#include "port/atomics.h"
#include "storage/bufmgr.h"
#include "storage/ipc.h"
#include "storage/lwlock.h"
#include "storage/shmem.h"
#include "utils/rel.h"
#include "utils/snapmgr.h"

#include "core/table/splits.h"

#define SLOTS 16384

/* All are full transaction ids. */
typedef struct Splits
{
	pg_atomic_uint64 since; /* nothing is known of earlier ones, which were prepared */
	pg_atomic_uint64 by_transaction[SLOTS];
	pg_atomic_uint64 by_tuple[SLOTS];
} Splits;

bool relata_splits_expected = false;

static Splits *splits;

/* Ask for shared memory.  Called from the server's hook. */
void
relata_splits_request_memory(void)
{
	RequestAddinShmemSpace(sizeof(Splits));
}

/* Find the shared memory, and clear it if it is new.  Called from the server's hook. */
void
relata_splits_attach_memory(void)
{
	bool found;

	LWLockAcquire(AddinShmemInitLock, LW_EXCLUSIVE);
	splits = ShmemInitStruct("relata splits", sizeof(Splits), &found);
	if (!found)
	{
		pg_atomic_init_u64(&splits->since, 0);
		for (int i = 0; i < SLOTS; i++)
		{
			pg_atomic_init_u64(&splits->by_transaction[i], 0);
			pg_atomic_init_u64(&splits->by_tuple[i], 0);
		}
	}
	LWLockRelease(AddinShmemInitLock);
}

/* Note the first transaction id after recovery.  Call this as any statement starts. */
void
relata_splits_begin(void)
{
	uint64 unset = 0;

	if (pg_atomic_read_u64(&splits->since) == 0 && !RecoveryInProgress())
		pg_atomic_compare_exchange_u64(&splits->since, &unset, ReadNextFullTransactionId().value);
}

static uint64
widen(TransactionId recent)
{
	uint64 next = ReadNextFullTransactionId().value;

	return next - (uint32) ((uint32) next - recent);
}

static pg_atomic_uint64 *
slot_of_tuple(Relation rel, ItemPointer tid)
{
	uint32 hash = hash_combine(murmurhash32(RelationGetRelid(rel)),
							   hash_bytes((const unsigned char *) tid, sizeof(*tid)));

	return &splits->by_tuple[hash % SLOTS];
}

static void
advance(pg_atomic_uint64 *slot, uint64 transaction)
{
	uint64 seen = pg_atomic_read_u64(slot);

	while (seen < transaction && !pg_atomic_compare_exchange_u64(slot, &seen, transaction))
		;
}

/* Note that a tuple has left pieces.  "splitter" is the (sub)transaction that replaced it. */
void
relata_split_note(Relation rel, ItemPointer tid, TransactionId splitter)
{
	uint64 transaction = widen(splitter);

	advance(&splits->by_transaction[transaction % SLOTS], transaction);
	advance(slot_of_tuple(rel, tid), transaction);
}

static bool
is_noted(Relation rel, ItemPointer tid, TransactionId writer)
{
	uint64 transaction = widen(writer);

	return transaction < pg_atomic_read_u64(&splits->since) ||
		   (pg_atomic_read_u64(&splits->by_transaction[transaction % SLOTS]) >= transaction &&
			pg_atomic_read_u64(slot_of_tuple(rel, tid)) >= transaction);
}

/*
 * Was a row split on its way from the tuple at "tid" to that at "last", or to its deletion if
 * "last" is NULL?  The caller has found that those changes are committed, and has a snapshot that
 * sees the first tuple, which keeps the others from being pruned.
 */
bool
relata_was_split(Relation rel, ItemPointerData tid, ItemPointer last)
{
	while (last == NULL || !ItemPointerEquals(&tid, last))
	{
		HeapTupleData tuple = {.t_self = tid};
		TransactionId writer;
		Buffer buffer;

		CHECK_FOR_INTERRUPTS();
		if (!heap_fetch(rel, SnapshotAny, &tuple, &buffer, false))
			return false;
		LockBuffer(buffer, BUFFER_LOCK_SHARE);
		writer = HeapTupleHeaderGetUpdateXid(tuple.t_data);
		tid = tuple.t_data->t_ctid;
		UnlockReleaseBuffer(buffer);
		if (TransactionIdIsNormal(writer) && is_noted(rel, &tuple.t_self, writer))
			return true;
		if (ItemPointerIndicatesMovedPartitions(&tid) || ItemPointerEquals(&tid, &tuple.t_self))
			break;
	}
	return false;
}

/* Raise a serialization failure if a row was split.  The arguments are relata_was_split()'s. */
void
relata_refuse_split(Relation rel, ItemPointerData tid, ItemPointer last)
{
	if (!relata_splits_expected && relata_was_split(rel, tid, last))
		ereport(ERROR,
				(errcode(ERRCODE_T_R_SERIALIZATION_FAILURE),
				 errmsg("could not serialize access due to concurrent portion write"),
				 errdetail("A row of table \"%s\" was split after this statement began.",
						   RelationGetRelationName(rel)),
				 errhint("The transaction might succeed if retried.")));
}
