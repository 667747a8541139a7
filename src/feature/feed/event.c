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

#include "compat.h"
#include "core/provenance/actor.h"
#include "core/value/json_value.h"
#include "core/value/json_writer.h"
#include "feature/feed/event.h"
#include "feature/lineage/entry.h"

#define EVENT_KEYS 13
#define AUTHOR_KEYS 9
#define VERSION_KEYS 6 /* that provenance has beside those of its author */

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
	image->verbatim = image->key = RELATA_JSON_NULL;
	for (int i = 0; i < shape->count; i++)
	{
		JsonbPair *pair = &image->columns.val.object.pairs[i];
		uint32 column = shape->keys[i].order;
		const char *verbatim;

		pair->key = shape->keys[i].key;
		pair->value.type = jbvNull;
		if (nulls[column])
			continue;
		pair->value = relata_json_value(values[column], types[column]);
		if (types[column] != JSONOID && types[column] != JSONBOID)
			continue;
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

/* Note what an event needs of a version.  "wrote" is the commit that holds its record. */
RelataVersionFacts
relata_version_facts(const RelataVersion *version, uint64 table_id, TimestampTz wrote)
{
	return (RelataVersionFacts){.flags = version->tag.flags,
								.record = version->tag.record,
								.ended_by = version->tag.ended_by,
								.system_from = version->system_from,
								.ceased = relata_version_ceased(version),
								.valid_to = version->valid_to,
								.wrote = wrote,
								.origin = relata_version_origin(version, table_id)};
}

/* Which side of its row's event is a version that the commit closed, or else opened? */
RelataSide
relata_event_side(uint8 flags, bool closed)
{
	if (flags & RELATA_TAG_ENDED)
		return closed ? RELATA_CORRECTED : RELATA_ENDED;
	return closed ? RELATA_BEFORE : RELATA_AFTER;
}

/* Is there nothing of the row to tell this reader? */
bool
relata_event_is_empty(const RelataRowEvent *row)
{
	for (RelataSide side = 0; side < RELATA_SIDES; side++)
		if (row->images[side] != NULL)
			return false;
	return true;
}

/* The version that was opened, or else the one that was closed. */
static RelataSide
main_side(const RelataRowEvent *row)
{
	if (row->facts[RELATA_AFTER] != NULL)
		return RELATA_AFTER;
	if (row->facts[RELATA_ENDED] != NULL)
		return RELATA_ENDED;
	return row->facts[RELATA_BEFORE] != NULL ? RELATA_BEFORE : RELATA_CORRECTED;
}

static bool
is_opened(RelataSide side)
{
	return side == RELATA_AFTER || side == RELATA_ENDED;
}

/*
 * Return the number of the provenance record that explains a row's event, or 0.  A policy that
 * hides a new version hides its provenance too.
 */
uint32
relata_event_record(const RelataRowEvent *row)
{
	RelataSide side = main_side(row);

	if (row->images[side] == NULL)
		return 0;
	return is_opened(side) ? row->facts[side]->record : row->facts[side]->ended_by;
}

static const char *
ref_or_null(RelataRef ref)
{
	return ref.row_id != 0 ? relata_ref_text(ref) : NULL;
}

static bool
has_provenance(const RelataRowEvent *row)
{
	return row->author != NULL && row->author->fields.type != jbvNull;
}

/*
 * Write what relata.provenance() said of the version as it was opened.  A retraction opens none,
 * so it has no "ref", and derives from the version that it closed.  "text" is as for a writer.
 */
static pg_attribute_always_inline JsonbValue
write_provenance(StringInfo text, const RelataRowEvent *row)
{
	RelataSide side = main_side(row);
	const RelataVersionFacts *facts = row->facts[side];
	const RelataAuthor *author = row->author;
	bool opened = is_opened(side);
	RelataRef ref = {row->table_id, row->row_id, facts->system_from};
	RelataJsonWriter out = relata_writer_open(text, AUTHOR_KEYS + VERSION_KEYS);

	relata_writer_plain(&out, "ref", opened ? ref_or_null(ref) : NULL);
	if (text != NULL)
		relata_json_add_bytes(text, author->text->data, author->text->len);
	for (int i = 0; text == NULL && i < author->fields.val.object.nPairs; i++)
		out.tree.val.object.pairs[out.tree.val.object.nPairs++] =
			author->fields.val.object.pairs[i];
	relata_writer_value(&out, "ended", NULL);
	relata_writer_string(&out, "table", row->table);
	if (!author->has_method)
		relata_writer_plain(
			&out, "method",
			relata_default_method(opened ? facts->flags : RELATA_TAG_ENDED));
	relata_writer_integer(&out, "row_id", row->row_id);
	relata_writer_time(&out, "recorded_at", opened ? facts->wrote : row->stamp);
	relata_writer_plain(&out, "derived_from", ref_or_null(opened ? facts->origin : ref));
	return relata_writer_close(&out);
}

/* Make an event's "provenance". */
JsonbValue
relata_event_provenance(const RelataRowEvent *row)
{
	return has_provenance(row) ? write_provenance(NULL, row) : RELATA_JSON_NULL;
}

static const JsonbValue *
columns_of(const RelataImage *image)
{
	return image != NULL ? &image->columns : NULL;
}

static const char *
change_of(const RelataRowEvent *row)
{
	if (row->images[RELATA_AFTER] != NULL)
		return row->images[RELATA_BEFORE] != NULL ? "update" : "insert";
	return row->images[RELATA_BEFORE] != NULL ? "delete" : "correct";
}

/*
 * Write the event for one row.  Only live versions are its "before" and "after", so a consumer
 * that keeps live rows can pass over all the rest.  "text" is as for a writer.
 */
static pg_attribute_always_inline JsonbValue
write_row(StringInfo text, const RelataRowEvent *row)
{
	const RelataImage *before = row->images[RELATA_BEFORE];
	const RelataImage *after = row->images[RELATA_AFTER];
	const RelataImage *ended = row->images[RELATA_ENDED];
	const RelataImage *opened = after != NULL ? after : ended;
	bool is_live = before != NULL || after != NULL;
	RelataJsonWriter out = relata_writer_open(text, EVENT_KEYS);

	relata_writer_plain(&out, "op", row->op != NULL ? row->op : change_of(row));
	if (is_live)
		relata_writer_value(&out, "after", columns_of(after));
	if (after == NULL)
		relata_writer_value(&out, "ended", columns_of(ended));
	relata_writer_string(&out, "table", row->table);
	if (is_live)
		relata_writer_value(&out, "before", columns_of(before));
	relata_writer_integer(&out, "row_id", row->row_id);
	if (before != NULL && after == NULL)
	{
		if (ended != NULL && !row->hides_valid_to)
			relata_writer_time(&out, "valid_to", row->facts[RELATA_ENDED]->valid_to);
		else
			relata_writer_value(&out, "valid_to", NULL);
	}
	if (opened != NULL && opened->verbatim.type != jbvNull)
		relata_writer_value(&out, "verbatim", &opened->verbatim);
	if (!is_live || row->images[RELATA_CORRECTED] != NULL)
		relata_writer_value(&out, "corrected", columns_of(row->images[RELATA_CORRECTED]));
	if (!has_provenance(row))
		relata_writer_value(&out, "provenance", NULL);
	else if (text == NULL)
		relata_json_put(&out.tree, "provenance", relata_event_provenance(row));
	else
	{
		relata_writer_key(text, "provenance");
		write_provenance(text, row);
		relata_json_add_bytes(text, ",", 1);
	}
	relata_writer_time(&out, "system_time", row->stamp);
	return relata_writer_close(&out);
}

/* Make the event for one row. */
JsonbValue
relata_event_row(const RelataRowEvent *row)
{
	return write_row(NULL, row);
}

/* Append the same event as text.  Its author must have been printed. */
void
relata_event_row_append(StringInfo out, const RelataRowEvent *row)
{
	write_row(out, row);
}

static JsonbValue
erasure(const char *op, const char *table, TimestampTz stamp, int64 row_id)
{
	JsonbValue event = relata_event_new(op, table, stamp);

	relata_json_put(&event, "row_id", row_id != 0 ? relata_json_integer(row_id) : RELATA_JSON_NULL);
	if (row_id == 0)
		relata_json_put(&event, "all", relata_json_boolean(true));
	return event;
}

/* Make a "forget" event.  A row id of 0 stands for all rows. */
JsonbValue
relata_event_forget(const char *table, TimestampTz stamp, int64 row_id)
{
	return erasure("forget", table, stamp, row_id);
}

static JsonbValue
array_of(const List *strings)
{
	JsonbValue *items = palloc_array(JsonbValue, list_length(strings));

	foreach_ptr(const char, string, strings)
		items[foreach_current_index(string)] = relata_json_string(string);
	return (JsonbValue){.type = jbvArray, .val.array = {list_length(strings), items, false}};
}

/* Make a "forget_columns" event, from C strings.  A row id of 0 stands for all rows. */
JsonbValue
relata_event_forget_columns(const char *table, TimestampTz stamp, int64 row_id,
							const List *columns)
{
	JsonbValue event = erasure("forget_columns", table, stamp, row_id);

	relata_json_put(&event, "columns", array_of(columns));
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

/* Make the object that describes a revision, with room for one more key.  See primary_key.h. */
JsonbValue
relata_event_revision(const RelataRevision *revision, const List *key)
{
	JsonbValue schema = relata_json_object(6);

	relata_json_put(&schema, "key", array_of(key));
	relata_json_put(&schema, "table",
					relata_json_string(
						quote_qualified_identifier(revision->schema_name, revision->table_name)));
	relata_json_put(&schema, "columns",
					relata_json_value(CStringGetTextDatum(revision->definition), JSONOID));
	relata_json_put(&schema, "revision", relata_json_integer(revision->number));
	relata_json_put(&schema, "fingerprint", relata_json_string(revision->fingerprint));
	return schema;
}

static JsonbValue
text_if_given(const char *string)
{
	return relata_json_string(*string != '\0' ? pstrdup(string) : NULL);
}

/* Describe the author of a record, which may be NULL.  The result does not point into it. */
RelataAuthor
relata_event_author(const RelataRecord *record)
{
	JsonbValue object;

	if (record == NULL || record->erased)
		return (RelataAuthor){.fields = RELATA_JSON_NULL};
	object = relata_json_object(AUTHOR_KEYS);
	relata_json_put(&object, "role", text_if_given(record->role));
	relata_json_put(&object, "login",
					text_if_given(*record->login != '\0' ? record->login : record->role));
	if (*record->method != '\0')
		relata_json_put(&object, "method", text_if_given(record->method));
	relata_json_put(&object, "reason", text_if_given(record->reason));
	relata_json_put(&object, "source", text_if_given(relata_record_source(record)));
	relata_json_put(&object, "purpose", text_if_given(record->purpose));
	if (*record->actor != '\0')
		relata_json_put(&object, "actor", text_if_given(record->actor));
	if (*record->context != '\0')
		relata_json_put(&object, "context",
						relata_json_value(relata_context_jsonb(record->context), JSONBOID));
	relata_json_put(&object, "confidence",
					relata_json_value(Float8GetDatum(record->confidence), FLOAT8OID));
	return (RelataAuthor){.fields = object, .has_method = *record->method != '\0'};
}

/* Prepare a known author for relata_event_row_append(). */
void
relata_author_print(RelataAuthor *author)
{
	StringInfo text = author->text = makeStringInfo();

	relata_json_append(text, &author->fields);
	text->data[text->len - 1] = ',';
	memmove(text->data, text->data + 1, text->len--);
}
