/*-------------------------------------------------------------------------
 * owner.c
 *		Whose an exhibit is, and what that role's links may keep.
 *
 * An exhibit belongs to the role that added its first link.  Anyone who may read a table can
 * seal a query on it, so a link by itself gives no power over the table.
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "catalog/pg_authid.h"
#include "catalog/pg_class.h"
#include "catalog/pg_proc.h"
#include "miscadmin.h"
#include "storage/lock.h"
#include "utils/acl.h"
#include "utils/builtins.h"
#include "utils/snapmgr.h"

#include "compat.h"
#include "core/catalog/extension.h"
#include "core/catalog/privileges.h"
#include "core/common/role_ref.h"
#include "core/store/holds.h"
#include "feature/exhibit/owner.h"
#include "feature/exhibit/terms.h"

/* Refuse unless the current user may add to the exhibit.  Returns its owner, or owner to be. */
Oid
relata_exhibit_require_owner(const char *exhibit)
{
	const RelataLink *first = relata_link_fetch(exhibit, 1, NULL);

	if (first != NULL && !relata_user_owns(first->owner))
		ereport(ERROR,
				(errcode(ERRCODE_INSUFFICIENT_PRIVILEGE),
				 errmsg("must be owner of exhibit \"%s\"", exhibit),
				 errhint("Act as the role that added its first link, or choose another name.")));
	return first != NULL ? first->owner : GetUserId();
}

/*
 * Like relata_exhibit_require_owner(), but first lock the exhibit, so that
 * nobody else adds a link until the transaction ends.  The lock's tag is a
 * strong hash, so that a stranger cannot readily find another name that shares
 * it.
 */
Oid
relata_exhibit_lock_to_extend(const char *exhibit)
{
	MerkleHash hash = merkle_sha256(exhibit, strlen(exhibit));
	uint32 words[2];
	LOCKTAG tag;

	memcpy(words, hash.bytes, sizeof(words));
	SET_LOCKTAG_OBJECT(tag, MyDatabaseId, relata_extension_relid("exhibit_links"), words[0],
					   (uint16) words[1]);
	(void) LockAcquire(&tag, ExclusiveLock, false, false);
	return relata_exhibit_require_owner(exhibit);
}

static bool
reads_all_its_tables(const RelataLink *link)
{
	List *tables = link->terms != NULL ? relata_terms_decode(link->terms)->tables : NIL;

	foreach_ptr(const RelataBoundTable, item, tables)
	{
		const RelataStoredTable *table =
			relata_stored_table(item->id, GetActiveSnapshot());

		if (table == NULL || !relata_may_read_whole(relata_stored_table_relid(table), GetUserId()))
			return false;
	}
	return tables != NIL;
}

/* May the current user know of the link, and read its query and purpose? */
bool
relata_link_is_shown(const RelataLink *link)
{
	return relata_user_owns(link->owner) || relata_user_owns(link->author) ||
		   (relata_user_owns(ROLE_PG_DATABASE_OWNER) && reads_all_its_tables(link));
}

PG_FUNCTION_INFO_V1(relata_shows_link);
/*
 * SQL function relata_internal.shows_link(): may the view relata.exhibits show
 * this link to the current user?
 */
Datum
relata_shows_link(PG_FUNCTION_ARGS)
{
	const RelataLink *link = relata_link_fetch(text_to_cstring(PG_GETARG_TEXT_PP(0)),
											   PG_GETARG_INT32(1), GetActiveSnapshot());

	PG_RETURN_BOOL(link != NULL && relata_link_is_shown(link));
}

/* Could the role keep the table's versions anyway, as its owner or by a legal hold? */
bool
relata_may_keep_versions(const RelataStoredTable *table, Oid role)
{
	Oid hold = DatumGetObjectId(DirectFunctionCall1(regprocin, CStringGetDatum("relata.hold")));
	Oid relid = relata_stored_table_relid(table);

	if (!OidIsValid(role))
		return false;
	return object_ownercheck(RelationRelationId, relid, role) ||
		   (relata_may_read_whole(relid, role) &&
			object_aclcheck(ProcedureRelationId, hold, role, ACL_EXECUTE) == ACLCHECK_OK);
}

/*
 * Must retention leave the versions of a table that the link needs?  Today's privileges decide.  If
 * its roles are gone, as after a restore into another cluster, those when it was sealed do.
 */
bool
relata_link_keeps_versions(const RelataLink *link, const RelataStoredTable *table)
{
	if (!OidIsValid(link->author) && link->kept_versions)
		return true;
	return relata_may_keep_versions(table, link->owner) ||
		   relata_may_keep_versions(table, link->author);
}

/* As relata_pinned_times(), but only the RelataPins that retention must respect. */
List *
relata_pins_against_retention(const RelataStoredTable *table)
{
	List *pins = relata_pinned_times(table->id);
	ListCell *cell;

	foreach(cell, pins)
	{
		const RelataPin *pin = lfirst(cell);
		const RelataLink *link = relata_link_fetch(pin->exhibit, pin->seq, NULL);

		if (link != NULL && !relata_link_keeps_versions(link, table))
			pins = foreach_delete_current(pins, cell);
	}
	return pins;
}
