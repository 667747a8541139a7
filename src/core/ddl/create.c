/*-------------------------------------------------------------------------
 * create.c
 *		CREATE TABLE and CREATE TABLE AS.
 *
 * A CREATE that declares the opaque column comes from a dump, which will go on to
 * create everything else itself.  Such a table is only put in the loading state.
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/table.h"
#include "access/xact.h"
#include "catalog/namespace.h"
#include "commands/extension.h"
#include "miscadmin.h"
#include "nodes/makefuncs.h"
#include "utils/lsyscache.h"
#include "utils/rel.h"

#include "compat.h"
#include "core/catalog/extension.h"
#include "core/catalog/label.h"
#include "core/catalog/loading.h"
#include "core/ddl/dump_script.h"
#include "core/ddl/enroll.h"
#include "core/ddl/guard.h"
#include "core/ddl/swapping_tools.h"
#include "core/ddl/utility.h"
#include "core/ddl/validate.h"
#include "core/store/partition_share.h"

/* Should a new table keep history, and on whose word? */
typedef struct Choice
{
	Oid schema;
	bool exists;
	bool relata;
	bool has_companion;
	bool explicit; /* by USING, rather than by a default */
	bool reads_current;
} Choice;

static bool
is_method(const char *method, const char *name)
{
	return method != NULL && strcmp(method, name) == 0;
}

static Choice
choose(const RangeVar *name, const char *method)
{
	Choice choice = {.schema = RangeVarGetCreationNamespace(name), .explicit = method != NULL};
	const char *effective = method != NULL ? method : default_table_access_method;

	choice.exists = OidIsValid(get_relname_relid(name->relname, choice.schema));
	if (is_method(method, RELATA_HISTORY_AM) && !superuser())
		relata_refuse_table(name->relname, "Only relata creates history relations.");
	choice.has_companion = is_method(effective, RELATA_ADOPTED_AM);
	choice.relata = choice.has_companion || is_method(effective, RELATA_TABLE_AM);
	choice.reads_current = choice.has_companion;
	if (!choice.relata && method == NULL && !creating_extension &&
		!relata_script_defines_schema(choice.schema))
	{
		Jsonb *label = relata_label_get(NamespaceRelationId, choice.schema);

		choice.relata = relata_label_flag(label, "adopts");
		choice.has_companion = relata_label_flag(label, "companions");
		choice.reads_current = relata_label_flag(label, "reads_current");
	}
	return choice;
}

/*
 * Should the table be plain after all, because it cannot keep history?  That is
 * allowed if only a default chose relata.  If the statement asked for it, this
 * raises an error.
 */
static bool
give_way(const Choice *choice, const RangeVar *name, const char *obstacle)
{
	bool temporary = name->relpersistence == RELPERSISTENCE_TEMP ||
					 isAnyTempNamespace(choice->schema);

	if (temporary || name->relpersistence != RELPERSISTENCE_PERMANENT)
		obstacle = "A temporary or unlogged table would lose its history.";
	else if (relata_schema_is_for_copies(choice->schema))
		obstacle = "Its schema belongs to pg_repack.";
	if (choice->explicit)
		relata_refuse_table(name->relname, obstacle);
	if (obstacle != NULL && !temporary)
		ereport(NOTICE,
				(errmsg("\"%s\" will keep no history", name->relname),
				 errdetail_internal("%s", obstacle)));
	return obstacle != NULL;
}

/*
 * A migration may create a table, and only then use it in a way that history does not allow.  If
 * an adopted schema has given the table a history in this transaction, make it a plain one after
 * all, as it would have been had its CREATE said so.  Any other relation is left as it is.
 */
void
relata_take_back_adoption(Oid relid, const char *obstacle)
{
	const RelataTable *table = relata_table(relid);
	const bool declares[] = {false, false};
	Relation rel;
	bool is_new;

	if (table == NULL || !table->has_companion || table->root != relid || table->loading ||
		!OidIsValid(table->history) ||
		!object_ownercheck(RelationRelationId, relid, GetUserId()) ||
		!relata_label_flag(relata_label_get(NamespaceRelationId, get_rel_namespace(relid)),
						   "adopts"))
		return;
	rel = table_open(relid, AccessShareLock);
	is_new = rel->rd_createSubid != InvalidSubTransactionId;
	table_close(rel, AccessShareLock);
	if (!is_new)
		return;
	relata_unenroll(relid, declares);
	ereport(NOTICE,
			(errmsg("\"%s\" will keep no history", get_rel_name(relid)),
			 errdetail_internal("%s", obstacle)));
}

static Oid
run_and_find(RelataUtility *utility, const RangeVar *name, const Choice *choice)
{
	relata_utility_run(utility);
	CommandCounterIncrement();
	return get_relname_relid(name->relname, choice->schema);
}

static bool
declares(const CreateStmt *stmt, RelataColumn column)
{
	foreach_ptr(ColumnDef, element, stmt->tableElts)
		if (IsA(element, ColumnDef) &&
			relata_column_by_name(element->colname) == column)
			return true;
	return false;
}

/* The table that gives this one the column through LIKE, if any. */
static Oid
copies(const CreateStmt *stmt, RelataColumn column)
{
	foreach_ptr(TableLikeClause, element, stmt->tableElts)
	{
		Oid source = IsA(element, TableLikeClause) ?
						 RangeVarGetRelid(element->relation,
										  AccessShareLock, false) :
						 InvalidOid;

		if (OidIsValid(source) &&
			get_attnum(source, relata_columns[column].name) != InvalidAttrNumber)
			return source;
	}
	return InvalidOid;
}

/* The period of its own that a new table takes from one that it is LIKE, if any. */
static RelataPeriod
copied_period(const CreateStmt *stmt)
{
	const RelataTable *source = relata_table(copies(stmt, RELATA_TAG));

	return source != NULL ? source->period : (RelataPeriod){0};
}

/* The columns go into the statement itself, so that its keys can name them. */
static void
create_new(RelataUtility *utility, const Choice *choice)
{
	CreateStmt *stmt = relata_utility_edit(utility);
	RelataEnrollment enrollment = {.reads_current = choice->reads_current};
	RelataEnrollment found = {.period = copied_period(stmt)};
	Oid relid;

	for (RelataColumn column = 0; column < RELATA_COLUMN_COUNT; column++)
	{
		Oid source = copies(stmt, column);
		bool declared = declares(stmt, column);

		if (declared && column >= RELATA_SYSTEM_FROM)
			ereport(ERROR,
					(errcode(ERRCODE_DUPLICATE_COLUMN),
					 errmsg("cannot declare column \"%s\" in a relata table",
							relata_columns[column].name),
					 errhint("relata adds it. Use relata.import() to load rows that have their own "
							 "system time.")));
		if (column <= RELATA_VALID_TO)
			enrollment.declares[column] = declared || (OidIsValid(source) &&
													   (relata_table(source) == NULL ||
														relata_table(source)->declares[column]));
		if (!declared && !OidIsValid(source) && !relata_has_period(&found))
			stmt->tableElts = lappend(stmt->tableElts,
									  makeColumnDef(relata_columns[column].name,
													relata_columns[column].type, -1, InvalidOid));
	}

	/* Before 17 a partitioned table has no access method; its label stands for one. */
	stmt->accessMethod = stmt->partspec == NULL ? RELATA_TABLE_AM : NULL;
	relid = run_and_find(utility, stmt->relation, choice);
	relata_add_columns(relid, true, &found);
	if (relata_has_period(&found))
		enrollment = (RelataEnrollment){.reads_current = choice->reads_current,
										.period = found.period};
	relata_enroll(relid, &enrollment, "create");
}

static void
create_plain(RelataUtility *utility)
{
	CreateStmt *stmt = relata_utility_edit(utility);

	stmt->accessMethod = stmt->partspec == NULL ? "heap" : NULL;
	relata_utility_run(utility);
}

/* Adopt a table that has just been created as a plain one, and give it a companion. */
static void
adopt_new(Oid relid, const RangeVar *name, const Choice *choice)
{
	RelataEnrollment enrollment = {.has_companion = true,
								   .reads_current = choice->reads_current,
								   .valid_from = GetCurrentStatementStartTimestamp()};
	const char *obstacle = NULL;

	/* If the statement asked for history, enrolling refuses the name. */
	for (int i = 0; i < RELATA_COLUMN_COUNT && !choice->explicit; i++)
		if (get_attnum(relid, relata_columns[i].spare_name) != InvalidAttrNumber)
			obstacle = psprintf("It has a column \"%s\". " RELATA_RESERVED_NAMES,
								relata_columns[i].spare_name);
	if (!give_way(choice, name, obstacle))
		relata_enroll(relid, &enrollment, "create");
}

static void
create_with_companion(RelataUtility *utility, const Choice *choice)
{
	CreateStmt *stmt = relata_utility_edit(utility);

	stmt->accessMethod = stmt->partspec == NULL ? "heap" : NULL;
	adopt_new(run_and_find(utility, stmt->relation, choice), stmt->relation, choice);
}

/* A partition keeps history if and only if its parent does. */
static void
create_partition(RelataUtility *utility, Choice *choice, Oid parent)
{
	CreateStmt *stmt = relata_utility_edit(utility);
	char *method = relata_table(parent) != NULL && relata_table(parent)->has_companion ?
					   RELATA_ADOPTED_AM :
					   RELATA_TABLE_AM;
	bool named_relata = is_method(stmt->accessMethod, method);
	const char *obstacle = NULL;
	Oid relid;

	if (relata_table(parent) == NULL)
	{
		relata_refuse_table(stmt->relation->relname,
							choice->explicit ? "Its parent is not a relata table." : NULL);
		create_plain(utility);
		return;
	}
	if (IsA(stmt, CreateForeignTableStmt) || (stmt->accessMethod != NULL && !named_relata))
		obstacle = "Every partition of a relata table must be stored by relata.";
	choice->explicit = true;
	give_way(choice, stmt->relation, obstacle);
	stmt->accessMethod = stmt->partspec == NULL ? method : NULL;
	relid = run_and_find(utility, stmt->relation, choice);
	relata_validate_definition(relid);
	relata_partition_note_empty(relid);
}

/* A dump sets the default for each table that has storage, and not for a partitioned one. */
static bool
is_left_over_default(void)
{
	return relata_script_has_tables() && is_method(default_table_access_method, RELATA_TABLE_AM);
}

/* A dump declares the opaque column, or else sets the default to the method that has none. */
static bool
is_from_dump(const CreateStmt *stmt)
{
	return declares(stmt, RELATA_TAG) ||
		   (stmt->accessMethod == NULL && relata_session_has_dump_settings() &&
			is_method(default_table_access_method, RELATA_ADOPTED_AM));
}

/*
 * Run CREATE TABLE or CREATE FOREIGN TABLE.  Decides whether the result is a
 * new relata table, a partition of one, a table that a dump is restoring, or a
 * plain table, and sets it up accordingly.
 */
void
relata_create_table(RelataUtility *utility)
{
	const CreateStmt *stmt = (const CreateStmt *) utility->plan->utilityStmt;
	Choice choice = choose(stmt->relation, stmt->accessMethod);
	bool foreign = IsA(stmt, CreateForeignTableStmt);
	bool from_dump = is_from_dump(stmt) && stmt->inhRelations == NIL && !foreign;
	Oid parent = InvalidOid;
	ListCell *cell;

	foreach(cell, stmt->inhRelations)
	{
		parent = RangeVarGetRelid(lfirst(cell), NoLock, true);
		if (stmt->partbound == NULL && !choice.exists)
			relata_take_back_adoption(parent, RELATA_NO_INHERITANCE);
		if (relata_relation(parent) != NULL &&
			(stmt->partbound == NULL || relata_table(parent) == NULL))
			relata_refuse_inheritance(parent);
	}
	if (choice.exists)
		relata_utility_run(utility);
	else if (stmt->partbound != NULL &&
			 (relata_table(parent) != NULL || (choice.relata && !foreign)))
		create_partition(utility, &choice, parent);
	else if (from_dump)
	{
		Oid relid = run_and_find(utility, stmt->relation, &choice);

		if (relata_relation(relid) != NULL)
		{
			relata_refuse_table(stmt->relation->relname,
								relata_table(relid) ? relata_enrollment_obstacle(relid) : NULL);
			relata_loading_begin(relid);
			relata_script_note_table();
		}
	}
	else if (!choice.relata || foreign ||
			 (stmt->partspec != NULL && !choice.explicit && is_left_over_default()))
		relata_utility_run(utility);
	else if (give_way(&choice, stmt->relation,
					  stmt->inhRelations != NIL || stmt->ofTypename != NULL ?
						  "Inheritance and typed tables are not supported." :
						  NULL))
		create_plain(utility);
	else if (choice.has_companion)
		create_with_companion(utility, &choice);
	else
		create_new(utility, &choice);
}

/*
 * Run CREATE TABLE AS or CREATE MATERIALIZED VIEW.  The query decides the
 * columns, so a table that is to keep history is filled as a plain one, and
 * then adopted.
 */
void
relata_create_table_as(RelataUtility *utility)
{
	CreateTableAsStmt *stmt = castNode(CreateTableAsStmt, utility->plan->utilityStmt);
	Choice choice = choose(stmt->into->rel, stmt->into->accessMethod);
	RelataEnrollment enrollment = {.reads_current = choice.reads_current,
								   .valid_from = GetCurrentStatementStartTimestamp()};
	Oid relid;

	if (choice.exists || !choice.relata)
	{
		relata_utility_run(utility);
		return;
	}
	stmt = relata_utility_edit(utility);
	stmt->into->accessMethod = "heap";
	if (stmt->objtype == OBJECT_MATVIEW)
		relata_refuse_table(stmt->into->rel->relname,
							choice.explicit ? "A materialized view cannot keep history." : NULL);
	if (stmt->objtype == OBJECT_MATVIEW || give_way(&choice, stmt->into->rel, NULL))
	{
		relata_utility_run(utility);
		return;
	}
	relid = run_and_find(utility, stmt->into->rel, &choice);
	if (choice.has_companion)
	{
		adopt_new(relid, stmt->into->rel, &choice);
		return;
	}
	relata_add_columns(relid, true, &enrollment);
	relata_enroll(relid, &enrollment, "create");
}
