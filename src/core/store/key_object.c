/*-------------------------------------------------------------------------
 * key_object.c
 *		Keys that are given as a JSON object of column values.
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"

#include "compat.h"
#include "core/catalog/tables.h"
#include "core/store/key_object.h"
#include "core/value/json_input.h"

#define BY_ROW_ID "Choose the rows by their _row_id instead."

/*
 * Split a key given as a JSON object into a list of RelataKeyMember.  Raises an
 * error if it is not an object, is empty, or has a null.
 */
List *
relata_key_members(Jsonb *key)
{
	JsonbIterator *iterator = JsonbIteratorInit(&key->root);
	List *members = NIL;
	JsonbValue name;

	if (!JB_ROOT_IS_OBJECT(key) || JB_ROOT_COUNT(key) == 0)
		ereport(ERROR,
				(errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				 errmsg("key must be a JSON object with at least one column"),
				 errhint("For example: '{\"id\": 7}'.")));
	JsonbIteratorNext(&iterator, &name, true);
	while (JsonbIteratorNext(&iterator, &name, true) == WJB_KEY)
	{
		RelataKeyMember *member = palloc0_object(RelataKeyMember);

		member->name = pnstrdup(name.val.string.val, name.val.string.len);
		JsonbIteratorNext(&iterator, &member->value, true);
		if (member->value.type == jbvNull)
			ereport(ERROR,
					(errcode(ERRCODE_NULL_VALUE_NOT_ALLOWED),
					 errmsg("key has a null for column \"%s\"", member->name),
					 errhint(BY_ROW_ID)));
		members = lappend(members, member);
	}
	return members;
}

/*
 * Return a key member's value as input text for a type.  A JSON string loses
 * its quotes, unless the type is jsonb.
 */
char *
relata_key_member_text(RelataKeyMember *member, Oid type)
{
	return relata_json_input_text(&member->value, type);
}

/* Look up the equality operator for a key member's type.  Raises an error if it has none. */
TypeCacheEntry *
relata_key_member_equality(const RelataKeyMember *member, Oid type)
{
	TypeCacheEntry *entry = lookup_type_cache(type, TYPECACHE_EQ_OPR | TYPECACHE_EQ_OPR_FINFO);

	if (!OidIsValid(entry->eq_opr))
		ereport(ERROR,
				(errcode(ERRCODE_UNDEFINED_FUNCTION),
				 errmsg("column \"%s\" has a type with no equality", member->name),
				 errhint(BY_ROW_ID)));
	return entry;
}

static Oid
column_type(Oid relid, const char *name)
{
	AttrNumber attnum = strlen(name) < NAMEDATALEN ? get_attnum(relid, name) : 0;

	if (attnum <= 0)
		ereport(ERROR,
				(errcode(ERRCODE_UNDEFINED_COLUMN),
				 errmsg("column \"%s\" of table \"%s\" does not exist", name,
						get_rel_name(relid))));
	return getBaseType(get_atttype(relid, attnum));
}

/* Read here first, so that an error does not quote SQL that the user never wrote. */
static char *
literal(RelataKeyMember *member, Oid type)
{
	char *text = relata_key_member_text(member, type);
	Oid input;
	Oid parameter;

	getTypeInputInfo(type, &input, &parameter);
	OidInputFunctionCall(input, text, parameter, -1);
	return psprintf("%s::%s", quote_literal_cstr(text),
					format_type_extended(type, -1,
										 FORMAT_TYPE_TYPEMOD_GIVEN | FORMAT_TYPE_FORCE_QUALIFY));
}

/*
 * Which of relata's columns a key means by this name, or RELATA_COLUMN_COUNT.  Once the user has
 * had a column _row_id, that name never chooses rows by their ids, as those are other rows.
 */
RelataColumn
relata_key_member_own(Oid relid, const RelataKeyMember *member)
{
	RelataColumn own = relata_column_named(relid, member->name);
	const RelataTable *table = own == RELATA_ROW_ID ? relata_table(relid) : NULL;

	return table != NULL ? relata_column_named(table->history, member->name) : own;
}

/*
 * Return a SQL condition that matches a key in the table, whose alias must be
 * "t".  It means the same on every search_path.
 */
char *
relata_key_condition(Oid relid, Jsonb *key)
{
	StringInfo condition = makeStringInfo();

	foreach_ptr(RelataKeyMember, member, relata_key_members(key))
	{
		RelataColumn own = relata_key_member_own(relid, member);
		const RelataTable *table = own != RELATA_COLUMN_COUNT ? relata_table(relid) : NULL;
		Oid type = table != NULL ? relata_columns[own].type : column_type(relid, member->name);
		const char *column = table != NULL ? relata_column_sql(table, "t", own) :
											 psprintf("t.%s", quote_identifier(member->name));
		const char *value = literal(member, type);

		appendStringInfoString(condition, condition->len > 0 ? " AND " : "");
		generate_operator_clause(condition, column, type,
								 relata_key_member_equality(member, type)->eq_opr, value, type);
	}
	return condition->data;
}
