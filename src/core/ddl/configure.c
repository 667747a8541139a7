/*-------------------------------------------------------------------------
 * configure.c
 *		relata.configure(): change a table's options.
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "catalog/pg_class.h"
#include "miscadmin.h"
#include "utils/builtins.h"
#include "utils/datetime.h"
#include "utils/timestamp.h"

#include "compat.h"
#include "core/base/progress.h"
#include "core/catalog/label.h"
#include "core/catalog/tables.h"
#include "core/clock/event_log.h"
#include "core/ddl/adopt.h"
#include "core/ddl/exclusion.h"
#include "core/ddl/indexes.h"
#include "core/ddl/move_columns.h"
#include "core/ddl/period_columns.h"
#include "core/worker/task.h"

/*
 * Check a retention, and print it in ISO 8601, which reads back the same under
 * any IntervalStyle.
 */
static char *
retention_text(Interval *retention)
{
	Interval none = {0};
	int style = IntervalStyle;
	char *iso;

	if (DatumGetBool(DirectFunctionCall2(interval_lt, IntervalPGetDatum(retention),
										 IntervalPGetDatum(&none))))
		ereport(ERROR,
				(errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				 errmsg("retention must not be negative")));

	/* This refuses one that reaches back beyond the calendar. */
	DirectFunctionCall2(timestamptz_mi_interval, TimestampTzGetDatum(GetCurrentTimestamp()),
						IntervalPGetDatum(retention));
	IntervalStyle = INTSTYLE_ISO_8601;
	iso = DatumGetCString(DirectFunctionCall1(interval_out, IntervalPGetDatum(retention)));
	IntervalStyle = style;
	return iso;
}

/*
 * Set a table's retention, or clear it if NULL.  "has_horizon" is never
 * cleared: once versions may have been removed, queries must always check their
 * times.
 */
static void
set_retention(Oid relid, Interval *retention)
{
	relata_label_set_text(RelationRelationId, relid, "retention",
						  retention != NULL ? retention_text(retention) : NULL);
	if (retention == NULL)
		return;
	relata_label_set_flag(RelationRelationId, relid, "has_horizon", true);
	relata_task_request(relata_task_named("retention"));
}

static void
move_columns(Oid relid, bool into_table)
{
	RELATA_WITH_PROGRESS(relata_move_columns(relid, into_table));
}

static void
exclude_columns(Oid relid, const List *names)
{
	RELATA_WITH_PROGRESS(relata_exclude_columns(relid, names));
}

PG_FUNCTION_INFO_V1(relata_configure);
/*
 * SQL function relata.configure(): change the options of a table.  An option
 * that is NULL stays as it is.
 */
Datum
relata_configure(PG_FUNCTION_ARGS)
{
	Oid relid = PG_ARGISNULL(0) ? InvalidOid : PG_GETARG_OID(0);
	uint64 id;

	relata_lock_as_owner(relid);
	id = relata_table_required(relid)->id;
	if (PG_NARGS() > 7 && !PG_ARGISNULL(7))
		move_columns(relid, PG_GETARG_BOOL(7));
	if (PG_NARGS() > 9 && !PG_ARGISNULL(9))
		exclude_columns(relid, relata_parse_names(PG_GETARG_ARRAYTYPE_P(9)));
	if (PG_NARGS() > 8 && !PG_ARGISNULL(8))
		relata_declare_period(relid, relata_parse_names(PG_GETARG_ARRAYTYPE_P(8)));
	if (!PG_ARGISNULL(1))
		relata_label_set_flag(RelationRelationId, relid, "reads_current",
							  relata_parse_reads(PG_GETARG_TEXT_PP(1)));
	if (!PG_ARGISNULL(6) && PG_GETARG_BOOL(6) == !PG_ARGISNULL(2))
		ereport(ERROR,
				(errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				 errmsg("keep_forever contradicts retention"),
				 errhint("Give either a retention, or keep_forever => true.")));
	if (!PG_ARGISNULL(2) || !PG_ARGISNULL(6))
		set_retention(relid, PG_ARGISNULL(2) ? NULL : PG_GETARG_INTERVAL_P(2));
	if (!PG_ARGISNULL(5))
		relata_label_set_flag(RelationRelationId, relid, "expire_deleted", PG_GETARG_BOOL(5));
	if (!PG_ARGISNULL(3))
		relata_label_set_flag(RelationRelationId, relid, "skip_unchanged", PG_GETARG_BOOL(3));
	if (!PG_ARGISNULL(4))
		relata_label_set_flag(RelationRelationId, relid, "require_purpose", PG_GETARG_BOOL(4));
	relata_label_reach_partitions(relid);
	relata_indexes_update(relid, false);
	relata_event(id, relid, "configure",
				 JsonbToCString(NULL, &relata_label_of(relid)->root, 0));
	PG_RETURN_VOID();
}
