/*-------------------------------------------------------------------------
 * loading.c
 *		The loading state, in which a restore may write system columns.
 *
 * A relation is loading while relata.loading, which is never dumped, has a row
 * for it.  The row is added when a dump recreates the relation, and removed by
 * the table's first ordinary write.
 *
 * A row for the commit log, which CREATE EXTENSION adds, says that the database
 * is new: all the history that it has, if any, its owner has restored.
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/genam.h"
#include "access/heapam.h"
#include "access/table.h"
#include "access/xact.h"
#include "catalog/pg_authid.h"
#include "miscadmin.h"
#include "utils/acl.h"
#include "utils/fmgroids.h"
#include "utils/guc.h"
#include "utils/inval.h"
#include "utils/rls.h"
#include "utils/snapmgr.h"

#include "core/base/scan.h"
#include "core/catalog/extension.h"
#include "core/catalog/loading.h"

static bool
find_mark(Oid relid, bool remove)
{
	Relation marks = relata_extension_open("loading", remove ? RowExclusiveLock : AccessShareLock);
	ScanKeyData key;
	SysScanDesc scan;
	HeapTuple tuple;
	TM_FailureData failure;

	key = KEY_OID(1, relid);
	scan = systable_beginscan(marks, relata_extension_relid("loading_pkey"), true, SnapshotSelf, 1,
							  &key);
	tuple = systable_getnext(scan);

	/* Two first writers must not wait for each other; one removal is enough. */
	if (tuple != NULL && remove &&
		heap_delete(marks, &tuple->t_self, GetCurrentCommandId(true), InvalidSnapshot, false,
					&failure, false) != TM_Ok)
		tuple = NULL;
	systable_endscan(scan);
	table_close(marks, remove ? NoLock : AccessShareLock);
	return tuple != NULL;
}

/*
 * Put a relation in the loading state, unless it is there already.  The change
 * is visible to the rest of this command.
 */
void
relata_loading_begin(Oid relid)
{
	Datum value = ObjectIdGetDatum(relid);
	bool isnull = false;

	if (relata_loading_active(relid))
		return;
	relata_extension_insert("loading", &value, &isnull);
	CacheInvalidateRelcacheByRelid(relid);
	CommandCounterIncrement();
}

/* Is the relation in the loading state?  Always false during logical decoding. */
bool
relata_loading_active(Oid relid)
{
	/* Logical decoding can read only catalogs as they were, and has no use for the answer. */
	return !HistoricSnapshotActive() && find_mark(relid, false);
}

/* Note that the database is no longer new, so that its owner can restore no more. */
void
relata_loading_close_database(void)
{
	find_mark(relata_extension_relid("commit_log"), true);
}

/* Is this the database's owner, who is no superuser, running a dump's script while it is new? */
bool
relata_owner_may_restore(void)
{
	return relata_session_has_dump_settings() && !superuser() && relata_extension() != NULL &&
		   has_privs_of_role(GetUserId(), ROLE_PG_DATABASE_OWNER) &&
		   relata_loading_active(relata_extension_relid("commit_log"));
}

/* May the current user restore what only relata could otherwise make? */
bool
relata_may_restore(void)
{
	return superuser() || relata_owner_may_restore();
}

/* End a relation's loading state.  Returns true only in the one transaction that ends it. */
bool
relata_loading_end(Oid relid)
{
	if (!find_mark(relid, true))
		return false;
	relata_loading_close_database();
	CacheInvalidateRelcacheByRelid(relid);
	return true;
}

/*
 * Does the session have the settings that pg_dump's scripts begin with?  Any script may make
 * them, and that of a plain database does.  So they never show that a restore is under way, and
 * nothing that is stored, kept or refused may rest on them alone.
 */
bool
relata_session_has_dump_settings(void)
{
	return !check_function_bodies && !row_security;
}
