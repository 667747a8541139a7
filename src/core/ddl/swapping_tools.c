/*-------------------------------------------------------------------------
 * swapping_tools.c
 *		Refuse tools that copy a table's rows and then swap its files.
 *
 * Such a tool follows the writes that are made while it copies, by a trigger or by decoding.
 * Neither shows the stamp that a commit writes into its rows, and no trigger sees what relata
 * writes to its own relations.  The swap itself passes no hook, so each tool is stopped at its
 * first step: pg_repack creates a trigger, and pg_squeeze a twin of the table.
 *
 * A table that has a companion has no stamp in its rows, which are paired by value.  So pg_repack
 * may copy that.
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "catalog/dependency.h"
#include "catalog/namespace.h"
#include "catalog/pg_namespace.h"
#include "commands/extension.h"
#include "utils/lsyscache.h"
#include "utils/rel.h"

#include "core/catalog/extension.h"
#include "core/catalog/tables.h"
#include "core/ddl/swapping_tools.h"

#define REPACK_EXTENSION "pg_repack"
#define REPACK_TRIGGER_FUNCTION "repack_trigger"

bool relata_creating_table = false;

/* Is this a history relation, a segments relation or one of the extension's tables? */
static bool
is_written_by_relata(Oid relid)
{
	const RelataTable *table = relata_relation(relid);

	if (table != NULL)
		return table->is_history;
	return get_rel_namespace(relid) == relata_extension()->schema &&
		   get_rel_relkind(relid) == RELKIND_RELATION;
}

/*
 * Does pg_repack make its copies in this schema?  The copy of a plain table must have no further
 * columns, whatever the default access method is.
 */
bool
relata_schema_is_for_copies(Oid schema)
{
	Oid repack = get_extension_oid(REPACK_EXTENSION, true);

	return OidIsValid(repack) && getExtensionOfObject(NamespaceRelationId, schema) == repack;
}

/*
 * Refuse CREATE TRIGGER on relata's own relations, and pg_repack's trigger on a table that has
 * relata's columns.
 */
void
relata_check_trigger(const CreateTrigStmt *stmt)
{
	Oid relid = RangeVarGetRelid(stmt->relation, NoLock, true);

	if (is_written_by_relata(relid) && !creating_extension)
		ereport(ERROR,
				(errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
				 errmsg("cannot create a trigger on %s", relata_qualified_name(relid)),
				 errdetail("relata writes to it without firing triggers."),
				 errhint(
					 "To follow changes, use relata.changes(). To free space, use VACUUM FULL.")));
	if (relata_table(relid) != NULL && !relata_table(relid)->has_companion &&
		strcmp(strVal(llast(stmt->funcname)), REPACK_TRIGGER_FUNCTION) == 0)
		ereport(ERROR,
				(errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
				 errmsg("cannot repack relata table %s", relata_qualified_name(relid)),
				 errdetail("Rows that are written meanwhile would lose their system time."),
				 errhint("Use VACUUM FULL or CLUSTER, and name only plain tables to pg_repack.")));
}

/*
 * Refuse a table with one of relata's access methods, or in its schema, that is
 * being created other than by CREATE TABLE.  Called from object_access_hook for
 * relations that are not internal.
 */
void
relata_check_new_relation(Oid relid)
{
	const RelataExtension *extension = relata_extension();
	Relation rel;
	bool ours;

	if (relata_creating_table || creating_extension)
		return;
	rel = RelationIdGetRelation(relid);
	ours = rel->rd_rel->relkind == RELKIND_RELATION &&
		   (rel->rd_rel->relam == extension->table_am ||
			rel->rd_rel->relam == extension->adopted_am ||
			rel->rd_rel->relam == extension->history_am ||
			RelationGetNamespace(rel) == extension->schema);
	RelationClose(rel);
	if (ours)
		ereport(ERROR,
				(errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
				 errmsg("cannot create a relation of relata's other than by CREATE TABLE"),
				 errdetail("A tool that copies a table and swaps its files would lose versions and "
						   "system times."),
				 errhint("To free space, use VACUUM FULL or CLUSTER.")));
}
