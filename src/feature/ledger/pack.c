/*-------------------------------------------------------------------------
 * pack.c
 *		Pack sealed commits: their rows of the commit log, and their leaves.
 *
 * Both go 256 commits at a time, and the last sealed commit is always left.  Only full blocks are
 * touched, which no sealer changes, so this needs no lock on the ledger.
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/xact.h"
#include "catalog/pg_authid.h"
#include "catalog/pg_publication.h"
#include "miscadmin.h"
#include "tcop/utility.h"
#include "utils/acl.h"
#include "utils/memutils.h"

#include "core/catalog/extension.h"
#include "core/clock/commit_log.h"
#include "core/clock/packing.h"
#include "feature/ledger/pack.h"

#define BLOCKS_PER_CALL (64 * RELATA_PACKED_BLOCKS)

/* What may be packed, once the ledger's leaves are stored. */
RelataPackable
relata_packable(RelataLedger *ledger)
{
	uint64 leaves = TYPEALIGN64(RELATA_PACKED_LEAVES, Max(ledger->tree.size, 1)) -
					RELATA_PACKED_LEAVES;

	return (RelataPackable){leaves,
							leaves > 0 ? relata_ledger_stamp(ledger, leaves) : DT_NOBEGIN};
}

/* A publication from release 1.0 would take commits from its mirror, and send it no packs. */
static bool
may_pack(void)
{
	Oid packs = relata_extension_relid("commit_packs");

	return OidIsValid(packs) &&
		   list_difference_oid(GetRelationPublications(relata_extension_relid("commit_log")),
							   GetRelationPublications(packs)) == NIL;
}

/* The first block before "end" that is not packed, or "end". */
static int64
first_loose_block(int64 end)
{
	int64 low = 0;
	int64 high = end / RELATA_PACKED_BLOCKS;

	/* It is mostly at the end, so the search begins there. */
	for (int64 next = high - 1; low < high; next = (low + high) / 2)
	{
		if (relata_blocks_are_packed(next * RELATA_PACKED_BLOCKS))
			low = next + 1;
		else
			high = next;
	}
	return low * RELATA_PACKED_BLOCKS;
}

/* Pack some blocks before "end".  Returns whether more can be packed. */
static bool
pack_blocks(int64 end)
{
	MemoryContext scratch =
		AllocSetContextCreate(CurrentMemoryContext, "relata ledger block", ALLOCSET_DEFAULT_SIZES);
	MemoryContext caller = MemoryContextSwitchTo(scratch);
	int64 next = first_loose_block(end);
	int64 stop = Min(end, next + BLOCKS_PER_CALL);

	for (; next < stop && relata_blocks_pack(next); next += RELATA_PACKED_BLOCKS)
		MemoryContextReset(scratch);
	MemoryContextSwitchTo(caller);
	MemoryContextDelete(scratch);
	return next == stop && stop < end;
}

/*
 * Pack the oldest of what may be packed, and add the number of commits to *commits.  The
 * transaction must be READ COMMITTED: an older snapshot would see the new packs, and in them
 * commits that it should not.
 */
RelataPackOutcome
relata_pack_sealed(RelataPackable packable, bool wait, int64 *commits)
{
	int64 end = (int64) (packable.leaves / RELATA_BLOCK_LEAVES);
	bool more;

	Assert(!IsolationUsesXactSnapshot());
	if (end == 0 || !may_pack() ||
		(!relata_has_loose_commits(packable.kept) && first_loose_block(end) == end))
		return RELATA_PACK_DONE;
	if (!relata_commit_log_lock(wait))
		return RELATA_PACK_BUSY;
	more = relata_pack_loose_commits(packable.kept, commits);
	more |= pack_blocks(end);
	CommandCounterIncrement();
	return more ? RELATA_PACK_MORE : RELATA_PACK_DONE;
}

PG_FUNCTION_INFO_V1(relata_pack_commits);
/* SQL function relata.pack_commits(): seal and pack commits now, and return how many. */
Datum
relata_pack_commits(PG_FUNCTION_ARGS)
{
	RelataPackable packable;
	int64 commits = 0;

	PreventCommandIfReadOnly("relata.pack_commits()");
	if (!has_privs_of_role(GetUserId(), ROLE_PG_DATABASE_OWNER))
		ereport(ERROR,
				(errcode(ERRCODE_INSUFFICIENT_PRIVILEGE),
				 errmsg("permission denied to pack commits"),
				 errhint("It is for superusers and the database's owner.")));
	if (IsolationUsesXactSnapshot())
		ereport(ERROR,
				(errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
				 errmsg("cannot pack commits at this isolation level"),
				 errhint("Use READ COMMITTED.")));
	relata_ledger_seal_all();

	/* The leaves may not have been stored, if another sealer is slow. */
	packable = relata_packable(relata_ledger_open());
	while (relata_pack_sealed(packable, true, &commits) == RELATA_PACK_MORE)
		CHECK_FOR_INTERRUPTS();
	PG_RETURN_INT64(commits);
}
