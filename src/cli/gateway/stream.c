/*-------------------------------------------------------------------------
 * stream.c
 *		A socket, with or without TLS, that reads into and writes from buffers.
 *-------------------------------------------------------------------------
 */
#include "cli/gateway/stream.h"

#include <errno.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <openssl/err.h>
#include <string.h>
#include <sys/socket.h>

#include "cli/cli.h"
#include "cli/gateway/message.h"
#include "cli/gateway/tls.h"

/* More than a TLS record, so that a read leaves nothing inside OpenSSL. */
#define READ_BYTES (64 * 1024)

/* Set up a stream that has no socket yet.  notify(owner) will be called on its events. */
void
stream_init(Stream *stream, void (*notify)(void *owner), void *owner)
{
	*stream = (Stream){.in = cli_allocated(evbuffer_new()),
					   .out = cli_allocated(evbuffer_new()),
					   .notify = notify,
					   .owner = owner};
}

static void
end_stream(Stream *stream, const char *problem)
{
	stream->cannot_write |= stream->state != STREAM_OPEN;
	stream->state = STREAM_ENDED;
	stream->problem = problem;
	stream->tls_wants_write = false;
}

static bool
would_block(void)
{
	return errno == EAGAIN || errno == EINTR;
}

static bool
tls_would_block(Stream *stream, int result)
{
	int error = SSL_get_error(stream->tls, result);

	stream->tls_wants_write = error == SSL_ERROR_WANT_WRITE;
	return error == SSL_ERROR_WANT_READ || error == SSL_ERROR_WANT_WRITE;
}

static void
finish_connecting(Stream *stream)
{
	int error = 0;
	socklen_t size = sizeof(error);

	if (getsockopt(stream->socket, SOL_SOCKET, SO_ERROR, &error, &size) != 0)
		error = errno;
	if (error != 0)
		end_stream(stream, strerror(error));
	else
		stream->state = STREAM_OPEN;
}

static void
continue_handshake(Stream *stream)
{
	int result;

	ERR_clear_error();
	result = SSL_do_handshake(stream->tls);
	if (result == 1)
	{
		stream->state = STREAM_OPEN;
		stream->tls_wants_write = false;
	}
	else if (!tls_would_block(stream, result))
		end_stream(stream, tls_problem(stream->tls));
}

/* One buffer serves all streams, so an idle one holds no memory for reading. */
static void
read_input(Stream *stream)
{
	static char bytes[READ_BYTES];
	ssize_t length;

	if (stream->tls != NULL)
	{
		ERR_clear_error();
		stream->tls_wants_write = false;
		length = SSL_read(stream->tls, bytes, sizeof(bytes));
	}
	else
		length = recv(stream->socket, bytes, sizeof(bytes), 0);

	if (length > 0)
		message_put_bytes(stream->in, bytes, (size_t) length);
	else if (stream->tls != NULL ? !tls_would_block(stream, (int) length) :
								   length == 0 || !would_block())
		end_stream(stream, NULL);
}

static void
on_event(evutil_socket_t socket, short what, void *argument)
{
	Stream *stream = argument;

	if (stream->state == STREAM_CONNECTING)
		finish_connecting(stream);
	else if (stream->state == STREAM_HANDSHAKING)
		continue_handshake(stream);
	else if (stream->state == STREAM_OPEN && ((what & EV_READ) || stream->tls_wants_write))
		read_input(stream);
	stream->notify(stream->owner);
}

/* Give the stream a non-blocking socket, which it takes over, and put it in this state. */
void
stream_open(Stream *stream, struct event_base *events, evutil_socket_t socket, StreamState state)
{
	const int on = 1;

	(void) setsockopt(socket, IPPROTO_TCP, TCP_NODELAY, &on, sizeof(on));
	(void) setsockopt(socket, SOL_SOCKET, SO_KEEPALIVE, &on, sizeof(on));
	stream->socket = socket;
	stream->state = state;
	stream->cannot_write = false;
	stream->readable =
		cli_allocated(event_new(events, socket, EV_READ | EV_PERSIST, on_event, stream));
	stream->writable =
		cli_allocated(event_new(events, socket, EV_WRITE | EV_PERSIST, on_event, stream));
}

/* Begin a TLS handshake on the stream's socket.  The stream takes over "tls". */
void
stream_start_tls(Stream *stream, SSL *tls)
{
	stream->tls = tls;
	stream->state = STREAM_HANDSHAKING;
	if (SSL_set_fd(tls, stream->socket) != 1)
		end_stream(stream, tls_problem(tls));
	else
		continue_handshake(stream);
}

/* Returns how much was written, with zero for "try later". */
static size_t
write_some(Stream *stream, const void *bytes, size_t length)
{
	size_t written = 0;
	ssize_t result;

	if (stream->tls != NULL)
	{
		ERR_clear_error();
		if (SSL_write_ex(stream->tls, bytes, length, &written) != 1 &&
			SSL_get_error(stream->tls, 0) != SSL_ERROR_WANT_WRITE)
			stream->cannot_write = true;
		return written;
	}
	result = send(stream->socket, bytes, length, 0);
	if (result < 0 && !would_block())
		stream->cannot_write = true;
	return result > 0 ? (size_t) result : 0;
}

/*
 * Writes what the socket will take.  A peer that has gone may have left last
 * words, so a failed write does not end the stream; the read after it does.
 */
void
stream_flush(Stream *stream)
{
	struct evbuffer_iovec chunk;

	if (stream->state != STREAM_OPEN && stream->state != STREAM_ENDED)
		return;
	while (evbuffer_get_length(stream->out) > 0 && !stream->cannot_write)
	{
		size_t written;

		evbuffer_peek(stream->out, -1, NULL, &chunk, 1);
		written = write_some(stream, chunk.iov_base, chunk.iov_len);
		if (written == 0)
			break;
		evbuffer_drain(stream->out, written);
	}
	if (stream->cannot_write)
		evbuffer_drain(stream->out, evbuffer_get_length(stream->out));
}

static void
set_pending(struct event *event, bool wanted)
{
	if (wanted == (event_pending(event, EV_READ | EV_WRITE, NULL) != 0))
		return;
	if ((wanted ? event_add(event, NULL) : event_del(event)) != 0)
		cli_fail("could not watch a socket: %s", strerror(errno));
}

/* Arranges for the events that the stream needs next. */
void
stream_wait(Stream *stream, bool wants_input)
{
	bool handshaking = stream->state == STREAM_HANDSHAKING;
	bool has_output = !handshaking && evbuffer_get_length(stream->out) > 0;

	if (stream->state == STREAM_CLOSED)
		return;
	set_pending(stream->readable, handshaking || (stream->state == STREAM_OPEN && wants_input));
	set_pending(stream->writable,
				stream->state == STREAM_CONNECTING || stream->tls_wants_write || has_output);
}

/* Close the socket and its TLS state.  The buffers stay, and the stream can be opened again. */
void
stream_close(Stream *stream)
{
	if (stream->state == STREAM_CLOSED)
		return;
	if (stream->tls != NULL && stream->state == STREAM_OPEN && !stream->cannot_write)
		(void) SSL_shutdown(stream->tls);
	SSL_free(stream->tls);
	event_free(stream->readable);
	event_free(stream->writable);
	evutil_closesocket(stream->socket);
	stream->tls = NULL;
	stream->state = STREAM_CLOSED;
}

/* Close the stream and free its buffers, but not the struct itself. */
void
stream_free(Stream *stream)
{
	stream_close(stream);
	evbuffer_free(stream->in);
	evbuffer_free(stream->out);
}
