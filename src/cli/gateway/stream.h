/*-------------------------------------------------------------------------
 * stream.h
 *		A socket, with or without TLS, that reads into and writes from buffers.
 *
 * A bufferevent would wait for the event loop before each write.  Writing at
 * once saves three system calls a message, which is most of a relay's cost.
 *-------------------------------------------------------------------------
 */
#ifndef RELATA_GATEWAY_STREAM_H
#define RELATA_GATEWAY_STREAM_H

#include <event2/buffer.h>
#include <event2/event.h>
#include <openssl/ssl.h>
#include <stdbool.h>

typedef enum StreamState
{
	STREAM_CLOSED,
	STREAM_CONNECTING,
	STREAM_HANDSHAKING,
	STREAM_OPEN,
	STREAM_ENDED /* nothing more will come in */
} StreamState;

typedef struct Stream
{
	StreamState state;
	const char *problem; /* why it ended, unless it just did */
	struct evbuffer *in;
	struct evbuffer *out;
	SSL *tls;

	evutil_socket_t socket;
	struct event *readable;
	struct event *writable;
	bool tls_wants_write;
	bool cannot_write;

	/* Called after each event.  It may free the stream. */
	void (*notify)(void *owner);
	void *owner;
} Stream;

extern void stream_init(Stream *stream, void (*notify)(void *owner), void *owner);
extern void stream_open(Stream *stream, struct event_base *events, evutil_socket_t socket,
						StreamState state);
extern void stream_start_tls(Stream *stream, SSL *tls);
extern void stream_flush(Stream *stream);
extern void stream_wait(Stream *stream, bool wants_input);
extern void stream_close(Stream *stream);
extern void stream_free(Stream *stream);

#endif /* RELATA_GATEWAY_STREAM_H */
