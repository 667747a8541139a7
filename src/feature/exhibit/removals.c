/*-------------------------------------------------------------------------
 * removals.c
 *		Keep a link that is being added from slipping past a removal.
 *
 * An erasure must come before the link's result, or else see the link.  A role that may keep
 * a table's versions has removals wait for its transaction.  A mere reader must not be able
 * to: it holds no lock until it commits, and fails then if a removal has come between.
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "miscadmin.h"
#include "storage/lock.h"
#include "utils/memutils.h"
#include "utils/snapmgr.h"

#include "compat.h"
#include "core/catalog/extension.h"
#include "core/clock/at_stamp.h"
#include "core/store/holds.h"
#include "feature/exhibit/events.h"
#include "feature/exhibit/owner.h"
#include "feature/exhibit/removals.h"
#include "feature/exhibit/terms.h"

typedef struct Reading
{
	uint64 table_id;
	TimestampTz since;
} Reading;

static LOCKTAG
lock_of(uint64 table_id)
{
	LOCKTAG tag;

	SET_LOCKTAG_OBJECT(tag, MyDatabaseId, relata_extension_relid("pinned_times"), (uint32) table_id,
					   (uint16) (table_id >> 32));
	return tag;
}

/*
 * Wait for the removals that are under way in some RelataBoundTables, before the current user
 * reads them for an exhibit of "owner".  Returns whether they may keep the versions of them all.
 */
bool
relata_link_await_removals(const List *tables, Oid owner)
{
	bool keeps_all = true;

	foreach_ptr(const RelataBoundTable, item, tables)
	{
		uint64 id = item->id;
		const RelataStoredTable *table = relata_stored_table(id, GetActiveSnapshot());
		LOCKTAG tag = lock_of(id);

		if (relata_may_keep_versions(table, GetUserId()) || relata_may_keep_versions(table, owner))
			relata_lock_out_removals(id);
		else
		{
			keeps_all = false;
			(void) LockAcquire(&tag, RowExclusiveLock, false, false);
			LockRelease(&tag, RowExclusiveLock, false);
		}
	}
	return keeps_all;
}

/*
 * At-stamp callback: fail if a removal from the table is under way, or has
 * committed since the link read it.  With its stamp in hand, the transaction
 * must not wait.
 */
static void
require_no_removal(TimestampTz stamp, void *argument)
{
	const Reading *reading = argument;
	LOCKTAG tag = lock_of(reading->table_id);

	if (LockAcquire(&tag, RowExclusiveLock, false, true) == LOCKACQUIRE_NOT_AVAIL ||
		relata_exhibit_erased_since(reading->since, reading->table_id))
		ereport(ERROR,
				(errcode(ERRCODE_T_R_SERIALIZATION_FAILURE),
				 errmsg("could not add to an exhibit, due to a concurrent erasure"),
				 errhint("The transaction might succeed if retried.")));
}

/* Fail at commit if rows are erased, before then, from the RelataBoundTables that a link read. */
void
relata_link_check_at_commit(const RelataLink *link, const List *tables)
{
	foreach_ptr(const RelataBoundTable, table, tables)
	{
		Reading *reading = MemoryContextAlloc(TopTransactionContext, sizeof(Reading));

		*reading = (Reading){table->id, link->stable_time};
		relata_at_stamp(require_no_removal, reading);
	}
}

/* For a remover: until its transaction ends, no reader commits a link that read the table. */
void
relata_links_lock_out(uint64 table_id)
{
	LOCKTAG tag = lock_of(table_id);

	(void) LockAcquire(&tag, ShareLock, false, false);
}
