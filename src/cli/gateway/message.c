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

uint32_t
message_get_uint32(const char *bytes)
{
	uint32_t value;

	memcpy(&value, bytes, sizeof(value));
	return ntohl(value);
}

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

void
message_put_bytes(struct evbuffer *out, const void *bytes, size_t length)
{
	if (length > 0 && evbuffer_add(out, bytes, length) != 0)
		cli_fail("out of memory");
}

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
