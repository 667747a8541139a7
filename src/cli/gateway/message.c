/*-------------------------------------------------------------------------
 * message.c
 *		Read and write messages of PostgreSQL's wire protocol, version 3.
 *-------------------------------------------------------------------------
 */
#include "cli/gateway/message.h"

#include <arpa/inet.h>
#include <stdio.h>
#include <string.h>

#include "cli/cli.h"

/* Read four bytes in network byte order.  They need not be aligned. */
uint32_t
message_get_uint32(const char *bytes)
{
	uint32_t value;

	memcpy(&value, bytes, sizeof(value));
	return ntohl(value);
}

/*
 * Return the string at *offset in the message's body, and advance *offset past
 * it.  Returns NULL if the string does not end within the bytes that are
 * available.
 */
const char *
message_get_string(const Message *message, size_t *offset)
{
	const char *start;
	const char *end;

	if (*offset >= message->available)
		return NULL;
	start = message->body + *offset;
	end = memchr(start, '\0', message->available - *offset);
	if (end == NULL)
		return NULL;
	*offset += (size_t) (end - start) + 1;
	return start;
}

/* Return the field of an ErrorResponse or NoticeResponse that has this code, or NULL. */
const char *
message_get_field(const Message *message, char code)
{
	size_t offset = 0;
	const char *field;

	while ((field = message_get_string(message, &offset)) != NULL)
	{
		if (field[0] == code)
			return field + 1;
	}
	return NULL;
}

/* Append bytes to an output buffer.  Exits if memory runs out. */
void
message_put_bytes(struct evbuffer *out, const void *bytes, size_t length)
{
	if (length > 0 && evbuffer_add(out, bytes, length) != 0)
		cli_fail("out of memory");
}

/* Append an integer in network byte order. */
void
message_put_uint32(struct evbuffer *out, uint32_t value)
{
	value = htonl(value);
	message_put_bytes(out, &value, sizeof(value));
}

static void
put_header(struct evbuffer *out, char type, size_t length)
{
	message_put_bytes(out, &type, 1);
	message_put_uint32(out, (uint32_t) (length + sizeof(uint32_t)));
}

/* Append a whole ErrorResponse message, as the server would have sent it. */
void
message_put_error(struct evbuffer *out, const char *severity, const DialectError *error)
{
	static const char codes[] = "SVCMHP";
	char position[sizeof("-2147483648")];
	const char *values[] = {severity, severity, error->sqlstate,
							error->message, error->hint, error->position > 0 ? position : NULL};
	size_t length = 1;

	(void) snprintf(position, sizeof(position), "%d", error->position);
	for (int i = 0; codes[i] != '\0'; i++)
		length += values[i] != NULL ? strlen(values[i]) + 2 : 0;

	put_header(out, 'E', length);
	for (int i = 0; codes[i] != '\0'; i++)
	{
		if (values[i] == NULL)
			continue;
		message_put_bytes(out, &codes[i], 1);
		message_put_bytes(out, values[i], strlen(values[i]) + 1);
	}
	message_put_bytes(out, "", 1);
}

/*
 * Append a copy of a message in which the old_length bytes at "old" are
 * replaced.  "old" points into the message's body, all of which must be
 * available.
 */
void
message_put_spliced(struct evbuffer *out, const Message *message, const char *old,
					size_t old_length, const char *replacement)
{
	size_t before = (size_t) (old - message->body);
	size_t new_length = strlen(replacement);

	put_header(out, message->type, message->length - old_length + new_length);
	message_put_bytes(out, message->body, before);
	message_put_bytes(out, replacement, new_length);
	message_put_bytes(out, old + old_length, message->length - before - old_length);
}
