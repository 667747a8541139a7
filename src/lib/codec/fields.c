/*-------------------------------------------------------------------------
 * fields.c
 *		The frame that the mainframe encodings share.
 *
 * Each value that the form holds exactly is a field.  The others are exceptions, kept in
 * a stream of their own, so one NaN does not cost a column its encoding.
 *-------------------------------------------------------------------------
 */
#include "lib/codec/fields.h"

/*
 * Append values as a stream of fields and exceptions.  There is a field for
 * each value, but only the mark of an exception's is used.
 */
void
codec_put_fields(const CodecValues *values, const CodecField *fields, CodecBuffer *out)
{
	CodecValues marks = codec_values(out->memory, values->count, false);
	CodecValues held = codec_values(out->memory, values->count, true);
	CodecValues exceptions = codec_values(out->memory, values->count, values->strings != NULL);

	held.count = exceptions.count = 0;
	for (int i = 0; i < values->count; i++)
	{
		marks.numbers[i] = fields[i].mark;
		if (fields[i].mark == MARK_EXCEPTION)
			codec_value_copy(&exceptions, exceptions.count++, values, i);
		else
		{
			held.numbers[held.count] = (int64_t) fields[i].size;
			held.strings[held.count++] = fields[i].bytes;
		}
	}
	codec_put_varint(out, (uint64_t) exceptions.count);
	codec_encode(&marks, CODEC_MEASURED, out);
	if (held.count > 0)
		codec_encode_as(&held, CODEC_PLAIN, out);
	if (exceptions.count > 0)
		codec_encode(&exceptions, CODEC_MEASURED, out);
	codec_values_free(out->memory, &marks);
	codec_values_free(out->memory, &held);
	codec_values_free(out->memory, &exceptions);
}

static int
count_exceptions(const int64_t *marks, int count)
{
	int exceptions = 0;

	for (int i = 0; i < count; i++)
		exceptions += marks[i] == MARK_EXCEPTION;
	return exceptions;
}

static bool
merge(const CodecMemory *memory, const int64_t *marks, const CodecValues *held,
	  const CodecValues *exceptions, CodecFieldReader read, const void *argument, CodecValues *out)
{
	size_t room = 2 * codec_strings_size(held) + 1;
	uint8_t *place;

	for (int i = 0; i < out->count; i++)
	{
		if (marks[i] < MARK_EXCEPTION || marks[i] > MARK_GREATEST)
			return false;
		room += (size_t) marks[i] + 8;
	}
	place = out->strings != NULL ? memory->allocate(room) : NULL;
	for (int i = 0, next = 0; i < out->count; i++)
	{
		if (marks[i] == MARK_EXCEPTION)
		{
			codec_value_copy(out, i, exceptions, i - next);
			continue;
		}
		if (!read((CodecField){held->strings[next], (size_t) held->numbers[next], (int) marks[i]},
				  argument, &out->numbers[i], place))
			return false;
		next++;
		if (out->strings != NULL)
		{
			out->strings[i] = place;
			place += out->numbers[i];
		}
	}
	return true;
}

/*
 * Decode out->count values, starting at request.first, from a stream of fields
 * and exceptions.  "read" converts one field, and is passed "argument".
 * Returns false if the stream is damaged.
 */
bool
codec_get_fields(CodecReader *in, CodecRequest request, CodecFieldReader read, const void *argument,
				 CodecValues *out)
{
	uint64_t count = codec_get_varint(in);
	CodecValues marks = codec_values(request.memory, request.first + out->count, false);
	CodecValues exceptions;
	CodecValues held;
	int before;
	bool sound;

	if (count > (uint64_t) request.total ||
		!codec_decode(in, codec_part(request, request.total, 0), &marks))
		return false;
	before = count_exceptions(marks.numbers, request.first);
	exceptions = codec_values(request.memory,
							  count_exceptions(marks.numbers + request.first, out->count),
							  out->strings != NULL);
	held = codec_values(request.memory, out->count - exceptions.count, true);
	sound = ((int) count == request.total ?
				 held.count == 0 :
				 codec_decode_plain(in,
									codec_part(request, request.total - (int) count,
											   request.first - before),
									&held)) &&
			(exceptions.count == 0 ||
			 codec_decode(in, codec_part(request, (int) count, before), &exceptions)) &&
			merge(request.memory, marks.numbers + request.first, &held, &exceptions, read, argument,
				  out);
	codec_values_free(request.memory, &marks);
	codec_values_free(request.memory, &held);
	codec_values_free(request.memory, &exceptions);
	return sound;
}
