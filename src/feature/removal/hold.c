/*-------------------------------------------------------------------------
 * hold.c
 *		Place and lift legal holds.
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "miscadmin.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"
#include "utils/snapmgr.h"

#include "core/clock/event_log.h"
#include "core/store/holds.h"
#include "core/store/row_search.h"
#include "feature/removal/target.h"

#define MAX_NAME_BYTES 200

static char *
hold_name(FunctionCallInfo fcinfo)
{
	char *name = PG_ARGISNULL(0) ? "" : text_to_cstring(PG_GETARG_TEXT_PP(0));

	if (*name == '\0' || strlen(name) > MAX_NAME_BYTES || PG_ARGISNULL(1))
		ereport(ERROR,
				(errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				 errmsg("a hold needs a name of 1 to %d bytes, and a table", MAX_NAME_BYTES)));
	return name;
}

PG_FUNCTION_INFO_V1(relata_hold);
/*
 * SQL function relata.hold(): put rows, or a whole table, under a legal hold.
 * Returns how many rows it names, or NULL for a whole table.
 */
Datum
relata_hold(PG_FUNCTION_ARGS)
{
	const char *name = hold_name(fcinfo);
	const RelataStoredTable *table = relata_target_table(PG_GETARG_OID(1), ACL_SELECT);
	bool whole = PG_ARGISNULL(2) && PG_ARGISNULL(3);
	Jsonb *key = PG_ARGISNULL(2) ? NULL : PG_GETARG_JSONB_P(2);
	RelataIdSet rows;

	PreventCommandIfReadOnly("relata.hold()");
	PushActiveSnapshot(GetLatestSnapshot());
	if (whole)
		rows = relata_id_set_all();
	else
		rows = relata_target_rows(table, key, PG_ARGISNULL(3) ? NULL : PG_GETARG_ARRAYTYPE_P(3));
	PopActiveSnapshot();
	if (rows.count == 0)
		ereport(
			ERROR,
			(errcode(ERRCODE_NO_DATA_FOUND),
			 errmsg("no row of table \"%s\" matches", get_rel_name(PG_GETARG_OID(1))),
			 errhint(
				 "A hold begins with rows that exist. With no key, it covers the whole table.")));
	relata_hold_add(table->id, name, &rows,
					key != NULL ? relata_key_by_column_ids(table, key) : NULL);
	relata_event(table->id, PG_GETARG_OID(1), "hold", name);
	if (whole)
		PG_RETURN_NULL();
	PG_RETURN_INT64(relata_id_set_size(&rows));
}

PG_FUNCTION_INFO_V1(relata_release_hold);
/* SQL function relata.release_hold(): lift a legal hold from a table. */
Datum
relata_release_hold(PG_FUNCTION_ARGS)
{
	const char *name = hold_name(fcinfo);
	const RelataStoredTable *table = relata_target_table(PG_GETARG_OID(1), ACL_SELECT);

	PreventCommandIfReadOnly("relata.release_hold()");
	if (!relata_hold_remove(table->id, name))
		ereport(ERROR, (errcode(ERRCODE_UNDEFINED_OBJECT),
						errmsg("table \"%s\" is not under hold \"%s\"",
							   get_rel_name(PG_GETARG_OID(1)), name),
						errhint("The view relata.holds lists them.")));
	relata_event(table->id, PG_GETARG_OID(1), "release hold", name);
	PG_RETURN_VOID();
}
