/*-------------------------------------------------------------------------
 * buffer.c
 *		Bytes being written or read, in an order that no platform changes.
 *-------------------------------------------------------------------------
 */
#include <string.h>

#include "lib/codec/buffer.h"

/* Room for "size" more bytes, which the caller fills. */
uint8_t *
codec_extend(CodecBuffer *buffer, size_t size)
{
	if (buffer->bytes == NULL || size > buffer->capacity - buffer->size)
	{
		size_t capacity = buffer->size + buffer->size / 2 + size + 256;
		uint8_t *bytes = buffer->memory->allocate(capacity);

		if (buffer->bytes != NULL)
		{
			memcpy(bytes, buffer->bytes, buffer->size);
			buffer->memory->release(buffer->bytes);
		}
		buffer->bytes = bytes;
		buffer->capacity = capacity;
	}
	buffer->size += size;
	return buffer->bytes + buffer->size - size;
}

/* Append bytes as they are. */
void
codec_put_bytes(CodecBuffer *buffer, const void *bytes, size_t size)
{
	if (size > 0)
		memcpy(codec_extend(buffer, size), bytes, size);
}

/* Append a number as a varint: seven bits to a byte, the lowest first. */
void
codec_put_varint(CodecBuffer *buffer, uint64_t number)
{
	for (; number >= 0x80; number >>= 7)
		*codec_extend(buffer, 1) = (uint8_t) (number | 0x80);
	*codec_extend(buffer, 1) = (uint8_t) number;
}

/* The sign goes in the lowest bit, so that small negative numbers are short too. */
void
codec_put_signed(CodecBuffer *buffer, int64_t number)
{
	codec_put_varint(buffer, (uint64_t) number << 1 ^ (number < 0 ? UINT64_MAX : 0));
}

/* Free the buffer's bytes, and leave it empty and ready for use. */
void
codec_buffer_free(CodecBuffer *buffer)
{
	if (buffer->bytes != NULL)
		buffer->memory->release(buffer->bytes);
	*buffer = (CodecBuffer){.memory = buffer->memory};
}

/* Take "size" bytes from the reader.  If it has fewer, set reader->failed and return NULL. */
const uint8_t *
codec_get_bytes(CodecReader *reader, uint64_t size)
{
	if (reader->failed || size > reader->left)
	{
		reader->failed = true;
		return NULL;
	}
	reader->next += size;
	reader->left -= size;
	return reader->next - size;
}

/* Read a varint.  If it is cut short or too long, set reader->failed and return 0. */
uint64_t
codec_get_varint(CodecReader *reader)
{
	uint64_t number = 0;

	for (int shift = 0; shift < 64 && reader->left > 0; shift += 7)
	{
		uint8_t byte = *reader->next++;

		reader->left--;
		number |= (uint64_t) (byte & 0x7f) << shift;
		if (byte < 0x80)
			return number;
	}
	reader->failed = true;
	return 0;
}

/* Read a zigzag varint, whose lowest bit is the sign.  Fails as codec_get_varint() does. */
int64_t
codec_get_signed(CodecReader *reader)
{
	uint64_t number = codec_get_varint(reader);

	return (int64_t) (number >> 1 ^ (0 - (number & 1)));
}
