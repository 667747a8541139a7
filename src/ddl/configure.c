/*-------------------------------------------------------------------------
 * configure.c
 *		relata.configure(): change a table's options.
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "catalog/pg_class.h"
#include "catalog/pg_inherits.h"
#include "miscadmin.h"
#include "utils/builtins.h"
#include "utils/datetime.h"
#include "utils/inval.h"
#include "utils/timestamp.h"

#include "catalog/label.h"
#include "catalog/tables.h"
#include "clock/event_log.h"
#include "ddl/adopt.h"
#include "ddl/indexes.h"

/* In ISO 8601, which reads back the same under any IntervalStyle. */
static char *
retention_text(Interval *retention)
{
	Interval none = {0};
	int style = IntervalStyle;
	char *iso;

	if (DatumGetBool(DirectFunctionCall2(interval_lt, IntervalPGetDatum(retention), IntervalPGetDatum(&none))))
		ereport(ERROR, (errcode(ERRCODE_INVALID_PARAMETER_VALUE), errmsg("retention must not be negative")));
	IntervalStyle = INTSTYLE_ISO_8601;
	iso = DatumGetCString(DirectFunctionCall1(interval_out, IntervalPGetDatum(retention)));
	IntervalStyle = style;
	return iso;
}

/* An option that is NULL stays as it is. */
PG_FUNCTION_INFO_V1(relata_configure);
Datum
relata_configure(PG_FUNCTION_ARGS)
{
	Oid relid = PG_ARGISNULL(0) ? InvalidOid : PG_GETARG_OID(0);
	uint64 id;
	ListCell *cell;

	relata_lock_as_owner(relid);
	id = relata_table_required(relid)->id;
	if (!PG_ARGISNULL(1))
		relata_label_set_flag(RelationRelationId, relid, "reads_current", relata_parse_reads(PG_GETARG_TEXT_PP(1)));
	if (!PG_ARGISNULL(2))
		relata_label_set_text(RelationRelationId, relid, "retention", retention_text(PG_GETARG_INTERVAL_P(2)));
	if (!PG_ARGISNULL(3))
		relata_label_set_flag(RelationRelationId, relid, "skip_unchanged", PG_GETARG_BOOL(3));
	if (!PG_ARGISNULL(4))
		relata_label_set_flag(RelationRelationId, relid, "require_purpose", PG_GETARG_BOOL(4));

	/* A cached plan may name only a partition. */
	foreach(cell, find_all_inheritors(relid, NoLock, NULL))
		CacheInvalidateRelcacheByRelid(lfirst_oid(cell));
	relata_indexes_update(relid, false);
	relata_event(id, relid, "configure", JsonbToCString(NULL, &relata_label_get(RelationRelationId, relid)->root, 0));
	PG_RETURN_VOID();
}
