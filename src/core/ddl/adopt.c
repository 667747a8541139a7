/*-------------------------------------------------------------------------
 * adopt.c
 *		relata.adopt(), relata.adopt_schema() and relata.release().
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "access/table.h"
#include "access/xact.h"
#include "catalog/dependency.h"
#include "catalog/pg_inherits.h"
#include "miscadmin.h"
#include "storage/bufmgr.h"
#include "storage/lmgr.h"
#include "storage/proc.h"
#include "tcop/utility.h"
#include "utils/builtins.h"
#include "utils/fmgroids.h"
#include "utils/lsyscache.h"
#include "utils/rel.h"
#include "utils/timestamp.h"

#include "compat.h"
#include "core/base/scan.h"
#include "core/catalog/label.h"
#include "core/catalog/loading.h"
#include "core/ddl/adopt.h"
#include "core/ddl/dump_script.h"
#include "core/ddl/enroll.h"
#include "core/ddl/exclusion.h"
#include "core/ddl/lock_together.h"
#include "core/ddl/null_keys.h"
#include "core/store/beginning.h"
#include "core/table/commit.h"
#include "core/table/load_companion.h"
#include "upcalls.h"

static void
lock_as_owner(Oid relid, LOCKMODE lockmode)
{
	PreventCommandIfReadOnly("a change to a relata table");
	relata_qualified_name(relid);
	relata_require_owner(relid);
	LockRelationOid(relid, lockmode);
	relata_require_owner(relid);
	find_all_inheritors(relid, lockmode, NULL);
	relata_settle_writes();
}

/*
 * Prepare to change a table: check that the transaction may write and that the
 * user owns it, take AccessExclusiveLock on it and its partitions, and settle
 * the transaction's earlier writes.  Ownership is checked before the lock, so
 * that others cannot block the table, and again after it.
 */
void
relata_lock_as_owner(Oid relid)
{
	lock_as_owner(relid, AccessExclusiveLock);
}

/*
 * Parse the option "reads".  Returns true for 'current' and false for 'all';
 * refuses the rest.
 */
bool
relata_parse_reads(const text *reads)
{
	const char *mode = text_to_cstring(reads);

	if (strcmp(mode, "all") != 0 && strcmp(mode, "current") != 0)
		ereport(ERROR,
				(errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				 errmsg("invalid value for reads: \"%s\"", mode),
				 errhint("Use 'all' or 'current'.")));
	return strcmp(mode, "current") == 0;
}

/* One of a table's leaves that relata stores already, or NULL. */
static const RelataTable *
stored_leaf(Oid relid)
{
	foreach_oid(leaf, relata_table_leaves(relid, NoLock))
		if (relata_table(leaf) != NULL)
			return relata_table(leaf);
	return NULL;
}

static bool
has_pages(Oid relid)
{
	bool found = false;

	foreach_oid(leaf, relata_table_leaves(relid, NoLock))
	{
		Relation rel = table_open(leaf, NoLock);

		found = found || RelationGetNumberOfBlocks(rel) > 0;
		table_close(rel, NoLock);
	}
	return found;
}

/* Is this a whole table whose concurrent adoption has begun, and has not finished? */
bool
relata_is_being_adopted(Oid relid)
{
	const RelataTable *table = relata_table(relid);

	return table != NULL && table->adopting && table->root == relid;
}

/*
 * Lock a table and adopt it.  "valid_from" is when the user says that its rows became true, or
 * NULL if that is not known.  "period" names the columns of a period of its own, and "excluded"
 * those that history is to leave out.  Either may be NIL.
 */
void
relata_adopt_table(Oid relid, RelataAdoptedColumns columns, const TimestampTz *valid_from,
				   const List *period, const List *excluded, bool reads_current)
{
	TimestampTz start = valid_from != NULL ? *valid_from : GetCurrentStatementStartTimestamp();
	RelataEnrollment enrollment = {.reads_current = reads_current,
								   .valid_from = start,
								   .has_companion = columns == RELATA_IN_COMPANION ||
													columns == RELATA_IN_COMPANION_LATER};
	bool restored;

	/* With a companion nothing changes for readers, so they go on. */
	lock_as_owner(relid, enrollment.has_companion ? ShareRowExclusiveLock : AccessExclusiveLock);
	relata_table_require_adopted(relata_table(relid));
	if (relata_table(relid) != NULL && relata_table(relid)->root == relid &&
		relata_load_pair_rows(relid))
		return;
	if (relata_table(relid) != NULL && OidIsValid(relata_table(relid)->history))
		ereport(ERROR,
				(errcode(ERRCODE_DUPLICATE_OBJECT),
				 errmsg("\"%s\" is already a relata table", get_rel_name(relid)),
				 errhint("Use relata.configure() to change its options.")));
	relata_refuse_table(get_rel_name(relid), get_rel_relispartition(relid) ?
												 "A partition is adopted with its root." :
												 relata_enrollment_obstacle(relid));

	if (start == DT_NOEND)
		ereport(ERROR,
				(errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				 errmsg("valid_from must be earlier than infinity")));
	if (period != NIL && valid_from != NULL)
		ereport(ERROR,
				(errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				 errmsg("valid_from contradicts period"),
				 errhint("The period's own columns say when each row starts.")));
	enrollment.period = period != NIL ? relata_period_of_columns(relid, period) :
										relata_period_of_label(relid, relata_label_of(relid));
	enrollment.begins_later = columns == RELATA_IN_COMPANION_LATER && has_pages(relid);

	/* Restored without its history: the rows are versions already. */
	restored = stored_leaf(relid) != NULL;
	enrollment.keep_system_time = get_attnum(relid, relata_columns[RELATA_SYSTEM_FROM].name) !=
								  InvalidAttrNumber;

	/* Unless their times were in a companion.  Then they begin anew. */
	if ((relata_table(relid) != NULL && relata_table(relid)->has_companion) ||
		(restored && stored_leaf(relid)->has_companion))
	{
		enrollment.has_companion = true;
		restored = false;
		relata_loading_end(relid);
	}
	if (!enrollment.has_companion)
		relata_add_columns(relid, columns == RELATA_USE_COLUMNS, &enrollment);
	if (columns == RELATA_USE_COLUMNS && !restored)
		relata_refuse_keys_on_null(relid);
	enrollment.excluded = relata_exclusion_of(relid, excluded);
	relata_enroll(relid, &enrollment, "adopt");
	relata_beginning_note(relid, valid_from != NULL || enrollment.declares[RELATA_VALID_FROM] ?
									 DT_NOBEGIN :
									 start);
	if (restored)
		relata_loading_begin(relid);
}

/*
 * Lock a relata table as its owner, and make it a plain table.  Its history is
 * kept, retired.
 */
void
relata_release_table(Oid relid)
{
	RelataTable table;

	relata_lock_as_owner(relid);
	table = relata_is_being_adopted(relid) ? *relata_table(relid) : *relata_table_required(relid);
	relata_upcalls.before_release(relid);
	relata_unenroll(relid, table.declares);
}

/* Refuse a call in which any argument is NULL, but for the one at index "optional". */
void
relata_require_arguments(FunctionCallInfo fcinfo, int optional)
{
	for (int i = 0; i < PG_NARGS(); i++)
		if (PG_ARGISNULL(i) && i != optional)
			ereport(ERROR,
					(errcode(ERRCODE_NULL_VALUE_NOT_ALLOWED),
					 errmsg("argument %d of relata.%s() must not be null", i + 1,
							get_func_name(fcinfo->flinfo->fn_oid))));
}

/* From the arguments use_columns and columns.  Before the update, there is only the first. */
static RelataAdoptedColumns
columns_wanted(FunctionCallInfo fcinfo)
{
	if (PG_GETARG_BOOL(1))
		return RELATA_USE_COLUMNS;
	return PG_NARGS() <= 4 || PG_GETARG_BOOL(4) ? RELATA_ADD_COLUMNS : RELATA_IN_COMPANION;
}

PG_FUNCTION_INFO_V1(relata_adopt);
/* SQL function relata.adopt(): start to keep the history of an existing table. */
Datum
relata_adopt(PG_FUNCTION_ARGS)
{
	TimestampTz valid_from = PG_ARGISNULL(2) ? DT_NOBEGIN : PG_GETARG_TIMESTAMPTZ(2);

	relata_require_arguments(fcinfo, 2);
	relata_adopt_table(PG_GETARG_OID(0), columns_wanted(fcinfo),
					   PG_ARGISNULL(2) ? NULL : &valid_from,
					   PG_NARGS() > 5 ? relata_parse_names(PG_GETARG_ARRAYTYPE_P(5)) : NIL,
					   PG_NARGS() > 6 ? relata_parse_names(PG_GETARG_ARRAYTYPE_P(6)) : NIL,
					   relata_parse_reads(PG_GETARG_TEXT_PP(3)));
	PG_RETURN_VOID();
}

PG_FUNCTION_INFO_V1(relata_release);
/* SQL function relata.release(): make a table a plain one again, and keep its history. */
Datum
relata_release(PG_FUNCTION_ARGS)
{
	relata_require_arguments(fcinfo, -1);
	relata_release_table(PG_GETARG_OID(0));
	PG_RETURN_VOID();
}

/* The names in an argument of type text[], as strings. */
List *
relata_parse_names(ArrayType *array)
{
	List *names = NIL;
	Datum *items;
	int count;

	deconstruct_array(array, TEXTOID, -1, false, TYPALIGN_INT, &items, NULL, &count);
	for (int i = 0; i < count; i++)
		names = lappend(names, TextDatumGetCString(items[i]));
	return names;
}

/* Raise an error unless the schema exists, and the current user owns it. */
void
relata_require_schema_owner(Oid schema)
{
	if (get_namespace_name(schema) == NULL)
		ereport(ERROR,
				(errcode(ERRCODE_UNDEFINED_SCHEMA),
				 errmsg("schema with OID %u does not exist", schema)));
	if (!object_ownercheck(NamespaceRelationId, schema, GetUserId()))
		aclcheck_error(ACLCHECK_NOT_OWNER, OBJECT_SCHEMA, get_namespace_name(schema));
}

static bool
is_whole_table(Oid relid)
{
	char kind = get_rel_relkind(relid);

	return (kind == RELKIND_RELATION || kind == RELKIND_PARTITIONED_TABLE) &&
		   !get_rel_relispartition(relid);
}

static bool
awaits_adoption(Oid relid, Oid schema)
{
	return get_rel_namespace(relid) == schema && is_whole_table(relid) &&
		   (relata_relation(relid) == NULL || relata_is_being_adopted(relid)) &&
		   !OidIsValid(getExtensionOfObject(RelationRelationId, relid));
}

/*
 * The tables of a schema that are yet to be adopted, less partitions, members of extensions and
 * those named in "skip".  The user must own each.
 *
 * This waits for tables that are being created there, and keeps out new ones.
 */
List *
relata_schema_tables_to_adopt(Oid schema, List *skip)
{
	List *skipped = NIL;
	List *tables = NIL;

	LockDatabaseObject(NamespaceRelationId, schema, 0, AccessExclusiveLock);
	foreach_ptr(const char, name, skip)
	{
		skipped = lappend_oid(skipped, get_relname_relid(name, schema));
		if (!is_whole_table(llast_oid(skipped)))
			ereport(ERROR, (errcode(ERRCODE_UNDEFINED_TABLE),
							errmsg("schema \"%s\" has no table \"%s\" to skip",
								   get_namespace_name(schema), name),
							errhint("Give a table's own name, without its schema. A partition goes "
									"with its root.")));
	}
	foreach_catalog_tuple(scan, RelationRelationId, InvalidOid, NULL,
						  KEYS(KEY_OID(Anum_pg_class_relnamespace, schema)))
	{
		Oid relid = ((Form_pg_class) scan->form)->oid;

		if (awaits_adoption(relid, schema) && !list_member_oid(skipped, relid))
			tables = lappend_oid(tables, relid);
	}
	foreach_oid(relid, tables)
		relata_require_owner(relid);
	list_sort(tables, list_oid_cmp);
	return tables;
}

/*
 * Lock a table and its partitions against DDL, but not against writers, and return them.
 *
 * If it is adopted along with a schema, the result is NIL where there is no longer anything to do.
 * So it is, with a notice, for a table that cannot keep history.
 */
List *
relata_adoption_prepare(Oid relid, Oid schema)
{
	const char *obstacle = NULL;

	if (OidIsValid(schema))
	{
		/* The user owned it when it was listed. */
		LockRelationOid(relid, ShareUpdateExclusiveLock);
		if (!awaits_adoption(relid, schema))
			return NIL;
		obstacle = relata_enrollment_obstacle(relid);
	}
	lock_as_owner(relid, ShareUpdateExclusiveLock);
	if (obstacle == NULL)
		return find_all_inheritors(relid, NoLock, NULL);
	ereport(NOTICE,
			(errmsg("\"%s\" will keep no history", get_rel_name(relid)),
			 errdetail_internal("%s", obstacle)));
	return NIL;
}

/* Say what becomes of tables that are created in a schema.  The caller has locked it. */
void
relata_schema_set_adoption(Oid schema, bool new_tables, RelataAdoptedColumns columns,
						   bool reads_current)
{
	relata_script_end_definitions();
	relata_label_set_flag(NamespaceRelationId, schema, "adopts", new_tables);
	relata_label_set_flag(NamespaceRelationId, schema, "companions",
						  columns == RELATA_IN_COMPANION);
	relata_label_set_flag(NamespaceRelationId, schema, "reads_current", reads_current);
}

PG_FUNCTION_INFO_V1(relata_adopt_schema);
/*
 * SQL function relata.adopt_schema(): adopt the tables of a schema, and those
 * created there later.
 */
Datum
relata_adopt_schema(PG_FUNCTION_ARGS)
{
	Oid schema = PG_GETARG_OID(0);
	List *skip = NIL;
	List *tables = NIL;
	List *members = NIL;
	RelataAdoptedColumns columns;
	bool reads_current;

	relata_require_arguments(fcinfo, -1);
	PreventCommandIfReadOnly("relata.adopt_schema()");
	columns = columns_wanted(fcinfo);
	reads_current = relata_parse_reads(PG_GETARG_TEXT_PP(2));
	if (PG_NARGS() > 5)
		skip = relata_parse_names(PG_GETARG_ARRAYTYPE_P(5));
	relata_require_schema_owner(schema);
	foreach_oid(relid, relata_schema_tables_to_adopt(schema, skip))
	{
		List *family = relata_adoption_prepare(relid, schema);

		if (family != NIL)
			tables = lappend_oid(tables, relid);
		members = list_concat(members, family);
	}

	/*
	 * We give way before anyone who waits for us looks for a deadlock.  If the tables are never
	 * free for so long, each is waited for as it is adopted.
	 */
	relata_lock_together(members,
						 columns == RELATA_IN_COMPANION ? ShareRowExclusiveLock :
														  AccessExclusiveLock,
						 DeadlockTimeout / 2);
	foreach_oid(relid, tables)
		relata_adopt_table(relid, columns, NULL, NIL, NIL, reads_current);
	relata_schema_set_adoption(schema, PG_GETARG_BOOL(3), columns, reads_current);
	PG_RETURN_INT32(list_length(tables));
}
