/*-------------------------------------------------------------------------
 * undrop_shape.c
 *		Create a plain table with the columns and keys that a retired one had.
 *
 * Names, types, defaults and NOT NULL are in its last revision, and the rest in the definition that
 * its history was left.  What they name may be gone, so each part is tried, and noted if it fails.
 * All of this runs as the table's owner.
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/table.h"
#include "access/xact.h"
#include "catalog/dependency.h"
#include "catalog/namespace.h"
#include "catalog/pg_class.h"
#include "catalog/pg_type.h"
#include "commands/defrem.h"
#include "parser/parse_type.h"
#include "utils/builtins.h"
#include "utils/guc.h"
#include "utils/lsyscache.h"
#include "utils/rel.h"
#include "utils/varlena.h"

#include "compat.h"
#include "core/base/try.h"
#include "core/catalog/label.h"
#include "core/catalog/tables.h"
#include "core/common/owner_sql.h"
#include "core/segment/value.h"
#include "core/table/column_map.h"
#include "core/table/primary_key.h"
#include "core/value/json_tree.h"
#include "core/value/type_parts.h"
#include "feature/undo/undrop.h"

#define NEXTVAL "nextval('"

typedef struct Statement
{
	Oid history;
	const char *text;
} Statement;

/* A member of a JSON object that is an object or an array, or NULL.  "object" may be NULL. */
Jsonb *
relata_undrop_member(Jsonb *object, const char *key)
{
	JsonbValue value;

	if (object == NULL || !JB_ROOT_IS_OBJECT(object) ||
		getKeyJsonValueFromContainer(&object->root, key, (int) strlen(key), &value) == NULL ||
		value.type != jbvBinary)
		return NULL;
	return JsonbValueToJsonb(&value);
}

static List *
strings_in(Jsonb *array)
{
	List *strings = NIL;

	for (uint32 i = 0; array != NULL && JB_ROOT_IS_ARRAY(array) && i < JB_ROOT_COUNT(array); i++)
	{
		const JsonbValue *value = getIthJsonbValueFromContainer(&array->root, i);

		if (value->type == jbvString)
			strings = lappend(strings, pnstrdup(value->val.string.val, value->val.string.len));
	}
	return strings;
}

static bool
succeeds(RelataWork work, void *argument)
{
	ErrorData *error = relata_try(RELATA_TRY_AND_KEEP, work, argument);

	if (error != NULL && relata_error_is_transient(error->sqlerrcode))
		ReThrowError(error);
	return error == NULL;
}

/* It has text from a label, so it passes relata's hook like any statement of the owner's. */
static void
run_statement(void *argument)
{
	const Statement *statement = argument;

	relata_owner_query(statement->history, "%s", statement->text);
}

static bool
try_to_alter(const Undrop *undrop, const char *command)
{
	return succeeds(run_statement, &(Statement){undrop->retired->history,
												psprintf("ALTER TABLE %s %s", undrop->name,
														 command)});
}

static void
note_lost(Undrop *undrop, const UndropColumn *column, const char *what)
{
	undrop->lost = lappend(undrop->lost, psprintf("%s of column %s", what,
												  quote_identifier(column->revised->name)));
}

static char *
type_text(Oid type, int32 typmod)
{
	return format_type_extended(type, typmod,
								FORMAT_TYPE_TYPEMOD_GIVEN | FORMAT_TYPE_FORCE_QUALIFY);
}

static void
find_type(void *argument)
{
	UndropColumn *column = argument;

	parseTypeString(column->revised->type_name, &column->type, &column->typmod, 0);
}

/* Can the values that history has be given the type that the column now has?  */
static bool
type_fits(const Undrop *undrop, UndropColumn *column)
{
	int32 typmod = column->typmod;
	Oid base = getBaseTypeAndTypmod(column->type, &typmod);

	if (!undrop->trusts_code && (relata_type_traits(column->type) & RELATA_TYPE_DOMAIN))
		return false;
	if (base == column->stored.atttypid)
		return typmod == column->stored.atttypmod;
	column->is_text_of_type = column->stored.atttypid == TEXTOID &&
							  base >= FirstUnpinnedObjectId &&
							  !(relata_type_traits(base) & RELATA_TYPE_NAMES);
	return column->is_text_of_type;
}

static void
give_up_type(Undrop *undrop, UndropColumn *column)
{
	column->type = column->stored.atttypid;
	column->typmod = column->stored.atttypmod;
	note_lost(undrop, column, psprintf("type %s", column->revised->type_name));
}

/* Give history back the types that it let go of, where they are still there. */
static void
convert_history(Undrop *undrop)
{
	Oid history = undrop->retired->history;
	StringInfo changes = makeStringInfo();
	int level;

	foreach_ptr(UndropColumn, column, undrop->columns)
	{
		int32 typmod = column->typmod;
		Oid base = getBaseTypeAndTypmod(column->type, &typmod);

		if (base == column->stored.atttypid)
			continue;
		if (column->is_text_of_type)
			appendStringInfo(changes, ", ALTER %1$s TYPE %2$s USING %1$s::%2$s",
							 quote_identifier(column->revised->name), type_text(base, typmod));
		else
			give_up_type(undrop, column);
	}
	if (changes->len == 0)
		return;
	level = relata_value_settings_pin();
	relata_owner_ddl(history, "ALTER TABLE %s %s", relata_qualified_name(history),
					 changes->data + 1);
	AtEOXact_GUC(true, level);
}

/* Fill in undrop->columns, and give history their types. */
void
relata_undrop_read_columns(Undrop *undrop)
{
	const RelataRevision *last = llast(undrop->retired->revisions);
	Jsonb *recorded = relata_undrop_member(undrop->definition, "columns");
	Relation history = table_open(undrop->retired->history, NoLock);

	foreach_ptr(Jsonb, described, relata_json_elements(last->definition))
	{
		UndropColumn *column = palloc_object(UndropColumn);
		const RelataRevisionColumn *revised = &last->columns[foreach_current_index(described)];
		AttrNumber attnum = relata_column_in(RelationGetDescr(history), revised->name);

		if (attnum == InvalidAttrNumber)
			relata_history_mismatch(undrop->retired->history, revised->name);
		*column = (UndropColumn){revised, described, relata_undrop_member(recorded, revised->name),
								 .least = PG_INT64_MAX, .greatest = PG_INT64_MIN};
		memcpy(&column->stored, TupleDescAttr(RelationGetDescr(history), attnum - 1),
			   ATTRIBUTE_FIXED_PART_SIZE);
		if (!succeeds(find_type, column) || !type_fits(undrop, column))
			give_up_type(undrop, column);
		undrop->columns = lappend(undrop->columns, column);
	}
	table_close(history, NoLock);
	relata_undrop_survey(undrop);
	convert_history(undrop);
}

static const char *
expression_of(const Undrop *undrop, const UndropColumn *column, const char *kind)
{
	return undrop->trusts_code ? relata_label_text(column->described, kind) : NULL;
}

/* A change of type gives a column a new place in history, and leaves a hidden one in the old. */
static UndropColumn *
column_placed_at(const List *columns, const char *name)
{
	foreach_ptr(UndropColumn, column, columns)
		if (strcmp(name, column->revised->name) == 0 ||
			strcmp(name, relata_hidden_column_name(column->revised->id)) == 0)
			return column;
	return NULL;
}

static char *
creation(const Undrop *undrop, bool generates)
{
	Relation history = table_open(undrop->retired->history, NoLock);
	TupleDesc desc = RelationGetDescr(history);
	bool has_columns = relata_label_text(undrop->options, "companion") == NULL;
	List *left = list_copy(undrop->columns);
	StringInfo list = makeStringInfo();

	for (int i = 0; i < desc->natts; i++)
	{
		Form_pg_attribute attr = TupleDescAttr(desc, i);
		UndropColumn *column = column_placed_at(left, NameStr(attr->attname));

		if (has_columns && relata_column_of(desc, NameStr(attr->attname)) != RELATA_COLUMN_COUNT)
			appendStringInfo(list, ", %s %s", NameStr(attr->attname),
							 type_text(attr->atttypid, attr->atttypmod));
		if (column == NULL)
			continue;
		left = list_delete_ptr(left, column);
		appendStringInfo(list, ", %s %s", quote_identifier(column->revised->name),
						 type_text(column->type, column->typmod));
		if (column->stored.attcollation != get_typcollation(column->stored.atttypid) &&
			type_is_collatable(column->type))
			appendStringInfo(list, " COLLATE pg_catalog.%s",
							 quote_identifier(get_collation_name(column->stored.attcollation)));
		if (generates && expression_of(undrop, column, "generated") != NULL)
			appendStringInfo(list, " GENERATED ALWAYS AS (%s) STORED",
							 expression_of(undrop, column, "generated"));
	}
	table_close(history, NoLock);
	return psprintf("CREATE TABLE %s (%s) USING heap", undrop->name,
					list->len > 0 ? list->data + 2 : "");
}

static void
create_with_generated(void *argument)
{
	const Undrop *undrop = argument;

	relata_owner_ddl(undrop->retired->history, "%s", creation(undrop, true));
}

/* Did this default take its values from a sequence of the column's own? */
static bool
is_serial(const Undrop *undrop, const UndropColumn *column, const char *expression)
{
	const char *owned;

	if (expression == NULL || strncmp(expression, NEXTVAL, strlen(NEXTVAL)) != 0)
		return false;
	if (undrop->definition != NULL)
		return relata_label_text(column->recorded, "sequence") != NULL;

	/* One of that name that belongs to a column is another table's by now. */
	owned = relata_owner_query(undrop->retired->history,
							   "SELECT count(*) FROM pg_class c WHERE relkind = 'S'"
							   " AND format('nextval(%%L::regclass)', oid::regclass) = %s AND NOT "
							   "EXISTS ("
							   "  SELECT FROM pg_depend WHERE (classid, objid, refclassid) = "
							   "(c.tableoid, c.oid, c.tableoid))",
							   quote_literal_cstr(expression));
	return strcmp(owned, "0") == 0;
}

/* The sequence goes on beyond every value that the column has had. */
static bool
add_sequence(const Undrop *undrop, const UndropColumn *column, const char *identity)
{
	const char *name = quote_identifier(column->revised->name);
	const char *options = undrop->trusts_code ? relata_label_text(column->recorded, "sequence") :
												NULL;
	Oid schema = get_rel_namespace(undrop->relid);
	const char *sequence =
		quote_qualified_identifier(get_namespace_name(schema),
								   ChooseRelationName(get_rel_name(undrop->relid),
													  column->revised->name, "seq", schema, false));
	StringInfo sql = makeStringInfo();

	options = options != NULL ? options : "";
	if (identity != NULL)
		appendStringInfo(sql, "ALTER TABLE %s ALTER %s ADD GENERATED %s AS IDENTITY"
							  " (SEQUENCE NAME %s %s)",
						 undrop->name, name,
						 identity[0] == ATTRIBUTE_IDENTITY_ALWAYS ? "ALWAYS" : "BY DEFAULT",
						 sequence, options);
	else
		appendStringInfo(sql, "CREATE SEQUENCE %1$s %2$s OWNED BY %3$s.%4$s;"
							  " ALTER TABLE %3$s ALTER %4$s SET DEFAULT nextval(%5$s)",
						 sequence, options, undrop->name, name, quote_literal_cstr(sequence));
	if (!succeeds(run_statement, &(Statement){undrop->retired->history, sql->data}))
		return false;
	if (column->least <= column->greatest)
		relata_owner_query(undrop->retired->history,
						   "SELECT setval(seqrelid, least(seqmax, greatest(seqmin,"
						   " CASE WHEN seqincrement > 0 THEN %lld ELSE %lld END)))"
						   " FROM pg_sequence WHERE seqrelid = %s::regclass",
						   (long long) column->greatest, (long long) column->least,
						   quote_literal_cstr(sequence));
	return true;
}

static void
complete_column(Undrop *undrop, const UndropColumn *column)
{
	const char *name = quote_identifier(column->revised->name);
	const char *collation = relata_label_text(column->recorded, "collation");
	const char *identity = relata_label_text(column->recorded, "identity");
	const char *fallback = relata_label_text(column->described, "default");

	if (collation != NULL &&
		!(undrop->trusts_code &&
		  try_to_alter(undrop, psprintf("ALTER %s TYPE %s COLLATE %s", name,
										type_text(column->type, column->typmod), collation))))
		note_lost(undrop, column, psprintf("collation %s", collation));
	if (column->revised->excluded)
		note_lost(undrop, column, "excluded values");
	else if (column->was_erased)
		note_lost(undrop, column, "erased values");
	if (relata_label_flag(column->described, "not_null") &&
		(column->lacks_values || !try_to_alter(undrop, psprintf("ALTER %s SET NOT NULL", name))))
		note_lost(undrop, column, "NOT NULL");
	if (identity != NULL || is_serial(undrop, column, fallback))
	{
		if (!add_sequence(undrop, column, identity))
			note_lost(undrop, column, "the sequence");
	}
	else if (fallback != NULL &&
			 !(undrop->trusts_code &&
			   try_to_alter(undrop, psprintf("ALTER %s SET DEFAULT %s", name, fallback))))
		note_lost(undrop, column, psprintf("DEFAULT %s", fallback));
}

/* The name of its index may have been taken since. */
static void
add_key(Undrop *undrop, const char *key)
{
	const char *primary = strstr(key, " PRIMARY KEY ");
	const char *unnamed = primary != NULL ? primary : strstr(key, " UNIQUE ");

	if (!try_to_alter(undrop, psprintf("ADD %s", key)) &&
		(unnamed == NULL || !try_to_alter(undrop, psprintf("ADD%s", unnamed))))
		undrop->lost = lappend(undrop->lost, pstrdup(key));
}

/* Create the table, and set undrop->relid. */
void
relata_undrop_create_table(Undrop *undrop, Oid schema, const char *name)
{
	bool generates = succeeds(create_with_generated, undrop);

	if (!generates)
		relata_owner_ddl(undrop->retired->history, "%s", creation(undrop, false));
	undrop->relid = get_relname_relid(name, schema);
	foreach_ptr(const UndropColumn, column, undrop->columns)
	{
		const char *generated = relata_label_text(column->described, "generated");

		if (generated != NULL && !(generates && undrop->trusts_code))
			note_lost(undrop, column, psprintf("GENERATED ALWAYS AS (%s)", generated));
		complete_column(undrop, column);
	}
	foreach_ptr(const char, key, strings_in(relata_undrop_member(undrop->definition, "keys")))
		add_key(undrop, key);
	undrop->lost = list_concat(undrop->lost,
							   strings_in(relata_undrop_member(undrop->definition, "others")));
}

/*
 * Give a table that release 1.0 retired its primary key, once it has its rows.  Its revisions do
 * not say whether that included valid_from.  It did if the rows need that.
 */
void
relata_undrop_guess_key(Undrop *undrop)
{
	StringInfo list = makeStringInfo();

	foreach_ptr(const char, name, relata_revision_key(llast(undrop->retired->revisions)))
		appendStringInfo(list, "%s%s", list->len > 0 ? ", " : "", quote_identifier(name));
	if (list->len > 0 && !try_to_alter(undrop, psprintf("ADD PRIMARY KEY (%s)", list->data)) &&
		!try_to_alter(undrop, psprintf("ADD PRIMARY KEY (%s, valid_from)", list->data)))
		undrop->lost = lappend(undrop->lost, psprintf("PRIMARY KEY (%s)", list->data));
	undrop->lost = lappend(undrop->lost,
						   "any other constraints, indexes, identities, collations, triggers, "
						   "policies and partitions, and valid_from as part of the primary key: "
						   "release 1.0 kept no record of those");
}
