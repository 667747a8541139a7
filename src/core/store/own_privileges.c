/*-------------------------------------------------------------------------
 * own_privileges.c
 *		Who may use relata's own relations by name.
 *
 * History, segments and the extension's tables hold copies of what users wrote.
 * A grant on one of them is not enough to read it, whether it is explicit or
 * comes with pg_read_all_data or with the database.  The role must also be able
 * to read all that the copies were made from.  Others get an error, never fewer
 * rows, so a dump is whole or fails.
 *
 * The rule goes by the schema that a table is in, so a new table needs nothing
 * to come under it.  The extension's views and functions act as its owner, and
 * choose by themselves what to show.
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/sysattr.h"
#include "catalog/dependency.h"
#include "catalog/index.h"
#include "miscadmin.h"
#include "replication/logicalworker.h"
#include "replication/walsender.h"
#include "utils/lsyscache.h"
#include "utils/snapmgr.h"
#include "utils/syscache.h"

#include "compat.h"
#include "core/catalog/extension.h"
#include "core/catalog/label.h"
#include "core/catalog/privileges.h"
#include "core/catalog/tables.h"
#include "core/common/own_scan.h"
#include "core/store/own_privileges.h"
#include "core/table/column_map.h"

#define WRITE_PRIVILEGES (ACL_INSERT | ACL_UPDATE | ACL_DELETE)
#define COLUMN_BIT(attnum) ((attnum) -FirstLowInvalidHeapAttributeNumber)

static bool
is_extension_table(Oid relid)
{
	return get_rel_namespace(relid) == relata_extension()->schema &&
		   get_rel_relkind(relid) == RELKIND_RELATION;
}

/* The relation whose values this one holds: its table if it is a TOAST table, or else itself. */
static Oid
main_relation(Oid relid)
{
	Oid table;
	int32 column;

	/* A TOAST table depends on its table just as the sequence of an identity column does. */
	if (get_rel_relkind(relid) == RELKIND_TOASTVALUE &&
		sequenceIsOwned(relid, DEPENDENCY_INTERNAL, &table, &column))
		return table;
	return relid;
}

/* Is it history, segments, a table of the extension, or the TOAST table of one of those? */
bool
relata_is_own_relation(Oid relid)
{
	Oid schema;

	if (relid < FirstUnpinnedObjectId || relata_extension() == NULL)
		return false;
	schema = get_rel_namespace(relid);
	if (schema == PG_TOAST_NAMESPACE)
		schema = get_rel_namespace(main_relation(relid));
	return relata_is_extension_schema(schema) || schema == relata_extension()->history_schema;
}

/* Does one of these columns of history hold the values of a column that was dropped or retyped? */
static bool
has_hidden_column(Oid history, const Bitmapset *columns)
{
	bool whole_row = bms_is_member(COLUMN_BIT(InvalidAttrNumber), columns);
	const char *name;

	for (AttrNumber attnum = 1; (name = get_attname(history, attnum, true)) != NULL; attnum++)
		if ((whole_row || bms_is_member(COLUMN_BIT(attnum), columns)) &&
			relata_column_slot(NIL, name) != 0)
			return true;
	return false;
}

/*
 * Could the role read the table from which these columns of history were
 * copied?  "source" is that table or, if it is retired, the history itself.
 */
static bool
may_read_source(Oid source, Oid history, const Bitmapset *columns, Oid role)
{
	if (!relata_may_read_dropped_columns(source, role) && has_hidden_column(history, columns))
		return false;
	if (source != history)
		return relata_may_read_whole(source, role);

	/* Row security has no policies here.  It hides every row from a query, and stops a dump. */
	return !relata_relation(history)->retired ||
		   (relata_may_use_schema_of(history, role) &&
			relata_released_table_admits(history, columns, role));
}

static Bitmapset *
whole_row(void)
{
	return bms_make_singleton(COLUMN_BIT(InvalidAttrNumber));
}

static bool
may_read_history(const RelataTable *history, const Bitmapset *columns, Oid role)
{
	const RelataTable *table;

	if (history->belongs_to != 0)
	{
		history = relata_history_of_segments(history);
		return history == NULL || (relata_may_read_whole(history->relid, role) &&
								   may_read_history(history, whole_row(), role));
	}
	table = relata_table_of_history(history);
	return may_read_source(table != NULL ? table->relid : history->relid, history->relid, columns,
						   role);
}

/* Could the role read every version of every table, live or retired? */
static bool
may_read_all_versions(Oid role)
{
	Bitmapset *columns = whole_row();

	foreach_oid(relid, relata_label_relations())
	{
		const RelataTable *table = relata_relation(relid);

		CHECK_FOR_INTERRUPTS();
		if (table == NULL || (table->is_history && !table->retired))
			continue;
		if (!relata_may_read_whole(relid, role) ||
			!may_read_source(relid, table->is_history ? relid : table->history, columns, role))
			return false;
	}
	return true;
}

/*
 * Could the role read the whole of every table that a stream fills?  These may
 * be plain tables, and the record of a stream's rows holds their keys.
 */
static bool
may_read_stream_targets(Oid role)
{
	Snapshot snapshot = ActiveSnapshotSet() ? GetActiveSnapshot() : NULL;
	RelataOwnScan *scan = relata_own_scan_begin("stream_log", AccessShareLock, snapshot, 0, NULL);
	bool may = true;

	while (may && relata_own_scan_next(scan, ForwardScanDirection))
		may = !SearchSysCacheExists1(RELOID, scan->values[0]) ||
			  relata_may_read_whole(DatumGetObjectId(scan->values[0]), role);
	relata_own_scan_end(scan);
	return may;
}

/* Has the table a grant of SELECT that was made to the role, and not to the database's owner? */
static bool
has_grant_by_name(Oid relid, Oid role)
{
	HeapTuple tuple = SearchSysCache1(RELOID, ObjectIdGetDatum(relid));
	bool isnull = true;
	Datum grants = tuple ? SysCacheGetAttr(RELOID, tuple, Anum_pg_class_relacl, &isnull) : 0;
	const Acl *acl = isnull ? NULL : DatumGetAclP(grants);
	bool found = false;

	for (int i = 0; acl != NULL && i < ACL_NUM(acl); i++)
	{
		const AclItem *item = &ACL_DAT(acl)[i];

		found |= (ACLITEM_GET_PRIVS(*item) & ACL_SELECT) &&
				 item->ai_grantee != ROLE_PG_DATABASE_OWNER &&
				 (item->ai_grantee == ACL_ID_PUBLIC || has_privs_of_role(role, item->ai_grantee));
	}
	if (tuple != NULL)
		ReleaseSysCache(tuple);
	return found;
}

static bool
may_read_extension_table(Oid relid, Oid role)
{
	const char *name = get_rel_name(relid);

	/* A grant on the first makes an auditor.  The second holds only names from the catalog. */
	if ((strcmp(name, "event_log") == 0 || strcmp(name, "edge_tables") == 0) &&
		has_grant_by_name(relid, role))
		return true;

	/* A job may have read anything, even a file of the server's.  No dump needs these tables. */
	if (strncmp(name, "job_", strlen("job_")) == 0)
		return false;

	/* A mirror copies the logs over a connection that could as well copy the files. */
	if (am_walsender && has_rolreplication(role))
		return true;
	if (has_privs_of_role(role, ROLE_PG_READ_ALL_DATA) && has_bypassrls_privilege(role))
		return true;
	if (strcmp(name, "stream_row_log") == 0 && !may_read_stream_targets(role))
		return false;
	return may_read_all_versions(role);
}

/*
 * May the role read these columns of a relation, given that it has the grants
 * that PostgreSQL asks for?
 */
static bool
may_read(Oid relid, const Bitmapset *columns, Oid role)
{
	Oid holder = main_relation(relid);
	const RelataTable *table = relata_relation(holder);

	if (holder != relid && relata_policies_apply(holder, role))
		return false;
	if (table != NULL && table->is_history)
		return superuser_arg(role) ||
			   may_read_history(table, holder == relid ? columns : whole_row(), role);
	return !is_extension_table(holder) || object_ownercheck(RelationRelationId, holder, role) ||
		   may_read_extension_table(holder, role);
}

/*
 * May the role write to a relation, given that it has the grants?  The access
 * method guards history.  Segments are checked here, as it cannot tell a
 * subscription from the triggers that that fires.
 */
static bool
may_write(Oid relid, Oid role)
{
	const RelataTable *table = relata_relation(relid);

	if (table != NULL && table->is_segments)
		return !IsLogicalWorker() || superuser();
	return !is_extension_table(relid) || object_ownercheck(RelationRelationId, relid, role);
}

/* Could the role read every row and column of a relation, whether relata's own or a user's? */
bool
relata_may_read_all_of(Oid relid, Oid role)
{
	return relata_may_read_whole(relid, role) && may_read(relid, whole_row(), role);
}

static void
refuse(Oid relid, bool writes)
{
	if (relata_relation(main_relation(relid)) != NULL)
		ereport(ERROR,
				(errcode(ERRCODE_INSUFFICIENT_PRIVILEGE),
				 errmsg("permission denied for history relation \"%s\"", get_rel_name(relid)),
				 errhint("Read the past through the table, with a time predicate.")));
	ereport(ERROR,
			(errcode(ERRCODE_INSUFFICIENT_PRIVILEGE),
			 errmsg("permission denied for table %s", get_rel_name(relid)),
			 writes ? errdetail("Only relata's functions and superusers change it.") :
					  errdetail("It may tell of rows or columns that you cannot read."),
			 writes ? 0 :
					  errhint("Use relata's views.  Dump as a superuser, or as a member of "
							  "pg_read_all_data that has BYPASSRLS.")));
}

/*
 * Judge one relation of a query, beyond what the executor does.  If the query may not use it
 * so, raise an error or, without "report", return false.
 */
bool
relata_check_own_relation(const RTEPermissionInfo *needed, bool report)
{
	Oid role = OidIsValid(needed->checkAsUser) ? needed->checkAsUser : GetUserId();
	Oid relid = needed->relid;
	bool bad_write;

	if (needed->requiredPerms == 0 || !relata_is_own_relation(relid))
		return true;
	bad_write = (needed->requiredPerms & WRITE_PRIVILEGES) && !may_write(relid, role);
	if (!bad_write &&
		(!(needed->requiredPerms & ACL_SELECT) || may_read(relid, needed->selectedCols, role)))
		return true;
	if (report)
		refuse(relid, bad_write);
	return false;
}

PG_FUNCTION_INFO_V1(relata_may_read);
/*
 * SQL function relata.may_read(): may the current user read every row and
 * column of a relation?
 */
Datum
relata_may_read(PG_FUNCTION_ARGS)
{
	PG_RETURN_BOOL(relata_may_read_all_of(PG_GETARG_OID(0), GetUserId()));
}

static bool
requires_purpose(const RelataTable *table)
{
	if (table != NULL && table->is_history && !table->is_segments)
		table = relata_table_of_history(table);
	return table != NULL && table->require_purpose;
}

PG_FUNCTION_INFO_V1(relata_may_read_statistics);
/*
 * SQL function relata_internal.may_read_statistics(): may the current user see
 * the pg_statistic row of this relation and column?  The planner stage adds a
 * call to every scan of pg_statistic.
 */
Datum
relata_may_read_statistics(PG_FUNCTION_ARGS)
{
	Oid relid = PG_GETARG_OID(0);
	AttrNumber attnum = PG_GETARG_INT16(1);
	const RelataTable *table;
	Bitmapset *columns;

	if (relid < FirstUnpinnedObjectId || superuser())
		PG_RETURN_BOOL(true);
	if (get_rel_relkind(relid) == RELKIND_INDEX)
	{
		relid = IndexGetRelation(relid, true);
		attnum = InvalidAttrNumber;
	}
	table = relata_relation(relid);

	/* Its samples would be read with no purpose, and no entry in the log. */
	if (requires_purpose(table))
		PG_RETURN_BOOL(false);

	/* Of segments, only numbers and counts are measured. */
	if (table != NULL ? !table->is_history || table->is_segments : !is_extension_table(relid))
		PG_RETURN_BOOL(true);
	columns = bms_make_singleton(COLUMN_BIT(Max(attnum, InvalidAttrNumber)));
	PG_RETURN_BOOL(relata_may_read_columns(relid, columns, GetUserId()) &&
				   !relata_policies_apply(relid, GetUserId()) &&
				   may_read(relid, columns, GetUserId()));
}
