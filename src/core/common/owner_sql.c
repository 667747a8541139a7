/*-------------------------------------------------------------------------
 * owner_sql.c
 *		Run our own SQL on a table, as its owner.
 *
 * The SQL can reach code that the owner wrote, such as a cast, so it runs with
 * the owner's privileges rather than the caller's.  It sees every live row, whatever the row
 * security, the isolation level and the table's way of reading.
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "catalog/pg_class.h"
#include "executor/spi.h"
#include "miscadmin.h"
#include "postmaster/bgworker.h"
#include "utils/lsyscache.h"
#include "utils/snapmgr.h"
#include "utils/syscache.h"

#include "compat.h"
#include "core/base/mode.h"
#include "core/base/support.h"
#include "core/catalog/tables.h"
#include "core/catalog/read_context.h"
#include "core/common/own_sql.h"
#include "core/common/owner_sql.h"
#include "core/common/run_as.h"

static bool own_ddl = false;

/*
 * Is the utility statement now starting one of ours?  Only the first to ask is
 * told so: what that statement runs in turn, like an event trigger, is not.
 */
bool
relata_take_own_ddl(void)
{
	bool was = own_ddl;

	own_ddl = false;
	return was;
}

/*
 * Choose the role that runs our SQL on a table: normally its owner.
 *
 * An owner who may not use the table's schema cannot name it.  The caller stands in, so this is
 * only for a table that the caller has named, and might as well have queried or altered.  A worker
 * has named nothing, so it never stands in.
 */
static Oid
role_for(Oid relid)
{
	Oid owner = relata_relation_owner(relid);

	if (!OidIsValid(owner))
		elog(ERROR, "cache lookup failed for relation %u", relid);
	return MyBgworkerEntry != NULL || relata_may_use_schema_of(relid, owner) ? owner : GetUserId();
}

static void
execute_in_present(const char *sql)
{
	RELATA_READ_AS(RELATA_READ_PRESENT, relata_sql_execute(sql, NULL, 0, NULL));
}

static char *
run(Oid relid, const char *sql, bool ddl)
{
	MemoryContext caller = CurrentMemoryContext;
	char *result;
	RelataSavedRole saved = relata_run_as(role_for(relid), RELATA_RUN_ON_ALL_ROWS);

	SPI_connect();
	RELATA_WITH(own_ddl, ddl, execute_in_present(sql));
	result = SPI_tuptable != NULL && SPI_processed > 0 ? relata_result_text(0, 1) : NULL;
	if (result != NULL)
		result = MemoryContextStrdup(caller, result);
	SPI_finish();
	relata_run_as_end(saved);
	return result;
}

#define FORMAT_SQL(sql, format) \
	do \
	{ \
		va_list args; \
		int needed; \
\
		va_start(args, format); \
		needed = appendStringInfoVA(sql, format, args); \
		va_end(args); \
		if (needed == 0) \
			break; \
		enlargeStringInfo(sql, needed); \
	} while (true)

/*
 * Run one utility statement, given as a printf format, as the owner of "relid".
 * Our own utility hook lets it through.
 */
void
relata_owner_ddl(Oid relid, const char *format, ...)
{
	StringInfo sql = makeStringInfo();

	FORMAT_SQL(sql, format);
	run(relid, sql->data, true);
}

/*
 * Run a query, given as a printf format, as the owner of "relid".  Returns its
 * first value as text, or NULL if there is none.
 */
char *
relata_owner_query(Oid relid, const char *format, ...)
{
	StringInfo sql = makeStringInfo();

	FORMAT_SQL(sql, format);
	return run(relid, sql->data, false);
}
