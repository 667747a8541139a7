/*-------------------------------------------------------------------------
 * batch.c
 *		Turn the columns of some versions of a segment into datums.
 *
 * Release 1.0 stored text without reading it back, and a restore can bring text that the
 * database's encoding lacks.  Such a value is "unread": its datum is NULL, and its text is
 * at hand.  Each caller either uses that text, or refuses the version.
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "mb/pg_wchar.h"
#include "utils/guc.h"
#include "utils/rel.h"

#include "compat.h"
#include "core/catalog/tables.h"
#include "core/segment/batch.h"
#include "core/segment/large.h"
#include "core/table/column_map.h"
#include "core/value/attempt.h"
#include "core/value/value_input.h"

/* Add to a set the fields that must have been read for a column to be decoded. */
Bitmapset *
relata_fields_add(Bitmapset *fields, const SegmentColumn *column)
{
	for (int i = 0; i < (column->field == FIELD_TAG_FLAGS ? TAG_FIELD_COUNT : 1); i++)
		fields = bms_add_member(fields, column->field + i);
	if (column->field == FIELD_TAG_FLAGS || column->field == RELATA_SYSTEM_TO)
		fields = bms_add_member(fields, RELATA_SYSTEM_FROM);
	return fields;
}

/* Decode a field, from the first selected version to the last. */
SegmentVector
relata_batch_decode(const SegmentBatch *batch, SegmentField *field)
{
	return relata_segment_decode(batch->segment, field, batch->selected[0],
								 batch->selected[batch->nselected - 1] - batch->selected[0] + 1);
}

static SegmentValue
value_at(const SegmentVector *vector, int i)
{
	return (SegmentValue){vector->values.numbers[i],
						  vector->values.strings != NULL ? vector->values.strings[i] : NULL};
}

static bool
can_read_as(SegmentForm form, const SegmentType *type)
{
	if (form == FORM_INTEGER)
		return type->form == FORM_INTEGER ||
			   (type->form == FORM_NONE && type->length == sizeof(Oid));
	return form == FORM_DECIMAL ? type->oid == NUMERICOID : form == type->form;
}

/*
 * Find a column's field in the segment, and check its form.  NULL if it
 * stores no value.
 */
SegmentField *
relata_batch_field(const SegmentBatch *batch, const SegmentColumn *column)
{
	SegmentField *field = relata_segment_field(batch->segment, column->field);

	if (field != NULL && SEGMENT_FIELD_IS_NULL(field))
		field = NULL;
	if (field == NULL ? column->field < FIELD_SLOT_BASE : !can_read_as(field->form, &column->type))
		relata_segment_damaged(batch->segment, "A column is missing, or does not have its type.");
	return field;
}

/* One column of the selected versions, as it is being loaded. */
typedef struct Loading
{
	const SegmentBatch *batch;
	const SegmentType *type;
	SegmentForm form;
	SegmentVector vector;
	bool with_care;
	SegmentDatums *output;
} Loading;

static void
load_with_care(const Loading *loading, SegmentValue value, int i)
{
	SegmentText text = {pnstrdup((const char *) value.string, value.number),
						loading->batch->segment->encoding};
	SegmentDatums *output = loading->output;

	if (relata_value_recover(loading->type, &text, &output->values[i]))
		return;
	if (output->unread == NULL)
		output->unread = palloc0_array(SegmentText, loading->batch->nselected);
	output->unread[i] = text;
	output->nulls[i] = true;
}

/* A dictionary may have a large value just once, for versions that are not adjacent. */
static Datum
load_large(const Loading *loading, SegmentValue value, LargeNotes *loaded)
{
	LargeNote *note =
		relata_large_note(loaded, (LargeName){LARGE_BY_ADDRESS, 0, (uintptr_t) value.string});

	if (!note->is_set)
		note->datum = relata_value_load(loading->type, loading->form, value, MARK_VALUE,
										loading->batch->segment->encoding);
	note->is_set = true;
	return note->datum;
}

/*
 * Convert a field's selected values to datums.  Versions that repeat a value
 * share one datum.
 */
static void
load_values(void *argument)
{
	const Loading *loading = argument;
	const SegmentBatch *batch = loading->batch;
	const SegmentVector *vector = &loading->vector;
	Datum *values = loading->output->values;
	bool *nulls = loading->output->nulls;
	SegmentValue last = {0};
	int64 last_mark = MARK_NULL;
	LargeNotes large = {.context = CurrentMemoryContext};
	Datum datum = 0;

	for (int i = 0; i < batch->nselected; i++)
	{
		int place = batch->selected[i] - batch->selected[0];
		int64 mark = vector->marks != NULL ? vector->marks[place] : MARK_VALUE;
		SegmentValue value = value_at(vector, place);

		nulls[i] = mark == MARK_NULL;
		if (!nulls[i] &&
			(mark != last_mark || value.number != last.number || value.string != last.string))
		{
			if (loading->with_care)
			{
				load_with_care(loading, value, i);
				datum = values[i];
			}
			else if (value.string != NULL && value.number > LARGE_VALUE)
				datum = load_large(loading, value, &large);
			else
				datum = relata_value_load(loading->type, loading->form, value, mark,
										  batch->segment->encoding);
			last = value;
			last_mark = nulls[i] ? MARK_NULL : mark;
		}
		values[i] = datum;
	}
}

static void
load_default(const SegmentBatch *batch, const SegmentColumn *column, SegmentDatums *output)
{
	Datum value = relata_column_default(batch->set->history,
										(AttrNumber) (column - batch->set->layout->columns + 1));

	for (int i = 0; i < batch->nselected; i++)
	{
		output->values[i] = value;
		output->nulls[i] = false;
	}
}

static void
load_column(const SegmentBatch *batch, const SegmentColumn *column, SegmentDatums *output)
{
	SegmentField *field = relata_batch_field(batch, column);
	const SegmentType *type = &column->type;
	Loading loading = {.batch = batch, .type = type, .output = output};
	int level = 0;

	output->values = palloc0_array(Datum, batch->nselected);
	output->nulls = memset(palloc(batch->nselected), true, batch->nselected);
	output->unread = NULL;
	if (column->has_default && relata_segment_field(batch->segment, column->field) == NULL)
		load_default(batch, column, output);
	if (field == NULL)
		return;
	loading.form = field->form;
	loading.vector = relata_batch_decode(batch, field);
	if (type->needs_settings)
		level = relata_value_settings_pin();
	if (field->form != FORM_TEXT ||
		(type->verbatim && batch->segment->encoding == GetDatabaseEncoding()))
		load_values(&loading);
	else if ((relata_type_traits(type->oid) & RELATA_TYPE_MISREADS) != 0 ||
			 !relata_attempt(type->oid, load_values, &loading))
	{
		loading.with_care = true;
		load_values(&loading);
	}
	if (type->needs_settings)
		AtEOXact_GUC(true, level);
}

/*
 * Raise the error for a stored value that does not read back.  The text is left
 * out, since a policy may hide its row.
 */
void
relata_batch_refuse_unread(const SegmentBatch *batch, int attribute)
{
	Relation history = batch->set->history;

	ereport(ERROR,
			(errcode(ERRCODE_INVALID_TEXT_REPRESENTATION),
			 errmsg("cannot read a past value of column \"%s\" in %s",
					NameStr(TupleDescAttr(RelationGetDescr(history), attribute)->attname),
					relata_qualified_name(RelationGetRelid(history))),
			 errdetail("Segment %d has text that the column's type or the database's encoding does "
					   "not accept.",
					   batch->segment->number),
			 errhint("Leave out that column or that version. relata.versions() shows the text.")));
}

static void
load_tags(const SegmentBatch *batch, SegmentDatums *output)
{
	SegmentVector vectors[TAG_FIELD_COUNT];
	SegmentValue parts[TAG_FIELD_COUNT];

	output->values = palloc_array(Datum, batch->nselected);
	output->nulls = palloc0_array(bool, batch->nselected);
	output->unread = NULL;
	for (int part = 0; part < TAG_FIELD_COUNT; part++)
	{
		SegmentColumn column = {.field = FIELD_TAG_FLAGS + part,
								.type = {.form = FIELD_TAG_FLAGS + part == FIELD_TAG_SECRET ?
													 FORM_BYTES :
													 FORM_INTEGER}};

		vectors[part] = relata_batch_decode(batch, relata_batch_field(batch, &column));
	}
	for (int i = 0; i < batch->nselected; i++)
	{
		for (int part = 0; part < TAG_FIELD_COUNT; part++)
			parts[part] = value_at(&vectors[part], batch->selected[i] - batch->selected[0]);
		output->values[i] = relata_tag_join(parts);
	}
}

/* Load a column of a batch that is not empty, in the current memory context. */
SegmentDatums
relata_batch_load(const SegmentBatch *batch, const SegmentColumn *column)
{
	SegmentDatums datums;

	if (column->field == FIELD_TAG_FLAGS)
		load_tags(batch, &datums);
	else
		load_column(batch, column, &datums);
	return datums;
}
