/*-------------------------------------------------------------------------
 * sql_text.c
 *		Pieces of SQL that mean the same on every search_path.
 *
 * Upserts and cascades fire users' triggers, which expect the session's search_path.
 * So that is left alone, and every name in our statements has its schema.
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/stratnum.h"
#include "catalog/objectaddress.h"
#include "catalog/pg_class.h"
#include "catalog/pg_collation.h"
#include "catalog/pg_type.h"
#include "executor/tstoreReceiver.h"
#include "lib/stringinfo.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"
#include "utils/typcache.h"

#include "core/catalog/tables.h"
#include "core/common/sql_text.h"

/*
 * Return SQL that casts the expression "value" to a type, and to a collation if
 * one is given.
 */
char *
relata_sql_cast(const char *value, Oid type, int32 typmod, Oid collation)
{
	ObjectAddress address = {CollationRelationId, collation, 0};
	char *cast =
		psprintf("%s::%s", value,
				 format_type_extended(type, typmod,
									  FORMAT_TYPE_TYPEMOD_GIVEN | FORMAT_TYPE_FORCE_QUALIFY));

	return OidIsValid(collation) ?
			   psprintf("(%s COLLATE %s)", cast, getObjectIdentity(&address, false)) :
			   cast;
}

/*
 * Return SQL that compares two expressions by the equality that a key of the
 * left type uses.  NULL if that cannot compare the two.
 */
char *
relata_sql_equal(const char *left, Oid left_type, const char *right, Oid right_type)
{
	const TypeCacheEntry *key = lookup_type_cache(getBaseType(left_type), TYPECACHE_BTREE_OPFAMILY);
	const TypeCacheEntry *other = lookup_type_cache(getBaseType(right_type),
													TYPECACHE_BTREE_OPFAMILY);
	Oid equality = get_opfamily_member(key->btree_opf, key->btree_opintype, other->btree_opintype,
									   BTEqualStrategyNumber);
	StringInfo sql = makeStringInfo();

	if (!OidIsValid(equality) ||
		(get_typtype(key->btree_opintype) == TYPTYPE_PSEUDO && key != other))
		return NULL;
	generate_operator_clause(sql, left, left_type, equality, right, right_type);
	return sql->data;
}

/* Return SQL that compares a column of the row "t" with an expression, as one of its keys does. */
char *
relata_sql_same_key(const RelataKey *key, const FormData_pg_attribute *column, const char *other,
					Oid other_type)
{
	const char *own = psprintf("t.%s", quote_identifier(NameStr(column->attname)));
	char *equal = relata_sql_equal(own, column->atttypid, other, other_type);

	if (!key->nulls_equal || column->attnotnull)
		return equal;
	return psprintf("(%s OR %s IS NULL AND %s IS NULL)", equal, own, other);
}

/* Return the call of relata.portion() for two expressions in period time. */
char *
relata_sql_portion(const RelataPeriod *period, const char *from, const char *to)
{
	return psprintf("relata.portion(%s, %s)", relata_period_text_sql(period, from),
					relata_period_text_sql(period, to));
}

/*
 * Return "table t WHERE condition" for a table's live rows; the caller may go
 * on with AND.  All of a plain table's rows count.
 */
char *
relata_sql_live_rows(Oid relid)
{
	const char *name = relata_qualified_name(relid);

	if (relata_table(relid) == NULL)
		return psprintf("%s t WHERE true", name);
	if (get_rel_relkind(relid) != RELKIND_PARTITIONED_TABLE)
		return psprintf("ONLY %s t WHERE true", name);
	return psprintf("%s t WHERE relata.is_live(t.*) AND %s" SQL_EQ "'infinity'", name,
					relata_column_sql(relata_table(relid), "t", RELATA_SYSTEM_TO));
}
