/*-------------------------------------------------------------------------
 * standard_clauses.c
 *		SQL:2011's clauses of CREATE TABLE and ALTER TABLE.
 *
 * The translator leaves a mark for each: see lib/dialect/marks.h.  We take the marks out, run the
 * rest of the statement, and then call the functions that the user could have called, as the user.
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/xact.h"
#include "catalog/namespace.h"
#include "catalog/pg_class.h"
#include "catalog/pg_type.h"
#include "commands/tablecmds.h"
#include "datatype/timestamp.h"
#include "executor/spi.h"
#include "parser/parse_type.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"
#include "utils/varlena.h"

#include "compat.h"
#include "core/base/support.h"
#include "core/catalog/extension.h"
#include "core/catalog/label.h"
#include "core/catalog/tables.h"
#include "core/common/owner_sql.h"
#include "core/ddl/standard_clauses.h"
#include "core/ddl/utility.h"
#include "lib/dialect/marks.h"

#define PERIOD_NAME_KEY "period_name"

/* What the marks of one statement ask for. */
typedef struct Clauses
{
	Oid relid; /* InvalidOid while the table is yet to be created */
	const char *period;
	List *period_columns; /* of String, as are the next two */
	List *system_columns; /* as PERIOD FOR SYSTEM_TIME names them */
	List *row_times[2];	  /* the columns that are ROW START, and ROW END */
	bool add_versioning;
	bool drop_versioning;
	List *dropped_periods; /* their names */
	List *foreign_keys;	   /* of Constraint */
} Clauses;

static void
refuse(int sqlstate, const char *message, const char *hint)
{
	ereport(ERROR,
			(errcode(sqlstate), errmsg_internal("%s", message),
			 hint != NULL ? errhint("%s", hint) : 0));
}

/* The function that a constraint calls, if it is a mark.  Otherwise "". */
static const char *
mark_of(const Node *node)
{
	const Constraint *constraint = (const Constraint *) node;
	const List *name;

	if (!IsA(node, Constraint) || constraint->contype != CONSTR_CHECK ||
		constraint->raw_expr == NULL || !IsA(constraint->raw_expr, FuncCall))
		return "";
	name = castNode(FuncCall, constraint->raw_expr)->funcname;
	return list_length(name) == 2 && strcmp(strVal(linitial(name)), DIALECT_MARK_SCHEMA) == 0 ?
			   strVal(lsecond(name)) :
			   "";
}

static bool
ends_with_period(const List *columns)
{
	return list_length(columns) >= 2 &&
		   strcmp(strVal(list_nth(columns, list_length(columns) - 2)), DIALECT_MARK_KEY) == 0;
}

/* Does a key end with a period, rather than with a range column as PostgreSQL 18's own do? */
static bool
has_period(const Constraint *key, Oid relid)
{
	const List *columns = key->contype == CONSTR_FOREIGN ? key->fk_attrs : key->keys;
	const char *name;
	const char *declared;

	if (ends_with_period(columns))
		return true;
	if (!compat_is_temporal_key(key) || relata_table(relid) == NULL)
		return false;

	/* The statement may be about to add a range column of that name. */
	name = strVal(llast(columns));
	declared = relata_label_value(relid, PERIOD_NAME_KEY);
	return get_attnum(relid, name) == InvalidAttrNumber &&
		   (strcmp(name, "valid_time") == 0 || (declared != NULL && strcmp(name, declared) == 0));
}

static bool
is_marked(const Node *element)
{
	const Constraint *constraint = (const Constraint *) element;

	if (element != NULL && IsA(element, ColumnDef))
	{
		foreach_ptr(const Node, inner, ((const ColumnDef *) element)->constraints)
			if (mark_of(inner)[0] != '\0')
				return true;
	}
	return element != NULL && IsA(element, Constraint) &&
		   (mark_of(element)[0] != '\0' || ends_with_period(constraint->keys) ||
			ends_with_period(constraint->fk_attrs) || compat_is_temporal_key(constraint));
}

/* An element of a CREATE itself, or the one that an action of an ALTER adds.  May be NULL. */
static Node *
element_of(Node *item)
{
	const AlterTableCmd *command = (AlterTableCmd *) item;

	if (!IsA(item, AlterTableCmd))
		return item;
	return command->subtype == AT_AddColumn || command->subtype == AT_AddConstraint ? command->def :
																					  NULL;
}

static bool
has_marks(const List *items)
{
	foreach_ptr(Node, item, items)
		if (is_marked(element_of(item)))
			return true;
	return false;
}

/* Raise an error unless this can be the name of the table's valid period. */
static void
require_period(Oid relid, const char *name)
{
	const RelataTable *table = relata_table(relid);
	const char *declared;

	if (table != NULL && (relata_has_period(table) || !table->has_companion))
	{
		declared = relata_label_value(table->root, PERIOD_NAME_KEY);
		if (strcmp(name, "valid_time") == 0 || (declared != NULL && strcmp(name, declared) == 0))
			return;
	}
	ereport(ERROR,
			(errcode(ERRCODE_UNDEFINED_OBJECT),
			 OidIsValid(relid) ?
				 errmsg("period \"%s\" of \"%s\" does not exist", name, get_rel_name(relid)) :
				 errmsg("period \"%s\" does not exist", name),
			 errhint("Use the name that PERIOD FOR gave it, or VALID_TIME.")));
}

PG_FUNCTION_INFO_V1(relata_require_period);
/* SQL function relata_internal.require_period().  The name is written as in a statement. */
Datum
relata_require_period(PG_FUNCTION_ARGS)
{
	List *names = textToQualifiedNameList(PG_GETARG_TEXT_PP(1));

	if (get_rel_name(PG_GETARG_OID(0)) == NULL)
		refuse(ERRCODE_UNDEFINED_TABLE, "relation does not exist", NULL);
	require_period(PG_GETARG_OID(0), NameListToString(names));
	PG_RETURN_BOOL(true);
}

static void
take_period(Clauses *clauses, const Constraint *mark)
{
	bool is_system = mark->conname != NULL && strcmp(mark->conname, "system_time") == 0;
	List **columns = is_system ? &clauses->system_columns : &clauses->period_columns;

	if (*columns != NIL)
		refuse(ERRCODE_INVALID_TABLE_DEFINITION,
			   "a table can have only one valid period, and one for system time", NULL);
	foreach_ptr(Node, argument, castNode(FuncCall, mark->raw_expr)->args)
		if (IsA(argument, ColumnRef) && IsA(linitial(((ColumnRef *) argument)->fields), String))
			*columns = list_concat(*columns, ((ColumnRef *) argument)->fields);
	if (mark->conname == NULL || list_length(*columns) != 2)
		refuse(ERRCODE_SYNTAX_ERROR, "a period needs a name and two columns", NULL);
	if (!is_system)
		clauses->period = mark->conname;
}

/* The column is to be left out, so it must ask for nothing that would be lost with it. */
static void
check_row_time(const ColumnDef *column)
{
	Oid type = typenameTypeId(NULL, column->typeName);

	if (type != TIMESTAMPOID && type != TIMESTAMPTZOID)
		refuse(ERRCODE_DATATYPE_MISMATCH, "a column of system time must be a timestamp", NULL);
	foreach_node(Constraint, constraint, column->constraints)
		if (constraint->contype != CONSTR_NOTNULL && mark_of((Node *) constraint)[0] == '\0')
			refuse(ERRCODE_INVALID_TABLE_DEFINITION,
				   "a column of system time can have no default, and no constraint but NOT NULL",
				   NULL);
}

/* Note what an element asks for.  Returns whether the statement is to go on without it. */
static bool
take_element(Clauses *clauses, Node *element)
{
	const char *mark = mark_of(element);

	if (IsA(element, ColumnDef))
	{
		foreach_ptr(const Node, constraint, ((ColumnDef *) element)->constraints)
		{
			bool is_end = strcmp(mark_of(constraint), DIALECT_MARK_ROW_END) == 0;

			if (!is_end && strcmp(mark_of(constraint), DIALECT_MARK_ROW_START) != 0)
				continue;
			check_row_time((ColumnDef *) element);
			clauses->row_times[is_end] = lappend(clauses->row_times[is_end],
												 makeString(((ColumnDef *) element)->colname));
			return true;
		}
		return false;
	}
	if (strcmp(mark, DIALECT_MARK_PERIOD) == 0)
		take_period(clauses, (Constraint *) element);
	else if (strcmp(mark, DIALECT_MARK_DROP_PERIOD) == 0 && ((Constraint *) element)->conname)
		clauses->dropped_periods = lappend(clauses->dropped_periods,
										   ((Constraint *) element)->conname);
	else if (strcmp(mark, DIALECT_MARK_ADD_VERSIONING) == 0)
		clauses->add_versioning = true;
	else if (strcmp(mark, DIALECT_MARK_DROP_VERSIONING) == 0)
		clauses->drop_versioning = true;
	else if (((Constraint *) element)->contype == CONSTR_FOREIGN &&
			 has_period((Constraint *) element, clauses->relid))
		clauses->foreign_keys = lappend(clauses->foreign_keys, element);
	else
		return false;
	return true;
}

/* Take the period off the end of a key's columns, and return its name. */
static const char *
remove_period(List **columns)
{
	const char *name = strVal(llast(*columns));

	*columns = list_truncate(*columns, list_length(*columns) - 1 - ends_with_period(*columns));
	return name;
}

/* A timeline key is an ordinary one that has the period's start. */
static void
make_timeline_key(const Clauses *clauses, Constraint *key)
{
	const char *name = remove_period(&key->keys);
	char *start;

	compat_clear_temporal_key(key);
	if (clauses->period != NULL && strcmp(name, clauses->period) == 0)
		start = strVal(linitial(clauses->period_columns));
	else
	{
		const RelataTable *table;

		require_period(clauses->relid, name);
		table = relata_table(clauses->relid);
		start = pstrdup(relata_has_period(table) ?
							NameStr(table->period.columns[RELATA_VALID_FROM]) :
							relata_columns[RELATA_VALID_FROM].name);
	}
	if (list_length(clauses->period_columns) == 2 &&
		list_member(key->keys, lsecond(clauses->period_columns)))
		refuse(ERRCODE_INVALID_TABLE_DEFINITION,
			   "a key cannot have both a period and one of its columns", NULL);
	key->keys = lappend(key->keys, makeString(start));
}

/* A version's system time is kept beside it, so the columns for that are left out. */
static void
check_system_time(const Clauses *clauses, bool is_versioned)
{
	List *declared = list_concat_copy(clauses->row_times[0], clauses->row_times[1]);

	if (declared == NIL && clauses->system_columns == NIL)
		return;
	if (list_length(clauses->row_times[0]) != 1 || !equal(declared, clauses->system_columns) ||
		!is_versioned)
		refuse(ERRCODE_INVALID_TABLE_DEFINITION, "system time is not declared in full",
			   "Give a column GENERATED ALWAYS AS ROW START, one AS ROW END, PERIOD FOR "
			   "SYSTEM_TIME on those two, and SYSTEM VERSIONING, in one statement. Or give only "
			   "the last.");
	ereport(NOTICE,
			(errmsg("\"%s\" and \"%s\" will not be columns of the table",
					strVal(linitial(declared)), strVal(lsecond(declared))),
			 errhint("Read them as relata.system_from(t) and relata.system_to(t).")));
}

/* Returns the elements or actions that are left for the server. */
static List *
take_clauses(Clauses *clauses, const List *items)
{
	List *rest = NIL;

	foreach_ptr(Node, item, items)
		if (!is_marked(element_of(item)) || !take_element(clauses, element_of(item)))
			rest = lappend(rest, item);
	foreach_ptr(Node, item, rest)
	{
		Node *element = element_of(item);

		if (is_marked(element) && IsA(element, Constraint) &&
			has_period((Constraint *) element, clauses->relid))
			make_timeline_key(clauses, (Constraint *) element);
	}
	return rest;
}

static char *
array_sql(const List *names)
{
	StringInfo items = makeStringInfo();

	foreach_ptr(Node, name, names)
		appendStringInfo(items, "%s%s", items->len > 0 ? ", " : "",
						 quote_literal_cstr(strVal(name)));
	return psprintf("ARRAY[%s]::pg_catalog.text[]", items->data);
}

/* Call one of the functions that take a table first.  Each further argument follows a comma. */
static void
call(const char *function, Oid relid, const char *arguments)
{
	char *sql = psprintf("SELECT relata.%s(%u::pg_catalog.regclass%s)", function, relid, arguments);

	SPI_connect();
	if (SPI_execute(sql, false, 0) != SPI_OK_SELECT)
		elog(ERROR, "could not call relata.%s()", function);
	SPI_finish();
	CommandCounterIncrement();
}

static int32
precision_of(Oid relid, Node *column)
{
	Oid type;
	int32 typmod;
	Oid collation;

	get_atttypetypmodcoll(relid, get_attnum(relid, strVal(column)), &type, &typmod, &collation);
	return typmod >= 0 ? typmod : MAX_TIMESTAMP_PRECISION;
}

static void
declare_period(const Clauses *clauses)
{
	Oid relid = clauses->relid;
	const RelataTable *table = relata_table(relid);

	if (table != NULL && relata_label_value(table->root, PERIOD_NAME_KEY) != NULL)
		refuse(ERRCODE_INVALID_TABLE_DEFINITION,
			   "a table can have only one valid period, and one for system time", NULL);
	if (get_attnum(relid, clauses->period) != InvalidAttrNumber)
		ereport(ERROR,
				(errcode(ERRCODE_DUPLICATE_COLUMN),
				 errmsg("period \"%s\" has the name of a column", clauses->period)));
	call(table != NULL ? "configure" : "adopt", relid,
		 psprintf(", period => %s", array_sql(clauses->period_columns)));
	if (precision_of(relid, linitial(clauses->period_columns)) !=
		precision_of(relid, lsecond(clauses->period_columns)))
		refuse(ERRCODE_INVALID_TABLE_DEFINITION,
			   "the columns of a period must have the same precision", NULL);
	relata_label_set_text(RelationRelationId, relid, PERIOD_NAME_KEY, clauses->period);
	relata_owner_ddl(relid, "ALTER TABLE %s ALTER %s SET NOT NULL, ALTER %s SET NOT NULL",
					 relata_qualified_name(relid),
					 quote_identifier(strVal(linitial(clauses->period_columns))),
					 quote_identifier(strVal(lsecond(clauses->period_columns))));
}

/* Is the valid period among those dropped?  Each version has both, so they go with the history. */
static bool
drops_valid_period(const Clauses *clauses)
{
	bool drops = false;

	foreach_ptr(const char, name, clauses->dropped_periods)
	{
		if (strcmp(name, "system_time") == 0)
			continue;
		require_period(clauses->relid, name);
		drops = true;
	}
	if (clauses->dropped_periods != NIL && !clauses->drop_versioning)
		refuse(ERRCODE_FEATURE_NOT_SUPPORTED, "cannot drop a period and go on keeping history",
			   "Add DROP SYSTEM VERSIONING to the statement. The history so far is kept.");
	return drops;
}

/* A table with a period keeps history whether or not it was asked to. */
static void
set_versioning(const Clauses *clauses)
{
	const RelataTable *table = relata_table(clauses->relid);
	bool has_own_period = table != NULL && relata_has_period(table);
	bool has_timeline_key = table != NULL && table->has_timeline_key;
	bool drops_period = drops_valid_period(clauses);

	if (clauses->add_versioning && clauses->drop_versioning)
		refuse(ERRCODE_SYNTAX_ERROR, "cannot both add and drop system versioning", NULL);
	if (drops_period && has_timeline_key)
		refuse(ERRCODE_DEPENDENT_OBJECTS_STILL_EXIST, "cannot drop a period that is in a key",
			   "Drop the key too. Without the period it would not prevent overlaps.");
	if (clauses->drop_versioning && !drops_period && (has_own_period || has_timeline_key))
		refuse(ERRCODE_FEATURE_NOT_SUPPORTED,
			   "cannot drop system versioning from a table that has a period",
			   "Drop its keys and its period too, with DROP PERIOD FOR in this statement.");
	if (clauses->drop_versioning)
		call("release", clauses->relid, "");
	if (clauses->add_versioning && !has_own_period)
		call("adopt", clauses->relid, "");
}

static const char *
action_sql(char action)
{
	if (action == FKCONSTR_ACTION_SETNULL || action == FKCONSTR_ACTION_SETDEFAULT)
		refuse(ERRCODE_FEATURE_NOT_SUPPORTED,
			   "a foreign key with a period cannot SET NULL or SET DEFAULT",
			   "Use NO ACTION, RESTRICT or CASCADE.");
	return action == FKCONSTR_ACTION_CASCADE ? "'cascade'" : "'no action'";
}

static void
add_foreign_key(Oid relid, Constraint *key)
{
	Oid parent = RangeVarGetRelid(key->pktable, AccessShareLock, false);
	bool names_parent_columns = key->pk_attrs != NIL;
	bool restricts = key->fk_del_action == FKCONSTR_ACTION_RESTRICT ||
					 key->fk_upd_action == FKCONSTR_ACTION_RESTRICT;

	if (key->fk_matchtype != FKCONSTR_MATCH_SIMPLE || key->skip_validation ||
		key->deferrable != key->initdeferred || (restricts && key->deferrable))
		refuse(ERRCODE_FEATURE_NOT_SUPPORTED, "a foreign key with a period cannot have this option",
			   "It is MATCH SIMPLE and valid. Without RESTRICT, it can be INITIALLY DEFERRED.");
	if (names_parent_columns && !ends_with_period(key->pk_attrs) &&
		!compat_references_period(key))
		refuse(ERRCODE_INVALID_FOREIGN_KEY, "foreign key has a period on one side only",
			   "Write REFERENCES parent (column, PERIOD name).");
	require_period(relid, remove_period(&key->fk_attrs));
	if (names_parent_columns)
		require_period(parent, remove_period(&key->pk_attrs));
	call("add_foreign_key", relid,
		 psprintf(", %s, %u::pg_catalog.regclass, %s, %s, %s, %s, %s", array_sql(key->fk_attrs),
				  parent, names_parent_columns ? array_sql(key->pk_attrs) : "NULL",
				  action_sql(key->fk_del_action), action_sql(key->fk_upd_action),
				  key->conname != NULL ? quote_literal_cstr(key->conname) : "NULL",
				  key->initdeferred ? "true" : "false"));
}

static void
apply_clauses(const Clauses *clauses)
{
	CommandCounterIncrement();
	if (clauses->period != NULL)
		declare_period(clauses);
	set_versioning(clauses);
	foreach_node(Constraint, key, clauses->foreign_keys)
		add_foreign_key(clauses->relid, key);
}

static void
create_table(RelataUtility *utility)
{
	CreateStmt *stmt = relata_utility_edit(utility);
	Oid schema = RangeVarGetCreationNamespace(stmt->relation);
	bool exists = OidIsValid(get_relname_relid(stmt->relation->relname, schema));
	Clauses clauses = {0};

	stmt->tableElts = take_clauses(&clauses, stmt->tableElts);
	check_system_time(&clauses, stmt->accessMethod != NULL &&
									strcmp(stmt->accessMethod, RELATA_ADOPTED_AM) == 0);
	if (clauses.period != NULL && stmt->accessMethod != NULL &&
		strcmp(stmt->accessMethod, RELATA_ADOPTED_AM) != 0 &&
		strcmp(stmt->accessMethod, RELATA_TABLE_AM) != 0)
		refuse(ERRCODE_FEATURE_NOT_SUPPORTED, "only a relata table can have a period",
			   "Leave out USING.");
	if (clauses.period != NULL && stmt->accessMethod == NULL)
		stmt->accessMethod = RELATA_ADOPTED_AM;
	relata_utility_run(utility);
	CommandCounterIncrement();
	clauses.relid = get_relname_relid(stmt->relation->relname, schema);
	if (!exists && OidIsValid(clauses.relid))
		apply_clauses(&clauses);
}

static void
alter_table(RelataUtility *utility)
{
	AlterTableStmt *stmt = relata_utility_edit(utility);
	Clauses clauses = {.relid = AlterTableLookupRelation(stmt, AlterTableGetLockLevel(stmt->cmds))};

	if (!OidIsValid(clauses.relid))
	{
		relata_utility_run(utility);
		return;
	}
	stmt->cmds = take_clauses(&clauses, stmt->cmds);
	check_system_time(&clauses, clauses.add_versioning);
	if (stmt->cmds != NIL)
		relata_utility_run(utility);
	apply_clauses(&clauses);
}

/* Utility stage: run a CREATE TABLE or an ALTER TABLE that has marks. */
void
relata_standard_clauses_utility(RelataUtility *utility)
{
	const Node *stmt = utility->plan->utilityStmt;
	bool creates = IsA(stmt, CreateStmt) && has_marks(((const CreateStmt *) stmt)->tableElts);
	bool alters = IsA(stmt, AlterTableStmt) && has_marks(((const AlterTableStmt *) stmt)->cmds);

	/* Where writes are not allowed, the server says so before it looks at the statement. */
	if (!(creates || alters) || utility->context == PROCESS_UTILITY_SUBCOMMAND || XactReadOnly ||
		IsInParallelMode() || relata_extension() == NULL)
		relata_utility_run(utility);
	else if (creates)
		create_table(utility);
	else
		alter_table(utility);
}
