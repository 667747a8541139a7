/*-------------------------------------------------------------------------
 * packing.c
 *		Move the loose rows of the commit log into packs.
 *
 * A transaction inserts packs and deletes their rows, and moves only whole commits, the oldest
 * first.  So any snapshot finds each commit in one place.  It takes no stamp, as the log says
 * afterwards just what it said before.
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/detoast.h"
#include "fmgr.h"
#include "storage/lmgr.h"
#include "utils/memutils.h"
#include "utils/snapmgr.h"

#include "compat.h"
#include "core/catalog/extension.h"
#include "core/clock/pack_table.h"
#include "core/clock/packing.h"

/* Of the strings in a pack.  A larger row has a pack to itself, and so slows no other's lookup. */
#define PACK_BYTES 65536

/* A call ends with the commit that fills this many packs. */
#define PACKS_PER_CALL 64

typedef struct Packer
{
	MemoryContext context; /* is current, and has the rows' strings */
	int packs;
	Size bytes;
	int count;
	RelataCommit rows[RELATA_PACK_ROWS];
} Packer;

static void
flush(Packer *packer)
{
	if (packer->count == 0)
		return;
	relata_pack_store(packer->rows, packer->count, NULL);
	MemoryContextReset(packer->context);
	packer->packs++;
	packer->bytes = packer->count = 0;
}

static Size
size_of(Datum string)
{
	return string != (Datum) 0 ? toast_raw_datum_size(string) : 0;
}

static void
add_row(Packer *packer, const RelataCommit *commit)
{
	Size bytes = size_of(commit->changes) + size_of(commit->provenance);
	RelataCommit *row;

	if (packer->bytes + bytes > PACK_BYTES)
		flush(packer);
	row = &packer->rows[packer->count++];
	*row = *commit;
	row->changes = PointerGetDatum(DatumGetByteaPCopy(commit->changes));
	if (commit->provenance != (Datum) 0)
		row->provenance = PointerGetDatum(DatumGetByteaPCopy(commit->provenance));
	packer->bytes += bytes;
	if (packer->count == RELATA_PACK_ROWS)
		flush(packer);
}

/* Begin a scan of the loose rows before a time, in a new snapshot that the caller unregisters. */
static RelataCommitScan *
scan_loose(TimestampTz before, Snapshot *snapshot)
{
	RelataCommitScan *scan;

	*snapshot = RegisterSnapshot(GetLatestSnapshot());
	scan = relata_commit_scan_seen(DT_NOBEGIN, *snapshot);
	relata_commit_scan_seek(
		scan, relata_commit_pack_end(DT_NOBEGIN, BackwardScanDirection, *snapshot), before - 1);
	return scan;
}

/* Is any commit before this time not packed? */
bool
relata_has_loose_commits(TimestampTz before)
{
	Snapshot snapshot;
	RelataCommitScan *scan = scan_loose(before, &snapshot);
	RelataCommit commit;
	bool found = relata_commit_scan_next(scan, ForwardScanDirection, &commit);

	relata_commit_scan_end(scan);
	UnregisterSnapshot(snapshot);
	return found;
}

/*
 * Pack the oldest loose commits before the one with the stamp "kept", which must be stable, and add
 * their number to *commits.  One call does a bounded amount of work, and returns whether it left
 * any.  The caller holds relata_commit_log_lock().
 */
bool
relata_pack_loose_commits(TimestampTz kept, int64 *commits)
{
	Packer *packer = palloc0_object(Packer);
	MemoryContext caller = CurrentMemoryContext;
	RelataCommitScan *scan;
	RelataCommit commit;
	Snapshot snapshot;
	bool more;

	LockRelationOid(relata_extension_relid("commit_log"), RowExclusiveLock);
	scan = scan_loose(kept, &snapshot);
	packer->context = AllocSetContextCreate(caller, "relata pack", ALLOCSET_DEFAULT_SIZES);
	while ((more = relata_commit_scan_next(scan, ForwardScanDirection, &commit)) &&
		   (commit.part != 0 || packer->packs < PACKS_PER_CALL))
	{
		MemoryContextSwitchTo(packer->context);
		add_row(packer, &commit);
		MemoryContextSwitchTo(caller);
		relata_commit_scan_delete(scan);
		*commits += commit.part == 0;
	}
	flush(packer);
	MemoryContextDelete(packer->context);
	pfree(packer);
	relata_commit_scan_end(scan);
	UnregisterSnapshot(snapshot);
	return more;
}
