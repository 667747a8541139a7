/*-------------------------------------------------------------------------
 * owner_restore.c
 *		Let the owner of a new database restore a dump into it.
 *
 * relata_owner_may_restore() says when.  There is no history then but the dump's, so the owner can
 * claim or change no one else's.  The script is still not trusted as a superuser's is: what it
 * labels must have the shape that relata reads, and what it loads into the extension's tables gives
 * no one's privileges but the owner's.
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/xact.h"
#include "catalog/namespace.h"
#include "catalog/pg_extension.h"
#include "catalog/pg_inherits.h"
#include "commands/copy.h"
#include "commands/tablecmds.h"
#include "miscadmin.h"
#include "parser/parse_relation.h"
#include "storage/lmgr.h"
#include "utils/array.h"
#include "utils/lsyscache.h"
#include "utils/rel.h"
#include "utils/snapmgr.h"

#include "compat.h"
#include "core/base/scan.h"
#include "core/base/support.h"
#include "core/catalog/extension.h"
#include "core/catalog/label.h"
#include "core/catalog/loading.h"
#include "core/catalog/tables.h"
#include "core/common/role_ref.h"
#include "core/ddl/dump_script.h"
#include "core/ddl/owner_restore.h"
#include "core/segment/relation.h"
#include "core/table/column_map.h"
#include "core/table/companion_shape.h"
#include "core/value/value_input.h"

static void
refuse(Oid relid, const char *detail)
{
	ereport(ERROR,
			(errcode(ERRCODE_INSUFFICIENT_PRIVILEGE),
			 errmsg("must be superuser to restore %s from this script",
					relata_qualified_name(relid)),
			 errdetail_internal("%s", detail),
			 errhint("Restore an unedited dump into a new database, with --no-owner.")));
}

static bool
is_history(const RangeVar *name)
{
	const RelataTable *table = relata_relation(RangeVarGetRelid(name, NoLock, true));

	return table != NULL && table->is_history;
}

static Oid
type_of(Oid relid, const char *column)
{
	return get_atttype(relid, get_attnum(relid, column));
}

/* Could an expression of the script's come to be run by whoever reads or rewrites the relation? */
static bool
has_expressions(Oid relid)
{
	Relation rel = table_open(relid, NoLock);
	const TupleConstr *constraints = RelationGetDescr(rel)->constr;
	bool found = rel->rd_rel->relhasrules || rel->rd_rel->relhastriggers ||
				 (constraints != NULL && constraints->num_check + constraints->num_defval > 0);

	table_close(rel, NoLock);
	return found;
}

/*
 * Whoever reads history reads the text of a column's constant, and trusts it as one that was once
 * stored.  So it must read back, as a type whose input function can judge it.
 */
static bool
has_safe_constant(Oid history, const RelataMappedColumn *column)
{
	Oid type = type_of(history, column->name);
	Datum value;

	return OidIsValid(type) &&
		   (column->existing == NULL ||
			((relata_type_traits(type) & RELATA_TYPE_NO_INPUT) == 0 &&
			 relata_value_read(column->existing, type, -1, &value) != RELATA_READ_FAILED));
}

/* Has a relation with history's access method the columns that relata reads without a check? */
static bool
has_own_shape(const RelataTable *table)
{
	Oid relid = table->relid;
	int32 last_slot = relata_column_map_last_slot(relid);
	bool keyless = get_attnum(relid, RELATA_HASH_NAME) != InvalidAttrNumber;

	if (get_rel_namespace(relid) != relata_extension()->history_schema || has_expressions(relid) ||
		(table->id != 0) + table->is_segments + table->is_companion != 1)
		return false;
	if (table->is_segments)
		return relata_segments_have_shape(relid);
	if (table->is_companion)
		return table->has_columns &&
			   type_of(relid, RELATA_HASH_NAME) == (keyless ? INT4OID : InvalidOid) &&
			   type_of(relid, RELATA_PLACE_NAME) == (keyless ? TIDOID : InvalidOid);
	foreach_ptr(const RelataMappedColumn, column, relata_column_map_read(relid))
		if (column->id > last_slot || column->slot > last_slot ||
			!has_safe_constant(relid, column))
			return false;
	return table->has_columns && type_of(relid, RELATA_WAS_LIVE_NAME) == BOOLOID &&
		   last_slot >= 0 && last_slot <= MaxHeapAttributeNumber;
}

static void
label_table(RelataUtility *utility, const SecLabelStmt *stmt)
{
	Oid relid = RangeVarGetRelidExtended(makeRangeVarFromNameList((List *) stmt->object),
										 AccessExclusiveLock, 0, RangeVarCallbackOwnsRelation,
										 NULL);
	const RelataTable *table;

	relata_utility_run(utility);
	CommandCounterIncrement();
	table = relata_relation(relid);

	/* A dump labels a table before it attaches partitions, and each is checked then. */
	if (table == NULL || has_superclass(relid) || has_subclass(relid) ||
		get_rel_persistence(relid) != RELPERSISTENCE_PERMANENT ||
		(table->is_history && !has_own_shape(relata_copy(*table))))
		refuse(relid, "It is not a relation that relata could have made.");
}

static bool
label(RelataUtility *utility, const SecLabelStmt *stmt)
{
	/* With no provider named, the server takes the only one. */
	if (stmt->objtype == OBJECT_SCHEMA ||
		(stmt->provider != NULL && strcmp(stmt->provider, RELATA_LABEL_PROVIDER) != 0))
		return false;
	if (stmt->objtype != OBJECT_TABLE)
		ereport(ERROR,
				(errcode(ERRCODE_INSUFFICIENT_PRIVILEGE),
				 errmsg("must be superuser to set a relata label"),
				 errdetail("A dump has such labels only on tables and schemas.")));
	label_table(utility, stmt);
	return true;
}

/* Is it one of the extension's tables that a dump has the rows of? */
static bool
is_dumped(Oid relid)
{
	bool found = false;

	foreach_catalog_tuple(scan, ExtensionRelationId, InvalidOid, NULL,
						  KEYS(KEY_EQUAL(Anum_pg_extension_extname, F_NAMEEQ,
										 CStringGetDatum("relata"))))
	{
		ArrayType *tables =
			DatumGetArrayTypeP(relata_scan_value(scan, Anum_pg_extension_extconfig));

		for (int i = 0; i < ARR_DIMS(tables)[0]; i++)
			found |= ((const Oid *) ARR_DATA_PTR(tables))[i] == relid;
	}
	return found;
}

/* Streams and sets of edges name tables, which relata goes on to read and to erase from. */
static void
require_own_tables(Relation rel)
{
	for (AttrNumber attnum = 1; attnum <= RelationGetNumberOfAttributes(rel); attnum++)
	{
		if (TupleDescAttr(RelationGetDescr(rel), attnum - 1)->atttypid != REGCLASSOID)
			continue;
		foreach_row(rows, rel, SnapshotSelf)
		{
			bool isnull;
			Oid named = DatumGetObjectId(slot_getattr(rows.slot, attnum, &isnull));

			if (!isnull && !object_ownercheck(RelationRelationId, named, GetUserId()))
				refuse(RelationGetRelid(rel), "A row names a table of another role's.");
		}
	}
}

/* Run a COPY into one of the extension's tables, on which the owner has no grant to insert. */
static void
copy_to_own_table(const CopyStmt *stmt, Oid relid, QueryCompletion *completion)
{
	Relation rel = table_open(relid, RowExclusiveLock);
	ParseState *parse = make_parsestate(NULL);
	CopyFromState copy;
	uint64 count;

	addRangeTableEntryForRelation(parse, rel, RowExclusiveLock, NULL, false, false);
	if (relata_has_role_refs(relid))
	{
		LockRelation(rel, ShareRowExclusiveLock);
		if (relata_has_rows(relid, SnapshotSelf))
			refuse(relid, "It has rows already.");
	}
	copy = BeginCopyFrom(parse, rel, NULL, NULL, false, NULL, stmt->attlist, NIL);
	count = CopyFrom(copy);
	EndCopyFrom(copy);
	free_parsestate(parse);
	CommandCounterIncrement();

	/* The rows may have been sent long after the statement, and name what has come since. */
	if (!relata_owner_may_restore())
		refuse(relid, "The database is no longer new.");
	require_own_tables(rel);
	relata_role_refs_take_over(relid);
	table_close(rel, NoLock);
	if (completion != NULL)
		SetQueryCompletion(completion, CMDTAG_COPY, count);
}

static bool
copy(RelataUtility *utility, const CopyStmt *stmt)
{
	Oid relid;

	if (!stmt->is_from || stmt->filename != NULL || stmt->options != NIL ||
		stmt->whereClause != NULL)
		return false;
	relid = RangeVarGetRelid(stmt->relation, NoLock, true);
	if (!is_dumped(relid))
		return false;
	copy_to_own_table(stmt, relid, utility->completion);
	return true;
}

/*
 * If the session is the database owner's restore, and the statement is one that would otherwise
 * take a superuser, run it and return true.
 */
bool
relata_restore_as_owner(RelataUtility *utility)
{
	const Node *stmt = utility->plan->utilityStmt;

	if (!relata_owner_may_restore())
		return false;
	switch (nodeTag(stmt))
	{
		case T_CommentStmt:
			/* The extension has its comment. */
			return ((const CommentStmt *) stmt)->objtype == OBJECT_EXTENSION &&
				   strcmp(strVal(((const CommentStmt *) stmt)->object), "relata") == 0;
		case T_CreateSchemaStmt:
			return ((const CreateSchemaStmt *) stmt)->schemaname != NULL &&
				   ((const CreateSchemaStmt *) stmt)->schemaElts == NIL &&
				   strcmp(((const CreateSchemaStmt *) stmt)->schemaname, RELATA_SCHEMA) == 0;
		case T_SecLabelStmt:
			return label(utility, (const SecLabelStmt *) stmt);
		case T_CopyStmt:
			return copy(utility, (const CopyStmt *) stmt);
		case T_AlterTableStmt:
			if (!is_history(((const AlterTableStmt *) stmt)->relation) ||
				!relata_script_completes_history(((const AlterTableStmt *) stmt)->cmds))
				return false;
			break;
		case T_IndexStmt:
			if (!is_history(((const IndexStmt *) stmt)->relation))
				return false;
			break;
		default:
			return false;
	}
	relata_utility_run(utility);
	return true;
}
