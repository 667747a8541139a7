/*-------------------------------------------------------------------------
 * from_server.c
 *		Judge the server's messages: watch the login and settings, mend errors.
 *-------------------------------------------------------------------------
 */
#include <libpq-fe.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "cli/gateway/relay.h"

/* Covers an authentication request's mechanisms, and the settings we follow. */
#define STATUS_BYTES 512

/* A longer error passes with its position unmapped. */
#define REPORT_BYTES (2 * DIALECT_MAX_BYTES)

#define AUTHENTICATION_OK 0
#define AUTHENTICATION_SASL 10

/* The number of SQL_ASCII, under which the server converts nothing. */
#define ENCODING_NONE 0

static const DialectError unchallenged =
	{"28000", "the gateway does not admit remote clients without a password",
	 "The server sees only the gateway's address, and trusts it. Use scram-sha-256 for it in "
	 "pg_hba.conf.",
	 0};

static const DialectError as_gateway = {
	"28000", "the server has identified the gateway's user, not the client",
	"Use scram-sha-256, not ident, for the gateway's address in pg_hba.conf.", 0};

static const DialectError not_postgresql =
	{SQLSTATE_PROTOCOL_VIOLATION, "the upstream server does not speak PostgreSQL's protocol", NULL,
	 0};

/*
 * Return how much of a server message's body must have arrived before
 * server_judge() is called.  Most messages, rows among them, are passed on
 * unread.
 */
size_t
server_bytes_to_inspect(const Relay *relay, const Message *message)
{
	switch (message->type)
	{
		case 'K':
			return CANCEL_KEY_BYTES;
		case 'R':
		case 'S':
		case 'Z':
			return STATUS_BYTES;
		case 'E':
		case 'N':
			return requests_current(&relay->requests) != NULL && message->length <= REPORT_BYTES ?
					   message->length :
					   0;
		default:
			return 0;
	}
}

static Verdict
fail(Relay *relay, const DialectError *failure)
{
	relay->failure = failure;
	return VERDICT_WAIT;
}

/* A client without TLS takes an offer of channel binding for an attack. */
static Verdict
withhold_channel_binding(const Message *message, struct evbuffer *out)
{
	size_t offset = sizeof(uint32_t);
	const char *mechanism;

	while ((mechanism = message_get_string(message, &offset)) != NULL)
	{
		if (strcmp(mechanism, "SCRAM-SHA-256-PLUS") == 0)
		{
			message_put_spliced(out, message, mechanism, strlen(mechanism) + 1, "");
			return VERDICT_REPLACED;
		}
	}
	return VERDICT_FORWARD;
}

static Verdict
judge_authentication(Relay *relay, const Message *message, struct evbuffer *out)
{
	uint32_t request;

	if (message->available < sizeof(request))
		return fail(relay, &not_postgresql);
	request = message_get_uint32(message->body);
	if (request == AUTHENTICATION_OK)
		return relay->policy.needs_challenge && !relay->challenged ? fail(relay, &unchallenged) :
																	 VERDICT_FORWARD;

	relay->challenged = true;
	if (request == AUTHENTICATION_SASL && !relay->policy.client_tls &&
		message->available == message->length)
		return withhold_channel_binding(message, out);
	return VERDICT_FORWARD;
}

/* With no challenge, the only identity that the server can have learnt is the gateway's own. */
static bool
is_login_as_gateway(const Relay *relay, const Message *setting)
{
	size_t offset = 0;
	const char *name = message_get_string(setting, &offset);
	const char *value = message_get_string(setting, &offset);

	return !relay->logged_in && !relay->challenged && name != NULL && value != NULL &&
		   strcmp(name, "relata.authenticated") == 0 && strcmp(value, "on") == 0;
}

static void
follow_setting(Relay *relay, const Message *message)
{
	size_t offset = 0;
	const char *name = message_get_string(message, &offset);
	const char *value = message_get_string(message, &offset);
	bool converts;

	if (name == NULL || value == NULL)
		return;
	if (strcmp(name, "standard_conforming_strings") == 0)
		relay->settings.backslash_escapes = strcmp(value, "off") == 0;
	else if (strcmp(name, "server_version") == 0)
		relay->settings.lacks_temporal_keys = strtol(value, NULL, 10) < 18;
	else if (strcmp(name, "client_encoding") == 0)
		relay->client_encoding = pg_char_to_encoding(value);
	else if (strcmp(name, "server_encoding") == 0)
		relay->server_encoding = pg_char_to_encoding(value);

	/* Without conversion the server reads the bytes in its own encoding. */
	converts = relay->client_encoding != ENCODING_NONE && relay->server_encoding != ENCODING_NONE;
	relay->settings.encoding = converts ? relay->client_encoding : relay->server_encoding;
	relay->settings.char_length = PQmblen;
}

static Verdict
mend_report(const Translation *translation, const Message *message, struct evbuffer *out)
{
	const char *field;
	char position[sizeof("-2147483648")];
	long number;

	if (translation->status == DIALECT_REFUSED)
	{
		field = message_get_field(message, 'C');
		if (message->type != 'E' || field == NULL || strcmp(field, "42601") != 0)
			return VERDICT_FORWARD;
		message_put_error(out, "ERROR", &translation->result.error);
		return VERDICT_REPLACED;
	}

	field = message_get_field(message, 'P');
	number = field != NULL ? strtol(field, NULL, 10) : 0;
	if (number <= 0 || number > INT32_MAX / 2)
		return VERDICT_FORWARD;
	(void) snprintf(position, sizeof(position), "%d",
					dialect_source_position(&translation->result, (int) number));
	message_put_spliced(out, message, field, strlen(field), position);
	return VERDICT_REPLACED;
}

/*
 * Decide what the relay does with one message from the server.  This follows
 * the login, the reported settings and the transaction status, and notes which
 * request has been answered.  An error or notice about a translated query is
 * rewritten to "out", so that it refers to the text that the client sent.
 */
Verdict
server_judge(Relay *relay, const Message *message, struct evbuffer *out)
{
	Verdict verdict = VERDICT_FORWARD;

	/* These are all that a login can bring. */
	if (!relay->logged_in && (message->type == '\0' || strchr("REvNSKZ", message->type) == NULL))
		return fail(relay, &not_postgresql);

	switch (message->type)
	{
		case 'D':
		case 'd':
			return VERDICT_FORWARD;
		case 'K':
			memcpy(relay->cancel_key, message->body, message->available);
			relay->cancel_key_bytes = message->available;
			break;
		case 'R':
			return judge_authentication(relay, message, out);
		case 'S':
			if (is_login_as_gateway(relay, message))
				return fail(relay, &as_gateway);
			follow_setting(relay, message);
			break;
		case 'Z':
			relay->logged_in = true;
			relay->at_rest = message->available > 0 && message->body[0] == 'I' &&
							 relay->requests.count <= 1;
			break;
		case 'E':
		case 'N':
			if (message->available > 0)
				verdict = mend_report(requests_current(&relay->requests), message, out);
			break;
		default:
			break;
	}
	requests_answered(&relay->requests, message->type);
	return verdict;
}
