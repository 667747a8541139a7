/*-------------------------------------------------------------------------
 * origin.c
 *		The name under which this copy of a ledger is signed.
 *
 * No key may sign two histories under one origin.  But a ledger forks whenever it is copied: from a
 * template, by a restore, by a promotion, or with its files.  Whatever a database stores is copied
 * with it.  So an origin has a second part, the branch, made of what a copy does not inherit.
 *
 * A standby has its primary's history, and signs in its name until it is promoted.
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include <sys/stat.h>

#include "access/xlog.h"
#include "access/xlogrecovery.h"
#include "miscadmin.h"
#include "storage/fd.h"
#include "utils/builtins.h"

#include "core/catalog/extension.h"
#include "feature/ledger/origin.h"
#include "lib/merkle/checkpoint.h"

#define LEDGER_BYTES 16
#define BRANCH_BYTES 8

/* A primary leaves its directory's mark here, so that base backups bring it to its standbys. */
#define MARK_FILE "relata_origin"
#define MARK_SIZE 64

/* Tells this data directory from its copies, and from a backup that is restored in its place. */
static char own_mark[MARK_SIZE];

/*
 * Write our mark to a file, for standbys to inherit.  A failure is only logged:
 * standbys then sign under a branch of their own, which does no harm.
 */
static void
publish_mark(void)
{
	FILE *file = AllocateFile(MARK_FILE, "w");
	bool written = file != NULL && fputs(own_mark, file) >= 0;

	if ((file != NULL && FreeFile(file) != 0) || !written)
		ereport(LOG,
				(errcode_for_file_access(),
				 errmsg("could not write file \"%s\": %m", MARK_FILE)));
}

/*
 * Compute the mark that tells this copy of the data directory from any other,
 * as the server starts.  It is the inode and ctime of PG_VERSION: the server
 * never writes to that file, and no copy can keep a file's ctime.
 */
void
relata_origin_start(bool in_recovery)
{
	struct stat status;

	if (stat("PG_VERSION", &status) != 0)
		ereport(FATAL,
				(errcode_for_file_access(),
				 errmsg("could not stat file \"%s\": %m", "PG_VERSION")));
	snprintf(own_mark, sizeof(own_mark), "%llu %lld\n", (unsigned long long) status.st_ino,
			 (long long) status.st_ctime);
	if (!in_recovery && !IsUnderPostmaster)
		publish_mark();
}

static const char *
primary_mark(void)
{
	FILE *file = AllocateFile(MARK_FILE, "r");
	const char *mark = NULL;

	if (file != NULL)
	{
		mark = fgets(palloc(MARK_SIZE), MARK_SIZE, file);
		FreeFile(file);
	}
	return mark != NULL ? mark : own_mark;
}

/*
 * Hash the facts that tell this copy of the ledger from others.  The OID of the
 * ledger's table is among them, since it is new in a database that was emptied
 * and restored into.
 */
static MerkleHash
branch(void)
{
	bool standby = RecoveryInProgress();
	TimeLineID timeline;
	char *facts;

	if (standby)
		GetXLogReplayRecPtr(&timeline);
	else
		timeline = GetWALInsertionTimeLine();
	facts = psprintf(UINT64_FORMAT " %u %u %u %s", GetSystemIdentifier(), timeline, MyDatabaseId,
					 relata_extension_relid("ledger"), standby ? primary_mark() : own_mark);
	return merkle_leaf_hash(facts, strlen(facts));
}

/* The first line of a checkpoint.  A ledger is named after its first leaf, which a dump keeps. */
char *
relata_origin(RelataLedger *ledger)
{
	char name[2 * LEDGER_BYTES + 1] = "";
	char branch_name[2 * BRANCH_BYTES + 1] = "";
	MerkleHash hash = branch();

	if (ledger->tree.size == 0)
		return pstrdup(MERKLE_ORIGIN_PREFIX "empty");
	hex_encode((const char *) relata_ledger_leaf(ledger, 0)->hash.bytes, LEDGER_BYTES, name);
	hex_encode((const char *) hash.bytes, BRANCH_BYTES, branch_name);
	return psprintf(MERKLE_ORIGIN_PREFIX "%s/%s", name, branch_name);
}
