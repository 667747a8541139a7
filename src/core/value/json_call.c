/*-------------------------------------------------------------------------
 * json_call.c
 *		as_json(): the writer of json_value.c, for relata's own queries.
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "catalog/pg_type.h"
#include "utils/guc.h"
#include "utils/typcache.h"

#include "core/value/json_value.h"
#include "core/value/text_settings.h"

/* Pinning the settings costs more than writing a row, and the common types do not need it. */
static bool
needs_settings(Oid type)
{
	return type != BOOLOID && type != INT2OID && type != INT4OID && type != INT8OID &&
		   type != NUMERICOID && type != TEXTOID && type != VARCHAROID && type != UUIDOID &&
		   type != DATEOID && type != TIMESTAMPOID && type != TIMESTAMPTZOID && type != JSONBOID;
}

static bool
row_needs_settings(HeapTupleHeader row)
{
	TupleDesc desc =
		lookup_rowtype_tupdesc(HeapTupleHeaderGetTypeId(row), HeapTupleHeaderGetTypMod(row));
	bool needs = false;

	for (int i = 0; i < desc->natts; i++)
		needs |= needs_settings(TupleDescAttr(desc, i)->atttypid);
	ReleaseTupleDesc(desc);
	return needs;
}

PG_FUNCTION_INFO_V1(relata_as_json);
/*
 * SQL function relata_internal.as_json(): a value of any type as jsonb,
 * whatever the session's settings.
 */
Datum
relata_as_json(PG_FUNCTION_ARGS)
{
	Oid type = get_fn_expr_argtype(fcinfo->flinfo, 0);
	bool pins = type == RECORDOID ?
					row_needs_settings(PG_GETARG_HEAPTUPLEHEADER(0)) :
					needs_settings(type);
	int level = pins ? relata_text_settings_pin() : 0;
	JsonbValue value = relata_json_value(PG_GETARG_DATUM(0), type);

	if (pins)
		AtEOXact_GUC(true, level);
	PG_RETURN_JSONB_P(JsonbValueToJsonb(&value));
}
