/*-------------------------------------------------------------------------
 * protocol.c
 *		Fuzz the gateway's reading of the wire protocol.
 *
 * The input is a list of records, each ended by a newline.  A record's first
 * byte says who sends it and whether it is raw bytes or gets a valid header,
 * without which few inputs would get past their first message.  In a record
 * "|" stands for a zero byte, so that seeds can be text.  The exchange runs
 * twice, whole and byte by byte, and must come out the same.
 *-------------------------------------------------------------------------
 */
#include <assert.h>
#include <stdlib.h>
#include <string.h>

#include "cli/gateway/relay.h"
#include "cli/gateway/startup.h"

#define FROM_SERVER 2 /* as in ">", and not in "<" */
#define RAW 1

extern int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

typedef struct Exchange
{
	Relay relay;
	struct evbuffer *in[2]; /* from the client, and from the server */
	struct evbuffer *out[2];
} Exchange;

static void
deliver(Exchange *exchange, bool from_server, struct evbuffer *bytes, size_t step)
{
	while (evbuffer_get_length(bytes) > 0)
	{
		evbuffer_remove_buffer(bytes, exchange->in[from_server], step);
		relay_from_server(&exchange->relay, exchange->in[1], exchange->out[1]);
		if (!from_server)
			relay_from_client(&exchange->relay, exchange->in[0], exchange->out[0]);
	}
	relay_from_client(&exchange->relay, exchange->in[0], exchange->out[0]);
}

static void
play_record(Exchange *exchange, const char *record, size_t length, size_t step)
{
	struct evbuffer *bytes = evbuffer_new();
	size_t packet_length;

	message_put_bytes(bytes, record + 1, 1);
	if (!(record[0] & RAW))
		message_put_uint32(bytes, (uint32_t) length + 2);
	for (size_t i = 2; i < length; i++)
		message_put_bytes(bytes, record[i] == '|' ? "" : record + i, 1);

	if (startup_classify(bytes, &packet_length) > STARTUP_INVALID)
		assert(packet_length <= evbuffer_get_length(bytes));
	deliver(exchange, record[0] & FROM_SERVER, bytes, step);
	evbuffer_free(bytes);

	/* Nothing but an answer to a challenge, or a goodbye, precedes a login. */
	if (!exchange->relay.logged_in && evbuffer_get_length(exchange->out[0]) > 0)
		assert(strchr("pX", *evbuffer_pullup(exchange->out[0], 1)) != NULL);
}

static Exchange
play(const char *input, size_t size, size_t step)
{
	Exchange exchange = {.in = {evbuffer_new(), evbuffer_new()},
						 .out = {evbuffer_new(), evbuffer_new()}};
	const char *end = input + size;

	exchange.relay.policy = (RelayPolicy){input[0] & 1, input[0] & 2, input[0] & 4};
	for (const char *record = input + 1; record < end;)
	{
		const char *newline = memchr(record, '\n', (size_t) (end - record));
		size_t length = (size_t) ((newline != NULL ? newline : end) - record);

		if (length >= 2)
			play_record(&exchange, record, length, step);
		record += newline != NULL ? length + 1 : length;
	}
	relay_free(&exchange.relay);
	return exchange;
}

int
LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	Exchange whole;
	Exchange split;

	if (size == 0)
		return 0;
	whole = play((const char *) data, size, size + MESSAGE_HEADER_BYTES);
	split = play((const char *) data, size, 1);

	assert(whole.relay.failure == split.relay.failure);
	for (int side = 0; side < 2; side++)
	{
		size_t length = evbuffer_get_length(whole.out[side]);

		assert(length == evbuffer_get_length(split.out[side]));
		assert(length == 0 || memcmp(evbuffer_pullup(whole.out[side], -1),
									 evbuffer_pullup(split.out[side], -1), length) == 0);
		evbuffer_free(whole.in[side]);
		evbuffer_free(whole.out[side]);
		evbuffer_free(split.in[side]);
		evbuffer_free(split.out[side]);
	}
	return 0;
}
