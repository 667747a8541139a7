/*-------------------------------------------------------------------------
 * writer.c
 *		Pack versions into segments.
 *
 * Versions come in order of row id and then of system time, so what a row's versions share
 * lies in runs.  A version's end is mostly the next one's beginning, and its origin the
 * previous one, and then only that fact is stored.
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "mb/pg_wchar.h"
#include "miscadmin.h"
#include "utils/builtins.h"
#include "utils/memutils.h"
#include "utils/timestamp.h"

#include "compat.h"
#include "core/clock/clock.h"
#include "core/common/random.h"
#include "core/segment/writer.h"
#include "lib/codec/bloom.h"

/* A dump writes a segment as one value, in hex, and text can be several times a datum's size. */
#define LARGEST_VERSION (64 * 1024 * 1024)

/* Encoding holds several trial copies of the strings at once. */
#define STRING_SHARE 32

#define SPARSE_ROW_IDS 4
#define BLOOM_BITS 6
#define INDEXED_BLOOM_BITS 18

/* One field of the segment being filled. */
typedef struct Builder
{
	SegmentColumn column;
	int source; /* the attribute's index, or for a part of the tag -1 */
	CodecValues values;
	CodecValues marks;
	bool omitted;
	bool has_distant_repeats; /* of a large value */
} Builder;

struct SegmentWriter
{
	MemoryContext context;
	MemoryContext segment_context;
	MemoryContext version_context;
	SegmentSet *set;
	int32 era;
	int encoding; /* of its text */
	int guc_level;
	int capacity;
	size_t budget; /* for strings */
	int nbuilders;
	Builder *builders; /* by ascending field, so relata's own are at their numbers */
	bool has_original;

	/* Of the segment being filled. */
	LargeNotes large; /* the stored forms of its large values */
	int count;
	int row_count;
	size_t bytes;
	size_t largest; /* the most that one version added */
};

static bool
value_survives(const SegmentColumn *column, Datum datum, LargeNotes *passed, size_t *size)
{
	LargeNote *note = column->type.length == -1 && !column->type.verbatim ?
						  relata_large_note(passed,
											relata_large_name(column->field, datum, false)) :
						  NULL;
	size_t before = *size;

	if (note == NULL)
		return relata_value_survives(&column->type, datum, size);
	if (note->is_set)
		*size += (size_t) note->stored.number;
	else if (relata_value_survives(&column->type, datum, size))
		*note = (LargeNote){note->name, true, {.number = (int64) (*size - before)}, 0};
	return note->is_set;
}

/*
 * Would a segment give back this version as it is?  "passed" has the large values that earlier
 * calls have tried.  This needs relata_value_settings_pin(), and leaks into the current memory
 * context.
 */
bool
relata_segment_can_hold(const SegmentLayout *layout, TupleTableSlot *version, LargeNotes *passed)
{
	size_t size = 0;

	slot_getallattrs(version);
	for (int i = 0; i < layout->natts; i++)
	{
		const SegmentColumn *column = &layout->columns[i];

		if (column->field == FIELD_ABSENT ||
			(version->tts_isnull[i] && column->field > FIELD_SLOT_BASE))
			continue;
		if (version->tts_isnull[i] ||
			!value_survives(column, version->tts_values[i], passed, &size))
			return false;
	}
	return size <= LARGEST_VERSION;
}

static int
compare_builders(const void *a, const void *b)
{
	return ((const Builder *) a)->column.field - ((const Builder *) b)->column.field;
}

static void
make_builders(SegmentWriter *writer, const SegmentLayout *layout)
{
	writer->builders = palloc0_array(Builder, layout->natts + TAG_FIELD_COUNT);
	for (int i = 0; i < layout->natts; i++)
		if (layout->columns[i].field != FIELD_ABSENT && layout->columns[i].field != FIELD_TAG_FLAGS)
			writer->builders[writer->nbuilders++] = (Builder){.column = layout->columns[i],
															  .source = i};
	for (int field = FIELD_TAG_FLAGS; field < FIELD_TAG_FLAGS + TAG_FIELD_COUNT; field++)
	{
		SegmentType type = {.form = field == FIELD_TAG_SECRET ? FORM_BYTES : FORM_INTEGER};

		writer->builders[writer->nbuilders++] = (Builder){
			.column = {.field = field, .type = type, .encoding = CODEC_ID_COUNT}, .source = -1};
	}
	qsort(writer->builders, writer->nbuilders, sizeof(Builder), compare_builders);
}

/*
 * Begin to write versions into new segments of a set.
 *
 * It uses up to half of maintenance_work_mem, or a few times the size of one version.
 *
 * "original" is NULL, or the segment that all its versions come from.  The new one then lacks
 * the same fields, and has the same encoding, so it can hold whatever that one did.  The
 * versions' values must then stay where they are in memory, as those of one batch do.
 */
SegmentWriter *
relata_segment_writer_begin(SegmentSet *set, int32 era, const Segment *original)
{
	MemoryContext context = AllocSetContextCreate(CurrentMemoryContext, "relata segment writer",
												  ALLOCSET_DEFAULT_SIZES);
	MemoryContext caller = MemoryContextSwitchTo(context);
	SegmentWriter *writer = palloc0_object(SegmentWriter);
	size_t memory = (size_t) maintenance_work_mem * 1024;
	size_t fitting;

	*writer = (SegmentWriter){.context = context,
							  .set = set,
							  .era = era,
							  .budget = Min(memory / STRING_SHARE, 4 * 1024 * 1024)};
	writer->encoding = original != NULL ? original->encoding : GetDatabaseEncoding();
	writer->segment_context = AllocSetContextCreate(context, "relata segment",
													ALLOCSET_DEFAULT_SIZES);
	writer->version_context = AllocSetContextCreate(context, "relata version",
													ALLOCSET_DEFAULT_SIZES);
	writer->has_original = original != NULL;
	writer->large.context = writer->segment_context;
	make_builders(writer, set->layout);
	fitting = memory / 4 / (3 * sizeof(int64) * writer->nbuilders);
	writer->capacity = (int) Min(Max(fitting, 64), SEGMENT_VERSIONS);
	for (Builder *builder = writer->builders; builder < writer->builders + writer->nbuilders;
		 builder++)
	{
		builder->values = codec_values(&relata_segment_memory, writer->capacity,
									   builder->column.type.form >= FORM_TEXT);
		builder->marks = codec_values(&relata_segment_memory, writer->capacity, false);
		builder->omitted =
			original != NULL && relata_segment_field(original, builder->column.field) == NULL;
	}
	writer->guc_level = relata_value_settings_pin();
	MemoryContextSwitchTo(caller);
	return writer;
}

/*
 * Store a column of history even if the original segment has no field for it.  Call this before
 * adding a version, if some will no longer have the default that such a segment shows.
 */
void
relata_segment_writer_include(SegmentWriter *writer, AttrNumber attnum)
{
	for (int i = 0; i < writer->nbuilders; i++)
		if (writer->builders[i].source == attnum - 1)
			writer->builders[i].omitted = false;
}

static SegmentValue
value_at(const CodecValues *values, int i)
{
	return (SegmentValue){values->numbers[i], values->strings != NULL ? values->strings[i] : NULL};
}

/* Make the field's zone map and bloom filter. */
static void
summarize(const Builder *builder, SegmentField *field, CodecBuffer *blooms)
{
	uint64_t *hashes = palloc(sizeof(uint64_t) * builder->values.count);
	CodecBuffer bloom = {.memory = &relata_segment_memory};
	int count = 0;

	field->least = PG_INT64_MAX;
	field->greatest = PG_INT64_MIN;
	for (int i = 0, last = -1; i < builder->values.count; i++)
	{
		SegmentKey key;

		if (builder->marks.numbers[i] == MARK_NULL ||
			(last >= 0 && codec_values_equal(&builder->values, last, i)))
			continue;
		key = relata_value_key(&builder->column.type, value_at(&builder->values, last = i));
		field->least = Min(field->least, key.ordinal);
		field->greatest = Max(field->greatest, key.ordinal);
		hashes[count++] = key.hash;
	}

	/* Times are asked for by range.  The zone of row ids says enough, unless they are sparse. */
	if (field->number > FIELD_SLOT_BASE ||
		(field->number == RELATA_ROW_ID &&
		 (uint64) field->greatest - (uint64) field->least > (uint64) count * SPARSE_ROW_IDS))
	{
		codec_bloom_build(hashes, count, builder->column.indexed ? INDEXED_BLOOM_BITS : BLOOM_BITS,
						  &bloom);
		field->bloom = relata_segment_part(&bloom);
		codec_put_bytes(blooms, bloom.bytes, bloom.size);
		codec_buffer_free(&bloom);
	}
	pfree(hashes);
}

static void
mark_neighbours(Builder *builder, const CodecValues *system_from, int step)
{
	for (int i = Max(-step, 0); i < system_from->count - Max(step, 0); i++)
		if (builder->values.numbers[i] == system_from->numbers[i + step])
			builder->marks.numbers[i] = MARK_NEIGHBOUR;
}

/* Give numerics as integers, if all can be. */
static bool
make_decimal(const Builder *builder, CodecValues *values, CodecValues *marks)
{
	CodecValues digits = codec_values(&relata_segment_memory, values->count, false);
	CodecValues scales = codec_values(&relata_segment_memory, values->count, false);

	for (int i = 0; i < values->count; i++)
	{
		int64 number = 0;
		int scale = MARK_NULL - 1;

		if (marks->numbers[i] != MARK_NULL &&
			!relata_value_decimal(value_at(values, i), &number, &scale))
			return false;
		digits.numbers[i] = number;
		scales.numbers[i] = scale + 1;
	}
	*values = digits;
	*marks = scales;
	return true;
}

/*
 * Where a mark makes the value unnecessary, repeat a neighbour's, which costs
 * least to encode.
 */
static void
fill_gaps(CodecValues *values, const CodecValues *marks, bool decimal)
{
	int last = -1;

	for (int i = 0; i < values->count; i++)
	{
		if (marks->numbers[i] == MARK_VALUE || (decimal && marks->numbers[i] != MARK_NULL))
		{
			for (int gap = 0; last < 0 && gap < i; gap++)
				codec_value_copy(values, gap, values, i);
			last = i;
		}
		else if (last >= 0)
			codec_value_copy(values, i, values, last);
	}
}

/*
 * Would the strings fit in memory with every repeat spelled out, as an encoding
 * that the user has set might store them?
 */
static bool
repeats_fit(const SegmentWriter *writer, const CodecValues *values)
{
	return codec_strings_size(values) <= writer->bytes + writer->budget;
}

/* Encode one column's values and append them.  Returns false if the field is left out. */
static bool
encode_field(const SegmentWriter *writer, Builder *builder, SegmentField *field, CodecBuffer *data,
			 CodecBuffer *blooms)
{
	CodecBuffer streams = {.memory = &relata_segment_memory};
	CodecId encoding = builder->column.encoding;
	CodecValues values = builder->values;
	CodecValues marks = builder->marks;
	bool any = false;

	*field = (SegmentField){.number = builder->column.field,
							.form = builder->column.type.form,
							.key = builder->column.type.key};
	for (int i = 0; i < marks.count; i++)
		any |= marks.numbers[i] != MARK_NULL;
	if (builder->omitted || (!any && !builder->column.has_default))
		return false;
	if (!any)
	{
		*field = (SegmentField){.number = field->number,
								.form = FORM_INTEGER,
								.key = KEY_INTEGER,
								.least = PG_INT64_MAX,
								.greatest = PG_INT64_MIN};
		values = marks;
	}
	else if (field->key != KEY_NONE)
		summarize(builder, field, blooms);
	if (field->number == RELATA_SYSTEM_TO || field->number == FIELD_TAG_ORIGIN_FROM)
		mark_neighbours(builder, &writer->builders[RELATA_SYSTEM_FROM].values,
						field->number == RELATA_SYSTEM_TO ? 1 : -1);
	if (field->key == KEY_NUMERIC && make_decimal(builder, &values, &marks))
		field->form = FORM_DECIMAL;
	for (int i = 0; i < marks.count; i++)
		field->has_marks |= marks.numbers[i] != MARK_VALUE;
	if (field->has_marks)
	{
		fill_gaps(&values, &marks, field->form == FORM_DECIMAL);
		codec_encode(&marks, CODEC_MEASURED, &streams);
	}
	if (!repeats_fit(writer, &values) && encoding != CODEC_DICTIONARY)
		encoding = builder->has_distant_repeats ? CODEC_DICTIONARY : CODEC_RLE;
	if (encoding == CODEC_ID_COUNT || !codec_encode_as(&values, encoding, &streams))
		codec_encode(&values, CODEC_MEASURED, &streams);
	relata_segment_compress(field, &streams);
	field->streams = relata_segment_part(&streams);
	codec_put_bytes(data, streams.bytes, streams.size);
	codec_buffer_free(&streams);
	return true;
}

static void
write_segment(SegmentWriter *writer)
{
	MemoryContext caller = MemoryContextSwitchTo(writer->segment_context);
	Segment segment = {.number = relata_segments_new_number(writer->set),
					   .versions = writer->count,
					   .encoding = writer->encoding};
	CodecBuffer data = {.memory = &relata_segment_memory};
	CodecBuffer blooms = {.memory = &relata_segment_memory};

	segment.fields = palloc_array(SegmentField, writer->nbuilders);
	codec_extend(&data, VARHDRSZ);
	for (Builder *builder = writer->builders; builder < writer->builders + writer->nbuilders;
		 builder++)
	{
		CHECK_FOR_INTERRUPTS();
		builder->values.count = builder->marks.count = writer->count;
		segment.nfields += encode_field(writer, builder, &segment.fields[segment.nfields], &data,
										&blooms);
		builder->has_distant_repeats = false;
	}
	codec_put_bytes(&data, blooms.bytes, blooms.size);
	SET_VARSIZE(data.bytes, data.size);
	relata_segments_insert(writer->set,
						   (SegmentEntry){.number = segment.number,
										  .era = writer->era,
										  .versions = writer->count,
										  .row_count = writer->row_count},
						   relata_segment_header(&segment), (const bytea *) data.bytes);
	MemoryContextSwitchTo(caller);
	MemoryContextReset(writer->segment_context);
	writer->large.table = NULL;
	writer->count = writer->row_count = 0;
	writer->bytes = writer->largest = 0;
}

/* Add one value to a column's builder.  Returns how many bytes it had to copy. */
static size_t
append(SegmentWriter *writer, Builder *builder, SegmentValue value, bool isnull)
{
	CodecValues *values = &builder->values;
	LargeNote *twin = NULL;
	int i = writer->count;

	builder->marks.numbers[i] = isnull ? MARK_NULL : MARK_VALUE;
	values->numbers[i] = value.number;
	if (values->strings == NULL)
		return 0;
	values->strings[i] = isnull ? (const uint8 *) "" : value.string;
	if (i > 0 && codec_values_equal(values, i - 1, i))
	{
		values->strings[i] = values->strings[i - 1];
		return 0;
	}
	if (value.number > LARGE_VALUE)
		twin = relata_large_note(&writer->large,
								 (LargeName){LARGE_BY_HASH, builder->column.field,
											 codec_hash_string(value.string, value.number)});
	if (twin != NULL && twin->stored.number == value.number &&
		(twin->stored.string == value.string ||
		 memcmp(twin->stored.string, value.string, value.number) == 0))
	{
		values->strings[i] = twin->stored.string;
		builder->has_distant_repeats = true;
		return 0;
	}
	values->strings[i] = memcpy(MemoryContextAlloc(writer->segment_context, value.number),
								values->strings[i], value.number);
	if (twin != NULL)
		twin->stored = value_at(values, i);
	return value.number;
}

/* A row's versions stay together if they can, above all those that share a large value. */
static bool
is_full(const SegmentWriter *writer, bool new_row)
{
	if (new_row)
		return writer->count >= writer->capacity - writer->capacity / 16 ||
			   writer->bytes > writer->budget;
	return writer->count == writer->capacity || writer->bytes - writer->largest > writer->budget;
}

static SegmentValue
stored_text(const SegmentWriter *writer, SegmentText text)
{
	if (text.encoding != writer->encoding)
		text.string = pg_server_to_any(text.string, (int) strlen(text.string), writer->encoding);
	return (SegmentValue){(int64) strlen(text.string), (const uint8 *) text.string};
}

static SegmentValue
stored_value(const SegmentWriter *writer, const SegmentType *type, Datum datum)
{
	SegmentValue value = relata_value_store(type, datum);

	if (type->form != FORM_TEXT || writer->encoding == GetDatabaseEncoding())
		return value;
	return stored_text(writer, (SegmentText){pnstrdup((const char *) value.string, value.number),
											 GetDatabaseEncoding()});
}

/* As append(), for a datum that is not null.  One that this segment has had is not read again. */
static size_t
append_datum(SegmentWriter *writer, Builder *builder, Datum datum)
{
	const SegmentType *type = &builder->column.type;
	LargeNote *note =
		type->length == -1 ?
			relata_large_note(&writer->large, relata_large_name(builder->column.field, datum,
																writer->has_original)) :
			NULL;
	size_t bytes = append(writer, builder,
						  note != NULL && note->is_set ? note->stored :
														 stored_value(writer, type, datum),
						  false);

	if (note != NULL)
		*note = (LargeNote){note->name, true, value_at(&builder->values, writer->count), 0};
	return bytes;
}

/*
 * Add one version, in order of row id and system time.
 *
 * The version has history's columns, and has passed relata_segment_can_hold() or comes from a
 * segment.  "unread" is NULL, or what relata_segment_reader_unread() gave for it.
 */
void
relata_segment_writer_add(SegmentWriter *writer, TupleTableSlot *version, const SegmentText *unread)
{
	const AttrNumber *attnums = writer->set->layout->attnums;
	MemoryContext caller = MemoryContextSwitchTo(writer->version_context);
	SegmentValue tag[TAG_FIELD_COUNT];
	uint8 secret[TAG_SECRET_FIELD_SIZE];
	size_t bytes = 0;
	bool new_row;

	slot_getallattrs(version);

	/* Only versions that a finished commit has closed leave the heap. */
	Assert(DatumGetTimestampTz(version->tts_values[attnums[RELATA_SYSTEM_TO] - 1]) <
		   RELATA_PROVISIONAL);
	new_row = writer->count == 0 ||
			  writer->builders[RELATA_ROW_ID].values.numbers[writer->count - 1] !=
				  DatumGetInt64(version->tts_values[attnums[RELATA_ROW_ID] - 1]);
	if (is_full(writer, new_row))
		write_segment(writer);
	relata_tag_split(version->tts_values[attnums[RELATA_TAG] - 1], tag, secret);
	for (Builder *builder = writer->builders; builder < writer->builders + writer->nbuilders;
		 builder++)
	{
		if (builder->source < 0)
			bytes += append(writer, builder, tag[builder->column.field - FIELD_TAG_FLAGS], false);
		else if (unread != NULL && unread[builder->source].string != NULL)
			bytes += append(writer, builder, stored_text(writer, unread[builder->source]), false);
		else if (version->tts_isnull[builder->source] || builder->omitted)
			append(writer, builder, (SegmentValue){0}, true);
		else
			bytes += append_datum(writer, builder, version->tts_values[builder->source]);
	}
	writer->row_count += new_row || writer->count == 0;
	writer->count++;
	writer->bytes += bytes;
	writer->largest = Max(writer->largest, bytes);
	MemoryContextSwitchTo(caller);
	MemoryContextReset(writer->version_context);
}

/* Write the last segment, restore the settings that the writer pinned, and free it. */
void
relata_segment_writer_end(SegmentWriter *writer)
{
	if (writer->count > 0)
		write_segment(writer);
	AtEOXact_GUC(true, writer->guc_level);
	MemoryContextDelete(writer->context);
}
