/*-------------------------------------------------------------------------
 * plugin_handover.c
 *		Check that a slot is old enough to take over from the feed.
 *
 * PostgreSQL knows how far a slot has been read, but not where it began.  So a new slot gets a file
 * with the newest stamp that it may lack.  No table could hold that, as a slot can be made on a
 * standby or in a read-only transaction.  The file lies in the slot's directory, and goes with it.
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "storage/fd.h"
#include "utils/snapmgr.h"
#include "utils/timestamp.h"

#include "compat.h"
#include "core/catalog/extension.h"
#include "core/clock/commit_log.h"
#include "feature/feed/commits.h"
#include "feature/feed/plugin_handover.h"

#define START_FORMAT "relata slot v1 %lld\n"

static char *
start_path(const ReplicationSlot *slot)
{
	return psprintf("pg_replslot/%s/relata_start", NameStr(slot->data.name));
}

/* One that still seems to be running counts, since its commit may be in WAL already. */
static TimestampTz
newest_stamp(void)
{
	RelataCommitScan *scan = relata_commit_scan_begin(DT_NOBEGIN, NULL);
	RelataCommit commit;
	bool found = relata_commit_scan_next(scan, BackwardScanDirection, &commit);

	relata_commit_scan_end(scan);
	return found ? commit.clock.stamp : DT_NOBEGIN;
}

/* Record where a new slot begins.  Call it in a transaction, once the slot is consistent. */
void
relata_handover_note_start(const ReplicationSlot *slot)
{
	TimestampTz start = relata_extension() != NULL ? newest_stamp() : DT_NOBEGIN;
	const char *path = start_path(slot);
	const char *draft = psprintf("%s.tmp", path);
	FILE *file = AllocateFile(draft, PG_BINARY_W);

	if (file == NULL || fprintf(file, START_FORMAT, (long long) start) < 0 || FreeFile(file) != 0)
		ereport(ERROR,
				(errcode_for_file_access(), errmsg("could not write file \"%s\": %m", draft)));
	durable_rename(draft, path, ERROR);
}

static TimestampTz
read_start(const ReplicationSlot *slot)
{
	const char *path = start_path(slot);
	FILE *file = AllocateFile(path, PG_BINARY_R);
	long long start;

	if (file == NULL && errno != ENOENT)
		ereport(ERROR, (errcode_for_file_access(), errmsg("could not open file \"%s\": %m", path)));
	if (file == NULL || fscanf(file, START_FORMAT, &start) != 1)
		ereport(ERROR,
				(errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
				 errmsg("cannot tell where slot \"%s\" began", NameStr(slot->data.name)),
				 errdetail("The option \"after\" needs a slot that was created on this server, "
						   "by relata 1.1 or later."),
				 errhint("Create a new slot, and read the feed until it has caught up.")));
	FreeFile(file);
	return start;
}

/*
 * Raise an error if a position's tables have a commit that follows it and is older than the slot.
 * Call it in a transaction, before decoding begins.
 */
void
relata_handover_check(const ReplicationSlot *slot, const RelataCursor *after)
{
	TimestampTz start = read_start(slot);

	for (int i = 0; after->position < start && i < after->tables->count; i++)
	{
		TimestampTz next =
			relata_table_commit_after(after->tables->ids[i], after->position, SnapshotSelf);

		if (next <= start)
			ereport(ERROR,
					(errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
					 errmsg("slot \"%s\" was created too late for the option \"after\"",
							NameStr(slot->data.name)),
					 errdetail("The commit of %s follows that position, and is older than the "
							   "slot.",
							   timestamptz_to_str(next)),
					 errhint("Read the feed until it has caught up, and give that position.")));
	}
}
