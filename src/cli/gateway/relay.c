/*-------------------------------------------------------------------------
 * relay.c
 *		Split each side's bytes into messages.
 *-------------------------------------------------------------------------
 */
#include "cli/gateway/relay.h"

#include <sys/param.h>

#include "cli/cli.h"

typedef struct Side
{
	size_t (*bytes_to_inspect)(const Relay *relay, const Message *message);

	/* May write to "out" only if it asked to inspect something. */
	Verdict (*judge)(Relay *relay, const Message *message, struct evbuffer *out);
	DialectError bad_length;
} Side;

static const Side client_side = {client_bytes_to_inspect,
								 client_judge,
								 {SQLSTATE_PROTOCOL_VIOLATION, "invalid message length", NULL, 0}};
static const Side server_side = {
	server_bytes_to_inspect,
	server_judge,
	{SQLSTATE_PROTOCOL_VIOLATION, "invalid message length from the upstream server", NULL, 0}};

/*
 * Returns how many bytes were used.  Messages that need no inspection, such as
 * rows, gather in a run that is copied at once.
 */
static size_t
relay_bytes(Relay *relay, const Side *side, Direction *direction, const char *data, size_t size,
			struct evbuffer *out)
{
	size_t run = 0;
	size_t at = 0;

	for (;;)
	{
		size_t streamed = MIN(direction->streaming, size - at);
		Message message = {0};
		uint32_t length;
		Verdict verdict;

		at += streamed;
		direction->streaming -= streamed;
		direction->needed = direction->streaming > 0 ? 1 : MESSAGE_HEADER_BYTES;
		if (size - at < MESSAGE_HEADER_BYTES)
			break;

		length = message_get_uint32(data + at + 1);
		if (length < sizeof(length) || length > INT32_MAX)
		{
			relay->failure = &side->bad_length;
			break;
		}
		message.type = data[at];
		message.length = length - sizeof(length);
		message.body = data + at + MESSAGE_HEADER_BYTES;
		message.available = side->bytes_to_inspect(relay, &message);
		message.available = MIN(message.available, message.length);
		direction->needed += message.available;
		if (size - at < direction->needed)
			break;

		if (message.available > 0)
		{
			message_put_bytes(out, data + run, at - run);
			run = at;
		}
		verdict = side->judge(relay, &message, out);
		if (verdict == VERDICT_WAIT)
			break;
		if (verdict == VERDICT_FORWARD)
			direction->streaming = MESSAGE_HEADER_BYTES + message.length;
		else
			run = at = at + MESSAGE_HEADER_BYTES + message.length;
	}
	message_put_bytes(out, data + run, at - run);
	return at;
}

static void
relay_buffer(Relay *relay, const Side *side, Direction *direction, struct evbuffer *in,
			 struct evbuffer *out)
{
	size_t size = evbuffer_get_length(in);

	if (size > 0 && size >= direction->needed && relay->failure == NULL)
		evbuffer_drain(in, relay_bytes(relay, side, direction,
									   cli_allocated(evbuffer_pullup(in, -1)), size, out));
}

/* Move what can be relayed now from the client's input to the server's output. */
void
relay_from_client(Relay *relay, struct evbuffer *in, struct evbuffer *out)
{
	relay->holding = false;
	relay->untranslated = NULL;
	relay_buffer(relay, &client_side, &relay->from_client, in, out);
}

/* Move what can be relayed now from the server's input to the client's output. */
void
relay_from_server(Relay *relay, struct evbuffer *in, struct evbuffer *out)
{
	relay_buffer(relay, &server_side, &relay->from_server, in, out);
}

/* Could the session end now with no work lost? */
bool
relay_is_idle(const Relay *relay)
{
	return relay->at_rest && relay->requests.count == 0 && relay->from_server.streaming == 0;
}

/* Free what the relay holds, but not the struct itself. */
void
relay_free(Relay *relay)
{
	requests_free(&relay->requests);
	translation_release(relay->translated);
}
