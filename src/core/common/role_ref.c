/*-------------------------------------------------------------------------
 * role_ref.c
 *		The roles that exhibits, jobs and relata's other things belong to.
 *
 * A value of type relata.role_ref is a role's OID, so it follows a rename and survives
 * pg_upgrade.  Its text and binary forms are the role's present name, so a dump or a mirror
 * finds the role again in another cluster.  InvalidOid, whose name is empty, is nobody: a role
 * that has been dropped, or that a restore did not find.  Only superusers own what is nobody's.
 *
 * Every column of this type in the extension's tables is found through the catalog:
 *
 * - DROP OWNED and DROP ROLE make it nobody, so that no later role gets the thing along with
 *   the OID.  What is then of no use, such as a job, is removed by the feature that keeps it.
 * - REASSIGN OWNED hands it on, unless the column is called "author".  That is for the role
 *   that wrote some SQL, which must not come to run with the privileges of an heir.
 *
 * Both can make two values equal, so no unique index may include such a column.
 *
 * Any role may run DROP OWNED on itself, and then leave its transaction open.  Its row locks
 * would hold up an erasure.  So unless the user is a superuser, the rows change at commit.
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/genam.h"
#include "access/htup_details.h"
#include "access/table.h"
#include "access/xact.h"
#include "catalog/dependency.h"
#include "catalog/pg_authid.h"
#include "catalog/pg_class.h"
#include "catalog/pg_depend.h"
#include "catalog/pg_type.h"
#include "miscadmin.h"
#include "utils/acl.h"
#include "utils/builtins.h"
#include "utils/fmgroids.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"
#include "utils/snapmgr.h"
#include "utils/syscache.h"

#include "compat.h"
#include "core/base/scan.h"
#include "core/base/support.h"
#include "core/catalog/extension.h"
#include "core/common/own_sql.h"
#include "core/common/owner_sql.h"
#include "core/common/role_ref.h"

#define AUTHOR_COLUMN "author"

typedef struct Handover
{
	Oid role;
	Oid heir;		   /* InvalidOid for nobody */
	TransactionId xid; /* of the subtransaction that asked, which may have been rolled back */
} Handover;

/* Those that wait for the commit, in TopTransactionContext. */
static List *handovers = NIL;

static char *
name_of(Oid role)
{
	char *name = GetUserNameFromId(role, true);

	return name != NULL ? name : pstrdup("");
}

PG_FUNCTION_INFO_V1(relata_role_ref_in);
/* SQL function relata_internal.role_ref_in(): input of a type. */
Datum
relata_role_ref_in(PG_FUNCTION_ARGS)
{
	PG_RETURN_OID(get_role_oid(PG_GETARG_CSTRING(0), true));
}

PG_FUNCTION_INFO_V1(relata_role_ref_out);
/* SQL function relata_internal.role_ref_out(): output of a type. */
Datum
relata_role_ref_out(PG_FUNCTION_ARGS)
{
	PG_RETURN_CSTRING(name_of(PG_GETARG_OID(0)));
}

PG_FUNCTION_INFO_V1(relata_role_ref_recv);
/* SQL function relata_internal.role_ref_recv(): binary input of a type. */
Datum
relata_role_ref_recv(PG_FUNCTION_ARGS)
{
	PG_RETURN_OID(get_role_oid(TextDatumGetCString(textrecv(fcinfo)), true));
}

PG_FUNCTION_INFO_V1(relata_role_ref_send);
/* SQL function relata_internal.role_ref_send(): binary output of a type. */
Datum
relata_role_ref_send(PG_FUNCTION_ARGS)
{
	return DirectFunctionCall1(textsend, CStringGetTextDatum(name_of(PG_GETARG_OID(0))));
}

/*
 * The value to store for a role that is about to own something.  The role cannot be dropped
 * until this transaction ends, so DROP ROLE does not miss the new row.
 */
Datum
relata_role_ref(Oid role)
{
	/* Until the extension is updated, the column that would get this holds text. */
	(void) relata_extension_function("role_ref_in", 1, (const Oid[]){CSTRINGOID});
	shdepLockAndCheckObject(AuthIdRelationId, role);
	return ObjectIdGetDatum(role);
}

/* Has the current user an owner's privileges?  In SQL, this is pg_has_role(owner, 'USAGE'). */
bool
relata_user_owns(Oid owner)
{
	return has_privs_of_role(GetUserId(), owner);
}

/*
 * Do the current user's calls take in what this role has offered to all, such as a set of edges?
 * They do for the roles that run the database, and where one role is a member of the other.  That
 * a superuser may act as any role does not count: anyone could put something in a superuser's way.
 */
bool
relata_user_relies_on(Oid role)
{
	if (!OidIsValid(role))
		return false;
	return has_privs_of_role(role, ROLE_PG_DATABASE_OWNER) ||
		   is_member_of_role(role, GetUserId()) ||
		   (relata_user_owns(role) && is_member_of_role_nosuper(GetUserId(), role));
}

/* The ObjectAddresses of the columns of type relata.role_ref in the extension's tables. */
static List *
role_columns(void)
{
	Oid schema = relata_extension()->schema;
	Oid type = GetSysCacheOid2(TYPENAMENSP, Anum_pg_type_oid, CStringGetDatum("role_ref"),
							   ObjectIdGetDatum(schema));
	List *columns = NIL;

	foreach_ptr(FormData_pg_depend, user, relata_scan_dependents(TypeRelationId, type))
	{
		ObjectAddress *column;

		if (user->classid != RelationRelationId || user->objsubid <= 0 ||
			get_rel_namespace(user->objid) != schema ||
			get_rel_relkind(user->objid) != RELKIND_RELATION)
			continue;
		column = palloc_object(ObjectAddress);
		ObjectAddressSubSet(*column, RelationRelationId, user->objid, user->objsubid);
		columns = lappend(columns, column);
	}
	return columns;
}

/* Put "heir" in the place of each role that meets a condition, such as "= 16384". */
static void
replace_roles(const char *condition, Oid heir)
{
	foreach_ptr(const ObjectAddress, column, role_columns())
	{
		const char *name = get_attname(column->objectId, column->objectSubId, false);

		if (OidIsValid(heir) && strcmp(name, AUTHOR_COLUMN) == 0)
			continue;
		relata_owner_query(column->objectId, "UPDATE %s SET %s = %u::oid WHERE %s::oid %s",
						   quote_qualified_identifier(RELATA_SCHEMA,
													  get_rel_name(column->objectId)),
						   quote_identifier(name), heir, quote_identifier(name), condition);
	}
}

static void
apply_handovers(void)
{
	PushActiveSnapshot(GetTransactionSnapshot());
	foreach_ptr(const Handover, handover, handovers)
		if (TransactionIdIsCurrentTransactionId(handover->xid) && relata_extension() != NULL)
			replace_roles(psprintf("= %u::oid", handover->role), handover->heir);
	PopActiveSnapshot();
}

/* Make the handovers that waited for the commit.  This can wait for a row. */
void
relata_role_refs_on_transaction(XactEvent event)
{
	if (handovers != NIL && (event == XACT_EVENT_PRE_COMMIT || event == XACT_EVENT_PRE_PREPARE))
		apply_handovers();
	handovers = NIL;
}

static void
hand_over(Oid role, Oid heir)
{
	Handover handover = {role, heir, GetCurrentTransactionId()};
	MemoryContext caller;

	if (superuser() && handovers == NIL)
	{
		replace_roles(psprintf("= %u::oid", role), heir);
		return;
	}

	caller = MemoryContextSwitchTo(TopTransactionContext);
	handovers = lappend(handovers, relata_copy(handover));
	MemoryContextSwitchTo(caller);
}

/* Give a role's things in this database to another.  The caller has checked the privilege to. */
void
relata_role_refs_reassign(Oid role, Oid heir)
{
	hand_over(role, DatumGetObjectId(relata_role_ref(heir)));
}

/* Make a role's things in this database nobody's.  The caller has checked the privilege to. */
void
relata_role_refs_clear(Oid role)
{
	hand_over(role, InvalidOid);
}

/* The same for all roles that no longer exist. */
void
relata_role_refs_clear_dropped(void)
{
	replace_roles("NOT IN (SELECT oid FROM pg_roles UNION ALL SELECT 0)", InvalidOid);
}

/* Has one of the extension's tables a column of roles? */
bool
relata_has_role_refs(Oid relid)
{
	foreach_ptr(const ObjectAddress, column, role_columns())
		if (column->objectId == relid)
			return true;
	return false;
}

/*
 * The current user has loaded every row of one of the extension's tables.  What those give to roles
 * whose privileges the user lacks becomes the user's, and an author among them becomes nobody.
 */
void
relata_role_refs_take_over(Oid relid)
{
	SPI_connect();
	foreach_ptr(const ObjectAddress, column, role_columns())
	{
		const char *name = get_attname(column->objectId, (AttrNumber) column->objectSubId, false);

		if (column->objectId == relid)
			relata_bookkeep(
				psprintf("UPDATE relata.%1$s SET %2$s = $2 WHERE %2$s::oid <> 0"
						 " AND NOT pg_has_role($1, %2$s::oid, 'USAGE')",
						 quote_identifier(get_rel_name(relid)), quote_identifier(name)),
				ARG_OID(GetUserId()),
				ARG_OID(strcmp(name, AUTHOR_COLUMN) == 0 ? InvalidOid : GetUserId()));
	}
	SPI_finish();
}
