/*-------------------------------------------------------------------------
 * message.h
 *		Read and write messages of PostgreSQL's wire protocol, version 3.
 *-------------------------------------------------------------------------
 */
#ifndef RELATA_GATEWAY_MESSAGE_H
#define RELATA_GATEWAY_MESSAGE_H

#include <event2/buffer.h>
#include <stdbool.h>
#include <stdint.h>

#include "lib/dialect/dialect.h"

/* A type byte, and a length that counts its own four bytes. */
#define MESSAGE_HEADER_BYTES 5

#define SQLSTATE_PROTOCOL_VIOLATION "08P01"

typedef struct Message
{
	char type;
	size_t length; /* of the body */
	const char *body;
	size_t available; /* bytes of the body that may be read */
} Message;

extern uint32_t message_get_uint32(const char *bytes);

/* The string at "*offset", which moves past it; NULL if it has no end. */
extern const char *message_get_string(const Message *message, size_t *offset);

/* A field of an ErrorResponse or a NoticeResponse, or NULL. */
extern const char *message_get_field(const Message *message, char code);

extern void message_put_bytes(struct evbuffer *out, const void *bytes, size_t length);
extern void message_put_uint32(struct evbuffer *out, uint32_t value);
extern void message_put_error(struct evbuffer *out, const char *severity,
							  const DialectError *error);

/* Copies a whole message, with other bytes in place of "old_length" at "old". */
extern void message_put_spliced(struct evbuffer *out, const Message *message, const char *old,
								size_t old_length, const char *replacement);

#endif /* RELATA_GATEWAY_MESSAGE_H */
