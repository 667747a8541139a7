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

/* By the equality that a key of the left type uses.  NULL if that cannot compare the two. */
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

/* "table t WHERE condition", which may go on with AND.  A plain table's rows all count. */
char *
relata_sql_live_rows(Oid relid)
{
	const char *name = relata_qualified_name(relid);

	if (relata_table(relid) == NULL)
		return psprintf("%s t WHERE true", name);
	if (get_rel_relkind(relid) != RELKIND_PARTITIONED_TABLE)
		return psprintf("ONLY %s t WHERE true", name);
	return psprintf("%s t WHERE relata.is_live(t.*) AND t.system_to" SQL_EQ "'infinity'", name);
}

/* An error's context would quote a page of SQL that the user did not write. */
static void
rethrow_without(const char *sql, MemoryContext context)
{
	ErrorData *error;
	char *quoted;

	MemoryContextSwitchTo(context);
	error = CopyErrorData();
	quoted = error->context != NULL ? strstr(error->context, sql) : NULL;
	if (quoted == NULL)
		return;
	FlushErrorState();
	*quoted = '\0';
	error->context = psprintf("%s...%s", error->context, quoted + strlen(sql));
	ReThrowError(error);
}

/* SPI is connected. */
void
relata_sql_run(const char *sql, const SPIExecuteOptions *options)
{
	MemoryContext context = CurrentMemoryContext;

	PG_TRY();
	{
		if (SPI_execute_extended(sql, options) < 0)
			elog(ERROR, "could not run a generated statement");
	}
	PG_CATCH();
	{
		rethrow_without(sql, context);
		PG_RE_THROW();
	}
	PG_END_TRY();
}

/* A column, from 1, of the first row that the last statement gave. */
char *
relata_sql_result(int column)
{
	return SPI_getvalue(SPI_tuptable->vals[0], SPI_tuptable->tupdesc, column);
}

/* Run a query into the result of a function that has called InitMaterializedSRF(). */
void
relata_sql_return(FunctionCallInfo fcinfo, const char *sql)
{
	const ReturnSetInfo *info = (ReturnSetInfo *) fcinfo->resultinfo;
	SPIExecuteOptions options = {.read_only = true, .dest = CreateTuplestoreDestReceiver()};

	SetTuplestoreDestReceiverParams(options.dest, info->setResult,
									info->econtext->ecxt_per_query_memory, false, NULL, NULL);
	relata_sql_run(sql, &options);
}
