/*-------------------------------------------------------------------------
 * mirror.c
 *		Tables and databases that a subscription keeps equal to a publisher's.
 *
 * A mirror is a restored table that stays in its loading state, because a
 * subscription fills its history.  Nothing else marks it, so dropping the
 * subscription makes it a table like any other that has just been restored.
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/genam.h"
#include "access/htup_details.h"
#include "access/table.h"
#include "catalog/pg_subscription_rel.h"
#include "replication/logicalworker.h"
#include "utils/memutils.h"
#include "utils/syscache.h"

#include "core/base/scan.h"
#include "core/catalog/extension.h"
#include "core/catalog/invalidation.h"
#include "core/catalog/mirror.h"

/* The relations of this database that any subscription fills. */
static List *subscribed = NIL;
static uint64 known_at = 0;

static List *
subscribed_relations(void)
{
	uint64 began = relata_invalidation_count();
	List *found = NIL;
	MemoryContext caller;

	if (!relata_syscache_changed(SUBSCRIPTIONRELMAP, known_at))
		return subscribed;
	foreach_catalog_tuple(scan, SubscriptionRelRelationId, InvalidOid, NULL, 0, NULL)
		found = lappend_oid(found, ((Form_pg_subscription_rel) scan->form)->srrelid);

	caller = MemoryContextSwitchTo(CacheMemoryContext);
	list_free(subscribed);
	subscribed = NIL;
	subscribed = list_copy(found);
	known_at = relata_invalidation_known_at(began);
	MemoryContextSwitchTo(caller);
	list_free(found);
	return subscribed;
}

/* Is the commit log a publisher's?  Then no stamp can be taken here. */
bool
relata_database_is_mirror(void)
{
	Oid log;

	if (subscribed_relations() == NIL)
		return false;
	log = relata_extension_relid("commit_log");
	return list_member_oid(subscribed_relations(), log);
}

/*
 * Is this table, partition or history relation kept equal to a publisher's by a
 * subscription?
 */
bool
relata_is_mirror(const RelataTable *table)
{
	return table->loading && list_member_oid(subscribed_relations(), table->history);
}

/* Is this process the one that repeats the publisher's writes, stamps and all? */
bool
relata_mirror_is_applying(const RelataTable *table)
{
	return IsLogicalWorker() && relata_is_mirror(table);
}

/* Raise the error "cannot <action> in a mirror". */
void
relata_mirror_refuse(const char *action)
{
	ereport(ERROR,
			(errcode(ERRCODE_READ_ONLY_SQL_TRANSACTION),
			 errmsg("cannot %s in a mirror", action),
			 errdetail("A subscription keeps its history equal to the publisher's."),
			 errhint("Do this on the publisher, or drop the subscription first.")));
}
