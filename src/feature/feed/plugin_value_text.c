/*-------------------------------------------------------------------------
 * plugin_value_text.c
 *		Values as JSON text, for the output plugin.
 *
 * Pinning the settings that a value's text depends on costs more than the rest of
 * a small transaction, so it waits until a value needs it.
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "utils/builtins.h"
#include "utils/float.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"
#include "utils/timestamp.h"

#include "compat.h"
#include "core/value/json_value.h"
#include "core/value/text_settings.h"
#include "feature/feed/event.h"
#include "feature/feed/plugin_value_text.h"

/* The GUC level at which the settings are pinned, or 0. */
static int pinned = 0;

/*
 * Reset the state for a new transaction.  If the last ended in an error, that
 * undid its settings.
 */
void
relata_value_text_begin(void)
{
	pinned = 0;
}

/* Fix the settings that output functions depend on, until relata_value_text_end(). */
void
relata_value_text_pin_settings(void)
{
	if (pinned == 0)
		pinned = relata_text_settings_pin();
}

/* Restore the settings, if this transaction's values needed them pinned. */
void
relata_value_text_end(void)
{
	if (pinned != 0)
		AtEOXact_GUC(true, pinned);
}

/*
 * Pin the settings if floats need that.  Any positive extra_float_digits gives
 * the shortest text.
 */
static void
pin_for_floats(void)
{
	if (extra_float_digits <= 0)
		relata_value_text_pin_settings();
}

/*
 * Append a value as JSON text, and return its relata_json_verbatim().  The
 * commonest types are written directly, with no tree.
 */
const char *
relata_value_text_append(StringInfo out, Datum value, Oid type)
{
	JsonbValue json;
	text *string;

	switch (type)
	{
		case INT4OID:
		case INT8OID:
			out->len += pg_lltoa(type == INT4OID ? DatumGetInt32(value) : DatumGetInt64(value),
								 relata_json_room(out, MAXINT8LEN + 1));
			return NULL;
		case TIMESTAMPTZOID:
			json = relata_json_time_briefly(DatumGetTimestampTz(value));
			relata_json_add_bytes(out, "\"", 1);
			relata_json_add_bytes(out, json.val.string.val, json.val.string.len);
			relata_json_add_bytes(out, "\"", 1);
			return NULL;
		case TEXTOID:
		case VARCHAROID:
		case BPCHAROID:
			string = DatumGetTextPP(value);
			relata_json_append_string(out, VARDATA_ANY(string), (int) VARSIZE_ANY_EXHDR(string));
			return NULL;
		case FLOAT4OID:
		case FLOAT8OID:
			pin_for_floats();
			break;
		case BOOLOID:
		case INT2OID:
		case NUMERICOID:
		case UUIDOID:
		case DATEOID:
		case TIMESTAMPOID:
		case JSONBOID:
			break;
		default:
			relata_value_text_pin_settings();
			type = getBaseType(type);
	}
	json = relata_json_value(value, type);
	relata_json_append(out, &json);
	return relata_json_verbatim(value, type, &json);
}

/*
 * Return relata_event_author() of a record, valid until the next call.  The last is cached:
 * one record mostly serves many rows, and the next often differs only in its salt.
 */
const RelataAuthor *
relata_decoded_author(const RelataRecord *record)
{
	static MemoryContext context = NULL;
	static RelataAuthor author;
	static const char *bytes;
	static int known = 0;
	MemoryContext caller;
	int length;

	if (record == NULL || record->erased)
		return NULL;
	length = record->length - RELATA_RECORD_SALT_END;
	if (bytes != NULL && length == known &&
		memcmp(record->bytes + RELATA_RECORD_SALT_END, bytes, length) == 0)
		return &author;
	if (context == NULL)
		context =
			AllocSetContextCreate(TopMemoryContext, "relata decoded author", ALLOCSET_SMALL_SIZES);
	known = 0;
	MemoryContextReset(context);
	pin_for_floats();
	caller = MemoryContextSwitchTo(context);
	author = relata_event_author(record);
	relata_author_print(&author);
	bytes = memcpy(palloc(length), record->bytes + RELATA_RECORD_SALT_END, length);
	known = length;
	MemoryContextSwitchTo(caller);
	return &author;
}
