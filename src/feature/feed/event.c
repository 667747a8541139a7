/*-------------------------------------------------------------------------
 * event.c
 *		The JSON of each event, for the SQL feed and the decoding plugin alike.
 *
 * doc/changes.md describes it.  Keys may be added, but none changed.
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "utils/builtins.h"

#include "core/value/json_value.h"
#include "feature/feed/event.h"

#define EVENT_KEYS 11

/* Each key's "order" is the number of its column. */
struct RelataShape
{
	int count;
	JsonbPair keys[FLEXIBLE_ARRAY_MEMBER];
};

static int
compare_pairs(const void *a, const void *b)
{
	return relata_json_compare_keys(&((const JsonbPair *) a)->key, &((const JsonbPair *) b)->key);
}

/* A column whose name is NULL is left out. */
RelataShape *
relata_shape_new(int ncolumns, const char *const *names)
{
	RelataShape *shape = palloc0(offsetof(RelataShape, keys) + sizeof(JsonbPair) * ncolumns);

	for (int i = 0; i < ncolumns; i++)
		if (names[i] != NULL)
			shape->keys[shape->count++] = (JsonbPair){.key = relata_json_string(pstrdup(names[i])),
													  .order = i};
	qsort(shape->keys, shape->count, sizeof(JsonbPair), compare_pairs);
	return shape;
}

/*
 * Convert a row's values to the JSON of an event.  The arrays are in the order
 * of the shape's names, and have base types.
 */
void
relata_shape_image(const RelataShape *shape, const Datum *values, const bool *nulls,
				   const Oid *types, RelataImage *image)
{
	image->columns = relata_json_object(shape->count);
	image->columns.val.object.nPairs = shape->count;
	image->verbatim = RELATA_JSON_NULL;
	for (int i = 0; i < shape->count; i++)
	{
		JsonbPair *pair = &image->columns.val.object.pairs[i];
		uint32 column = shape->keys[i].order;
		const char *verbatim;

		*pair = shape->keys[i];
		if (nulls[column])
			continue;
		pair->value = relata_json_value(values[column], types[column]);
		verbatim = relata_json_verbatim(values[column], types[column], &pair->value);
		if (verbatim == NULL)
			continue;
		if (image->verbatim.type == jbvNull)
			image->verbatim = relata_json_object(shape->count);
		relata_json_put(&image->verbatim, pair->key.val.string.val, relata_json_string(verbatim));
	}
}

/* Make an event with the keys that all have: "op", "table" and "system_time". */
JsonbValue
relata_event_new(const char *op, const char *table, TimestampTz stamp)
{
	JsonbValue event = relata_json_object(EVENT_KEYS);

	relata_json_put(&event, "op", relata_json_string(op));
	relata_json_put(&event, "table", relata_json_string(table));
	relata_json_put(&event, "system_time", relata_json_time(stamp));
	return event;
}

/* Make a "begin" or "commit" event, with the cursors before and after its commit. */
JsonbValue
relata_event_boundary(const char *op, const char *table, TimestampTz stamp, const char *previous,
					  const char *position)
{
	JsonbValue event = relata_event_new(op, table, stamp);

	relata_json_put(&event, "position", relata_json_string(position));
	relata_json_put(&event, "previous", relata_json_string(previous));
	return event;
}

/*
 * Make the event for one row.  Unless row->op says otherwise, it is an insert,
 * an update or a delete, according to which of "before" and "after" it has.
 */
JsonbValue
relata_event_row(const RelataRowEvent *row)
{
	const char *change = row->after == NULL ? "delete" :
											  (row->before == NULL ? "insert" : "update");
	JsonbValue event = relata_json_object(EVENT_KEYS);

	relata_json_put(&event, "op", relata_json_string(row->op != NULL ? row->op : change));
	relata_json_put(&event, "after", row->after != NULL ? row->after->columns : RELATA_JSON_NULL);
	relata_json_put(&event, "table", relata_json_string(row->table));
	relata_json_put(&event, "before",
					row->before != NULL ? row->before->columns : RELATA_JSON_NULL);
	relata_json_put(&event, "row_id", relata_json_integer(row->row_id));
	if (row->after == NULL)
		relata_json_put(&event, "valid_to",
						row->has_successor ? relata_json_time(row->valid_to) : RELATA_JSON_NULL);
	else if (row->after->verbatim.type != jbvNull)
		relata_json_put(&event, "verbatim", row->after->verbatim);
	relata_json_put(&event, "provenance",
					row->provenance != NULL ? *row->provenance : RELATA_JSON_NULL);
	relata_json_put(&event, "system_time", relata_json_time(row->stamp));
	return event;
}

/* A row id of 0 stands for all rows. */
JsonbValue
relata_event_forget(const char *table, TimestampTz stamp, int64 row_id)
{
	JsonbValue event = relata_event_new("forget", table, stamp);

	relata_json_put(&event, "row_id", row_id != 0 ? relata_json_integer(row_id) : RELATA_JSON_NULL);
	if (row_id == 0)
		relata_json_put(&event, "all", relata_json_boolean(true));
	return event;
}

/* Make a "schema" event.  Each side is from relata_event_revision(), or null. */
JsonbValue
relata_event_schema(const char *table, TimestampTz stamp, JsonbValue before, JsonbValue after)
{
	JsonbValue event = relata_event_new("schema", table, stamp);

	relata_json_put(&event, "before", before);
	relata_json_put(&event, "after", after);
	return event;
}

/* Make the object that describes a schema revision.  "definition" is its columns, as JSON. */
JsonbValue
relata_event_revision(const char *table, int32 number, const char *fingerprint,
					  const char *definition)
{
	JsonbValue schema = relata_json_object(4);

	relata_json_put(&schema, "table", relata_json_string(table));
	relata_json_put(&schema, "columns",
					relata_json_value(CStringGetTextDatum(definition), JSONOID));
	relata_json_put(&schema, "revision", relata_json_integer(number));
	relata_json_put(&schema, "fingerprint", relata_json_string(fingerprint));
	return schema;
}

static JsonbValue
text_if_given(const char *string)
{
	return relata_json_string(*string != '\0' ? string : NULL);
}

/* Make an event's "provenance" object.  It is null if the record is NULL or erased. */
JsonbValue
relata_event_provenance(const RelataRecord *record)
{
	JsonbValue object;

	if (record == NULL || record->erased)
		return RELATA_JSON_NULL;
	object = relata_json_object(6);
	relata_json_put(&object, "role", text_if_given(record->role));
	relata_json_put(&object, "method", text_if_given(record->method));
	relata_json_put(&object, "reason", text_if_given(record->reason));
	relata_json_put(&object, "source", text_if_given(record->source));
	relata_json_put(&object, "purpose", text_if_given(record->purpose));
	relata_json_put(&object, "confidence",
					relata_json_value(Float8GetDatum(record->confidence), FLOAT8OID));
	return object;
}
