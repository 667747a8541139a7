/*-------------------------------------------------------------------------
 * fields.h
 *		The frame that the mainframe encodings share.
 *-------------------------------------------------------------------------
 */
#ifndef RELATA_CODEC_FIELDS_H
#define RELATA_CODEC_FIELDS_H

#include "lib/codec/codec.h"
#include "lib/codec/mainframe.h"

/* A value's mark says how to read its field, or that it has none. */
#define MARK_EXCEPTION 0
#define MARK_GREATEST (DECIMAL_MOST_DIGITS + 1)

typedef struct CodecField
{
	const uint8_t *bytes;
	size_t size;
	int mark;
} CodecField;

/*
 * Give a field's value as in CodecValues, or return false.  "string" is NULL for an
 * integer, and otherwise has room for 2 * size + mark + 8 bytes.
 */
typedef bool (*CodecFieldReader)(CodecField field, const void *argument, int64_t *number,
								 uint8_t *string);

extern void codec_put_fields(const CodecValues *values, const CodecField *fields, CodecBuffer *out);
extern bool codec_get_fields(CodecReader *in, CodecRequest request, CodecFieldReader read,
							 const void *argument, CodecValues *out);

#endif
