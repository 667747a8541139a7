/*-------------------------------------------------------------------------
 * format.c
 *		The bytes of one segment, which doc/formats/segments.md describes.
 *
 * Every byte is covered by a checksum, which is tested before the byte is used.  Each
 * field has its own, so a scan reads and tests only the fields that it needs.
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/detoast.h"
#include "access/toast_internals.h"
#include "common/pg_lzcompress.h"
#include "mb/pg_wchar.h"
#include "port/pg_crc32c.h"
#include "utils/builtins.h"
#include "utils/memutils.h"
#include "utils/rel.h"

#include "compat.h"
#include "core/base/support.h"
#include "core/catalog/tables.h"
#include "core/segment/format.h"

#define SEGMENT_FORMAT 1

/* Finding a part in the TOAST table costs about as much as reading this many bytes. */
#define FETCH_COST 8192

/* The effort of decoding a part, in values: to begin, and to pass over this many others. */
#define BEGIN_EFFORT 64
#define SKIPPED_PER_EFFORT 4

/* Making bins costs about as much as this many searches without them. */
#define SEARCHES_PER_BINS 3

typedef struct WholeField
{
	SegmentVector vector;
	int searches;
	SegmentBins *bins; /* NULL until it has been searched often */
} WholeField;

/* Raise the error that a segment is corrupt.  "detail" is a sentence that says how. */
void
relata_segment_damaged(const Segment *segment, const char *detail)
{
	ereport(ERROR,
			(errcode(ERRCODE_DATA_CORRUPTED),
			 errmsg("segment %d of %s is damaged", segment->number,
					relata_qualified_name(RelationGetRelid(segment->rel))),
			 errdetail_internal("%s", detail),
			 errhint("Restore the table from a backup.")));
}

static uint32
checksum(const void *bytes, size_t size)
{
	pg_crc32c crc;

	INIT_CRC32C(crc);
	COMP_CRC32C(crc, bytes, size);
	FIN_CRC32C(crc);
	return crc;
}

/* Return the size and checksum of a part of a segment.  The caller sets its offset. */
SegmentPart
relata_segment_part(const CodecBuffer *bytes)
{
	return (SegmentPart){0, (uint32) bytes->size, checksum(bytes->bytes, bytes->size)};
}

/* Replace the streams by their compressed form, if that saves an eighth. */
void
relata_segment_compress(SegmentField *field, CodecBuffer *streams)
{
	text *raw;
	struct varlena *packed;

	field->raw_size = (uint32) streams->size;
	if (streams->size < 64)
		return;
	raw = cstring_to_text_with_len((const char *) streams->bytes, (int) streams->size);
#ifdef USE_LZ4
	field->compression = COMPRESSION_LZ4;
	packed = lz4_compress_datum(raw);
#else
	field->compression = COMPRESSION_PGLZ;
	packed = pglz_compress_datum(raw);
#endif
	if (packed != NULL && VARSIZE(packed) < streams->size - streams->size / 8)
	{
		streams->size = 0;
		codec_put_bytes(streams, (char *) packed + VARHDRSZ_COMPRESSED,
						VARSIZE(packed) - VARHDRSZ_COMPRESSED);
	}
	else
		field->compression = COMPRESSION_NONE;
	pfree(raw);
	if (packed != NULL)
		pfree(packed);
}

static size_t
stored_size(const uint8 *bytes, size_t size)
{
	CodecBuffer trial = {.memory = &relata_segment_memory};
	SegmentField field = {0};

	codec_put_bytes(&trial, bytes, size);
	relata_segment_compress(&field, &trial);
	size = trial.size;
	codec_buffer_free(&trial);
	return size;
}

static void *
allocate(size_t size)
{
	return MemoryContextAllocHuge(CurrentMemoryContext, size);
}

const CodecMemory relata_segment_memory = {allocate, pfree, stored_size};

static const uint8 *
decompress(const Segment *segment, const SegmentField *field, const uint8 *bytes)
{
	bool lz4 = field->compression == COMPRESSION_LZ4;
	struct varlena *packed = palloc(VARHDRSZ_COMPRESSED + field->streams.size);
	struct varlena *raw;

	SET_VARSIZE_COMPRESSED(packed, VARHDRSZ_COMPRESSED + field->streams.size);
	TOAST_COMPRESS_SET_SIZE_AND_COMPRESS_METHOD(packed, field->raw_size,
												lz4 ? TOAST_LZ4_COMPRESSION_ID :
													  TOAST_PGLZ_COMPRESSION_ID);
	memcpy((char *) packed + VARHDRSZ_COMPRESSED, bytes, field->streams.size);
	raw = lz4 ? lz4_decompress_datum(packed) : pglz_decompress_datum(packed);
	if (VARSIZE(raw) - VARHDRSZ != field->raw_size)
		relata_segment_damaged(segment, "A column has the wrong size.");
	pfree(packed);
	return (const uint8 *) VARDATA(raw);
}

static void
put_checksum(CodecBuffer *out, uint32 sum)
{
	sum = pg_hton32(sum);
	codec_put_bytes(out, &sum, sizeof(sum));
}

static uint32
get_checksum(CodecReader *in)
{
	const uint8 *bytes = codec_get_bytes(in, sizeof(uint32));
	uint32 sum = 0;

	if (bytes != NULL)
		memcpy(&sum, bytes, sizeof(sum));
	return pg_ntoh32(sum);
}

static void
put_part(CodecBuffer *out, SegmentPart part)
{
	codec_put_varint(out, part.size);
	if (part.size > 0)
		put_checksum(out, part.checksum);
}

static SegmentPart
get_part(CodecReader *in)
{
	uint64 size = codec_get_varint(in);

	in->failed |= size >= MaxAllocSize;
	return (SegmentPart){0, (uint32) size, size > 0 ? get_checksum(in) : 0};
}

/* Encode a segment's header, which describes each field and ends with its own checksum. */
bytea *
relata_segment_header(const Segment *segment)
{
	CodecBuffer out = {.memory = &relata_segment_memory};
	const char *encoding = pg_encoding_to_char(segment->encoding);

	codec_put_varint(&out, SEGMENT_FORMAT);
	codec_put_varint(&out, segment->number);
	codec_put_varint(&out, segment->versions);
	codec_put_varint(&out, strlen(encoding));
	codec_put_bytes(&out, encoding, strlen(encoding));
	codec_put_varint(&out, segment->nfields);
	for (int i = 0; i < segment->nfields; i++)
	{
		const SegmentField *field = &segment->fields[i];

		codec_put_varint(&out, field->number);
		codec_put_varint(&out, field->form | field->key << 3 | field->has_marks << 6 |
								   field->compression << 7);
		if (field->compression != COMPRESSION_NONE)
			codec_put_varint(&out, field->raw_size);
		if (field->key != KEY_NONE)
		{
			codec_put_signed(&out, field->least);
			codec_put_varint(&out, (uint64) field->greatest - (uint64) field->least);
		}
		put_part(&out, field->streams);
		put_part(&out, field->bloom);
	}
	put_checksum(&out, checksum(out.bytes, out.size));
	return cstring_to_text_with_len((const char *) out.bytes, (int) out.size);
}

/* Return the checksum that a header ends with, which covers those of all the data. */
uint32
relata_segment_header_checksum(const bytea *header)
{
	size_t size = Min(VARSIZE_ANY_EXHDR(header), sizeof(uint32));
	CodecReader trailer = {
		.next = (const uint8 *) VARDATA_ANY(header) + VARSIZE_ANY_EXHDR(header) - size,
		.left = size};

	return get_checksum(&trailer);
}

static SegmentField
parse_field(CodecReader *in)
{
	SegmentField field = {.number = (int) (codec_get_varint(in) & PG_INT32_MAX)};
	uint64 flags = codec_get_varint(in);
	uint64 raw_size = flags >> 7 != COMPRESSION_NONE ? codec_get_varint(in) : 0;

	field.form = flags & 7;
	field.key = flags >> 3 & 7;
	field.has_marks = flags >> 6 & 1;
	field.compression = flags >> 7 & 3;
	if (field.key != KEY_NONE)
	{
		field.least = codec_get_signed(in);
		field.greatest = (int64) ((uint64) field.least + codec_get_varint(in));
	}
	field.streams = get_part(in);
	field.bloom = get_part(in);
	field.raw_size = field.compression != COMPRESSION_NONE ? (uint32) raw_size : field.streams.size;
	in->failed |= field.form == FORM_NONE || field.form > FORM_BYTES || field.key > KEY_STRING ||
				  flags >> 7 > COMPRESSION_LZ4 || raw_size >= MaxAllocSize || field.raw_size == 0;
	return field;
}

static int
parse_encoding(CodecReader *in)
{
	uint64 size = codec_get_varint(in);
	const char *name = (const char *) codec_get_bytes(in, size);

	if (name != NULL && size == strlen(GetDatabaseEncodingName()) &&
		memcmp(name, GetDatabaseEncodingName(), size) == 0)
		return GetDatabaseEncoding();
	return name != NULL ? pg_char_to_encoding(pnstrdup(name, size)) : -1;
}

/*
 * Fill in a segment from its stored header.  The caller has set its relation,
 * number and data.  Raises an error if it is damaged.
 */
void
relata_segment_parse(Segment *segment, const bytea *header)
{
	size_t size = Max(VARSIZE_ANY_EXHDR(header), sizeof(uint32)) - sizeof(uint32);
	CodecReader in = {.next = (const uint8 *) VARDATA_ANY(header), .left = size};
	uint64 offset = 0;
	uint64 count;

	if (relata_segment_header_checksum(header) != checksum(in.next, size) || size == 0)
		relata_segment_damaged(segment, "Its header does not match its checksum.");
	if (codec_get_varint(&in) != SEGMENT_FORMAT)
		ereport(ERROR,
				(errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
				 errmsg("segment %d of %s has an unknown format", segment->number,
						relata_qualified_name(RelationGetRelid(segment->rel))),
				 errhint("Install the release of relata that wrote it, or a later one.")));
	in.failed |= codec_get_varint(&in) != (uint64) segment->number;
	count = codec_get_varint(&in);
	in.failed |= count == 0 || count > CODEC_MAX_COUNT;
	segment->versions = (int) count;
	segment->encoding = parse_encoding(&in);
	count = codec_get_varint(&in);
	segment->nfields = (int) Min(count, in.left);
	segment->fields = palloc_array(SegmentField, segment->nfields);
	for (int i = 0; i < segment->nfields; offset += segment->fields[i++].streams.size)
	{
		segment->fields[i] = parse_field(&in);
		segment->fields[i].streams.offset = (uint32) offset;
	}
	for (int i = 0; i < segment->nfields; offset += segment->fields[i++].bloom.size)
		segment->fields[i].bloom.offset = (uint32) offset;
	if (in.failed || in.left > 0 || segment->encoding < 0)
		relata_segment_damaged(segment, "Its header is not well formed.");
	if (offset != toast_raw_datum_size(segment->data) - VARHDRSZ)
		relata_segment_damaged(segment, "Its data has the wrong size.");
}

/*
 * Find a segment's field by number.  Returns NULL if it has none; then every
 * version has the default with which the column was added, or a null.
 */
SegmentField *
relata_segment_field(const Segment *segment, int number)
{
	int low = 0;
	int high = segment->nfields;

	while (low < high)
	{
		int middle = (low + high) / 2;

		if (segment->fields[middle].number < number)
			low = middle + 1;
		else
			high = middle;
	}
	return low < segment->nfields && segment->fields[low].number == number ? &segment->fields[low] :
																			 NULL;
}

static void
fetch(Segment *segment, uint32 from, uint32 to)
{
	const struct varlena *slice = PG_DETOAST_DATUM_SLICE(segment->data, from, to - from);

	segment->fetched = (const uint8 *) VARDATA_ANY(slice);
	segment->fetched_from = from;
	segment->fetched_to = to;
}

/* Fetch these fields in one piece, if that is quicker than one by one. */
static void
prefetch(Segment *segment, const Bitmapset *fields)
{
	uint32 from = PG_UINT32_MAX;
	uint32 to = 0;
	uint64 cost = 0;

	for (int i = 0; i < segment->nfields; i++)
	{
		const SegmentField *field = &segment->fields[i];

		if (field->raw != NULL || !bms_is_member(field->number, fields))
			continue;
		from = Min(from, field->streams.offset);
		to = field->streams.offset + field->streams.size;
		cost += FETCH_COST + field->streams.size;
	}
	if (cost > 0 && to - from + FETCH_COST < cost &&
		(from < segment->fetched_from || to > segment->fetched_to))
		fetch(segment, from, to);
}

static const uint8 *
read_part(Segment *segment, SegmentPart part)
{
	const uint8 *bytes;

	if (part.offset < segment->fetched_from || part.offset + part.size > segment->fetched_to)
		fetch(segment, part.offset, part.offset + part.size);
	bytes = segment->fetched + (part.offset - segment->fetched_from);
	if (checksum(bytes, part.size) != part.checksum)
		relata_segment_damaged(segment, "A column does not match its checksum.");
	return bytes;
}

/* Read a field's bloom filter, and verify its checksum. */
const uint8 *
relata_segment_bloom(Segment *segment, const SegmentField *field)
{
	return read_part(segment, field->bloom);
}

/* The streams stay with the segment, in the memory context that has its fields. */
static CodecReader
read_streams(Segment *segment, SegmentField *field)
{
	if (field->raw == NULL)
	{
		MemoryContext caller = MemoryContextSwitchTo(GetMemoryChunkContext(segment->fields));
		const uint8 *bytes = read_part(segment, field->streams);

		field->raw = field->compression != COMPRESSION_NONE ? decompress(segment, field, bytes) :
															  bytes;
		MemoryContextSwitchTo(caller);
	}
	return (CodecReader){.next = field->raw, .left = field->raw_size};
}

/* Are the bytes of all these fields in memory already, as far as the segment has them? */
bool
relata_segment_has_read(const Segment *segment, const Bitmapset *fields)
{
	for (int i = 0; i < segment->nfields; i++)
		if (segment->fields[i].raw == NULL && bms_is_member(segment->fields[i].number, fields))
			return false;
	return true;
}

/*
 * Read these fields' bytes into memory, so that decoding them no longer needs
 * the stored data.
 */
void
relata_segment_read(Segment *segment, const Bitmapset *fields)
{
	prefetch(segment, fields);
	for (int i = 0; i < segment->nfields; i++)
		if (bms_is_member(segment->fields[i].number, fields))
			read_streams(segment, &segment->fields[i]);
}

static int
count_below(const CodecValues *sorted, int64 number, bool or_equal)
{
	int low = 0;
	int high = sorted->count;

	while (low < high)
	{
		int middle = (low + high) / 2;

		if (sorted->numbers[middle] < number || (or_equal && sorted->numbers[middle] == number))
			low = middle + 1;
		else
			high = middle;
	}
	return low;
}

/* The versions between which all lie that have this value.  Not for a field with neighbours. */
CodecStretch
relata_segment_find(Segment *segment, SegmentField *field, SegmentValue value)
{
	CodecRequest request = {.memory = &relata_segment_memory, .total = segment->versions};
	CodecReader in = read_streams(segment, field);
	CodecStretch found = {0};

	/* Row ids are sorted. */
	if (field->whole != NULL && field->number == RELATA_ROW_ID)
		return (CodecStretch){count_below(&field->whole->vector.values, value.number, false),
							  count_below(&field->whole->vector.values, value.number, true)};
	field->effort += segment->versions / SKIPPED_PER_EFFORT;
	if ((field->has_marks && !codec_decode(&in, request, &(CodecValues){0})) ||
		!codec_find(&in, request, (CodecSought){value.number, value.string}, &found))
		relata_segment_damaged(segment, "A column cannot be decoded.");
	return found;
}

static void
copy_neighbours(Segment *segment, SegmentVector *vector, int first, int step)
{
	SegmentField *field = relata_segment_field(segment, RELATA_SYSTEM_FROM);
	int from = Max(first + step, 0);
	int to = Min(first + vector->values.count + step, segment->versions);
	CodecValues neighbours;

	if (field == NULL || field->form != FORM_INTEGER)
		relata_segment_damaged(segment, "It has no system times.");
	neighbours = relata_segment_decode(segment, field, from, to - from).values;
	for (int i = 0, place = from - step - first; i < neighbours.count; i++, place++)
		if (vector->marks[place] == MARK_NEIGHBOUR)
			vector->values.numbers[place] = neighbours.numbers[i];
	vector->marks = NULL;
}

static SegmentVector
decode(Segment *segment, SegmentField *field, int first, int count)
{
	CodecRequest request = {.memory = &relata_segment_memory,
							.total = segment->versions,
							.first = first};
	CodecReader in = read_streams(segment, field);
	CodecValues marks = field->has_marks ? codec_values(request.memory, count, false) :
										   (CodecValues){0};
	SegmentVector vector = {codec_values(request.memory, count, field->form >= FORM_TEXT),
							marks.numbers};

	if ((field->has_marks && !codec_decode(&in, request, &marks)) ||
		!codec_decode(&in, request, &vector.values))
		relata_segment_damaged(segment, "A column cannot be decoded.");
	if (field->has_marks &&
		(field->number == RELATA_SYSTEM_TO || field->number == FIELD_TAG_ORIGIN_FROM))
		copy_neighbours(segment, &vector, first, field->number == RELATA_SYSTEM_TO ? 1 : -1);
	return vector;
}

static void
decode_whole(Segment *segment, SegmentField *field)
{
	MemoryContext caller = CurrentMemoryContext;
	WholeField whole = {0};

	if (segment->vectors == NULL)
		segment->vectors = AllocSetContextCreate(GetMemoryChunkContext(segment->fields),
												 "relata segment vectors", ALLOCSET_SMALL_SIZES);
	MemoryContextSwitchTo(segment->vectors);
	whole.vector = decode(segment, field, 0, segment->versions);
	field->whole = relata_copy(whole);
	MemoryContextSwitchTo(caller);
}

/*
 * Decode one field of "count" versions, starting with number "first" in the
 * segment.  The field is read if need be.  Raises an error if it is damaged.
 * The result lasts no longer than the segment, or the current memory context.
 */
SegmentVector
relata_segment_decode(Segment *segment, SegmentField *field, int first, int count)
{
	SegmentVector part;

	if (field->whole == NULL && count < segment->versions && field->effort < 2 * segment->versions)
	{
		field->effort += BEGIN_EFFORT + first / SKIPPED_PER_EFFORT + count;
		return decode(segment, field, first, count);
	}
	if (field->whole == NULL)
		decode_whole(segment, field);
	part = field->whole->vector;
	part.values.count = count;
	part.values.numbers += first;
	if (part.values.strings != NULL)
		part.values.strings += first;
	if (part.marks != NULL)
		part.marks += first;
	return part;
}

/*
 * Note a search of a field of KEY_INTEGER, and return its bins if it is kept whole and has been
 * searched often.  Otherwise return NULL.  A null is in any bin.
 */
const SegmentBins *
relata_segment_bins(const Segment *segment, SegmentField *field)
{
	WholeField *whole = field->whole;

	if (whole == NULL || field->key != KEY_INTEGER)
		return NULL;
	if (whole->bins == NULL && ++whole->searches >= SEARCHES_PER_BINS)
	{
		MemoryContext caller = MemoryContextSwitchTo(segment->vectors);

		whole->bins = relata_bins_build(whole->vector.values.numbers, segment->versions);
		MemoryContextSwitchTo(caller);
	}
	return whole->bins;
}

/* Free the fields that are kept whole.  Their streams stay. */
void
relata_segment_drop_vectors(Segment *segment)
{
	for (int i = 0; i < segment->nfields; i++)
	{
		segment->fields[i].whole = NULL;
		segment->fields[i].effort = 0;
	}
	if (segment->vectors != NULL)
		MemoryContextDelete(segment->vectors);
	segment->vectors = NULL;
}

/* The outermost encoding of a field's values. */
CodecId
relata_segment_encoding(Segment *segment, SegmentField *field)
{
	CodecReader in = read_streams(segment, field);
	CodecValues none = {0};

	relata_segment_decode(segment, field, 0, segment->versions);
	if (field->has_marks)
		codec_decode(&in,
					 (CodecRequest){.memory = &relata_segment_memory, .total = segment->versions},
					 &none);
	return (CodecId) codec_get_varint(&in);
}
