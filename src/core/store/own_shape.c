/*-------------------------------------------------------------------------
 * own_shape.c
 *		relata.versions(): every version as it was written.
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "funcapi.h"
#include "utils/builtins.h"
#include "utils/guc.h"
#include "utils/memutils.h"
#include "utils/snapmgr.h"

#include "compat.h"
#include "core/base/call.h"
#include "core/catalog/find.h"
#include "core/store/reader_privileges.h"
#include "core/value/json_value.h"
#include "core/value/text_settings.h"

static Jsonb *
version_json(RelataVersionScan *scan, const RelataReader *reader)
{
	const RelataVersion *version = relata_version_scan_current(scan);
	const RelataRevision *revision = relata_version_scan_revision(scan);
	JsonbValue object = relata_json_object(revision->ncolumns + RELATA_COLUMN_COUNT);
	const JsonbValue own[] = {relata_json_time(version->valid_from),
							  relata_json_time(version->valid_to),
							  relata_json_time(version->system_from),
							  relata_json_time(version->system_to),
							  relata_json_integer(version->row_id)};

	for (int i = 0; i < revision->ncolumns; i++)
	{
		Oid type;
		bool isnull;
		Datum value;

		if (!relata_reader_sees_column(reader, &revision->columns[i]))
			continue;
		value = relata_version_scan_value(scan, revision->columns[i].slot, &type, &isnull);
		relata_json_put(&object, revision->columns[i].name,
						isnull ? RELATA_JSON_NULL : relata_json_value(value, type));
	}
	for (RelataColumn column = 0; column < RELATA_TAG; column++)
		if (relata_reader_sees_own_column(reader, column))
			relata_json_put(&object, relata_revision_own_name(revision, column), own[column]);

	/* No column of the user's can have this name. */
	{
		JsonbValue about = relata_json_object(2);

		relata_json_put(&about, "revision", relata_json_integer(revision->number));
		relata_json_put(&about, "live",
						relata_json_boolean(!(version->tag.flags & RELATA_TAG_ENDED)));
		relata_json_put(&object, relata_columns[RELATA_TAG].name, about);
	}
	return JsonbValueToJsonb(&object);
}

PG_FUNCTION_INFO_V1(relata_versions);
/*
 * SQL function relata.versions(): every version of a table, live or retired, in
 * its own shape.
 */
Datum
relata_versions(PG_FUNCTION_ARGS)
{
	const ReturnSetInfo *result = (ReturnSetInfo *) fcinfo->resultinfo;
	const RelataStoredTable *table = relata_stored_table_named(relata_table_argument(fcinfo),
															   GetActiveSnapshot());
	RelataVersionScan *scan = relata_version_scan_begin(table, GetActiveSnapshot());
	RelataReader *reader = relata_reader_begin(table, scan);
	MemoryContext scratch = AllocSetContextCreate(CurrentMemoryContext, "relata versions",
												  ALLOCSET_DEFAULT_SIZES);
	MemoryContext caller;
	int level;

	InitMaterializedSRF(fcinfo, MAT_SRF_USE_EXPECTED_DESC);
	if (PG_ARGISNULL(1))
		relata_version_scan_all(scan);
	else if (relata_reader_sees_own_column(reader, RELATA_ROW_ID))
		relata_version_scan_rows(scan, PG_GETARG_INT64(1), PG_GETARG_INT64(1));
	else
		aclcheck_error_col(ACLCHECK_NO_PRIV, OBJECT_COLUMN,
						   ((RelataRevision *) llast(table->revisions))->table_name,
						   relata_columns[RELATA_ROW_ID].name);

	/* Policies must run under the caller's settings. */
	level = relata_reader_sees_all_rows(reader) ? relata_text_settings_pin() : 0;
	caller = MemoryContextSwitchTo(scratch);
	for (; relata_version_scan_next(scan) != NULL; MemoryContextReset(scratch))
	{
		int row_level;
		Datum json;

		if (!relata_reader_sees_row(reader))
			continue;
		row_level = level == 0 ? relata_text_settings_pin() : 0;
		json = JsonbPGetDatum(version_json(scan, reader));
		if (row_level != 0)
			AtEOXact_GUC(true, row_level);
		relata_return_row(result, &json, NULL);
	}
	MemoryContextSwitchTo(caller);
	if (level != 0)
		AtEOXact_GUC(true, level);
	relata_reader_end(reader);
	relata_version_scan_end(scan);
	return (Datum) 0;
}
