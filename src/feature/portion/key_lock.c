/*-------------------------------------------------------------------------
 * key_lock.c
 *		Make the writers of one timeline take turns.
 *
 * Row locks alone would keep portion writes correct.  But a key's rows split and
 * change under a writer who waits, so two writers could each hold a row that the
 * other needs; and a key that has no row yet has nothing to lock.  So a writer first
 * locks a hash of each key, in order, until its transaction ends.
 *
 * The lock table is small.  A statement with many keys takes one lock that stands for
 * all of the table's.  A transaction that has used up its share, or that would have to
 * wait for that one lock while holding others, goes on with row locks alone.  So does
 * one that the key's holder is waiting for, or may be about to.
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/xact.h"
#include "common/hashfn.h"
#include "miscadmin.h"
#include "storage/lock.h"
#include "utils/array.h"
#include "utils/fmgrprotos.h"
#include "utils/typcache.h"

#include "compat.h"
#include "core/catalog/tables.h"
#include "feature/portion/key_lock.h"

/* The last field of an advisory lock's tag.  SQL's functions use 1 and 2. */
#define LOCK_OF_TABLE 0x7201
#define LOCK_OF_KEY 0x7202
#define LOCK_OF_INSERT 0x7203

static TransactionId counted_transaction = InvalidTransactionId;
static int locks_taken;
static bool may_hold_rows; /* the transaction had an id before this set of locks */

/* Return the key whose values writers lock: the table's first timeline key, or NULL. */
const RelataKey *
relata_locking_key(Oid relid)
{
	foreach_ptr(RelataKey, key, relata_table_keys(relata_table(relid)))
		if (key->timeline)
			return key;
	return NULL;
}

/* Add a column of a row to the hash of its key, which starts as 0. */
uint32
relata_key_hash(uint32 hash, TupleTableSlot *slot, AttrNumber attnum)
{
	Form_pg_attribute attr = TupleDescAttr(slot->tts_tupleDescriptor, attnum - 1);
	TypeCacheEntry *type = lookup_type_cache(attr->atttypid, TYPECACHE_HASH_PROC_FINFO);
	bool isnull;
	Datum value = slot_getattr(slot, attnum, &isnull);

	if (isnull || !OidIsValid(type->hash_proc))
		return hash;
	return hash_combine(hash, DatumGetUInt32(FunctionCall1Coll(&type->hash_proc_finfo,
															   attr->attcollation, value)));
}

/*
 * Add the hash of a key, which is in "ncolumns" consecutive columns of a slot,
 * to a sorted set.  A set that grows too large turns into one that stands for
 * all keys.
 */
void
relata_key_set_add(RelataKeySet *set, TupleTableSlot *slot, AttrNumber first, int ncolumns)
{
	uint32 hash = 0;
	int place = 0;

	if (set->all)
		return;
	for (int attnum = first; attnum < first + ncolumns; attnum++)
		hash = relata_key_hash(hash, slot, (AttrNumber) attnum);
	while (place < set->count && set->hashes[place] < hash)
		place++;
	if (place < set->count && set->hashes[place] == hash)
		return;
	set->all = set->count == RELATA_MAX_KEY_LOCKS;
	if (set->all)
		return;
	memmove(&set->hashes[place + 1], &set->hashes[place], sizeof(uint32) * (set->count++ - place));
	set->hashes[place] = hash;
}

/* Is a holder of this lock waiting for us, directly or behind others? */
static bool
holder_waits_for_us(const LOCKTAG *tag)
{
	const LockData *all = GetLockStatusData();
	List *pids = NIL;

	for (int i = 0; i < all->nelements; i++)
		if (all->locks[i].holdMask != 0 && all->locks[i].pid != MyProcPid &&
			memcmp(&all->locks[i].locktag, tag, sizeof(*tag)) == 0)
			pids = list_append_unique_int(pids, all->locks[i].pid);
	for (int i = 0; i < list_length(pids); i++)
	{
		ArrayType *blockers =
			DatumGetArrayTypeP(DirectFunctionCall1(pg_blocking_pids,
												   Int32GetDatum(list_nth_int(pids, i))));

		for (int j = 0; j < ArrayGetNItems(ARR_NDIM(blockers), ARR_DIMS(blockers)); j++)
			pids = list_append_unique_int(pids, ((int32 *) ARR_DATA_PTR(blockers))[j]);
	}
	return list_member_int(pids, MyProcPid);
}

/*
 * Take one advisory lock.  If it is not free, wait if "may_wait" and that would
 * be no deadlock, or else go without.  Returns true if we waited.
 */
static bool
acquire(Oid root, uint32 hash, uint16 kind, LOCKMODE mode, bool may_wait)
{
	LOCKTAG tag;
	LockAcquireResult result;

	SET_LOCKTAG_ADVISORY(tag, MyDatabaseId, root, hash, kind);
	result = LockAcquire(&tag, mode, false, true);
	locks_taken += result == LOCKACQUIRE_OK;
	if (result != LOCKACQUIRE_NOT_AVAIL || !may_wait ||
		(may_hold_rows && holder_waits_for_us(&tag)))
		return false;
	LockAcquire(&tag, mode, false, false);
	locks_taken++;
	return true;
}

/*
 * Lock the keys of a set until the transaction ends, in order of hash.  "root"
 * is the table.  Unless "may_wait", a lock that is not free is skipped.
 * Returns true if it had to wait.
 */
bool
relata_key_set_lock(RelataKeySet *set, Oid root, bool may_wait)
{
	bool waited;

	if (set->count == 0 && !set->all)
		return false;
	may_hold_rows = TransactionIdIsValid(GetTopTransactionIdIfAny());
	if (counted_transaction != GetTopTransactionId())
	{
		counted_transaction = GetTopTransactionId();
		locks_taken = 0;
	}
	if (set->all)
		return acquire(root, 0, LOCK_OF_TABLE, ExclusiveLock, may_wait && locks_taken == 0);
	waited = acquire(root, 0, LOCK_OF_TABLE, RowExclusiveLock, may_wait);
	for (int i = 0; i < set->count && locks_taken < max_locks_per_xact; i++)
		waited |= acquire(root, set->hashes[i], LOCK_OF_KEY, ExclusiveLock, may_wait);
	return waited;
}

/* Take the lock that ON CONFLICT holds on a key, for as long as it takes to store one row. */
void
relata_key_lock_insert(Oid root, uint32 hash)
{
	LOCKTAG tag;

	SET_LOCKTAG_ADVISORY(tag, MyDatabaseId, root, hash, LOCK_OF_INSERT);
	LockAcquire(&tag, ExclusiveLock, false, false);
}

/* Release that lock. */
void
relata_key_unlock_insert(Oid root, uint32 hash)
{
	LOCKTAG tag;

	SET_LOCKTAG_ADVISORY(tag, MyDatabaseId, root, hash, LOCK_OF_INSERT);
	LockRelease(&tag, ExclusiveLock, false);
}
